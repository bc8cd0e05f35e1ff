/* One step of an actor: what comes next, and taking a letter through its turn. */
#include "actor/ask.h"
#include "actor/executor.h"
#include "actor/family.h"
#include "actor/lifecycle.h"
#include "actor/mailbox.h"
#include "actor/orders.h"
#include "actor/perform.h"
#include "actor/pool.h"
#include "actor/pressure.h"
#include "actor/retry.h"
#include "actor/supervise.h"

static belay_receive_fn *behaviour_of(const belay__cell *cell)
{
    return cell->extra ? cell->extra->instance.receive : cell->blueprint->props.receive;
}

static bool takes_mail(const belay__cell *cell)
{
    return belay__life_is_active(belay__cell_life(cell)) && !belay__is_paused(cell);
}

/* Opens the scheduler's short path if a plain letter needs nothing but its handler. */
static void choose_path(belay__cell *cell)
{
    enum {
        BUSY = BELAY__IS_POSTPONING | BELAY__IS_DEFERRING | BELAY__IS_DRAINING | BELAY__IS_WORKER
    };
    const belay__extra *extra = cell->extra;
    bool plain = belay__life_is_active(belay__cell_life(cell)) && !(cell->flags & BUSY);
    cell->direct = plain ? behaviour_of(cell) : NULL;
    if (!cell->direct || !extra)
        return;
    const belay_props *props = &cell->blueprint->props;
    if (props->placement != BELAY_SHARED || props->mailbox_mark_bytes || extra->holding ||
        extra->retried || belay__is_paused(cell) || belay__peek(extra->waiter.waited_for))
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
    else
        choose_path(r->cell);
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
    return behaviour_of(r->cell) || r->ctx.outside || blueprint->worker ||
           blueprint->props.remote_name;
}

belay__letter *belay__mail_take(belay__runner *r, bool alone)
{
    belay__cell *cell = r->cell;
    belay__extra *extra = cell->extra;
    while (takes_mail(cell) && !(cell->flags & BELAY__IS_CLOSING)) {
        if (!cell->head && belay__cell_key(cell) & BELAY__HAS_MAIL)
            belay__mailbox_collect(r, cell);
        /* After collecting: a signal that was given before this mail must overtake it. */
        belay__letter *letter = belay__cell_key(cell) & BELAY__HAS_SIGNALS ? NULL : cell->head;
        if (!letter)
            break;
        const belay__source *source = belay__source_of(letter);
        bool pill = (letter->type == BELAY_POISON || letter->type == BELAY_KILL) && !r->ctx.outside;
        if (!alone && (source || pill))
            break;
        belay__mailbox_pop(cell);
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

static belay__outcome take_turn(belay__runner *r)
{
    belay__letter *letter = belay__mail_take(r, true);
    if (!letter)
        return BELAY__IDLE;
    belay__cell *cell = r->cell;
    belay__turn_open(r, letter);
    if (cell->blueprint->props.transactional)
        belay__transaction_begin(r);
    belay__turn_call(
        &r->ctx, &(belay__call){BELAY__HOOK_RECEIVE, cell->state, .receive = behaviour_of(cell)});
    belay__turn_finish(r);
    return BELAY__MORE;
}

static belay__progress pump(belay__runner *r, belay__executor *executor)
{
    belay__cell *cell = r->cell;
    if (belay__cell_key(cell) & BELAY__HAS_SIGNALS)
        belay__signals_defer(r);
    /* A wake-up must be taken before the executor looks, or a later one would be lost. */
    if (belay__cell_key(cell) & BELAY__HAS_MAIL)
        belay__mailbox_collect(r, cell);
    bool halt = cell->flags & BELAY__IS_DEFERRING || !belay__life_is_active(belay__cell_life(cell));
    belay__pace pace = cell->flags & BELAY__IS_FORCED ? BELAY__FORCE
                       : halt                         ? BELAY__HALT
                                                      : BELAY__FEED;

    /* Replaying effects through the public calls makes the runner look like it is in a callback. */
    belay__poke(r->shielded, true);
    belay__progress progress = executor->ops->pump(executor, r, pace);
    belay__ctx_enter(&r->ctx, true);
    /* Release: see revoke_thread() in sched/watchdog.c. */
    atomic_store_explicit(&r->shielded, false, memory_order_release);

    bool busy = progress != BELAY__QUIET;
    if (busy != executor->busy)
        r->system->ops->count_busy(r->system, busy ? 1 : -1);
    executor->busy = busy;
    return progress;
}

static belay__outcome step_elsewhere(belay__runner *r, belay__extra *extra)
{
    belay__progress progress = pump(r, extra->executor);
    if (progress != BELAY__QUIET)
        return progress == BELAY__AGAIN ? BELAY__LATER : BELAY__IDLE;
    belay__life_event result = extra->hook_result;
    extra->hook_result = BELAY__ON_NOTHING;
    if (result)
        return belay__life_advance(r, result);
    if (!(r->cell->flags & BELAY__IS_DEFERRING))
        return BELAY__IDLE;
    belay__signals_recall(r);
    return belay__life_obey(r);
}

/* It has found nothing to do. */
static belay__outcome rest(belay__runner *r)
{
    belay__cell *cell = r->cell;
    const belay__extra *extra = cell->extra;
    uint64_t key = belay__cell_key(cell);
    if (key & BELAY__HAS_MAIL)
        belay__mailbox_collect(r, cell);
    if (key & BELAY__HAS_WORK)
        return BELAY__MORE;

    bool at_work = extra && extra->executor && extra->executor->busy;
    bool has_mail =
        (cell->head || (extra && extra->held.last)) && !(cell->flags & BELAY__IS_CLOSING);
    bool done = takes_mail(cell) && !at_work && !has_mail;
    if (cell->flags & BELAY__IS_WORKER)
        belay__pool_set_idle(r, done && !extra->holding && !(cell->flags & BELAY__IS_DRAINING));
    if (!done || !(cell->flags & BELAY__IS_DRAINING) || !belay__children_drain(r))
        return BELAY__IDLE;
    belay__order_ref(r, belay__cell_ref(cell), BELAY__ORDER_STOP);
    return BELAY__MORE;
}

static belay__outcome work(belay__runner *r)
{
    belay__cell *cell = r->cell;
    belay__life life = belay__cell_life(cell);
    if (life.phase == BELAY__NEW)
        return belay__life_advance(r, BELAY__ON_BIRTH);
    if (cell->extra && cell->extra->executor)
        return step_elsewhere(r, cell->extra);
    if (belay__cell_key(cell) & BELAY__HAS_SIGNALS)
        return belay__life_obey(r);
    if (!belay__life_is_active(life))
        return BELAY__IDLE;
    if (cell->flags & BELAY__IS_POSTPONING) {
        belay__supervise_postponed(r);
        return BELAY__MORE;
    }
    return cell->blueprint->worker ? belay__pool_step(r) : take_turn(r);
}

belay__outcome belay__actor_step(belay__runner *r)
{
    belay__cell *cell = r->cell;
    r->letter = NULL;
    belay__outcome outcome = work(r);
    if (outcome == BELAY__GONE)
        return outcome;
    if (outcome == BELAY__IDLE)
        outcome = rest(r);
    if (cell->extra && belay__peek(cell->extra->waiter.waited_for) && belay__pressure_relieve(r))
        outcome = BELAY__MORE;
    choose_path(cell);
    return outcome;
}
