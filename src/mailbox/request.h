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

#endif
