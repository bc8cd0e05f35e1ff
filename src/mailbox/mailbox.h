/* Getting letters into a cell and out again. cell.h explains owners, the inbox and the key.
 *
 * Order holds because of two rules. The owner appends directly only while the inbox is empty, and
 * a runner empties its outbox before it takes any cell's lock, which is the only way that it can
 * affect another thread. A flagged cell is always queued, running or rung.
 * tests/model/mailbox.pml checks the protocol. */
#ifndef BELAY_MAILBOX_MAILBOX_H
#define BELAY_MAILBOX_MAILBOX_H

#include "cell/system.h"

/* How an outside context is woken; its cell's `extra->home`. Under the cell's lock. */
typedef struct belay__door {
    belay__gate *gate;
    int flag; /* or -1 */
} belay__door;

/* Beside BELAY_NO_WAIT. */
enum {
    BELAY__RESERVED = 2,  /* the ceiling does not apply */
    BELAY__IF_ROOM = 4,   /* refuse, silently, unless the mailbox is empty or below its mark */
    BELAY__FIRST_HOP = 8, /* of an ask */
};

/* Takes the letter unless it fails. Errors: BELAY_EFULL. */
BELAY_API belay_err belay__deliver(belay__runner *r, belay_ref to, belay__letter *letter,
                                   unsigned how);

/* How many more bytes the mailbox of `to` takes. */
uint64_t belay__mailbox_room(belay__runner *r, belay_ref to);

/* Reports that `letter` was refused, and returns BELAY_EFULL. */
belay_err belay__mailbox_refuse(belay__runner *r, belay_ref to, const belay__letter *letter);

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
 * goes to belay__gate_wake once the cell is unlocked. */
belay__gate *belay__cell_flag(belay__runner *r, belay__cell *cell, uint64_t flag);

/* The same, and unlocks it. */
void belay__cell_flag_unlock(belay__runner *r, belay__cell *cell, uint64_t flag);

/* The rest is for the cell's owner. */

BELAY__INLINE void belay__mailbox_append(belay__cell *cell, belay__letter *letter, uint64_t total)
{
    letter->next = NULL;
    *cell->tail = letter;
    cell->tail = &letter->next;
    belay__poke(cell->load, total);
}

/* Unlinks the first letter, which stays in the load. */
BELAY__INLINE belay__letter *belay__mailbox_pop(belay__cell *cell)
{
    belay__letter *letter = cell->head;
    cell->head = letter->next;
    if (!letter->next)
        cell->tail = &cell->head;
    return letter;
}

BELAY__INLINE void belay__mailbox_unload(belay__cell *cell, uint64_t load)
{
    belay__poke(cell->load, belay__peek(cell->load) - load);
}

/* Puts letters in front, and adds `load`. */
void belay__mailbox_prepend(belay__cell *cell, belay__letters *letters, uint64_t load);

/* Moves the inbox to the mailbox and clears BELAY__HAS_MAIL. */
void belay__mailbox_collect(belay__runner *r, belay__cell *cell);
void belay__mailbox_collect_locked(belay__runner *r, belay__cell *cell);

/* Makes dead letters of all mail, in order, and closes the cell. It returns with the cell locked,
 * and with any letters that a flood left, to be buried after it is unlocked. */
belay__letter *belay__mailbox_close(belay__runner *r, belay__cell *cell, belay__incident *cause);

#endif
