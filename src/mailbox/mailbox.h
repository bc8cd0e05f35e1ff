/* Getting envelopes into a cell and out again. cell.h explains owners, the inbox and the key.
 *
 * Order holds because of two rules. The owner appends directly only while the inbox is empty, and
 * a runner empties its outbox before it takes any cell's lock, which is the only way that it can
 * affect another thread. A flagged cell is always queued, running or rung.
 * tests/model/mailbox.pml checks the protocol. */
#ifndef BELAY_MAILBOX_MAILBOX_H
#define BELAY_MAILBOX_MAILBOX_H

#include "cell/system.h"

/* How an outside context is woken; its cell's `extra->home`. Under the cell's lock. */
typedef struct belay__outside_waker {
    belay__parker *parker;
    int flag; /* or -1 */
} belay__outside_waker;

/* Beside BELAY_NO_WAIT. */
enum {
    BELAY__RESERVED = 2,  /* the ceiling does not apply */
    BELAY__IF_ROOM = 4,   /* refuse, silently, unless the mailbox is empty or below its mark */
    BELAY__FIRST_HOP = 8, /* of an ask */
};

/* Takes the envelope unless it fails. Errors: BELAY_EFULL. */
BELAY_API belay_err belay__deliver(belay__runner *r, belay_ref to, belay__envelope *envelope,
                                   unsigned how);

/* How many more bytes the mailbox of `to` takes. */
uint64_t belay__mailbox_room(belay__runner *r, belay_ref to);

/* Reports that `envelope` was refused, and returns BELAY_EFULL. */
belay_err belay__mailbox_refuse(belay__runner *r, belay_ref to, const belay__envelope *envelope);

BELAY_API void belay__outbox_flush(belay__runner *r);

/* The two halves of a flush. The first calls no user code, and returns what found no receiver. */
belay__outbox belay__outbox_hand_in(belay__runner *r);
void belay__outbox_bury(belay__runner *r, belay__outbox *left);

static inline void belay__cell_lock(belay__runner *r, belay__cell *cell)
{
    if (r->outbox.to.id)
        belay__outbox_flush(r);
    belay__lock_take(&cell->lock);
}

static inline void belay__cell_unlock(belay__cell *cell)
{
    belay__lock_drop(&cell->lock);
}

/* The cell of `ref`, locked; NULL if it has stopped. */
BELAY_API belay__cell *belay__cell_lock_ref(belay__runner *r, belay_ref ref);

/* Sets a flag of BELAY__HAS_WORK on a locked cell, and sees that its owner will look. The result
 * goes to belay__parker_wake once the cell is unlocked. */
belay__parker *belay__cell_notify(belay__runner *r, belay__cell *cell, uint64_t flag);

/* The same, and unlocks it. */
void belay__cell_notify_unlock(belay__runner *r, belay__cell *cell, uint64_t flag);

/* The rest is for the cell's owner. */

BELAY__INLINE void belay__mailbox_append(belay__cell *cell, belay__envelope *envelope,
                                         uint64_t total)
{
    envelope->next = NULL;
    *cell->tail = envelope;
    cell->tail = &envelope->next;
    belay__store_relaxed(cell->usage, total);
}

/* Unlinks the first envelope, which stays in the load. */
BELAY__INLINE belay__envelope *belay__mailbox_pop(belay__cell *cell)
{
    belay__envelope *envelope = cell->head;
    cell->head = envelope->next;
    if (!envelope->next)
        cell->tail = &cell->head;
    return envelope;
}

BELAY__INLINE void belay__mailbox_discount(belay__cell *cell, uint64_t usage)
{
    belay__store_relaxed(cell->usage, belay__load_relaxed(cell->usage) - usage);
}

/* Puts envelopes in front, and adds `load`. */
void belay__mailbox_prepend(belay__cell *cell, belay__envelopes *envelopes, uint64_t usage);

/* Moves the inbox to the mailbox and clears BELAY__HAS_MAIL. */
void belay__mailbox_collect(belay__runner *r, belay__cell *cell);
void belay__mailbox_collect_locked(belay__runner *r, belay__cell *cell);

/* Makes dead letters of all mail, in order, and closes the cell. It returns with the cell locked,
 * and with any envelopes that a flood left, to be buried after it is unlocked. */
belay__envelope *belay__mailbox_close(belay__runner *r, belay__cell *cell, belay__incident *cause);

#endif
