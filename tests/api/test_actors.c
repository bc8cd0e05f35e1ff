/* Spawning, finding, watching and stopping. */
#include "rig.h"

STORY(an_actor_takes_mail_that_was_sent_before_it_started)
{
    DEFINE("a", .hooks = true);
    act("spawn a; send a one; send a two");
    expect("a", "start, one, two");
}

static void check_state(belay_ctx *ctx, void *state, const void *args)
{
    (void)ctx;
    static const char zeroes[40];
    bool fit = (uintptr_t)state % _Alignof(max_align_t) == 0 && !memcmp(state, zeroes, 40);
    note("a", "%s %s", fit ? "fresh" : "unfit", args ? (const char *)args : "nothing");
    memset(state, 1, 40);
}

static void fail_on_anything(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    (void)msg;
    belay_fail(ctx, "db", "on purpose");
}

STORY(each_instance_gets_zeroed_state_and_the_copied_props_and_arguments)
{
    char args[] = "first", kind[] = "db";
    belay_rule rule = {.kind = kind, .decision = BELAY_RESTART};
    belay_strategy wrapper = {.rules = &rule, .rule_count = 1};
    belay_props props = {
        .start = check_state, .receive = fail_on_anything, .state_size = 40, .wrapper = &wrapper};
    belay_ref ref;
    assert_ok(belay_spawn(me, &props, NULL, args, sizeof args, &ref));
    args[0] = kind[0] = 'X';
    rule.decision = BELAY_STOP;
    props.start = NULL;
    assert_ok(belay_send(me, ref, SCRIPT, "", 1));
    expect("a", "fresh first, fresh first");
    expect("decided", "?: restart ?");
}

STORY(props_that_change_between_spawns_are_read_again)
{
    belay_rule rule = {.decision = BELAY_RESUME};
    belay_props props = {.receive = fail_on_anything,
                         .wrapper = STRATEGY(.rules = &rule, .rule_count = 1)};
    belay_ref first, second;
    assert_ok(belay_spawn(me, &props, NULL, NULL, 0, &first));
    rule.decision = BELAY_STOP;
    assert_ok(belay_spawn(me, &props, NULL, NULL, 0, &second));
    assert_ok(belay_send(me, first, SCRIPT, "", 1));
    expect("decided", "?: resume ?");
    assert_ok(belay_send(me, second, SCRIPT, "", 1));
    expect("decided", "?: stop ?");
}

STORY(without_arguments_start_gets_null_and_without_receive_mail_is_dead)
{
    belay_ref ref;
    belay_props props = {.start = check_state, .state_size = 40};
    assert_ok(belay_spawn(me, &props, NULL, NULL, 0, &ref));
    DEFINE("deaf", .ref = ref.id);
    tell("deaf", "hello");
    expect("a", "fresh nothing");
    expect("dead", "deaf {hello}");
}

STORY(a_name_is_unique_among_siblings)
{
    DEFINE("kid");
    SPAWN("a", .on_start = "spawn kid; spawn kid");
    SPAWN("b", .on_start = "spawn kid");
    act("spawn a");
    expect("a|b|me", "a spawn: the name is taken, me spawn: the name is taken");
}

STORY(a_name_is_free_as_soon_as_the_watcher_hears_of_the_stop)
{
    SPAWN("a");
    for (int round = 0; round < 20; round++) {
        const belay_msg *notice;
        belay_ref ref;
        act("watch a; stop a");
        assert_ok(belay_receive(me, PATIENCE_MS, &notice));
        assert_error(belay_lookup(me, "/a", &ref), BELAY_ENOTFOUND);
        act("spawn a");
        assert_string_equal(trace_take("me"), "");
    }
}

STORY(a_parent_may_reuse_a_name_on_the_notice_of_its_stop)
{
    DEFINE("kid", .hooks = true);
    SPAWN("a", .on_start = "spawn kid", .on_runtime = "spawn kid");
    tell("a", "watch kid; stop kid");
    expect("a", "kid terminated");
    expect("kid", "start, stop, start");
}

STORY(paths_lead_from_the_root_or_from_the_caller)
{
    DEFINE("b");
    DEFINE("c");
    SPAWN("a", .on_start = "spawn b; spawn c");
    tell("b", "lookup /a/c; lookup ../c; lookup ..; lookup .; lookup /; lookup c; lookup ../../..");
    expect("b", "found c, found c, found a, found b, found root, "
                "lookup: no such actor, lookup: no such actor");
    tell("a", "lookup b; lookup {}; lookup /a/bb");
    expect("a", "found b, lookup: no such actor, lookup: no such actor");
    act("lookup a/b; lookup /a/b/");
    expect("me", "found b, found b");
}

