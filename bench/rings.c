/* Tokens that hop round rings of actors. A token is `sum << HOP_BITS | hops left`, and each actor
 * adds its position, from 1, to the sum. */
#include "harness.h"

#include <stdlib.h>

enum { HOP_BITS = 20, HOPS_MAX = 1000000, TRANSACTIONAL_STATE_BYTES = 64 };
enum { LINK = BENCH_TYPES };

typedef struct hop {
    belay_ref next;
    belay_ref driver;
    uint64_t step;
} hop;

/* `hops` is a multiple of `size / tokens`, so that every position is visited equally often. */
typedef struct rings {
    uint64_t count, size;
    uint64_t tokens; /* in each ring */
    uint64_t hops;   /* of each token */
    uint64_t quiet;  /* actors beside the rings, which get no mail */
    bool transactional;

    belay_ref driver;
    belay_ref *actors;
} rings;

static void hop_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    hop *self = state;
    if (msg->type == LINK) {
        *self = *(const hop *)msg->data;
        return;
    }
    uint64_t token = bench_number(msg) + self->step;
    if (token % (1 << HOP_BITS) == 0)
        bench_send(ctx, self->driver, token >> HOP_BITS);
    else
        bench_send(ctx, self->next, token);
}

static void build_rings(belay_ctx *ctx, void *plan)
{
    const rings *r = plan;
    belay_props props = {.receive = hop_receive,
                         .state_size = r->transactional ? TRANSACTIONAL_STATE_BYTES : sizeof(hop),
                         .transactional = r->transactional};
    for (belay_ref *ring = r->actors; ring < r->actors + r->count * r->size; ring += r->size) {
        for (uint64_t i = 0; i < r->size; i++)
            ring[i] = bench_spawn(ctx, &props, NULL, 0);
        for (uint64_t i = 0; i < r->size; i++) {
            hop link = {ring[(i + 1) % r->size], r->driver, ((i + 1) << HOP_BITS) - 1};
            bench_check(belay_send(ctx, ring[i], LINK, &link, sizeof link));
        }
    }
    for (uint64_t i = 0; i < r->quiet; i++)
        bench_spawn(ctx, &bench_echo, NULL, 0);
}

static double run_rings(bench *b, rings r)
{
    r.driver = b->driver;
    r.actors = bench_calloc(r.count * r.size, sizeof *r.actors);
    belay_ref parent = bench_parent(b, NULL, build_rings, &r);
    bench_settle(b);

    uint64_t tokens = r.count * r.tokens, sum = 0;
    uint64_t start_ns = bench_now_ns();
    /* A token has room for HOPS_MAX hops, so a scaled-up journey is made in legs. */
    for (uint64_t left = r.hops, leg; left > 0; left -= leg) {
        leg = left < HOPS_MAX ? left : HOPS_MAX;
        for (uint64_t i = 0; i < tokens; i++)
            bench_send(b->ctx, r.actors[i * (r.size / r.tokens)], leg);
        sum += bench_collect(b, tokens);
    }
    double rate = bench_rate(tokens * r.hops, start_ns);

    bench_verify(sum, tokens * r.hops * (r.size + 1) / 2);
    bench_stop(b, parent);
    free(r.actors);
    return rate;
}

static rings one_pair(const bench *b)
{
    return (rings){.count = 1, .size = 2, .tokens = 1, .hops = 2 * bench_scaled(b, 500000)};
}

static rings one_ring(uint64_t tokens, uint64_t hops)
{
    return (rings){.count = 1, .size = 10 * tokens, .tokens = tokens, .hops = hops};
}

static double pingpong(bench *b, const void *arg)
{
    (void)arg;
    return run_rings(b, one_pair(b));
}

static double txn_pingpong(bench *b, const void *arg)
{
    (void)arg;
    rings r = one_pair(b);
    r.transactional = true;
    return run_rings(b, r);
}

static double quiet(bench *b, const void *arg)
{
    (void)arg;
    rings r = one_pair(b);
    r.quiet = bench_scaled(b, 100000);
    return run_rings(b, r);
}

static double pairs(bench *b, const void *arg)
{
    (void)arg;
    return run_rings(b,
                     (rings){.count = bench_scaled(b, 64), .size = 2, .tokens = 1, .hops = 20000});
}

static double ring(bench *b, const void *arg)
{
    (void)arg;
    return run_rings(b, one_ring(bench_scaled(b, 100), 10000));
}

static double million(bench *b, const void *arg)
{
    (void)arg;
    return run_rings(b, one_ring(bench_scaled(b, 100000), 50));
}

static const bench_workload workloads[] = {
    {"pingpong", "one token between two actors", .round = pingpong, .unit = "messages/s"},
    {"ring", "100 tokens round 1,000 actors", .round = ring, .unit = "messages/s"},
    {"pairs", "64 games of pingpong at once", .round = pairs, .unit = "messages/s"},
    {"txn-pingpong", "pingpong between transactional actors with 64 bytes of state",
     .round = txn_pingpong, .unit = "messages/s"},
    {"quiet", "pingpong beside 100,000 quiet actors", .round = quiet, .unit = "messages/s"},
    {"million", "100,000 tokens round a million actors", .round = million, .unit = "messages/s"},
};
BENCH_FAMILY(workloads);
