/* Pools. A pool is an actor without callbacks, whose children are its workers.
 *
 * A pool without a key keeps its mail until a worker is free, so that nothing waits behind a slow
 * or failed worker. It sends a message straight to a worker that has reported itself idle. While
 * none has, it fills a queue from which workers help themselves; see mailbox/pool_queue.h. A pool
 * with a key passes each message on at once, while its worker's mailbox has room.
 *
 * This file has the pool's dealings with its workers. actor/pool_dispatch.c passes the mail on. */
#ifndef BELAY_SUPERVISE_POOL_H
#define BELAY_SUPERVISE_POOL_H

#include "cell/pool.h"
#include "cell/system.h"

/* == For the running pool == */

/* Takes the place of its start hook, and spawns the workers that are missing. */
void belay__pool_start(belay__runner *r);

/* The worker has reported itself idle. */
void belay__pool_offer(belay__runner *r, belay__cell *worker);

/* Call it before each step. A pool that may stop in that step takes its queue back, so that the
 * mail there becomes dead letters with the rest, and cancels its alarm. */
void belay__pool_prepare_step(belay__runner *r);

/* == For a running worker == */

/* Says whether it can take a message now. */
void belay__pool_set_idle(belay__runner *r, bool idle);

/* Tells the breaker that it has handled one of the pool's messages, or else that it has failed. */
void belay__pool_note(belay__runner *r, bool handled);

#endif
