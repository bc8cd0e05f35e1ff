/* --monitor: the supervision tree and the tool's counters, over HTTP. */
#ifndef LOGS_METRICS_H
#define LOGS_METRICS_H

#include <belay/monitor.h>

#include "pipeline.h"

/* Starts the monitor, and prints its address.
 * Errors: BELAY_ESYSTEM if the address cannot be had now, which may pass; another code if it never
 * can. `why` is then set to a text that is valid until the next call of the library. */
belay_err metrics_serve(belay_system *system, const options *o, counters *t,
                        belay_monitor **monitor, const char **why);

/* NULL is ignored. */
void metrics_stop(belay_monitor *monitor);

#endif
