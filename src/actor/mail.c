#include "actor/mail.h"

#include "actor/perform.h"
#include "mailbox/ask.h"
#include "mailbox/mailbox.h"
#include "mailbox/retry.h"
#include "mailbox/sysmsg.h"
#include "supervise/blame.h"
#include "supervise/executor.h"
#include "supervise/lifecycle.h"
#include "supervise/pool.h"

void belay__path_choose(belay__cell *cell)
{
    enum {
        BUSY = BELAY__IS_POSTPONING | BELAY__IS_DEFERRING | BELAY__IS_DRAINING | BELAY__IS_WORKER
    };
    const belay__extra *extra = cell->extra;
    bool plain = belay__life_is_active(belay__cell_life(cell)) && !(cell->flags & BUSY);
    cell->direct = plain ? belay__behaviour_of(cell) : NULL;
    if (!cell->direct || !extra)
        return;
    const belay_props *props = &cell->spec->props;
    if (props->placement != BELAY_SHARED || extra->holding || extra->retried ||
        belay__is_paused(cell) || belay__load_relaxed(extra->waiter.waited_for))
        cell->direct = NULL;
    else if (props->transactional)
        cell->direct = BELAY__DIRECT_TRANSACTION;
}

void belay__mail_hold(belay__runner *r, bool hold)
{
    r->cell->extra->holding = hold;
    r->cell->direct = NULL;
    if (!hold)
        belay__mailbox_prepend(r->cell, &r->cell->extra->held, 0);
}

void belay__mail_unstash(belay__runner *r)
{
    belay__extra *extra = r->cell->extra;
    if (!extra->stash.last)
        return;
    belay__mailbox_prepend(r->cell, &extra->held, 0);
    belay__mailbox_prepend(r->cell, &extra->stash, extra->stash_usage);
    extra->stash_usage = 0;
}

void belay__mail_return(belay__runner *r, belay__envelope *envelopes)
{
    belay__envelopes list = {0};
    uint64_t usage = 0;
    for (belay__envelope *next; envelopes; envelopes = next) {
        next = envelopes->next;
        usage += belay__envelope_usage(envelopes);
        belay__envelopes_add(&list, envelopes);
    }
    belay__mailbox_prepend(r->cell, &list, usage);
}

static void forget_retry(belay__runner *r, const belay__envelope *envelope)
{
    if (r->cell->extra && r->cell->extra->retried)
        belay__retry_take(r, envelope);
}

void belay__turn_open(belay__runner *r, belay__envelope *envelope)
{
    r->envelope = envelope;
    r->ctx.msg = envelope ? belay__envelope_view(envelope) : (belay_msg){0};
    r->ctx.has_msg = true;
}

static void keep_or_settle(belay__runner *r, belay__envelope *envelope, bool stash)
{
    belay__cell *cell = r->cell;
    forget_retry(r, envelope);
    if (stash) {
        cell->extra->stash_usage += belay__envelope_usage(envelope);
        belay__envelopes_add(&cell->extra->stash, envelope);
        return;
    }
    belay__store_relaxed(cell->handled, belay__load_relaxed(cell->handled) + 1);
    belay__envelope_dispose(r, envelope, &(belay__disposal){.fate = BELAY__HANDLED});
    if (cell->flags & BELAY__IS_WORKER)
        belay__pool_note(r, true);
}

void belay__turn_handled(belay__runner *r, belay__envelope *envelope)
{
    keep_or_settle(r, envelope, false);
}

void belay__turn_finish(belay__runner *r)
{
    bool failed = belay__turn_close(r), stash = r->stashing;
    belay__envelope *envelope = r->envelope;
    r->envelope = NULL;
    r->stashing = false;
    if (failed)
        belay__life_blame(r, envelope);
    else if (envelope)
        keep_or_settle(r, envelope, stash);
    /* The short path sets only the other fields. */
    r->ctx.msg.buffer = NULL;
    r->ctx.msg.tag = 0;
    if (failed)
        belay__life_advance(r, BELAY__ON_FAILURE);
    belay__path_choose(r->cell);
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

belay__envelope *belay__mail_take(belay__runner *r, bool alone)
{
    belay__cell *cell = r->cell;
    belay__extra *extra = cell->extra;
    while (belay__takes_mail(cell) && !(cell->flags & BELAY__IS_CLOSING)) {
        if (!cell->head && belay__cell_key(cell) & BELAY__HAS_MAIL)
            belay__mailbox_collect(r, cell);
        /* A pool lifts its hold for one envelope at a time, and leaves the rest where they are. */
        bool was_held = extra && extra->held.last && !extra->holding;
        belay__envelope *envelope = was_held ? extra->held.last->next : cell->head;
        /* After collecting: a signal that was given before this mail must overtake it. */
        if (!envelope || belay__cell_key(cell) & BELAY__HAS_SYSMSGS)
            break;
        const belay__source *source = belay__source_of(envelope);
        bool pill =
            (envelope->type == BELAY_POISON || envelope->type == BELAY_KILL) && !r->ctx.outside;
        if (!alone && (source || pill))
            break;
        envelope = was_held ? belay__envelopes_pop(&extra->held) : belay__mailbox_pop(cell);
        bool withdrawn = source && belay__source_is_withdrawn(source);
        if (extra && extra->holding && !withdrawn && !passes_hold(cell, envelope)) {
            belay__envelopes_add(&extra->held, envelope);
            continue;
        }
        belay__mailbox_discount(cell, belay__envelope_usage(envelope));
        if (pill) {
            swallow_pill(r, envelope);
            break;
        }
        if (!withdrawn && is_heard(r))
            return envelope;
        forget_retry(r, envelope);
        belay__envelope_dispose(r, envelope,
                                &(belay__disposal){.fate = BELAY__UNDELIVERED,
                                                   .actor = belay__cell_ref(cell),
                                                   .reason = "the actor has no receive callback",
                                                   .error = BELAY_EINVAL});
    }
    return NULL;
}
