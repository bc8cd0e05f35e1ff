/* The guest: runs one actor's callbacks for a proxy at the other end of a link. State, behaviour,
 * owned resources and the journal live here; all other effects go to the host. */
#ifndef BELAY_REMOTE_GUEST_H
#define BELAY_REMOTE_GUEST_H

#include "remote/link.h"

/* Serves instance after instance on the calling thread, until the link ends; an instance that is
 * left then has its resources released, without its stop hook. Of `props` it uses the callbacks,
 * `state_size` and `transactional`. It needs no system, and several may run in one process.
 * Errors: BELAY_EINVAL if the host broke the protocol; BELAY_ENOMEM. */
BELAY_API belay_err belay__guest_run(belay__guest_link *link, const belay_props *props);

#endif
