#include "metrics.h"

#include "report.h"

#include <stdio.h>

#ifdef LOGS_MONITOR

static double read_count(void *count)
{
    return (double)*(_Atomic uint64_t *)count;
}

static double read_bytes_behind(void *t)
{
    return (double)report_bytes_behind(t);
}

static belay_metric counter(const char *name, const char *help, _Atomic uint64_t *count)
{
    return (belay_metric){.name = name,
                          .help = help,
                          .type = BELAY_COUNTER,
                          .read = read_count,
                          .user = (void *)count};
}

belay_err metrics_serve(belay_system *system, const options *o, counters *t,
                        belay_monitor **monitor, const char **why)
{
    const belay_metric metrics[] = {
        counter("belay_logs_lines_stored_total", "Rows stored in logs.", &t->stored),
        counter("belay_logs_rejects_total", "Records stored in rejects.", &t->rejected),
        counter("belay_logs_failed_files_total", "Files not read to the end.", &t->failed_files),
        {.name = "belay_logs_bytes_behind",
         .help = "Bytes of log files that are not in a database yet.",
         .read = read_bytes_behind,
         .user = t},
    };
    belay_monitor_options settings = {
        .address = o->monitor, .hosts = o->monitor_hosts, BELAY_METRICS(metrics)};
    belay_err err = belay_monitor_start(system, &settings, monitor);
    if (err)
        *why = belay_last_error();
    else if (!o->quiet)
        fprintf(stderr, "belay-logs: monitor at %s\n", belay_monitor_url(*monitor));
    return err;
}

void metrics_stop(belay_monitor *monitor)
{
    belay_monitor_stop(monitor);
}

#else

belay_err metrics_serve(belay_system *system, const options *o, counters *t,
                        belay_monitor **monitor, const char **why)
{
    (void)system;
    (void)o;
    (void)t;
    (void)monitor;
    *why = "this build lacks it, as libmicrohttpd was missing";
    return BELAY_EINVAL;
}

void metrics_stop(belay_monitor *monitor)
{
    (void)monitor;
}

#endif
