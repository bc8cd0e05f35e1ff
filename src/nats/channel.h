/* A channel: records both ways between one owner here and one on another node, each delivered once
 * and in order until the channel ends, which both sides get to know.
 *
 * A dialled end sends SEEK to all nodes. Each that has the name makes an end and OFFERs it; the
 * seeker takes one and resets the rest. An offered end gets its owner with the first DATA. As data
 * names the epochs of both ends, no frame that is late or repeated can bring a channel back.
 *
 * The calls below are the owner's, from one thread at a time, and none waits for another node. */
#ifndef BELAY_NATS_CHANNEL_H
#define BELAY_NATS_CHANNEL_H

#include "base/list.h"
#include "base/map.h"
#include "nats/records.h"
#include "nats/stream.h"
#include "os/sync.h"

#include <belay/nats.h>

enum { BELAY__NAME_MAX = 255 };

/* What a SEEK asks for. */
typedef struct belay__name {
    size_t size;
    char bytes[1 + BELAY__NAME_MAX + 1]; /* one of these, the user's name, and a NUL not counted */
} belay__name;
enum { BELAY__NAME_OF_OFFER = 'O', BELAY__NAME_OF_EXPORT = 'E' };

typedef struct belay__channel belay__channel;

/* What a node does for those who seek one of its names. */
typedef struct belay__service {
    /* Gives the channel its owner, or explains why not. No lock is held. */
    belay_err (*accept)(belay__channel *channel);
    const belay_props *props; /* of an offer; they last as long as the node */
    belay_ref actor;          /* of an export */
} belay__service;

/* How an owner is woken: by whichever of these is set. */
typedef struct belay__channel_waker {
    belay__parker *parker;
    belay_ref actor;   /* that has an executor */
    const int *wakefd; /* as from belay__wakefd_open */
} belay__channel_waker;

typedef enum belay__channel_state {
    BELAY__CHANNEL_SEEKING,
    BELAY__CHANNEL_OFFERED,
    BELAY__CHANNEL_OPEN,
    BELAY__CHANNEL_ENDED,
} belay__channel_state;

typedef struct belay__peer belay__peer;

struct belay__channel {
    belay_nats *node;
    belay__name name;
    belay__service service; /* if this end was offered */
    /* The owner's. */
    belay__buffer reading;
    belay__wire_head expected_in, expected_out; /* see records.h */
    uint64_t report_end;                        /* where the latest report ends in the stream */
    bool may_be_full;

    /* Written under the node's lock. An owner that peeks may see a change late. */
    _Atomic bool over; /* the state is BELAY__CHANNEL_ENDED */
    _Atomic uint64_t urgent_in;

    /* Under the node's lock. */
    belay__map_node by_epoch;
    belay__node in_node;
    belay__channel *next_queued;
    bool queued;     /* for the sender thread */
    bool owes_frame; /* a SEEK is due if it is seeking, or else a RESET */
    bool owned;
    bool lingers;  /* it is closed, but has bytes to deliver */
    size_t unread; /* bytes that arrived for an owner who had gone */
    bool wants_input, wants_room;
    belay__channel_waker waker;

    belay__channel_state state;
    belay__stream stream;
    uint64_t urgent_out;
    belay__peer *peer; /* while it is seeking, the best so far */
    uint64_t peer_epoch;
    uint64_t peer_load;
    uint64_t heard_ns;    /* while it is seeking: when it began */
    uint64_t seek_ns;     /* when to ask again, or to take the best offer */
    uint64_t deadline_ns; /* see belay__channel_set_deadline */
    char why[200];        /* why it ended; the owner may read this once it has */
};

/* Errors: BELAY_EINVAL. */
belay_err belay__name_make(belay__name *name, char space, const char *field, const char *text);

/* Begins to look for `name`; records can be written at once. NULL when memory has run out. */
belay__channel *belay__channel_dial(belay_nats *node, const belay__name *name);

/* The waker fires no more once the channel is closed or has another. */
void belay__channel_listen(belay__channel *channel, belay__channel_waker waker);

/* Copies a record, which leaves at the next flush or within a millisecond or so.
 * Errors: BELAY_EINVAL if it is too large; BELAY_ESTOPPED if the channel has ended; BELAY_ENOMEM.
 */
belay_err belay__channel_write(belay__channel *channel, const belay__wire *wire);

/* As belay__channel_write, for a guest's record: a plain DONE replaces one that has not left. */
belay_err belay__channel_report(belay__channel *channel, const belay__wire *wire);

/* False while the channel is seeking or has a backlog, and then the waker fires when that is over.
 * A write is accepted either way, so flow control relies on the owner asking. */
bool belay__channel_has_room(belay__channel *channel);

/* Raises the other end's `urgent_in`, ahead of the records that wait. */
void belay__channel_set_urgent(belay__channel *channel, uint64_t number);

/* The next record, which is valid until the next call. The end comes after all that did arrive. */
belay__reading belay__channel_read(belay__channel *channel, belay__wire *wire);

/* Sends what was written. */
void belay__channel_flush(belay__channel *channel);

/* Flushes. True if there is nothing to read, and then the waker fires when there may be. */
bool belay__channel_prepare_wait(belay__channel *channel);

/* Ends the channel at `deadline_ns`, unless this is called again. */
void belay__channel_set_deadline(belay__channel *channel, uint64_t deadline_ns);

/* Ends the channel over a record that is out of place, and counts that. */
void belay__channel_refuse(belay__channel *channel);

/* For a channel that has ended. Pass `unanswered` if a record that the owner wrote has had no
 * answer. */
void belay__channel_failure(const belay__channel *channel, bool unanswered, belay_failure *failure);

/* Gives the channel up. With a reason it ends now. With NULL it ends once the other side has
 * acknowledged all that was written. */
void belay__channel_close(belay__channel *channel, const char *why);

#endif
