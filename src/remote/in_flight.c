#include "remote/in_flight.h"

#include "actor/perform.h"
#include "actor/turn.h"
#include "mailbox/dispose.h"
#include "mailbox/mailbox.h"
#include "mailbox/retry.h"
#include "mailbox/transaction.h"
#include "observe/incident.h"
#include "observe/log.h"
#include "rules/failure.h"
#include "supervise/hooks.h"

enum { CONNECT_TRIES = 3 };

void belay__proxy_disconnect(belay__proxy *p, belay__runner *r)
{
    if (p->link)
        p->link->ops->close(p->link);
    p->link = NULL;
    p->pending.head.kind = 0;
    belay__staged_end(r, &p->staged, false);
}

/* == Envelopes == */

/* The guest will begin none of the turns that are left. Returns their envelopes. */
static belay__envelopes cancel_calls(belay__proxy *p, belay__runner *r)
{
    belay__staged_end(r, &p->staged, false);
    belay__envelopes envelopes = belay__envelopes_take_all(&p->in_flight);
    p->in_flight_bytes = 0;
    p->finished = p->latest;
    p->window = 1;
    p->next_flags |= BELAY__WIRE_FIRST;
    p->is_mid_call = p->is_halting = p->is_forced = p->is_stalled = false;
    p->pending.head.kind = 0;
    return envelopes;
}

void belay__proxy_requeue(belay__proxy *p, belay__runner *r)
{
    belay__envelopes envelopes = cancel_calls(p, r);
    if (envelopes.last)
        belay__mail_return(r, envelopes);
}

void belay__proxy_fail_turn(belay__runner *r, belay__envelope *envelope,
                            const belay_failure *failure)
{
    belay__turn_open(r, envelope);
    belay__fail_with(&r->ctx, failure);
    belay__turn_finish(r);
}

void belay__proxy_resolve_in_doubt(belay__proxy *p, belay__runner *r)
{
    belay__envelopes envelopes = belay__envelopes_take_all(&p->in_doubt);
    belay__deferred_mail *mail = &r->cell->extra->mail;
    belay__envelopes *front = mail->held.last ? &mail->held : &r->cell->mailbox;
    belay__envelope *retried = mail->retried ? mail->retried->envelope : NULL;
    if (envelopes.last && retried && retried == belay__envelopes_first(*front)) {
        belay__mailbox_discount(r->cell, belay__envelope_usage(belay__envelopes_pop(front)));
        belay__mail_return(r, belay__envelopes_join(belay__envelopes_of(retried), envelopes));
    } else {
        belay__disposal disposal = {.fate = BELAY__FAILED,
                                    .actor = belay__cell_ref(r->cell),
                                    .cause = p->in_doubt_cause,
                                    .quarantine = p->spec->props.quarantine};
        while (envelopes.last)
            belay__envelope_dispose(r, belay__envelopes_pop(&envelopes), &disposal);
    }
    belay__incident_release(r, p->in_doubt_cause);
    p->in_doubt_cause = NULL;
}

/* == Hooks == */

void belay__proxy_finish_hook(belay__proxy *p, belay__runner *r, const belay_failure *failure)
{
    p->hook = BELAY__IN_NO_HOOK;
    cancel_calls(p, r);
    if (failure)
        belay__fail_with(&r->ctx, failure);
    belay__hook_finish(r);
}

static void begin_hook(belay__proxy *p, belay__proxy_hook hook, belay__wire wire)
{
    p->hook = hook;
    p->pending = wire;
    p->pending.head.turn = ++p->latest;
}

void belay__proxy_call_start(belay__proxy *p, belay__runner *r)
{
    if (!p->link) {
        const char *kind = "memory";
        p->link = p->connect(p->factory, r, &kind);
        p->served = p->last_done = 0;
        if (!p->link)
            belay__failure_set(&p->loss, kind, "%s", belay_last_error());
    }
    size_t size = 0;
    const void *args = belay__cell_args(r->cell, &size);
    p->next_flags = 0;
    begin_hook(p, BELAY__IN_START,
               (belay__wire){.head = {.kind = BELAY__WIRE_START,
                                      .flags = r->system->config.seed ? BELAY__WIRE_VIRTUAL : 0,
                                      .size = args ? (uint32_t)size : 0,
                                      .options = r->cell->extra->slot,
                                      .ref = belay__cell_ref(r->cell),
                                      .sender = {r->ctx.host->query(&r->ctx, BELAY__PARENT)}},
                             .data = args});
}

void belay__proxy_call_stop(belay__proxy *p, belay_stop_reason why, const belay_failure *cause)
{
    if (cause)
        p->pending_data.cause = *cause;
    begin_hook(p, BELAY__IN_STOP,
               (belay__wire){.head = {.kind = BELAY__WIRE_STOP,
                                      .flags = p->next_flags & BELAY__WIRE_ROLL_BACK,
                                      .size = cause ? sizeof *cause : 0,
                                      .options = why},
                             .data = &p->pending_data.cause});
}

/* == Losses == */

static void blame_oldest(belay__proxy *p, belay__runner *r, belay_failure *failure, bool is_unknown)
{
    belay__envelope *envelope = belay__proxy_pop_turn(p);
    if (is_unknown)
        p->in_doubt = cancel_calls(p, r);
    else
        belay__proxy_requeue(p, r);
    belay__proxy_fail_turn(r, envelope, failure);
    if (p->in_doubt.last)
        p->in_doubt_cause = belay__incident_retain(r->cell->incident);
}

void belay__proxy_handle_loss(belay__proxy *p, belay__runner *r, belay__loss loss)
{
    loss.failure.state_lost = true;
    loss.failure.at_start = false;
    if (loss.detail)
        belay__log_here(r, BELAY_ERROR, "%s %s", loss.failure.kind, loss.detail);
    belay__proxy_disconnect(p, r);

    /* Unless the guest names exactly its last finished call, a call is blamed. Otherwise a child
     * that had damaged this number could crash for ever on one message. */
    bool was_idle = loss.begun == p->last_done;
    bool may_reconnect = p->hook == BELAY__IN_START && was_idle && !p->is_forced;
    if (may_reconnect && ++p->connect_tries < CONNECT_TRIES) {
        belay__proxy_call_start(p, r);
    } else if (p->hook) {
        belay__proxy_finish_hook(p, r, &loss.failure);
    } else if (p->in_flight.last && !was_idle) {
        blame_oldest(p, r, &loss.failure, loss.begun == BELAY__BEGUN_UNKNOWN);
    } else {
        belay__proxy_requeue(p, r);
        p->loss = loss.failure;
    }
}

void belay__proxy_terminate(belay__proxy *p, belay__runner *r)
{
    belay__turn_close(r);
    belay__proxy_handle_loss(p, r,
                             (belay__loss){.failure = r->ctx.failure, .begun = p->finished + 1});
}

void belay__proxy_terminate_in_doubt(belay__proxy *p, belay__runner *r)
{
    belay__turn_close(r);
    belay__loss loss = {.begun = BELAY__BEGUN_UNKNOWN};
    belay__failure_set(&loss.failure, r->ctx.failure.kind, "outcome unknown: %s",
                       r->ctx.failure.text);
    belay__proxy_handle_loss(p, r, loss);
}
