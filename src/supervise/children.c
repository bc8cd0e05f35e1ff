#include "supervise/children.h"

#include "cell/pool.h"
#include "cell/storage.h"
#include "mailbox/dispose.h"
#include "mailbox/sysmsg.h"
#include "mailbox/waits.h"
#include "observe/incident.h"
#include "supervise/group.h"
#include "supervise/pool_breaker.h"
#include "supervise/watch.h"

#define EACH_CHILD(child, r)                                                                       \
    for (belay__cell * (child) = belay__oldest_child(r); (child);                                  \
         (child) = belay__next_child(r, child))

void belay__child_link(belay__runner *r, belay__cell *child)
{
    belay__cell *parent = r->cell, *youngest = belay__cell_or_null(r->system, parent->youngest);
    uint32_t index = belay__cell_index(child);
    child->older = child->younger = index;
    if (youngest) {
        child->older = parent->youngest;
        child->younger = youngest->younger;
        belay__cell_at(r->system, youngest->younger)->older = index;
        youngest->younger = index;
    }
    parent->youngest = index;
    parent->child_count++;
}

static void unlink_child(belay__runner *r, const belay__cell *child)
{
    belay__cell *parent = r->cell;
    belay__cell_at(r->system, child->older)->younger = child->younger;
    belay__cell_at(r->system, child->younger)->older = child->older;
    if (--parent->child_count == 0)
        parent->youngest = BELAY__NO_CELL;
    else if (parent->youngest == belay__cell_index(child))
        parent->youngest = child->older;
}

void belay__child_stop(belay__runner *r, belay__cell *child, belay__incident *cause, unsigned bits)
{
    belay_ref ref = belay__cell_ref(child);
    bool again = child->notes & BELAY__NOTE_STOPPED;
    child->notes |= BELAY__NOTE_STOPPED;
    if (cause && !again)
        belay__directive_send(
            r, ref,
            &(belay__directive){.cause = cause, .bits = (uint16_t)(BELAY__DIRECTIVE_STOP | bits)});
    else if (!again)
        belay__direct(r, ref, BELAY__DIRECTIVE_STOP);
    if (r->cell->flags & BELAY__IS_FORCED)
        belay__direct(r, ref, BELAY__DIRECTIVE_FORCE);
}

void belay__child_restart(belay__runner *r, belay__cell *child, const belay__directive *detail)
{
    enum { STOP_DETAIL = BELAY__DIRECTIVE_VERDICT | BELAY__DIRECTIVE_DELAY_END };
    bool replaces = detail->replacement || detail->bits & BELAY__DIRECTIVE_REVERT;
    if (child->notes & BELAY__NOTE_TEMPORARY && !replaces)
        belay__child_stop(r, child, detail->cause, detail->bits & STOP_DETAIL);
    else if (!(child->notes & BELAY__NOTE_STOPPED))
        belay__directive_send(r, belay__cell_ref(child), detail);
}

void belay__child_direct(belay__runner *r, belay__cell *child, const belay__directive *directive)
{
    if (directive->bits & BELAY__DIRECTIVE_STOP)
        belay__child_stop(r, child, directive->cause, directive->bits);
    else if (directive->bits & BELAY__DIRECTIVE_RESUME)
        belay__direct(r, belay__cell_ref(child), directive->bits);
    else
        belay__child_restart(r, child, directive);
}

void belay__child_replaced(belay__cell *child, bool renewed)
{
    if (renewed && child->record)
        belay__record_renew(child->record);
    child->notes &= (uint8_t)~BELAY__NOTE_TEMPORARY;
    belay__cell_lock(child);
    if (child->spec->props.temporary)
        child->notes |= BELAY__NOTE_TEMPORARY;
    belay__cell_unlock(child);
}

static bool children_are_ready(const belay__extra *extra)
{
    return !extra ||
           !(extra->supervision.unready || belay__load_relaxed(extra->supervision.lacks_child));
}

void belay__readiness_check(belay__runner *r)
{
    belay__cell *cell = r->cell;
    if (!(cell->flags & BELAY__IS_READY)) {
        if (!belay__cell_life(cell).started || !children_are_ready(cell->extra))
            return;
        cell->flags |= BELAY__IS_READY;
        if (cell->flags & BELAY__IS_AWAITED)
            belay__report(r, cell, BELAY__REPORT_READY);
    }
    if (cell->flags & BELAY__IS_WATCHED)
        belay__watchers_announce(r, BELAY_WATCH_START, NULL);
}

void belay__child_ready(belay__runner *r, belay__cell *child)
{
    if (!(child->notes & BELAY__NOTE_UNREADY))
        return;
    child->notes &= (uint8_t)~BELAY__NOTE_UNREADY;
    if (--r->cell->extra->supervision.unready == 0)
        belay__readiness_check(r);
}

static void lose_worker(belay__runner *r, belay__cell *worker)
{
    belay__pool *pool = r->cell->extra->pool;
    pool->slots[worker->extra->slot].worker = NULL;
    belay__store_relaxed(pool->living, belay__load_relaxed(pool->living) - 1);
    belay__breaker_note_loss(r, worker);
    belay__waits_worker_lost(r);
}

