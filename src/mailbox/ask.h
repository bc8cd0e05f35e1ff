/* Asks. Each has a cell of its own, whose ref is the request's sender, so a reply is an ordinary
 * send, from wherever the request has been passed to. Whoever closes that cell, under its lock,
 * gives the ask its one outcome. */
#ifndef BELAY_MAILBOX_ASK_H
#define BELAY_MAILBOX_ASK_H

#include "mailbox/source.h"

typedef struct belay__ask {
    /* Under the cell's lock. */
    belay_ref holder;       /* the actor that has the request now */
    belay__envelope *reply; /* of type BELAY_NO_REPLY if it only explains `error` */
    belay_err error;
    belay_ref pool; /* whose circuit breaker is to learn the outcome; or nobody */

    /* One of these two tells the asker that the ask has ended. */
    belay__parker *parker;
    belay__source *source;

    belay__cell *cell;
    belay_ref address;
    uint64_t timeout_ms;
} belay__ask;

/* Gives a zeroed ask its address, and makes the envelope of its request.
 * Errors: BELAY_ENOMEM; BELAY_EFULL. */
belay_err belay__ask_open(belay__runner *r, belay__ask *ask, const belay__effect *effect,
                          belay__envelope **request);

/* Frees its address. Returns whether somebody else had ended it. */
bool belay__ask_close(belay__runner *r, belay__ask *ask);

/* Ends the ask with BELAY_ETIMEOUT, unless it has ended. An alarm may call this. */
void belay__ask_time_out(belay__runner *r, belay_ref ask);

/* Makes a dead letter of a reply that came too late for `asker`. */
void belay__late_reply(belay__runner *r, belay_ref asker, belay__envelope *reply);

/* Ends the ask with `reply`, which becomes a dead letter if it has ended already. */
void belay__ask_answer(belay__runner *r, belay_ref ask, belay__envelope *reply);

/* Ends the ask with `error`, provided that it rests with `holder`. */
BELAY_API void belay__ask_fail(belay__runner *r, belay_ref ask, belay_ref holder, belay_err error,
                               const belay__incident *cause);

/* Notes that the ask now rests with `holder`, and returns who had it. */
BELAY_API belay_ref belay__ask_pass(belay__runner *r, belay_ref ask, belay_ref holder);

/* Has the pool's breaker learn the outcome. For a pool whose worker has forwarded the ask here, it
 * counts as a success. False if the ask has ended already. */
bool belay__ask_report_to(belay__runner *r, belay_ref ask, belay_ref pool);

/* In the key of an ask's cell: the graph of waits has an edge for the ask. */
#define BELAY__TRACED BELAY__LIMITED

/* Who has the ask now, or nobody if it has ended. From now on the asker is woken whenever the ask
 * is passed on or put off, so that it can search the graph of waits again. */
belay_ref belay__ask_trace(belay__runner *r, belay_ref ask);

/* The running actor has put off its answer, or the message itself. `sender` may be any ref. */
void belay__ask_put_off(belay__runner *r, belay_ref sender);

/* The timeout that the ask was made with; 0 if it has ended. */
BELAY_API uint64_t belay__ask_timeout_ms(belay__runner *r, belay_ref ask);

static inline bool belay__ask_is_open(const belay_system *system, belay_ref ask)
{
    const belay__cell *cell = belay__cell_find(system, ask);
    return cell && belay__key_is(belay__load_relaxed(cell->key), ask);
}

#endif
