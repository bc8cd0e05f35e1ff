/* Carrying out the effects of the public calls in the host. A plain turn prepares each and commits
 * it at once. A transactional one adds it to the turn's batch. */
#ifndef BELAY_ACTOR_PERFORM_H
#define BELAY_ACTOR_PERFORM_H

#include "mailbox/batch.h"

/* The host's `perform`. */
belay_err belay__perform(belay_ctx *ctx, const belay__effect *effect);

/* Prepares an effect of the running actor, whose arguments have been checked, for any batch. Asks,
 * lookups, stashes, logs and the end of a descriptor's watch are not prepared: they happen at once.
 * Errors: those of the public call. */
BELAY_API belay_err belay__effect_prepare(belay__runner *r, const belay__effect *effect,
                                          belay__prepared *prepared);

#endif
