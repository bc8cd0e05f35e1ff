/* Names and paths. One map holds every named actor, by its parent and name. */
#ifndef BELAY_CELL_NAMES_H
#define BELAY_CELL_NAMES_H

#include "cell/system.h"

/* Reserves `name` for a new cell that has its extra; only its parent can find it yet.
 * Errors: BELAY_EINVAL; BELAY_EEXIST; BELAY_ENOMEM. */
belay_err belay__name_reserve(belay_system *system, belay__cell *cell, const char *name);
void belay__name_reveal(belay_system *system, belay__cell *cell);
void belay__name_free(belay_system *system, belay__cell *cell);

belay_err belay__lookup(belay__runner *r, const char *path, belay_ref *ref);

/* Writes the path of a cell that cannot go away meanwhile, and returns its length. An actor with
 * no name is "$" and a number. A path that does not fit in `room` (16 or more) loses its head.
 * Safe in a signal handler. */
BELAY_API size_t belay__path_write(const belay_system *system, const belay__cell *cell, char *out,
                                   size_t room);

#endif
