/* See history.h. Every static function is entered and left with the history's lock held. */
#include "observe/history.h"

#include "observe/failure_table.h"

/* What identifies a group: the generalised path, and the kind and source line of the failure. */
typedef struct group_key {
    const belay_failure *failure;
    char path[BELAY__PATH_BYTES];
    uint64_t path_hash, kind_hash, hash;
} group_key;

size_t belay__path_generalise(char *to, const char *path)
{
    char *end = to;
    while (*path) {
        bool unnamed = path[0] == '$' && end > to && end[-1] == '/' && path[1];
        *end++ = *path++;
        if (unnamed) {
            *end++ = '*';
            do
                path++;
            while (*path && *path != '/');
        }
    }
    *end = '\0';
    return (size_t)(end - to);
}

static void make_key(group_key *key, const belay_failure *failure, const char *path)
{
    key->failure = failure;
    key->path_hash = belay__hash(0, key->path, belay__path_generalise(key->path, path));
    key->kind_hash = belay__hash(0, failure->kind, strlen(failure->kind));
    key->hash = key->path_hash + 3 * key->kind_hash + failure->line;
}

static bool fails_alike(const belay__group *group, const belay_failure *failure)
{
    const belay_failure *first = &group->entries[0].incident.failure;
    return first->line == failure->line && strcmp(first->kind, failure->kind) == 0 &&
           strcmp(first->file, failure->file) == 0;
}

static belay__group *find_group(const belay__failure_table *table, const group_key *key)
{
    for (size_t i = 0; table && i < table->group_count; i++)
        if (table->hashes[i] == key->hash && fails_alike(table->groups[i], key->failure) &&
            strcmp(table->groups[i]->path, key->path) == 0)
            return table->groups[i];
    return NULL;
}

/* Finds the counts of `name`, or adds them to the table. A full table gives `others` instead. */
static belay__counts *counts_of(belay__count_table *table, const char *name, uint64_t hash,
                                belay__counts *others)
{
    size_t i = 0;
    for (; i < table->count; i++)
        if (table->hashes[i] == hash && strcmp(table->names[i], name) == 0)
            return &table->counts[i];
    if (i == BELAY__COUNTED_NAMES_MAX)
        return others;
    table->count++;
    table->hashes[i] = hash;
    table->counts[i] = (belay__counts){0};
    memcpy(table->names[i], name, strlen(name) + 1);
    return &table->counts[i];
}

static bool has_room(const belay__failure_table *table)
{
    return table && (table->spare || table->group_count == BELAY__GROUPS_MAX);
}

/* Allocates the failure table or, if that exists, a spare group. The allocator is the user's, so
 * the lock is dropped meanwhile, and another thread may get there first. False if memory has run
 * out. */
static bool grow(belay__history *history, const belay__allocator *allocator)
{
    belay__failure_table *table = history->table;
    belay__lock_drop(&history->lock);
    void *block =
        belay__malloc(allocator, table ? sizeof(belay__group) : sizeof(belay__failure_table));
    belay__lock_take(&history->lock);
    if (!block)
        return false;

    if (!history->table) {
        history->table = table = block;
        table->latest = table->spare = NULL;
        table->group_count = table->kinds.count = table->actors.count = 0;
    } else if (table && !has_room(table)) {
        table->spare = block;
    } else {
        belay__lock_drop(&history->lock);
        belay__free(allocator, block);
        belay__lock_take(&history->lock);
    }
    return true;
}

/* A loop matters more than a recent restart, and that more than failures that were resumed. */
static int importance(const belay__group *group, uint64_t now_ns)
{
    return belay__group_is_looping(group, now_ns) ? 2 : now_ns < group->rate.minute_ends_ns;
}

/* Returns the index for a new group: the next free one, or else that of the least important group,
 * and among equals of the one whose last failure is the oldest. */
static size_t choose_slot(belay__failure_table *table, uint64_t now_ns)
{
    if (table->group_count < BELAY__GROUPS_MAX) {
        table->groups[table->group_count] = table->spare;
        table->spare = NULL;
        return table->group_count++;
    }
    size_t least = 0;
    for (size_t i = 1; i < BELAY__GROUPS_MAX; i++) {
        const belay__group *group = table->groups[i], *other = table->groups[least];
        int difference = importance(group, now_ns) - importance(other, now_ns);
        if (difference < 0 || (difference == 0 && group->last_id < other->last_id))
            least = i;
    }
    return least;
}

static belay__group *open_group(belay__history *history, const group_key *key, uint64_t now_ns)
{
    belay__failure_table *table = history->table;
    size_t index = choose_slot(table, now_ns);
    belay__group *group = table->groups[index];
    table->hashes[index] = key->hash;
    group->kind_counts =
        counts_of(&table->kinds, key->failure->kind, key->kind_hash, &history->other_kinds);
    group->actor_counts =
        counts_of(&table->actors, key->path, key->path_hash, &history->other_actors);
    group->last_ns = group->severe_count = group->routine_count = group->restarts = 0;
    group->rate = (belay__failure_rate){0};
    memcpy(group->path, key->path, strlen(key->path) + 1);
    for (size_t i = 0; i < BELAY__ENTRIES; i++)
        group->entries[i].id = 0;
    return group;
}

