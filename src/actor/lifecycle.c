#include "actor/lifecycle.h"

#include "actor/ask.h"
#include "actor/body.h"
#include "actor/events.h"
#include "actor/executor.h"
#include "actor/family.h"
#include "actor/hooks.h"
#include "actor/incident.h"
#include "actor/mailbox.h"
#include "actor/orders.h"
#include "actor/perform.h"
#include "actor/pool.h"
#include "actor/pressure.h"
#include "actor/retry.h"
#include "actor/supervise.h"
#include "actor/watch.h"

/* The failure behind the restart or stop that is under way, if any. */
static belay__incident *cause_of(const belay__cell *cell)
{
    if (cell->restart)
        return cell->restart->cause;
    if (cell->flags & BELAY__IS_UNEXPLAINED)
        return belay__incident_no_memory();
    return cell->incident;
}

static void forget_cause(belay__runner *r)
{
    belay__order_free(r, r->cell->restart);
    r->cell->restart = NULL;
    r->cell->flags &= (uint16_t)~BELAY__IS_UNEXPLAINED;
}

/* `order` is NULL if there was no memory for it. A replacement that is still due carries over. */
static void adopt(belay__runner *r, belay__order *order)
{
    belay__cell *cell = r->cell;
    if (!order) {
        cell->flags |= BELAY__IS_UNEXPLAINED;
        return;
    }
    if (cell->restart && !order->replacement) {
        order->replacement = cell->restart->replacement;
        cell->restart->replacement = NULL;
    }
    forget_cause(r);
    cell->restart = order;
    if (cell->extra && order->bits & BELAY__ORDER_VERDICT)
        belay__poke(cell->extra->budget_left, order->budget_left);
}

static uint32_t count_attempt(belay__runner *r, const belay__letter *letter)
{
    if (!letter)
        return 0;
    uint32_t earlier = belay__retry_take(r, letter);
    return earlier + (earlier < UINT32_MAX);
}

void belay__life_blame(belay__runner *r, belay__letter *letter)
{
    belay__cell *cell = r->cell;
    belay__incident *incident = belay__incident_create(r, letter, count_attempt(r, letter));
    belay__extra *extra = belay__extra_get(r);
    if (extra)
        belay__pulse_fail(&extra->pulse, belay__incident_time(r->system, incident));
    if (r->system->config.on_event)
        belay__emit(r, &(belay_event){.type = BELAY_EVENT_FAILED,
                                      .actor = belay__cell_ref(cell),
                                      .failure = &incident->failure,
                                      .msg = letter ? &r->ctx.msg : NULL});
    if (cell->flags & BELAY__IS_WORKER)
        belay__pool_note(r, false);
    if (belay__cell_life(cell).awaiting) {
        BELAY__ASSERT(!letter);
        belay__incident_conclude(r, incident, "an earlier failure awaits its verdict");
        belay__incident_release(r->system, incident);
        return;
    }
    cell->incident = incident;
    cell->failed = letter;
}

/* The verdict has come: the failed letter goes back in front, or has failed for good. */
static void close_case(belay__runner *r, bool retry)
{
    belay__cell *cell = r->cell;
    belay__letter *letter = cell->failed;
    cell->failed = NULL;
    if (letter && retry && belay__retry_note(r, letter, cell->incident->attempts)) {
        letter->next = NULL;
        belay__mail_return(r, letter);
    } else if (letter) {
        belay__letter_settle(r, letter,
                             &(belay__ending){.fate = BELAY__FAILED,
                                              .actor = belay__cell_ref(cell),
                                              .cause = cell->incident,
                                              .quarantine = cell->blueprint->props.quarantine});
    }
    belay__incident_release(r->system, cell->incident);
    cell->incident = NULL;
}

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
    belay__mail_hold(r, false);
    belay__mail_unstash(r);
}

void belay__cell_close(belay__runner *r, belay__incident *cause, bool tell_parent)
{
    belay__cell *cell = r->cell;
    belay_ref self = belay__cell_ref(cell);
    if (cell->extra) {
        belay__pressure_close(r);
        belay__sources_cancel(r, &cell->extra->watches);
        belay__debts_fail(r, cause);
    }
    belay__letter *late = belay__mailbox_close(r, cell, cause);
    belay__watch *watchers = cell->watchers;
    belay__order *orders = cell->orders;
    cell->watchers = NULL;
    cell->orders = NULL;
    /* Still under the lock, so whoever finds the cell closed knows that the parent has been told.
     */
    belay__gate *sleeper = tell_parent ? belay__report_quietly(r, cell, BELAY__REPORT_DEAD) : NULL;
    belay__cell_unlock(cell);

    if (sleeper)
        belay__gate_wake(sleeper);
    if (late)
        belay__letters_bury(r, late, self, cause);
    if (watchers)
        belay__watchers_notify(r, watchers, cause);
    for (belay__order *next; orders; orders = next) {
        next = orders->next;
        belay__order_free(r, orders);
    }
}

