/* Pools. A pool is an actor without callbacks, whose children are its workers. It keeps the mail,
 * and lends one envelope at a time to a worker that has reported itself idle, so nothing waits
 * behind a slow or failed worker. With a key it passes each envelope on at once, while there is
 * room. */
#ifndef BELAY_SUPERVISE_POOL_H
#define BELAY_SUPERVISE_POOL_H

#include "cell/system.h"

/* For the running pool. */
void belay__pool_start(belay__runner *r);
belay__outcome belay__pool_step(belay__runner *r);
void belay__pool_offer(belay__runner *r, belay__cell *worker);
void belay__pool_lose(belay__runner *r, belay__cell *worker);

/* For a running worker: whether it can take an envelope now, and how its latest turn went. */
void belay__pool_set_idle(belay__runner *r, bool idle);
void belay__pool_note(belay__runner *r, bool handled);

#endif
