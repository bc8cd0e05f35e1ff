#include "supervise/blame.h"

#include "observe/events.h"
#include "supervise/executor.h"
#include "observe/incident.h"
#include "mailbox/sysmsg.h"
#include "supervise/pool.h"
#include "mailbox/retry.h"

belay__incident *belay__cause_of(const belay__cell *cell)
{
    if (cell->restart)
        return cell->restart->cause;
    if (cell->flags & BELAY__IS_UNEXPLAINED)
        return belay__incident_no_memory();
    return cell->incident;
}

void belay__cause_forget(belay__runner *r)
{
    belay__order_free(r, r->cell->restart);
    r->cell->restart = NULL;
    r->cell->flags &= (uint16_t)~BELAY__IS_UNEXPLAINED;
}

void belay__cause_adopt(belay__runner *r, belay__order *order)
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
    belay__cause_forget(r);
    cell->restart = order;
    if (cell->extra && order->bits & BELAY__ORDER_VERDICT)
        belay__poke(cell->extra->budget_left, order->budget_left);
}

uint32_t belay__attempt_count(belay__runner *r, const belay__letter *letter)
{
    if (!letter)
        return 0;
    uint32_t earlier = belay__retry_take(r, letter);
    return earlier + (earlier < UINT32_MAX);
}

void belay__life_blame(belay__runner *r, belay__letter *letter)
{
    belay__cell *cell = r->cell;
    belay__incident *incident = belay__incident_create(r, letter, belay__attempt_count(r, letter));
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
        belay__incident_release(r, incident);
        return;
    }
    cell->incident = incident;
    cell->failed = letter;
}

void belay__case_close(belay__runner *r, bool retry)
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
    belay__incident_release(r, cell->incident);
    cell->incident = NULL;
}
