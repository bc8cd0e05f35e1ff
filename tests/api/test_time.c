/* Timers, descriptors and signals. */
#include "rig.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

SEEDED(timers_fire_when_due_once_or_periodically)
{
    SPAWN("a", .on_runtime = "clock");
    tell("a", "timer 1 25; timer 2 10 20; timer 3 0; timer 4 -1");
    expect("a", "tick 3, 0 ms");
    advance(60);
    expect("a", "tick 2, 10 ms, tick 1, 25 ms, tick 2, 30 ms, tick 2, 50 ms");
}

SEEDED(a_key_names_one_timer_which_can_be_replaced_or_cancelled)
{
    SPAWN("a", .on_runtime = "clock");
    tell("a", "timer 1 10 10; timer 2 10; timer 1 30; cancel 2; cancel 9");
    advance(100);
    expect("a", "tick 1, 30 ms");
}

SEEDED(cancelling_or_replacing_withdraws_a_queued_tick)
{
    SPAWN("a", .on_runtime = "cancel 1; timer 2 50; cancel 3");
    tell("a", "timer 1 10; timer 2 10; timer 3 10");
    advance(10);
    assert_int_equal(strlen(heard("a")), strlen("tick 1"));
    expect("dead", "");
}

SEEDED(ticks_coalesce_and_keep_their_phase)
{
    DEFINE("kid", .on_runtime = "clock");
    SPAWN("full", .props.mailbox_mark_bytes = 1, .on_start = "hold; timer 1 95",
          .on_runtime = "release");
    act("spawn kid; send kid {timer 1 10 10; send full hi}");
    advance(110);
    expect("kid", "tick 1, 95 ms, tick 1, 100 ms, tick 1, 110 ms");
}

SEEDED(a_tick_of_an_old_instance_never_reaches_a_fresh_one)
{
    SPAWN("a", .on_runtime = "fail db",
          .props.wrapper = RULE(.decision = BELAY_RESTART, .retries = 3));
    tell("a", "timer 1 10; timer 2 11; timer 3 12 10");
    advance(100);
    expect("a|dead", "a tick 1");
    SPAWN("b", .on_runtime = "fail db");
    tell("b", "timer 7 10 10; timer 8 10; timer 9 10");
    advance(100);
    assert_int_equal(strlen(heard("b")), strlen("tick 7"));
}

SEEDED(resume_keeps_a_periodic_timer_going)
{
    SPAWN("a", .on_start = "timer 1 10 10", .on_runtime = "fail db", .props.wrapper = RESUME);
    advance(30);
    expect("a", "tick 1, tick 1, tick 1");
}

SEEDED(a_tick_may_start_its_own_timer_again)
{
    SPAWN("a", .on_start = "timer 1 10", .on_runtime = "timer 1 10", .props.transactional = true);
    advance(30);
    expect("a", "tick 1, tick 1, tick 1");
}

static void tick_in_order(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    enum { TIMERS = 2000 };
    uint64_t *ticks = state;
    for (uint64_t key = 0; msg->type == SCRIPT && key < TIMERS; key++)
        belay_timer_start(ctx, key * 7919 % TIMERS, 1 + key * 7919 % TIMERS, 0);
    for (uint64_t key = 1; msg->type == SCRIPT && key < TIMERS; key += 2)
        belay_timer_cancel(ctx, key);
    if (msg->type != SCRIPT && (msg->tag != 2 * (*ticks)++ || *ticks == TIMERS / 2))
        note("a", "tick %d is number %d", (int)msg->tag, (int)*ticks);
}

SEEDED(many_timers_fire_in_order)
{
    belay_ref ref;
    belay_props props = {.receive = tick_in_order, .state_size = sizeof(uint64_t)};
    assert_ok(belay_spawn(me, &props, NULL, NULL, 0, &ref));
    assert_ok(belay_send(me, ref, SCRIPT, NULL, 0));
    advance(5000);
    expect("a", "tick 1998 is number 1000");
}

STORY(an_outside_context_has_timers_and_they_are_never_early)
{
    const belay_msg *msg;
    uint64_t began_ns = belay_now_ns(me);
    act("timer 1 60000; timer 2 5");
    assert_ok(belay_receive(me, PATIENCE_MS, &msg));
    assert_int_equal(msg->type, BELAY_TICK);
    assert_int_equal(msg->tag, 2);
    assert_true(belay_now_ns(me) - began_ns >= 5000000);
}

static int ends[2];

static void open_pair(void)
{
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
}

static void close_pair(void)
{
    destroy();
    close(ends[0]);
    close(ends[1]);
}

static void make_readable(void)
{
    assert_int_equal(write(ends[1], "x", 1), 1);
}

/* Readiness comes from outside the system, so settling does not wait for it. */
static void expect_only(const char *name, const char *line)
{
    await(name, line);
    advance(2);
    expect(name, line);
}

