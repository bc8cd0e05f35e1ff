#include "supervise/dispatch.h"

#include "mailbox/mailbox.h"
#include "supervise/verdict.h"

#include "mailbox/sysmsg.h"
#include "observe/events.h"
#include "observe/incident.h"
#include "supervise/backoff.h"
#include "supervise/blame.h"
#include "supervise/children.h"
#include "supervise/executor.h"
#include "supervise/group.h"
#include "supervise/pool.h"
#include "supervise/supervise.h"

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
    if (bits & BELAY__DIRECTIVE_CONFIRM)
        belay__report(r, cell, BELAY__REPORT_CONFIRMED);
    if (bits & BELAY__DIRECTIVE_DELAY_START) {
        cell->flags ^= BELAY__IS_START_DELAYED;
        if (belay__cell_life(cell).phase == BELAY__BACKOFF && belay__backoff_is_over(r))
            return belay__life_advance(r, BELAY__ON_BACKOFF_OVER);
    }
    if (bits & BELAY__DIRECTIVE_FORCE) {
        cell->flags |= BELAY__IS_FORCED;
        belay__children_force(r);
    }
    return check_children(r);
}

/* Reports overtake mail, so children that keep failing would starve it. A child is in the list of
 * reports once at most. So after as many reports as there are children, all that came before the
 * mail which was waiting at the first of them have been handled, and that mail may go ahead. */
static void count_failure(belay__runner *r)
{
    enum { REPORTS_MIN = 32 };
    belay__cell *cell = r->cell;
    if (belay__cell_key(cell) & BELAY__HAS_MAIL)
        belay__mailbox_collect(r, cell);
    uint32_t waiting = (uint32_t)belay__usage_count(belay__load_relaxed(cell->usage));
    if (!(waiting ? belay__extra_get(r) : cell->extra))
        return;
    belay__deferred_mail *mail = &cell->extra->mail;
    if (!mail->reports_taken || waiting < mail->mail_waiting)
        mail->mail_waiting = waiting;
    mail->reports_taken = mail->mail_waiting ? mail->reports_taken + 1 : 0;
    if (mail->reports_taken > cell->child_count + REPORTS_MIN) {
        mail->turns_owed = mail->mail_waiting;
        mail->reports_taken = 0;
    }
}

static belay__outcome handle_report(belay__runner *r, belay__cell *child, unsigned report)
{
    if (report & BELAY__REPORT_FAILED)
        count_failure(r);
    if (report & BELAY__REPORT_BORN) {
        belay__child_link(r, child);
        if (!belay__life_is_active(belay__cell_life(r->cell)))
            belay__child_suspend(r, child);
    }
    if (report & BELAY__REPORT_READY)
        belay__child_ready(r, child);
    if (report & BELAY__REPORT_REPLACED)
        belay__child_replaced(child, report & BELAY__REPORT_RENEWED);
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
    if (belay__group_is_busy(r->cell))
        belay__group_advance(r);
    return check_children(r);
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
    if (sysmsg.event == BELAY__ON_RESUME || sysmsg.event == BELAY__ON_RESTART ||
        sysmsg.event == BELAY__ON_RESTART_ALONG || sysmsg.event == BELAY__ON_STOP)
        return belay__life_advance(r, belay__verdict_accept(r, &sysmsg));
    if (sysmsg.event == BELAY__ON_BACKOFF_OVER && !belay__backoff_is_over(r))
        return BELAY__MORE;
    return belay__life_advance(r, sysmsg.event);
}

void belay__actor_recycle(belay__runner *r)
{
    belay__directive_send(r, belay__cell_ref(r->cell),
                          &(belay__directive){.bits = BELAY__DIRECTIVE_RESTART});
}
