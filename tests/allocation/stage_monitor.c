/* For example-monitor: each document is fetched, and then the program is interrupted. */
#include "client.h"
#include "sweep.h"

#include <belay/monitor.h>

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static belay_monitor *living;

WRAP(belay_err, belay_monitor_start_sized, uint64_t layout, belay_system *system,
     const belay_monitor_options *options, belay_monitor **monitor)
{
    belay_err err = REAL(belay_monitor_start_sized)(layout, system, options, monitor);
    living = err ? NULL : *monitor;
    return err;
}

WRAP(void, belay_monitor_stop, belay_monitor *monitor)
{
    living = NULL;
    REAL(belay_monitor_stop)(monitor);
}

void stage_visit(void)
{
    static const char *const paths[] = {
        "metrics",  "healthz",       "tree.json",    "tree.txt",
        "tree.dot", "failures.json", "failures.txt", "stats.json",
    };
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        char request[128];
        snprintf(request, sizeof request, "GET /%s HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n", paths[i]);
        int fd = client_open(belay_monitor_port(living), request);
        client_await(fd);
        close(fd);
    }
    raise(SIGINT);
}

void stage_close(void)
{
    __wrap_belay_monitor_stop(living);
}
