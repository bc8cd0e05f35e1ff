/* Collects what happens in a replay, from any thread, and prints it step by step.
 * A child can act before its parent has learnt its ref, so entries hold refs, which become NAME.K
 * only when the step has settled. */
#ifndef TRACE_H
#define TRACE_H

#include "scenario.h"

#include <stdio.h>

typedef struct trace trace;

/* NULL if memory has run out. `scn` must outlive the trace. */
trace *trace_create(const scenario *scn);
void trace_destroy(trace *t);

/* Notes the next actor spawned under a node's name. */
void trace_spawned(trace *t, int node, belay_ref ref);

/* The saved ref of NAME.K, or nobody. */
belay_ref trace_ref(trace *t, scenario_target target);

/* The time of an event. The log arrives later than on_event does, so times give their order. */
uint64_t trace_now_ns(void);

/* Adds an event of `actor`. Unless `subject` is nobody, its name follows the first word. */
void trace_add(trace *t, uint64_t time_ns, belay_ref actor, belay_ref subject, const char *format,
               ...) BELAY_PRINTF(5);

/* Adds a dead letter of NAME.0. */
void trace_add_unaddressed(trace *t, int node, const char *words);

/* Makes the next trace_flush() fail. The first reason counts. */
void trace_fail(trace *t, const char *why);

/* Prints and forgets the events so far. */
bool trace_flush(trace *t, size_t step, FILE *out, scenario_error *error);

#endif
