/* One step of an actor: its system messages, its executor or its next message, whichever comes
 * first. */
#ifndef BELAY_ACTOR_STEP_H
#define BELAY_ACTOR_STEP_H

#include "supervise/lifecycle.h"

/* Does one piece of the work of r->cell. After BELAY__GONE that is NULL. */
BELAY_API belay__outcome belay__actor_step(belay__runner *r);

#endif
