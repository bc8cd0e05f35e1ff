/* The front of a pool's mailbox, from which its workers take their next messages themselves. So a
 * worker that finishes a job does not wait for the pool, whose own thread may be in another job.
 *
 * The queue holds whole envelopes, so that taking one needs no memory. They stay part of the pool's
 * usage, which only the pool may change: a worker that takes one wakes the pool to subtract it. */
#ifndef BELAY_MAILBOX_POOL_QUEUE_H
#define BELAY_MAILBOX_POOL_QUEUE_H

#include "cell/pool.h"
#include "mailbox/envelope.h"

/* The running pool adds `count` messages from its mailbox, which are still part of its usage. */
void belay__pool_queue_add(belay__runner *r, belay__envelopes envelopes, uint32_t count);

/* The running pool accounts for what its workers have taken, which updates `queued`. */
void belay__pool_queue_update(belay__runner *r);

/* The running pool returns the queue to the front of its mailbox. */
void belay__pool_queue_reclaim(belay__runner *r);

/* The running worker, which has no mail, moves the first message of the queue to its own mailbox.
 * False if there is none, or the breaker forbids it. */
bool belay__pool_queue_take(belay__runner *r);

#endif
