/* The guest: runs one actor's callbacks for a proxy at the other end of a link. State, behaviour,
 * owned resources and the journal live here; all other effects go to the host. */
#ifndef BELAY_REMOTE_GUEST_H
#define BELAY_REMOTE_GUEST_H

#include "remote/link.h"
#include "turn/ctx.h"

typedef struct belay__guest {
    belay_ctx ctx;
    belay__guest_link *link;
    const belay_props *props;
    belay__heap heap;
    belay__instance instance;
    void *state;
    belay_ref self, parent;
    uint32_t pool_index;
    void *args;
    bool is_alive; /* there is an instance */
    bool is_virtual;
    bool is_halted;
    bool is_stashing;
    belay__hook hook;
    belay__wire plain_done; /* a DONE; kept, since making one would cost as much as a light turn */
    _Alignas(max_align_t) char small_data[BELAY__CACHED_BYTES]; /* of the running message */
} belay__guest;

/* Serves instance after instance on the calling thread, until the link ends; an instance that is
 * left then has its resources released, without its stop hook. Of `props` it uses the callbacks,
 * `state_size` and `transactional`. It needs no system, and several may run in one process.
 * Errors: BELAY_EINVAL if the host broke the protocol; BELAY_ENOMEM. */
BELAY_API belay_err belay__guest_run(belay__guest_link *link, const belay_props *props);

/* The same in parts, for a caller that has no thread to spare. A step carries out one record from
 * the host, and calls the link's `next` only to wait for the answer to a question. It has the
 * errors above, and those of the link. An open guest must not move. */
BELAY_API void belay__guest_open(belay__guest *g, belay__guest_link *link,
                                 const belay_props *props);
BELAY_API belay_err belay__guest_step(belay__guest *g, const belay__arrival *arrival);
BELAY_API void belay__guest_close(belay__guest *g);

#endif