/* Finds or opens the incident's group. NULL if memory has run out. */
static BELAY__NOINLINE belay__group *group_of(belay_system *system, belay__incident *incident,
                                              uint64_t now_ns)
{
    belay__history *history = &system->history;
    group_key key;
    make_key(&key, &incident->failure, belay__incident_path(system, incident));
    belay__group *group;
    while (!(group = find_group(history->table, &key)) && !has_room(history->table))
        if (!grow(history, belay__allocator_of(system)))
            return NULL;
    group = group ? group : open_group(history, &key, now_ns);
    group->last_actor = incident->actor;
    return history->table->latest = group;
}

static belay__history_entry *next_entry(belay__group *group, bool severe)
{
    if (!group->entries[0].id)
        return &group->entries[0];
    if (severe)
        return &group->entries[1 + group->severe_count++ % BELAY__SEVERE_KEPT];
    return &group->entries[1 + BELAY__SEVERE_KEPT + group->routine_count++ % BELAY__ROUTINE_KEPT];
}

/* Copies the incident into an entry. To keep this cheap, it skips what the entry already has from
 * an earlier incident of the same group. */
static void fill(const belay_system *system, belay__history_entry *entry, belay__incident *incident,
                 size_t step_count)
{
    belay__incident *copy = &entry->incident;
    if (!entry->id || copy->actor.id != incident->actor.id) {
        const char *path = belay__incident_path(system, incident);
        memcpy(copy->path, path, strlen(path) + 1);
    }
    copy->attempts = incident->attempts;
    copy->msg_type = incident->msg_type;
    copy->step_count = incident->step_count;
    copy->actor = incident->actor;
    const belay_failure *failure = &incident->failure;
    if (entry->id) { /* its kind and place are the group's */
        belay__copy(copy->failure.text, failure->text, strlen(failure->text) + 1);
        copy->failure.at_start = failure->at_start;
        copy->failure.state_lost = failure->state_lost;
    } else {
        copy->failure = *failure;
    }
    for (size_t i = 0; i < step_count; i++)
        copy->steps[i] = incident->steps[i];
}

/* Returns whether the incident is severe: it escalated, or spent a budget. */
static bool count_steps(belay__history *history, const belay__incident *incident, size_t kept)
{
    bool severe = false;
    for (const belay__step *step = incident->steps; step < incident->steps + kept; step++) {
        history->decisions[step->decision]++;
        history->budgets_spent += step->spent;
        severe |= step->spent || step->decision == BELAY_ESCALATE;
    }
    /* The steps that were not kept were all followed by another, so they all escalated. */
    history->decisions[BELAY_ESCALATE] += incident->step_count - kept;
    return severe;
}

static void add(belay__counts *counts, bool restarted)
{
    counts->failures++;
    counts->restarts += restarted;
}

void belay__history_record(belay_system *system, belay__incident *incident, const char *ending)
{
    belay__history *history = &system->history;
    size_t kept = belay__incident_steps_kept(incident);
    belay_decision last = kept ? incident->steps[kept - 1].decision : BELAY_UNDECIDED;
    bool restarted = last == BELAY_RESTART || last == BELAY_REPLACE;
    uint64_t time_ns = belay__incident_time(system, incident);

    belay__lock_take(&history->lock);
    belay__group *group = history->table ? history->table->latest : NULL;
    if (!group || group->last_actor.id != incident->actor.id ||
        !fails_alike(group, &incident->failure))
        group = group_of(system, incident, time_ns);

    uint64_t id = ++history->failures;
    bool severe = count_steps(history, incident, kept);
    add(group ? group->kind_counts : &history->other_kinds, restarted);
    add(group ? group->actor_counts : &history->other_actors, restarted);
    if (group) {
        belay__history_entry *entry = next_entry(group, severe);
        fill(system, entry, incident, kept);
        entry->ending = ending;
        entry->id = group->last_id = id;
        entry->incident.time_ns = time_ns;
        group->last_ns = group->last_ns > time_ns ? group->last_ns : time_ns;
        bool retried = kept && incident->steps[kept - 1].retry;
        group->retrying =
            retried ? (belay__retrying){incident->actor, incident->handled} : (belay__retrying){0};
        if (restarted) {
            group->restarts++;
            belay__failure_rate_restart(&group->rate, time_ns);
        }
    }
    belay__lock_drop(&history->lock);
}

void belay__history_free(belay_system *system)
{
    const belay__allocator *allocator = belay__allocator_of(system);
    belay__failure_table *table = system->history.table;
    if (!table)
        return;
    for (size_t i = 0; i < table->group_count; i++)
        belay__free(allocator, table->groups[i]);
    belay__free(allocator, table->spare);
    belay__free(allocator, table);
}
