/* CPU-heavy handlers that are all spawned and started by one actor, so that only the scheduler can
 * spread them over the workers. */
#include "harness.h"

enum { CRUNCHERS = 64, STEPS = 50000, SEED = 1 };

/* A chain of xorshift steps, each of which needs the one before. */
static uint64_t crunch(uint64_t x)
{
    for (int i = 0; i < STEPS; i++) {
        x ^= x << 13;
        x ^= x >> 7;
        x ^= x << 17;
    }
    return x;
}

static void cruncher_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    bench_send(ctx, msg->sender, crunch(bench_number(msg)));
}

/* The results go to a summer: woken for each, the driver would compete for the workers' cores. */
static void start_jobs(belay_ctx *ctx, void *plan)
{
    const bench_sum *results = plan;
    static const belay_props props = {.receive = cruncher_receive};
    belay_ref crunchers[CRUNCHERS];
    for (int i = 0; i < CRUNCHERS; i++)
        crunchers[i] = bench_spawn(ctx, &props, NULL, 0);

    uint64_t seed = SEED;
    belay_msg job = {.type = BENCH_NUMBER,
                     .sender = bench_spawn(ctx, &bench_summer, results, sizeof *results),
                     .data = &seed,
                     .size = sizeof seed};
    for (uint64_t i = 0; i < results->left; i++)
        bench_check(belay_post(ctx, crunchers[i % CRUNCHERS], &job, 0));
}

static double cpu(bench *b, const void *arg)
{
    (void)arg;
    uint64_t jobs = bench_scaled(b, 2048);

    uint64_t start_ns = bench_now_ns();
    belay_ref parent = bench_parent(b, NULL, start_jobs, &(bench_sum){b->driver, jobs});
    uint64_t sum = bench_collect(b, 1);
    double rate = bench_rate(jobs, start_ns);

    bench_verify(sum, jobs * crunch(SEED));
    bench_stop(b, parent);
    return rate;
}

static const bench_workload workloads[] = {
    {"cpu", "CPU-heavy jobs for 64 actors, all from one sender", .round = cpu, .unit = "jobs/s"},
};
BENCH_FAMILY(workloads);
