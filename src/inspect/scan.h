/* The first half of a snapshot: one pass over the table, which notes just enough about every actor
 * to choose those worth showing. Each cell is locked for a few loads, and no actor is asked. */
#ifndef BELAY_INSPECT_SCAN_H
#define BELAY_INSPECT_SCAN_H

#include "cell/system.h"

#include <belay/inspect.h>

/* Actors of higher rank are shown first. The rank is by health and then, from the highest down, by
 * a long mailbox, past failures, and having a name. */
enum { BELAY__RANKS_PER_HEALTH = 4 };

typedef struct belay__row {
    belay_ref ref; /* nobody if the cell held no actor */
    belay_ref parent;
    uint32_t first_child, next_sibling; /* rows, or BELAY__NO_CELL */
    uint32_t subtree_size; /* the actor, and after belay__scan_choose its descendants */
    uint8_t rank;          /* its own, and after that call the highest in its subtree */
    bool chosen;
} belay__row;

typedef struct belay__scan {
    belay__row *rows; /* by cell; the caller frees them */
    uint32_t size;
    uint64_t now_ns;
} belay__scan;

/* Also fills in the totals of `tree`. False if memory has run out. */
bool belay__scan_take(belay_system *system, belay__scan *scan, belay_tree *tree);

/* The row of `ref`, or NULL if it was no actor. */
belay__row *belay__scan_find(const belay__scan *scan, belay_ref ref);

/* Chooses `top`, and as many below it as the options allow. False if memory has run out. */
bool belay__scan_choose(belay_system *system, const belay__scan *scan, belay__row *top,
                        const belay_tree_options *options);

/* Fills in the states and numbers of `info` from a locked cell that holds an actor. */
void belay__cell_describe(const belay__cell *cell, uint64_t now_ns, belay_actor_info *info);

static inline belay__row *belay__row_child(const belay__scan *scan, const belay__row *row)
{
    return row->first_child == BELAY__NO_CELL ? NULL : &scan->rows[row->first_child];
}

static inline belay__row *belay__row_next(const belay__scan *scan, const belay__row *row)
{
    return row->next_sibling == BELAY__NO_CELL ? NULL : &scan->rows[row->next_sibling];
}

#endif
