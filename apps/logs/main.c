/* belay-logs: stores every line of log files in SQL, exactly once. tree.c is the place to start. */
#include "metrics.h"
#include "report.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum { PROGRESS_MS = 200 };

static const belay_rule give_up[] = {{.decision = BELAY_ESCALATE}};

static void prepare_process(void)
{
    /* A closed pipe or a file size limit is an error to report, not a reason to die. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* Each followed file stays open, if it can. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static int cannot_start(void)
{
    fprintf(stderr, "belay-logs: cannot start: %s\n", belay_last_error());
    return EXIT_BROKEN;
}

static int run(belay_system *system, const options *o, tally *t)
{
    belay_ctx *ctx;
    wiring w = {.options = o, .tally = t};
    if (belay_ctx_open(system, &ctx) != BELAY_OK ||
        belay_spawn(ctx, &pipeline_props, "logs", &w, sizeof w, NULL) != BELAY_OK)
        return cannot_start();

    uint64_t start_ns = belay_now_ns(ctx);
    bool shows_progress = isatty(STDERR_FILENO) && !o->quiet;
    belay_err err;
    uint64_t wait_ms = shows_progress ? PROGRESS_MS : BELAY_FOREVER;
    while ((err = belay_system_wait(system, wait_ms)) == BELAY_ETIMEOUT)
        report_progress(t);
    double seconds = (double)(belay_now_ns(ctx) - start_ns) / 1e9;
    return report_summary(o, t, seconds, err == BELAY_EFAILED ? belay_last_cause() : NULL);
}

int main(int argc, char **argv)
{
    /* Static, and set before the fork server starts, so that isolated actors have them too. */
    static options o;
    static tally t;
    options_parse(&o, argc, argv);
    prepare_process();
    if (!can_isolate())
        fputs("belay-logs: warning: under this limit on file size, parsing is not isolated\n",
              stderr);
    else if (belay_isolation_start() != BELAY_OK)
        return cannot_start();

    const belay_config config = {
        .workers = 1, /* The stages that do the work have threads and processes of their own. */
        .strategy = &(belay_strategy){BELAY_RULES(give_up)},
        .user = &t,
        .on_event = report_event,
        .on_log = report_entry,
        .log_level = o.quiet ? BELAY_WARN : BELAY_INFO,
    };
    belay_system *system;
    if (belay_system_create(&config, &system) != BELAY_OK)
        return cannot_start();
    belay_monitor *monitor = o.monitor ? metrics_serve(system, &o, &t) : NULL;
    int status = o.monitor && !monitor ? EXIT_USAGE : run(system, &o, &t);
    metrics_stop(monitor);
    belay_system_destroy(system);
    return status;
}
