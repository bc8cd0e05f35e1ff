/* The driver of a replay: an outside context that sends each step and lets the system settle. */
#include "replay.h"

#include "counter.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PATIENCE_MS = 30000 };

typedef struct delivery {
    belay_ref to; /* nobody if the path is vacant */
    belay_ref subject;
} delivery;

typedef struct driver {
    const replay_options *options;
    scenario_error *error;
    counter_setup setup;
    belay_system *system;
    belay_ctx *ctx;
    delivery *deliveries; /* one for each of the scenario's sends */
    unsigned random;
} driver;

/* Start attempts are counted over a whole scenario, so for isolated leaves the count must outlive
 * their processes. It is mapped before the fork server starts, and so is in all of them. */
static atomic_uint *shared_starts;

static bool check(scenario_error *error, belay_err err)
{
    return !err || scenario_refuse(error, "%s: %s", belay_strerror(err), belay_last_error());
}

bool replay_isolation_start(scenario_error *error)
{
    void *page = mmap(NULL, SCENARIO_NODES_MAX * sizeof *shared_starts, PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return scenario_refuse(error, "cannot map shared memory: %s", strerror(errno));
    shared_starts = page;
    return check(error, belay_isolation_start());
}

static void on_log(void *user, belay_level level, const char *path, const char *text)
{
    (void)level, (void)path;
    counter_trace_log(((driver *)user)->setup.trace, text);
}

static void on_event(void *user, const belay_event *event)
{
    counter_trace_event(((driver *)user)->setup.trace, event);
}

static void *allocate(void *user, void *block, size_t size)
{
    const replay_options *options = ((driver *)user)->options;
    return options->allocate(options->user, block, size);
}

/* Writes the node's path at `out`, and returns its end. */
static char *write_path(const scenario *scn, int node, char *out)
{
    if (node == SCENARIO_NOBODY)
        return out;
    out = write_path(scn, scn->nodes[node].parent, out);
    return stpcpy(stpcpy(out, "/"), scn->nodes[node].name);
}

static bool resolve(driver *d, scenario_target target, unsigned line, belay_ref *ref)
{
    if (target.node == SCENARIO_NOBODY)
        return true;
    if (target.k == 0) {
        char path[SCENARIO_NODES_MAX * SCENARIO_LINE_MAX + 1];
        write_path(d->setup.scn, target.node, path);
        belay_err err = belay_lookup(d->ctx, path, ref);
        return err == BELAY_ENOTFOUND || check(d->error, err);
    }
    *ref = trace_ref(d->setup.trace, target);
    return ref->id || scenario_refuse(d->error, "line %u: %s.%" PRIu32 " has not been spawned",
                                      line, d->setup.scn->nodes[target.node].name, target.k);
}

static bool settle(driver *d)
{
    return check(d->error, belay_system_settle(d->system, PATIENCE_MS));
}

/* A seeded system runs only while the driver waits. Odd seeds let it run between sends too. */
static bool stall_at_random(driver *d)
{
    if (d->setup.scn->atomic || d->options->seed % 2 == 0 || rand_r(&d->random) % 3 != 0)
        return true;
    return settle(d);
}

static bool deliver(driver *d, const scenario_send *send, delivery refs)
{
    if (refs.to.id)
        return check(d->error, counter_send(d->ctx, &d->setup, refs.to, send->words, refs.subject));
    if (!counter_is_signal(send->words))
        trace_add_unaddressed(d->setup.trace, send->to.node, send->words);
    return true;
}

static bool send_step(driver *d, size_t first, size_t end)
{
    const scenario_send *sends = d->setup.scn->sends;
    for (size_t i = first; i < end; i++)
        if (!resolve(d, sends[i].to, sends[i].line, &d->deliveries[i].to) ||
            !resolve(d, sends[i].subject, sends[i].line, &d->deliveries[i].subject))
            return false;
    for (size_t i = first; i < end; i++)
        if (!deliver(d, &sends[i], d->deliveries[i]) || !stall_at_random(d))
            return false;
    return true;
}

static bool run_steps(driver *d, FILE *out)
{
    const scenario *scn = d->setup.scn;
    counter_spawn_children(d->ctx, &d->setup, SCENARIO_NOBODY);
    for (size_t step = 0, end = 0; step <= scn->step_count; step++) {
        size_t first = end;
        while (end < scn->send_count && scn->sends[end].step == step)
            end++;
        if (!send_step(d, first, end) || !settle(d) ||
            !trace_flush(d->setup.trace, step, out, d->error))
            return false;
    }
    return true;
}

static bool run_system(driver *d, FILE *out)
{
    belay_config config = {.workers = d->options->threads,
                           .seed = d->options->seed,
                           .user = d,
                           .on_event = on_event,
                           .on_log = on_log,
                           .log_per_second = UINT32_MAX,
                           .allocate = d->options->allocate ? allocate : NULL};
    bool ok = check(d->error, belay_system_create(&config, &d->system)) &&
              check(d->error, belay_ctx_open(d->system, &d->ctx)) && run_steps(d, out);
    belay_system_destroy(d->system);
    return ok;
}

bool replay(const scenario *scn, const replay_options *options, FILE *out, scenario_error *error)
{
    if (scn->atomic && options->seed == 0)
        return scenario_refuse(error, "an atomic scenario needs a seed: real threads would run "
                                      "actors between the sends of a step");
    if (options->isolate && !shared_starts)
        return scenario_refuse(error, "call replay_isolation_start() first");
    if (options->isolate && options->small_messages)
        return scenario_refuse(error, "small messages cannot go to another process");

    atomic_uint own_starts[SCENARIO_NODES_MAX];
    atomic_uint *starts = options->isolate ? shared_starts : own_starts;
    for (int i = 0; i < SCENARIO_NODES_MAX; i++)
        atomic_init(&starts[i], 0);

    driver d = {.options = options,
                .error = error,
                .setup = {scn, trace_create(scn), options->isolate, options->small_messages,
                          options->no_stop_hook, starts},
                .deliveries = calloc(scn->send_count + 1, sizeof(delivery)),
                .random = (unsigned)options->seed};
    bool ok = d.setup.trace && d.deliveries ? run_system(&d, out)
                                            : scenario_refuse(error, "out of memory");
    free(d.deliveries);
    if (d.setup.trace)
        trace_destroy(d.setup.trace);
    return ok;
}
