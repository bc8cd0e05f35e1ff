/* The end of an instance and the end of an actor, in good order or by abandoning it. */
#include "supervise/lifecycle.h"

#include "actor/mail.h"
#include "actor/perform.h"
#include "cell/storage.h"
#include "mailbox/ask.h"
#include "mailbox/mailbox.h"
#include "mailbox/sysmsg.h"
#include "mailbox/waits.h"
#include "observe/events.h"
#include "observe/incident.h"
#include "supervise/blame.h"
#include "supervise/executor.h"
#include "supervise/watch.h"

void belay__life_end_instance(belay__runner *r)
{
    belay__extra *extra = r->cell->extra;
    if (!extra)
        return;
    belay__sources_cancel(r, &extra->timers);
    belay__sources_cancel(r, &extra->descriptors);
    belay__sources_cancel(r, &extra->requests);
    if (extra->executor)
        extra->executor->ops->end(extra->executor, r);
    belay__instance_end(&r->ctx.cache, &extra->instance);
    if (extra->holding || extra->held.last)
        belay__mail_hold(r, false);
    if (extra->stash.last)
        belay__mail_unstash(r);
}

/* The last one ends the system, so whoever finds it ended has had every notice. */
static void tie_loose_end(belay__runner *r)
{
    belay_system *system = r->system;
    belay__outbox_flush(r);
    /* Acquire and release: the last sees all that the others did. Pairs with itself. */
    if (atomic_fetch_sub_explicit(&system->loose_ends, 1, memory_order_acq_rel) > 1)
        return;
    pthread_mutex_lock(&system->end_lock);
    /* Release: publishes end_cause. Pairs with the loads in system.c and outside.c. */
    atomic_store_explicit(&system->ended, true, memory_order_release);
    for (belay__listener *listener = system->listeners; listener; listener = listener->next) {
        if (listener->parker)
            belay__parker_wake(belay__parker_unpark(listener->parker));
        else
            belay__actor_wake(r, listener->outside);
    }
    pthread_mutex_unlock(&system->end_lock);
}

void belay__cell_close(belay__runner *r, belay__incident *cause, bool tell_parent)
{
    belay__cell *cell = r->cell;
    belay_ref self = belay__cell_ref(cell);
    if (cell->extra) {
        belay__waits_close(r);
        belay__sources_cancel(r, &cell->extra->watches);
        belay__pending_replies_fail(r, cause);
    }
    belay__envelope *late = belay__mailbox_close(r, cell, cause);
    belay__watch *watchers = cell->watchers;
    belay__directive *directives = cell->directives;
    cell->watchers = NULL;
    cell->directives = NULL;
    bool loose_end = tell_parent && (watchers || late);
    if (loose_end) /* Relaxed: the root cannot stop before the report below. */
        atomic_fetch_add_explicit(&r->system->loose_ends, 1, memory_order_relaxed);
    /* Still under the lock, so whoever finds the cell closed knows that the parent has been told.
     */
    belay__parker *sleeper =
        tell_parent ? belay__report_quietly(r, cell, BELAY__REPORT_DEAD) : NULL;
    belay__cell_unlock(cell);

    if (sleeper)
        belay__parker_wake(sleeper);
    if (late)
        belay__dead_letters(r, late, self, cause);
    if (watchers)
        belay__watchers_notify(r, watchers, cause);
    for (belay__directive *next; directives; directives = next) {
        next = directives->next;
        belay__directive_free(r, directives);
    }
    if (loose_end)
        tie_loose_end(r);
}

/* The parent may be reading an envelope that has had no verdict, and so settles it when it reaps
 * the cell. But the parent may be busy, or be the one who asked. */
static void end_open_case(belay__runner *r)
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
    if (cell->extra && cell->extra->executor)
        cell->extra->executor->ops->close(cell->extra->executor, r);
    if (cell->failed)
        end_open_case(r);
    belay__cause_forget(r);
    belay__emit_life(r, BELAY_EVENT_STOPPED, belay__failure_of(cause), 0);
    belay__cell_close(r, cause, !is_root);
    belay__incident_release(r, cause);
    if (is_root)
        tie_loose_end(r);
}

void belay__life_abandon(belay__runner *r, belay__runner *stuck, belay__remains *remains)
{
    belay__cell *cell = stuck->cell;
    belay__effects_abort(stuck);
    *remains = (belay__remains){.block = cell->state,
                                .block_size = belay__cell_block_size(cell),
                                .cause = belay__incident_retain(belay__cause_of(cell))};
    if (cell->extra) {
        remains->instance = cell->extra->instance;
        if (remains->instance.newest)
            remains->instance.newest->link = &remains->instance.newest;
        cell->extra->instance = (belay__instance){0};
    }
    cell->state = NULL;
    cell->flags &= (uint16_t)~BELAY__IS_GIVEN_ARGS;

    r->cell = cell;
    r->ctx.msg = stuck->ctx.msg;
    belay__fail(&r->ctx, "timeout", "a callback was still stuck after a forced stop");
    belay__turn_end(&r->ctx);
    belay__incident *incident =
        belay__incident_create(r, stuck->envelope, belay__attempt_count(r, stuck->envelope));
    belay__incident_conclude(r, incident, "abandoned, with its memory");
    if (stuck->envelope)
        belay__envelope_account(r, stuck->envelope,
                                &(belay__disposal){.fate = BELAY__FAILED,
                                                   .actor = belay__cell_ref(cell),
                                                   .cause = incident,
                                                   .quarantine = cell->spec->props.quarantine});
    belay__cause_adopt(r, belay__directive_create(r, &(belay__directive){.cause = incident}));
    belay__incident_release(r, incident);
    belay__direct(r, belay__cell_ref(cell), BELAY__DIRECTIVE_ABANDONED);
}

void belay__remains_free(belay__runner *r, belay__remains *remains)
{
    r->ctx.transaction = NULL;
    belay__turn_end(&r->ctx);
    belay__instance_end(&r->ctx.cache, &remains->instance);
    belay__ask_forget(r);
    if (r->envelope)
        belay__envelope_free(r, r->envelope);
    if (remains->block)
        belay__cache_free(&r->ctx.cache, remains->block, remains->block_size);
    belay__incident_release(r, remains->cause);
}
