#include "actor/turn.h"

#include "actor/pool_dispatch.h"
#include "mailbox/ask.h"
#include "mailbox/deliver.h"
#include "mailbox/dispose.h"
#include "mailbox/mailbox.h"
#include "mailbox/pending_reply.h"
#include "mailbox/retry.h"
#include "mailbox/sysmsg.h"
#include "mailbox/transaction.h"
#include "supervise/blame.h"
#include "supervise/lifecycle.h"
#include "supervise/pool.h"

void belay__path_choose(belay__runner *r)
{
    belay__cell *cell = r->cell;
    enum {
        BUSY = BELAY__IS_POSTPONING | BELAY__IS_DEFERRING | BELAY__IS_DRAINING | BELAY__IS_WORKER
    };
    const belay__extra *extra = cell->extra;
    bool plain = belay__life_is_active(belay__cell_life(cell)) && !(cell->flags & BUSY) &&
                 !r->ctx.interceptor;
    cell->direct = plain ? belay__behaviour_of(cell) : NULL;
    if (extra && (cell->spec->props.placement != BELAY_SHARED || extra->mail.holding ||
                  extra->mail.held.last || extra->mail.retried || extra->mail.turns_owed ||
                  belay__is_paused(cell) || belay__waits_need_steps(extra)))
        cell->direct = NULL;
    if (cell->direct && cell->spec->props.transactional)
        cell->direct = BELAY__DIRECT_TRANSACTION;
}

static void forget_retry(belay__runner *r, const belay__envelope *envelope)
{
    if (r->cell->extra && r->cell->extra->mail.retried)
        belay__retry_take(r, envelope);
}

void belay__turn_open(belay__runner *r, belay__envelope *envelope)
{
    r->envelope = envelope;
    if (envelope)
        belay__envelope_read(envelope, &r->ctx.msg);
    else
        r->ctx.msg = (belay_msg){0};
    r->ctx.has_msg = true;
}

static void stash_or_free(belay__runner *r, belay__envelope *envelope, bool stash)
{
    belay__cell *cell = r->cell;
    forget_retry(r, envelope);
    /* The breaker judges an ask by its outcome, and learns nothing from ticks and the like. */
    if (cell->flags & BELAY__IS_WORKER && !belay__ref_is_ask(envelope->sender) &&
        !belay__source_of(envelope) && !belay__envelope_is_for_all(envelope))
        belay__pool_note(r, true);
    if (stash) {
        if (belay__source_of(envelope))
            belay__source_of(envelope)->was_stashed = true;
        cell->extra->mail.stash_usage += belay__envelope_usage(envelope);
        belay__envelopes_add(&cell->extra->mail.stash, envelope);
        belay__ask_put_off(r, envelope->sender);
        return;
    }
    belay__store_relaxed(cell->handled, belay__load_relaxed(cell->handled) + 1);
    if (belay__source_of(envelope)) {
        belay__source_finish(r, belay__source_of(envelope), true);
    } else if (belay__ref_is_ask(envelope->sender)) {
        belay__pending_reply_add(r, envelope->sender);
        belay__ask_put_off(r, envelope->sender);
    }
    belay__envelope_free(r, envelope);
}

void belay__turn_handled(belay__runner *r, belay__envelope *envelope)
{
    stash_or_free(r, envelope, false);
}

void belay__turn_finish(belay__runner *r)
{
    bool failed = belay__turn_close(r), stash = r->turn.stashing;
    belay__envelope *envelope = r->envelope;
    r->envelope = NULL;
    r->turn.stashing = false;
    if (failed)
        belay__life_blame(r, envelope);
    else if (envelope)
        stash_or_free(r, envelope, stash);
    /* The fast path sets only the other fields. */
    r->ctx.msg.buffer = NULL;
    r->ctx.msg.tag = 0;
    if (failed)
        belay__life_advance(r, BELAY__ON_FAILURE);
    belay__path_choose(r);
}

