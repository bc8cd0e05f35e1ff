/* What an actor does about each order from above and each report from below. */
#include "supervise/lifecycle.h"

#include "supervise/blame.h"
#include "observe/events.h"
#include "supervise/executor.h"
#include "supervise/children.h"
#include "observe/incident.h"
#include "mailbox/sysmsg.h"
#include "supervise/pool.h"
#include "supervise/supervise.h"

static belay__life_event accept_stop(belay__runner *r, const belay__signal *signal)
{
    if (signal->order)
        belay__cause_adopt(r, signal->order);
    if (signal->bits & BELAY__ORDER_VERDICT)
        belay__case_close(r, false);
    return BELAY__ON_STOP;
}

/* Without memory an order loses its delay, or the delay cannot be timed. False if the actor has
 * failed to start, and would so go round without rest. */
static bool can_pace(belay__runner *r, const belay__signal *signal)
{
    enum { LOST_DELAY_MS = 100 };
    if (signal->event != BELAY__ON_RESTART || belay__cell_life(r->cell).phase != BELAY__UNSTARTED)
        return true;
    if (!signal->order)
        return belay__life_put_off(r, belay__ms_to_ns(LOST_DELAY_MS));
    return !signal->order->delay_ns || belay__extra_get(r);
}

static belay__life_event accept_restart(belay__runner *r, const belay__signal *signal)
{
    if (!can_pace(r, signal)) {
        belay__log_here(r, BELAY_ERROR, "there is no memory to time its backoff, so it stops");
        return accept_stop(r, signal);
    }
    belay__cause_adopt(r, signal->order);
    if (signal->event == BELAY__ON_RESTART)
        belay__case_close(r, signal->bits & BELAY__ORDER_RETRY);
    if (belay__cell_life(r->cell).phase != BELAY__BACKOFF)
        belay__emit(r, &(belay_event){.type = BELAY_EVENT_RESTARTING,
                                      .actor = belay__cell_ref(r->cell),
                                      .failure = belay__failure_of(belay__cause_of(r->cell))});
    if (signal->event == BELAY__ON_RESTART)
        belay__notice_loop(r, belay__cause_of(r->cell));
    return signal->event;
}

static belay__life_event accept_resume(belay__runner *r, const belay__signal *signal)
{
    belay__cell *cell = r->cell;
    belay__incident *incident = cell->incident;
    belay__life life = belay__cell_life(cell);
    if (!life.awaiting)
        return BELAY__ON_NOTHING;
    /* Where there is no instance to go on with, Resume means starting one. */
    bool lost =
        incident->failure.state_lost && belay__incident_is_of(incident, belay__cell_ref(cell));
    if (lost || life.phase == BELAY__UNSTARTED) {
        belay__order *order = belay__order_create(r, &(belay__order){.cause = incident});
        return accept_restart(r, &(belay__signal){BELAY__ON_RESTART, signal->bits, order, NULL});
    }
    belay__emit_life(r, BELAY_EVENT_RESUMED, &incident->failure, 0);
    belay__case_close(r, signal->bits & BELAY__ORDER_RETRY);
    return BELAY__ON_RESUME;
}

belay__life_event belay__verdict_accept(belay__runner *r, const belay__order *verdict)
{
    if (verdict->bits & BELAY__ORDER_RESUME)
        return accept_resume(r, &(belay__signal){.bits = verdict->bits});
    return accept_restart(r, &(belay__signal){BELAY__ON_RESTART, verdict->bits,
                                              belay__order_create(r, verdict), NULL});
}

static belay__outcome check_children(belay__runner *r)
{
    belay__cell *cell = r->cell;
    if (cell->flags & BELAY__IS_DISMISSING && belay__children_dismiss(r, belay__cause_of(cell)))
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
            belay__child_hold(r, child);
    }
    if (report & BELAY__REPORT_READY)
        belay__child_ready(r, child);
    if (report & BELAY__REPORT_REPLACED)
        belay__child_replaced(r, child, report & BELAY__REPORT_RENEWED);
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
        return belay__life_advance(r, accept_resume(r, &signal));
    if (signal.event == BELAY__ON_RESTART || signal.event == BELAY__ON_RESTART_ALONG)
        return belay__life_advance(r, accept_restart(r, &signal));
    if (signal.event == BELAY__ON_STOP)
        return belay__life_advance(r, accept_stop(r, &signal));
    if (signal.event == BELAY__ON_BACKOFF_OVER && !backoff_is_over(r))
        return BELAY__MORE;
    return belay__life_advance(r, signal.event);
}

void belay__actor_recycle(belay__runner *r)
{
    belay__order_give(r, belay__cell_ref(r->cell), &(belay__order){.bits = BELAY__ORDER_RESTART});
}
