#include "supervise/termination.h"

#include "mailbox/ask.h"
#include "mailbox/mailbox.h"
#include "observe/events.h"
#include "observe/incident.h"
#include "supervise/blame.h"
#include "supervise/close.h"
#include "supervise/executor.h"
#include "supervise/replace.h"

void belay__life_end_instance(belay__runner *r)
{
    belay__instance *instance = r->cell->instance;
    belay__extra *extra = r->cell->extra;
    if (instance && instance->attachment) {
        instance->attachment->end(r, instance->attachment);
        instance->attachment = NULL;
    }
    if (instance)
        belay__sources_cancel(r, &instance->sources, false);
    if (extra && extra->placing.executor)
        extra->placing.executor->ops->end(extra->placing.executor, r);
    if (instance)
        belay__instance_end(&r->ctx, instance);
    if (extra)
        belay__mail_restore(r);
}

/* The parent may still be reading a failed message that has had no verdict, so the parent disposes
 * of it when it reaps the cell. If the message is an ask, that ask is ended now, because the parent
 * may be busy, or may itself be blocked in it. */
static void end_undecided_failure(belay__runner *r)
{
    const belay__cell *cell = r->cell;
    if (cell->parent == BELAY__NO_CELL)
        belay__blame_settle(r, false);
    else if (belay__ref_is_ask(cell->failed->sender))
        belay__ask_fail(r, cell->failed->sender, belay__cell_ref(cell), BELAY_EFAILED,
                        cell->incident);
}

void belay__life_die(belay__runner *r)
{
    belay__cell *cell = r->cell;
    belay__incident *cause = belay__incident_retain(belay__cause_of(cell));
    bool is_root = cell->parent == BELAY__NO_CELL;
    if (cell->extra && cell->extra->placing.executor)
        cell->extra->placing.executor->ops->close(cell->extra->placing.executor, r);
    if (cell->failed)
        end_undecided_failure(r);
    belay__cause_forget(r);
    if (cell->extra)
        belay__replacement_forget(r);
    belay__emit_life(r, BELAY_EVENT_STOPPED, belay__failure_of(cause), 0);
    belay__cell_close(r, cell, cause, !is_root);
    r->cell = NULL;
    belay__incident_release(r, cause);
    if (is_root)
        belay__system_finish_one(r);
}
