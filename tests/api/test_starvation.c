/* Each allocation of a busy story fails in turn. Nothing may crash or leak, and each request must
 * still have its one outcome. */
#include "rig.h"

static long failing;
static bool has_failed;

static void live_on_little(void)
{
    DEFINE("spare");
    DEFINE("pool", .props.pool_size = 2, .props.mailbox_mark_bytes = 20);
    DEFINE("kid", .on_start = "timer 1 1; own file", .props.quarantine = ref_of("me"),
           .props.wrapper =
               RULE(.kind = "db", .decision = BELAY_RESTART, .retries = 1, .backoff_min_ms = 1,
                    .max_restarts = 1, .when_spent = BELAY_REPLACE, ARGS_OF("spare")));
    SPAWN("p", .props.transactional = true,
          .on_start = "spawn kid; spawn pool; watch kid starts; watch kid restarts",
          .props.strategy = STRATEGY(RULES({.decision = BELAY_RESTART}), .max_restarts = 5,
                                     .scope = BELAY_ALL_FOR_ONE));
    static const char *const scripts[] = {
        "add; later {reply 1}", "forward kid {fail db}", "forward pool {reply 2}",
        "request pool {fail parse} 9 5; open; become; catch 1", "replace kid kid; keep"};

    gauge_fail_after(failing);
    int outcomes_due = 0;
    for (size_t i = 0; i < COUNT(scripts); i++) {
        belay_msg request = message(scripts[i]);
        request.tag = 1;
        outcomes_due += belay_request(me, ref_of("p"), &request, BELAY_FOREVER) == BELAY_OK;
    }
    belay_system_wait(the_system, 20);
    act("drain root 100");
    belay_system_wait(the_system, 200);
    has_failed = gauge_fail_after(-1) < 0;

    act("stop root");
    for (const belay_msg *msg; belay_receive(me, PATIENCE_MS, &msg) == BELAY_OK;)
        outcomes_due -= msg->tag == 1;
    assert_int_equal(outcomes_due, 0);
}

TEST(no_failed_allocation_crashes_leaks_or_loses_an_outcome)
{
    for (uint64_t seed = 1; seed <= 8; seed++) {
        failing = -1;
        do {
            failing++;
            play(live_on_little, seed, 0);
        } while (has_failed);
        assert_true(failing > 10);
    }
}

static void create_on_little(belay_config config)
{
    size_t bytes = gauge_bytes(), descriptors = gauge_descriptors();
    config.allocate = gauge_allocate;
    belay_err err = BELAY_ENOMEM;
    for (long count = 0; err == BELAY_ENOMEM; count++) {
        belay_system *system = NULL;
        belay_ctx *ctx;
        gauge_fail_after(count);
        err = belay_system_create(&config, &system);
        err = err ? err : belay_ctx_open(system, &ctx);
        gauge_fail_after(-1);
        belay_system_destroy(system);
        assert_int_equal(gauge_bytes(), bytes);
        assert_int_equal(gauge_descriptors(), descriptors);
    }
    assert_ok(err);
}

TEST(a_system_that_cannot_be_created_leaves_nothing)
{
    create_on_little(
        (belay_config){.seed = 1, .strategy = RULE(.kind = "db", .decision = BELAY_STOP)});
    create_on_little((belay_config){.workers = 2});
}

/* The allocation of the order shows only where small blocks are not cached. */
static void replace_on_little(void)
{
    DEFINE("new");
    SPAWN("old", .props.wrapper = RULE(.decision = BELAY_REPLACE, ARGS_OF("new")));
    act("send old {fail db}; send old next");
    gauge_fail_after(failing);
    settle();
    has_failed = gauge_fail_after(-1) < 0;
    expect("old", "");
    if (strcmp(heard("new"), "next") != 0)
        assert_like(heard("log"), "*memory*");
}

TEST(an_actor_that_cannot_be_replaced_does_not_go_on_as_it_was)
{
    failing = -1;
    do {
        failing++;
        play(replace_on_little, 1, 0);
    } while (has_failed);
}
