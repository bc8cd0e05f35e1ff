/* Groups that restart or stop in order, and siblings that fail together. */
#include "rig.h"

#define GROUP(in, ...) STRATEGY(RULES(__VA_ARGS__), .scope = (in))
#define RESTART_REST GROUP(BELAY_REST_FOR_ONE, {.decision = BELAY_RESTART})

/* The parent "p", with the children "a", "b" and "c". The middle one has a thread and a child. */
static void spawn_family(const belay_strategy *strategy, bool stop_in_order)
{
    DEFINE("kid");
    DEFINE("a", .hooks = true, .on_start = "flaky db");
    DEFINE("b", .hooks = true, .on_start = "own file; spawn kid; flaky db",
           .props.placement = BELAY_OWN_THREAD);
    DEFINE("c", .hooks = true);
    SPAWN("p", .on_start = "spawn a; spawn b; spawn c", .props.strategy = strategy,
          .props.stop_in_order = stop_in_order);
    heard("a|b|c");
}

STORY(rest_for_one_ends_the_youngest_first_and_then_starts_the_oldest_first)
{
    spawn_family(RESTART_REST, false);
    tell("a", "fail db");
    expect("a|b|c", "c restart db, b restart db, b freed file, a restart db, "
                    "a start, b start, c start");
    tell("b", "fail db");
    expect("a|b|c", "c restart db, b restart db, b freed file, b start, c start");
}

STORY(all_for_one_restarts_and_stops_in_order_on_request)
{
    spawn_family(GROUP(BELAY_ALL_FOR_ONE, {.kind = "db", .decision = BELAY_RESTART},
                       {.decision = BELAY_STOP}),
                 true);
    tell("c", "fail db");
    expect("a|b|c", "c restart db, b restart db, b freed file, a restart db, "
                    "a start, b start, c start");
    tell("a", "fail end");
    expect("a|b|c", "c stop end, b stop end, b freed file, a stop end");
}

SEEDED(younger_siblings_wait_with_their_mail_until_an_older_one_has_started)
{
    spawn_family(GROUP(BELAY_REST_FOR_ONE,
                       {.decision = BELAY_RESTART, .backoff_min_ms = 10, .backoff_max_ms = 10}),
                 false);
    role_named("a")->faults = 2;
    tell("a", "fail db");
    tell("c", "clock");
    advance(100);
    expect("c", "restart db, start, 30 ms");
}

STORY(a_temporary_member_is_gone_before_the_others_start)
{
    DEFINE("t", .hooks = true, .props.temporary = true);
    spawn_family(RESTART_REST, false);
    tell("p", "spawn t");
    tell("c", "fail db");
    expect("c|t", "t start, t stop db, c restart db, c start");
}

SEEDED(a_parent_that_stops_or_restarts_meanwhile_leaves_no_member_behind)
{
    static const char *const scripts[] = {"stop self", "fail own", "stop b", "replace b b"};
    for (size_t i = 0; i < 2 * COUNT(scripts); i++) {
        CONFIGURE(0);
        bool stops = i % 2;
        spawn_family(GROUP(BELAY_ALL_FOR_ONE, {.decision = stops ? BELAY_STOP : BELAY_RESTART}),
                     true);
        act("send a {fail db}; send p {send self {send self {%s}}}", scripts[i / 2]);
        settle();
        act("ask a {reply up} 1000; ask c {reply up} 1000");
        assert_null(strstr(heard("me"), "timed out"));
    }
}

STORY(an_ask_to_a_failed_sibling_does_not_hold_up_the_group)
{
    spawn_family(RESTART_REST, false);
    act("send b {ask a {fail db} -1}");
    await("c", "start");
    expect("b", "ask: waiting would never end, restart db, freed file, start");
}

enum { CROWD = 200 };
static belay_ref crowd[CROWD];
static _Atomic unsigned starts;

static void count_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)ctx, (void)state, (void)args;
    starts++;
}

static void fail_at_once(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state, (void)msg;
    belay_fail(ctx, "db", "gone");
}

static void spawn_crowd(belay_ctx *ctx, void *state, const void *args)
{
    (void)state, (void)args;
    belay_props props = {.start = count_start, .receive = fail_at_once};
    for (size_t i = 0; i < CROWD; i++)
        belay_spawn(ctx, &props, NULL, NULL, 0, &crowd[i]);
}

static void upset_crowd(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state, (void)msg;
    for (size_t i = 0; i < CROWD; i++)
        belay_send(ctx, crowd[i], SCRIPT, "", 1);
}

static void fail_together(belay_scope scope, bool stop_in_order)
{
    CONFIGURE(.log_level = BELAY_SILENT);
    belay_props props = {.start = spawn_crowd,
                         .receive = upset_crowd,
                         .strategy = GROUP(scope, {.decision = BELAY_RESTART}),
                         .stop_in_order = stop_in_order};
    belay_ref parent;
    assert_ok(belay_spawn(me, &props, "p", NULL, 0, &parent));
    settle();
    starts = 0;
    assert_ok(belay_send(me, parent, SCRIPT, "", 1));
    settle();
    assert_in_range(starts, CROWD, 20 * CROWD);
}

static void crowds_fail(void)
{
    fail_together(BELAY_ALL_FOR_ONE, false);
    fail_together(BELAY_ALL_FOR_ONE, true);
    fail_together(BELAY_REST_FOR_ONE, false);
}

TEST(siblings_that_fail_together_cost_linear_work)
{
    for (uint64_t seed = 1; seed <= 4; seed++)
        play(crowds_fail, seed, 0);
    play(crowds_fail, 0, 1);
}
