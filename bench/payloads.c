/* Pingpong with payloads of 8 bytes to 1 MiB, copied or shared. A payload ends in its own size,
 * which the receivers add up. */
#include "harness.h"

enum { HOPS_MAX = 1000000, ROUND_BYTES = 1 << 30 };
enum { BALL = BENCH_TYPES };

typedef struct payload {
    const char *name;
    uint32_t size;
    bool shared;
} payload;

typedef struct player {
    belay_ref partner, driver;
    uint64_t left; /* balls still to take */
    uint64_t sum;
    bool hits_last; /* whether its last ball goes back too */
} player;

static void player_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    player *self = state;
    if (msg->type == BENCH_GO) {
        *self = *(const player *)msg->data;
        return;
    }
    const uint64_t *words = msg->buffer ? msg->buffer->data : msg->data;
    size_t size = msg->buffer ? msg->buffer->size : msg->size;
    self->sum += words[size / sizeof *words - 1];
    if (--self->left > 0 || self->hits_last)
        bench_check(msg->buffer ? belay_post(ctx, self->partner, msg, 0)
                                : belay_send(ctx, self->partner, BALL, msg->data, msg->size));
    if (self->left == 0)
        bench_send(ctx, self->driver, self->sum);
}

static void serve(bench *b, belay_ref to, const payload *p)
{
    belay_buffer *bytes = belay_buffer_create(b->ctx, BELAY_TURN, p->size);
    if (!bytes)
        bench_die("out of memory");
    for (size_t i = 0; i < p->size / sizeof(uint64_t); i++)
        ((uint64_t *)bytes->data)[i] = (i + 1) * sizeof(uint64_t);
    belay_msg shared = {.type = BALL, .buffer = bytes};
    belay_msg copied = {.type = BALL, .data = bytes->data, .size = p->size};
    bench_check(belay_post(b->ctx, to, p->shared ? &shared : &copied, 0));
}

static double rally(bench *b, const void *arg)
{
    const payload *p = arg;
    uint64_t hops =
        p->shared || ROUND_BYTES / p->size > HOPS_MAX ? HOPS_MAX : ROUND_BYTES / p->size;
    uint64_t each = bench_scaled(b, hops / 2);

    static const belay_props props = {.receive = player_receive, .state_size = sizeof(player)};
    belay_ref players[] = {bench_spawn(b->ctx, &props, NULL, 0),
                           bench_spawn(b->ctx, &props, NULL, 0)};
    for (int i = 0; i < 2; i++) {
        player setup = {players[1 - i], b->driver, .left = each, .hits_last = i == 0};
        bench_check(belay_send(b->ctx, players[i], BENCH_GO, &setup, sizeof setup));
    }
    bench_settle(b);

    uint64_t start_ns = bench_now_ns();
    serve(b, players[0], p);
    uint64_t sum = bench_collect(b, 2);
    double rate = bench_rate(2 * each, start_ns);

    bench_verify(sum, 2 * each * p->size);
    bench_stop(b, players[0]);
    bench_stop(b, players[1]);
    return rate;
}

static void payloads(bench *b)
{
    static const payload sizes[] = {
        {"payload-8", 8, false},        {"payload-64", 64, false},
        {"payload-1k", 1 << 10, false}, {"payload-16k", 16 << 10, false},
        {"payload-1m", 1 << 20, false}, {"payload-1m-shared", 1 << 20, true},
    };
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        bench_print(sizes[i].name, bench_median(b, rally, &sizes[i]), "messages/s");
}

static const bench_workload workloads[] = {
    {"payload", "pingpong with 8 bytes to 1 MiB, a line for each size", .run = payloads},
};
BENCH_FAMILY(workloads);
