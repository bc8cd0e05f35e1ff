/* The JSON documents. docs/monitoring.md lists their fields. */
#include "monitor/monitor.h"

#include "base/error.h"
#include "base/escape.h"
#include "os/thread.h"

#include <json.h>
#include <math.h>
#include <stdlib.h>

/* Lack of memory is noted, not returned, so that building reads as the document does. */
typedef struct document {
    json_object *root;
    bool incomplete;
    int64_t origin_ms; /* the Unix time at which the system's clock showed 0 */
} document;

/* Gives `value` to the object `to`, or with no key to the array `to`. Returns it, or NULL. */
static json_object *put(document *doc, json_object *to, const char *key, json_object *value)
{
    if (to && value &&
        (key ? json_object_object_add(to, key, value) : json_object_array_add(to, value)) == 0)
        return value;
    json_object_put(value);
    doc->incomplete = true;
    return NULL;
}

static void put_null(document *doc, json_object *to, const char *key)
{
    if (!to || json_object_object_add(to, key, NULL) != 0)
        doc->incomplete = true;
}

static void put_count(document *doc, json_object *to, const char *key, uint64_t count)
{
    put(doc, to, key, json_object_new_uint64(count));
}

static void put_count_if(document *doc, json_object *to, const char *key, bool known,
                         uint64_t count)
{
    if (known)
        put_count(doc, to, key, count);
    else
        put_null(doc, to, key);
}

static void put_flag(document *doc, json_object *to, const char *key, bool flag)
{
    put(doc, to, key, json_object_new_boolean(flag));
}

static void put_time(document *doc, json_object *to, const char *key, uint64_t time_ns)
{
    put(doc, to, key,
        json_object_new_int64(doc->origin_ms + (int64_t)(time_ns / BELAY__NS_PER_MS)));
}

/* JSON must be UTF-8, and json-c passes any byte through. */
static void put_text(document *doc, json_object *to, const char *key, const char *text)
{
    if (!text) {
        put_null(doc, to, key);
        return;
    }
    static const char replacement[] = "\xef\xbf\xbd";
    char *valid = malloc(3 * strlen(text) + 1), *end = valid;
    while (valid && *text) {
        size_t size = belay__utf8_size(text);
        end = size ? mempcpy(end, text, size) : mempcpy(end, replacement, 3);
        text += size ? size : 1;
    }
    put(doc, to, key, valid ? json_object_new_string_len(valid, (int)(end - valid)) : NULL);
    free(valid);
}

static belay_err finish(document *doc, FILE *out)
{
    int style = JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE;
    const char *text = doc->incomplete ? NULL : json_object_to_json_string_ext(doc->root, style);
    if (text)
        fprintf(out, "%s\n", text);
    json_object_put(doc->root);
    return text ? BELAY_OK : belay__no_memory();
}

/* == /tree.json == */

static void put_actor(document *doc, json_object *list, const belay_actor_info *actor)
{
    json_object *to = put(doc, list, NULL, json_object_new_object());
    put_count(doc, to, "id", actor->ref.id);
    put_count_if(doc, to, "parent", actor->parent, actor->parent ? actor->parent->ref.id : 0);
    put_text(doc, to, "name", actor->name);
    put_text(doc, to, "path", actor->path);
    put_text(doc, to, "state", belay_state_name(actor->state));
    put_text(doc, to, "health", belay_health_name(actor->health));
    put_text(doc, to, "placement", belay_placement_name(actor->placement));
    put_count(doc, to, "mailbox_messages", actor->mailbox_messages);
    put_count(doc, to, "mailbox_bytes", actor->mailbox_bytes);
    put_count(doc, to, "handled", actor->handled);
    put_count(doc, to, "failures", actor->failures);
    put_count(doc, to, "restarts", actor->restarts);
    put_count_if(doc, to, "budget_left", actor->budget_left != BELAY_NO_BUDGET, actor->budget_left);
    put_count(doc, to, "backoff_ms", actor->backoff_ms);
    put_count(doc, to, "folded", actor->folded);
    put_text(doc, to, "folded_health", belay_health_name(actor->folded_health));
    put_text(doc, to, "breaker", actor->breaker ? belay_breaker_name(actor->breaker) : NULL);
}