static void name_family(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    (void)msg;
    note("a", "%s under %s", name_of(belay_self(ctx)), name_of(belay_parent(ctx)));
}

STORY(top_level_actors_have_the_root_as_parent_and_outside_contexts_nobody)
{
    role *a = DEFINE("a");
    a->props.receive = name_family;
    spawn(a);
    tell("a", "");
    expect("a", "a under root");
    assert_int_equal(belay_parent(me).id, 0);
    assert_int_equal(belay_child_count(me), 0);
}

STORY(children_count_until_they_have_stopped)
{
    DEFINE("b");
    DEFINE("c");
    SPAWN("a");
    tell("a", "children; spawn b; spawn c; stop b; children");
    tell("a", "children");
    expect("a", "0 children, 2 children, 1 children");
}

STORY(a_stop_takes_the_children_then_the_hook_then_resources_then_the_mail)
{
    DEFINE("kid", .hooks = true);
    SPAWN("a", .hooks = true, .on_start = "own file; spawn kid", .on_stop = "spawn kid");
    heard("a|kid");
    tell("a", "send self one; send self two; stop self; finished");
    expect("a|kid|dead", "a finished, kid stop, a stop, a spawn: the actor or system has stopped, "
                         "a freed file, dead a {one}, dead a {two}");
}

STORY(a_restart_takes_the_hook_then_the_children_then_resources)
{
    DEFINE("kid", .hooks = true);
    SPAWN("a", .hooks = true, .on_start = "own file; spawn kid");
    heard("a|kid");
    tell("a", "fail db");
    expect("a|kid", "a restart db, kid stop db, a freed file, a start, kid start");
}

STORY(a_stale_ref_leads_to_dead_letters_and_stopping_it_does_nothing)
{
    DEFINE("old", .ref = SPAWN("a")->ref);
    act("stop a");
    settle();
    act("spawn a; send old hello; stop old; drain old 10; send a there");
    expect("dead", "old {hello}");
    expect("a|me", "a there");
}

STORY(poison_and_kill_wait_their_turn_and_no_handler_sees_them)
{
    SPAWN("a", .hooks = true);
    SPAWN("b", .hooks = true);
    act("send a one; poison a; send a two; send b one; kill b");
    expect("a", "start, one, stop");
    expect("b", "start, one, stop kill");
    expect("dead|failed", "dead a {two}");
}

STORY(a_behaviour_lasts_for_its_instance)
{
    SPAWN("a");
    tell("a", "become; one", "two", "fail db", "three");
    expect("a", "one, loud, two, loud, three");
}

STORY(a_notice_carries_the_cause_of_the_stop)
{
    SPAWN("a", .props.wrapper = RULE(.decision = BELAY_STOP));
    SPAWN("b");
    act("watch a; watch b; send a {fail db.connection}");
    expect("me", "a terminated db.connection");
    act("stop b");
    expect("me", "b terminated");
    act("watch b");
    expect("me", "b terminated");
}

STORY(watching_again_only_adds_flags_and_watching_oneself_does_nothing)
{
    SPAWN("a");
    SPAWN("w");
    tell("w", "watch self starts; watch a; watch a restarts; watch a; watch a starts");
    tell("w", "watch a starts", "fail db");
    tell("a", "fail parse");
    act("stop a");
    expect("w", "a started, a restarted parse, a terminated");
}

STORY(restart_notices_come_only_to_those_who_ask)
{
    SPAWN("a");
    SPAWN("w", .on_start = "watch a");
    act("watch a restarts; replace a a");
    tell("a", "fail db");
    expect("me|w", "me a restarted, me a restarted db");
}

STORY(unwatching_withdraws_queued_notices)
{
    SPAWN("a");
    SPAWN("w", .on_start = "watch a restarts; watch a starts; hold; request a keep 1",
          .on_runtime = "unwatch a; release");
    tell("a", "fail db", "stop self");
    expect("w", "#1 the actor or system has stopped");
    expect("dead", "");
}

STORY(a_watch_may_be_made_again_on_its_own_notice)
{
    SPAWN("a");
    SPAWN("w", .faults = 1, .props.wrapper = RESUME, .on_runtime = "shaky db; unwatch a");
    tell("w", "watch a; stop a");
    tell("w", "watch a");
    expect("w", "a terminated, a terminated");
}

STORY(an_outside_context_can_be_watched_and_its_mail_dies_with_it)
{
    belay_ctx *other;
    assert_ok(belay_ctx_open(the_system, &other));
    DEFINE("other", .ref = belay_self(other).id);
    SPAWN("w", .on_start = "watch other; send other hello; request other hi 1");
    belay_ctx_close(other);
    belay_ctx_close(NULL);
    expect("dead", "other {hello}, other {hi}");
    expect("w", "#1 the actor or system has stopped, other terminated");
}
