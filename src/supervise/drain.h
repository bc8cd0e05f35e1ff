/* belay_drain(): telling an actor to finish, and stopping it by force if it has not in time. */
#ifndef BELAY_SUPERVISE_DRAIN_H
#define BELAY_SUPERVISE_DRAIN_H

#include "mailbox/batch.h"

belay_err belay__drain_prepare(belay__runner *r, const belay__effect *effect,
                               belay__prepared *drain);

/* Whether belay_drain() was called for the actor in a locked cell. */
bool belay__cell_is_draining(const belay__cell *cell);

#endif
