/* Who decides, and what each decision and scope does. tests/conformance has Akka's own rules. */
#include "rig.h"

STORY(the_counter_gives_0_4_or_3)
{
    SPAWN("restart");
    SPAWN("resume", .props.wrapper = RESUME);
    SPAWN("txn", .props.wrapper = RESUME, .props.transactional = true);
    tell("restart", "add", "add", "add", "add; throw state", "count");
    tell("resume", "add", "add", "add", "add; throw state", "count");
    tell("txn", "add", "add", "add", "add; throw state", "count");
    expect("restart|resume|txn", "restart 0/0, resume 4/4, txn 3/3");
}

STORY(the_first_matching_rule_decides_and_the_wrapper_is_asked_before_the_parent)
{
    DEFINE("a", .props.wrapper = STRATEGY(RULES({.kind = "db.lock", .decision = BELAY_RESUME},
                                                {.kind = "db", .decision = BELAY_RESTART},
                                                {.kind = "up", .decision = BELAY_ESCALATE})));
    SPAWN("p", .on_start = "spawn a", .props.strategy = RESUME);
    tell("a", "fail db.lock.held", "fail db.locked", "fail dbx", "fail up");
    expect("decided", "a: resume a, a: restart a, p: resume a, a: escalate a, p: resume a");
}

STORY(a_wrapper_does_not_see_what_a_child_escalates)
{
    DEFINE("a");
    SPAWN("p", .on_start = "spawn a", .props.strategy = STRATEGY(0), .props.wrapper = RESUME);
    tell("a", "fail db");
    expect("decided", "p: escalate a, root: restart p");
}

STORY(a_failed_start_matches_its_own_kind_and_start)
{
    SPAWN("a", .on_start = "flaky db", .faults = 1,
          .props.wrapper = RULE(.kind = "db", .decision = BELAY_RESTART));
    SPAWN("b", .on_start = "flaky db", .faults = 1,
          .props.wrapper = RULE(.kind = "start", .decision = BELAY_RESUME));
    SPAWN("c", .on_start = "flaky db", .faults = 1);
    assert_like(heard("decided"), "*: restart *, *: resume *, root: stop *");
    tell("b", "fail db");
    expect("decided", "root: restart b");
}

STORY(a_failure_that_escalates_past_the_root_stops_the_system)
{
    CONFIGURE(.strategy = RULE(.kind = "parse", .decision = BELAY_RESUME));
    SPAWN("a", .hooks = true);
    SPAWN("b", .hooks = true);
    tell("a", "fail parse", "fail db.connection");
    assert_error(belay_system_wait(the_system, PATIENCE_MS), BELAY_EFAILED);
    assert_error(belay_system_wait(the_system, 0), BELAY_EFAILED);
    assert_string_equal(belay_last_cause()->kind, "db.connection");
    expect("a", "start, stop db.connection");
    expect("b", "start, stop db.connection");
    expect("failed", "a {fail parse}, a {fail db.connection}");
    assert_like(heard("log"), "*E /a: failed*db.connection*past the root, so the system stops");
}

STORY(a_failing_stop_hook_is_logged_and_changes_nothing)
{
    SPAWN("a", .hooks = true, .on_stop = "own 1; throw hook");
    act("watch a");
    tell("a", "fail db", "next", "stop self");
    expect("a", "start, restart db, freed 1, start, next, stop, freed 1");
    expect("decided|me", "decided root: restart a, me a terminated");
    assert_like(heard("log"), "*E /a: its stop hook failed*hook: on purpose*");
}

static void family(belay_scope scope, belay_decision decision)
{
    DEFINE("a", .hooks = true);
    DEFINE("b", .hooks = true);
    DEFINE("c", .hooks = true);
    SPAWN("p", .on_start = "spawn a; spawn b; spawn c",
          .props.strategy = STRATEGY(RULES({.decision = decision}), .scope = scope));
    heard("a|b|c");
    tell("b", "fail db");
}

STORY(rest_for_one_restarts_the_child_and_those_after_it)
{
    family(BELAY_REST_FOR_ONE, BELAY_RESTART);
    expect("b", "restart db, start");
    expect("a|c", "c restart db, c start");
    tell("c", "fail db");
    expect("a|b", "");
}

STORY(rest_for_one_stops_the_child_and_those_after_it)
{
    family(BELAY_REST_FOR_ONE, BELAY_STOP);
    expect("b", "stop db");
    expect("a|c", "c stop db");
}

