/* A worker, as other threads reach it: its notifications, its alarms, its poller and its arena.
 *
 * One thread at a time holds a worker, and runs the cells that the worker owns (sched/loop.c). If
 * that thread is stuck, another takes the worker over with all that is here (sched/takeover.c). */
#ifndef BELAY_WORKER_WORKER_H
#define BELAY_WORKER_WORKER_H

#include "cell/system.h"

/* Beside a cell's index and BELAY__NO_CELL, in a worker's `notified`. */
#define BELAY__ASLEEP (BELAY__NO_CELL - 1)

/* The padding keeps fields that different threads write on different cache lines. */
typedef struct belay__worker {
    _Atomic uint32_t notified; /* a stack of cells, through `next_notified` */
    belay__waker waker;
    char apart_from_hints[2 * BELAY__LINE_BYTES];

    /* Hints for balancing; see sched/balance.c. */
    _Atomic bool idle;
    _Atomic bool held_up; /* by a long callback */
    _Atomic uint64_t backoff_until_ns;
    char apart_from_alarms[2 * BELAY__LINE_BYTES];

    _Atomic int poller; /* -1 until it is first needed */
    _Atomic int wakefd; /* is in the poller, and wakes a worker that sleeps there */
    _Atomic uint32_t poll_count;
    unsigned stray_events; /* see worker/poll.c */

    _Atomic uint64_t next_alarm_ns; /* no later than the first alarm */
    belay__lock alarms_lock;
    belay__alarm_heap alarms;

    belay__arena arena;
    char apart_from_next[2 * BELAY__LINE_BYTES];
} belay__worker;

/* Gives the system its `config.workers` workers. False when memory has run out. */
bool belay__workers_create(belay_system *system);
void belay__workers_free(belay_system *system);

static inline belay__worker *belay__worker_at(const belay_system *system, unsigned number)
{
    return &system->workers[number - 1];
}

/* The number of the worker that serves the runner's alarms, descriptors and memory. Runners that
 * have none of their own are spread over all. */
static inline unsigned belay__worker_near(const belay__runner *r)
{
    if (belay__owner_is_worker(r->owner))
        return r->owner;
    return 1 + (r->cell ? belay__cell_index(r->cell) % r->system->config.workers : 0);
}

/* Wakes the worker if it sleeps, so that it looks again at what it has to wait for. */
void belay__worker_wake(belay_system *system, belay__worker *worker);

/* Makes the system call that a wakeup still needs, if any. */
void belay__wakeup_send(belay__wakeup wakeup);

#endif
