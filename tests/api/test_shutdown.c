/* Starting, draining, stopping by force, and stuck callbacks. */
#include "rig.h"

#include <time.h>

SEEDED(a_subtree_has_started_once_all_that_it_spawned_while_starting_has)
{
    DEFINE("slow", .faults = 1, .on_start = "flaky db",
           .props.wrapper =
               RULE(.decision = BELAY_RESTART, .backoff_min_ms = 100, .backoff_max_ms = 100));
    DEFINE("middle", .on_start = "spawn slow");
    SPAWN("top", .on_start = "spawn middle");
    act("watch top starts");
    advance(99);
    expect("me", "");
    advance(1);
    expect("me", "top started");
    tell("top", "fail db");
    expect("me", "");
}

STORY(an_actor_that_never_starts_gives_only_the_notice_of_its_stop)
{
    DEFINE("a", .on_start = "fail db");
    SPAWN("p", .props.transactional = true, .on_start = "spawn a; watch a starts");
    expect("p", "a terminated db");
}

STORY(a_drain_empties_the_mailbox_and_then_those_of_the_children)
{
    DEFINE("kid", .hooks = true);
    SPAWN("p", .hooks = true, .on_start = "spawn kid");
    heard("p|kid");
    act("send p {send kid 1}; send p {send self {send kid 2}}; drain p -1");
    expect("p|kid|dead", "kid 1, kid 2, kid stop, p stop");
}

SEEDED(supervision_goes_on_during_a_drain)
{
    SPAWN("a", .hooks = true, .on_start = "timer 1 1 1000",
          .props.wrapper = RULE(.decision = BELAY_RESTART, .backoff_min_ms = 10));
    act("send a {fail db}; send a 1; drain a 1000");
    advance(100);
    expect("a|dead", "a start, a restart db, a start, a 1, a stop");
}

SEEDED(a_drain_waits_for_the_end_of_a_hold_even_with_no_mail)
{
    SPAWN("a", .on_start = "hold; timer 1 30", .on_runtime = "release", .on_stop = "clock");
    act("drain a 1000");
    advance(100);
    expect("a", "tick 1, 30 ms");
}

SEEDED(after_its_deadline_a_drain_stops_what_is_left)
{
    DEFINE("kid", .on_start = "hold", .on_stop = "clock");
    SPAWN("p", .on_start = "spawn kid");
    act("send kid 1; drain p 5000; drain p 50");
    advance(100);
    expect("kid|dead", "kid 50 ms, dead kid {1}");
}

#define THREE_CHILDREN .props.stop_in_order = true, .on_start = "spawn a; spawn b; spawn c"

static void define_children(void)
{
    DEFINE("a", .on_stop = "gone");
    DEFINE("b", .on_stop = "gone");
    DEFINE("c", .on_stop = "send b last; gone");
}

STORY(children_stop_youngest_first_where_asked)
{
    define_children();
    role_named("c")->on_stop = "gone";
    SPAWN("p", THREE_CHILDREN);
    tell("p", "fail db");
    expect("a|b|c", "c gone, b gone, a gone");
    act("stop p");
    expect("a|b|c", "c gone, b gone, a gone");
}

STORY(children_drain_youngest_first_where_asked)
{
    define_children();
    SPAWN("p", THREE_CHILDREN);
    act("drain p -1");
    expect("a|b|c|dead", "c gone, b last, b gone, a gone");
}

STORY(draining_the_root_ends_the_system)
{
    const belay_msg *msg;
    SPAWN("a", .on_stop = "send me bye");
    assert_error(belay_system_wait(the_system, 1), BELAY_ETIMEOUT);
    act("send a 1; drain root -1");
    assert_ok(belay_system_wait(the_system, PATIENCE_MS));
    assert_ok(belay_receive(me, BELAY_FOREVER, &msg));
    assert_error(belay_receive(me, BELAY_FOREVER, &msg), BELAY_ESTOPPED);
    act("spawn a; ask a hi");
    expect("a|me", "a 1, me spawn: the actor or system has stopped, "
                   "me ask: the actor or system has stopped");
}

STORY(destroying_stops_every_actor_and_closes_the_outside_contexts)
{
    belay_ctx *other;
    DEFINE("kid", .hooks = true, .props.placement = BELAY_OWN_THREAD);
    SPAWN("a", .hooks = true, .on_start = "spawn kid; hold; timer 1 60000");
    heard("a|kid");
    assert_ok(belay_ctx_open(the_system, &other));
    assert_non_null(belay_alloc(other, BELAY_INSTANCE, 1000));
    act("send a 1");
    destroy();
    expect("a|kid|dead", "kid stop, a stop, dead a {1}");
}

THREADED(a_stuck_handler_is_reported_and_the_others_go_on)
{
    CONFIGURE(.stuck_ms = 20);
    DEFINE("b");
    SPAWN("a", .on_start = "spawn b");
    act("send a {send b before; block; send b after}; send a next");
    await("stuck", "a turn");
    act("ask b {timer 1 1; reply hi}; ask a {reply late} 1");
    await("b", "tick 1");
    unblock();
    await("a", "next");
    expect("me", "got hi, ask: timed out");
    expect("b", "before, tick 1, after");
    assert_like(heard("log"), "*W /a: stuck on message 1 for * ms*");
}

