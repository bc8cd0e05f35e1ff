/* Restarting or stopping several children for one failure. All of it acts for the running parent.
 *
 * A group is the children from `first` to the youngest. Without an order, each is simply told. In
 * order, each becomes a member: it gets its directive at once, with BELAY__DIRECTIVE_DELAY_END and
 * BELAY__DIRECTIVE_DELAY_START. A cursor then goes from the youngest child to the oldest, lifting
 * the first delay, and back again, lifting the second. At each member it waits for a confirmation,
 * or for its death. A member goes on with its mail until its turn to end comes.
 *
 * A failure that is decided meanwhile adds only those who are not members yet, so siblings that
 * fail together share one restart. A group without an order restarts once for each failure, as in
 * Akka, but only a few times in a row if the restarts overlap. Then it too uses the cursor. */
#ifndef BELAY_SUPERVISE_GROUP_H
#define BELAY_SUPERVISE_GROUP_H

#include "cell/system.h"

/* The children that a verdict is for, apart from the one that failed. */
typedef struct belay__group_walk {
    belay__cell *first;
    bool is_ordered;
    bool skips_members;  /* they are restarting already */
    bool ends_at_member; /* all that are younger than a member are members */
} belay__group_walk;

static inline bool belay__group_is_busy(const belay__cell *parent)
{
    return parent->extra && parent->extra->supervision.group.phase != BELAY__GROUP_IDLE;
}

/* Plans a restart, or else a stop, of `first` and all younger children. */
belay__group_walk belay__group_plan(belay__runner *r, belay__cell *first, bool restarts);

/* The child of the walk that follows `child`, or the first one if that is NULL; NULL at the end. */
belay__cell *belay__group_next(belay__runner *r, const belay__group_walk *walk, belay__cell *child);

/* Gives `verdict` to `failed`, and its bare restart or stop to the others of the walk. */
void belay__group_direct(belay__runner *r, const belay__group_walk *walk, belay__cell *failed,
                         const belay__directive *verdict);

/* Moves the cursor of a busy group as far as it can go. While the parent is not active, this sets
 * BELAY__IS_POSTPONING instead. */
void belay__group_advance(belay__runner *r);

/* Takes the cursor of a busy group off a child that is about to be unlinked. */
void belay__group_lose(belay__runner *r, const belay__cell *child);

/* Gives up any order, because every child is about to be told to stop. */
void belay__group_cancel(belay__runner *r);

#endif
