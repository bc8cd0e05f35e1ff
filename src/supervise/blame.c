#include "supervise/blame.h"

#include "mailbox/dispose.h"
#include "mailbox/mailbox.h"
#include "mailbox/retry.h"
#include "mailbox/sysmsg.h"
#include "observe/events.h"
#include "observe/incident.h"
#include "supervise/pool.h"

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
    belay__directive_free(r, r->cell->restart);
    r->cell->restart = NULL;
    r->cell->flags &= (uint16_t)~BELAY__IS_UNEXPLAINED;
}

void belay__cause_adopt(belay__runner *r, belay__directive *directive)
{
    belay__cell *cell = r->cell;
    if (!directive) {
        cell->flags |= BELAY__IS_UNEXPLAINED;
        return;
    }
    if (cell->restart && !directive->replacement) {
        directive->replacement = cell->restart->replacement;
        cell->restart->replacement = NULL;
    }
    belay__cause_forget(r);
    cell->restart = directive;
    if (cell->extra && directive->bits & BELAY__DIRECTIVE_VERDICT)
        belay__store_relaxed(cell->extra->budget_left, directive->budget_left);
}

uint32_t belay__attempt_count(belay__runner *r, const belay__envelope *envelope)
{
    if (!envelope)
        return 0;
    uint32_t earlier = belay__retry_take(r, envelope);
    return earlier + (earlier < UINT32_MAX);
}

void belay__life_blame(belay__runner *r, belay__envelope *envelope)
{
    belay__cell *cell = r->cell;
    belay__incident *incident =
        belay__incident_create(r, envelope, belay__attempt_count(r, envelope));
    belay__extra *extra = belay__extra_get(r);
    if (extra)
        belay__failure_rate_fail(&extra->failure_rate, belay__incident_time(r->system, incident));
    if (r->system->config.on_event)
        belay__emit(r, &(belay_event){.type = BELAY_EVENT_FAILED,
                                      .actor = belay__cell_ref(cell),
                                      .failure = &incident->failure,
                                      .msg = envelope ? &r->ctx.msg : NULL});
    if (cell->flags & BELAY__IS_WORKER)
        belay__pool_note(r, false);
    if (belay__cell_life(cell).awaiting) {
        BELAY__ASSERT(!envelope);
        belay__incident_conclude(r, incident, "an earlier failure awaits its verdict");
        belay__incident_release(r, incident);
        return;
    }
    cell->incident = incident;
    cell->failed = envelope;
}

void belay__blame_settle(belay__runner *r, bool retry)
{
    belay__cell *cell = r->cell;
    belay__envelope *envelope = cell->failed;
    cell->failed = NULL;
    if (envelope && retry && belay__retry_note(r, envelope, cell->incident->attempts)) {
        belay__mail_return(r, belay__envelopes_of(envelope));
    } else if (envelope) {
        belay__envelope_dispose(r, envelope,
                                &(belay__disposal){.fate = BELAY__FAILED,
                                                   .actor = belay__cell_ref(cell),
                                                   .cause = cell->incident,
                                                   .quarantine = cell->spec->props.quarantine});
    }
    belay__incident_release(r, cell->incident);
    cell->incident = NULL;
}

void belay__borrowed_release(belay__runner *r)
{
    if (r->turn.borrowed_envelope)
        belay__envelope_free(r, r->turn.borrowed_envelope);
    belay__incident_release(r, r->turn.borrowed_incident);
    r->turn.borrowed_envelope = NULL;
    r->turn.borrowed_incident = NULL;
}
