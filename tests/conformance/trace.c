/* See trace.h. `lock` guards every field but `scn`. */
#include "trace.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct identity {
    belay_ref ref;
    scenario_target name;
} identity;

typedef struct entry {
    identity actor; /* with a ref, the name is filled in by trace_flush() */
    belay_ref subject;
    uint64_t time_ns;
    size_t order; /* among entries of the same time */
    char text[SCENARIO_LINE_MAX + sizeof "dead "];
} entry;

struct trace {
    const scenario *scn;
    pthread_mutex_t lock;
    uint32_t spawns[SCENARIO_NODES_MAX];
    identity *actors;
    size_t actor_count, actor_capacity;
    entry *entries;
    size_t entry_count, entry_capacity;
    scenario_error error;
};

trace *trace_create(const scenario *scn)
{
    trace *t = calloc(1, sizeof *t);
    if (t) {
        t->scn = scn;
        pthread_mutex_init(&t->lock, NULL);
    }
    return t;
}

void trace_destroy(trace *t)
{
    pthread_mutex_destroy(&t->lock);
    free(t->actors);
    free(t->entries);
    free(t);
}

static void set_error(trace *t, const char *why)
{
    if (!t->error.text[0])
        scenario_refuse(&t->error, "%s", why);
}

void trace_fail(trace *t, const char *why)
{
    pthread_mutex_lock(&t->lock);
    set_error(t, why);
    pthread_mutex_unlock(&t->lock);
}

/* Returns `array` with a higher capacity, or as it is if memory has run out. */
static void *grow(trace *t, void *array, size_t *capacity, size_t item_size)
{
    size_t wanted = 2 * *capacity + 32;
    void *grown = realloc(array, wanted * item_size);
    if (!grown) {
        set_error(t, "out of memory");
        return array;
    }
    *capacity = wanted;
    return grown;
}

void trace_spawned(trace *t, int node, belay_ref ref)
{
    pthread_mutex_lock(&t->lock);
    if (t->actor_count == t->actor_capacity)
        t->actors = grow(t, t->actors, &t->actor_capacity, sizeof *t->actors);
    if (t->actor_count < t->actor_capacity)
        t->actors[t->actor_count++] = (identity){ref, {node, ++t->spawns[node]}};
    pthread_mutex_unlock(&t->lock);
}

belay_ref trace_ref(trace *t, scenario_target target)
{
    belay_ref ref = {0};
    pthread_mutex_lock(&t->lock);
    for (size_t i = t->actor_count; i-- > 0 && !ref.id;)
        if (t->actors[i].name.node == target.node && t->actors[i].name.k == target.k)
            ref = t->actors[i].ref;
    pthread_mutex_unlock(&t->lock);
    return ref;
}

static void append(trace *t, entry *e)
{
    pthread_mutex_lock(&t->lock);
    e->order = t->entry_count;
    if (t->entry_count == t->entry_capacity)
        t->entries = grow(t, t->entries, &t->entry_capacity, sizeof *t->entries);
    if (t->entry_count < t->entry_capacity)
        t->entries[t->entry_count++] = *e;
    pthread_mutex_unlock(&t->lock);
}

uint64_t trace_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void trace_add(trace *t, uint64_t time_ns, belay_ref actor, belay_ref subject, const char *format,
               ...)
{
    entry e = {.actor.ref = actor, .subject = subject, .time_ns = time_ns};
    va_list values;
    va_start(values, format);
    vsnprintf(e.text, sizeof e.text, format, values);
    va_end(values);
    append(t, &e);
}

void trace_add_unaddressed(trace *t, int node, const char *words)
{
    entry e = {.actor.name.node = node};
    snprintf(e.text, sizeof e.text, "dead %s", words);
    append(t, &e);
}

/* Its node is SCENARIO_NOBODY for an actor outside the scenario, such as the root. */
static scenario_target name_of(const trace *t, belay_ref ref)
{
    for (size_t i = t->actor_count; i-- > 0;)
        if (t->actors[i].ref.id == ref.id)
            return t->actors[i].name;
    return (scenario_target){SCENARIO_NOBODY, 0};
}

static int compare_entries(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    if (a->actor.name.node != b->actor.name.node)
        return a->actor.name.node < b->actor.name.node ? -1 : 1;
    if (a->actor.name.k != b->actor.name.k)
        return a->actor.name.k < b->actor.name.k ? -1 : 1;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

static void print_name(const trace *t, scenario_target name, FILE *out)
{
    const char *node = name.node == SCENARIO_NOBODY ? "?" : t->scn->nodes[name.node].name;
    fprintf(out, "%s.%" PRIu32, node, name.k);
}

static void print_entry(const trace *t, const entry *e, FILE *out)
{
    if (e->actor.name.node == SCENARIO_NOBODY)
        return;
    /* Only the strategies `one` and `all` trace their decisions. */
    if (strncmp(e->text, "decide ", 7) == 0 && !t->scn->nodes[e->actor.name.node].has_strategy)
        return;

    int first_word = (int)strcspn(e->text, " ");
    print_name(t, e->actor.name, out);
    fprintf(out, " %.*s", first_word, e->text);
    if (e->subject.id) {
        fputc(' ', out);
        print_name(t, name_of(t, e->subject), out);
    }
    fprintf(out, "%s\n", e->text + first_word);
}

bool trace_flush(trace *t, size_t step, FILE *out, scenario_error *error)
{
    pthread_mutex_lock(&t->lock);
    for (size_t i = 0; i < t->entry_count; i++)
        if (t->entries[i].actor.ref.id)
            t->entries[i].actor.name = name_of(t, t->entries[i].actor.ref);
    if (t->entry_count > 0)
        qsort(t->entries, t->entry_count, sizeof *t->entries, compare_entries);

    fprintf(out, "step %zu\n", step);
    for (size_t i = 0; i < t->entry_count; i++)
        print_entry(t, &t->entries[i], out);
    t->entry_count = 0;

    bool ok = !t->error.text[0] || scenario_refuse(error, "step %zu: %s", step, t->error.text);
    pthread_mutex_unlock(&t->lock);
    return ok;
}
