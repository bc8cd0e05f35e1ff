/* The stash, holds, the ceiling and back-pressure. A script of one letter counts as 18 bytes. */
#include "rig.h"

STORY(unstashing_puts_mail_in_front_in_order)
{
    SPAWN("a");
    tell("a", "later 1", "now", "later 2", "send self 3; open");
    expect("a", "now, 1, 2, 3");
}

STORY(unstashing_returns_only_the_mail_of_earlier_turns)
{
    SPAWN("a");
    tell("a", "later 1", "later 2; open");
    expect("a", "1");
    tell("a", "open");
    expect("a", "2");
}

STORY(a_restart_unstashes_and_a_stop_makes_dead_letters)
{
    role *a = SPAWN("a", .on_stop = "bye");
    tell("a", "later 1", "later 2");
    a->open = true;
    tell("a", "send self 3; fail db");
    expect("a", "bye, 1, 2, 3");
    a->open = false;
    act("request a {later 4} 1; send a {send self 5; stop self}");
    expect("dead|me", "dead a {later 4}, dead a {5}, me #1 the actor or system has stopped");
}

STORY(a_stashed_ask_can_be_answered_later)
{
    SPAWN("a");
    act("request a {later {reply hi}} 1; send a open");
    expect("me", "#1 hi");
}

STORY(a_message_whose_turn_fails_is_not_stashed)
{
    SPAWN("a", .props.wrapper = RESUME);
    tell("a", "later 1; fail db", "open");
    expect("a|failed", "failed a {later 1; fail db}");
}

STORY(the_stash_is_bounded_by_count_and_by_bytes)
{
    SPAWN("a", .props.stash_max = 2);
    tell("a", "later 1", "later 2", "later 3", "open");
    expect("a", "later: a limit is reached, 1, 2");
    expect("refused", "a {later 3}");
    assert_like(heard("log"), "W /a: refused a message*stash_max*");
    SPAWN("b", .props.mailbox_max_bytes = 40);
    tell("b", "later 1");
    tell("b", "later 2");
    expect("b|refused", "refused b {later 2}, b later: a limit is reached");
    SPAWN("c");
    for (int i = 0; i < 1001; i++)
        act("send c later");
    expect("c", "later: a limit is reached");
}

STORY(a_tick_a_hook_and_a_second_call_cannot_stash_but_a_notice_can)
{
    SPAWN("b");
    SPAWN("a", .on_start = "later", .on_runtime = "later");
    tell("a", "later; later");
    expect("a", "later: invalid argument, later: invalid argument");
    tell("a", "timer 1 0");
    await("a", "later: invalid argument");
    tell("a", "watch b; stop b");
    tell("a", "open");
    expect("a", "tick 1, later: invalid argument, b terminated, b terminated");
}

SEEDED(a_hold_lets_only_ticks_and_answers_through)
{
    SPAWN("b");
    role *a = SPAWN("a");
    tell("a", "hold; watch b; timer 1 10; timer 2 20; request b {reply hi; stop self} 5", "1");
    act("send a 2; poison a");
    advance(10);
    expect("a", "#5 hi, tick 1");
    a->on_runtime = "release";
    advance(10);
    const char *order = heard("a");
    assert_like(order, "tick 2, *1*, 2");
    assert_like(order, "*b terminated*");
    assert_error(belay_lookup(me, "a", &(belay_ref){0}), BELAY_ENOTFOUND);
}

SEEDED(a_hold_ends_with_the_instance_and_stashed_mail_goes_before_held_mail)
{
    role *a = SPAWN("a", .on_runtime = "fail db");
    tell("a", "later 1", "hold; timer 1 10", "2", "3");
    a->open = true;
    advance(10);
    expect("a", "tick 1, 1, 2, 3");
}

SEEDED(unstashing_during_a_hold_keeps_the_order)
{
    role *a = SPAWN("a", .on_runtime = "open");
    tell("a", "later 1", "hold; timer 1 10; timer 2 20", "2");
    advance(10);
    a->on_runtime = "release";
    advance(10);
    expect("a", "tick 1, tick 2, 1, 2");
}

