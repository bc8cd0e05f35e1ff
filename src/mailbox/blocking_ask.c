#include "mailbox/blocking_ask.h"

#include "base/error.h"
#include "mailbox/ask.h"
#include "mailbox/deliver.h"
#include "mailbox/sysmsg.h"
#include "mailbox/waits.h"

/* How often an actor that is blocked in an ask looks for a cycle of waits. */
#define RECHECK_NS (20 * BELAY__NS_PER_MS)

/* To the watchdog the wait is part of the callback, so that it counts towards a turn's timeout. */
static belay_err block(belay__runner *r, uint64_t timeout_ns)
{
    belay__store_relaxed(r->blocked, true);
    belay__ctx_leave(&r->ctx);
    belay_err err = r->system->ops->wait(r, &r->parker, timeout_ns);
    belay__ctx_enter(&r->ctx, false);
    belay__store_relaxed(r->blocked, false);
    return err;
}

void belay__ask_forget(belay__runner *r)
{
    if (r->turn.answer)
        belay__envelope_free(r, r->turn.answer);
    r->turn.answer = NULL;
}

typedef enum kinship { STRANGER, DESCENDANT, DESCENDANT_AWAITING_CALLER } kinship;

/* A living actor keeps its ancestors alive. */
static kinship kinship_of(belay__runner *r, belay_ref target)
{
    belay__cell *cell = r->cell->child_count ? belay__actor_lock(r->system, target) : NULL;
    if (!cell)
        return STRANGER;
    const belay__cell *child = cell;
    while (child && child->parent != belay__cell_index(r->cell))
        child = belay__cell_or_null(r->system, child->parent);
    kinship found = STRANGER;
    if (child) {
        belay__cell_lock_ancestor(r->cell);
        bool waits = child->report_bits & BELAY__REPORT_FAILED ||
                     child->notes & (BELAY__NOTE_UNDECIDED | BELAY__NOTE_SUSPENDED);
        belay__cell_unlock(r->cell);
        waits = waits && !belay__life_is_active(belay__cell_life(cell));
        found = waits ? DESCENDANT_AWAITING_CALLER : DESCENDANT;
    }
    belay__cell_unlock(cell);
    return found;
}

static void release_senders(belay__runner *r)
{
    belay__waits_release(r, r->cell);
    if (r->cell->flags & BELAY__IS_WORKER)
        belay__waits_release(r, belay__cell_at(r->system, r->cell->parent));
}

static belay_err await(belay__runner *r, const belay__ask *self, belay_ref target,
                       uint64_t timeout_ns)
{
    belay_system *system = r->system;
    bool asks_below = kinship_of(r, target) != STRANGER;
    bool has_mark = !r->ctx.outside && r->cell->spec->props.mailbox_mark_bytes;
    uint64_t deadline_ns = belay__later(belay__now(system), timeout_ns);
    for (;;) {
        bool in_part = (has_mark || asks_below) && timeout_ns > RECHECK_NS;
        belay_err err = block(r, in_part ? RECHECK_NS : timeout_ns);
        if (!belay__ask_is_open(system, self->address) || err == BELAY_EDEADLOCK)
            return err;
        if (belay__actor_is_forced(r, belay__cell_ref(r->cell)))
            return BELAY_ESTOPPED;
        /* A subtree that is suspended waits for its parent, who acts only between callbacks. */
        if (asks_below && kinship_of(r, target) == DESCENDANT_AWAITING_CALLER)
            return BELAY_EDEADLOCK;
        /* A cycle through a pool or a forward is not in the graph of waits. */
        if (err && in_part && has_mark)
            release_senders(r);
        uint64_t now_ns = belay__now(system);
        if (now_ns >= deadline_ns)
            return BELAY_ETIMEOUT;
        if (deadline_ns != BELAY__NEVER)
            timeout_ns = deadline_ns - now_ns;
    }
}

static belay_err explain(belay__runner *r, belay_err error, belay__envelope *why)
{
    belay__explain("no reply: %s", belay_strerror(error));
    if (why) {
        const belay_failure *cause =
            &((const belay_no_reply *)belay__envelope_view(why).data)->cause;
        if (cause->kind[0])
            belay__explain("no reply: %s: %.63s: %.255s", belay_strerror(error), cause->kind,
                           cause->text);
        belay__explain_cause(cause);
        belay__envelope_free(r, why);
    }
    return error;
}

static belay_err send_and_await(belay__runner *r, const belay__effect *effect)
{
    belay__ask self = {.parker = &r->parker};
    belay__envelope *envelope;
    belay_err err = belay__ask_open(r, &self, effect, &envelope);
    if (err)
        return err;
    belay__ask_forget(r);
    err = belay__deliver(r, effect->ref, envelope, BELAY_NO_WAIT | BELAY__FIRST_HOP);
    if (err) {
        belay__ask_close(r, &self);
        belay__envelope_free(r, envelope);
        return err;
    }
    err = await(r, &self, effect->ref, belay__ms_to_ns(effect->time_ms));
    if (err == BELAY_ETIMEOUT)
        belay__ask_time_out(r, self.address);
    if (!belay__ask_close(r, &self))
        return explain(r, err, NULL);
    if (self.error)
        return explain(r, self.error, self.reply);
    r->turn.answer = self.reply;
    r->turn.answer_view = belay__envelope_view(self.reply);
    r->turn.answer_view.tag = effect->msg->tag;
    r->ctx.alerts |= BELAY__ALERT_CLEANUP;
    if (effect->result)
        *(const belay_msg **)effect->result = &r->turn.answer_view;
    return BELAY_OK;
}

belay_err belay__ask_blocking(belay__runner *r, const belay__effect *effect)
{
    if (r->ctx.outside) {
        if (effect->ref.id == belay__cell_ref(r->cell).id)
            return belay__error(BELAY_EDEADLOCK, "a context cannot ask itself");
        belay_err err = send_and_await(r, effect);
        belay__resources_release(&r->ctx, &r->ctx.newest, NULL);
        return err;
    }
    if (r->cell->spec->props.placement != BELAY_OWN_THREAD || r->ctx.transaction)
        return belay__error(BELAY_EPLACEMENT,
                            "belay_ask() blocks, so this actor needs belay_request()");
    belay_err err = belay__waits_ask(r, effect->ref);
    if (err)
        return err;
    err = send_and_await(r, effect);
    belay__waits_leave(r, r->cell);
    return err;
}
