/* Passing a pool's mail to its workers. supervise/pool.h says how pools work. */
#ifndef BELAY_ACTOR_POOL_DISPATCH_H
#define BELAY_ACTOR_POOL_DISPATCH_H

#include "supervise/lifecycle.h"

/* Takes the place of a turn for the running pool. */
belay__outcome belay__pool_step(belay__runner *r);

/* The running worker has taken this envelope from its mailbox. If it is an ask from the pool that
 * has ended meanwhile, or that the breaker now refuses, disposes of it and returns false. */
bool belay__pool_admits(belay__runner *r, belay__envelope *envelope);

#endif