STORY(the_ceiling_counts_data_plus_16_bytes_and_a_refusal_is_reported)
{
    SPAWN("a", .props.mailbox_max_bytes = 36, .on_start = "hold");
    SPAWN("b");
    act("send a 1; send a 22; send a 2");
    tell("b", "send a 3; request a 4 1");
    act("ask a 5");
    expect("me|b", "me send: a limit is reached, b send: a limit is reached, "
                   "b request: a limit is reached, me ask: a limit is reached");
    expect("refused", "a {22}, a {3}, a {4}, a {5}");
    assert_like(heard("log"), "W /a: refused a message*ceiling*");
    act("stop a");
    expect("dead", "a {1}, a {2}");
}

STORY(handled_mail_makes_room_and_ticks_ignore_the_ceiling)
{
    SPAWN("a", .props.mailbox_max_bytes = 18, .on_start = "hold; timer 1 3",
          .on_runtime = "release");
    act("send a 1");
    await("a", "1");
    tell("a", "2");
    tell("a", "3");
    assert_like(heard("a|me"), "*a 2, a 3");
}

STORY(the_default_ceiling_is_256_mib)
{
    static char byte;
    SPAWN("a", .on_start = "hold");
    belay_msg msg = message("");
    msg.buffer = belay_buffer_wrap(me, BELAY_TURN, &byte, (128 << 20) - 17, NULL);
    assert_ok(belay_post(me, ref_of("a"), &msg, 0));
    assert_ok(belay_post(me, ref_of("a"), &msg, 0));
    assert_error(belay_send(me, ref_of("a"), SCRIPT, NULL, 0), BELAY_EFULL);
}

static void fill_own_mailbox(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    static char byte;
    (void)state;
    (void)msg;
    belay_msg large = message("");
    large.buffer = belay_buffer_wrap(ctx, BELAY_TURN, &byte, (256 << 20) - 17 * 4, NULL);
    belay_post(ctx, belay_self(ctx), &large, 0);
    int accepted = 0;
    while (accepted < 10 && !belay_send(ctx, belay_self(ctx), SCRIPT, "", 1))
        accepted++;
    note("a", "%d", accepted);
    belay_stop(ctx, belay_self(ctx));
}

STORY(the_default_ceiling_holds_between_actors)
{
    role *a = DEFINE("a");
    a->props.receive = fill_own_mailbox;
    spawn(a);
    tell("a", "");
    expect("a", "3");
}

#define STALLED(mark) .props.mailbox_mark_bytes = (mark), .on_start = "hold"

STORY(past_the_mark_a_sender_pauses_after_its_turn_until_the_receiver_stops)
{
    SPAWN("full", STALLED(36));
    SPAWN("a");
    SPAWN("b");
    tell("a", "send full 1; send full 2", "under", "send full 3; send full 4; finished", "next");
    tell("b", "unrelated");
    expect("a|b", "a under, a finished, b unrelated");
    act("stop full");
    expect("a", "next");
    expect("dead", "full {1}, full {2}, full {3}, full {4}");
}

SEEDED(a_pause_lasts_until_half_of_the_mark_is_left)
{
    SPAWN("full", .props.mailbox_mark_bytes = 100, .on_start = "hold; timer 1 10 10",
          .on_runtime = "release");
    SPAWN("a");
    tell("a", "send full hold; send full hold; send full hold; send full hold; send full hold",
         "clock");
    advance(100);
    expect("a", "30 ms");
}

STORY(replies_and_no_wait_sends_never_pause)
{
    SPAWN("a");
    SPAWN("full", .props.mailbox_mark_bytes = 1, .on_start = "hold; send a {reply 1}");
    tell("a", "push full 2", "next");
    expect("a", "next");
}

STORY(requests_and_transactions_pause_too)
{
    SPAWN("full", STALLED(1));
    SPAWN("a");
    SPAWN("b", .props.transactional = true, .props.wrapper = RESUME);
    tell("a", "request full 1 1", "next");
    tell("b", "send full 2; fail db", "undone", "send full 3", "next");
    expect("a|b", "b undone");
}

