/* belay_request(): an ask whose outcome comes back as a message. */
#ifndef BELAY_MAILBOX_REQUEST_H
#define BELAY_MAILBOX_REQUEST_H

#include "mailbox/batch.h"

/* Errors: BELAY_ENOMEM; BELAY_EFULL. */
belay_err belay__request_prepare(belay__runner *r, const belay__effect *effect,
                                 belay__prepared *request);

/* Commits a request that was in no batch, so that its receiver may still refuse it. It is then
 * aborted. Errors: BELAY_EFULL. */
belay_err belay__request_send(belay__runner *r, const belay__prepared *request);

/* A request is pending until its outcome has been handled or stashed. These two see the pending
 * requests of the running actor's instance. `visit` may not begin or end any. */
bool belay__request_is_pending(belay__runner *r, belay_ref address);
void belay__requests_each(belay__runner *r, void (*visit)(belay_ref address, void *arg), void *arg);

#endif
