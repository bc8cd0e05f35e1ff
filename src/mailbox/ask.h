/* Asks. Each has a cell of its own, whose ref is the request's sender, so a reply is an ordinary
 * send, from wherever the request has been passed to. Whoever closes that cell, under its lock,
 * gives the ask its one outcome. */
#ifndef BELAY_MAILBOX_ASK_H
#define BELAY_MAILBOX_ASK_H

#include "mailbox/source.h"

belay_err belay__ask_blocking(belay__runner *r, const belay__effect *effect);

/* Frees the reply that the runner's latest blocking ask returned. */
void belay__ask_forget(belay__runner *r);

/* An ask that does not block is prepared, and then sent or cancelled. `how` is as for
 * belay__deliver; a send that fails cancels it. */
belay_err belay__request_prepare(belay__runner *r, const belay__effect *effect,
                                 belay__source **request);
const belay__envelope *belay__request_envelope(const belay__source *request);
belay_err belay__request_send(belay__runner *r, belay__source *request, unsigned how);

/* Ends the ask with `reply`, which becomes a dead letter if it has ended already. */
void belay__ask_answer(belay__runner *r, belay_ref ask, belay__envelope *reply);

/* Ends the ask with `error`, provided that it rests with `holder`. */
void belay__ask_fail(belay__runner *r, belay_ref ask, belay_ref holder, belay_err error,
                     const belay__incident *cause);

/* Notes that the ask now rests with `holder`, and returns who had it. */
belay_ref belay__ask_pass(belay__runner *r, belay_ref ask, belay_ref holder);

/* The timeout that the ask was made with; 0 if it has ended. */
BELAY_API uint64_t belay__ask_timeout_ms(belay__runner *r, belay_ref ask);

bool belay__ask_is_open(const belay_system *system, belay_ref ask);

/* Remembers that the running actor has handled the ask without answering. */
void belay__pending_reply_add(belay__runner *r, belay_ref ask);

/* The running actor is stopping: fails the asks that still rest with it. */
void belay__pending_replies_fail(belay__runner *r, const belay__incident *cause);

#endif
