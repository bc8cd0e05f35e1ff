/* Getting an envelope to the cell that it is for. cell/cell.h explains owners, the inbox and the
 * key.
 *
 * Two rules keep messages in order, also between a message and one that it causes:
 * - A worker adds to a mailbox directly only while that cell's inbox is empty.
 * - A runner flushes its outbox before it does anything else that another thread can observe.
 * tests/model/mailbox.pml checks the protocol. */
#ifndef BELAY_MAILBOX_DELIVER_H
#define BELAY_MAILBOX_DELIVER_H

#include "mailbox/source.h"
#include "worker/notify.h"

/* For `how`, beside BELAY_NO_WAIT. */
enum {
    BELAY__RESERVED = 2,  /* the ceiling does not apply */
    BELAY__IF_ROOM = 4,   /* refuse, silently, unless the mailbox is empty or below its mark */
    BELAY__FIRST_HOP = 8, /* of an ask */
};

/* Takes the envelope unless it fails. Errors: BELAY_EFULL. */
BELAY_API belay_err belay__deliver(belay__runner *r, belay_ref to, belay__envelope *envelope,
                                   unsigned how);

/* Queues the source for its owner, and passes one reference to the mailbox. Any thread may. */
BELAY_API void belay__source_post(belay__runner *r, belay__source *source);

/* Has the actor take a step soon, which pumps its executor. Does nothing if it has stopped. */
BELAY_API void belay__actor_wake(belay__runner *r, belay_ref actor);

/* Whether a worker may add to the cell's mailbox with plain stores, up to the default ceiling: the
 * cell is still that of `to`, is the worker's own, has no limit of its own and no mail in its
 * inbox. `owner_bits` is the worker's number as it is in a key. */
BELAY__INLINE bool belay__cell_is_local(uint64_t key, belay_ref to, uint64_t owner_bits)
{
    return (key & ~BELAY__HAS_SYSMSGS) == (to.id | owner_bits);
}

/* How many more bytes the mailbox of `to` takes. */
uint64_t belay__mailbox_room(belay__runner *r, belay_ref to);

/* Reports that `envelope` was refused, and returns BELAY_EFULL. */
belay_err belay__mailbox_refuse(belay__runner *r, belay_ref to, const belay__envelope *envelope);

/* The first half of a flush, which calls no user code. It returns what found no receiver, for
 * belay__dead_letters. */
belay__outbox belay__outbox_hand_in(belay__runner *r);

BELAY_API void belay__outbox_close(belay__runner *r);

/* Hands the outbox's mail to its receiver. This may report dead letters, so no lock may be held
 * unless the outbox is known to be closed. */
static inline void belay__outbox_flush(belay__runner *r)
{
    if (r->outbox.to.id)
        belay__outbox_close(r);
}

#endif
