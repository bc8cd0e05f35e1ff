/* Budgets, backoff, retry and quarantine, and the places where they meet. */
#include "rig.h"

SEEDED(a_window_expires_at_its_end_and_no_sooner)
{
    const belay_strategy *two_a_second =
        STRATEGY(RULES({.decision = BELAY_RESTART}), .max_restarts = 2, .within_ms = 1000);
    SPAWN("a", .props.wrapper = two_a_second);
    SPAWN("b", .props.wrapper = two_a_second);
    tell("a", "fail db", "fail db");
    tell("b", "fail db", "fail db");
    heard("decided");
    advance(999);
    tell("a", "fail db");
    advance(1);
    tell("b", "fail db", "fail db", "fail db");
    expect("decided", "a: stop a, b: restart b, b: restart b, b: stop b");
}

SEEDED(without_a_window_the_count_stays)
{
    SPAWN("a", .props.wrapper = RULE(.decision = BELAY_RESTART, .max_restarts = 1));
    tell("a", "fail db");
    advance(UINT64_C(86400000) * 365);
    tell("a", "fail db");
    expect("decided", "a: restart a, a: stop a");
}

STORY(a_rule_has_its_own_budget_or_draws_on_the_strategys)
{
    DEFINE("a");
    DEFINE("b");
    SPAWN("p", .on_start = "spawn a; spawn b",
          .props.strategy = STRATEGY(
              RULES({.kind = "own", .decision = BELAY_RESTART, .max_restarts = 2},
                    {.kind = "db", .decision = BELAY_RESTART},
                    {.kind = "parse", .decision = BELAY_RESUME}, {.decision = BELAY_RESTART}),
              .max_restarts = 1));
    tell("a", "fail own", "fail parse", "fail db", "fail own", "fail other");
    expect("decided", "p: restart a, p: resume a, p: restart a, p: restart a, p: stop a");
    tell("b", "fail own", "fail own", "fail own");
    expect("decided", "p: restart b, p: restart b, p: stop b");
}

STORY(a_spent_budget_may_escalate)
{
    SPAWN("a", .props.wrapper = RULE(.decision = BELAY_RESTART, .max_restarts = BELAY_NO_RESTARTS,
                                     .when_spent = BELAY_ESCALATE));
    tell("a", "fail db");
    expect("decided", "a: escalate a, root: restart a");
}

STORY(a_spent_budget_may_replace_and_is_then_fresh)
{
    DEFINE("spare", .hooks = true);
    SPAWN("a", .props.wrapper = RULE(.decision = BELAY_RESTART, .max_restarts = 1,
                                     .when_spent = BELAY_REPLACE, ARGS_OF("spare")));
    tell("a", "fail db", "fail db", "fail db", "hello");
    expect("decided", "a: restart a, a: replace a, a: restart a");
    expect("spare", "start, restart db, start, hello");
}

STORY(a_replacement_on_request_has_fresh_budgets)
{
    const belay_strategy *once = RULE(.kind = "db", .decision = BELAY_RESTART, .max_restarts = 1);
    CONFIGURE(.strategy = once);
    DEFINE("kid");
    SPAWN("p", .on_start = "spawn kid", .props.strategy = once);
    SPAWN("wrapped", .props.wrapper = once);
    SPAWN("top");
    for (int round = 0; round < 2; round++) {
        tell("kid", "fail db");
        tell("wrapped", "fail db");
        tell("top", "fail db");
        expect("decided", "p: restart kid, wrapped: restart wrapped, root: restart top");
        act("send p {replace kid kid}; replace wrapped wrapped; replace top top");
        settle();
    }
}

STORY(a_group_stops_when_any_member_has_spent_its_budget)
{
    DEFINE("a", .hooks = true);
    DEFINE("b");
    DEFINE("c");
    SPAWN("p", .on_start = "spawn a; spawn b; spawn c",
          .props.strategy = STRATEGY(RULES({.decision = BELAY_RESTART}), .max_restarts = 1,
                                     .scope = BELAY_REST_FOR_ONE));
    tell("c", "fail db");
    tell("b", "fail db");
    tell("p", "children");
    expect("decided|a|p", "a start, decided p: restart c, decided p: stop b, p 1 children");
}

static uint64_t starts_ms[64];
static size_t start_count;

static void start_and_fail(belay_ctx *ctx, void *state, const void *args)
{
    (void)state;
    (void)args;
    if (start_count < COUNT(starts_ms))
        starts_ms[start_count++] = belay_now_ns(ctx) / 1000000;
    belay_fail(ctx, "db", "on purpose");
}

static void never_start(const belay_strategy *wrapper, uint64_t for_ms)
{
    start_count = 0;
    belay_props props = {.start = start_and_fail, .wrapper = wrapper};
    assert_ok(belay_spawn(me, &props, "a", NULL, 0, NULL));
    advance(for_ms);
}

