/* Passing a pool's mail to its workers. supervise/pool.h says what a pool is. */
#ifndef BELAY_ACTOR_POOL_DISPATCH_H
#define BELAY_ACTOR_POOL_DISPATCH_H

#include "supervise/lifecycle.h"

/* Takes the place of a turn for the running pool. */
belay__outcome belay__pool_step(belay__runner *r);

#endif
