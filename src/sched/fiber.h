/* A second stack for the seeded driver. It is a thread, since musl has no other way, but it runs
 * only while its caller waits for it, so nothing happens in parallel. */
#ifndef BELAY_SCHED_FIBER_H
#define BELAY_SCHED_FIBER_H

#include "os/sync.h"

#include <pthread.h>

/* Zero is a fiber that has not been opened. */
typedef struct belay__fiber {
    void (*work)(struct belay__fiber *fiber);
    pthread_t thread;
    belay__parker go, back;
} belay__fiber;

/* Does nothing if it is open. False if there is no thread to be had. */
bool belay__fiber_open(belay__fiber *fiber, void (*work)(belay__fiber *));

/* Calls `work`, or continues it, until it yields or returns. */
void belay__fiber_resume(belay__fiber *fiber);

/* From within `work`. */
void belay__fiber_yield(belay__fiber *fiber);

/* Not while `work` has yielded. */
void belay__fiber_close(belay__fiber *fiber);

#endif
