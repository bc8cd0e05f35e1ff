#include "supervise/verdict.h"

#include "observe/events.h"
#include "observe/incident.h"
#include "supervise/backoff.h"
#include "supervise/blame.h"
#include "supervise/replace.h"

static belay__life_event accept_stop(belay__runner *r, const belay__sysmsg *sysmsg)
{
    if (sysmsg->directive)
        belay__cause_adopt(r, sysmsg->directive);
    if (sysmsg->bits & BELAY__DIRECTIVE_VERDICT)
        belay__blame_settle(r, false);
    return BELAY__ON_STOP;
}

/* Without memory, a directive arrives without its delay, or there is no alarm to time the delay.
 * Returns false if an actor whose start has failed would then be restarted in a tight loop. */
static bool can_pace(belay__runner *r, const belay__sysmsg *sysmsg)
{
    enum { LOST_DELAY_MS = 100 };
    if (sysmsg->event != BELAY__ON_RESTART || belay__cell_life(r->cell).phase != BELAY__UNSTARTED)
        return true;
    if (!sysmsg->directive)
        return belay__backoff_extend(r, belay__ms_to_ns(LOST_DELAY_MS));
    return !sysmsg->directive->delay_ns || belay__extra_get(r);
}

static belay__life_event accept_restart(belay__runner *r, const belay__sysmsg *sysmsg)
{
    if (!can_pace(r, sysmsg)) {
        belay__log_here(r, BELAY_ERROR, "there is no memory to time its backoff, so it stops");
        return accept_stop(r, sysmsg);
    }
    belay__cause_adopt(r, sysmsg->directive);
    if (sysmsg->bits & BELAY__DIRECTIVE_REVERT)
        belay__replacement_revert(r);
    if (sysmsg->event == BELAY__ON_RESTART)
        belay__blame_settle(r, sysmsg->bits & BELAY__DIRECTIVE_RETRY);
    if (belay__cell_life(r->cell).phase != BELAY__BACKOFF)
        belay__emit(r, &(belay_event){.type = BELAY_EVENT_RESTARTING,
                                      .actor = belay__cell_ref(r->cell),
                                      .failure = belay__failure_of(belay__cause_of(r->cell))});
    if (sysmsg->event == BELAY__ON_RESTART)
        belay__notice_loop(r, belay__cause_of(r->cell));
    else if (r->cell->extra && belay__cell_life(r->cell).started)
        belay__store_relaxed(r->cell->extra->supervision.ended_ns, belay__roughly_now(r->system));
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

belay__life_event belay__verdict_accept(belay__runner *r, const belay__sysmsg *sysmsg)
{
    if (sysmsg->event == BELAY__ON_RESUME)
        return accept_resume(r, sysmsg);
    return sysmsg->event == BELAY__ON_STOP ? accept_stop(r, sysmsg) : accept_restart(r, sysmsg);
}
