/* One actor sets and cancels a million timers, with either all or a thousand of them pending at
 * once. None is due within an hour, so a tick is an error. */
#include "harness.h"

enum { TIMERS = 1000000, FEW = 1000, CALLS_PER_TURN = 1000, HOUR_MS = 3600000 };

typedef struct setter {
    belay_ref driver;
    uint64_t pending; /* timers that are set before any is cancelled */
    uint64_t calls;   /* in all: whole cycles of `pending` starts and then as many cancels */
    uint64_t done;
} setter;

static void set_or_cancel(belay_ctx *ctx, uint64_t place, uint64_t pending)
{
    uint64_t scatter_ms = place * 2654435761U % HOUR_MS;
    if (place < pending)
        bench_check(belay_timer_start(ctx, place, HOUR_MS + scatter_ms, 0));
    else
        bench_check(belay_timer_cancel(ctx, place - pending));
}

static void setter_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    setter *self = state;
    if (msg->type == BELAY_TICK)
        bench_die("a timer fired early");
    if (msg->type == BENCH_GO)
        *self = *(const setter *)msg->data;
    for (int i = 0; i < CALLS_PER_TURN && self->done < self->calls; i++)
        set_or_cancel(ctx, self->done++ % (2 * self->pending), self->pending);
    bench_send(ctx, self->done < self->calls ? belay_self(ctx) : self->driver, self->done);
}

static double set_and_cancel(bench *b, const void *arg)
{
    static const belay_props props = {.receive = setter_receive, .state_size = sizeof(setter)};
    uint64_t pending = *(const uint64_t *)arg;
    uint64_t count = bench_scaled(b, TIMERS) / pending * pending;
    setter job = {.driver = b->driver, .pending = pending, .calls = 2 * count};
    belay_ref actor = bench_spawn(b->ctx, &props, NULL, 0);

    uint64_t start_ns = bench_now_ns();
    bench_check(belay_send(b->ctx, actor, BENCH_GO, &job, sizeof job));
    uint64_t calls = bench_collect(b, 1);
    double rate = bench_rate(count, start_ns);

    bench_verify(calls, job.calls);
    bench_stop(b, actor);
    return rate;
}

static void timers(bench *b)
{
    double many = bench_median(b, set_and_cancel, &(uint64_t){bench_scaled(b, TIMERS)});
    double few = bench_median(b, set_and_cancel, &(uint64_t){FEW});
    bench_print("timers", many, "timers/s");
    bench_print("timers-thousand", few, "timers/s");
    bench_print("timers-slowdown", few / many, "times");
}

static const bench_workload workloads[] = {
    {"timers", "sets and cancels a million timers, against a thousand at a time", .run = timers},
};
BENCH_FAMILY(workloads);