belay_err belay__write_tree_json(const belay__visit *visit)
{
    const belay__kept_tree *kept;
    belay_err err = belay__monitor_tree(visit, &kept);
    if (err)
        return err;
    const belay_tree *tree = kept->tree;
    document doc = {.root = json_object_new_object()};
    put_count(&doc, doc.root, "age_ms", (belay__clock_ns() - kept->taken_ns) / BELAY__NS_PER_MS);
    put_count(&doc, doc.root, "actor_count", tree->actor_count);
    put_count(&doc, doc.root, "match_count", tree->match_count);
    put_count(&doc, doc.root, "mailbox_messages", tree->mailbox_messages);
    put_count(&doc, doc.root, "mailbox_bytes", tree->mailbox_bytes);
    json_object *counts = put(&doc, doc.root, "health", json_object_new_object());
    for (belay_health health = BELAY_HEALTH_OK; health <= BELAY_HEALTH_STUCK; health++)
        put_count(&doc, counts, belay_health_name(health), tree->health_counts[health]);
    counts = put(&doc, doc.root, "breakers", json_object_new_object());
    for (belay_breaker state = BELAY_BREAKER_CLOSED; state <= BELAY_BREAKER_HALF_OPEN; state++)
        put_count(&doc, counts, belay_breaker_name(state), tree->breaker_counts[state]);
    json_object *actors = put(&doc, doc.root, "actors", json_object_new_array());
    for (const belay_actor_info *actor = tree->actors; actor; actor = actor->next)
        put_actor(&doc, actors, actor);
    return finish(&doc, visit->out);
}

/* == /failures.json == */

static void put_step(document *doc, json_object *list, const belay_step *step)
{
    json_object *to = put(doc, list, NULL, json_object_new_object());
    put_count(doc, to, "supervisor", step->supervisor.id);
    put_text(doc, to, "path", step->path);
    put_flag(doc, to, "wrapper", step->wrapper);
    put_flag(doc, to, "decider", step->decider);
    put_count_if(doc, to, "rule", step->rule >= 0, (uint64_t)step->rule);
    put_text(doc, to, "rule_kind", step->rule_kind);
    put_text(doc, to, "chosen", belay_decision_name(step->chosen));
    put_text(doc, to, "decision", belay_decision_name(step->decision));
    put_flag(doc, to, "spent", step->spent);
    put_flag(doc, to, "retry", step->retry);
    put_count(doc, to, "delay_ms", step->delay_ms);
}

static void put_place(document *doc, json_object *to, const char *path, const belay_group *group)
{
    put_text(doc, to, "path", path);
    put_text(doc, to, "kind", group->kind);
    put_text(doc, to, "file", group->file);
    put_count(doc, to, "line", group->line);
}

static void put_incident(document *doc, json_object *list, const belay_incident *incident)
{
    json_object *to = put(doc, list, NULL, json_object_new_object());
    put_count(doc, to, "id", incident->id);
    put_count(doc, to, "group", incident->group->id);
    put_time(doc, to, "time_ms", incident->time_ns);
    put_count(doc, to, "actor", incident->actor.id);
    put_place(doc, to, incident->path, incident->group);
    put_text(doc, to, "text", incident->failure->text);
    put_flag(doc, to, "at_start", incident->failure->at_start);
    put_count(doc, to, "attempts", incident->attempts);
    put_count_if(doc, to, "msg_type", incident->attempts > 0, incident->msg_type);
    put_text(doc, to, "msg_name", incident->msg_name);
    json_object *steps = put(doc, to, "steps", json_object_new_array());
    for (const belay_step *step = incident->steps; step; step = step->next)
        put_step(doc, steps, step);
    put_count(doc, to, "steps_omitted", incident->steps_omitted);
    put_text(doc, to, "ending", incident->ending);
}

static void put_group(document *doc, json_object *list, const belay_group *group)
{
    json_object *to = put(doc, list, NULL, json_object_new_object());
    put_count(doc, to, "id", group->id);
    put_place(doc, to, group->path, group);
    put_count(doc, to, "count", group->count);
    put_count(doc, to, "restarts", group->restarts);
    put_flag(doc, to, "looping", group->looping);
    put_time(doc, to, "first_ms", group->first_ns);
    put_time(doc, to, "last_ms", group->last_ns);
}

belay_err belay__write_failures_json(const belay__visit *visit)
{
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    const belay_history *history;
    belay_err err = belay_inspect_history(visit->monitor->system, visit->max_incidents, &history);
    if (err)
        return err;
    document doc = {.root = json_object_new_object(),
                    .origin_ms = (int64_t)wall.tv_sec * 1000 + wall.tv_nsec / 1000000 -
                                 (int64_t)(history->now_ns / BELAY__NS_PER_MS)};
    put_count(&doc, doc.root, "run", visit->monitor->run);
    put_time(&doc, doc.root, "now_ms", history->now_ns);
    json_object *groups = put(&doc, doc.root, "groups", json_object_new_array());
    for (const belay_group *group = history->groups; group; group = group->next)
        put_group(&doc, groups, group);
    json_object *failures = put(&doc, doc.root, "failures", json_object_new_array());
    for (const belay_incident *incident = history->incidents; incident; incident = incident->next)
        put_incident(&doc, failures, incident);
    belay_inspect_free(history);
    return finish(&doc, visit->out);
}

