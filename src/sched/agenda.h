/* Alarms and descriptors, for either scheduler. One mutex guards both, and is held while they fire.
 */
#ifndef BELAY_SCHED_AGENDA_H
#define BELAY_SCHED_AGENDA_H

#include "cell/system.h"
#include "os/poller.h"
#include "sched/heap.h"

/* The first member of a scheduler's struct. */
typedef struct belay__agenda {
    pthread_mutex_t mutex;
    belay__heap alarms;
    belay__map polls;
    int poller;        /* opened on first use */
    int bell;          /* rings for the first alarm; -1 under virtual time */
    uint64_t rings_ns; /* no later than the first alarm */
} belay__agenda;

void belay__agenda_init(belay__agenda *agenda);
void belay__agenda_close(belay_system *system);

/* As the scheduler's operations of the same names. */
void belay__agenda_alarm(belay_system *system, belay__alarm *alarm, uint64_t due_ns);
belay_err belay__agenda_poll_add(belay_system *system, belay__poll *poll, belay__poll *heir_of);
void belay__agenda_poll_arm(belay_system *system, belay__poll *poll, unsigned events);
void belay__agenda_poll_remove(belay_system *system, belay__poll *poll);

/* Fires the alarms that are due, and returns a time no later than the next one. */
uint64_t belay__agenda_fire(belay__runner *r, uint64_t now_ns);

/* Waits for descriptors, and fires those that are ready. */
void belay__agenda_poll(belay__runner *r, uint64_t timeout_ns);

#endif
