/* A read-only window on a running system, over HTTP. Link with libbelay-monitor.
 *
 *   /               the supervision tree, restart rates and failures, as one live page
 *   /metrics        for Prometheus
 *   /healthz        200 while the system runs, 503 once it has stopped
 *   /readyz         200 from when the tree has started until it drains or stops, otherwise 503
 *   /tree.json, /tree.txt, /tree.dot, /failures.json
 *
 * It shows names and failure texts, never the contents of messages, and has no authentication.
 * The rules at the top of belay.h hold here too.
 *
 * SPDX-License-Identifier: MIT */
#ifndef BELAY_MONITOR_H
#define BELAY_MONITOR_H

#include <belay.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct belay_monitor belay_monitor;

typedef enum belay_metric_type {
    BELAY_GAUGE,
    BELAY_COUNTER, /* never goes down; its name ends in "_total" */
} belay_metric_type;

/* One of the program's own numbers, served at /metrics and shown on the page. */
typedef struct belay_metric {
    const char *name; /* letters, digits and '_', not starting with a digit */
    const char *help; /* one sentence */
    belay_metric_type type;

    /* Optional. Metrics may share a name if they share this label and differ in its value. */
    const char *label;
    const char *label_value;

    /* Gives the present value. It runs on the monitor's thread while actors run, so it should read
     * an atomic, and it may call nothing that takes a belay_ctx. */
    double (*read)(void *user);
    void *user;
} belay_metric;

typedef struct belay_monitor_options {
    /* "PORT" or ":PORT" for 127.0.0.1, "HOST:PORT", or "[IPV6]:PORT". Port 0 picks a free one.
     * Default "127.0.0.1:0". */
    const char *address;

    /* So that no web site can reach it through a browser, it answers only requests whose Host is an
     * IP address, "localhost", the host in `address`, this machine's name if `address` is not a
     * loopback one, or one of these comma-separated names. */
    const char *hosts;

    const char *title; /* of the page; default: the program's name */

    const belay_metric *metrics;
    size_t metric_count;
} belay_monitor_options;

/* In a belay_monitor_options' initializer: takes the metrics from an array. */
#define BELAY_METRICS(array) .metrics = (array), .metric_count = sizeof(array) / sizeof((array)[0])

/* The sizes of the option structs, as in BELAY_LAYOUT. */
#define BELAY_MONITOR_LAYOUT (sizeof(belay_monitor_options) | sizeof(belay_metric) << 16)
BELAY_API belay_err belay_monitor_start_sized(uint64_t layout, belay_system *system,
                                              const belay_monitor_options *options,
                                              belay_monitor **monitor);

/* Serves `system` on a thread of its own, so call it after belay_isolation_start(). It is listening
 * when the call returns. `options` may be NULL, and is copied with its strings and metrics.
 * Errors: BELAY_ESYSTEM if the host is unknown or the port is taken. */
static inline belay_err belay_monitor_start(belay_system *system,
                                            const belay_monitor_options *options,
                                            belay_monitor **monitor)
{
    return belay_monitor_start_sized(BELAY_MONITOR_LAYOUT, system, options, monitor);
}

/* The port that it listens on. */
BELAY_API uint16_t belay_monitor_port(const belay_monitor *monitor);

/* The page's address, such as "http://127.0.0.1:9464/". Valid until the monitor stops. */
BELAY_API const char *belay_monitor_url(const belay_monitor *monitor);

/* Closes the port and frees the monitor; no `read` runs after it returns. Call it before
 * belay_system_destroy(), and not from a `read`. NULL is ignored. */
BELAY_API void belay_monitor_stop(belay_monitor *monitor);

#ifdef __cplusplus
}
#endif

#endif
