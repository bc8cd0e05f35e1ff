/* Blocking requests from the driver: their rate, and their latency in a busy system. */
#include "harness.h"

#include <stdlib.h>

enum { FLOOD_BATCH = 100, FLOOD_MARK_BYTES = 1 << 20 };

static double ask(bench *b, const void *arg)
{
    (void)arg;
    belay_ref echo = bench_spawn(b->ctx, &bench_echo, NULL, 0);
    double rate = bench_ask_rate(b, echo, bench_scaled(b, 20000));
    bench_stop(b, echo);
    return rate;
}

/* Floods the actor whose ref is in the message, until BENCH_GO calls it off. */
static void flooder_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    bool *called_off = state;
    *called_off |= msg->type == BENCH_GO;
    if (*called_off)
        return;
    belay_ref victim = {bench_number(msg)};
    for (uint64_t i = 0; i < FLOOD_BATCH; i++)
        bench_send(ctx, victim, i);
    bench_send(ctx, belay_self(ctx), victim.id);
}

static void latency(bench *b)
{
    /* The mark keeps an endless flood below the mailbox's ceiling. */
    belay_props victim_props = bench_summer;
    victim_props.mailbox_mark_bytes = FLOOD_MARK_BYTES;
    bench_sum endless = {b->driver, UINT64_MAX};
    belay_ref victim = bench_spawn(b->ctx, &victim_props, &endless, sizeof endless);
    belay_props flooder_props = {.receive = flooder_receive, .state_size = sizeof(bool)};
    belay_ref flooder = bench_spawn(b->ctx, &flooder_props, NULL, 0);
    belay_ref quiet = bench_spawn(b->ctx, &bench_echo, NULL, 0);
    bench_send(b->ctx, flooder, victim.id);

    size_t count = bench_scaled(b, 20000);
    double *samples_ns = bench_calloc(count, sizeof *samples_ns);
    for (size_t i = 0; i < count; i++) {
        uint64_t start_ns = bench_now_ns();
        bench_verify(bench_ask(b->ctx, quiet, i), i);
        samples_ns[i] = (double)(bench_now_ns() - start_ns);
    }
    bench_check(belay_send(b->ctx, flooder, BENCH_GO, NULL, 0));
    bench_settle(b);

    bench_print("latency-median", bench_quantile(samples_ns, count, 0.5), "ns");
    bench_print("latency-p99", bench_quantile(samples_ns, count, 0.99), "ns");
    bench_print("latency-p99.9", bench_quantile(samples_ns, count, 0.999), "ns");
    free(samples_ns);
}

static const bench_workload workloads[] = {
    {"ask", "blocking requests to an echo actor", .round = ask, .unit = "round-trips/s"},
    {"latency", "percentiles of a request to a quiet actor beside a flooded one", .run = latency},
};
BENCH_FAMILY(workloads);
