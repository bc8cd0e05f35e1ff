/* What libbelay-store publishes for the monitor: the figures of belay_store_read_stats(), and
 * those of the cluster if the store is a node. */
#ifndef BELAY_STORE_METRICS_H
#define BELAY_STORE_METRICS_H

#include <belay.h>

/* For a system whose store is installed. */
void belay__store_publish_metrics(belay_system *system);

#endif
