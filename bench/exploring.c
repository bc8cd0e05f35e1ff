/* The test kit's search, with default settings, over a scenario of 5 actors and 50 messages: ten
 * numbers pass through a line of four stages to a sink. A stage that fails tries again. */
#include "harness.h"

#include <belay/testkit.h>

enum { RUNS = 3000, STAGES = 4, NUMBERS = 10 };

static void stage_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)ctx;
    *(belay_ref *)state = *(const belay_ref *)args;
}

static void stage_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    bench_send(ctx, *(const belay_ref *)state, bench_number(msg) + 1);
}

static void sink_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)ctx;
    *(uint64_t *)state += bench_number(msg);
}

static const belay_rule rules[] = {{.decision = BELAY_RESUME, .retries = 2}};
static const belay_strategy strategy = {BELAY_RULES(rules)};

static void scenario(belay_kit *kit, void *runs)
{
    static const belay_props sink = {
        .receive = sink_receive, .state_size = sizeof(uint64_t), .transactional = true};
    static const belay_props stage = {.start = stage_start,
                                      .receive = stage_receive,
                                      .state_size = sizeof(belay_ref),
                                      .transactional = true};
    belay_ref first = belay_kit_spawn(kit, &sink, "sink", NULL, 0);
    for (int i = 0; i < STAGES; i++)
        first = belay_kit_spawn(kit, &stage, NULL, &first, sizeof first);
    for (uint64_t number = 0; number < NUMBERS; number++)
        belay_kit_send(kit, first, BENCH_NUMBER, &number, sizeof number);

    uint64_t sum = 0;
    belay_kit_state(kit, "/sink", &sum, sizeof sum);
    bench_verify(sum, NUMBERS * (NUMBERS - 1) / 2 + NUMBERS * STAGES);
    ++*(uint64_t *)runs;
}

static double explore(bench *b, const void *arg)
{
    (void)arg;
    uint64_t runs = 0;
    belay_kit_options options = {
        .strategy = &strategy, .runs = (uint32_t)bench_scaled(b, RUNS), .user = &runs};
    uint64_t start_ns = bench_now_ns();
    if (!belay_explore(scenario, &options, NULL))
        bench_die("the exploration has a finding");
    bench_verify(runs, options.runs);
    return bench_rate(runs, start_ns);
}

static const bench_workload workloads[] = {
    {"explore", "the test kit's runs of 5 actors and 50 messages, with faults", .round = explore,
     .unit = "runs/s"},
};
BENCH_FAMILY(workloads);
