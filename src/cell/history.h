/* What a system remembers of its failures, and its counters. observe/history.h and
 * observe/published.h keep them. */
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

enum { BELAY__METRIC_SETS_MAX = 6, BELAY__SET_METRICS_MAX = 12 };

/* A system's slot for one set. Slots are taken in order, and zero is a free one. */
typedef struct belay__published {
    _Atomic(const struct belay__metric_set *) set;
    _Atomic uint64_t sums[BELAY__SET_METRICS_MAX];
} belay__published;

#endif
