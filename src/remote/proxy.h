/* The proxy: the executor that stands in the host for a guest at the other end of a link.
 *
 * It keeps each envelope until the guest has finished it, checks and carries out the guest's
 * effects, and after a loss fails the turn that had begun and gives the other envelopes back. A
 * guest that breaks the protocol is lost with kind "crash.corrupt".
 *
 * One link serves the actor's instances one after another. A new one is made for the next start
 * after a loss, a change of props, or `recycle_after` messages. */
#ifndef BELAY_REMOTE_PROXY_H
#define BELAY_REMOTE_PROXY_H

#include "remote/link.h"
#include "supervise/executor.h"

/* Makes a link to a fresh guest for r->cell, whose props are r->cell->spec->props and whose
 * ref is the one to wake. It may not block: a link that is still looking for its guest keeps or
 * refuses records meanwhile, and is lost if it finds none. NULL, with the reason in
 * belay_last_error(), fails the start with kind `*kind`. */
typedef belay__link *belay__connect_fn(belay__executor_factory *factory, belay__runner *r,
                                       const char **kind);

/* For a executor factory's `open`. NULL when memory has run out. */
BELAY_API belay__executor *belay__proxy_open(belay__executor_factory *factory, belay__runner *r,
                                             belay__connect_fn *connect);

#endif
