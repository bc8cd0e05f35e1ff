#include "supervise/lifecycle.h"

#include "mailbox/source.h"
#include "mailbox/sysmsg.h"
#include "mailbox/waits.h"
#include "observe/events.h"
#include "observe/incident.h"
#include "supervise/backoff.h"
#include "supervise/blame.h"
#include "supervise/children.h"
#include "supervise/executor.h"
#include "supervise/hooks.h"
#include "supervise/replace.h"
#include "supervise/supervise.h"
#include "supervise/termination.h"
#include "supervise/watch.h"

/* Whether the restart was granted by a rule that measures how long the actor stays up. */
static bool is_timed(const belay__directive *restart)
{
    return restart->bits & BELAY__DIRECTIVE_VERDICT &&
           (restart->delay_ns || restart->budget_left != BELAY__UNLIMITED);
}

static void on_started(belay__runner *r)
{
    belay__cell *cell = r->cell;
    belay__incident *cause = belay__cause_of(cell);
    uint32_t starts = belay__load_relaxed(cell->starts);
    if (cell->extra && cell->extra->leases.first)
        belay__leases_expire(r);
    belay__emit_life(r, BELAY_EVENT_STARTED, NULL, starts);
    if (cell->restart && cell->extra && is_timed(cell->restart))
        belay__store_relaxed(cell->extra->supervision.started_ns, belay__now(r->system));
    if (starts > 1 && cell->child_count)
        belay__children_restart_kept(r, cause, cell->restart ? cell->restart->replacement : NULL);
    if (starts > 1 && cell->flags & BELAY__IS_WATCHED)
        belay__watchers_announce(r, BELAY_WATCH_RESTARTS, cause);
    belay__cause_forget(r);
    if (cell->extra && belay__load_relaxed(cell->extra->supervision.previous))
        belay__replacement_confirm(r);
    if (!(cell->flags & BELAY__IS_READY))
        belay__readiness_check(r);
}

static void roll_back(belay__runner *r)
{
    belay__extra *extra = r->cell->extra;
    if (extra && extra->placing.executor)
        extra->placing.executor->ops->resume(extra->placing.executor, r);
    else if (r->cell->instance)
        belay__instance_roll_back(&r->ctx, r->cell->instance);
}

static belay__life_event clear_children(belay__runner *r)
{
    belay__cell *cell = r->cell;
    if (!cell->child_count)
        return BELAY__ON_CHILDREN_GONE;
    if (cell->spec->props.keep_children) {
        belay__children_keep(r);
        return BELAY__ON_CHILDREN_GONE;
    }
    return belay__children_stop(r, belay__cause_of(cell)) ? BELAY__ON_CHILDREN_GONE
                                                          : BELAY__ON_NOTHING;
}

static belay__life_event begin_stop(belay__runner *r)
{
    belay__cell *cell = r->cell;
    if (cell->parent == BELAY__NO_CELL) {
        belay__cell_lock(cell);
        r->system->closed_to_spawns = true;
        belay__cell_unlock(cell);
    } else if (!cell->extra && !cell->child_count) {
        return BELAY__ON_CHILDREN_GONE;
    }
    if (cell->extra) {
        belay__backoff_cancel(r);
        belay__waits_close(r, cell);
    }
    return belay__children_stop(r, belay__cause_of(cell)) ? BELAY__ON_CHILDREN_GONE
                                                          : BELAY__ON_NOTHING;
}

static belay__life_event run_stop_hook(belay__runner *r)
{
    belay__cell *cell = r->cell;
    /* The hook may close them. */
    if (cell->instance && cell->spec->props.stop)
        belay__sources_cancel(r, &cell->instance->sources, true);
    bool stopping = belay__cell_life(cell).phase == BELAY__FINISHING;
    return belay__hook_stop(r, stopping ? BELAY_STOPPING : BELAY_RESTARTING,
                            belay__failure_of(belay__cause_of(cell)));
}

static belay__life_event carry_out(belay__runner *r, unsigned commands)
{
    if (commands & BELAY__DO_REPORT)
        return belay__supervise_self(r);
    if (commands & BELAY__DO_RESUME)
        roll_back(r);
    if (commands & BELAY__DO_RESTART_SURVIVORS)
        on_started(r);
    if (commands & BELAY__DO_SUSPEND_CHILDREN && r->cell->child_count)
        belay__children_suspend(r);
    if (commands & BELAY__DO_UNSUSPEND_CHILDREN && r->cell->child_count)
        belay__children_unsuspend(r);
    if (commands & BELAY__DO_END_INSTANCE)
        belay__life_end_instance(r);
    if (commands & BELAY__DO_START) {
        belay__backoff_cancel(r);
        return belay__hook_start(r);
    }
    if (commands & BELAY__DO_STOP_HOOK)
        return run_stop_hook(r);
    if (commands & BELAY__DO_CLEAR_CHILDREN)
        return clear_children(r);
    if (commands & BELAY__DO_STOP_CHILDREN)
        return begin_stop(r);
    return commands & BELAY__DO_BACK_OFF ? belay__backoff_begin(r) : BELAY__ON_NOTHING;
}

belay__outcome belay__life_advance(belay__runner *r, belay__life_event event)
{
    belay__cell *cell = r->cell;
    belay__phase before = belay__cell_life(cell).phase;
    cell->direct = NULL;
    for (belay__life life = belay__cell_life(cell); event;) {
        unsigned commands = belay__life_step(&life, event);
        belay__store_relaxed(cell->life, life);
        event = carry_out(r, commands);
        if (commands & BELAY__DO_DIE) {
            belay__life_die(r);
            return BELAY__GONE;
        }
    }
    if (cell->flags & BELAY__IS_DEFERRING && belay__cell_life(cell).phase != before)
        belay__sysmsgs_recall(r);
    return BELAY__MORE;
}