STORY(all_for_one_restarts_every_child)
{
    family(BELAY_ALL_FOR_ONE, BELAY_RESTART);
    expect("a", "restart db, start");
    expect("c", "restart db, start");
}

STORY(resume_concerns_one_child_in_any_scope)
{
    family(BELAY_ALL_FOR_ONE, BELAY_RESUME);
    tell("b", "next");
    expect("a|b|c", "b next");
}

STORY(all_for_one_does_not_revive_a_sibling_that_is_stopping)
{
    DEFINE("deep");
    DEFINE("a", .hooks = true, .on_start = "spawn deep");
    DEFINE("b");
    SPAWN("p", .on_start = "spawn a; spawn b",
          .props.strategy =
              STRATEGY(RULES({.decision = BELAY_RESTART}), .scope = BELAY_ALL_FOR_ONE));
    tell("b", "stop a; fail db");
    expect("a", "start, stop");
}

STORY(a_temporary_actor_stops_wherever_another_would_restart)
{
    DEFINE("own", .hooks = true, .props.temporary = true);
    DEFINE("sibling", .hooks = true, .props.temporary = true);
    DEFINE("kept", .hooks = true, .props.temporary = true);
    DEFINE("b", .hooks = true);
    SPAWN("p", .on_start = "spawn own; spawn sibling; spawn b",
          .props.strategy = STRATEGY(
              RULES({.kind = "parse", .decision = BELAY_RESUME}, {.decision = BELAY_RESTART}),
              .scope = BELAY_ALL_FOR_ONE));
    SPAWN("keeper", .props.keep_children = true);
    heard("own|sibling|b");
    tell("own", "fail parse", "alive", "fail db");
    expect("own|sibling|b", "own alive, own stop db");
    tell("b", "fail db");
    expect("sibling", "stop db");
    tell("keeper", "spawn kept");
    tell("keeper", "fail db");
    expect("kept", "start, stop db");
    SPAWN("wrapped", .hooks = true, .props.temporary = true, .props.wrapper = RESTART);
    tell("wrapped", "fail db");
    expect("wrapped", "start, stop db");
}

STORY(kept_children_restart_behind_their_refs)
{
    DEFINE("kid", .hooks = true);
    SPAWN("p", .props.keep_children = true);
    tell("p", "spawn kid");
    tell("p", "fail db");
    tell("kid", "alive");
    expect("kid", "start, restart db, start, alive");
}

static void decide_by_text(belay_ctx *ctx, void *state, const belay_case *c, belay_rule *rule)
{
    puppet *self = state;
    note("case", "%s for %s: %s {%s} %u %u %u %u %u", self->role->name, name_of(c->child),
         c->failure->kind, c->msg ? (const char *)c->msg->data : "", c->attempts, c->failures,
         c->restarts, c->streak, (unsigned)c->streak_ms);
    if (belay_failure_is(c->failure, "db"))
        *rule = (belay_rule){.kind = "*", .decision = BELAY_RESTART, .retries = 1};
    else if (belay_failure_is(c->failure, "parse"))
        rule->decision = BELAY_RESUME;
    else if (belay_failure_is(c->failure, "invalid"))
        *rule = (belay_rule){.decision = BELAY_RESUME, .backoff_min_ms = 1};
    else if (belay_failure_is(c->failure, "panic"))
        belay_throw(ctx, "decider", "on purpose");
    else if (belay_failure_is(c->failure, "swap"))
        *rule = (belay_rule){.decision = BELAY_REPLACE, .props = &role_named("p")->props};
}

SEEDED(a_decider_runs_as_the_parent_and_sees_the_message_and_the_history)
{
    DEFINE("a");
    SPAWN("p", .on_start = "spawn a", .props.strategy = STRATEGY(.decide = decide_by_text));
    tell("a", "fail parse", "fail db");
    expect("case", "p for a: parse {fail parse} 1 0 0 0 0, p for a: db {fail db} 1 1 0 0 0, "
                   "p for a: db {fail db} 2 2 1 1 0");
    advance(70);
    tell("a", "fail parse", "fail swap");
    expect("case", "p for a: parse {fail parse} 1 3 2 2 70, p for a: swap {fail swap} 1 4 2 2 70");
    assert_like(heard("decided"), "*, p: replace a");
}

