/* Copies the history and the counters for belay/inspect.h. Failing actors need the same lock, so it
 * is held for the copying of one group at a time. */
#include "base/error.h"
#include "base/layout.h"
#include "inspect/result.h"
#include "observe/failure_table.h"
#include "observe/incident_view.h"
#include "observe/log.h"

#include <belay/inspect.h>

#include <stdlib.h>

typedef struct sorted_entry {
    const belay__history_entry *entry;
    const belay_group *group;
} sorted_entry;

/* Scratch space. Both lists are sorted oldest first, and then linked from the back. */
typedef struct copier {
    belay_history *result;
    const belay_config *config;
    size_t group_count, entry_count;
    const belay__group *groups[BELAY__GROUPS_MAX];
    sorted_entry entries[BELAY__GROUPS_MAX * BELAY__ENTRIES];
    belay__group copies[];
} copier;

static const char *copy_text(belay_history *result, const char *text)
{
    return belay__result_text(result, text, strlen(text));
}

static void push_counts(belay_history *result, const belay_tally **list, const char *name,
                        belay__counts counts)
{
    belay_tally *tally = belay__result_add(result, sizeof *tally);
    if (!tally)
        return;
    *tally = (belay_tally){*list, name ? copy_text(result, name) : NULL, counts.failures,
                           counts.restarts};
    *list = tally;
}

/* `table` may be NULL. */
static const belay_tally *copy_count_table(belay_history *result, belay__lock *lock,
                                           const belay__count_table *table,
                                           const belay__counts *others)
{
    belay__counts counts[BELAY__COUNTED_NAMES_MAX];
    belay__lock_take(lock);
    belay__counts rest = *others;
    size_t count = table ? table->count : 0;
    for (size_t i = 0; i < count; i++)
        counts[i] = table->counts[i];
    belay__lock_drop(lock);

    const belay_tally *list = NULL;
    if (rest.failures)
        push_counts(result, &list, NULL, rest);
    while (count-- > 0)
        push_counts(result, &list, table->names[count], counts[count]);
    return list;
}

static const belay_step *copy_steps(belay_history *result, const belay_step *from)
{
    const belay_step *list = NULL, **link = &list;
    for (; from; from = from->next) {
        belay_step *step = belay__result_add(result, sizeof *step);
        if (!step)
            break;
        *step = *from;
        step->path = copy_text(result, from->path);
        step->rule_kind = from->rule_kind ? copy_text(result, from->rule_kind) : NULL;
        *link = step;
        link = &step->next;
    }
    return list;
}

static void push_incident(belay_history *result, const belay_config *config, sorted_entry sorted)
{
    belay_incident *incident = belay__result_add(result, sizeof *incident);
    belay_failure *failure = belay__result_add(result, sizeof *failure);
    if (!incident || !failure)
        return;
    belay__incident_view view;
    belay__incident_view_fill(&view, config, &sorted.entry->incident, sorted.entry->ending);
    *failure = *view.incident.failure;
    *incident = view.incident;
    incident->next = result->incidents;
    incident->group = sorted.group;
    incident->id = sorted.entry->id;
    incident->path = copy_text(result, view.incident.path);
    incident->failure = failure;
    if (incident->msg_name)
        incident->msg_name = copy_text(result, incident->msg_name);
    incident->steps = copy_steps(result, view.incident.steps);
    result->incidents = incident;
}

static void push_group(copier *c, const belay__group *from)
{
    belay_group *group = belay__result_add(c->result, sizeof *group);
    if (!group)
        return;
    const belay__incident *first = &from->entries[0].incident;
    *group = (belay_group){
        .next = c->result->groups,
        .id = from->entries[0].id,
        .path = copy_text(c->result, from->path),
        .kind = copy_text(c->result, first->failure.kind),
        .file = copy_text(c->result, first->failure.file),
        .line = first->failure.line,
        .count = 1 + from->severe_count + from->routine_count,
        .first_ns = first->time_ns,
        .last_ns = from->last_ns,
        .restarts = from->restarts,
        .looping = belay__group_is_looping(from, c->result->now_ns),

    };
    c->result->groups = group;
    for (size_t i = 0; i < BELAY__ENTRIES; i++)
        if (from->entries[i].id)
            c->entries[c->entry_count++] = (sorted_entry){&from->entries[i], group};
}

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_groups(const void *a, const void *b)
{
    return compare((*(const belay__group *const *)a)->last_id,
                   (*(const belay__group *const *)b)->last_id);
}

