/* The actor that plays every node of a scenario. */
#ifndef COUNTER_H
#define COUNTER_H

#include "trace.h"

#include <stdatomic.h>

/* What the counters of one replay share. */
typedef struct counter_setup {
    const scenario *scn;
    trace *trace;
    bool isolate;        /* leaves get a process each */
    bool small_messages; /* this and the next: as in replay_options */
    bool no_stop_hook;
    atomic_uint *starts; /* attempts per node; in shared memory if `isolate` */
} counter_setup;

/* Spawns those children of `parent` (which may be SCENARIO_NOBODY) that do not exist. */
void counter_spawn_children(belay_ctx *ctx, const counter_setup *setup, int parent);

/* Sends a message of the scenario. `subject` is whom it asks to watch or unwatch. With small
 * messages, `words` must last as long as the scenario. */
belay_err counter_send(belay_ctx *ctx, const counter_setup *setup, belay_ref to, const char *words,
                       belay_ref subject);

/* Whether `words` is a message for the runtime, whose dead letters are not traced. */
bool counter_is_signal(const char *words);

/* For belay_config: they turn the counters' log and the runtime's events into the trace. */
void counter_trace_log(trace *t, const char *text);
void counter_trace_event(trace *t, const belay_event *event);

#endif