THREADED(a_stuck_transaction_shows_nothing_until_it_commits)
{
    CONFIGURE(.stuck_ms = 20);
    DEFINE("b");
    SPAWN("a", .on_start = "spawn b", .props.transactional = true, .props.wrapper = RESUME);
    act("send a {send b never; block; fail db}; send a {send b 1; holding; block; send b 2}");
    await("stuck", "a turn");
    trace_take("stuck");
    unblock();
    await("a", "holding");
    act("ask b {reply hi}");
    assert_string_equal(trace_take("b"), "");
    unblock();
    expect("b", "1, 2");
}

THREADED(a_stuck_hook_is_reported)
{
    CONFIGURE(.stuck_ms = 20);
    DEFINE("a", .on_start = "block");
    act("spawn a; send a up");
    await("stuck", "a hook");
    assert_error(belay_system_settle(the_system, 1), BELAY_ETIMEOUT);
    unblock();
    expect("a", "blocked, up");
}

static void abandon(belay_placement placement, bool transactional)
{
    CONFIGURE(.stuck_ms = 20);
    SPAWN("a", .hooks = true, .props.placement = placement, .props.transactional = transactional,
          .props.quarantine = ref_of("me"));
    act("watch a; request a {own file; block; add; send me late} 1; send a next");
    await("a", "blocked");
    act("drain a 1");
    await("me", "a terminated timeout");
    assert_like(trace_take("me"),
                "a failed 1x with timeout on *, #1 an actor failed: timeout, a *");
    expect("dead", "a {next}");
    expect("a", "start, blocked");
    unblock();
    await("a", "freed file");
    expect("a|me", "a send: the actor or system has stopped, a freed file");
}

THREADED(a_forced_stop_abandons_a_stuck_callback)
{
    abandon(BELAY_SHARED, false);
}

THREADED(a_forced_stop_abandons_a_stuck_transaction)
{
    abandon(BELAY_SHARED, true);
}

THREADED(a_forced_stop_abandons_a_blocked_thread)
{
    abandon(BELAY_OWN_THREAD, false);
}

THREADED(destroying_does_not_wait_for_a_stuck_callback)
{
    CONFIGURE(.stuck_ms = 20);
    SPAWN("a");
    act("send a block");
    await("a", "blocked");
    destroy();
    assert_like(trace_take("log"), "*/a: failed*timeout*abandoned*");
    unblock();
}

THREADED(a_forced_stop_ends_an_actor_that_is_blocked_in_an_ask)
{
    SPAWN("b");
    SPAWN("a", .props.placement = BELAY_OWN_THREAD);
    act("watch a; send a {ask b {keep; asked} -1}");
    await("b", "asked");
    act("drain a 1");
    assert_like(heard("me"), "a terminated*");
    expect("a", "ask: the actor or system has stopped");
}

static void keep_busy(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    belay_post(ctx, belay_self(ctx), msg, 0);
}

STORY(an_actor_that_never_rests_starves_nobody)
{
    role *busy = DEFINE("busy");
    busy->props.receive = keep_busy;
    SPAWN("a");
    act("spawn busy; send busy 1; send busy 2; ask a {reply hi}");
    assert_error(belay_system_settle(the_system, 1), BELAY_ETIMEOUT);
    act("stop busy");
    expect("me", "got hi");
}

static _Thread_local bool is_in_callback;

/* Stands for an on_event that needs a lock which the stuck callback holds across a call. */
static void wait_for_callback(void *user, const belay_event *event)
{
    (void)user;
    bool is_awaited = event->type == BELAY_EVENT_QUARANTINED ||
                      (event->type == BELAY_EVENT_DEAD_LETTER && event->msg->type == SCRIPT + 1);
    if (!is_awaited)
        return;
    unblock();
    for (int ms = 0; !is_in_callback && !trace_has("a", "called") && ms < PATIENCE_MS / 4; ms++)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    note("event", is_in_callback || trace_has("a", "called") ? "free" : "deadlocked");
    note("events", "over");
}

THREADED(reporting_an_abandonment_does_not_hold_the_callback_up)
{
    CONFIGURE(.stuck_ms = 20, .on_event = wait_for_callback);
    SPAWN("a");
    act("send a {block; send me late; called}");
    await("a", "blocked");
    act("drain a 1");
    await("events", "over");
    expect("event", "free");
}

/* The second message is still in the worker's batch when its receiver goes. */
static void send_to_the_departing(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    belay_ctx *other;
    if (belay_ctx_open(the_system, &other))
        return;
    is_in_callback = true;
    belay_send(ctx, belay_self(other), SCRIPT, NULL, 0);
    belay_send(ctx, belay_self(other), SCRIPT + 1, NULL, 0);
    belay_ctx_close(other);
    puppet_receive(ctx, state, msg);
    is_in_callback = false;
}

THREADED(reporting_a_long_turns_dead_letters_does_not_hold_it_up)
{
    CONFIGURE(.on_event = wait_for_callback);
    role *a = DEFINE("a");
    a->props.receive = send_to_the_departing;
    spawn(a);
    act("send a {block; add; called}");
    await("events", "over");
    expect("event", "free");
}
