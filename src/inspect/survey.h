/* The first half of a snapshot: one pass over the table, which notes just enough about every actor
 * to choose those worth showing. Each cell is locked for a few loads, and no actor is asked. */
#ifndef BELAY_INSPECT_SURVEY_H
#define BELAY_INSPECT_SURVEY_H

#include "cell/system.h"

#include <belay/inspect.h>

/* An actor's rank is its health, and within that how likely somebody is looking for it. */
enum { BELAY__RANKS_PER_HEALTH = 4 };

typedef struct belay__row {
    belay_ref ref; /* nobody if the cell held no actor */
    belay_ref parent;
    uint32_t first_child, next_sibling; /* rows, or BELAY__NO_CELL */
    uint32_t family;                    /* the actor and its descendants, once chosen from */
    uint8_t rank;                       /* the highest in the family, likewise */
    bool chosen;
} belay__row;

typedef struct belay__survey {
    belay__row *rows; /* by cell; the caller frees them */
    uint32_t size;
    uint64_t now_ns;
} belay__survey;

/* Also fills in the totals of `tree`. False if memory has run out. */
bool belay__survey_take(belay_system *system, belay__survey *survey, belay_tree *tree);

/* The row of `ref`, or NULL if it was no actor. */
belay__row *belay__survey_find(const belay__survey *survey, belay_ref ref);

/* Chooses `top`, and as many below it as the options allow. False if memory has run out. */
bool belay__survey_choose(belay_system *system, const belay__survey *survey, belay__row *top,
                          const belay_tree_options *options);

/* Fills in the states and numbers of `info` from a locked cell that holds an actor. */
void belay__cell_describe(const belay__cell *cell, uint64_t now_ns, belay_actor_info *info);

static inline belay__row *belay__row_child(const belay__survey *survey, const belay__row *row)
{
    return row->first_child == BELAY__NO_CELL ? NULL : &survey->rows[row->first_child];
}

static inline belay__row *belay__row_next(const belay__survey *survey, const belay__row *row)
{
    return row->next_sibling == BELAY__NO_CELL ? NULL : &survey->rows[row->next_sibling];
}

#endif
