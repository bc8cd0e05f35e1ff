/* Asking strategies, and turning their verdicts into directives. */
#ifndef BELAY_SUPERVISE_SUPERVISE_H
#define BELAY_SUPERVISE_SUPERVISE_H

#include "cell/system.h"

/* The running actor has failed: asks its wrapper, and failing that tells its parent.
 *
 * A verdict is a directive like any other. But where the same worker would run supervisor and child
 * next, with no other system message due for either, it does so now, and returns the event that
 * follows. */
belay__life_event belay__supervise_self(belay__runner *r);

/* Decides about a child with BELAY__NOTE_UNDECIDED, or postpones that while it is not active. */
void belay__supervise_child(belay__runner *r, belay__cell *child);

/* Decides about the children that were postponed. */
void belay__supervise_postponed(belay__runner *r);

#endif
