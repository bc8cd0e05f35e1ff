/* belay_drain(): telling an actor to finish, and stopping it by force if it has not in time.
 * actor/step.c decides when a draining actor has finished. */
#ifndef BELAY_SUPERVISE_DRAIN_H
#define BELAY_SUPERVISE_DRAIN_H

#include "mailbox/batch.h"

belay_err belay__drain_prepare(belay__runner *r, const belay__effect *effect,
                               belay__prepared *drain);

/* Makes BELAY_DRAINING the next message of the running actor, which is draining, if its instance
 * wants one and has had none. False when memory has run out. */
bool belay__drain_notify(belay__runner *r);

/* Whether the running actor has a request whose outcome it has not handled yet. */
bool belay__drain_awaits_request(belay__runner *r);

/* Whether belay_drain() was called for the actor in a locked cell. */
bool belay__cell_is_draining(const belay__cell *cell);

#endif
