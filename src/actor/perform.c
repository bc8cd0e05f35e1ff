#include "actor/perform.h"

#include "actor/descriptor.h"
#include "actor/timer.h"
#include "base/error.h"
#include "cell/names.h"
#include "mailbox/blocking_ask.h"
#include "mailbox/deliver.h"
#include "mailbox/mailbox.h"
#include "mailbox/request.h"
#include "mailbox/sysmsg.h"
#include "mailbox/waits.h"
#include "observe/events.h"
#include "observe/log.h"
#include "supervise/drain.h"
#include "supervise/spawn.h"
#include "supervise/watch.h"

/* == Effects that need nothing reserved == */

static void commit_stop(belay__runner *r, const belay__prepared *effect)
{
    belay__direct(r, effect->ref, BELAY__DIRECTIVE_STOP);
}

static void commit_unwatch(belay__runner *r, const belay__prepared *effect)
{
    belay__watch_end(r, effect->ref);
}

static void commit_unstash(belay__runner *r, const belay__prepared *effect)
{
    (void)effect;
    belay__mail_unstash(r);
}

static void commit_hold(belay__runner *r, const belay__prepared *effect)
{
    belay__mail_hold(r, BELAY__HOLD_ASKED, effect->flags);
}

static const belay__effect_ops stop_ops = {.commit = commit_stop};
static const belay__effect_ops unwatch_ops = {.commit = commit_unwatch};
static const belay__effect_ops unstash_ops = {.commit = commit_unstash};
static const belay__effect_ops hold_ops = {.commit = commit_hold};

static belay_err prepare_simple(const belay__effect_ops *ops, const belay__effect *effect,
                                belay__prepared *prepared)
{
    *prepared = (belay__prepared){ops, .ref = effect->ref, .flags = effect->flags};
    return BELAY_OK;
}

/* == All effects == */

static belay_err prepare_send(belay__runner *r, const belay__effect *effect,
                              belay__prepared *prepared)
{
    belay_ref sender = effect->msg->sender.id ? effect->msg->sender : belay__cell_ref(r->cell);
    belay__envelope *envelope =
        effect->flags & BELAY_TO_ALL
            ? belay__envelope_create_for_all(&r->ctx.cache, effect->msg, sender)
            : belay__envelope_create(&r->ctx.cache, effect->msg, sender);
    *prepared = (belay__prepared){
        &belay__send_ops, {effect->ref}, envelope, envelope, effect->flags & BELAY_NO_WAIT};
    return envelope ? BELAY_OK : BELAY_ENOMEM;
}

belay_err belay__effect_prepare(belay__runner *r, const belay__effect *effect,
                                belay__prepared *prepared)
{
    switch (effect->op) {
    case BELAY__OP_SEND:
        return prepare_send(r, effect, prepared);
    case BELAY__OP_REQUEST:
        return belay__request_prepare(r, effect, prepared);
    case BELAY__OP_SPAWN:
        return belay__spawn_prepare(r, effect, prepared);
    case BELAY__OP_REPLACE:
        return belay__replace_prepare(r, effect, prepared);
    case BELAY__OP_STOP:
        return prepare_simple(&stop_ops, effect, prepared);
    case BELAY__OP_DRAIN:
        return belay__drain_prepare(r, effect, prepared);
    case BELAY__OP_WATCH:
        return belay__watch_prepare(r, effect, prepared);
    case BELAY__OP_UNWATCH:
        return prepare_simple(&unwatch_ops, effect, prepared);
    case BELAY__OP_UNSTASH:
        return belay__extra_get(r) ? prepare_simple(&unstash_ops, effect, prepared) : BELAY_ENOMEM;
    case BELAY__OP_HOLD:
        return belay__extra_get(r) ? prepare_simple(&hold_ops, effect, prepared) : BELAY_ENOMEM;
    case BELAY__OP_TIMER_START:
    case BELAY__OP_TIMER_CANCEL:
        return belay__timer_prepare(r, effect, prepared);
    case BELAY__OP_FD_WATCH:
        return belay__descriptor_prepare(r, effect, prepared);
    case BELAY__OP_SIGNAL_WATCH:
        return belay__signal_prepare(r, effect, prepared);
    default:
        return belay__error(BELAY_EPLACEMENT, "the call cannot be put off");
    }
}