static void end_system(belay__runner *r)
{
    belay_system *system = r->system;
    pthread_mutex_lock(&system->end_lock);
    /* Release: publishes end_cause. Pairs with the loads in system.c and outside.c. */
    atomic_store_explicit(&system->ended, true, memory_order_release);
    for (belay__listener *listener = system->listeners; listener; listener = listener->next) {
        if (listener->gate)
            belay__gate_wake(belay__gate_open(listener->gate));
        else
            belay__actor_wake(r, listener->outside);
    }
    pthread_mutex_unlock(&system->end_lock);
}

static void die(belay__runner *r)
{
    belay__cell *cell = r->cell;
    belay__incident *cause = belay__incident_retain(cause_of(cell));
    bool is_root = cell->parent == BELAY__NO_CELL;
    if (cell->extra && cell->extra->executor)
        cell->extra->executor->ops->close(cell->extra->executor, r);
    forget_cause(r);
    belay__emit_life(r, BELAY_EVENT_STOPPED, belay__failure_of(cause), 0);
    belay__cell_close(r, cause, !is_root);
    belay__incident_release(r->system, cause);
    if (is_root) {
        belay__outbox_flush(r);
        end_system(r);
    }
}

static void on_started(belay__runner *r)
{
    belay__cell *cell = r->cell;
    belay__incident *cause = cause_of(cell);
    uint32_t starts = belay__peek(cell->starts);
    belay__emit_life(r, BELAY_EVENT_STARTED, NULL, starts);
    if (starts > 1 && cell->child_count)
        belay__children_restart_kept(r, cause, cell->restart ? cell->restart->replacement : NULL);
    if (starts > 1 && cell->flags & BELAY__IS_WATCHED)
        belay__watchers_hint(r, BELAY_WATCH_RESTARTS, cause);
    forget_cause(r);
    if (!(cell->flags & BELAY__IS_READY))
        belay__readiness_check(r);
}

static void roll_back(belay__runner *r)
{
    belay__extra *extra = r->cell->extra;
    if (extra && extra->executor)
        extra->executor->ops->resume(extra->executor, r);
    else if (extra)
        belay__instance_roll_back(&r->ctx.cache, &extra->instance);
}

static uint64_t end_backoff(belay__runner *r, belay__alarm *alarm, uint64_t now_ns)
{
    (void)now_ns;
    belay__order_ref(r, belay__container(alarm, belay__extra, backoff)->self,
                     BELAY__ORDER_BACKOFF_OVER);
    return BELAY__NEVER;
}

static void set_backoff(belay__runner *r, uint64_t until_ns)
{
    belay__extra *extra = r->cell->extra;
    if (!extra || (!until_ns && !belay__peek(extra->backoff_until_ns)))
        return;
    extra->backoff.fire = extra->backoff.fire ? extra->backoff.fire : end_backoff;
    belay__poke(extra->backoff_until_ns, until_ns);
    r->system->ops->alarm(r->system, &extra->backoff, until_ns ? until_ns : BELAY__NEVER);
}

/* A further restart never shortens a backoff, but a replacement on request ends it. */
static belay__life_event back_off(belay__runner *r)
{
    const belay__order *order = r->cell->restart;
    uint64_t delay_ns = order ? order->delay_ns : 0;
    belay__extra *extra = delay_ns ? belay__extra_get(r) : r->cell->extra;
    uint64_t until_ns = extra ? belay__peek(extra->backoff_until_ns) : 0;
    if (order && order->replacement && !order->cause)
        until_ns = 0;
    if (extra && delay_ns) {
        uint64_t due_ns = belay__later(belay__now(r->system), delay_ns);
        until_ns = due_ns > until_ns ? due_ns : until_ns;
    }
    set_backoff(r, until_ns);
    return until_ns ? BELAY__ON_NOTHING : BELAY__ON_BACKOFF_OVER;
}

static belay__life_event clear_children(belay__runner *r)
{
    belay__cell *cell = r->cell;
    if (!cell->child_count)
        return BELAY__ON_CHILDREN_GONE;
    if (cell->blueprint->props.keep_children) {
        belay__children_keep(r);
        return BELAY__ON_CHILDREN_GONE;
    }
    return belay__children_dismiss(r, cause_of(cell)) ? BELAY__ON_CHILDREN_GONE : BELAY__ON_NOTHING;
}

