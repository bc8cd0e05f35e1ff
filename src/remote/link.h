/* The link seam: how records (remote/wire.h) travel between a proxy in the host and one guest.
 *
 * A link delivers each record once and in order, or is lost for good. It needs to understand no
 * record but HALT, which it may act on ahead of its place. One thread at a time uses each end. */
#ifndef BELAY_REMOTE_LINK_H
#define BELAY_REMOTE_LINK_H

#include "memory/shared.h"
#include "remote/wire.h"

/* A record that has arrived and passed belay__wire_read. Its bytes are aligned to 8, out of the
 * other side's reach, and valid until the next `next`, or else for as long as `backing` is held. */
typedef struct belay__arrival {
    belay__wire wire;
    belay__shared
        *backing; /* the link's reference; may be NULL, and then large buffers are copied */
} belay__arrival;

/* The arrival's buffer, with one holder. NULL when memory has run out. */
BELAY_API belay__shared *belay__arrival_buffer(const belay__arrival *arrival,
                                               const belay__allocator *allocator);

/* == The host's end; nothing here blocks == */

typedef struct belay__link belay__link;

#define BELAY__BEGUN_UNKNOWN UINT64_MAX

typedef struct belay__loss {
    belay_failure failure;
    /* The latest call that the guest began. With BELAY__BEGUN_UNKNOWN the oldest unfinished message
     * fails, and the other unfinished ones share its fate: retried with it, or failed for good. */
    uint64_t begun;
    const char *detail; /* to be logged, such as a backtrace; or NULL. The link's, until `close` */
} belay__loss;

typedef enum belay__sent {
    BELAY__SENT,       /* also on a link that is lost: `next` will say so */
    BELAY__NO_ROOM,    /* try again when woken */
    BELAY__UNSENDABLE, /* this record cannot go, as belay_last_error() explains; its call fails */
} belay__sent;

typedef enum belay__link_result {
    BELAY__NOTHING_YET,
    BELAY__ARRIVED,
    BELAY__LOST, /* after all that did arrive; only `close` follows */
} belay__link_result;

typedef struct belay__link_ops {
    /* Copies the record, and may hold it back until `prepare_wait`. */
    belay__sent (*send)(belay__link *link, const belay__wire *wire);
    /* Fills in `arrival` or `loss`. */
    belay__link_result (*next)(belay__link *link, belay__arrival *arrival, belay__loss *loss);
    /* Ends each pump that leaves the link open, and sends what was held back. `expecting` says
     * whether a call is unfinished. True promises a belay__actor_wake for anything that `next` has
     * not given yet, and for room after BELAY__NO_ROOM. False asks for another pump soon. */
    bool (*prepare_wait)(belay__link *link, bool expecting);
    /* Makes the link count as lost unless a DONE comes within `grace_ms` of real time. */
    void (*force_stop)(belay__link *link, uint64_t grace_ms);
    /* Ends the guest in whatever state it is, and frees the link. */
    void (*close)(belay__link *link);
} belay__link_ops;

/* The first member of a link's own struct. */
struct belay__link {
    const belay__link_ops *ops;
    /* The most unfinished turns, and the bytes of them past which no other is sent. The link
     * may change them in any of its calls. */
    uint32_t window_turns;
    size_t window_bytes;
};

/* == The guest's end; it blocks == */

typedef struct belay__guest_link belay__guest_link;

typedef struct belay__guest_link_ops {
    /* Copies the record, waiting for room. It may be held back until `next` has to wait, but is
     * better not held for long while a callback runs. An explained error goes to the callback whose
     * effect it was; on a link that is lost, give BELAY_ESTOPPED. */
    belay_err (*send)(belay__guest_link *link, const belay__wire *wire);
    /* Waits for a record. False once the link is lost or closed. */
    bool (*next)(belay__guest_link *link, belay__arrival *arrival);
    /* Call `turn` is about to begin. False, which skips it, if a HALT for it is known to be on its
     * way or the link is lost. Only a TURN can be skipped. */
    bool (*begin)(belay__guest_link *link, uint64_t turn);
} belay__guest_link_ops;

struct belay__guest_link {
    const belay__guest_link_ops *ops;
};

#endif
