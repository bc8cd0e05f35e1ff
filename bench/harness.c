/* See harness.h. The method is that of the peers' programs. */
#include "harness.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { NS_PER_SECOND = 1000000000, ROUNDS_MAX = 4096 };

/* == Errors == */

void bench_die(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    fputs("belay-bench: ", stderr);
    vfprintf(stderr, format, values);
    fputc('\n', stderr);
    va_end(values);
    _Exit(1); /* other threads are still running */
}

void bench_verify(uint64_t sum, uint64_t checksum)
{
    if (sum != checksum)
        bench_die("checksum %" PRIu64 ", not %" PRIu64, sum, checksum);
}

void *bench_calloc(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        bench_die("out of memory");
    return memory;
}

/* == Measuring == */

uint64_t bench_scaled(const bench *b, uint64_t count)
{
    uint64_t scaled = (uint64_t)((double)count * b->scale + 0.5);
    return scaled ? scaled : 1;
}

uint64_t bench_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

double bench_rate(uint64_t count, uint64_t start_ns)
{
    return (double)count * NS_PER_SECOND / (double)(bench_now_ns() - start_ns);
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double bench_quantile(double *values, size_t count, double fraction)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return values[(size_t)((double)count * fraction)];
}

double bench_median(bench *b, bench_round_fn *round, const void *arg)
{
    double first = round(b, arg);
    if (b->once)
        return first;
    double rates[ROUNDS_MAX];
    size_t count = 0;
    uint64_t deadline_ns = bench_now_ns() + NS_PER_SECOND;
    do
        rates[count++] = round(b, arg);
    while (count < ROUNDS_MAX && bench_now_ns() < deadline_ns);
    return bench_quantile(rates, count, 0.5);
}

void bench_print(const char *name, double value, const char *unit)
{
    printf("%s %.*f %s\n", name, value < 10 ? 2 : 0, value, unit);
    fflush(stdout);
}

/* == Actors == */

static void echo_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    bench_check(belay_reply(ctx, msg->type, msg->data, msg->size));
}

const belay_props bench_echo = {.receive = echo_receive};

typedef struct summer {
    bench_sum job;
    uint64_t sum;
} summer;

static void summer_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)ctx;
    ((summer *)state)->job = *(const bench_sum *)args;
}

static void summer_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    summer *self = state;
    self->sum += bench_number(msg);
    if (--self->job.left == 0)
        bench_send(ctx, self->job.driver, self->sum);
}

const belay_props bench_summer = {
    .start = summer_start, .receive = summer_receive, .state_size = sizeof(summer)};

typedef struct order {
    void (*build)(belay_ctx *ctx, void *plan);
    void *plan;
    belay_ref driver;
} order;

static void parent_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    belay_ref *driver = state;
    if (msg->type != BENCH_GO) {
        bench_send(ctx, *driver, bench_number(msg));
        return;
    }
    const order *o = msg->data;
    *driver = o->driver;
    o->build(ctx, o->plan);
    bench_check(belay_reply(ctx, BENCH_GO, NULL, 0));
}

belay_ref bench_parent(bench *b, const belay_strategy *strategy,
                       void (*build)(belay_ctx *ctx, void *plan), void *plan)
{
    belay_props props = {
        .receive = parent_receive, .state_size = sizeof(belay_ref), .strategy = strategy};
    belay_ref parent = bench_spawn(b->ctx, &props, NULL, 0);
    order o = {build, plan, b->driver};
    belay_msg go = {.type = BENCH_GO, .data = &o, .size = sizeof o};
    const belay_msg *reply;
    bench_check(belay_ask(b->ctx, parent, &go, BENCH_PATIENCE_MS, &reply));
    return parent;
}

static const belay_msg *expect(bench *b, uint32_t type)
{
    const belay_msg *msg;
    bench_check(belay_receive(b->ctx, BENCH_PATIENCE_MS, &msg));
    if (msg->type != type)
        bench_die("got a message of type %" PRIu32 ", not %" PRIu32, msg->type, type);
    return msg;
}

uint64_t bench_collect(bench *b, uint64_t count)
{
    uint64_t sum = 0;
    while (count-- > 0)
        sum += bench_number(expect(b, BENCH_NUMBER));
    return sum;
}

void bench_settle(bench *b)
{
    bench_check(belay_system_settle(b->system, BENCH_PATIENCE_MS));
}

double bench_ask_rate(bench *b, belay_ref echo, uint64_t count)
{
    uint64_t sum = 0, start_ns = bench_now_ns();
    for (uint64_t n = count; n > 0; n--)
        sum += bench_ask(b->ctx, echo, n);
    double rate = bench_rate(count, start_ns);
    bench_verify(sum, count * (count + 1) / 2);
    return rate;
}

void bench_stop(bench *b, belay_ref actor)
{
    bench_check(belay_watch(b->ctx, actor, 0));
    bench_check(belay_stop(b->ctx, actor));
    expect(b, BELAY_TERMINATED);
}