SEEDED(backoff_doubles_with_jitter_and_stays_under_its_cap)
{
    never_start(RULE(.decision = BELAY_RESTART, .backoff_min_ms = 100, .backoff_max_ms = 3000),
                3600000);
    assert_int_equal(start_count, COUNT(starts_ms));
    bool jittered = false;
    for (size_t i = 1; i < start_count; i++) {
        uint64_t base = i <= 5 ? 50U << i : 3000, delay = starts_ms[i] - starts_ms[i - 1];
        assert_in_range(delay, i <= 5 ? base : base * 3 / 4, i <= 5 ? base * 5 / 4 + 1 : base);
        jittered |= delay != base;
    }
    assert_true(jittered);
}

SEEDED(failing_starts_back_off_within_their_budget)
{
    never_start(
        RULE(.decision = BELAY_RESTART, .backoff_min_ms = 1000, .max_restarts = 4, .within_ms = 10),
        3600000);
    assert_int_equal(start_count, 5);
}

SEEDED(a_rule_gives_up_once_failures_have_lasted_long_enough)
{
    never_start(RULE(.decision = BELAY_RESTART, .backoff_min_ms = 100, .backoff_max_ms = 100,
                     .give_up_ms = 1000),
                3600000);
    assert_int_equal(start_count, 11);
    assert_like(heard("log"), "*E /a: failed to start*giving up*");
}

SEEDED(a_failing_start_cannot_spin_under_restart)
{
    never_start(RESTART, 1000);
    assert_in_range(start_count, 34, 42);
}

STORY(a_failing_start_cannot_spin_under_resume)
{
    never_start(RESUME, 0);
    assert_int_equal(start_count, 33);
    act("lookup /a");
    expect("me", "lookup: no such actor");
}

#define BACK_OFF(...)                                                                              \
    {                                                                                              \
        .decision = BELAY_RESTART, .backoff_min_ms = 100, .backoff_max_ms = 100, __VA_ARGS__       \
    }

SEEDED(the_mailbox_stays_whole_through_backoff_and_a_second_failure)
{
    role *a = SPAWN("a", .hooks = true, .on_start = "own file; flaky db",
                    .props.wrapper = STRATEGY(RULES(BACK_OFF())));
    heard("a");
    a->faults = 1;
    tell("a", "fail db", "one", "fail parse", "two");
    expect("a", "restart db, freed file");
    advance(100);
    tell("a", "three");
    expect("a", "start, freed file");
    advance(199);
    expect("a", "start, one, restart parse, freed file");
    advance(1);
    expect("a", "start, two, three");
}

SEEDED(a_stop_during_backoff_wins)
{
    SPAWN("a", .hooks = true, .props.wrapper = STRATEGY(RULES(BACK_OFF())));
    tell("a", "fail db", "one");
    act("watch a; stop a");
    expect("dead|me", "dead a {one}, me a terminated db");
    advance(1000);
    expect("a", "start, restart db");
}

SEEDED(a_run_of_failures_ends_once_the_actor_has_stayed_up)
{
    SPAWN("a", .on_start = "up",
          .props.wrapper =
              RULE(.decision = BELAY_RESTART, .backoff_min_ms = 100, .backoff_max_ms = 1000));
    tell("a", "fail db");
    advance(1000);
    expect("a", "up, up");
    tell("a", "fail db");
    advance(199);
    expect("a", "");
    advance(1051);
    expect("a", "up");
    tell("a", "fail db");
    advance(125);
    expect("a", "up");
}

SEEDED(slow_restarts_cannot_evade_a_budget)
{
    SPAWN("a", .props.wrapper = STRATEGY(RULES(BACK_OFF(.max_restarts = 2, .within_ms = 50))));
    tell("a", "fail db", "fail db", "fail db", "fail db");
    advance(1000);
    expect("decided", "a: restart a, a: restart a, a: stop a");
}

SEEDED(a_group_backs_off_together_and_keeps_its_mail)
{
    DEFINE("a");
    DEFINE("b");
    SPAWN("p", .on_start = "spawn a; spawn b",
          .props.strategy = STRATEGY(RULES(BACK_OFF()), .scope = BELAY_ALL_FOR_ONE));
    tell("a", "fail db", "clock");
    tell("b", "clock");
    tell("p", "clock");
    advance(500);
    expect("p|a", "p 0 ms, a 100 ms");
    expect("b", "100 ms");
}

SEEDED(a_further_restart_never_shortens_a_backoff_but_a_replacement_ends_it)
{
    DEFINE("a", .on_start = "clock", .props.wrapper = STRATEGY(RULES(BACK_OFF())));
    DEFINE("b");
    SPAWN("p", .on_start = "spawn a; spawn b",
          .props.strategy =
              STRATEGY(RULES({.decision = BELAY_RESTART}), .scope = BELAY_ALL_FOR_ONE));
    tell("a", "fail db");
    advance(10);
    tell("b", "fail db");
    advance(190);
    tell("a", "fail db");
    advance(10);
    tell("p", "replace a a");
    advance(500);
    expect("a", "0 ms, 100 ms, 210 ms");
}

