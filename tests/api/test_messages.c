/* Sending, replying, forwarding and asking. */
#include "rig.h"

static void echo(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    if ((uintptr_t)msg->data % 8 || msg->tag || msg->buffer)
        note("echo", "unfit");
    belay_reply(ctx, msg->type, msg->data, msg->size);
}

static void pass_on(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    belay_ref *origin = state;
    bool returning = msg->sender.id == ref_of("echo").id;
    *origin = returning ? *origin : msg->sender;
    belay_send(ctx, returning ? *origin : ref_of("echo"), msg->type, msg->data, msg->size);
}

static belay_ref spawn_as(const char *name, belay_receive_fn *receive)
{
    belay_ref ref = {0};
    belay_props props = {.receive = receive, .state_size = sizeof ref};
    assert_ok(belay_spawn(me, &props, name, NULL, 0, &ref));
    DEFINE(name, .ref = ref.id);
    return ref;
}

STORY(bytes_of_every_size_arrive_whole_and_aligned)
{
    static unsigned char bytes[70000];
    spawn_as("echo", echo);
    belay_ref relay = spawn_as("relay", pass_on);
    for (uint32_t size = 0; size < sizeof bytes; size += size < 300 ? 1 : size) {
        for (size_t i = 0; i < size; i++)
            bytes[i] = (unsigned char)(size + 7 * i);
        const belay_msg *back;
        assert_ok(belay_send(me, relay, size, size ? bytes : NULL, size));
        assert_ok(belay_receive(me, PATIENCE_MS, &back));
        assert_int_equal(back->type, size);
        assert_int_equal(back->size, size);
        assert_int_equal(back->sender.id, relay.id);
        assert_memory_equal(back->data, bytes, size);
    }
    expect("echo", "");
}

typedef struct point {
    int x, y;
} point;
BELAY_MESSAGE(move, 7, point);
BELAY_MESSAGE(jump, 8, point);
BELAY_MESSAGE(small, 7, char);

STORY(typed_helpers_check_the_type_and_the_size)
{
    const belay_msg *msg;
    assert_ok(move_send(me, spawn_as("echo", echo), &(point){3, 4}));
    assert_ok(belay_receive(me, PATIENCE_MS, &msg));
    assert_memory_equal(move_of(msg), (&(point){3, 4}), sizeof(point));
    assert_null(jump_of(msg));
    assert_null(small_of(msg));

    const point far = {5, 6};
    belay_msg request = jump_msg(&far);
    assert_ok(belay_ask(me, ref_of("echo"), &request, PATIENCE_MS, &msg));
    assert_memory_equal(jump_of(msg), &far, sizeof far);
}

STORY(a_sender_may_be_kept_and_answered_later)
{
    SPAWN("a");
    act("request a keep 1");
    expect("me", "");
    tell("a", "send kept late");
    expect("me", "#1 late");
}

STORY(forwarding_keeps_the_sender_and_the_ask)
{
    SPAWN("a");
    SPAWN("b");
    act("ask a {forward b {reply there}}; send a {forward b {reply again}}");
    expect("me", "got there, again");
}

STORY(a_forwarded_ask_rests_with_the_last_receiver)
{
    SPAWN("a");
    SPAWN("b");
    act("request a {forward b keep; stop self} 1");
    expect("me", "");
    act("stop b");
    expect("me", "#1 the actor or system has stopped");
}

STORY(an_ask_that_cannot_be_forwarded_stays_with_its_holder)
{
    SPAWN("a");
    SPAWN("full", .props.mailbox_max_bytes = 1);
    act("request a {forward full hi; fail db} 1");
    expect("me", "#1 an actor failed: db");
}

STORY(the_first_reply_wins_and_the_others_are_dead_letters)
{
    SPAWN("a");
    act("ask a {reply one; reply two; fail db}");
    expect("me", "got one");
    expect("dead", "? {two}");
}

STORY(an_ask_ends_at_once_when_its_target_fails_or_stops)
{
    SPAWN("a");
    belay_msg request = message("fail db");
    const belay_msg *reply = &request;
    assert_error(belay_ask(me, ref_of("a"), &request, BELAY_FOREVER, &reply), BELAY_EFAILED);
    assert_like(belay_last_error(), "*db: on purpose");
    assert_string_equal(belay_last_cause()->kind, "db");
    assert_ptr_equal(reply, &request);
    assert_error(belay_ask(me, belay_self(me), &request, 0, &reply), BELAY_EDEADLOCK);
    assert_null(belay_last_cause());
    act("ask a {stop self}; ask a hello");
    expect("me", "ask: the actor or system has stopped, ask: the actor or system has stopped");
}

STORY(asking_for_poison_waits_for_the_stop)
{
    SPAWN("a", .hooks = true);
    assert_error(belay_ask(me, ref_of("a"), &(belay_msg){.type = BELAY_POISON}, PATIENCE_MS, NULL),
                 BELAY_ESTOPPED);
    assert_string_equal(trace_take("a"), "start, stop");
}

STORY(an_ask_times_out_and_its_late_reply_is_a_dead_letter)
{
    SPAWN("a");
    act("ask a keep 5");
    tell("a", "send kept late");
    expect("me", "ask: timed out");
    expect("dead", "? {late}");
}

