/* Running the start and stop hooks of the running actor, wherever it is placed. Each returns the
 * event that follows, or BELAY__ON_NOTHING if an executor will bring it. */
#ifndef BELAY_SUPERVISE_HOOKS_H
#define BELAY_SUPERVISE_HOOKS_H

#include "cell/system.h"

belay__life_event belay__hook_start(belay__runner *r);
belay__life_event belay__hook_stop(belay__runner *r, belay_stop_reason why,
                                   const belay_failure *cause);

/* For an executor: ends the start or stop hook. The lifecycle goes on once `pump` has returned. */
BELAY_API void belay__hook_finish(belay__runner *r);

#endif
