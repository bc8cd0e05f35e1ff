/* What an actor does about each order from above and each report from below. */
#include "supervise/lifecycle.h"

#include "mailbox/sysmsg.h"
#include "observe/events.h"
#include "observe/incident.h"
#include "supervise/blame.h"
#include "supervise/children.h"
#include "supervise/executor.h"
#include "supervise/pool.h"
#include "supervise/supervise.h"

static belay__life_event accept_stop(belay__runner *r, const belay__sysmsg *sysmsg)
{
    if (sysmsg->directive)
        belay__cause_adopt(r, sysmsg->directive);
    if (sysmsg->bits & BELAY__DIRECTIVE_VERDICT)
        belay__blame_settle(r, false);
    return BELAY__ON_STOP;
}

/* Without memory a directive loses its delay, or the delay cannot be timed. False if the actor has
 * failed to start, and would so go round without rest. */
static bool can_pace(belay__runner *r, const belay__sysmsg *sysmsg)
{
    enum { LOST_DELAY_MS = 100 };
    if (sysmsg->event != BELAY__ON_RESTART || belay__cell_life(r->cell).phase != BELAY__UNSTARTED)
        return true;
    if (!sysmsg->directive)
        return belay__life_put_off(r, belay__ms_to_ns(LOST_DELAY_MS));
    return !sysmsg->directive->delay_ns || belay__extra_get(r);
}

static belay__life_event accept_restart(belay__runner *r, const belay__sysmsg *sysmsg)
{
    if (!can_pace(r, sysmsg)) {
        belay__log_here(r, BELAY_ERROR, "there is no memory to time its backoff, so it stops");
        return accept_stop(r, sysmsg);
    }
    belay__cause_adopt(r, sysmsg->directive);
    if (sysmsg->event == BELAY__ON_RESTART)
        belay__blame_settle(r, sysmsg->bits & BELAY__DIRECTIVE_RETRY);
    if (belay__cell_life(r->cell).phase != BELAY__BACKOFF)
        belay__emit(r, &(belay_event){.type = BELAY_EVENT_RESTARTING,
                                      .actor = belay__cell_ref(r->cell),
                                      .failure = belay__failure_of(belay__cause_of(r->cell))});
    if (sysmsg->event == BELAY__ON_RESTART)
        belay__notice_loop(r, belay__cause_of(r->cell));
    return sysmsg->event;
}

static belay__life_event accept_resume(belay__runner *r, const belay__sysmsg *sysmsg)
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
        belay__directive *directive =
            belay__directive_create(r, &(belay__directive){.cause = incident});
        return accept_restart(r,
                              &(belay__sysmsg){BELAY__ON_RESTART, sysmsg->bits, directive, NULL});
    }
    belay__emit_life(r, BELAY_EVENT_RESUMED, &incident->failure, 0);
    belay__blame_settle(r, sysmsg->bits & BELAY__DIRECTIVE_RETRY);
    return BELAY__ON_RESUME;
}

belay__life_event belay__verdict_accept(belay__runner *r, const belay__directive *verdict)
{
    if (verdict->bits & BELAY__DIRECTIVE_RESUME)
        return accept_resume(r, &(belay__sysmsg){.bits = verdict->bits});
    return accept_restart(r, &(belay__sysmsg){BELAY__ON_RESTART, verdict->bits,
                                              belay__directive_create(r, verdict), NULL});
}

static belay__outcome check_children(belay__runner *r)
{
    belay__cell *cell = r->cell;
    if (cell->flags & BELAY__IS_STOPPING_CHILDREN && belay__children_stop(r, belay__cause_of(cell)))
        return belay__life_advance(r, BELAY__ON_CHILDREN_GONE);
    return BELAY__MORE;
}

static belay__outcome handle_minor(belay__runner *r, unsigned bits)
{
    belay__cell *cell = r->cell;
    if (bits & BELAY__DIRECTIVE_DRAIN)
        cell->flags |= BELAY__IS_DRAINING;
    if (bits & BELAY__DIRECTIVE_WATCHED) {
        cell->flags |= BELAY__IS_WATCHED;
        belay__readiness_check(r);
    }
    if (bits & BELAY__DIRECTIVE_FORCE) {
        cell->flags |= BELAY__IS_FORCED;
        belay__children_force(r);
    }
    return check_children(r);
}

static belay__outcome handle_report(belay__runner *r, belay__cell *child, unsigned report)
{
    if (report & BELAY__REPORT_BORN) {
        belay__child_link(r, child);
        if (!belay__life_is_active(belay__cell_life(r->cell)))
            belay__child_suspend(r, child);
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
    return belay__now(r->system) >= belay__load_relaxed(r->cell->extra->backoff_until_ns);
}

belay__outcome belay__sysmsg_dispatch(belay__runner *r)
{
    belay__sysmsg sysmsg;
    if (!belay__sysmsg_take(r, &sysmsg))
        return BELAY__MORE;
    if (sysmsg.child)
        return handle_report(r, sysmsg.child, sysmsg.bits);
    if (sysmsg.event == BELAY__ON_NOTHING)
        return handle_minor(r, sysmsg.bits);
    if (sysmsg.event == BELAY__ON_RESUME)
        return belay__life_advance(r, accept_resume(r, &sysmsg));
    if (sysmsg.event == BELAY__ON_RESTART || sysmsg.event == BELAY__ON_RESTART_ALONG)
        return belay__life_advance(r, accept_restart(r, &sysmsg));
    if (sysmsg.event == BELAY__ON_STOP)
        return belay__life_advance(r, accept_stop(r, &sysmsg));
    if (sysmsg.event == BELAY__ON_BACKOFF_OVER && !backoff_is_over(r))
        return BELAY__MORE;
    return belay__life_advance(r, sysmsg.event);
}

void belay__actor_recycle(belay__runner *r)
{
    belay__directive_send(r, belay__cell_ref(r->cell),
                          &(belay__directive){.bits = BELAY__DIRECTIVE_RESTART});
}
