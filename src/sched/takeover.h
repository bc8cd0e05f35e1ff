/* Keeping a worker going while its thread is in a long callback.
 *
 * The caller acts with that thread's runner, so it must know that the thread is in user code and
 * cannot come back meanwhile. sched/watchdog.c sees to that for real threads. Neither call
 * allocates or calls the user. */
#ifndef BELAY_SCHED_TAKEOVER_H
#define BELAY_SCHED_TAKEOVER_H

#include "sched/loop.h"

/* Does for the worker what its thread would do between slices, and gives its cells to other workers
 * if any can take them. `age_ns` is how long the callback has run. Returns the mail of the thread's
 * outbox that found no receiver, for belay__dead_letters. */
belay__outbox belay__takeover_relieve(belay__thread *t, belay__time time, uint64_t age_ns);

/* After that, gives the worker with all of its cells to `spare`. The thread keeps only the cell
 * that it is running, if any, and hands it back when its step is over. */
void belay__takeover_hand_over(belay__thread *t, belay__thread *spare, uint64_t work_ns);

#endif
