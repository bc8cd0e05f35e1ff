/* What a failed transactional turn undoes, and what it does not. */
#include "rig.h"

#define TRANSACTIONAL .props.transactional = true, .props.wrapper = RESUME

STORY(a_failed_turn_sends_nothing_and_a_good_one_sends_in_order)
{
    DEFINE("b");
    SPAWN("a", TRANSACTIONAL, .on_start = "spawn b");
    static const char sends[] = "send b 1; send b 2; send self s; send b {a-longer-letter}; "
                                "send b 3; send b 4; send b 5; send b 6; send b 7; send b 8; "
                                "push b 9; send b 10; reply r";
    act("send a {%s; fail db}; send a {%s; throw db}", sends, sends);
    expect("a|b|me|dead", "");
    tell("a", sends);
    expect("b", "1, 2, a-longer-letter, 3, 4, 5, 6, 7, 8, 9, 10");
    expect("a|me", "a s, me r");
}

STORY(a_failed_turn_spawns_nothing_and_keeps_no_name)
{
    DEFINE("kid", .hooks = true);
    DEFINE("thread", .hooks = true, .props.placement = BELAY_OWN_THREAD);
    SPAWN("a", TRANSACTIONAL);
    tell("a", "spawn kid; spawn thread; send kid hi; watch kid; lookup kid; fail db",
         "children; lookup kid");
    expect("a|kid|thread|dead", "a found kid, a 0 children, a lookup: no such actor");
    tell("a", "spawn kid; send kid hi");
    expect("kid", "start, hi");
}

STORY(a_failed_turn_stops_drains_replaces_and_watches_nobody)
{
    DEFINE("kid", .hooks = true);
    SPAWN("b");
    SPAWN("c");
    SPAWN("a", TRANSACTIONAL, .on_start = "spawn kid; watch c");
    tell("a", "stop kid; drain kid 0; replace kid b; poison kid; stop self; watch b; unwatch c; "
              "request b hi 1; fail db");
    act("stop b; stop c");
    expect("a|b|kid", "kid start, a c terminated");
}

STORY(a_good_turn_does_all_that_it_staged)
{
    DEFINE("kid", .hooks = true);
    SPAWN("b");
    SPAWN("c");
    SPAWN("a", TRANSACTIONAL, .on_start = "watch c");
    tell("a", "spawn kid; replace kid kid; request b {reply hi} 1; unwatch c; stop c");
    tell("a", "watch kid; drain kid -1");
    expect("a", "#1 hi, kid terminated");
    expect("kid", "start, restart, start, stop");
}

SEEDED(a_failed_turn_changes_no_timer)
{
    SPAWN("a", TRANSACTIONAL, .on_start = "timer 1 10; timer 2 20");
    tell("a", "cancel 1; timer 2 500; timer 3 5; fail db");
    advance(100);
    expect("a", "tick 1, tick 2");
}

STORY(a_failed_turn_changes_neither_behaviour_nor_hold_nor_stash)
{
    role *a = SPAWN("a", TRANSACTIONAL);
    tell("a", "later 1", "become; hold; later 2; fail db", "open; fail db", "plain");
    expect("a", "plain");
    assert_true(a->open);
    tell("a", "open");
    expect("a", "1");
}

STORY(resume_undoes_state_journalled_memory_and_allocations)
{
    SPAWN("a", TRANSACTIONAL);
    tell("a", "add; own 1; fail db", "count", "add; own 2", "add; add; throw db", "count");
    expect("a", "freed 1, 0/0, 1/1");
}

STORY(on_restart_stop_sees_the_state_as_the_failure_left_it)
{
    SPAWN("a", .props.transactional = true, .on_stop = "count; send me bye");
    tell("a", "add", "add; own 1; send me never; fail db");
    expect("a", "2/2, freed 1");
    expect("me", "bye");
}

