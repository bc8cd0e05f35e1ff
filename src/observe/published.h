/* How an optional library publishes counters and gauges on a system. The monitor lists them without
 * linking to the library. Publishing takes no lock and no memory, and lasts as long as the system.
 */
#ifndef BELAY_OBSERVE_PUBLISHED_H
#define BELAY_OBSERVE_PUBLISHED_H

#include "cell/system.h"

typedef struct belay__metric_info {
    /* As Prometheus has it. It ends in "_total" for a counter, and names the unit before that. */
    const char *name;
    const char *help;
    const char *title; /* on the monitor's page; NULL leaves it off the page */
    /* The name of another counter of the set. The page then shows the recent ratio of the two. */
    const char *per;
    bool is_ns;      /* it is counted in nanoseconds, and shown in seconds */
    bool is_trouble; /* unless it is zero */
} belay__metric_info;

/* One library's metrics. It is a constant, whose address identifies it. */
typedef struct belay__metric_set {
    belay__metric_info metrics[BELAY__SET_METRICS_MAX]; /* up to the first without a name */
    /* Gives the present values, on any thread and under no lock. With NULL, the values are the sums
     * of belay__metric_add. */
    void (*read)(belay_system *system, uint64_t *values);
} belay__metric_set;

/* Publishes the set, unless it is published already. */
BELAY_API belay__published *belay__metrics_publish(belay_system *system,
                                                   const belay__metric_set *set);

/* Publishes the set, and changes one of its values. Threads contend for it, so it is not for each
 * message. */
static inline void belay__metric_add(belay_system *system, const belay__metric_set *set,
                                     unsigned index, int change)
{
    /* Relaxed: a count carries no other data. */
    atomic_fetch_add_explicit(&belay__metrics_publish(system, set)->sums[index], (uint64_t)change,
                              memory_order_relaxed);
}

/* The set in this slot, with its present values; NULL past the last. */
BELAY_API const belay__metric_set *belay__metrics_read(belay_system *system, size_t slot,
                                                       uint64_t values[BELAY__SET_METRICS_MAX]);

#endif
