/* Carrying out a guest's effects in the host, after the same checks as the public calls make.
 *
 * The effects of a transactional callback are prepared as they arrive and kept in a batch, which
 * the callback's DONE commits or aborts as a whole. All others happen at once. */
#ifndef BELAY_REMOTE_EFFECTS_H
#define BELAY_REMOTE_EFFECTS_H

#include "cell/system.h"
#include "remote/link.h"

/* The effects that the guest's unfinished callback has staged. A zeroed one is empty. */
typedef struct belay__staged {
    belay__batch batch;
    size_t bytes; /* of their records */
} belay__staged;

/* Whether a guest may send this EFFECT or CLOCK record. */
bool belay__effect_is_admitted(const belay__wire *wire);

/* Carries out or stages an admitted record. `envelope` is the message that the guest is handling,
 * or NULL in a hook. For a question, `*value` and the returned error are the answer. The guest does
 * not wait for any other effect, so if that is refused, or if memory runs out, r->ctx fails. */
belay_err belay__effect_receive(belay__runner *r, belay__staged *staged,
                                const belay__arrival *arrival, belay__envelope *envelope,
                                uint64_t *value);

/* Commits or aborts all that is staged. */
void belay__staged_end(belay__runner *r, belay__staged *staged, bool commit);

#endif
