/* What a failure costs under each decision. Logging is off, as it is in the peers. */
#include "harness.h"

#include <stdatomic.h>

enum { FAIL = BENCH_TYPES };

static const belay_rule restart_rules[] = {{.decision = BELAY_RESTART}};
static const belay_rule resume_rules[] = {{.decision = BELAY_RESUME}};

static void silence(bench *b)
{
    b->config.log_level = BELAY_SILENT;
}

static void send_fail(belay_ctx *ctx, belay_ref to)
{
    bench_check(belay_send(ctx, to, FAIL, NULL, 0));
}

/* Siblings that restart together. Their state does not outlive a restart, so they count here. */
typedef struct group {
    uint64_t size, restarts;
    belay_ref driver;
    _Atomic uint64_t starts, failures;
} group;

static void spawn_members(belay_ctx *ctx, group *g, const belay_props *props)
{
    for (uint64_t i = 0; i < g->size; i++)
        bench_spawn(ctx, props, &g, sizeof(group *));
}

/* Joins the group in `args`, and returns it. */
static group *join(void *state, const void *args)
{
    return *(group **)state = *(group *const *)args;
}

static void crasher_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)msg;
    (*(group **)state)->failures++;
    belay_fail(ctx, "bench", "failed");
}

/* == restart, allforone == */

/* The last of a group to start is the next to fail. */
static void crasher_start(belay_ctx *ctx, void *state, const void *args)
{
    group *g = join(state, args);
    uint64_t size = g->size, last = size * (g->restarts + 1), starts = ++g->starts;
    if (starts == last)
        bench_send(ctx, g->driver, g->failures);
    else if (starts % size == 0)
        send_fail(ctx, belay_self(ctx));
}

static void build_crashers(belay_ctx *ctx, void *plan)
{
    static const belay_props props = {
        .start = crasher_start, .receive = crasher_receive, .state_size = sizeof(group *)};
    spawn_members(ctx, plan, &props);
}

static double run_restarts(bench *b, belay_scope scope, uint64_t size, uint64_t restarts)
{
    belay_strategy strategy = {BELAY_RULES(restart_rules), .scope = scope};
    group g = {.size = size, .restarts = restarts, .driver = b->driver};

    uint64_t start_ns = bench_now_ns();
    belay_ref parent = bench_parent(b, &strategy, build_crashers, &g);
    uint64_t failures = bench_collect(b, 1);
    double rate = bench_rate(restarts, start_ns);

    bench_verify(failures, restarts);
    bench_stop(b, parent);
    return rate;
}

static double restart(bench *b, const void *arg)
{
    (void)arg;
    return run_restarts(b, BELAY_ONE_FOR_ONE, 1, bench_scaled(b, 100000));
}

static double allforone(bench *b, const void *arg)
{
    (void)arg;
    return run_restarts(b, BELAY_ALL_FOR_ONE, 100, bench_scaled(b, 1000));
}

/* == restart-parent == */

/* The last of each generation to start tells the driver. */
static void dependant_start(belay_ctx *ctx, void *state, const void *args)
{
    group *g = join(state, args);
    uint64_t starts = ++g->starts;
    if (starts % g->size == 0)
        bench_send(ctx, g->driver, starts);
}

static void head_start(belay_ctx *ctx, void *state, const void *args)
{
    static const belay_props props = {.start = dependant_start, .state_size = sizeof(group *)};
    spawn_members(ctx, join(state, args), &props);
}

static double restart_parent(bench *b, const void *arg)
{
    (void)arg;
    static const belay_props props = {
        .start = head_start, .receive = crasher_receive, .state_size = sizeof(group *)};
    group *g = &(group){.size = bench_scaled(b, 100000), .driver = b->driver};
    belay_ref head = bench_spawn(b->ctx, &props, &g, sizeof(group *));
    bench_collect(b, 1);

    uint64_t start_ns = bench_now_ns();
    send_fail(b->ctx, head);
    uint64_t starts = bench_collect(b, 1);
    double rate = bench_rate(g->size, start_ns);

    bench_verify(starts, 2 * g->size);
    bench_stop(b, head);
    return rate;
}

/* == resume == */

static void survivor_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    uint64_t *failures = state;
    if (msg->type == FAIL) {
        ++*failures;
        belay_fail(ctx, "bench", "failed");
    } else {
        bench_send(ctx, msg->sender, *failures);
    }
}

static void build_survivor(belay_ctx *ctx, void *plan)
{
    static const belay_props props = {.receive = survivor_receive, .state_size = sizeof(uint64_t)};
    *(belay_ref *)plan = bench_spawn(ctx, &props, NULL, 0);
}

static double resume(bench *b, const void *arg)
{
    (void)arg;
    static const belay_strategy strategy = {BELAY_RULES(resume_rules)};
    uint64_t count = bench_scaled(b, 100000);
    belay_ref child;
    belay_ref parent = bench_parent(b, &strategy, build_survivor, &child);

    uint64_t start_ns = bench_now_ns();
    for (uint64_t i = 0; i < count; i++)
        send_fail(b->ctx, child);
    bench_check(belay_send(b->ctx, child, BENCH_GO, NULL, 0));
    uint64_t failures = bench_collect(b, 1);
    double rate = bench_rate(count, start_ns);

    bench_verify(failures, count);
    bench_stop(b, parent);
    return rate;
}

static const bench_workload workloads[] = {
    {"restart", "a child fails and restarts", .round = restart, .unit = "restarts/s",
     .prepare = silence},
    {"allforone", "100 siblings restart together", .round = allforone, .unit = "group-restarts/s",
     .prepare = silence},
    {"resume", "a child fails on each message and resumes", .round = resume, .unit = "resumes/s",
     .prepare = silence},
    {"restart-parent", "a parent restarts, and so replaces 100,000 children",
     .round = restart_parent, .unit = "children/s", .prepare = silence},
};
BENCH_FAMILY(workloads);
