/* belay-logs: stores every line of log files in SQL, exactly once. tree.c is the place to start. */
#include "metrics.h"
#include "report.h"

#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { PROGRESS_MS = 200, MONITOR_RETRY_MS = 1000 };

static const belay_rule give_up[] = {{.decision = BELAY_ESCALATE}};

static void prepare_process(void)
{
    /* A closed pipe or a file size limit is an error to report, not a reason to die. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
#ifdef M_ARENA_MAX
    /* Left to itself, glibc keeps freed batches in an arena for each thread, which adds half again
     * to the memory in use. Blocks of a batch's size go back to the system instead. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, MIB);
    mallopt(M_TRIM_THRESHOLD, 2 * MIB);
#endif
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

/* Returns the exit status, or EXIT_SUCCESS to go on. A service may start before its address exists,
 * and storing lines matters more than the monitor, so with --follow that is no reason to stop. */
static int start_monitor(belay_system *system, const options *o, counters *t,
                         belay_monitor **monitor)
{
    const char *why;
    belay_err err = o->monitor ? metrics_serve(system, o, t, monitor, &why) : BELAY_OK;
    if (!err)
        return EXIT_SUCCESS;
    if (err == BELAY_ESYSTEM && o->follow) {
        fprintf(stderr, "belay-logs: warning: --monitor: %s; trying again each second\n", why);
        return EXIT_SUCCESS;
    }
    fprintf(stderr, "belay-logs: --monitor: %s\n", why);
    return err == BELAY_ESYSTEM ? EXIT_BROKEN : EXIT_USAGE;
}

/* Waits for the actors to end. Meanwhile it draws the progress bar, and retries the monitor. */
static belay_err await_end(belay_system *system, const options *o, counters *t,
                           belay_monitor **monitor)
{
    bool shows_progress = isatty(STDERR_FILENO) && !o->quiet;
    for (;;) {
        bool lacks_monitor = o->monitor && !*monitor;
        uint64_t wait_ms = shows_progress  ? PROGRESS_MS
                           : lacks_monitor ? MONITOR_RETRY_MS
                                           : BELAY_FOREVER;
        belay_err err = belay_system_wait(system, wait_ms);
        if (err != BELAY_ETIMEOUT)
            return err;
        const char *why;
        if (lacks_monitor)
            metrics_serve(system, o, t, monitor, &why);
        if (shows_progress)
            report_progress(t);
    }
}

static int run(belay_system *system, const options *o, counters *t, belay_monitor **monitor)
{
    belay_ctx *ctx;
    stage_args w = {.options = o, .counters = t};
    if (belay_ctx_open(system, &ctx) != BELAY_OK ||
        belay_spawn(ctx, &pipeline_props, "logs", &w, sizeof w, NULL) != BELAY_OK)
        return cannot_start();

    uint64_t start_ns = belay_now_ns(ctx);
    belay_err err = await_end(system, o, t, monitor);
    double seconds = (double)(belay_now_ns(ctx) - start_ns) / 1e9;
    return report_summary(o, t, seconds, err == BELAY_EFAILED ? belay_last_cause() : NULL);
}

int main(int argc, char **argv)
{
    /* Static, and set before the fork server starts, so that isolated actors have them too. */
    static options o;
    static counters t;
    options_parse(&o, argc, argv);
    prepare_process();
    const char *obstacle = start_isolation();
    if (obstacle)
        fprintf(stderr, "belay-logs: warning: parsing is not isolated: %s\n", obstacle);

    const belay_config config = {
        .workers = 1, /* The stages that do the work have threads and processes of their own. */
        .strategy = &(belay_strategy){BELAY_RULES(give_up)},
        .on_log = report_entry,
        .log_level = o.quiet ? BELAY_WARN : BELAY_INFO,
    };
    belay_system *system;
    if (belay_system_create(&config, &system) != BELAY_OK)
        return cannot_start();
    belay_monitor *monitor = NULL;
    int status = start_monitor(system, &o, &t, &monitor);
    if (status == EXIT_SUCCESS)
        status = run(system, &o, &t, &monitor);
    metrics_stop(monitor);
    belay_system_destroy(system);
    return status;
}
