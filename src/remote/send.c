#include "remote/send.h"

#include "actor/turn.h"
#include "mailbox/mailbox.h"
#include "rules/failure.h"
#include "supervise/dispatch.h"

/* A forced stop waits this long, so that it does not kill a turn that is nearly over. */
enum { FORCE_GRACE_MS = 20 };

static void send_pending(belay__proxy *p, belay__runner *r)
{
    while (p->link && p->pending.head.kind) {
        belay__sent sent = p->link->ops->send(p->link, &p->pending);
        if (sent == BELAY__NO_ROOM)
            return;
        p->pending.head.kind = 0;
        if (sent == BELAY__UNSENDABLE) {
            belay__fail(&r->ctx, "refused", "%s", belay_last_error());
            belay__proxy_terminate(p, r);
        }
    }
}

/* The caller reuses `wire` from turn to turn, because zeroing it costs more than sending it. */
static belay__sent send_turn(belay__proxy *p, belay__envelope *envelope, belay__wire *wire)
{
    wire->head.flags = p->next_flags;
    wire->head.turn = p->latest + 1;
    if (belay__likely(belay__envelope_is_plain(envelope))) {
        belay__wire_carry(wire, &(belay_msg){.type = envelope->type,
                                             .size = envelope->size,
                                             .sender = envelope->sender,
                                             .data = envelope + 1});
    } else {
        belay_msg msg = belay__envelope_view(envelope);
        belay__wire_carry(wire, &msg);
    }

    belay__sent sent = p->link->ops->send(p->link, wire);
    if (sent == BELAY__SENT)
        belay__proxy_push_turn(p, envelope);
    return sent;
}

/* How many more turns may be on their way. */
static uint64_t free_window(const belay__proxy *p)
{
    uint64_t in_flight = p->latest - p->finished, limit = p->window;
    uint32_t recycle_after = p->spec->props.recycle_after;
    if (recycle_after && recycle_after - p->served < limit)
        limit = recycle_after - p->served;
    return p->is_halting || p->is_stalled || in_flight > limit ? 0 : limit - in_flight;
}

static void send_turns(belay__proxy *p, belay__runner *r)
{
    uint64_t count = free_window(p);
    if (count > BELAY__RECORDS_PER_PUMP)
        count = BELAY__RECORDS_PER_PUMP;
    else if (!count && !p->in_flight.last && belay__runner_is_active(r))
        belay__actor_recycle(r);
    belay__wire wire = {.head.kind = BELAY__WIRE_TURN};
    for (; count > 0 && p->in_flight_bytes < p->link->window_bytes; count--) {
        belay__envelope *envelope = belay__mail_take(r, !p->in_flight.last);
        if (!envelope)
            return;

        belay__sent sent = send_turn(p, envelope, &wire);
        if (sent == BELAY__SENT)
            continue;
        p->is_stalled = sent == BELAY__UNSENDABLE && p->in_flight.last;
        p->lacks_room = sent == BELAY__NO_ROOM;
        if (p->in_flight.last || p->lacks_room) {
            belay__mail_return(r, belay__envelopes_of(envelope));
        } else {
            belay_failure failure;
            belay__failure_set(&failure, "refused", "%s", belay_last_error());
            belay__proxy_fail_turn(r, envelope, &failure);
        }
        return;
    }
}

static void halt(belay__proxy *p, belay__runner *r, belay__pace pace)
{
    if (p->in_flight.last && !p->is_halting) {
        p->is_halting = true;
        p->pending = (belay__wire){.head = {.kind = BELAY__WIRE_HALT, .turn = p->latest}};
    }
    if (pace == BELAY__FORCE && belay__proxy_has_calls(p) && !p->is_forced) {
        p->is_forced = true;
        p->link->ops->force_stop(p->link, p->hook ? r->system->config.stuck_ms : FORCE_GRACE_MS);
    }
}

void belay__proxy_send(belay__proxy *p, belay__runner *r, belay__pace pace)
{
    p->lacks_room = false;
    if (p->link && pace == BELAY__TAKE_MAIL)
        send_turns(p, r);
    else if (p->link)
        halt(p, r, pace);
    send_pending(p, r);
}
