/* Producers flood a consumer that keeps stalling. Back-pressure holds memory flat, through a relay
 * too, and nothing is lost. */
#include "stress.h"

#include <pthread.h>

enum { GO, ITEM, DONE };
enum { PRODUCERS = 3, ITEMS = 100000 / SLOWDOWN, BURST = 10, STALLS = 20 };
enum { MARK_BYTES = 32 << 10, SLACK_BYTES = 1 << 20 };

typedef struct item {
    uint32_t producer;
    uint32_t number;
    char padding[500];
} item;

_Static_assert(ITEMS * sizeof(item) > 4 * SLACK_BYTES, "one producer alone would pass the limit");

static belay_ref consumer, relay, referee;
static uint32_t consumed[PRODUCERS], total;

static void consume(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    if (msg->type == BELAY_TICK) {
        REQUIRE(!belay_hold(ctx, false));
        return;
    }
    const item *got = msg->data;
    REQUIRE(got->number == consumed[got->producer]++);
    if (total++ % (PRODUCERS * ITEMS / STALLS) == 0)
        REQUIRE(!belay_hold(ctx, true) && !belay_timer_start(ctx, 0, 5, 0));
    if (total == PRODUCERS * ITEMS)
        REQUIRE(!belay_send(ctx, referee, DONE, NULL, 0));
}

static void pass_on(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    REQUIRE(!belay_post(ctx, consumer, msg, 0));
}

/* Producer 0 sends to the consumer, and producer 1 to the relay. */
static void produce(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    item *next = state;
    next->producer = *(const uint32_t *)msg->data;
    for (int i = 0; i < BURST; i++, next->number++)
        REQUIRE(!belay_send(ctx, next->producer ? relay : consumer, ITEM, next, sizeof *next));
    if (next->number < ITEMS)
        REQUIRE(!belay_post(ctx, belay_self(ctx), msg, 0));
}

static void *produce_outside(void *unused)
{
    belay_ctx *ctx;
    REQUIRE(!belay_ctx_open(the_system, &ctx));
    for (item next = {.producer = PRODUCERS - 1}; next.number < ITEMS; next.number++)
        REQUIRE(!belay_send(ctx, consumer, ITEM, &next, sizeof next));
    belay_ctx_close(ctx);
    return unused;
}

static void flood(uint32_t workers, belay_placement placement)
{
    begin((belay_config){.workers = workers});
    consumed[0] = consumed[1] = consumed[2] = total = 0;
    referee = belay_self(me);
    belay_props marked = {
        .receive = consume, .placement = placement, .mailbox_mark_bytes = MARK_BYTES};
    consumer = spawn(&marked, NULL, 0);
    relay = spawn(&(belay_props){.receive = pass_on, .mailbox_mark_bytes = MARK_BYTES}, NULL, 0);
    size_t bytes = gauge_bytes();
    gauge_peak_bytes();

    for (uint32_t i = 0; i < PRODUCERS - 1; i++) {
        belay_props props = {.receive = produce, .state_size = sizeof(item), .transactional = i};
        assert_ok(belay_send(me, spawn(&props, NULL, 0), GO, &i, sizeof i));
    }
    pthread_t outsider;
    assert_int_equal(pthread_create(&outsider, NULL, produce_outside, NULL), 0);
    await(DONE);
    pthread_join(outsider, NULL);
    assert_in_range(gauge_peak_bytes(), 0, bytes + SLACK_BYTES);
    end();
    for (size_t i = 0; i < PRODUCERS; i++)
        assert_int_equal(consumed[i], ITEMS);
}

TEST(a_flood_stays_in_flat_memory_on_one_worker)
{
    flood(1, BELAY_SHARED);
}

TEST(a_flood_stays_in_flat_memory_on_several_workers)
{
    flood(3, BELAY_SHARED);
}

TEST(a_flood_of_an_actor_on_its_own_thread_stays_in_flat_memory)
{
    flood(2, BELAY_OWN_THREAD);
}
