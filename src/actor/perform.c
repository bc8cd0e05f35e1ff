#include "actor/perform.h"

#include "actor/mail.h"
#include "base/error.h"
#include "cell/names.h"
#include "mailbox/ask.h"
#include "mailbox/mailbox.h"
#include "mailbox/sysmsg.h"
#include "mailbox/waits.h"
#include "observe/events.h"
#include "supervise/children.h"
#include "supervise/executor.h"
#include "supervise/watch.h"

/* A prepared effect. */
struct belay__staged {
    belay__staged *next;
    belay__op op;
    unsigned flags;
    union {
        belay_ref ref;
        uint64_t key;
    };
    union {
        belay__envelope *envelope;
        belay__source *source;
        belay__cell *child;
        belay__directive *directive;
        belay__watch *drain;
    };
};

/* What a turn has staged for one receiver. */
typedef struct tally {
    belay__map_node node;
    uint64_t bytes;
} tally;

static const belay__envelope *envelope_of(const belay__staged *staged)
{
    if (staged->op == BELAY__OP_REQUEST)
        return belay__request_envelope(staged->source);
    return staged->op == BELAY__OP_SEND ? staged->envelope : NULL;
}

static tally *tally_for(belay__runner *r, belay_ref to)
{
    tally *entry = (tally *)belay__map_find(&r->staged_by_target, to.id);
    if (entry)
        return entry;
    entry = belay__cache_alloc(&r->ctx.cache, sizeof *entry);
    if (entry) {
        *entry = (tally){.node.key = to.id};
        belay__map_add(&r->staged_by_target, belay__allocator_of(r->system), &entry->node);
    }
    return entry;
}

static void forget_tallies(belay__runner *r)
{
    belay__map_node *node = belay__map_clear(&r->staged_by_target, belay__allocator_of(r->system));
    for (belay__map_node *next; node; node = next) {
        next = node->next;
        belay__cache_free(&r->ctx.cache, node, sizeof(tally));
    }
}

static bool tally_up(belay__runner *r)
{
    for (const belay__staged *staged = r->staged; staged; staged = staged->next) {
        const belay__envelope *envelope = envelope_of(staged);
        tally *entry = envelope ? tally_for(r, staged->ref) : NULL;
        if (entry) {
            entry->bytes += belay__usage_bytes(belay__envelope_usage(envelope));
        } else if (envelope) {
            forget_tallies(r);
            return false;
        }
    }
    return true;
}

/* A commit ignores the ceiling, so it is checked now. While all that the turn has staged would fit,
 * there is no need to know how much of it is for this receiver. */
static belay_err reserve_room(belay__runner *r, belay_ref to, const belay__envelope *envelope)
{
    uint64_t bytes = belay__usage_bytes(belay__envelope_usage(envelope));
    uint64_t room = belay__mailbox_room(r, to);
    if (r->staged_by_target.count || r->staged_bytes + bytes > room) {
        r->ctx.alerts |= BELAY__ALERT_CLEANUP; /* the tallies must go, even if nothing is staged */
        tally *entry = r->staged_by_target.count || tally_up(r) ? tally_for(r, to) : NULL;
        if (!entry)
            return BELAY_ENOMEM;
        if (entry->bytes + bytes > room)
            return belay__mailbox_refuse(r, to, envelope);
        entry->bytes += bytes;
    }
    r->staged_bytes += bytes;
    return BELAY_OK;
}

static belay_err prepare_stash(belay__runner *r)
{
    const belay__source *source = r->envelope ? belay__source_of(r->envelope) : NULL;
    if (!r->envelope || r->stashing || (source && !source->ops->stashable))
        return belay__error(BELAY_EINVAL, "there is no message that can be stashed");
    const belay_props *props = &r->cell->spec->props;
    uint64_t usage = r->cell->extra->stash_usage;
    if (belay__usage_count(usage) >= props->stash_max)
        return belay__error(BELAY_EFULL, "the stash is at stash_max, %u", props->stash_max);
    if (belay__usage_bytes(usage + belay__envelope_usage(r->envelope)) > props->mailbox_max_bytes)
        return belay__error(BELAY_EFULL, "the stash is at mailbox_max_bytes");
    r->stashing = true;
    r->ctx.alerts |= BELAY__ALERT_CLEANUP;
    return BELAY_OK;
}

