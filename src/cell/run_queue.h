/* The cells that a worker owns and that have work. Only the thread that holds the worker uses it.
 *
 * A cell waits in one of three places, and its `next` is set while it does:
 * - Most messages go to an actor that is idle. Such a message skips the mailbox, and waits with its
 *   cell in the local queue; see mailbox/local_queue.h.
 * - What a new actor spawns waits in a stack, so that a tree grows depth first and stays small.
 * - All other cells wait in a list, first in, first out. */
#ifndef BELAY_CELL_RUN_QUEUE_H
#define BELAY_CELL_RUN_QUEUE_H

#include "cell/cell.h"

enum { BELAY__LOCAL_QUEUE_SIZE = 128 };

typedef struct belay__run_queue {
    belay__cell *head, **tail;
    uint32_t count; /* in the list */
    uint32_t in, out;
    uint32_t spawned_count;
    /* The children of one turn go in at the cursor, and so keep their order. */
    belay__cell *spawned, **spawn_cursor;
    belay__envelope *local[BELAY__LOCAL_QUEUE_SIZE]; /* see mailbox/local_queue.h */
} belay__run_queue;

/* Prepares a queue that is zeroed. */
static inline void belay__run_queue_init(belay__run_queue *queue)
{
    queue->head = queue->spawned = BELAY__QUEUE_END;
    queue->tail = &queue->head;
    queue->spawn_cursor = &queue->spawned;
}

static inline size_t belay__run_queue_size(const belay__run_queue *queue)
{
    return (size_t)queue->count + queue->spawned_count + (queue->in - queue->out);
}

/* == The list == */

/* Adds a cell that is in no queue at the back. */
BELAY__INLINE void belay__run_queue_push(belay__run_queue *queue, belay__cell *cell)
{
    cell->next = BELAY__QUEUE_END;
    *queue->tail = cell;
    queue->tail = &cell->next;
    queue->count++;
}

/* Adds a cell at the back, unless it is queued or running. */
BELAY__INLINE void belay__run_queue_schedule(belay__run_queue *queue, belay__cell *cell)
{
    if (!cell->next)
        belay__run_queue_push(queue, cell);
}

/* Puts a cell that is in no queue where `link` points, which is `head` or a queued cell's `next`.
 */
static inline void belay__run_queue_insert(belay__run_queue *queue, belay__cell **link,
                                           belay__cell *cell)
{
    cell->next = *link;
    *link = cell;
    if (queue->tail == link)
        queue->tail = &cell->next;
    queue->count++;
}

/* Takes out the cell that `link` points to. Its `next` stays set, as it does while it runs. */
BELAY__INLINE belay__cell *belay__run_queue_remove(belay__run_queue *queue, belay__cell **link)
{
    belay__cell *cell = *link;
    *link = cell->next;
    if (cell->next == BELAY__QUEUE_END)
        queue->tail = link;
    queue->count--;
    return cell;
}

BELAY__INLINE belay__cell *belay__run_queue_pop(belay__run_queue *queue)
{
    return belay__run_queue_remove(queue, &queue->head);
}

/* == The stack of new cells == */

static inline void belay__spawned_push(belay__run_queue *queue, belay__cell *cell)
{
    cell->next = *queue->spawn_cursor;
    *queue->spawn_cursor = cell;
    queue->spawn_cursor = &cell->next;
    queue->spawned_count++;
}

/* Takes out the cell that `link` points to. Its `next` stays set. */
static inline belay__cell *belay__spawned_remove(belay__run_queue *queue, belay__cell **link)
{
    belay__cell *cell = *link;
    *link = cell->next;
    queue->spawn_cursor = &queue->spawned;
    queue->spawned_count--;
    return cell;
}

/* The link that follows the `count` newest cells. */
static inline belay__cell **belay__spawned_after(belay__run_queue *queue, size_t count)
{
    belay__cell **link = &queue->spawned;
    while (count--)
        link = &(*link)->next;
    return link;
}

/* Moves all but the `keep` newest cells to the list. */
static inline void belay__spawned_spill(belay__run_queue *queue, size_t keep)
{
    for (belay__cell **link = belay__spawned_after(queue, keep); *link != BELAY__QUEUE_END;)
        belay__run_queue_push(queue, belay__spawned_remove(queue, link));
}

#endif