static void swallow_pill(belay__runner *r, belay__envelope *pill)
{
    belay__cell *cell = r->cell;
    bool kill = pill->type == BELAY_KILL;
    belay__turn_open(r, pill);
    if (kill)
        belay__fail(&r->ctx, "kill", "it was sent BELAY_KILL");
    else if (cell->spec->worker) /* its workers finish what they have */
        cell->flags |= BELAY__IS_DRAINING | BELAY__IS_CLOSING;
    else
        belay__direct(r, belay__cell_ref(cell), BELAY__DIRECTIVE_STOP);
    belay__turn_finish(r);
    if (kill) /* it may have its verdict already, and more mail to take */
        belay__actor_wake(r, belay__cell_ref(cell));
}

static bool passes_hold(const belay__cell *cell, const belay__envelope *envelope)
{
    const belay__source *source = belay__source_of(envelope);
    if (cell->spec->worker)
        return belay__ref_is_ask(envelope->sender) && envelope->type < BELAY_RESERVED;
    return source && source->ops->urgent;
}

static bool is_heard(const belay__runner *r)
{
    const belay__spec *spec = r->cell->spec;
    return belay__behaviour_of(r->cell) || r->ctx.outside || spec->worker ||
           spec->props.remote_name;
}

static void drop_first(belay__runner *r, belay__envelopes *list)
{
    forget_retry(r, belay__envelopes_first(*list));
    belay__disposal disposal = {.fate = BELAY__UNDELIVERED,
                                .actor = belay__cell_ref(r->cell),
                                .reason = "the actor has no receive callback",
                                .error = BELAY_EINVAL};
    belay__mailbox_discount(r->cell, belay__dead_letter_first(r, list, &disposal));
}

/* Takes the list's first envelope, a source that has a filter. NULL if it is not for the handler.
 */
static belay__envelope *take_filtered(belay__runner *r, belay__envelopes *list)
{
    belay__envelope *envelope = belay__envelopes_pop(list);
    belay__filter *filter = belay__source_of(envelope)->filter;
    belay__mailbox_discount(r->cell, belay__envelope_usage(envelope));
    if (!filter->admit(r, filter))
        return NULL;
    if (is_heard(r))
        return envelope;
    belay__envelope_dispose(r, envelope, &(belay__disposal){.fate = BELAY__UNDELIVERED});
    return NULL;
}

belay__envelope *belay__mail_take(belay__runner *r, bool alone)
{
    belay__cell *cell = r->cell;
    while (belay__takes_mail(cell) && !(cell->flags & BELAY__IS_CLOSING)) {
        belay__deferred_mail *mail = cell->extra ? &cell->extra->mail : NULL;
        bool holding = mail && mail->holding;
        belay__envelopes *list = mail && mail->held.last && !holding ? &mail->held : &cell->mailbox;
        if (!list->last && belay__cell_key(cell) & BELAY__HAS_MAIL)
            belay__mailbox_collect(r, cell);
        /* After collecting: a system message that was given before this mail must overtake it. */
        if (!list->last || belay__cell_key(cell) & BELAY__HAS_SYSMSGS)
            break;

        const belay__envelope *first = belay__envelopes_first(*list);
        const belay__source *source = belay__source_of(first);
        bool pill = belay__type_is_pill(first->type) && !r->ctx.outside;
        if (!alone && (source || pill))
            break;
        bool withdrawn = source && belay__source_is_withdrawn(source);
        if (holding && !withdrawn && !passes_hold(cell, first)) {
            if (belay__extended_of(first))
                belay__ask_put_off(r, first->sender);
            belay__mail_set_aside(r);
            continue;
        }
        if (source && source->filter && !withdrawn) {
            belay__envelope *admitted = take_filtered(r, list);
            if (admitted)
                return admitted;
            continue;
        }
        if (withdrawn || !(pill || is_heard(r))) {
            drop_first(r, list);
            continue;
        }
        belay__envelope *envelope = belay__envelopes_take(list, &r->ctx.cache);
        if (!envelope) { /* memory has run out, so it tries again when others have had their turn */
            belay__actor_wake(r, belay__cell_ref(cell));
            break;
        }
        belay__mailbox_discount(cell, belay__envelope_usage(envelope));
        if (cell->flags & BELAY__IS_WORKER && !belay__pool_admits(r, envelope))
            continue;
        if (!pill)
            return envelope;
        swallow_pill(r, envelope);
        break;
    }
    return NULL;
}
