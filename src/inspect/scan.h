/* The first half of a snapshot: one pass over the table, which notes just enough about every actor
 * to choose those worth showing. Each cell is locked for a few loads, and no actor is asked. */
#ifndef BELAY_INSPECT_SCAN_H
#define BELAY_INSPECT_SCAN_H

#include "inspect/trouble.h"

#include <belay/inspect.h>

typedef struct belay__row {
    belay_ref ref; /* nobody if the cell held no actor */
    belay_ref parent;
    uint32_t first_child, next_sibling; /* rows, or BELAY__NO_CELL */
    /* These three are the actor's own, and after belay__scan_choose those of its subtree. */
    uint32_t subtree_size;
    uint8_t health; /* the worst */
    uint8_t rank;   /* the highest. Higher ranks are shown first, and 0 is not shown. */
    bool chosen;
} belay__row;

typedef struct belay__scan {
    belay_system *system;
    const char *path_contains; /* or NULL */
    belay__trouble *trouble;
    belay__row *rows; /* by cell */

    uint32_t size;
    uint64_t now_ns;
} belay__scan;

/* Scans the system of a scan that has its first two fields set, and fills in the totals of `tree`.
 * False if memory has run out. Call belay__scan_free either way. */
bool belay__scan_take(belay__scan *scan, belay_tree *tree);
void belay__scan_free(belay__scan *scan);

/* The row of `ref`, or NULL if it was no actor. */
belay__row *belay__scan_find(const belay__scan *scan, belay_ref ref);

/* Chooses `top`, and as many below it as the options allow. False if memory has run out. */
bool belay__scan_choose(const belay__scan *scan, belay__row *top,
                        const belay_tree_options *options);

/* Fills in the states and numbers of `info` from a locked cell that holds an actor. */
void belay__scan_describe(const belay__scan *scan, const belay__cell *cell, belay_actor_info *info);

static inline belay__row *belay__row_child(const belay__scan *scan, const belay__row *row)
{
    return row->first_child == BELAY__NO_CELL ? NULL : &scan->rows[row->first_child];
}

static inline belay__row *belay__row_next(const belay__scan *scan, const belay__row *row)
{
    return row->next_sibling == BELAY__NO_CELL ? NULL : &scan->rows[row->next_sibling];
}

#endif
