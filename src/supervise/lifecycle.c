#include "supervise/lifecycle.h"

#include "mailbox/mailbox.h"
#include "mailbox/sysmsg.h"
#include "mailbox/waits.h"
#include "observe/events.h"
#include "observe/incident.h"
#include "supervise/blame.h"
#include "supervise/children.h"
#include "supervise/executor.h"
#include "supervise/hooks.h"
#include "supervise/supervise.h"
#include "supervise/watch.h"

static void on_started(belay__runner *r)
{
    belay__cell *cell = r->cell;
    belay__incident *cause = belay__cause_of(cell);
    uint32_t starts = belay__load_relaxed(cell->starts);
    belay__emit_life(r, BELAY_EVENT_STARTED, NULL, starts);
    if (starts > 1 && cell->child_count)
        belay__children_restart_kept(r, cause, cell->restart ? cell->restart->replacement : NULL);
    if (starts > 1 && cell->flags & BELAY__IS_WATCHED)
        belay__watchers_announce(r, BELAY_WATCH_RESTARTS, cause);
    belay__cause_forget(r);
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
    belay__direct(r, belay__container(alarm, belay__extra, backoff)->self,
                  BELAY__DIRECTIVE_BACKOFF_OVER);
    return BELAY__NEVER;
}

static void set_backoff(belay__runner *r, uint64_t until_ns)
{
    belay__extra *extra = r->cell->extra;
    if (!extra || (!until_ns && !belay__load_relaxed(extra->backoff_until_ns)))
        return;
    if (!extra->backoff.fire) /* once it is set, the scheduler may be reading it */
        extra->backoff.fire = end_backoff;
    belay__store_relaxed(extra->backoff_until_ns, until_ns);
    r->system->ops->alarm(r->system, &extra->backoff, until_ns ? until_ns : BELAY__NEVER);
}

bool belay__life_put_off(belay__runner *r, uint64_t delay_ns)
{
    if (!belay__extra_get(r))
        return false;
    set_backoff(r, belay__later(belay__now(r->system), delay_ns));
    return true;
}

/* A further restart never shortens a backoff, but a replacement on request ends it. */
static belay__life_event back_off(belay__runner *r)
{
    const belay__directive *directive = r->cell->restart;
    uint64_t delay_ns = directive ? directive->delay_ns : 0;
    belay__extra *extra = delay_ns ? belay__extra_get(r) : r->cell->extra;
    uint64_t until_ns = extra ? belay__load_relaxed(extra->backoff_until_ns) : 0;
    if (directive && directive->replacement && !directive->cause)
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
        belay__cell_lock(r, cell);
        r->system->closed_to_spawns = true;
        belay__cell_unlock(cell);
    } else if (!cell->extra && !cell->child_count) {
        return BELAY__ON_CHILDREN_GONE;
    }
    if (cell->extra) {
        set_backoff(r, 0);
        belay__waits_close(r);
    }
    return belay__children_stop(r, belay__cause_of(cell)) ? BELAY__ON_CHILDREN_GONE
                                                          : BELAY__ON_NOTHING;
}

static belay__life_event run_stop_hook(belay__runner *r)
{
    belay__cell *cell = r->cell;
    /* The hook may close them. */
    if (cell->extra)
        belay__sources_cancel(r, &cell->extra->descriptors);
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

/* Whether `event` ends an instance that has nothing to wind down. */
static bool ends_bare(const belay__cell *cell, belay__life_event event)
{
    bool restarts = event == BELAY__ON_RESTART || event == BELAY__ON_RESTART_ALONG;
    if ((!restarts && event != BELAY__ON_STOP) || cell->spec->props.stop || cell->child_count)
        return false;
    if (!restarts)
        return !cell->extra && cell->parent != BELAY__NO_CELL;
    return cell->restart && !cell->restart->delay_ns && !(cell->extra && cell->extra->executor);
}

belay__outcome belay__life_advance(belay__runner *r, belay__life_event event)
{
    belay__cell *cell = r->cell;
    belay__phase before = belay__cell_life(cell).phase;
    cell->direct = NULL;
    for (belay__life life = belay__cell_life(cell); event;) {
        unsigned commands = ends_bare(cell, event) ? belay__life_step_bare(&life, event)
                                                   : belay__life_step(&life, event);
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
