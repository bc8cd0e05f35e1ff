/* A proxy's state, and the calls that it has in flight: how they begin and end, and what becomes
 * of them when the guest is lost. send.c sends them, receive.c reads the answers, and proxy.c
 * drives both. Only the thread that runs the actor touches any of it.
 *
 * The unfinished calls are one hook, or turns with consecutive numbers from `finished` + 1. Numbers
 * are never used twice, so a late record cannot be taken for an answer to a newer call. */
#ifndef BELAY_REMOTE_IN_FLIGHT_H
#define BELAY_REMOTE_IN_FLIGHT_H

#include "mailbox/envelope.h"
#include "remote/effects.h"
#include "remote/proxy.h"

/* The most records that one pump moves in each direction, before other actors get their turn. */
enum { BELAY__RECORDS_PER_PUMP = 512 };

typedef enum belay__proxy_hook {
    BELAY__IN_NO_HOOK,
    BELAY__IN_START,
    BELAY__IN_STOP
} belay__proxy_hook;

typedef struct belay__proxy {
    belay__executor executor;
    belay__executor_factory *factory;
    belay__connect_fn *connect;

    belay__link *link; /* NULL before the first start, and after a loss */
    belay__spec *spec; /* the props that the link was made for */
    uint64_t served;   /* how many messages this link has handled */
    unsigned connect_tries;

    uint64_t latest, finished; /* the numbers of the last call sent and the last one over */
    uint64_t last_done;        /* unlike `finished`, it leaves out turns that were taken back */
    belay__proxy_hook hook;
    belay__envelopes in_flight;
    size_t in_flight_bytes;
    uint32_t window; /* turns allowed in flight; back to 1 after a halt, which wastes them */
    uint8_t next_flags;
    bool is_mid_call; /* the guest has sent effects, and not yet their DONE */
    bool is_halting, is_forced, lacks_room;
    bool is_stalled; /* the next envelope cannot be sent, and is to fail when it is alone */
    belay__staged staged;

    /* A record other than a turn that waits for room. At most one is ever due. */
    belay__wire pending;
    union {
        belay_failure cause;
        char text[256];
    } pending_data;

    belay_failure loss;        /* not reported yet, if it has a kind */
    belay__envelopes in_doubt; /* envelopes with an unknown outcome, until the verdict is in */
    belay__incident *in_doubt_cause;
} belay__proxy;

/* Whether the actor still takes mail: a failure earlier in the same pump may have suspended it. */
static inline bool belay__runner_is_active(const belay__runner *r)
{
    return belay__life_is_active(belay__cell_life(r->cell));
}

static inline bool belay__proxy_has_calls(const belay__proxy *p)
{
    return p->hook || p->in_flight.last;
}

/* The oldest turn is over. Returns its envelope. */
static inline belay__envelope *belay__proxy_pop_turn(belay__proxy *p)
{
    belay__envelope *envelope = belay__envelopes_pop(&p->in_flight);
    p->in_flight_bytes -= belay__usage_bytes(belay__envelope_usage(envelope));
    p->finished++;
    p->served++;
    return envelope;
}

/* The turn for `envelope` has been sent. */
static inline void belay__proxy_push_turn(belay__proxy *p, belay__envelope *envelope)
{
    belay__envelopes_add(&p->in_flight, envelope);
    p->in_flight_bytes += belay__usage_bytes(belay__envelope_usage(envelope));
    p->latest++;
    p->next_flags = 0;
}

/* The guest will begin none of the turns that are left: their envelopes go back to the mailbox. */
void belay__proxy_requeue(belay__proxy *p, belay__runner *r);

/* Each begins a hook, whose record is then pending. The first connects if there is no link. */
void belay__proxy_call_start(belay__proxy *p, belay__runner *r);
void belay__proxy_call_stop(belay__proxy *p, belay_stop_reason why, const belay_failure *cause);

/* `failure` is NULL if the hook succeeded. */
void belay__proxy_finish_hook(belay__proxy *p, belay__runner *r, const belay_failure *failure);

/* Fails the turn for `envelope`, which is not in flight; with NULL, the actor between turns. */
void belay__proxy_fail_turn(belay__runner *r, belay__envelope *envelope,
                            const belay_failure *failure);

void belay__proxy_disconnect(belay__proxy *p, belay__runner *r);

/* Disconnects, fails the call that had begun, and gives the other envelopes back. */
void belay__proxy_handle_loss(belay__proxy *p, belay__runner *r, belay__loss loss);

/* Ends the guest because of the failure in r->ctx, and blames its oldest call. */
void belay__proxy_terminate(belay__proxy *p, belay__runner *r);

/* The same for a guest that may have run on: the outcome of all its unfinished turns is unknown. */
void belay__proxy_terminate_in_doubt(belay__proxy *p, belay__runner *r);

/* Settles the envelopes whose outcome is unknown, once the supervisor has decided on the message
 * that failed. If that is retried they are queued behind it, and otherwise they fail with it. */
void belay__proxy_resolve_in_doubt(belay__proxy *p, belay__runner *r);

#endif