static int compare_entries(const void *a, const void *b)
{
    return compare(((const sorted_entry *)a)->entry->id, ((const sorted_entry *)b)->entry->id);
}

static void copy_groups(copier *c, belay_system *system, const belay__failure_table *table,
                        size_t max_incidents)
{
    belay__lock *lock = &system->history.lock;
    for (size_t i = 0; i < c->group_count; i++) {
        belay__lock_take(lock);
        c->groups[i] = memcpy(&c->copies[i], table->groups[i], sizeof c->copies[i]);
        belay__lock_drop(lock);
    }
    /* The clock is read after the copies, so that no failure is later. */
    c->result->now_ns = belay__now(system);
    qsort(c->groups, c->group_count, sizeof *c->groups, compare_groups);
    for (size_t i = 0; i < c->group_count; i++)
        push_group(c, c->groups[i]);

    qsort(c->entries, c->entry_count, sizeof *c->entries, compare_entries);
    size_t first = c->entry_count > max_incidents ? c->entry_count - max_incidents : 0;
    for (size_t i = first; i < c->entry_count; i++)
        push_incident(c->result, c->config, c->entries[i]);
}

belay_err belay_inspect_history(belay_system *system, size_t max_incidents,
                                const belay_history **history)
{
    belay_err err = belay__system_check(system);
    if (err)
        return err;
    if (!history)
        return belay__error(BELAY_EINVAL, "history: is NULL");
    belay__history *from = &system->history;
    belay__lock_take(&from->lock);
    const belay__failure_table *table = from->table;
    size_t group_count = table ? table->group_count : 0;
    belay__lock_drop(&from->lock);

    const belay__allocator *allocator = belay__allocator_of(system);
    copier *c = belay__malloc(allocator, sizeof *c + group_count * sizeof *c->copies);
    belay_history *result = c ? belay__result_create(allocator, sizeof *result) : NULL;
    if (result) {
        c->result = result;
        c->config = &system->config;
        c->group_count = group_count;
        c->entry_count = 0;
        copy_groups(c, system, table, max_incidents);
        result->kinds =
            copy_count_table(result, &from->lock, table ? &table->kinds : NULL, &from->other_kinds);
        result->actors = copy_count_table(result, &from->lock, table ? &table->actors : NULL,
                                          &from->other_actors);
    }
    belay__free(allocator, c);
    err = result ? belay__result_check(result) : belay__no_memory();
    if (!err)
        *history = result;
    return err;
}

belay_err belay_inspect_counters_sized(size_t counters_size, belay_system *system,
                                       belay_counters *counters)
{
    belay_err err = belay__system_check(system);
    if (err)
        return err;
    if (!counters)
        return belay__error(BELAY_EINVAL, "counters: is NULL");
    belay__history *from = &system->history;
    belay_counters ours = {
        .restarts = belay__load_relaxed(from->restarts),
        .restart_loops = belay__load_relaxed(from->restart_loops),
        .dead_letters = belay__load_relaxed(from->dead_letters),
        .refusals = belay__load_relaxed(from->refusals),
        .log_entries_dropped = belay__log_dropped(system),
    };
    belay__lock_take(&from->lock);
    ours.failures = from->failures;
    ours.budgets_spent = from->budgets_spent;
    memcpy(ours.decisions, from->decisions, sizeof from->decisions);
    belay__lock_drop(&from->lock);

    belay__layout_copy(counters, counters_size, &ours, sizeof ours);
    return BELAY_OK;
}
