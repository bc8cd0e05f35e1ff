/* What surrounds every callback in the host: beginning its transaction, if the actor is
 * transactional, and carrying out what it has left to be done. */
#ifndef BELAY_MAILBOX_TRANSACTION_H
#define BELAY_MAILBOX_TRANSACTION_H

#include "mailbox/batch.h"

/* Makes the callback that is about to run a transaction. False, as for belay__turn_begin, if it
 * must not run. */
BELAY__INLINE bool belay__transaction_begin(belay__runner *r)
{
    belay__cell *cell = r->cell;
    return belay__turn_begin(&r->ctx, cell->instance, cell->state, cell->spec->state_bytes);
}

/* After any callback: commits its batch, or aborts it if a transaction has failed, and ends the
 * turn. Returns whether it failed. */
BELAY_API bool belay__turn_close(belay__runner *r);

#endif