STORY(a_failed_start_is_a_failed_transaction)
{
    DEFINE("kid", .hooks = true);
    SPAWN("a", TRANSACTIONAL, .faults = 2, .on_start = "spawn kid; send me hi; flaky db");
    expect("kid|me", "kid start, me hi");
}

STORY(logging_happens_at_once)
{
    SPAWN("a", TRANSACTIONAL);
    tell("a", "log before; fail db");
    assert_like(heard("log"), "I /a: before, W /a: failed*");
}

STORY(the_ceiling_refuses_a_staged_send_so_that_the_commit_cannot_fail)
{
    SPAWN("b", .props.mailbox_max_bytes = 40);
    SPAWN("c", .props.mailbox_max_bytes = 40);
    SPAWN("a", TRANSACTIONAL);
    tell("a", "send b 1; send c 1; send b 2; send b 3; request b 4 1; send c 2");
    expect("a", "send: a limit is reached, request: a limit is reached");
    expect("b", "1, 2");
    expect("c", "1, 2");
}

STORY(resuming_an_escalation_rolls_the_child_back_and_not_the_parent)
{
    CONFIGURE(.strategy = RESUME);
    DEFINE("kid", .props.transactional = true);
    SPAWN("p", .props.transactional = true, .on_start = "spawn kid", .props.strategy = STRATEGY(0));
    tell("p", "add");
    tell("kid", "add", "add; fail db", "count");
    tell("p", "count");
    expect("kid|p", "kid 1/1, p 1/1");
}

typedef struct holder {
    char *text;
    void *cleanup;
    char odd_size[131];
} holder;

enum { TAKE, SWAP, SWAP_AND_FAIL, SHOW };

static void say_released(void *text)
{
    note("a", "released %s", (const char *)text);
}

static void swap_memory(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    holder *self = state;
    if (msg->type == SHOW) {
        note("a", "%s %d", self->text, self->odd_size[130]);
        return;
    }
    char *scratch = belay_alloc(ctx, BELAY_TURN, 8);
    belay_journal(ctx, scratch, 8);
    belay_free(ctx, scratch);
    belay_free(ctx, self->cleanup);
    belay_free(ctx, self->text);
    self->text = belay_alloc(ctx, BELAY_INSTANCE, 8);
    belay_journal(ctx, self->text, 8);
    self->text[0] = (char)('0' + msg->type);
    self->cleanup = belay_defer(ctx, BELAY_INSTANCE, say_released, self->text);
    self->odd_size[130]++;
    note("a", "swapped");
    if (msg->type == SWAP_AND_FAIL)
        belay_fail(ctx, "db", "on purpose");
}

STORY(frees_wait_for_the_commit)
{
    belay_ref ref;
    belay_props props = {.receive = swap_memory,
                         .state_size = sizeof(holder),
                         .transactional = true,
                         .wrapper = RESUME};
    assert_ok(belay_spawn(me, &props, NULL, NULL, 0, &ref));
    static const uint32_t types[] = {TAKE, SWAP_AND_FAIL, SHOW, SWAP, SHOW};
    for (size_t i = 0; i < COUNT(types); i++)
        assert_ok(belay_send(me, ref, types[i], NULL, 0));
    expect("a", "swapped, swapped, released 2, 0 1, swapped, released 0, 1 2");
}

static void journal_much_and_fail(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state, (void)msg;
    for (int i = 0; i < 200000; i++)
        belay_journal(ctx, belay_alloc(ctx, BELAY_TURN, 8), 8);
    belay_fail(ctx, "db", "on purpose");
}

/* To compare each entry with each allocation would outlast the rig's patience. */
THREADED(a_large_journal_of_the_turns_own_memory_is_undone_in_linear_time)
{
    role *a = DEFINE("a", .props.transactional = true, .props.wrapper = RESUME);
    a->props.receive = journal_much_and_fail;
    spawn(a);
    settle();
    tell("a", "go");
    expect("failed", "a {go}");
}