/* == /stats.json == */

static void put_rates(document *doc, const belay_monitor *monitor)
{
    json_object *to = put(doc, doc->root, "per_second", json_object_new_object());
    json_object *restarts = put(doc, to, "restarts", json_object_new_array());
    json_object *escalations = put(doc, to, "escalations", json_object_new_array());
    uint64_t count = monitor->sample_count;
    for (uint64_t i = count > BELAY__SAMPLES ? count - BELAY__SAMPLES + 1 : 1; i < count; i++) {
        const belay_counters *from = &monitor->samples[(i - 1) % BELAY__SAMPLES];
        const belay_counters *until = &monitor->samples[i % BELAY__SAMPLES];
        put_count(doc, restarts, NULL, until->restarts - from->restarts);
        put_count(doc, escalations, NULL,
                  until->decisions[BELAY_ESCALATE] - from->decisions[BELAY_ESCALATE]);
    }
}

static void put_metric(document *doc, json_object *list, const belay_metric *metric)
{
    json_object *to = put(doc, list, NULL, json_object_new_object());
    put_text(doc, to, "name", metric->name);
    put_text(doc, to, "help", metric->help);
    put_text(doc, to, "label_value", metric->label_value);
    double value = metric->read(metric->user);
    if (isfinite(value))
        put(doc, to, "value", json_object_new_double(value));
    else
        put_null(doc, to, "value");
}

static void put_top_paths(document *doc, json_object *to, const char *key, const char *value_key,
                          belay__top_paths top)
{
    json_object *list = put(doc, to, key, json_object_new_array());
    for (size_t i = 0; i < top.count; i++) {
        json_object *item = put(doc, list, NULL, json_object_new_object());
        put_text(doc, item, "path", top.of[i].path);
        put(doc, item, value_key, json_object_new_double(top.of[i].value));
    }
}

static void put_load(document *doc, const belay__sampler *sampler)
{
    json_object *to = put(doc, doc->root, "load", json_object_new_object());
    put_count(doc, to, "window_ms", belay__sampler_window_ns(sampler) / BELAY__NS_PER_MS);
    put_top_paths(doc, to, "busy", "threads", belay__sampler_busiest(sampler));
    put_top_paths(doc, to, "waits", "seconds", belay__sampler_longest_waits(sampler));
}

static void put_library_metric(document *doc, json_object *list, const belay__metric_info *info,
                               uint64_t value)
{
    json_object *to = put(doc, list, NULL, json_object_new_object());
    put_text(doc, to, "name", info->name);
    put_text(doc, to, "help", info->help);
    put_text(doc, to, "title", info->title);
    put_text(doc, to, "per", info->per);
    put_flag(doc, to, "is_trouble", info->is_trouble);
    put(doc, to, "value", json_object_new_double(belay__published_value(info, value)));
}

static void put_library_metrics(document *doc, belay_system *system)
{
    json_object *list = put(doc, doc->root, "library_metrics", json_object_new_array());
    uint64_t values[BELAY__SET_METRICS_MAX];
    const belay__metric_set *set;
    for (size_t slot = 0; (set = belay__metrics_read(system, slot, values)); slot++)
        for (size_t i = 0; i < BELAY__SET_METRICS_MAX && set->metrics[i].name; i++)
            put_library_metric(doc, list, &set->metrics[i], values[i]);
}

belay_err belay__write_stats_json(const belay__visit *visit)
{
    const belay_monitor *monitor = visit->monitor;
    belay_counters counters;
    belay_err err = belay_inspect_counters(monitor->system, &counters);
    if (err)
        return err;
    document doc = {.root = json_object_new_object()};
    put_text(&doc, doc.root, "title", monitor->title);
    put_count(&doc, doc.root, "failures", counters.failures);
    put_count(&doc, doc.root, "restarts", counters.restarts);
    put_count(&doc, doc.root, "budgets_spent", counters.budgets_spent);
    put_count(&doc, doc.root, "dead_letters", counters.dead_letters);
    put_rates(&doc, monitor);
    put_load(&doc, &monitor->sampler);
    put_library_metrics(&doc, monitor->system);
    json_object *metrics = put(&doc, doc.root, "metrics", json_object_new_array());
    for (size_t i = 0; i < monitor->metric_count; i++)
        put_metric(&doc, metrics, &monitor->metrics[i]);
    return finish(&doc, visit->out);
}
