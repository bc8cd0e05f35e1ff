/* How lately and how often an actor has failed, which is what tells a restart loop from bad luck.
 * Pure: time is an argument. The actor's owner writes; snapshots peek at the atomics. */
#ifndef BELAY_RULES_FAILURE_RATE_H
#define BELAY_RULES_FAILURE_RATE_H

#include "os/sync.h"

#include <belay/inspect.h>

#define BELAY__MINUTE_NS (60000 * BELAY__NS_PER_MS)

/* Zero is an actor that has never failed. */
typedef struct belay__failure_rate {
    _Atomic uint64_t failures;
    _Atomic uint64_t recent_until_ns;
    _Atomic uint64_t looping_until_ns;
    uint64_t minute_ends_ns;
    uint64_t restarts; /* in that minute */
} belay__failure_rate;

static inline void belay__failure_rate_fail(belay__failure_rate *failure_rate, uint64_t now_ns)
{
    belay__store_relaxed(failure_rate->failures, belay__load_relaxed(failure_rate->failures) + 1);
    belay__store_relaxed(failure_rate->recent_until_ns, belay__later(now_ns, BELAY__MINUTE_NS));
}

/* Counts a restart. True if it makes a loop, which is at most once in each minute. */
static inline bool belay__failure_rate_restart(belay__failure_rate *failure_rate, uint64_t now_ns)
{
    uint64_t minute_ends_ns = belay__later(now_ns, BELAY__MINUTE_NS);
    if (now_ns >= failure_rate->minute_ends_ns) {
        failure_rate->minute_ends_ns = minute_ends_ns;
        failure_rate->restarts = 0;
    }
    if (++failure_rate->restarts >= BELAY_LOOP_RESTARTS)
        belay__store_relaxed(failure_rate->looping_until_ns, minute_ends_ns);
    return failure_rate->restarts == BELAY_LOOP_RESTARTS;
}

#endif
