/* Plays a scenario on a system of its own, through the public API. */
#ifndef REPLAY_H
#define REPLAY_H

#include "scenario.h"

#include <stdio.h>

typedef struct replay_options {
    uint64_t seed;       /* as in belay_config: zero means real threads */
    uint32_t threads;    /* as belay_config's `workers`, so with a seed they are simulated */
    bool isolate;        /* a process for each leaf; needs replay_isolation_start() */
    bool small_messages; /* of 16 bytes in place of 208; not with `isolate` */
    bool no_stop_hook;   /* but for nodes that `poke`; the trace then lacks that hook's lines */

    /* As in belay_config. It serves the runtime only, and may fail at any call. */
    void *(*allocate)(void *user, void *block, size_t size);
    void *user;
} replay_options;

/* Call it first in main(), in place of belay_isolation_start(). Isolated replays share one page of
 * counters, so run one at a time. */
bool replay_isolation_start(scenario_error *error);

/* Prints the trace to `out`. Whether or not it succeeds, the system is destroyed. */
bool replay(const scenario *scn, const replay_options *options, FILE *out, scenario_error *error);

#endif
