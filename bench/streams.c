/* Producers that send the numbers from `each` down to 1 towards one actor that sums them. */
#include "harness.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { OUTSIDE_THREADS = 4, POOL_SIZE = 8, PACED_BATCH = 100, MARK_BYTES = 64 << 10 };

typedef struct stream {
    uint64_t producers, each;
    uint64_t batch;     /* sends in one turn; 0: all */
    size_t mark_bytes;  /* of the summer's mailbox */
    uint32_t pool_size; /* of a pool between the producers and the summer; 0: none */

    belay_ref driver;
    belay_ref *starts;
} stream;

typedef struct producer {
    belay_ref to;
    uint64_t batch;
} producer;

static void producer_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)ctx;
    *(producer *)state = *(const producer *)args;
}

static void producer_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    const producer self = *(producer *)state;
    uint64_t n = bench_number(msg);
    uint64_t rest = self.batch && n > self.batch ? n - self.batch : 0;
    for (; n > rest; n--)
        bench_send(ctx, self.to, n);
    if (rest > 0)
        bench_send(ctx, belay_self(ctx), rest);
}

static void relay_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    bench_send(ctx, ((producer *)state)->to, bench_number(msg));
}

static void build_stream(belay_ctx *ctx, void *plan)
{
    const stream *s = plan;
    belay_props props = bench_summer;
    props.mailbox_mark_bytes = s->mark_bytes;
    bench_sum sum = {s->driver, s->producers * s->each};
    producer args = {bench_spawn(ctx, &props, &sum, sizeof sum), s->batch};

    props = (belay_props){.start = producer_start,
                          .receive = relay_receive,
                          .state_size = sizeof(producer),
                          .pool_size = s->pool_size};
    if (s->pool_size)
        args.to = bench_spawn(ctx, &props, &args, sizeof args);

    props.receive = producer_receive;
    props.pool_size = 0;
    for (uint64_t i = 0; i < s->producers; i++)
        s->starts[i] = bench_spawn(ctx, &props, &args, sizeof args);
}

/* Waits for the sum of a stream that began at `start_ns`, and returns its rate. */
static double finish(bench *b, uint64_t producers, uint64_t each, uint64_t start_ns)
{
    uint64_t sum = bench_collect(b, 1);
    double rate = bench_rate(producers * each, start_ns);
    bench_verify(sum, producers * each * (each + 1) / 2);
    return rate;
}

static double run_stream(bench *b, stream s)
{
    s.driver = b->driver;
    s.starts = bench_calloc(s.producers, sizeof *s.starts);
    belay_ref parent = bench_parent(b, NULL, build_stream, &s);

    uint64_t start_ns = bench_now_ns();
    for (uint64_t i = 0; i < s.producers; i++)
        bench_send(b->ctx, s.starts[i], s.each);
    double rate = finish(b, s.producers, s.each, start_ns);

    bench_stop(b, parent);
    free(s.starts);
    return rate;
}

static double counting(bench *b, const void *arg)
{
    (void)arg;
    return run_stream(b, (stream){.producers = 1, .each = bench_scaled(b, 1000000)});
}

static double fanin(bench *b, const void *arg)
{
    (void)arg;
    return run_stream(b, (stream){.producers = 100, .each = bench_scaled(b, 10000)});
}

static double pool(bench *b, const void *arg)
{
    (void)arg;
    return run_stream(
        b, (stream){.producers = 1, .each = bench_scaled(b, 1000000), .pool_size = POOL_SIZE});
}

static double backpressure(bench *b, const void *arg)
{
    (void)arg;
    return run_stream(b, (stream){.producers = 10,
                                  .each = bench_scaled(b, 100000),
                                  .batch = PACED_BATCH,
                                  .mark_bytes = MARK_BYTES});
}

typedef struct outsider {
    belay_system *system;
    belay_ref to;
    uint64_t each;
} outsider;

static void *send_from_outside(void *arg)
{
    const outsider *o = arg;
    belay_ctx *ctx;
    bench_check(belay_ctx_open(o->system, &ctx));
    for (uint64_t n = o->each; n > 0; n--)
        bench_send(ctx, o->to, n);
    belay_ctx_close(ctx);
    return NULL;
}

static double outside(bench *b, const void *arg)
{
    (void)arg;
    uint64_t each = bench_scaled(b, 1000000 / OUTSIDE_THREADS);
    bench_sum sum = {b->driver, OUTSIDE_THREADS * each};
    outsider o = {b->system, bench_spawn(b->ctx, &bench_summer, &sum, sizeof sum), each};

    pthread_t threads[OUTSIDE_THREADS];
    uint64_t start_ns = bench_now_ns();
    for (int i = 0; i < OUTSIDE_THREADS; i++) {
        int error = pthread_create(&threads[i], NULL, send_from_outside, &o);
        if (error)
            bench_die("cannot start a thread: %s", strerror(error));
    }
    double rate = finish(b, OUTSIDE_THREADS, each, start_ns);

    for (int i = 0; i < OUTSIDE_THREADS; i++)
        pthread_join(threads[i], NULL);
    bench_stop(b, o.to);
    return rate;
}

static const bench_workload workloads[] = {
    {"counting", "one producer floods one actor", .round = counting, .unit = "messages/s"},
    {"fanin", "100 producers flood one actor", .round = fanin, .unit = "messages/s"},
    {"outside", "4 outside threads flood one actor", .round = outside, .unit = "messages/s"},
    {"pool", "counting, through a pool of 8", .round = pool, .unit = "jobs/s"},
    {"backpressure", "10 producers, paced by a mailbox mark of 64 KiB", .round = backpressure,
     .unit = "messages/s"},
};
BENCH_FAMILY(workloads);