static belay_err prepare(belay__runner *r, const belay__effect *effect, belay__staged *out)
{
    switch (effect->op) {
    case BELAY__OP_SEND: {
        belay_ref sender = effect->msg->sender.id ? effect->msg->sender : belay__cell_ref(r->cell);
        out->envelope = belay__envelope_create(&r->ctx.cache, effect->msg, sender);
        return out->envelope ? BELAY_OK : BELAY_ENOMEM;
    }
    case BELAY__OP_REQUEST:
        return belay__request_prepare(r, effect, &out->source);
    case BELAY__OP_SPAWN:
        return belay__spawn_prepare(r, effect, &out->child);
    case BELAY__OP_REPLACE:
        return belay__replace_prepare(r, effect, &out->directive);
    case BELAY__OP_DRAIN:
        return belay__drain_prepare(r, effect->ref, effect->time_ms, &out->drain);
    case BELAY__OP_WATCH:
        return belay__watch_prepare(r, effect->ref, effect->flags, &out->source);
    case BELAY__OP_TIMER_START:
        return belay__timer_prepare(r, effect, &out->source);
    case BELAY__OP_TIMER_CANCEL:
        out->key = effect->key;
        return BELAY_OK;
    case BELAY__OP_FD_WATCH:
        return belay__descriptor_prepare(r, (int)effect->key, effect->flags, &out->source);
    case BELAY__OP_SIGNAL_WATCH:
        out->key = belay__signal_key(effect->key);
        return effect->flags ? belay__signal_prepare(r, (int)effect->key, &out->source) : BELAY_OK;
    default:
        return BELAY_OK;
    }
}

/* `how` is BELAY__RESERVED, or else a send may still be refused. */
static belay_err commit(belay__runner *r, const belay__staged *staged, unsigned how)
{
    belay__extra *extra = r->cell->extra;
    belay_err err = BELAY_OK;
    switch (staged->op) {
    case BELAY__OP_SEND:
        err = belay__deliver(r, staged->ref, staged->envelope, staged->flags | how);
        if (err)
            belay__envelope_free(r, staged->envelope);
        break;
    case BELAY__OP_REQUEST:
        return belay__request_send(r, staged->source, how);
    case BELAY__OP_SPAWN:
        belay__spawn_commit(r, staged->child);
        break;
    case BELAY__OP_REPLACE:
        belay__directive_queue(r, staged->ref, staged->directive);
        break;
    case BELAY__OP_STOP:
        belay__direct(r, staged->ref, BELAY__DIRECTIVE_STOP);
        break;
    case BELAY__OP_DRAIN:
        belay__drain_start(r, staged->drain);
        break;
    case BELAY__OP_WATCH:
        belay__watch_start(r, staged->source);
        break;
    case BELAY__OP_UNWATCH:
        belay__watch_end(r, staged->ref);
        break;
    case BELAY__OP_UNSTASH:
        belay__mail_unstash(r);
        break;
    case BELAY__OP_HOLD:
        belay__mail_hold(r, staged->flags);
        break;
    case BELAY__OP_TIMER_START:
        belay__timer_start(r, staged->source);
        break;
    case BELAY__OP_TIMER_CANCEL:
        belay__source_cancel(r, belay__source_find(&extra->timers, staged->key));
        break;
    case BELAY__OP_FD_WATCH:
    case BELAY__OP_SIGNAL_WATCH:
        if (staged->flags)
            belay__descriptor_start(r, staged->source);
        else
            belay__source_cancel(r, belay__source_find(&extra->descriptors, staged->key));
        break;
    default:
        break;
    }
    return err;
}

static void undo(belay__runner *r, const belay__staged *staged)
{
    switch (staged->op) {
    case BELAY__OP_SEND:
        belay__envelope_free(r, staged->envelope);
        break;
    case BELAY__OP_SPAWN:
        belay__spawn_abort(r, staged->child);
        break;
    case BELAY__OP_REPLACE:
        belay__directive_free(r, staged->directive);
        break;
    case BELAY__OP_DRAIN:
        belay__drain_abort(r, staged->drain);
        break;
    case BELAY__OP_REQUEST:
    case BELAY__OP_WATCH:
    case BELAY__OP_TIMER_START:
        belay__source_cancel(r, staged->source);
        break;
    case BELAY__OP_FD_WATCH:
    case BELAY__OP_SIGNAL_WATCH:
        if (staged->flags)
            belay__descriptor_abort(r, staged->source);
        break;
    default:
        break;
    }
}

static belay_err stage(belay__runner *r, const belay__effect *effect, const belay__staged *blank)
{
    belay__staged *staged = belay__cache_alloc(&r->ctx.cache, sizeof *staged);
    if (!staged)
        return BELAY_ENOMEM;
    *staged = *blank;
    belay_err err = prepare(r, effect, staged);
    if (!err && envelope_of(staged)) {
        err = reserve_room(r, staged->ref, envelope_of(staged));
        if (err)
            undo(r, staged);
    }
    if (err) {
        belay__cache_free(&r->ctx.cache, staged, sizeof *staged);
        return err;
    }
    *r->staged_tail = staged;
    r->staged_tail = &staged->next;
    r->ctx.alerts |= BELAY__ALERT_CLEANUP;
    return BELAY_OK;
}