/* A handler that ignores the error drops its message, so the refusal is reported as well. */
static belay_err refuse_stash(belay__runner *r, const char *reason)
{
    belay_msg msg = belay__envelope_view(r->envelope);
    belay__emit(r, &(belay_event){.type = BELAY_EVENT_REFUSED,
                                  .actor = belay__cell_ref(r->cell),
                                  .msg = &msg,
                                  .reason = reason});
    return belay__error(BELAY_EFULL, "%s", reason);
}

static belay_err stash(belay__runner *r)
{
    if (!belay__extra_get(r))
        return BELAY_ENOMEM;
    const belay__source *source = r->envelope ? belay__source_of(r->envelope) : NULL;
    if (!r->envelope || r->turn.stashing || (source && !source->ops->stashable))
        return belay__error(BELAY_EINVAL, "there is no message that can be stashed");
    const belay_props *props = &r->cell->spec->props;
    uint64_t usage = r->cell->extra->mail.stash_usage;
    if (belay__usage_count(usage) >= props->stash_max)
        return refuse_stash(r, "the stash is at stash_max");
    if (belay__usage_bytes(usage + belay__envelope_usage(r->envelope)) > props->mailbox_max_bytes)
        return refuse_stash(r, "the stash is at mailbox_max_bytes");
    r->turn.stashing = true;
    r->ctx.alerts |= BELAY__ALERT_CLEANUP;
    return BELAY_OK;
}

/* A send or request that was in no batch has reserved no room, so it may still be refused. */
static belay_err commit_now(belay__runner *r, belay__op op, const belay__prepared *prepared)
{
    if (op == BELAY__OP_REQUEST)
        return belay__request_send(r, prepared);
    if (op != BELAY__OP_SEND) {
        prepared->ops->commit(r, prepared);
        return BELAY_OK;
    }
    belay_err err = belay__deliver(r, prepared->ref, prepared->object, prepared->flags);
    if (err)
        belay__envelope_free(r, prepared->object);
    return err;
}

/* An outside context has no end of a turn at which to do these. */
static void follow_up_outside(belay__runner *r, belay__op op)
{
    if (op == BELAY__OP_HOLD || op == BELAY__OP_UNSTASH)
        belay__actor_wake(r, belay__cell_ref(r->cell)); /* for belay_ctx_fd() */
    if (r->turn.pause_for.id)
        belay__waits_pause(r);
}

belay_err belay__perform(belay_ctx *ctx, const belay__effect *effect)
{
    belay__runner *r = (belay__runner *)ctx;
    belay_err err = belay__system_check(r->system);
    if (err)
        return err;
    switch (effect->op) {
    case BELAY__OP_ASK:
        return belay__ask_blocking(r, effect);
    case BELAY__OP_LOOKUP:
        return belay__lookup(r, effect->text, effect->result);
    case BELAY__OP_STASH:
        return stash(r);
    case BELAY__OP_LOG:
        belay__log_here(r, (belay_level)effect->flags, "%s", effect->text);
        return BELAY_OK;
    case BELAY__OP_FD_WATCH:
        if (effect->flags)
            break;
        belay__descriptor_unwatch(r, (int)effect->key);
        return BELAY_OK;
    case BELAY__OP_TIMER_START:
        if (!ctx->transaction && belay__timer_postpone(r, effect))
            return BELAY_OK;
        break;
    default:
        break;
    }

    belay__prepared prepared;
    err = belay__effect_prepare(r, effect, &prepared);
    if (!err && effect->op == BELAY__OP_REQUEST && effect->result)
        *(belay__source **)effect->result = prepared.object;
    if (!err)
        err = ctx->transaction ? belay__batch_add(r, &r->batch, &prepared)
                               : commit_now(r, effect->op, &prepared);
    if (ctx->outside)
        follow_up_outside(r, effect->op);
    return err;
}
