/* Drives a pool's circuit breaker, whose rules are in rules/breaker.h. Workers record how their
 * turns end, and mailbox/ask.c records how asks do. The pool keeps the time and emits the events.
 */
#ifndef BELAY_SUPERVISE_POOL_BREAKER_H
#define BELAY_SUPERVISE_POOL_BREAKER_H

#include "cell/pool.h"
#include "cell/system.h"

/* The running pool is starting. Its breaker outlasts a restart, but not a replacement. */
void belay__breaker_configure(belay__runner *r);

/* Brings the running pool's breaker up to date, and says what to do with the next message. With an
 * open breaker, the queue is empty afterwards. */
belay__admission belay__breaker_check(belay__runner *r);

/* The running pool is about to pass on a message as the trial. */
void belay__breaker_begin_trial(belay__runner *r);

/* Records a result, and wakes the pool if it has to act on that. */
void belay__breaker_note(belay__runner *r, belay__pool *pool, belay__call_result result);

/* The running worker has failed, with r->ctx.failure. */
void belay__breaker_note_failure(belay__runner *r);

/* If the decision on the running worker's failure has come, records that failure. */
void belay__breaker_note_decision(belay__runner *r);

/* The running pool has lost this worker, along with any trial that it had. */
void belay__breaker_note_loss(belay__runner *r, belay__cell *worker);

#endif
