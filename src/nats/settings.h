/* From Belay's options to those of nats.c. No error quotes a URL or a credential. */
#ifndef BELAY_NATS_SETTINGS_H
#define BELAY_NATS_SETTINGS_H

#include "base/base.h"

#include <belay/nats.h>

#include <nats/nats.h>

/* How long a write to the server may take. */
enum { BELAY__SERVER_TIMEOUT_MS = 2000 };

/* Sets all but the handlers. `from` has its defaults filled in.
 * Errors: BELAY_EINVAL; BELAY_ENOMEM. */
belay_err belay__settings_apply(natsOptions *to, const belay_nats_options *from,
                                const belay__allocator *allocator);

#endif