STORY(an_ask_leaves_other_mail_for_later)
{
    SPAWN("a");
    act("ask a {send me before; reply now}");
    expect("me", "got now, before");
}

STORY(only_outside_contexts_and_plain_own_threads_may_block)
{
    SPAWN("b");
    SPAWN("shared");
    SPAWN("own", .props.placement = BELAY_OWN_THREAD);
    SPAWN("txn", .props.placement = BELAY_OWN_THREAD, .props.transactional = true);
    tell("shared", "ask b {reply hi}");
    tell("txn", "ask b {reply hi}");
    tell("own", "ask b {reply hi}; ask b {reply again}");
    expect("shared|txn|own", "shared ask: the call cannot work in this context, "
                             "txn ask: the call cannot work in this context, "
                             "own got hi, own got again");
}

STORY(an_ask_that_would_close_a_cycle_is_refused)
{
    SPAWN("a", .props.placement = BELAY_OWN_THREAD);
    SPAWN("b", .props.placement = BELAY_OWN_THREAD);
    tell("a", "ask self hi", "ask b {ask a hi; reply done}");
    expect("a|b", "a ask: waiting would never end, b ask: waiting would never end, a got done");
    act("ask self hi");
    expect("me", "ask: waiting would never end");
}

SEEDED(actors_may_block_in_any_order)
{
    SPAWN("c", .on_runtime = "send kept late");
    SPAWN("b", .props.placement = BELAY_OWN_THREAD);
    SPAWN("a", .props.placement = BELAY_OWN_THREAD);
    SPAWN("d", .props.placement = BELAY_OWN_THREAD);
    tell("b", "send a {ask b {reply hi} -1; clock}; send d {ask b {} 5; clock}; "
              "ask c {keep; timer 1 10} -1");
    expect("a|b", "b got late, a got hi, a 10 ms");
    expect("d", "ask: timed out, 5 ms");
}

SEEDED(each_request_has_exactly_one_outcome)
{
    SPAWN("a");
    SPAWN("b");
    tell("b", "request a {reply one; reply two} 1 50; request a {fail db} 2 50; "
              "request a silence 3 50; request a silence 4");
    expect("b", "#1 one, #2 an actor failed: db");
    advance(49);
    expect("b", "");
    advance(1);
    expect("b", "#3 timed out");
    act("stop a");
    advance(100);
    expect("b", "#4 the actor or system has stopped");
}

STORY(a_request_that_is_queued_at_a_stop_hears_its_cause)
{
    SPAWN("a", .props.wrapper = RULE(.decision = BELAY_STOP));
    tell("a", "fail db; request self hi 9");
    SPAWN("b", .props.wrapper = RULE(.decision = BELAY_STOP));
    act("request b silence 1; send b {fail parse}");
    expect("me|a", "me #1 the actor or system has stopped: parse");
}

STORY(an_answer_never_reaches_a_later_instance)
{
    SPAWN("a");
    SPAWN("b");
    tell("b", "request a keep 1; request a {reply early} 2; fail db");
    tell("a", "send kept late");
    expect("b", "");
    assert_like(heard("dead"), "* {early}, ? {late}");
}

STORY(many_unanswered_asks_all_hear_of_the_stop)
{
    enum { ASKS = 100 };
    SPAWN("a");
    for (int i = 0; i < ASKS; i++)
        act("request a {%s} 1", i % 2 ? "" : "reply yes");
    heard("me");
    act("stop a");
    assert_ok(belay_system_settle(the_system, PATIENCE_MS));
    const belay_msg *msg;
    for (int i = 0; i < ASKS / 2; i++) {
        assert_ok(belay_receive(me, 0, &msg));
        assert_int_equal(((const belay_no_reply *)msg->data)->error, BELAY_ESTOPPED);
    }
    assert_error(belay_receive(me, 0, &msg), BELAY_ETIMEOUT);
}

static void relay_outcome(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    belay_ref *asker = state;
    if (msg->tag) {
        belay_post(ctx, *asker, msg, 0);
        return;
    }
    *asker = msg->sender;
    belay_msg request = *msg;
    request.tag = 1;
    belay_request(ctx, ref_of("a"), &request, BELAY_FOREVER);
}

STORY(a_lack_of_reply_can_be_passed_on)
{
    SPAWN("a");
    spawn_as("relay", relay_outcome);
    act("ask relay {reply hi}; ask relay {fail db}; request relay {fail parse} 5");
    expect("me", "got hi, ask: an actor failed, #5 an actor failed: parse");
}

STORY(hooks_have_nobody_to_reply_to)
{
    SPAWN("a", .on_start = "reply hi", .on_stop = "reply bye");
    tell("a", "reply one", "fail db");
    expect("a", "reply: invalid argument, reply: invalid argument, reply: invalid argument");
    expect("me", "one");
}

STORY(an_outside_context_can_answer_an_ask)
{
    const belay_msg *msg;
    SPAWN("a");
    act("send a {request me hi 3}");
    assert_ok(belay_receive(me, PATIENCE_MS, &msg));
    act("reply there");
    expect("a", "#3 there");
    act("reply again");
    expect("me", "reply: invalid argument");
}
