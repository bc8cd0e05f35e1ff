/* Alarms: calls that a worker makes when their time has come. Each worker has its own.
 *
 * `fire` runs under the lock of its worker's alarms, so once a set or a cancel has returned, the
 * earlier setting is certain not to be firing. It may post sources, wake actors and give
 * directives. It must not allocate, call the user, or set or cancel an alarm.
 *
 * One thread at a time sets and cancels an alarm. None of these calls can fail. */
#ifndef BELAY_WORKER_ALARM_H
#define BELAY_WORKER_ALARM_H

#include "worker/worker.h"

/* Sets the alarm on the worker with this number, or moves it there. BELAY__NEVER cancels it. */
BELAY_API void belay__alarm_set_on(belay_system *system, unsigned number, belay__alarm *alarm,
                                   uint64_t due_ns);

/* The same, on the runner's own worker. */
static inline void belay__alarm_set(belay__runner *r, belay__alarm *alarm, uint64_t due_ns)
{
    belay__alarm_set_on(r->system, belay__worker_near(r), alarm, due_ns);
}

BELAY_API void belay__alarm_cancel(belay_system *system, belay__alarm *alarm);

/* Fires some or all of the worker's alarms that are due; `next_alarm_ns` shows if any are left. */
void belay__alarms_fire(belay__runner *r, belay__worker *worker, uint64_t now_ns);

#endif
