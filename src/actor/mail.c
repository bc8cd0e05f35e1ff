#include "actor/mail.h"

#include "mailbox/ask.h"
#include "supervise/blame.h"
#include "supervise/executor.h"
#include "supervise/lifecycle.h"
#include "mailbox/mailbox.h"
#include "mailbox/sysmsg.h"
#include "actor/perform.h"
#include "supervise/pool.h"
#include "mailbox/retry.h"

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
    const belay_props *props = &cell->blueprint->props;
    if (props->placement != BELAY_SHARED || extra->holding || extra->retried ||
        belay__is_paused(cell) || belay__peek(extra->waiter.waited_for))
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
    belay__mailbox_prepend(r->cell, &extra->stash, extra->stash_load);
    extra->stash_load = 0;
}

void belay__mail_return(belay__runner *r, belay__letter *letters)
{
    belay__letters list = {0};
    uint64_t load = 0;
    for (belay__letter *next; letters; letters = next) {
        next = letters->next;
        load += belay__letter_load(letters);
        belay__letters_add(&list, letters);
    }
    belay__mailbox_prepend(r->cell, &list, load);
}

static void forget_retry(belay__runner *r, const belay__letter *letter)
{
    if (r->cell->extra && r->cell->extra->retried)
        belay__retry_take(r, letter);
}

void belay__turn_open(belay__runner *r, belay__letter *letter)
{
    r->letter = letter;
    r->ctx.msg = letter ? belay__letter_view(letter) : (belay_msg){0};
    r->ctx.has_msg = true;
}

static void keep_or_settle(belay__runner *r, belay__letter *letter, bool stash)
{
    belay__cell *cell = r->cell;
    forget_retry(r, letter);
    if (stash) {
        cell->extra->stash_load += belay__letter_load(letter);
        belay__letters_add(&cell->extra->stash, letter);
        return;
    }
    belay__poke(cell->handled, belay__peek(cell->handled) + 1);
    belay__letter_settle(r, letter, &(belay__ending){.fate = BELAY__HANDLED});
    if (cell->flags & BELAY__IS_WORKER)
        belay__pool_note(r, true);
}

void belay__turn_handled(belay__runner *r, belay__letter *letter)
{
    keep_or_settle(r, letter, false);
}

void belay__turn_finish(belay__runner *r)
{
    bool failed = belay__turn_close(r), stash = r->stashing;
    belay__letter *letter = r->letter;
    r->letter = NULL;
    r->stashing = false;
    if (failed)
        belay__life_blame(r, letter);
    else if (letter)
        keep_or_settle(r, letter, stash);
    /* The short path sets only the other fields. */
    r->ctx.msg.buffer = NULL;
    r->ctx.msg.tag = 0;
    if (failed)
        belay__life_advance(r, BELAY__ON_FAILURE);
    belay__path_choose(r->cell);
}

static void swallow_pill(belay__runner *r, belay__letter *pill)
{
    belay__cell *cell = r->cell;
    bool kill = pill->type == BELAY_KILL;
    belay__turn_open(r, pill);
    if (kill)
        belay__fail(&r->ctx, "kill", "it was sent BELAY_KILL");
    else if (cell->blueprint->worker) /* its workers finish what they have */
        cell->flags |= BELAY__IS_DRAINING | BELAY__IS_CLOSING;
    else
        belay__order_ref(r, belay__cell_ref(cell), BELAY__ORDER_STOP);
    belay__turn_finish(r);
    if (kill) /* it may have its verdict already, and more mail to take */
        belay__actor_wake(r, belay__cell_ref(cell));
}

static bool passes_hold(const belay__cell *cell, const belay__letter *letter)
{
    const belay__source *source = belay__source_of(letter);
    if (cell->blueprint->worker)
        return belay__ref_is_ask(letter->sender) && letter->type < BELAY_RESERVED;
    return source && source->ops->urgent;
}

static bool is_heard(const belay__runner *r)
{
    const belay__blueprint *blueprint = r->cell->blueprint;
    return belay__behaviour_of(r->cell) || r->ctx.outside || blueprint->worker ||
           blueprint->props.remote_name;
}

belay__letter *belay__mail_take(belay__runner *r, bool alone)
{
    belay__cell *cell = r->cell;
    belay__extra *extra = cell->extra;
    while (belay__takes_mail(cell) && !(cell->flags & BELAY__IS_CLOSING)) {
        if (!cell->head && belay__cell_key(cell) & BELAY__HAS_MAIL)
            belay__mailbox_collect(r, cell);
        /* A pool lifts its hold for one letter at a time, and leaves the rest where they are. */
        bool was_held = extra && extra->held.last && !extra->holding;
        belay__letter *letter = was_held ? extra->held.last->next : cell->head;
        /* After collecting: a signal that was given before this mail must overtake it. */
        if (!letter || belay__cell_key(cell) & BELAY__HAS_SIGNALS)
            break;
        const belay__source *source = belay__source_of(letter);
        bool pill = (letter->type == BELAY_POISON || letter->type == BELAY_KILL) && !r->ctx.outside;
        if (!alone && (source || pill))
            break;
        letter = was_held ? belay__letters_pop(&extra->held) : belay__mailbox_pop(cell);
        bool withdrawn = source && belay__source_is_withdrawn(source);
        if (extra && extra->holding && !withdrawn && !passes_hold(cell, letter)) {
            belay__letters_add(&extra->held, letter);
            continue;
        }
        belay__mailbox_unload(cell, belay__letter_load(letter));
        if (pill) {
            swallow_pill(r, letter);
            break;
        }
        if (!withdrawn && is_heard(r))
            return letter;
        forget_retry(r, letter);
        belay__letter_settle(r, letter,
                             &(belay__ending){.fate = BELAY__UNDELIVERED,
                                              .actor = belay__cell_ref(cell),
                                              .reason = "the actor has no receive callback",
                                              .error = BELAY_EINVAL});
    }
    return NULL;
}
