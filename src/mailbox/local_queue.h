/* A worker's lane: the run queue and the mailbox in one, for a small letter to an idle actor.
 *
 * That is most letters, and they need neither list. The lane is a ring of slots that are used again
 * and again. A cell with a slot counts as queued, so later letters go to its mailbox, and the
 * slot's comes first. A slot is a whole letter in a block of its own: when anything unusual is to
 * happen to it, it leaves the lane, which cannot fail, and the next send there gets a new one. */
#ifndef BELAY_MAILBOX_LOCAL_QUEUE_H
#define BELAY_MAILBOX_LOCAL_QUEUE_H

#include "cell/cell.h"

enum { BELAY__LANE_SLOTS = 128, BELAY__SLOT_DATA_BYTES = 32 };

typedef struct belay__slot {
    belay__letter letter; /* gets BELAY__ROOMY when it leaves */
    char data[BELAY__SLOT_DATA_BYTES];
    union {
        belay__cell *cell;
        belay_ref to; /* once it is recalled */
    };
} belay__slot;

_Static_assert(sizeof(belay__slot) <= BELAY__LINE_BYTES, "a slot is a roomy letter's block");

/* Zero is empty. The slot before `out` may be the running turn's, so it is never written. */
typedef struct belay__lane {
    uint32_t in, out;
    uint32_t mark; /* `in` when the running transaction began */
    belay__slot *slots[BELAY__LANE_SLOTS];
} belay__lane;

BELAY__INLINE belay__slot **belay__lane_at(belay__lane *lane, uint32_t position)
{
    return &lane->slots[position % BELAY__LANE_SLOTS];
}

BELAY__INLINE bool belay__lane_is_empty(const belay__lane *lane)
{
    return lane->in == lane->out;
}

BELAY__INLINE bool belay__lane_has_room(const belay__lane *lane)
{
    return lane->in - lane->out < BELAY__LANE_SLOTS - 1;
}

/* Moves the first letter to its mailbox, and its cell to the run queue. */
void belay__lane_divert(belay__runner *r);

/* Does that with all. */
void belay__lane_clear(belay__runner *r);

/* During a turn: if its letter is a slot, makes it an ordinary one. */
void belay__lane_let_go(belay__runner *r);

/* Takes back the slots since the mark, and gives them to the caller as a chain, in order. */
belay__letter *belay__lane_recall(belay__runner *r);

/* Frees the slots of an empty lane. */
void belay__lane_close(belay__runner *r);

#endif
