/* Names and paths. A sharded map holds every named actor, by its parent and name. */
#ifndef BELAY_CELL_NAMES_H
#define BELAY_CELL_NAMES_H

#include "cell/system.h"

/* Errors: BELAY_EINVAL if `name` cannot be an actor's. */
belay_err belay__name_check(const char *name);

/* How much room the name needs behind its cell's instance. */
size_t belay__name_bytes(const char *name);

/* Gives a new cell, which has that room, its name; only its parent can find it until it is
 * revealed. Errors: BELAY_EEXIST. */
belay_err belay__name_reserve(belay_system *system, belay__cell *cell, const char *name);
void belay__name_reveal(belay_system *system, belay__cell *cell);
void belay__name_remove(belay_system *system, belay__cell *cell);

/* NULL if it has none. Any thread may ask, as long as the cell cannot go away. */
BELAY_API const char *belay__cell_name(const belay__cell *cell);

belay_err belay__lookup(belay__runner *r, const char *path, belay_ref *ref);

/* Writes the path of a cell that cannot go away meanwhile, and returns its length. An actor with
 * no name is "$" and a number. A path that does not fit in `room` (16 or more) loses its head.
 * Safe in a signal handler. */
BELAY_API size_t belay__path_write(const belay_system *system, const belay__cell *cell, char *out,
                                   size_t room);

#endif