static belay__life_event begin_stop(belay__runner *r)
{
    belay__cell *cell = r->cell;
    if (cell->parent == BELAY__NO_CELL) {
        belay__cell_lock(r, cell);
        r->system->closed_to_spawns = true;
        belay__cell_unlock(cell);
    } else if (!cell->extra && !cell->child_count) {
        return BELAY__ON_CHILDREN_GONE;
    }
    if (cell->extra) {
        set_backoff(r, 0);
        belay__pressure_close(r);
    }
    return belay__children_dismiss(r, cause_of(cell)) ? BELAY__ON_CHILDREN_GONE : BELAY__ON_NOTHING;
}

static belay__life_event run_stop_hook(belay__runner *r)
{
    belay__cell *cell = r->cell;
    /* The hook may close them. */
    if (cell->extra)
        belay__sources_cancel(r, &cell->extra->descriptors);
    bool stopping = belay__cell_life(cell).phase == BELAY__FINISHING;
    return belay__hook_stop(r, stopping ? BELAY_STOPPING : BELAY_RESTARTING,
                            belay__failure_of(cause_of(cell)));
}

static belay__life_event carry_out(belay__runner *r, unsigned commands)
{
    if (commands & BELAY__DO_REPORT)
        belay__supervise_self(r);
    if (commands & BELAY__DO_RESUME)
        roll_back(r);
    if (commands & BELAY__DO_RESTART_SURVIVORS)
        on_started(r);
    if (commands & BELAY__DO_HOLD_CHILDREN && r->cell->child_count)
        belay__children_hold(r);
    if (commands & BELAY__DO_RELEASE_CHILDREN && r->cell->child_count)
        belay__children_release(r);
    if (commands & BELAY__DO_END_INSTANCE)
        belay__life_end_instance(r);
    if (commands & BELAY__DO_START) {
        set_backoff(r, 0);
        return belay__hook_start(r);
    }
    if (commands & BELAY__DO_STOP_HOOK)
        return run_stop_hook(r);
    if (commands & BELAY__DO_CLEAR_CHILDREN)
        return clear_children(r);
    if (commands & BELAY__DO_STOP_CHILDREN)
        return begin_stop(r);
    return commands & BELAY__DO_BACK_OFF ? back_off(r) : BELAY__ON_NOTHING;
}

belay__outcome belay__life_advance(belay__runner *r, belay__life_event event)
{
    belay__cell *cell = r->cell;
    belay__phase before = belay__cell_life(cell).phase;
    cell->direct = NULL;
    while (event) {
        belay__life life = belay__cell_life(cell);
        unsigned commands = belay__life_step(&life, event);
        belay__poke(cell->life, life);
        event = carry_out(r, commands);
        if (commands & BELAY__DO_DIE) {
            die(r);
            return BELAY__GONE;
        }
    }
    if (cell->flags & BELAY__IS_DEFERRING && belay__cell_life(cell).phase != before)
        belay__signals_recall(r);
    return BELAY__MORE;
}

static belay__outcome obey_restart(belay__runner *r, const belay__signal *signal)
{
    adopt(r, signal->order);
    if (signal->event == BELAY__ON_RESTART)
        close_case(r, signal->bits & BELAY__ORDER_RETRY);
    if (belay__cell_life(r->cell).phase != BELAY__BACKOFF)
        belay__emit(r, &(belay_event){.type = BELAY_EVENT_RESTARTING,
                                      .actor = belay__cell_ref(r->cell),
                                      .failure = belay__failure_of(cause_of(r->cell))});
    if (signal->event == BELAY__ON_RESTART)
        belay__notice_loop(r, cause_of(r->cell));
    return belay__life_advance(r, signal->event);
}

static belay__outcome obey_resume(belay__runner *r, const belay__signal *signal)
{
    belay__cell *cell = r->cell;
    belay__incident *incident = cell->incident;
    belay__life life = belay__cell_life(cell);
    if (!life.awaiting)
        return BELAY__MORE;
    /* Where there is no instance to go on with, Resume means starting one. */
    bool lost = incident->failure.state_lost && incident->actor.id == belay__cell_ref(cell).id;
    if (lost || life.phase == BELAY__UNSTARTED) {
        belay__order *order = belay__order_create(r, &(belay__order){.cause = incident});
        return obey_restart(r, &(belay__signal){BELAY__ON_RESTART, signal->bits, order, NULL});
    }
    belay__emit_life(r, BELAY_EVENT_RESUMED, &incident->failure, 0);
    close_case(r, signal->bits & BELAY__ORDER_RETRY);
    return belay__life_advance(r, BELAY__ON_RESUME);
}

