/* /metrics, in the text format of Prometheus. No label has more values than the history or the
 * sampler keeps, however many actors and kinds there are. */
#include "monitor/monitor.h"

#include "base/escape.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define BUILT_IN(X)                                                                                \
    X(ACTORS, "belay_actors", GAUGE, "Living actors, by health.")                                  \
    X(MESSAGES, "belay_mailbox_messages", GAUGE, "Messages that wait in all mailboxes.")           \
    X(MESSAGES_MAX, "belay_mailbox_messages_max", GAUGE, "Messages in the longest mailbox.")       \
    X(BYTES, "belay_mailbox_bytes", GAUGE, "Bytes that wait in all mailboxes.")                    \
    X(RESTARTS, "belay_restarts_total", COUNTER, "Restarts and replacements of actors.")           \
    X(LOOPS, "belay_restart_loops_total", COUNTER,                                                 \
      "Minutes in which an actor restarted unusually often.")                                      \
    X(SPENT, "belay_budgets_spent_total", COUNTER, "Failures that met a spent restart budget.")    \
    X(DECISIONS, "belay_decisions_total", COUNTER, "Decisions of supervisors.")                    \
    X(FAILURES, "belay_failures_total", COUNTER, "Failures, by kind.")                             \
    X(ACTOR_FAILURES, "belay_actor_failures_total", COUNTER, "Failures, by actor.")                \
    X(ACTOR_RESTARTS, "belay_actor_restarts_total", COUNTER,                                       \
      "Failures that ended in a restart, by the actor that failed first.")                         \
    X(DEAD_LETTERS, "belay_dead_letters_total", COUNTER, "Messages accepted but never handled.")   \
    X(REFUSALS, "belay_refusals_total", COUNTER, "Sends that a full mailbox refused.")             \
    X(LOG_DROPS, "belay_log_entries_dropped_total", COUNTER, "Log entries that were left out.")

#define AS_INDEX(index, name, type, help) index,
#define AS_METRIC(index, name, type, help) {name, help, BELAY_##type, .label = NULL},
typedef enum built_in { BUILT_IN(AS_INDEX) BUILT_IN_COUNT } built_in;
static const belay_metric built_ins[] = {BUILT_IN(AS_METRIC)};

bool belay__metric_is_built_in(const char *name)
{
    for (size_t i = 0; i < BUILT_IN_COUNT; i++)
        if (strcmp(built_ins[i].name, name) == 0)
            return true;
    return false;
}

static void write_head(FILE *out, const belay_metric *metric)
{
    fprintf(out, "# HELP %s ", metric->name);
    belay__escape(out, metric->help, BELAY__IN_HELP);
    fprintf(out, "\n# TYPE %s %s\n", metric->name,
            metric->type == BELAY_COUNTER ? "counter" : "gauge");
}

static void write_series(FILE *out, const char *name, const char *label, const char *label_value)
{
    fputs(name, out);
    if (!label)
        return;
    fprintf(out, "{%s=\"", label);
    belay__escape(out, label_value, BELAY__IN_LABEL);
    fputs("\"}", out);
}

static void write_count(FILE *out, built_in which, const char *label, const char *label_value,
                        uint64_t count)
{
    write_series(out, built_ins[which].name, label, label_value);
    fprintf(out, " %" PRIu64 "\n", count);
}

static void write_single(FILE *out, built_in which, uint64_t count)
{
    write_head(out, &built_ins[which]);
    write_count(out, which, NULL, NULL, count);
}

static void write_tree(FILE *out, const belay_tree *tree)
{
    write_head(out, &built_ins[ACTORS]);
    for (belay_health health = BELAY_HEALTH_OK; health <= BELAY_HEALTH_STUCK; health++)
        write_count(out, ACTORS, "health", belay_health_name(health), tree->health_counts[health]);
    write_single(out, MESSAGES, tree->mailbox_messages);
    write_single(out, MESSAGES_MAX, tree->mailbox_messages_max);
    write_single(out, BYTES, tree->mailbox_bytes);
}

static void write_counters(FILE *out, const belay_counters *counters)
{
    write_single(out, RESTARTS, counters->restarts);
    write_single(out, LOOPS, counters->restart_loops);
    write_single(out, SPENT, counters->budgets_spent);
    write_single(out, DEAD_LETTERS, counters->dead_letters);
    write_single(out, REFUSALS, counters->refusals);
    write_single(out, LOG_DROPS, counters->log_entries_dropped);

    write_head(out, &built_ins[DECISIONS]);
    for (belay_decision decision = BELAY_RESUME; decision <= BELAY_REPLACE; decision++)
        write_count(out, DECISIONS, "decision", belay_decision_name(decision),
                    counters->decisions[decision]);
}

