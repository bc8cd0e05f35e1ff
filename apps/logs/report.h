/* What people see on standard error: log entries, a progress bar, and the closing summary. */
#ifndef LOGS_REPORT_H
#define LOGS_REPORT_H

#include "pipeline.h"

/* For belay_config. */
void report_entry(void *user, belay_level level, const char *path, const char *text);

/* Draws the bar over the last one. For a terminal only. */
void report_progress(const counters *t);

/* Prints the summary, and returns the exit status. `cause` is NULL unless the tree gave up. */
int report_summary(const options *o, const counters *t, double seconds, const belay_failure *cause);

/* Bytes that exist, and are not in a database yet. */
uint64_t report_bytes_behind(const counters *t);

#endif
