#include "mailbox/blocking_ask.h"

#include "base/error.h"
#include "mailbox/ask.h"
#include "mailbox/deliver.h"
#include "mailbox/sysmsg.h"
#include "mailbox/waits.h"

/* The runner leaves the runtime while it waits. The watchdog then sees the wait as part of the
 * callback, so that it counts towards a turn's timeout. */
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

/* Nobody can wait for an outside context's turn to end, so its asks stay out of the graph. */
static belay_err check_for_cycle(belay__runner *r, const belay__ask *self)
{
    return r->ctx.outside ? BELAY_OK : belay__waits_block(r, self->address);
}

/* Besides the ask's end, a forced stop and a change in the graph of waits wake the thread. */
static belay_err await(belay__runner *r, const belay__ask *self, belay_ref target,
                       uint64_t timeout_ns)
{
    belay_system *system = r->system;
    uint64_t deadline_ns = belay__later(belay__now(system), timeout_ns);
    /* A group's wait for one of its members is not in that graph, so it is looked for at times. */
    const uint64_t recheck_ns = belay__actor_is_in_group(r) ? 20 * BELAY__NS_PER_MS : BELAY__NEVER;
    for (;;) {
        belay_err err = block(r, timeout_ns < recheck_ns ? timeout_ns : recheck_ns);
        if (!belay__ask_is_open(system, self->address) || err == BELAY_EDEADLOCK)
            return err;
        if (belay__actor_is_forced(r, belay__cell_ref(r->cell)))
            return BELAY_ESTOPPED;
        if (recheck_ns != BELAY__NEVER && belay__group_waits_for_asker(r, target))
            return BELAY_EDEADLOCK;
        uint64_t now_ns = belay__now(system);
        if (now_ns >= deadline_ns)
            return BELAY_ETIMEOUT;
        if (check_for_cycle(r, self))
            return BELAY_EDEADLOCK;
        if (deadline_ns != BELAY__NEVER)
            timeout_ns = deadline_ns - now_ns;
    }
}

/* Sets the thread's last error, and frees `why`, which is the BELAY_NO_REPLY if there is one. */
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
    err = check_for_cycle(r, &self);
    if (!err) {
        belay__ask_forget(r);
        err = belay__deliver(r, effect->ref, envelope, BELAY_NO_WAIT | BELAY__FIRST_HOP);
    }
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
    belay_err err = send_and_await(r, effect);
    belay__waits_unblock(r);
    return err;
}
