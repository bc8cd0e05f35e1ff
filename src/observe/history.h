/* What a system remembers of its failures, and its counters. belay/inspect.h says what is kept.
 *
 * Recording is on the path of every failure: it takes one lock, formats nothing, reads no clock,
 * and allocates only for a new group. Without memory a failure is still counted. A zeroed history
 * is empty, so a system that never fails pays nothing. */
#ifndef BELAY_OBSERVE_HISTORY_H
#define BELAY_OBSERVE_HISTORY_H


#include "os/sync.h"

typedef struct belay__failure_table belay__failure_table;
typedef struct belay__incident belay__incident;

typedef struct belay__counts {
    uint64_t failures;
    uint64_t restarts;
} belay__counts;

typedef struct belay__history {
    _Atomic uint64_t restarts, restart_loops, dead_letters, refusals;

    /* Under the lock, which is taken last and calls nothing. */
    belay__lock lock;
    uint64_t failures, budgets_spent;
    uint64_t decisions[BELAY_REPLACE + 1];
    belay__counts other_kinds, other_actors; /* of names that a full table has no room for */
    belay__failure_table *table;
} belay__history;

/* Notes an incident that has concluded. `ending` is NULL or a string constant. */
void belay__history_record(belay_system *system, belay__incident *incident, const char *ending);

void belay__history_free(belay_system *system);

/* Copies `path`, with the number of each unnamed actor replaced by '*'. Returns the length. */
BELAY_API size_t belay__path_generalise(char *to, const char *path);

#endif
