/* Making children, and replacing what is behind one. A prepared child has a ref, but belongs to its
 * spawner and does not run until the commit. */
#ifndef BELAY_SUPERVISE_SPAWN_H
#define BELAY_SUPERVISE_SPAWN_H

#include "mailbox/batch.h"

/* Errors: as for belay_spawn(). */
belay_err belay__spawn_prepare(belay__runner *r, const belay__effect *effect,
                               belay__prepared *spawn);

/* Prepares a worker for the running pool. belay__spawn_commit must follow. */
belay_err belay__spawn_worker(belay__runner *r, belay__cell **child);
BELAY_API void belay__spawn_commit(belay__runner *r, belay__cell *child);

/* Prepares a child without a name for the running actor, between its turns. A commit or an abort
 * must follow. */
BELAY_API belay_err belay__spawn_from_spec(belay__runner *r, belay__spec *spec, const void *args,
                                           size_t args_size, belay__cell **child);
BELAY_API void belay__spawn_abort(belay__runner *r, belay__cell *child);

/* Errors: BELAY_ENOTFOUND; BELAY_EINVAL; BELAY_ENOMEM. */
belay_err belay__replace_prepare(belay__runner *r, const belay__effect *effect,
                                 belay__prepared *replace);

/* Whether an actor made from `present` can take `next`. */
bool belay__replacement_fits(const belay__spec *present, const belay__spec *next);

#endif
