/* A worker's local queue: the run queue and the mailbox in one, for a small message to an idle
 * actor.
 *
 * That is most messages, and they need neither list. The local queue is a ring of small plain
 * envelopes, each of which has its cell in place of a `next`, and is not part of that cell's usage.
 * The cell counts as queued, so later mail goes to its mailbox and comes afterwards.
 *
 * An envelope is taken out of the ring for its turn. If the turn needs nothing more, the envelope
 * is put back in its slot, where the next send finds it without a visit to the cache. */
#ifndef BELAY_MAILBOX_LOCAL_QUEUE_H
#define BELAY_MAILBOX_LOCAL_QUEUE_H

#include "mailbox/deliver.h"

BELAY__INLINE belay__envelope **belay__local_slot(belay__run_queue *queue, uint32_t position)
{
    return &queue->local[position % BELAY__LOCAL_QUEUE_SIZE];
}

BELAY__INLINE belay__cell *belay__local_cell(const belay__envelope *envelope)
{
    return (belay__cell *)envelope->next;
}

/* Whether the cell, which the worker owns, is idle and there is room for a message to it. The slot
 * of the running turn is never given out. */
BELAY__INLINE bool belay__local_queue_takes(const belay__run_queue *queue, const belay__cell *cell)
{
    return belay__likely(!((uintptr_t)cell->next | belay__load_relaxed(cell->usage))) &&
           belay__likely(queue->in - queue->out < BELAY__LOCAL_QUEUE_SIZE - 1);
}

/* Queues the envelope that is in the next slot. */
BELAY__INLINE void belay__local_queue_push(belay__run_queue *queue, uint32_t in, belay__cell *cell,
                                           belay__envelope *envelope)
{
    __builtin_prefetch(cell->state);
    envelope->next = (belay__envelope *)cell;
    cell->next = BELAY__QUEUE_END;
    queue->in = in + 1;
}

/* The cell of `to` if this runner owns it and it has no limits of its own; else NULL. */
BELAY__INLINE belay__cell *belay__local_cell_of(const belay__runner *r, belay_ref to)
{
    belay__cell *cell = belay__cell_find(r->system, to);
    uint64_t owner_bits = belay__key_with_owner(0, r->owner);
    return cell && belay__cell_is_local(belay__cell_key(cell), to, owner_bits) ? cell : NULL;
}

/* Queues an envelope for such a cell, in place of the one that the next slot may have. False if
 * the envelope or the cell is not fit for that. */
BELAY__INLINE bool belay__local_queue_offer(belay__runner *r, belay__cell *cell,
                                            belay__envelope *envelope)
{
    if (envelope->size > BELAY__SMALL_MESSAGE_BYTES || belay__cache_is_checked(&r->ctx.cache) ||
        !belay__local_queue_takes(&r->queue, cell))
        return false;
    belay__envelope **slot = belay__local_slot(&r->queue, r->queue.in);
    if (*slot)
        belay__cache_free(&r->ctx.cache, *slot, BELAY__LINE_BYTES);
    *slot = envelope;
    belay__local_queue_push(&r->queue, r->queue.in, cell, envelope);
    return true;
}

/* Moves the first message to the front of its mailbox, and its cell to the run queue's list. */
void belay__local_queue_divert(belay__run_queue *queue);

/* Does that with all. */
void belay__local_queue_spill(belay__run_queue *queue);

/* Frees the envelopes that an empty local queue keeps for use. */
void belay__local_queue_free(belay__runner *r);

#endif
