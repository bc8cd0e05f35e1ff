/* --monitor: Belay's monitor, with the tally as further metrics. */
#ifndef LOGS_METRICS_H
#define LOGS_METRICS_H

#include <belay/monitor.h>

#include "pipeline.h"

/* Returns NULL, having said why, if it cannot serve. */
belay_monitor *metrics_serve(belay_system *system, const options *o, tally *t);

/* NULL is ignored. */
void metrics_stop(belay_monitor *monitor);

#endif
