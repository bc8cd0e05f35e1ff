#include "remote/feed.h"

#include "actor/turn.h"
#include "mailbox/mailbox.h"
#include "process/autopsy.h"
#include "supervise/dispatch.h"

/* So that a forced stop does not kill a turn that is nearly over. */
enum { FORCE_GRACE_MS = 20 };

static void send_owed(belay__proxy *p, belay__runner *r)
{
    while (p->link && p->owed.head.kind) {
        belay__sent sent = p->link->ops->send(p->link, &p->owed);
        if (sent == BELAY__NO_ROOM)
            return;
        p->owed.head.kind = 0;
        if (sent == BELAY__UNFIT) {
            belay__fail(&r->ctx, "refused", "%s", belay_last_error());
            belay__flight_expel(p, r);
        }
    }
}

/* `wire` is zeroed once for many turns, as that would cost more than all the rest. */
static belay__sent send_turn(belay__proxy *p, belay__envelope *envelope, belay__wire *wire)
{
    belay_msg msg = belay__envelope_view(envelope);
    wire->head.flags = p->next_flags;
    wire->head.turn = p->latest + 1;
    belay__wire_carry(wire, &msg);

    belay__sent sent = p->link->ops->send(p->link, wire);
    if (sent == BELAY__SENT)
        belay__flight_push(p, envelope);
    return sent;
}

/* How many more turns may be on their way. */
static uint64_t openings(const belay__proxy *p)
{
    uint64_t in_flight = p->latest - p->finished, limit = p->window;
    uint32_t recycle_after = p->spec->props.recycle_after;
    if (recycle_after && recycle_after - p->served < limit)
        limit = recycle_after - p->served;
    return p->is_halting || p->is_stalled || in_flight > limit ? 0 : limit - in_flight;
}

static void feed(belay__proxy *p, belay__runner *r)
{
    uint64_t count = openings(p);
    if (count > BELAY__RECORDS_PER_PUMP)
        count = BELAY__RECORDS_PER_PUMP;
    else if (!count && !p->in_flight.last && belay__runner_is_active(r))
        belay__actor_recycle(r);
    belay__wire wire = {.head.kind = BELAY__WIRE_TURN};
    for (; count > 0 && p->flight_bytes < p->link->window_bytes; count--) {
        belay__envelope *envelope = belay__mail_take(r, !p->in_flight.last);
        if (!envelope)
            return;

        belay__sent sent = send_turn(p, envelope, &wire);
        if (sent == BELAY__SENT)
            continue;
        p->is_stalled = sent == BELAY__UNFIT && p->in_flight.last;
        p->lacks_room = sent == BELAY__NO_ROOM;
        if (p->in_flight.last || p->lacks_room) {
            belay__mail_return(r, belay__envelopes_of(envelope));
        } else {
            belay_failure failure;
            belay__failure_set(&failure, "refused", "%s", belay_last_error());
            belay__flight_fail(r, envelope, &failure);
        }
        return;
    }
}

static void slow_down(belay__proxy *p, belay__runner *r, belay__pace pace)
{
    if (p->in_flight.last && !p->is_halting) {
        p->is_halting = true;
        p->owed = (belay__wire){.head = {.kind = BELAY__WIRE_HALT, .turn = p->latest}};
    }
    if (pace == BELAY__FORCE && belay__flight_is_expecting(p) && !p->is_hurried) {
        p->is_hurried = true;
        p->link->ops->hurry(p->link, p->hook ? r->system->config.stuck_ms : FORCE_GRACE_MS);
    }
}

void belay__feed_run(belay__proxy *p, belay__runner *r, belay__pace pace)
{
    p->lacks_room = false;
    if (p->link && pace == BELAY__FEED)
        feed(p, r);
    else if (p->link)
        slow_down(p, r, pace);
    send_owed(p, r);
}
