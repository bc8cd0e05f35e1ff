/* Checks and copies a program's own metrics. One bad line makes Prometheus drop a whole scrape, so
 * whatever would lead to one is refused at the start. */
#include "monitor/monitor.h"

#include "base/error.h"
#include "base/layout.h"

#include <stdlib.h>

enum { METRICS_MAX = 1000 };

static bool is_identifier(const char *text)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    return text && *text && !(*text >= '0' && *text <= '9') && strncmp(text, "__", 2) != 0 &&
           !text[strspn(text, letters)];
}

bool belay__metric_is_counter(const char *name)
{
    const char *last = strrchr(name, '_');
    return last && strcmp(last, "_total") == 0;
}

/* Says what is wrong with a metric, as "field: reason", or gives NULL. */
static const char *fault_of(const belay_metric *metric)
{
    if (!is_identifier(metric->name))
        return "name: must be letters, digits and '_', and not start with a digit or \"__\"";
    if (belay__metric_is_built_in(metric->name))
        return "name: is that of a built-in metric";
    if (metric->type != BELAY_GAUGE && metric->type != BELAY_COUNTER)
        return "type: must be BELAY_GAUGE or BELAY_COUNTER";
    if (belay__metric_is_counter(metric->name) != (metric->type == BELAY_COUNTER))
        return "name: must end in \"_total\" if the type is BELAY_COUNTER, and only then";
    if ((metric->label || metric->label_value) && !is_identifier(metric->label))
        return "label: must be letters, digits and '_', and not start with a digit or \"__\"";
    if (metric->label && !metric->label_value)
        return "label_value: is NULL";
    return metric->read ? NULL : "read: is NULL";
}

static bool can_share_name(const belay_metric *a, const belay_metric *b)
{
    return a->label && b->label && strcmp(a->label, b->label) == 0 &&
           strcmp(a->label_value, b->label_value) != 0;
}

/* Replaces the caller's string with a copy; false if that left NULL in place of one. */
static bool own(const char **text)
{
    return !*text || (*text = strdup(*text));
}

static belay_err add(belay_monitor *monitor, belay_metric metric)
{
    size_t count = monitor->metric_count, at = count;
    const char *fault = fault_of(&metric);
    for (size_t i = 0; i < count && !fault; i++) {
        if (strcmp(monitor->metrics[i].name, metric.name) != 0)
            continue;
        if (!can_share_name(&monitor->metrics[i], &metric))
            fault = "name: is shared, so it needs the same label with another value";
        at = i + 1;
    }
    if (fault)
        return belay__error(BELAY_EINVAL, "metrics[%zu].%s", count, fault);

    if (!metric.help || !*metric.help)
        metric.help = metric.name;
    const char **strings[] = {&metric.name, &metric.help, &metric.label, &metric.label_value};
    bool whole = true;
    for (size_t i = 0; i < sizeof strings / sizeof *strings; i++)
        whole &= own(strings[i]);
    memmove(&monitor->metrics[at + 1], &monitor->metrics[at], (count - at) * sizeof metric);
    monitor->metrics[at] = metric;
    monitor->metric_count++;
    return whole ? BELAY_OK : belay__no_memory();
}

belay_err belay__own_metrics_copy(belay_monitor *monitor, const belay_monitor_options *options,
                                  size_t size)
{
    size_t count = options->metric_count;
    if (count == 0)
        return BELAY_OK;
    if (!options->metrics || count > METRICS_MAX)
        return belay__error(BELAY_EINVAL, "metric_count: needs metrics, and may not exceed %d",
                            METRICS_MAX);
    monitor->metrics = calloc(count, sizeof *monitor->metrics);
    belay_err err = monitor->metrics ? BELAY_OK : belay__no_memory();
    for (size_t i = 0; i < count && !err; i++) {
        belay_metric metric;
        const char *theirs = (const char *)options->metrics + i * size;
        err = belay__layout_read(&metric, sizeof metric, theirs, size, "metrics");
        if (!err)
            err = add(monitor, metric);
    }
    return err;
}

void belay__own_metrics_free(belay_monitor *monitor)
{
    for (size_t i = 0; i < monitor->metric_count; i++) {
        const belay_metric *metric = &monitor->metrics[i];
        free((char *)metric->name);
        free((char *)metric->help);
        free((char *)metric->label);
        free((char *)metric->label_value);
    }
    free(monitor->metrics);
}