void belay__advances_recall(belay__runner *r)
{
    if (!r->ctx.transaction || r->advances_recalled)
        return;
    for (unsigned i = r->advance_count; i-- > 0;) {
        const belay__advance *advance = &r->advances[i];
        belay__cell *cell = belay__cell_find(r->system, advance->to);
        *advance->link = advance->envelope->next;
        if (cell->tail == &advance->envelope->next)
            cell->tail = advance->link;
        belay__mailbox_discount(cell, belay__envelope_usage(advance->envelope));
    }
    r->recalled_slots = belay__local_queue_recall(r);
    r->advances_recalled = true;
}

static void settle_recalled(belay__runner *r, belay_ref to, belay__envelope *envelope, bool keep)
{
    if (keep)
        belay__deliver(r, to, envelope, BELAY__RESERVED);
    else
        belay__envelope_free(r, envelope);
}

static void settle_advances(belay__runner *r, bool keep)
{
    if (!keep)
        belay__advances_recall(r);
    /* A cell's slot is older than the envelopes in its mailbox. */
    for (belay__envelope *envelope; (envelope = r->recalled_slots);) {
        r->recalled_slots = envelope->next;
        settle_recalled(r, ((belay__slot *)envelope)->to, envelope, keep);
    }
    for (unsigned i = 0; r->advances_recalled && i < r->advance_count; i++)
        settle_recalled(r, r->advances[i].to, r->advances[i].envelope, keep);
    r->advance_count = 0;
    r->advances_recalled = false;
}

static void settle_staged(belay__runner *r, bool keep)
{
    settle_advances(r, keep);
    for (belay__staged *staged = r->staged, *next; staged; staged = next) {
        next = staged->next;
        if (keep)
            commit(r, staged, BELAY__RESERVED);
        else
            undo(r, staged);
        belay__cache_free(&r->ctx.cache, staged, sizeof *staged);
    }
    r->staged = NULL;
    r->staged_tail = &r->staged;
    r->staged_bytes = 0;
    if (r->staged_by_target.count)
        forget_tallies(r);
}

void belay__effects_abort(belay__runner *r)
{
    settle_staged(r, false);
}

bool belay__turn_close(belay__runner *r)
{
    if (r->ctx.transaction) {
        settle_staged(r, !(r->ctx.alerts & BELAY__ALERT_FAILED));

    } else if (!r->ctx.alerts) {
        return false;
    }
    if (r->pause_for.id)
        belay__waits_pause(r);
    if (r->answer)
        belay__ask_forget(r);
    return belay__turn_end(&r->ctx);
}

static bool needs_extra(belay__op op)
{
    return op == BELAY__OP_REQUEST || op == BELAY__OP_WATCH ||
           (op >= BELAY__OP_STASH && op <= BELAY__OP_SIGNAL_WATCH);
}

belay_err belay__perform(belay_ctx *ctx, const belay__effect *effect)
{
    belay__runner *r = (belay__runner *)ctx;
    if (needs_extra(effect->op) && !belay__extra_get(r))
        return BELAY_ENOMEM;
    if (effect->op == BELAY__OP_ASK)
        return belay__ask_blocking(r, effect);
    if (effect->op == BELAY__OP_LOOKUP)
        return belay__lookup(r, effect->text, effect->result);
    if (effect->op == BELAY__OP_STASH)
        return prepare_stash(r);
    if (effect->op == BELAY__OP_LOG) {
        belay__log_here(r, (belay_level)effect->flags, "%s", effect->text);
        return BELAY_OK;
    }
    if (effect->op == BELAY__OP_FD_WATCH && !effect->flags) {
        belay__source_cancel(r, belay__source_find(&r->cell->extra->descriptors, effect->key));
        return BELAY_OK;
    }

    belay__staged staged = {.op = effect->op, .flags = effect->flags, .ref = effect->ref};
    if (ctx->transaction)
        return stage(r, effect, &staged);
    belay_err err = prepare(r, effect, &staged);
    if (!err)
        err = commit(r, &staged, 0);
    if (ctx->outside && (effect->op == BELAY__OP_HOLD || effect->op == BELAY__OP_UNSTASH))
        belay__actor_wake(r, belay__cell_ref(r->cell)); /* for belay_ctx_fd() */
    if (ctx->outside && r->pause_for.id)
        belay__waits_pause(r);
    return err;
}
