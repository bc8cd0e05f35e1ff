/* What a system remembers of its failures, and its counters. observe/history.h keeps it. */
#ifndef BELAY_CELL_HISTORY_H
#define BELAY_CELL_HISTORY_H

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

#endif
