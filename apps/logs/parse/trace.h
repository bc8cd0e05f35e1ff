/* The shapes of stack traces: which lines belong to the record before them. */
#ifndef LOGS_TRACE_H
#define LOGS_TRACE_H

#include "level.h"

/* Whether `line` carries on the record whose state is in `join`, which is then advanced. */
bool logs_trace_continues(logs_join *join, logs_text line);

/* Sets `join` for a record that starts with `line`. Leaves its container state alone. `timed` says
 * that the line starts with a timestamp in the user's format. */
void logs_trace_start(logs_join *join, logs_text line, bool timed);

/* The start of `record` that has its time and level: the first line, or the first two for
 * java.util.logging. */
logs_text logs_trace_header(logs_text record);

/* Whether `name` is an exception's, such as java.io.IOException or KeyError. */
bool logs_trace_is_exception(logs_text name);

/* The level of a line that opens a runtime's report of a crash; otherwise none. */
logs_level logs_trace_crash_level(logs_text line);

#endif