static belay__outcome obey_stop(belay__runner *r, const belay__signal *signal)
{
    if (signal->order)
        adopt(r, signal->order);
    if (signal->bits & BELAY__ORDER_VERDICT)
        close_case(r, false);
    return belay__life_advance(r, BELAY__ON_STOP);
}

static belay__outcome check_children(belay__runner *r)
{
    belay__cell *cell = r->cell;
    if (cell->flags & BELAY__IS_DISMISSING && belay__children_dismiss(r, cause_of(cell)))
        return belay__life_advance(r, BELAY__ON_CHILDREN_GONE);
    return BELAY__MORE;
}

static belay__outcome obey_minor(belay__runner *r, unsigned bits)
{
    belay__cell *cell = r->cell;
    if (bits & BELAY__ORDER_DRAIN)
        cell->flags |= BELAY__IS_DRAINING;
    if (bits & BELAY__ORDER_WATCHED) {
        cell->flags |= BELAY__IS_WATCHED;
        belay__readiness_check(r);
    }
    if (bits & BELAY__ORDER_FLUSH_LOG)
        belay__log_flush(r->system);
    if (bits & BELAY__ORDER_FORCE) {
        cell->flags |= BELAY__IS_FORCED;
        belay__children_force(r);
    }
    return check_children(r);
}

static belay__outcome hear(belay__runner *r, belay__cell *child, unsigned report)
{
    if (report & BELAY__REPORT_BORN) {
        belay__child_link(r, child);
        if (!belay__life_is_active(belay__cell_life(r->cell)))
            belay__children_hold(r);
    }
    if (report & BELAY__REPORT_READY)
        belay__child_ready(r, child);
    if (report & BELAY__REPORT_FAILED)
        child->notes |= BELAY__NOTE_UNDECIDED;
    if (report & BELAY__REPORT_DEAD) {
        belay__child_reap(r, child);
    } else {
        if (report & BELAY__REPORT_IDLE)
            belay__pool_offer(r, child);
        if (report & BELAY__REPORT_FAILED)
            belay__supervise_child(r, child);
    }
    return check_children(r);
}

static bool backoff_is_over(belay__runner *r)
{
    return belay__now(r->system) >= belay__peek(r->cell->extra->backoff_until_ns);
}

belay__outcome belay__life_obey(belay__runner *r)
{
    belay__signal signal;
    if (!belay__signal_take(r, &signal))
        return BELAY__MORE;
    if (signal.child)
        return hear(r, signal.child, signal.bits);
    if (signal.event == BELAY__ON_NOTHING)
        return obey_minor(r, signal.bits);
    if (signal.event == BELAY__ON_RESUME)
        return obey_resume(r, &signal);
    if (signal.event == BELAY__ON_RESTART || signal.event == BELAY__ON_RESTART_ALONG)
        return obey_restart(r, &signal);
    if (signal.event == BELAY__ON_STOP)
        return obey_stop(r, &signal);
    if (signal.event == BELAY__ON_BACKOFF_OVER && !backoff_is_over(r))
        return BELAY__MORE;
    return belay__life_advance(r, signal.event);
}

void belay__actor_recycle(belay__runner *r)
{
    belay__order_give(r, belay__cell_ref(r->cell), &(belay__order){.bits = BELAY__ORDER_RESTART});
}

void belay__life_abandon(belay__runner *r, belay__runner *stuck, belay__remains *remains)
{
    belay__cell *cell = stuck->cell;
    belay__effects_abort(stuck);
    *remains = (belay__remains){.block = cell->state,
                                .block_size = belay__cell_block_size(cell),
                                .cause = belay__incident_retain(cause_of(cell))};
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
        belay__incident_create(r, stuck->letter, count_attempt(r, stuck->letter));
    belay__incident_conclude(r, incident, "abandoned, with its memory");
    if (stuck->letter)
        belay__letter_account(r, stuck->letter,
                              &(belay__ending){.fate = BELAY__FAILED,
                                               .actor = belay__cell_ref(cell),
                                               .cause = incident,
                                               .quarantine = cell->blueprint->props.quarantine});
    adopt(r, belay__order_create(r, &(belay__order){.cause = incident}));
    belay__incident_release(r->system, incident);
    belay__order_ref(r, belay__cell_ref(cell), BELAY__ORDER_ABANDONED);
}

void belay__remains_free(belay__runner *r, belay__remains *remains)
{
    r->ctx.transaction = NULL;
    belay__turn_end(&r->ctx);
    belay__instance_end(&r->ctx.cache, &remains->instance);
    belay__ask_forget(r);
    if (r->letter)
        belay__letter_free(r, r->letter);
    if (remains->block)
        belay__cache_free(&r->ctx.cache, remains->block, remains->block_size);
    belay__incident_release(r->system, remains->cause);
}
