#include "mailbox/transaction.h"

#include "mailbox/blocking_ask.h"
#include "mailbox/waits.h"

bool belay__turn_close(belay__runner *r)
{
    if (r->batch.count && r->ctx.transaction && r->ctx.alerts & BELAY__ALERT_FAILED)
        belay__batch_abort(r, &r->batch);
    else if (r->batch.count)
        belay__batch_commit(r, &r->batch);
    if (!r->ctx.alerts) {
        r->ctx.transaction = NULL;
        return false;
    }
    if (r->turn.pause_for.id)
        belay__waits_pause(r);
    if (r->turn.answer)
        belay__ask_forget(r);
    return belay__turn_end(&r->ctx);
}
