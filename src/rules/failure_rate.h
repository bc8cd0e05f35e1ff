/* How lately and how often an actor has failed, which is what tells a restart loop from bad luck.
 * Pure: time is an argument. The actor's owner writes; snapshots peek at the atomics. */
#ifndef BELAY_RULES_FAILURE_RATE_H
#define BELAY_RULES_FAILURE_RATE_H

#include "os/sync.h"

#include <belay/inspect.h>

#define BELAY__MINUTE_NS (60000 * BELAY__NS_PER_MS)

/* Zero is an actor that has never failed. */
typedef struct belay__pulse {
    _Atomic uint64_t failures;
    _Atomic uint64_t shaken_until_ns;
    _Atomic uint64_t looping_until_ns;
    uint64_t minute_ends_ns;
    uint64_t restarts; /* in that minute */
} belay__pulse;

static inline void belay__pulse_fail(belay__pulse *pulse, uint64_t now_ns)
{
    belay__poke(pulse->failures, belay__peek(pulse->failures) + 1);
    belay__poke(pulse->shaken_until_ns, belay__later(now_ns, BELAY__MINUTE_NS));
}

/* Counts a restart. True if it makes a loop, which is at most once in each minute. */
static inline bool belay__pulse_restart(belay__pulse *pulse, uint64_t now_ns)
{
    uint64_t minute_ends_ns = belay__later(now_ns, BELAY__MINUTE_NS);
    if (now_ns >= pulse->minute_ends_ns) {
        pulse->minute_ends_ns = minute_ends_ns;
        pulse->restarts = 0;
    }
    if (++pulse->restarts >= BELAY_LOOP_RESTARTS)
        belay__poke(pulse->looping_until_ns, minute_ends_ns);
    return pulse->restarts == BELAY_LOOP_RESTARTS;
}

#endif
