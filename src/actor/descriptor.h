/* Readiness and signals as messages. */
#ifndef BELAY_ACTOR_DESCRIPTOR_H
#define BELAY_ACTOR_DESCRIPTOR_H

#include "mailbox/batch.h"

/* For a wish for readiness. The descriptor is registered now, because that can fail.
 * Errors: BELAY_EEXIST; BELAY_ESYSTEM; BELAY_ENOMEM. */
belay_err belay__descriptor_prepare(belay__runner *r, const belay__effect *effect,
                                    belay__prepared *wish);

/* Ends a watch. That cannot wait for a commit: the descriptor is about to be closed, and its number
 * used again. */
void belay__descriptor_unwatch(belay__runner *r, int fd);

/* For turning a signal on or off. It is in actor/signal.c.
 * Errors: BELAY_EINVAL; BELAY_ESYSTEM; BELAY_ENOMEM. */
belay_err belay__signal_prepare(belay__runner *r, const belay__effect *effect,
                                belay__prepared *watch);

#endif
