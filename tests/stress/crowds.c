/* Large families and long queues. Each test takes a fraction of a second of processor time, and
 * would take minutes if its work grew with the square of the crowd. */
#include "stress.h"

#include <time.h>

enum { CROWD = 200000 / SLOWDOWN, SECONDS_MAX = 15 };

static void within_reason(test_body *body)
{
    clock_t began = clock();
    begin((belay_config){.seed = 1});
    body();
    end();
    assert_in_range((clock() - began) / CLOCKS_PER_SEC, 0, SECONDS_MAX);
}

TEST_WITH(within_reason, the_root_stops_before_it_has_heard_of_a_crowd)
{
    for (int i = 0; i < CROWD; i++)
        spawn(&(belay_props){0}, NULL, 0);
}

static void refuse(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    static int expected;
    REQUIRE(*(const int *)msg->data == expected++);
    if (expected == CROWD)
        belay_reply(ctx, 1, NULL, 0);
    if (expected % (CROWD / 10) == 1)
        belay_fail(ctx, "db", "down");
}

TEST_WITH(within_reason, a_pool_works_off_a_long_queue_in_order_while_its_breaker_opens_and_closes)
{
    belay_ref pool = spawn(
        &(belay_props){.receive = refuse, .pool_size = 1, .pool_breaker = 1, .pool_breaker_ms = 1},
        NULL, 0);
    for (int i = 0; i < CROWD; i++)
        assert_ok(belay_send(me, pool, 1, &i, sizeof i));
    await(1);
}

static int starts_seen;

static void watch_target(belay_ctx *ctx, void *state, const void *target)
{
    (void)state;
    belay_watch(ctx, *(const belay_ref *)target, 0);
    belay_watch(ctx, *(const belay_ref *)target, BELAY_WATCH_START);
}

static void count_starts(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)ctx;
    (void)state;
    starts_seen += msg->type == BELAY_STARTED;
}

TEST_WITH(within_reason, a_crowd_comes_to_watch_one_actor_one_by_one)
{
    belay_ref target = spawn(&(belay_props){0}, NULL, 0);
    for (int i = 0; i < CROWD; i++) {
        spawn(&(belay_props){.start = watch_target, .receive = count_starts}, &target,
              sizeof target);
        assert_ok(belay_system_settle(the_system, PATIENCE_MS));
    }
    assert_int_equal(starts_seen, CROWD);
}
