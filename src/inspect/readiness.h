/* Whether a system should be given work. Like a snapshot, this asks no actor. */
#ifndef BELAY_INSPECT_READINESS_H
#define BELAY_INSPECT_READINESS_H

#include <belay.h>

/* Whether there is an actor besides the root, and every actor has completed its start. */
BELAY_API bool belay__tree_has_started(belay_system *system);

/* Whether the root is draining or stopping, or no top-level actor is left that is not. */
BELAY_API bool belay__tree_is_ending(belay_system *system);

#endif