STORY(supervision_reaches_a_paused_actor)
{
    SPAWN("full", STALLED(1));
    DEFINE("kid");
    SPAWN("a", .hooks = true);
    tell("a", "spawn kid; send full 1");
    tell("kid", "fail db", "alive");
    expect("kid", "alive");
    act("stop a");
    expect("a", "start, stop");
}

STORY(an_outside_context_blocks_past_the_mark)
{
    DEFINE("full", .props.mailbox_mark_bytes = 1, .on_start = "hold; timer 1 5",
           .on_runtime = "release");
    act("spawn full; send full 1");
    assert_true(trace_has("full", "tick 1"));
}

STORY(a_replacement_without_a_mark_lets_the_senders_go)
{
    DEFINE("roomy", .on_start = "hold");
    SPAWN("full", STALLED(1));
    SPAWN("a");
    tell("a", "send full 1", "next");
    act("replace full roomy");
    expect("a", "next");
}

STORY(an_actor_does_not_pause_for_itself)
{
    SPAWN("a", .props.mailbox_mark_bytes = 1);
    tell("a", "send self 1; send self 2");
    expect("a", "1, 2");
}

enum { RING = 4, LAPS = 3, FAN_OUT = 2 };
enum { PASS, QUESTION };

static belay_ref ring[RING];
static _Atomic int unsettled;

typedef struct hop {
    unsigned place;
    unsigned left;
} hop;

/* Members on their own thread block in an ask to the next, while all mailboxes are past their
 * marks. */
static void go_round(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    const hop *got = msg->data;
    if (msg->type == QUESTION) {
        belay_reply(ctx, QUESTION, NULL, 0);
        return;
    }
    hop next = {(got->place + 1) % RING, got->left - 1};
    for (int i = 0; got->left && i < FAN_OUT; i++) {
        unsettled++;
        belay_send(ctx, ring[next.place], PASS, &next, sizeof next);
    }
    belay_err err =
        belay_ask(ctx, ring[next.place], &(belay_msg){.type = QUESTION}, BELAY_FOREVER, NULL);
    if (err && err != BELAY_EPLACEMENT && err != BELAY_EDEADLOCK)
        note("ring", "%s", belay_last_error());
    unsettled--;
}

static unsigned variant;

static void flood_a_cycle(void)
{
    variant++;
    for (unsigned i = 0; i < RING; i++) {
        belay_props props = {.receive = go_round,
                             .mailbox_mark_bytes = 30,
                             .placement = variant >> i & 1 ? BELAY_OWN_THREAD : BELAY_SHARED,
                             .pool_size = i == 0 && variant % 32 > 16 && variant % 32 < 31 ? 2 : 0};
        assert_ok(belay_spawn(me, &props, NULL, NULL, 0, &ring[i]));
    }
    unsettled = RING;
    for (unsigned i = 0; i < RING; i++)
        assert_ok(belay_send(me, ring[i], PASS, &(hop){i, LAPS}, sizeof(hop)));
    settle();
    assert_int_equal(unsettled, 0);
    expect("ring", "");
}

TEST(cycles_of_full_mailboxes_and_blocking_asks_never_deadlock)
{
    for (uint64_t seed = 1; seed <= 10000 / SLOWDOWN; seed++)
        play(flood_a_cycle, seed, 0);
    for (int round = 0; round < 32; round++)
        play(flood_a_cycle, 0, 2);
}

SEEDED(restart_notices_stop_at_the_ceiling_but_the_death_notice_does_not)
{
    enum { RESTARTS = 40 };
    SPAWN("a");
    SPAWN("b");
    SPAWN("w", .props.mailbox_max_bytes = 200, .on_runtime = "release",
          .on_start = "watch a restarts; hold; request b keep 1");
    int refused = 0, told = 0;
    for (int i = 0; i < RESTARTS; i++) {
        settle();
        act("replace a a");
        refused += strcmp(heard("refused"), "w {a restarted}") == 0;
    }
    tell("a", "stop self");
    act("stop b");
    const char *notices = heard("w");
    for (const char *at = notices; (at = strstr(at, "a restarted")); at++)
        told++;
    assert_like(notices, "*a restarted, a terminated*");
    assert_true(refused > 0);
    assert_int_equal(told + refused, RESTARTS);
}
