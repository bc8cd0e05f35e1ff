/* Starts that fail: what watchers are told, and what becomes of a replacement. */
#include "rig.h"

STORY(no_actor_above_one_that_never_started_has_started)
{
    DEFINE("db", .on_start = "fail db");
    DEFINE("fine");
    DEFINE("middle", .on_start = "spawn db; spawn fine");
    SPAWN("app", .on_start = "spawn middle");
    act("watch app starts; watch middle starts; watch fine starts");
    expect("me", "fine started");
    act("unwatch fine; stop middle");
    expect("me", "middle terminated");
}

STORY(an_actor_whose_pool_never_started_has_not_started)
{
    DEFINE("pool", .on_start = "fail db", .props.pool_size = 3);
    DEFINE("app", .on_start = "spawn pool");
    act("spawn app; watch app starts");
    expect("me", "");
    act("spawn pool; watch pool starts");
    assert_like(heard("me"), "pool terminated*");
}

STORY(a_restart_in_which_all_start_brings_the_notice)
{
    DEFINE("db", .faults = 1, .on_start = "flaky db");
    SPAWN("app", .on_start = "spawn db");
    act("watch app starts");
    expect("me", "");
    tell("app", "fail again");
    expect("me", "app started");
}

STORY(a_child_that_starts_and_stops_at_once_has_started)
{
    DEFINE("helper");
    DEFINE("job", .on_start = "spawn helper; stop self");
    SPAWN("app", .on_start = "spawn job");
    act("watch app starts");
    expect("me", "app started");
}

STORY(a_replacement_that_fails_to_start_goes_back_with_its_mail)
{
    DEFINE("bad", .on_start = "fail settings");
    SPAWN("a", .hooks = true);
    act("watch a restarts; replace a bad; send a hello");
    expect("a", "start, restart, start, hello");
    expect("decided|me", "decided root: replace a, me a restarted settings");
    assert_like(heard("log"), "E /a: failed to start: settings*goes back*");
}

STORY(a_replacement_goes_back_wherever_the_child_would_be_lost)
{
    const belay_strategy *strategies[] = {
        STRATEGY(RULES({.decision = BELAY_STOP}), .scope = BELAY_ALL_FOR_ONE),
        RULE(.kind = "other", .decision = BELAY_RESUME),
        RULE(.decision = BELAY_RESTART, .max_restarts = 2),
        RESUME,
    };
    for (size_t i = 0; i < COUNT(strategies); i++) {
        CONFIGURE(.strategy = strategies[i]);
        DEFINE("bad", .on_start = "fail settings");
        DEFINE("worse", .on_start = "fail settings", .props.temporary = true,
               .props.wrapper = RESTART);
        SPAWN("a");
        SPAWN("sibling", .hooks = true);
        act("replace a bad; send a one");
        expect("a", "one");
        act("replace a worse; send a two");
        expect("a", "two");
        act("replace a bad; replace a bad; send a three");
        expect("a|sibling", "sibling start, a three");
    }
}

STORY(a_replacement_goes_back_once_and_only_until_it_has_started)
{
    role *next = DEFINE("next", .on_start = "flaky db");
    SPAWN("a");
    act("watch a; replace a next");
    settle();
    next->faults = 1;
    tell("a", "fail parse");
    expect("me", "a terminated db");

    role *b = SPAWN("b", .on_start = "flaky old");
    b->faults = next->faults = 1;
    act("watch b; replace b next");
    expect("me", "b terminated old");
}

STORY(a_rule_that_escalates_sees_the_failed_start_of_a_replacement)
{
    DEFINE("bad", .on_start = "fail settings");
    DEFINE("kid");
    SPAWN("p", .on_start = "spawn kid", .props.strategy = RULE(.decision = BELAY_ESCALATE));
    tell("p", "replace kid bad");
    expect("decided", "p: escalate kid, root: stop p");
}

STORY(each_worker_of_a_pool_goes_back)
{
    DEFINE("bad", .on_start = "fail settings", .props.pool_size = 2);
    SPAWN("pool", .on_start = "up", .props.pool_size = 2);
    act("replace pool bad");
    expect("pool", "up, up, up, up");
    act("ask pool {reply hi}");
    expect("me", "got hi");
}

static void start_without_arguments(belay_ctx *ctx, void *state, const void *args)
{
    (void)state;
    if (args)
        belay_fail(ctx, "settings", "it takes none");
    else
        note("a", "up");
}

STORY(an_actor_that_had_no_arguments_goes_back_to_none)
{
    belay_ref a;
    assert_ok(belay_spawn(me, &(belay_props){.start = start_without_arguments}, "a", NULL, 0, &a));
    assert_ok(belay_replace(me, a, NULL, "new", sizeof "new"));
    expect("a", "up, up");
}

static int outages;

/* Only the runtime's failures have no file. */
static void start_in_outage(belay_ctx *ctx, void *state, const void *args)
{
    puppet *self = state;
    self->role = *(role *const *)args;
    if (outages-- > 0)
        belay_fail_at(ctx, NULL, 0, "node.lost", "no node answers");
}

SEEDED(by_default_an_outage_at_start_is_waited_out_with_the_mail)
{
    role *a = DEFINE("a");
    a->props.start = start_in_outage;
    outages = 100;
    act("spawn a; send a hello");
    advance(60000);
    assert_in_range(100 - outages, 15, 25);
    expect("a|dead", "");
    outages = 0;
    advance(5000);
    expect("a|dead", "a hello");
}