SEEDED(kept_children_wait_out_their_parents_backoff)
{
    DEFINE("kid");
    SPAWN("p", .props.keep_children = true, .props.wrapper = STRATEGY(RULES(BACK_OFF())));
    tell("p", "spawn kid");
    tell("p", "fail db");
    tell("kid", "clock");
    advance(500);
    expect("kid", "100 ms");
}

STORY(backoff_ends_on_real_time_too)
{
    SPAWN("a", .props.wrapper = RULE(.decision = BELAY_RESTART, .backoff_min_ms = 5));
    uint64_t began_ns = belay_now_ns(me);
    act("send a {fail db}; ask a {reply up}");
    assert_true(belay_now_ns(me) - began_ns >= 5000000);
    expect("me", "got up");
}

STORY(a_retried_message_goes_first_and_its_sends_repeat)
{
    SPAWN("a", .faults = 2, .props.wrapper = RULE(.decision = BELAY_RESTART, .retries = 2));
    tell("a", "send me try; shaky db; one", "two");
    expect("a|failed", "a one, a two");
    expect("me", "try, try, try");
}

STORY(a_transactional_retry_sends_once_and_an_ask_outlives_the_attempts)
{
    SPAWN("a", .faults = 2, .props.transactional = true,
          .props.wrapper = RULE(.decision = BELAY_RESUME, .retries = 2));
    act("ask a {add; send me try; reply done; flaky db}; send a count");
    expect("me", "got done, try");
    expect("a|dead", "a 1/1");
}

STORY(after_the_last_attempt_a_message_is_quarantined)
{
    SPAWN("a", .props.quarantine = ref_of("me"),
          .props.wrapper = RULE(.kind = "db", .decision = BELAY_RESUME, .retries = 2));
    tell("a", "try; fail db", "try; fail db.lock", "fail parse", "next");
    expect("a", "try, try, try, try, try, try, next");
    expect("me", "a failed 3x with db on {try; fail db}, a failed 3x with db.lock on "
                 "{try; fail db.lock}, a failed 1x with parse on {fail parse}");
}

STORY(failed_starts_spend_no_retries)
{
    role *a = SPAWN("a", .on_start = "flaky db", .props.quarantine = ref_of("me"),
                    .props.wrapper = RULE(.decision = BELAY_RESTART, .retries = 1));
    a->faults = 5;
    tell("a", "shaky db; done");
    expect("a|me", "a done");
}

STORY(a_message_is_quarantined_once_when_its_actor_or_an_ancestor_stops)
{
    CONFIGURE(.strategy = RULE(.decision = BELAY_STOP));
    DEFINE("kid", .props.quarantine = ref_of("me"));
    SPAWN("p", .on_start = "spawn kid", .props.strategy = STRATEGY(0));
    tell("kid", "fail db");
    expect("me", "kid failed 1x with db on {fail db}");
    SPAWN("a", .props.quarantine = ref_of("me"),
          .props.wrapper = RULE(.decision = BELAY_RESTART, .retries = 5, .max_restarts = 1));
    tell("a", "fail db");
    expect("me|dead", "me a failed 2x with db on {fail db}");
}

STORY(a_quarantined_message_has_all_that_is_needed_to_send_it_again)
{
    SPAWN("a", .faults = 1, .props.quarantine = ref_of("me"));
    belay_msg sent = message("shaky db; reply done");
    sent.buffer = belay_buffer_create(me, BELAY_INSTANCE, 10);
    assert_ok(belay_post(me, ref_of("a"), &sent, 0));
    const belay_msg *msg;
    assert_ok(belay_receive(me, PATIENCE_MS, &msg));
    assert_ptr_equal(msg->buffer->data, sent.buffer->data);
    const belay_quarantined *failed = msg->data;
    belay_msg again = {failed->type, failed->size, failed->sender, failed + 1, msg->buffer, 0};
    assert_ok(belay_post(me, failed->actor, &again, 0));
    expect("me", "done");
}

STORY(a_quarantine_that_fails_does_not_feed_itself)
{
    SPAWN("a", .on_runtime = "fail again");
    role *next = DEFINE("next", .on_runtime = "fail again", .props.quarantine = ref_of("a"));
    act("replace a %s", next->name);
    tell("a", "fail db");
    expect("next", "a failed 1x with db on {fail db}");
}

SEEDED(a_restart_loop_is_reported_once_a_minute)
{
    SPAWN("a");
    for (int i = 0; i < 100; i++)
        tell("a", "fail db");
    assert_like(heard("loop"), "a * db");
    tell("a", "fail db");
    expect("loop", "");
}