static void write_tallies(FILE *out, built_in which, const char *label, const belay_tally *tally)
{
    write_head(out, &built_ins[which]);
    for (; tally; tally = tally->next)
        write_count(out, which, label, tally->name ? tally->name : "(all others)",
                    which == ACTOR_RESTARTS ? tally->restarts : tally->failures);
}

static void write_number(FILE *out, double value)
{
    if (isnan(value)) {
        fputs(" NaN\n", out);
    } else if (isinf(value)) {
        fputs(value > 0 ? " +Inf\n" : " -Inf\n", out);
    } else {
        fprintf(out, " %.17g\n", value);
    }
}

static void write_own(FILE *out, const belay_metric *metrics, size_t count)
{
    for (const belay_metric *metric = metrics; count-- > 0; metric++) {
        if (metric == metrics || strcmp(metric->name, metric[-1].name) != 0)
            write_head(out, metric);
        write_series(out, metric->name, metric->label, metric->label_value);
        write_number(out, metric->read(metric->user));
    }
}

/* Writes the head of a metric whose name is not reserved. False if the program has a metric of that
 * name, which then takes its place. */
static bool begin_unreserved(const belay__visit *visit, const char *name, const char *help)
{
    for (size_t i = 0; i < visit->monitor->metric_count; i++)
        if (strcmp(visit->monitor->metrics[i].name, name) == 0)
            return false;
    belay_metric_type type = belay__metric_is_counter(name) ? BELAY_COUNTER : BELAY_GAUGE;
    write_head(visit->out, &(belay_metric){name, help, type, .label = NULL});
    return true;
}

static void write_unreserved(const belay__visit *visit, const char *name, const char *help,
                             double value)
{
    if (!begin_unreserved(visit, name, help))
        return;
    write_series(visit->out, name, NULL, NULL);
    write_number(visit->out, value);
}

static void write_breakers(const belay__visit *visit, const belay_tree *tree)
{
    const char *name = "belay_breakers";
    if (!begin_unreserved(visit, name, "Circuit breakers of pools, by state."))
        return;
    for (belay_breaker state = BELAY_BREAKER_CLOSED; state <= BELAY_BREAKER_HALF_OPEN; state++) {
        write_series(visit->out, name, "state", belay_breaker_name(state));
        write_number(visit->out, (double)tree->breaker_counts[state]);
    }
}

static void write_top_paths(const belay__visit *visit, const char *name, const char *help,
                            belay__top_paths top)
{
    if (!begin_unreserved(visit, name, help))
        return;
    for (size_t i = 0; i < top.count; i++) {
        write_series(visit->out, name, "actor", top.of[i].path);
        write_number(visit->out, top.of[i].value);
    }
}

static void write_load(const belay__visit *visit)
{
    const belay__sampler *sampler = &visit->monitor->sampler;
    write_unreserved(visit, "belay_workers", "Threads that the actors share.",
                     visit->monitor->system->config.workers);
    write_unreserved(visit, "belay_workers_busy_seconds_total",
                     "The time for which they ran actors, by sampling.",
                     (double)sampler->workers_busy_ns / 1e9);
    write_top_paths(visit, "belay_actor_busy_threads",
                    "Threads that the busiest actors recently kept busy, by sampling.",
                    belay__sampler_busiest(sampler));
    write_top_paths(visit, "belay_actor_mail_wait_seconds",
                    "The longest recent waits of mail, by sampling.",
                    belay__sampler_longest_waits(sampler));
}

static void write_published(const belay__visit *visit)
{
    uint64_t values[BELAY__SET_METRICS_MAX];
    const belay__metric_set *set;
    for (size_t slot = 0; (set = belay__metrics_read(visit->monitor->system, slot, values)); slot++)
        for (size_t i = 0; i < BELAY__SET_METRICS_MAX && set->metrics[i].name; i++)
            write_unreserved(visit, set->metrics[i].name, set->metrics[i].help,
                             belay__published_value(&set->metrics[i], values[i]));
}

belay_err belay__write_metrics(const belay__visit *visit)
{
    const belay_monitor *monitor = visit->monitor;
    const belay__kept_tree *kept;
    const belay_history *history;
    belay_counters counters;
    belay_err err = belay__monitor_tree(visit, &kept);
    if (!err)
        err = belay_inspect_counters(monitor->system, &counters);
    if (!err)
        err = belay_inspect_history(monitor->system, 0, &history);
    if (err)
        return err;

    write_tree(visit->out, kept->tree);
    write_counters(visit->out, &counters);
    write_tallies(visit->out, FAILURES, "kind", history->kinds);
    write_tallies(visit->out, ACTOR_FAILURES, "actor", history->actors);
    write_tallies(visit->out, ACTOR_RESTARTS, "actor", history->actors);
    write_breakers(visit, kept->tree);
    write_load(visit);
    write_published(visit);
    write_own(visit->out, monitor->metrics, monitor->metric_count);
    belay_inspect_free(history);
    return BELAY_OK;
}
