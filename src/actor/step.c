#include "actor/step.h"

#include "actor/pool_dispatch.h"
#include "actor/turn.h"
#include "mailbox/mailbox.h"
#include "mailbox/pool_queue.h"
#include "mailbox/source.h"
#include "mailbox/sysmsg.h"
#include "mailbox/transaction.h"
#include "supervise/children.h"
#include "supervise/dispatch.h"
#include "supervise/drain.h"
#include "supervise/executor.h"
#include "supervise/pool.h"
#include "supervise/pool_breaker.h"
#include "supervise/supervise.h"

static belay__outcome take_turn(belay__runner *r)
{
    belay__cell *cell = r->cell;
    /* A message is not blamed for a lack of memory before its turn: it waits until there is some.
     */
    if (cell->spec->props.transactional && !belay__undo_reserve(&r->ctx, cell->spec->state_bytes))
        return BELAY__LATER;
    belay__envelope *envelope = belay__mail_take(r, true);
    if (!envelope)
        return BELAY__IDLE;
    belay__turn_open(r, envelope);
    if (!cell->spec->props.transactional || belay__transaction_begin(r))
        belay__turn_call(&r->ctx, &(belay__call){BELAY__HOOK_RECEIVE, cell->state,
                                                 .receive = belay__behaviour_of(cell)});
    belay__turn_finish(r);
    return BELAY__MORE;
}

static belay__progress pump(belay__runner *r, belay__executor *executor)
{
    belay__cell *cell = r->cell;
    if (belay__cell_key(cell) & BELAY__HAS_SYSMSGS)
        belay__sysmsgs_defer(r);
    /* A wake-up must be taken before the executor looks, or a later one would be lost. */
    if (belay__cell_key(cell) & BELAY__HAS_MAIL)
        belay__mailbox_collect(r, cell);
    bool halt = cell->flags & BELAY__IS_DEFERRING || !belay__life_is_active(belay__cell_life(cell));
    belay__pace pace = cell->flags & BELAY__IS_FORCED ? BELAY__FORCE
                       : halt                         ? BELAY__HALT
                                                      : BELAY__TAKE_MAIL;

    belay__progress progress = executor->ops->pump(executor, r, pace);
    bool busy = progress != BELAY__QUIET;
    if (busy != executor->busy)
        r->system->ops->count_busy(r->system, busy ? 1 : -1);
    executor->busy = busy;
    return progress;
}

static belay__outcome step_elsewhere(belay__runner *r, belay__extra *extra)
{
    belay__progress progress = pump(r, extra->placing.executor);
    if (progress != BELAY__QUIET)
        return progress == BELAY__AGAIN ? BELAY__LATER : BELAY__IDLE;
    belay__life_event result = extra->placing.hook_result;
    extra->placing.hook_result = BELAY__ON_NOTHING;
    if (result)
        return belay__life_advance(r, result);
    if (!(r->cell->flags & BELAY__IS_DEFERRING))
        return BELAY__IDLE;
    belay__sysmsgs_recall(r);
    return belay__sysmsg_dispatch(r);
}

/* A pool's worker that can take a message looks for one, and otherwise reports itself idle. */
static bool find_pool_mail(belay__runner *r, bool can_take)
{
    bool has_taken = can_take && belay__pool_queue_take(r);
    belay__pool_set_idle(r, can_take && !has_taken);
    return has_taken;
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

    bool at_work = extra && (extra->mail.holding || (extra->pool && extra->pool->queued) ||
                             (extra->placing.executor && extra->placing.executor->busy));
    bool has_mail = (cell->mailbox.last || (extra && extra->mail.held.last)) &&
                    !(cell->flags & BELAY__IS_CLOSING);
    bool done = belay__takes_mail(cell) && !at_work && !has_mail;
    if (extra && cell->flags & BELAY__IS_WORKER &&
        find_pool_mail(r, done && !(cell->flags & BELAY__IS_DRAINING)))
        return BELAY__MORE;
    if (!done || !(cell->flags & BELAY__IS_DRAINING) || belay__drain_awaits_request(r))
        return BELAY__IDLE;
    belay__router *router = belay__router_of(r->system);
    if ((router && router->has_work(router, r)) || !belay__children_drain(r))
        return BELAY__IDLE;
    const belay__attachment *attachment = cell->instance ? cell->instance->attachment : NULL;
    if (attachment && attachment->is_busy(r, attachment))
        return BELAY__IDLE;
    belay__direct(r, belay__cell_ref(cell), BELAY__DIRECTIVE_STOP);
    return BELAY__MORE;
}

/* The children's reports wait while mail is owed its turns; see supervise/dispatch.c. */
static belay__outcome count_owed_turn(belay__runner *r, belay__outcome outcome)
{
    uint32_t *owed = &r->cell->extra->mail.turns_owed;
    bool was_overtaken = belay__cell_key(r->cell) & BELAY__HAS_SYSMSGS;
    *owed = outcome != BELAY__IDLE || was_overtaken ? *owed - 1 : 0;
    if (!*owed)
        belay__sysmsgs_recall(r);
    return BELAY__MORE;
}

static belay__outcome work(belay__runner *r)
{
    belay__cell *cell = r->cell;
    belay__life life = belay__cell_life(cell);
    if (life.phase == BELAY__NEW)
        return belay__life_advance(r, BELAY__ON_BIRTH);
    if (cell->flags & BELAY__IS_DRAINING && !belay__drain_notify(r))
        return BELAY__LATER;
    if (cell->extra && cell->extra->placing.executor)
        return step_elsewhere(r, cell->extra);
    if (belay__cell_key(cell) & BELAY__HAS_SYSMSGS)
        return belay__sysmsg_dispatch(r);
    belay__outcome outcome = BELAY__IDLE;
    if (belay__life_is_active(life) && cell->flags & BELAY__IS_POSTPONING) {
        belay__supervise_postponed(r);
        return BELAY__MORE;
    }
    if (belay__life_is_active(life))
        outcome = cell->spec->worker ? belay__pool_step(r) : take_turn(r);
    return cell->extra && cell->extra->mail.turns_owed ? count_owed_turn(r, outcome) : outcome;
}

belay__outcome belay__actor_step(belay__runner *r)
{
    belay__cell *cell = r->cell;
    BELAY__ASSERT(belay__runner_may_run(r, cell));
    r->envelope = NULL;
    if (cell->flags & BELAY__IS_WORKER)
        belay__breaker_note_decision(r);
    else if (cell->spec->worker)
        belay__pool_prepare_step(r);
    belay__life before = belay__cell_life(cell);
    belay__outcome outcome = work(r);
    if (outcome == BELAY__GONE)
        return outcome;
    if (cell->flags & BELAY__IS_WORKER)
        belay__breaker_note_decision(r);
    if (outcome == BELAY__IDLE)
        outcome = rest(r);
    belay__life life = belay__cell_life(cell);
    if (!belay__life_is_active(life) &&
        (life.awaiting || life.phase != before.phase || life.suspended != before.suspended))
        belay__waits_supervision_changed(r);
    if (cell->extra && belay__waits_need_steps(cell->extra) && belay__waits_step(r))
        outcome = BELAY__MORE;
    belay__path_choose(r);
    return outcome;
}
