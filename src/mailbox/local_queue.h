/* A worker's local queue: the run queue and the mailbox in one, for a small envelope to an idle
 * actor.
 *
 * That is most envelopes, and they need neither list. The local queue is a ring of slots that are
 * used again and again. A cell with a slot counts as queued, so later envelopes go to its mailbox,
 * and the slot's comes first. A slot is a whole envelope in a block of its own: when anything
 * unusual is to happen to it, it leaves the local queue, which cannot fail, and the next send there
 * gets a new one. */
#ifndef BELAY_MAILBOX_LOCAL_QUEUE_H
#define BELAY_MAILBOX_LOCAL_QUEUE_H

#include "cell/cell.h"

enum { BELAY__LOCAL_QUEUE_SLOTS = 128, BELAY__SLOT_DATA_BYTES = 32 };

typedef struct belay__slot {
    belay__envelope envelope; /* gets BELAY__ROOMY when it leaves */
    char data[BELAY__SLOT_DATA_BYTES];
    union {
        belay__cell *cell;
        belay_ref to; /* once it is recalled */
    };
} belay__slot;

_Static_assert(sizeof(belay__slot) <= BELAY__LINE_BYTES, "a slot is a roomy letter's block");

/* Zero is empty. The slot before `out` may be the running turn's, so it is never written. */
typedef struct belay__local_queue {
    uint32_t in, out;
    uint32_t mark; /* `in` when the running transaction began */
    belay__slot *slots[BELAY__LOCAL_QUEUE_SLOTS];
} belay__local_queue;

BELAY__INLINE belay__slot **belay__local_queue_at(belay__local_queue *local_queue,
                                                  uint32_t position)
{
    return &local_queue->slots[position % BELAY__LOCAL_QUEUE_SLOTS];
}

BELAY__INLINE bool belay__local_queue_is_empty(const belay__local_queue *local_queue)
{
    return local_queue->in == local_queue->out;
}

BELAY__INLINE bool belay__local_queue_has_room(const belay__local_queue *local_queue)
{
    return local_queue->in - local_queue->out < BELAY__LOCAL_QUEUE_SLOTS - 1;
}

/* Moves the first envelope to its mailbox, and its cell to the run queue. */
void belay__local_queue_divert(belay__runner *r);

/* Does that with all. */
void belay__local_queue_clear(belay__runner *r);

/* During a turn: if its envelope is a slot, makes it an ordinary one. */
void belay__local_queue_let_go(belay__runner *r);

/* Takes back the slots since the mark, and gives them to the caller as a chain, in order. */
belay__envelope *belay__local_queue_recall(belay__runner *r);

/* Frees the slots of an empty local queue. */
void belay__local_queue_close(belay__runner *r);

#endif
