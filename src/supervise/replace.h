/* Giving the running actor other props or arguments, and going back if they do not start.
 *
 * From belay_replace() until a start succeeds, the actor keeps what it had as `previous`. A pool
 * keeps nothing: each of its workers goes back by itself. */
#ifndef BELAY_SUPERVISE_REPLACE_H
#define BELAY_SUPERVISE_REPLACE_H

#include "cell/system.h"

/* Applies the directive's replacement, before a start. If that is impossible, it fails the start.
 * Without memory the replacement stays in the directive, for a later attempt. */
void belay__replacement_apply(belay__runner *r, belay__directive *directive);

/* Whether `child`, which is the running actor or one of its children, has a `previous`. */
bool belay__replacement_can_revert(belay__cell *child);

/* Has the restart under way go back to `previous`, unless a newer replacement is due. */
void belay__replacement_revert(belay__runner *r);

/* A start has succeeded, so `previous` is no longer needed. But if an earlier failed start still
 * awaits its verdict, what has just started becomes `previous`, so that the verdict keeps it. */
void belay__replacement_confirm(belay__runner *r);

/* Lets go of `previous`, if there is one. */
void belay__replacement_forget(belay__runner *r);

#endif