SEEDED(a_decider_sees_no_message_for_a_failed_start_or_an_escalation)
{
    DEFINE("kid");
    DEFINE("a", .faults = 1, .on_start = "flaky parse", .props.strategy = STRATEGY(0));
    SPAWN("p", .on_start = "spawn a", .props.strategy = STRATEGY(.decide = decide_by_text));
    tell("a", "spawn kid; send kid {fail parse}");
    expect("case", "p for a: parse {} 0 0 0 0 0, p for a: parse {} 0 1 0 0 0");
}

STORY(a_decider_that_fails_or_gives_no_valid_rule_escalates_the_failure)
{
    DEFINE("a");
    SPAWN("p", .hooks = true, .on_start = "spawn a",
          .props.strategy = STRATEGY(.decide = decide_by_text));
    tell("a", "fail panic");
    tell("a", "fail invalid");
    tell("a", "fail other");
    expect("p", "start, restart panic, start, restart invalid, start, restart other, start");
    assert_like(heard("log"), "*no verdict: on purpose*no verdict: backoff_min_ms: *");
}

STORY(a_wrapper_may_be_a_decider)
{
    SPAWN("a", .props.wrapper = STRATEGY(.decide = decide_by_text));
    tell("a", "fail parse", "fail other", "fail panic");
    expect("decided", "a: resume a, root: restart a, root: restart a");
}

STORY(replacing_keeps_the_ref_and_the_mailbox)
{
    DEFINE("spare", .hooks = true);
    DEFINE("a", .hooks = true);
    SPAWN("p", .on_start = "spawn a");
    tell("a", "add");
    tell("p", "replace a spare; send a count");
    expect("a|spare", "a start, a restart, spare start, spare 0/0");
    tell("a", "fail db");
    expect("a|spare", "spare restart db, spare start");
}

STORY(a_replacement_keeps_what_it_does_not_name)
{
    role *spare = DEFINE("spare", .props.wrapper = RESUME);
    SPAWN("a");
    assert_ok(belay_replace(me, ref_of("a"), &spare->props, NULL, 0));
    tell("a", "add; fail db", "count");
    assert_ok(belay_replace(me, ref_of("a"), NULL, &spare, sizeof(role *)));
    tell("a", "add; add; fail db", "count");
    assert_ok(belay_replace(me, ref_of("a"), NULL, NULL, 0));
    tell("a", "count");
    expect("a|spare", "a 1/1, spare 2/2, spare 0/0");
}

STORY(a_replacement_can_make_an_actor_temporary_or_lasting)
{
    DEFINE("brief", .props.temporary = true);
    DEFINE("lasting");
    SPAWN("a");
    SPAWN("b", .props.temporary = true);
    act("replace a brief; replace b lasting");
    tell("a", "fail db");
    tell("b", "fail db");
    expect("decided", "root: stop a, root: restart b");
}

STORY(only_a_living_child_can_be_replaced_and_only_in_place)
{
    DEFINE("thread", .props.placement = BELAY_OWN_THREAD);
    DEFINE("pool", .props.pool_size = 2);
    DEFINE("a");
    SPAWN("p", .on_start = "spawn a");
    tell("p", "replace a thread; replace a pool; replace self a; replace me a; stop a");
    tell("p", "replace a a");
    expect("p", "replace: invalid argument, replace: invalid argument, replace: no such actor, "
                "replace: no such actor, replace: no such actor");
}

STORY(a_rule_replaces_only_the_failed_child_and_retries_on_the_replacement)
{
    DEFINE("spare");
    DEFINE("a", .faults = 1);
    DEFINE("b", .hooks = true);
    SPAWN("p", .on_start = "spawn a; spawn b",
          .props.strategy =
              STRATEGY(RULES({.decision = BELAY_REPLACE, .retries = 1, ARGS_OF("spare")}),
                       .scope = BELAY_ALL_FOR_ONE));
    tell("a", "shaky db; one", "two");
    expect("a|spare", "spare one, spare two");
    expect("b", "start, restart db, start");
}

STORY(a_rule_whose_replacement_does_not_fit_fails_the_start)
{
    role *thread = DEFINE("thread", .props.placement = BELAY_OWN_THREAD);
    SPAWN("a",
          .props.wrapper = RULE(.kind = "db", .decision = BELAY_REPLACE, .props = &thread->props));
    act("watch a; send a {fail db}");
    expect("me", "a terminated replace");
}
