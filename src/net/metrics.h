/* What libbelay-net publishes for the monitor. */
#ifndef BELAY_NET_METRICS_H
#define BELAY_NET_METRICS_H

#include "net/stream.h"

/* Call these when a stream has got its settings, and when it is destroyed. */
void belay__net_count_opened(belay_system *system, const belay__stream_settings *settings);
void belay__net_count_closed(belay_system *system, const belay__stream_settings *settings);

/* A listener has to leave further clients waiting. */
void belay__net_count_accept_pause(belay_system *system);

/* Makes the metrics appear before the first connection. */
void belay__net_publish_metrics(belay_system *system);

#endif
