/* Carrying out effects in the host. Each is first prepared, which reserves all that it needs and
 * may fail, and then committed, which cannot. A plain turn does both at once; a transactional one
 * commits when it ends, or aborts. */
#ifndef BELAY_ACTOR_PERFORM_H
#define BELAY_ACTOR_PERFORM_H

#include "cell/system.h"

belay_err belay__perform(belay_ctx *ctx, const belay__effect *effect);

/* Makes the callback that is about to run a transaction. */
BELAY__INLINE void belay__transaction_begin(belay__runner *r)
{
    r->local_queue.mark = r->local_queue.in;
    belay__turn_begin(&r->ctx, &r->cell->extra->instance);
}

/* After any callback: commits or aborts its effects, and ends the turn. Returns whether it failed.
 */
bool belay__turn_close(belay__runner *r);

/* Commits a transaction that raised no alert, and so has only written its state and sent advances.
 */
BELAY__INLINE void belay__transaction_end_quietly(belay__runner *r)
{
    r->ctx.transaction = NULL;
    r->advance_count = 0;
}

/* Takes the turn's advances out of their mailboxes, to be delivered when it commits. */
void belay__advances_recall(belay__runner *r);

void belay__effects_abort(belay__runner *r);

#endif
