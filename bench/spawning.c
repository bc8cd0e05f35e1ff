/* What an actor costs: the time to spawn and stop it, and its memory while idle. */
#include "harness.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { FAN_OUT = 10 };
enum { RANGE = BENCH_TYPES };

/* == skynet == */

typedef struct range {
    uint64_t first, leaves;
} range;

typedef struct subtree {
    uint64_t sum, answers;
} subtree;

static belay_receive_fn subtree_receive;
static const belay_props subtree_props = {.receive = subtree_receive,
                                          .state_size = sizeof(subtree)};

static void send_range(belay_ctx *ctx, belay_ref to, range r)
{
    bench_check(belay_send(ctx, to, RANGE, &r, sizeof r));
}

static void answer(belay_ctx *ctx, uint64_t sum)
{
    bench_send(ctx, belay_parent(ctx), sum);
    bench_check(belay_stop(ctx, belay_self(ctx)));
}

static void subtree_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    subtree *self = state;
    if (msg->type == BENCH_NUMBER) {
        self->sum += bench_number(msg);
        if (++self->answers == FAN_OUT)
            answer(ctx, self->sum);
        return;
    }
    const range *r = msg->data;
    if (r->leaves == 1) {
        answer(ctx, r->first);
        return;
    }
    uint64_t each = r->leaves / FAN_OUT;
    for (uint64_t i = 0; i < FAN_OUT; i++)
        send_range(ctx, bench_spawn(ctx, &subtree_props, NULL, 0),
                   (range){r->first + i * each, each});
}

static void build_root(belay_ctx *ctx, void *plan)
{
    *(belay_ref *)plan = bench_spawn(ctx, &subtree_props, NULL, 0);
}

static double skynet(bench *b, const void *arg)
{
    (void)arg;
    uint64_t leaves = 1, actors = 1;
    while (leaves * FAN_OUT <= bench_scaled(b, 1000000)) {
        leaves *= FAN_OUT;
        actors += leaves;
    }
    belay_ref root;
    belay_ref parent = bench_parent(b, NULL, build_root, &root);

    uint64_t start_ns = bench_now_ns();
    send_range(b->ctx, root, (range){0, leaves});
    uint64_t sum = bench_collect(b, 1);
    double rate = bench_rate(actors, start_ns);

    bench_verify(sum, leaves * (leaves - 1) / 2);
    bench_stop(b, parent);
    return rate;
}

/* == idle == */

static _Atomic uint64_t idle_started;

static void idle_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)ctx, (void)state, (void)args;
    idle_started++;
}

static void build_idle(belay_ctx *ctx, void *plan)
{
    belay_props props = bench_echo;
    props.start = idle_start;
    for (uint64_t i = 0; i < *(const uint64_t *)plan; i++)
        bench_spawn(ctx, &props, NULL, 0);
}

static double resident_bytes(void)
{
    char line[128], *resident;
    FILE *statm = fopen("/proc/self/statm", "re");
    if (!statm || !fgets(line, sizeof line, statm))
        bench_die("cannot read /proc/self/statm");
    fclose(statm);
    (void)strtod(line, &resident); /* the first field is the virtual size */
    return strtod(resident, NULL) * (double)sysconf(_SC_PAGESIZE);
}

static void idle(bench *b)
{
    uint64_t count = bench_scaled(b, 1000000);
    double before = resident_bytes();
    bench_parent(b, NULL, build_idle, &count);
    bench_settle(b);
    bench_verify(idle_started, count);
    bench_print("idle", (resident_bytes() - before) / (double)count, "bytes/actor");
}

static const bench_workload workloads[] = {
    {"skynet", "a tree of 1,111,111 actors sums its leaves", .round = skynet, .unit = "actors/s"},
    {"idle", "resident memory of a million started actors", .run = idle},
};
BENCH_FAMILY(workloads);
