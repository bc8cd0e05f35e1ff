/* See metrics.h. */
#include "net/metrics.h"

#include "observe/published.h"

enum { CONNECTIONS, ACCEPTED, DIALED, ACCEPT_PAUSES };

static const belay__metric_set net_metrics = {
    .metrics = {
        [CONNECTIONS] = {"belay_net_connections", "Connections that are opening, open or closing.",
                         .title = "Connections"},
        [ACCEPTED] = {"belay_net_accepted_total", "Connections that listeners have accepted.",
                      .title = "Accepted"},
        [DIALED] = {"belay_net_dialed_total", "Attempts to connect.", .title = NULL},
        [ACCEPT_PAUSES] = {"belay_net_accept_pauses_total",
                           "Times that a listener was at its limit, or lacked descriptors or "
                           "memory.",
                           .title = NULL},
    }};

static bool is_connection(const belay__stream_settings *settings)
{
    return settings->role == BELAY__ACCEPTED ||
           (settings->role == BELAY__DIALED && !settings->datagrams);
}

void belay__net_count_opened(belay_system *system, const belay__stream_settings *settings)
{
    if (!is_connection(settings))
        return;
    belay__metric_add(system, &net_metrics, CONNECTIONS, 1);
    belay__metric_add(system, &net_metrics, settings->role == BELAY__DIALED ? DIALED : ACCEPTED, 1);
}

void belay__net_count_closed(belay_system *system, const belay__stream_settings *settings)
{
    if (is_connection(settings))
        belay__metric_add(system, &net_metrics, CONNECTIONS, -1);
}

void belay__net_count_accept_pause(belay_system *system)
{
    belay__metric_add(system, &net_metrics, ACCEPT_PAUSES, 1);
}

void belay__net_publish_metrics(belay_system *system)
{
    belay__metrics_publish(system, &net_metrics);
}
