/* The link to a guest in a process of its own, and the placement that is built on it. */
#ifndef BELAY_PROCESS_PROCESS_H
#define BELAY_PROCESS_PROCESS_H

#include "remote/proxy.h"

/* For BELAY_OWN_PROCESS. Its `check` also says whether belay__process_open can take the props. */
BELAY_API extern belay__executor_factory belay__process_factory;

/* Called in place of belay__actor_wake, under the rules for a belay__poll's `fire`. */
typedef void belay__process_wake_fn(belay__runner *r, uint64_t arg);

/* Starts a process that runs belay__guest_run with `props`, within their limits. `system` lends its
 * allocator and its poller. NULL, with the reason in belay_last_error(), if the system refuses.
 *
 * A node isolates what it runs by passing records between this link and its own, unchanged, and a
 * loss on as a BELAY__WIRE_LOST. */
BELAY_API belay__link *belay__process_open(belay_system *system, const belay_props *props,
                                           belay__process_wake_fn *wake, uint64_t arg);

#endif
