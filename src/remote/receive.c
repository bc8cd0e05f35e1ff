/* A turn in the host cannot stay open between pumps, but the guest's may last long, and its effects
 * should not wait for its end. So effects are carried out as they come, and the turn is opened and
 * finished only to settle the envelope.
 *
 * Each on_ function that returns a bool says whether its record was in order. */
#include "remote/receive.h"

#include "actor/perform.h"
#include "actor/turn.h"
#include "base/error.h"
#include "mailbox/mailbox.h"
#include "mailbox/transaction.h"
#include "mailbox/waits.h"

#include <stdio.h>

static bool has_failed(const belay__runner *r)
{
    return r->ctx.alerts & BELAY__ALERT_FAILED;
}

/* The guest will halt after its running turn, which is about to put mail in front of the others. */
static void requeue_all_but_oldest(belay__proxy *p, belay__runner *r)
{
    belay__envelope *oldest = belay__envelopes_pop(&p->in_flight);
    belay__mail_return(r, p->in_flight);
    p->in_flight = belay__envelopes_of(oldest);
    p->is_halting = true;
}

static void answer(belay__proxy *p, belay_err err, uint64_t value)
{
    char *text = p->pending_data.text;
    (void)snprintf(text, sizeof p->pending_data.text, "%s", err ? belay_last_error() : "");
    p->pending = (belay__wire){.head = {.kind = BELAY__WIRE_ANSWER,
                                        .size = (uint32_t)strlen(text) + 1,
                                        .options = err,
                                        .key = value},
                               .data = text};
    /* The guest drops all that it meets before the answer, and will halt. */
    p->is_halting = true;
}

static bool on_effect(belay__proxy *p, belay__runner *r, const belay__arrival *arrival)
{
    if (!belay__effect_is_admitted(&arrival->wire))
        return false;
    unsigned flags = arrival->wire.head.flags, op = arrival->wire.head.op;
    if (p->in_flight.last && (op == BELAY__OP_UNSTASH || op == BELAY__OP_HOLD))
        requeue_all_but_oldest(p, r);
    uint64_t value = 0;
    belay_err err =
        belay__effect_receive(r, &p->staged, arrival, belay__envelopes_first(p->in_flight), &value);
    if (flags & BELAY__WIRE_QUESTION)
        answer(p, err, value);
    return true;
}

/* Reads the failure in a record, less the flags that only the host may set. */
static belay_failure failure_in(const belay__wire *wire)
{
    belay_failure failure;
    memcpy(&failure, wire->data, sizeof failure);
    failure.at_start = failure.state_lost = false;
    return failure;
}

static void on_plain_turns(belay__proxy *p, belay__runner *r, uint64_t last)
{
    uint64_t window = p->window + (last - p->finished);
    p->window = window < p->link->window_turns ? (uint32_t)window : p->link->window_turns;
    if (r->ctx.alerts)
        belay__turn_close(r);
    while (p->finished < last && p->in_flight.last)
        belay__turn_handled(r, belay__proxy_pop_turn(p));
    if (p->is_halting && !p->in_flight.last)
        belay__proxy_requeue(p, r);
    p->is_stalled &= p->in_flight.last != NULL;
}

/* A DONE that is not plain: the turn failed, stashed its message or halted the guest. */
static void on_turn_done(belay__proxy *p, belay__runner *r, const belay__wire *done)
{
    belay__envelope *envelope = belay__proxy_pop_turn(p);
    belay__proxy_requeue(p, r);
    belay__turn_open(r, envelope);
    if (done->head.size) {
        belay_failure failure = failure_in(done);
        belay__fail_with(&r->ctx, &failure);
    } else if (done->head.flags & BELAY__WIRE_STASHED) {
        belay__perform(&r->ctx, &(belay__effect){.op = BELAY__OP_STASH});
    }
    belay__turn_finish(r);
}

static bool on_done(belay__proxy *p, belay__runner *r, const belay__wire *done)
{
    bool is_plain = belay__wire_is_plain_done(&done->head);
    if (done->head.turn <= p->finished ||
        done->head.turn > (is_plain ? p->latest : p->finished + 1))
        return false;
    belay__staged_end(r, &p->staged, !done->head.size);
    p->last_done = done->head.turn;
    if (!p->hook && is_plain) {
        on_plain_turns(p, r, done->head.turn);
    } else if (!p->hook) {
        on_turn_done(p, r, done);
    } else if (done->head.size) {
        belay_failure failure = failure_in(done);
        belay__proxy_finish_hook(p, r, &failure);
    } else {
        belay__proxy_finish_hook(p, r, NULL);
    }
    return true;
}

static bool on_record(belay__proxy *p, belay__runner *r, const belay__arrival *arrival)
{
    const belay__wire *wire = &arrival->wire;
    switch (wire->head.kind) {
    case BELAY__WIRE_DONE:
        return belay__proxy_has_calls(p) && on_done(p, r, wire);
    case BELAY__WIRE_EFFECT:
    case BELAY__WIRE_CLOCK:
        return belay__proxy_has_calls(p) && on_effect(p, r, arrival);
    case BELAY__WIRE_HALTED:
        if (p->in_flight.last && p->is_halting && wire->head.turn == p->latest)
            belay__proxy_requeue(p, r);
        return true;
    case BELAY__WIRE_LOST:
        belay__proxy_handle_loss(
            p, r, (belay__loss){.failure = failure_in(wire), .begun = wire->head.turn});
        return true;
    default:
        return false;
    }
}

bool belay__proxy_is_paused(const belay__proxy *p, const belay__runner *r, belay__pace pace)
{
    return pace == BELAY__TAKE_MAIL && !p->is_mid_call && belay__is_paused(r->cell);
}

bool belay__proxy_receive(belay__proxy *p, belay__runner *r, belay__pace pace)
{
    for (int count = 0; count < BELAY__RECORDS_PER_PUMP; count++) {
        if (!p->link || belay__proxy_is_paused(p, r, pace))
            return true;
        belay__arrival arrival;
        belay__loss loss;
        belay__link_result result = p->link->ops->next(p->link, &arrival, &loss);
        if (result == BELAY__NOTHING_YET)
            return true;
        if (result == BELAY__LOST) {
            belay__proxy_handle_loss(p, r, loss);
            continue;
        }
        p->is_mid_call = arrival.wire.head.kind == BELAY__WIRE_EFFECT;
        bool is_in_order = on_record(p, r, &arrival);
        if (!is_in_order)
            belay__fail(&r->ctx, "crash.corrupt", "sent record %u out of order",
                        arrival.wire.head.kind);
        if (!has_failed(r))
            continue;
        if (is_in_order && !(arrival.wire.head.flags & BELAY__WIRE_QUESTION))
            belay__proxy_terminate_in_doubt(p, r);
        else
            belay__proxy_terminate(p, r);
    }
    return false;
}