STORY(readiness_comes_once_for_each_wish)
{
    open_pair();
    SPAWN("a");
    act("send a {poll %d 1}", ends[0]);
    advance(2);
    expect("a", "");
    make_readable();
    expect_only("a", "ready 1");
    act("send a {poll %d 3}", ends[0]);
    expect_only("a", "ready 3");
    close_pair();
}

STORY(a_wish_replaces_the_earlier_one_and_zero_ends_it)
{
    open_pair();
    SPAWN("a");
    make_readable();
    act("send a {poll %d 1; poll %d 2}", ends[0], ends[0]);
    expect_only("a", "ready 2");
    act("send a {poll %d 1; poll %d 0; poll 999 0}", ends[0], ends[0]);
    advance(2);
    expect("a", "");
    close_pair();
}

STORY(a_hang_up_shows_as_all_that_was_asked_for)
{
    assert_int_equal(pipe(ends), 0);
    act("poll %d 3", ends[0]);
    close(ends[1]);
    ends[1] = -1;
    expect_only("me", "ready 3");
    close_pair();
}

STORY(a_descriptor_has_one_watcher_and_a_restart_frees_it)
{
    open_pair();
    SPAWN("a");
    act("ask a {poll %d 1; reply ok}; poll %d 1", ends[0], ends[0]);
    expect("me", "got ok, poll: the name is taken");
    tell("a", "fail db");
    act("poll %d 1", ends[0]);
    make_readable();
    expect_only("me", "ready 1");
    expect("a", "");
    close_pair();
}

STORY(watches_have_ended_when_the_stop_hook_runs)
{
    static char script[32];
    open_pair();
    snprintf(script, sizeof script, "ask b {poll %d 1; reply ok}", ends[0]);
    SPAWN("b");
    SPAWN("a", .on_stop = script, .props.placement = BELAY_OWN_THREAD);
    act("send a {poll %d 1; stop self}", ends[0]);
    expect("a|b", "a got ok");
    close_pair();
}

STORY(a_file_or_a_closed_descriptor_cannot_be_polled)
{
    int fd = open("/dev/null", O_RDONLY);
    assert_error(belay_fd_watch(me, fd, BELAY_READABLE), BELAY_ESYSTEM);
    assert_like(belay_last_error(), "fd: *");
    close(fd);
    assert_error(belay_fd_watch(me, fd, BELAY_READABLE), BELAY_ESYSTEM);
}

STORY(a_failed_transaction_leaves_the_earlier_wish_standing)
{
    open_pair();
    SPAWN("a", .props.transactional = true, .props.wrapper = RESUME);
    act("send a {poll %d 2; fail db}; send a {poll %d 1}", ends[1], ends[0]);
    act("send a {poll %d 2; poll %d 3; fail db}", ends[0], ends[0]);
    advance(2);
    expect("a", "");
    make_readable();
    expect_only("a", "ready 1");
    close_pair();
}

static void own_handler(int signo)
{
    (void)signo;
}

static bool is_ours(int signo)
{
    struct sigaction action;
    sigaction(signo, NULL, &action);
    return action.sa_handler == own_handler;
}

STORY(a_signal_reaches_each_watcher_and_its_disposition_returns_after_the_last)
{
    signal(SIGHUP, own_handler);
    SPAWN("a");
    SPAWN("b");
    assert_true(is_ours(SIGHUP));
    tell("a", "catch 1; catch 1");
    tell("b", "catch 1");
    raise(SIGHUP);
    expect_only("a", "signal 1");
    expect_only("b", "signal 1");
    tell("a", "uncatch 1");
    raise(SIGHUP);
    expect_only("b", "signal 1");
    expect("a", "");
    assert_false(is_ours(SIGHUP));
    tell("b", "fail db");
    assert_true(is_ours(SIGHUP));
}

STORY(a_failed_transaction_changes_no_signal)
{
    signal(SIGHUP, own_handler);
    SPAWN("a", .props.transactional = true, .props.wrapper = RESUME);
    tell("a", "catch 1; fail db");
    assert_true(is_ours(SIGHUP));
    tell("a", "catch 1", "uncatch 1; fail db");
    assert_false(is_ours(SIGHUP));
}

static void raise_again(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    if (msg->type == BELAY_SIGNAL && ++((puppet *)state)->count == 1) {
        kill(getpid(), SIGHUP);
        belay_ask(ctx, ref_of("me"), &(belay_msg){.type = BELAY_TICK}, 5, NULL);
    }
    puppet_receive(ctx, state, msg);
    script_run(ctx, state, msg, "count");
}

STORY(a_signal_that_arrives_during_its_turn_is_not_lost)
{
    role *a = DEFINE("a", .on_start = "catch 1", .props.placement = BELAY_OWN_THREAD);
    a->props.receive = raise_again;
    spawn(a);
    raise(SIGHUP);
    await("a", "2/0");
    expect("a", "signal 1, 1/0, signal 1, 2/0");
}