void belay__child_reap(belay__runner *r, belay__cell *child)
{
    if (child->notes & BELAY__NOTE_UNREADY) {
        r->cell->extra->supervision.unready--;
        belay__store_relaxed(r->cell->extra->supervision.lacks_child, true);
    }
    if (child->notes & BELAY__NOTE_UNDECIDED)
        belay__incident_conclude(r, child->incident, "it stopped before a decision");
    if (child->failed)
        belay__envelope_dispose(r, child->failed,
                                &(belay__disposal){.fate = BELAY__FAILED,
                                                   .actor = belay__cell_ref(child),
                                                   .cause = child->incident,
                                                   .quarantine = child->spec->props.quarantine});
    if (child->incident)
        belay__incident_release(r, child->incident);
    if (child->flags & BELAY__IS_WORKER)
        lose_worker(r, child);
    if (belay__group_is_busy(r->cell))
        belay__group_lose(r, child);
    unlink_child(r, child);
    belay__cell_destroy(r, child);
}

void belay__child_suspend(belay__runner *r, belay__cell *child)
{
    r->cell->flags |= BELAY__IS_SUSPENDING;
    if (!(child->notes & BELAY__NOTE_SUSPENDED))
        belay__direct(r, belay__cell_ref(child), BELAY__DIRECTIVE_SUSPEND);
    child->notes |= BELAY__NOTE_SUSPENDED;
}

void belay__children_suspend(belay__runner *r)
{
    EACH_CHILD(child, r)
    belay__child_suspend(r, child);
}

void belay__children_unsuspend(belay__runner *r)
{
    if (!(r->cell->flags & BELAY__IS_SUSPENDING))
        return;
    r->cell->flags &= (uint16_t)~BELAY__IS_SUSPENDING;
    EACH_CHILD(child, r)
    {
        if (child->notes & (BELAY__NOTE_SUSPENDED | BELAY__NOTE_ESCALATED))
            belay__direct_unsuspend(r, belay__cell_ref(child),
                                    child->notes & BELAY__NOTE_ESCALATED ? BELAY__DIRECTIVE_RESUME
                                                                         : 0);
        child->notes &= (uint8_t) ~(BELAY__NOTE_SUSPENDED | BELAY__NOTE_ESCALATED);
    }
}

void belay__children_keep(belay__runner *r)
{
    EACH_CHILD(child, r)
    child->notes |= BELAY__NOTE_SURVIVOR;
}

void belay__children_restart_kept(belay__runner *r, belay__incident *cause,
                                  belay__replacement *replacement)
{
    belay__directive detail = {
        .cause = cause, .replacement = replacement, .budget_left = BELAY__UNLIMITED};
    EACH_CHILD(child, r)
    {
        if (!(child->notes & BELAY__NOTE_SURVIVOR))
            continue;
        detail.bits = BELAY__DIRECTIVE_RESTART |
                      (child->notes & BELAY__NOTE_ESCALATED ? BELAY__DIRECTIVE_VERDICT : 0);
        child->notes &= (uint8_t) ~(BELAY__NOTE_SURVIVOR | BELAY__NOTE_ESCALATED);
        belay__child_restart(r, child, &detail);
    }
}

static bool all_gone(belay__runner *r)
{
    belay__cell *cell = r->cell;
    if (cell->child_count || cell->parent != BELAY__NO_CELL)
        return cell->child_count == 0;
    belay__cell_lock(cell);
    bool gone = r->system->unlinked == 0;
    belay__cell_unlock(cell);
    return gone;
}

/* Visits, from the youngest, the children that are next to get `note`. It stops at the first child
 * that has the note, so that calling it after each death costs linear time in all. */
static belay__cell *next_without(belay__runner *r, const belay__cell *previous, unsigned note)
{
    belay__cell *cell = r->cell;
    bool one_by_one = cell->spec->props.stop_in_order && !(cell->flags & BELAY__IS_FORCED);
    if (previous && one_by_one)
        return NULL;
    belay__cell *child =
        belay__cell_or_null(r->system, previous ? previous->older : cell->youngest);
    return child && !(child->notes & note) ? child : NULL;
}

static void dismiss(belay__runner *r, belay__cell *child, belay__incident *cause)
{
    belay__watch_end(r, belay__cell_ref(child));
    belay__child_stop(r, child, cause,
                      child->notes & BELAY__NOTE_ESCALATED ? BELAY__DIRECTIVE_VERDICT : 0);
}

bool belay__children_stop(belay__runner *r, belay__incident *cause)
{
    belay__cell *cell = r->cell;
    bool first_call = !(cell->flags & BELAY__IS_STOPPING_CHILDREN);
    belay__group_cancel(r);
    if (first_call && (!cell->spec->props.stop_in_order || cell->flags & BELAY__IS_FORCED)) {
        EACH_CHILD(child, r)
        dismiss(r, child, cause);
    } else if (first_call) {
        EACH_CHILD(child, r)
        belay__watch_end(r, belay__cell_ref(child));
    }
    for (belay__cell *child = NULL; (child = next_without(r, child, BELAY__NOTE_STOPPED));)
        dismiss(r, child, cause);
    bool gone = all_gone(r);
    cell->flags = (uint16_t)(gone ? cell->flags & ~BELAY__IS_STOPPING_CHILDREN
                                  : cell->flags | BELAY__IS_STOPPING_CHILDREN);
    return gone;
}

void belay__children_force(belay__runner *r)
{
    belay__group_cancel(r);
    EACH_CHILD(child, r)
    belay__child_stop(r, child, NULL, 0);
}

bool belay__children_drain(belay__runner *r)
{
    for (belay__cell *child = NULL; (child = next_without(r, child, BELAY__NOTE_DRAINED));) {
        child->notes |= BELAY__NOTE_DRAINED;
        belay__direct(r, belay__cell_ref(child), BELAY__DIRECTIVE_DRAIN);
    }
    return all_gone(r);
}
