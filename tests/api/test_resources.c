/* Failing, and what a turn or an instance owns. */
#include "rig.h"

STORY(fail_returns_and_the_first_failure_counts_but_throw_leaves)
{
    SPAWN("a", .hooks = true);
    tell("a", "fail first; after; throw second; never", "throw third; never");
    expect("a", "start, after, restart first, start, restart third, start");
}

static belay_failure seen;
static int line;

static void fail_at_length(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    char text[400];
    memset(text, 'x', sizeof text);
    text[sizeof text - 1] = '\0';
    line = __LINE__ + 2;
    if (msg->type == 0)
        belay_fail(ctx, "db.connection", "%d%% of %s", 5, text);
    else
        belay_fail_at(ctx, text, 1, msg->type == 1 ? text : NULL, "plain");
}

static void fail_in_way(uint32_t way)
{
    belay_ref ref;
    const belay_msg *msg;
    assert_ok(belay_spawn(me, &(belay_props){.receive = fail_at_length}, NULL, NULL, 0, &ref));
    assert_ok(belay_request(me, ref, &(belay_msg){.type = way}, PATIENCE_MS));
    assert_ok(belay_receive(me, PATIENCE_MS, &msg));
    seen = ((const belay_no_reply *)msg->data)->cause;
}

STORY(a_failure_has_its_kind_text_file_and_line_cut_to_fit)
{
    fail_in_way(0);
    assert_string_equal(seen.kind, "db.connection");
    assert_like(seen.text, "5% of xxx*");
    assert_int_equal(strlen(seen.text), sizeof seen.text - 1);
    assert_like(seen.file, "*test_resources.c");
    assert_int_equal(seen.line, line);
    assert_false(seen.at_start || seen.state_lost);
    fail_in_way(1);
    assert_int_equal(strlen(seen.kind), sizeof seen.kind - 1);
    assert_int_equal(strlen(seen.file), sizeof seen.file - 1);
    fail_in_way(2);
    assert_string_equal(seen.kind, "unknown");
}

STORY(in_an_outside_context_failing_only_logs)
{
    act("fail db; throw parse; after");
    expect("me", "after");
    assert_like(heard("log"), "E *: db: on purpose, E *: parse: on purpose");
}

STORY(a_turn_releases_its_resources_newest_first_however_it_ends)
{
    SPAWN("a", .props.wrapper = RESUME);
    tell("a", "borrow 1; own kept; borrow 2; end", "borrow 3; borrow 4; throw db",
         "borrow 5; fail db");
    expect("a", "end, freed 2, freed 1, freed 4, freed 3, freed 5");
}

STORY(an_instance_releases_its_resources_newest_first_after_its_hook)
{
    SPAWN("a", .on_stop = "own 3; borrow 4; bye");
    tell("a", "own 1", "own 2", "fail db");
    expect("a", "bye, freed 4, freed 3, freed 2, freed 1");
}

STORY(a_failed_start_releases_its_resources_and_gets_no_stop_hook)
{
    SPAWN("a", .hooks = true, .on_start = "own 1; borrow 2; throw db");
    expect("a", "start, freed 2, freed 1");
}

STORY(an_outside_turn_lasts_until_the_next_receive_or_ask)
{
    SPAWN("a");
    act("own 1; borrow 2; send a hi; first; ask a {reply hi}; borrow 3; second");
    expect("me", "first, freed 2, got hi, second, freed 3");
    destroy();
    expect("me", "freed 1");
}

static void release(void *text)
{
    note("a", "released %s", (const char *)text);
}

STORY(resources_can_be_released_early_and_only_once)
{
    belay_defer(me, BELAY_TURN, release, "1");
    void *second = belay_defer(me, BELAY_TURN, release, "2");
    belay_defer(me, BELAY_TURN, release, "3");
    belay_free(me, second);
    belay_free(me, belay_alloc(me, BELAY_INSTANCE, 1000));
    belay_free(me, belay_buffer_wrap(me, BELAY_INSTANCE, "4", 1, release));
    belay_free(me, NULL);
    expect("a", "released 2, released 4, released 3, released 1");
}

STORY(memory_is_zeroed_and_aligned)
{
    static const char zeroes[600];
    for (size_t size = 0; size < sizeof zeroes; size += 7) {
        char *memory = belay_alloc(me, BELAY_TURN, size);
        assert_non_null(memory);
        assert_int_equal((uintptr_t)memory % _Alignof(max_align_t), 0);
        assert_memory_equal(memory, zeroes, size);
        belay_free(me, memset(memory, 1, size));
    }
}

static void keep_buffer(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    belay_buffer **kept = state;
    if (msg->buffer)
        *kept = belay_buffer_keep(ctx, BELAY_INSTANCE, msg->buffer);
    else
        belay_post(ctx, msg->sender, &(belay_msg){.buffer = *kept}, 0);
}

STORY(a_buffer_is_shared_and_lives_while_anybody_holds_it)
{
    static char object[] = "object";
    belay_ref keeper;
    const belay_msg *back;
    belay_props props = {.receive = keep_buffer, .state_size = sizeof(void *)};
    assert_ok(belay_spawn(me, &props, NULL, NULL, 0, &keeper));
    belay_buffer *buffer = belay_buffer_wrap(me, BELAY_TURN, object, sizeof object, release);
    assert_ok(belay_post(me, keeper, &(belay_msg){.buffer = buffer}, 0));
    expect("a", "");
    assert_ok(belay_ask(me, keeper, &(belay_msg){0}, PATIENCE_MS, &back));
    assert_ok(belay_stop(me, keeper));
    assert_ok(belay_system_settle(the_system, PATIENCE_MS));
    assert_ptr_equal(back->buffer->data, object);
    assert_int_equal(back->buffer->size, sizeof object);
    assert_string_equal(trace_take("a"), "");
    expect("a", "released object");
}

STORY(a_buffer_counts_towards_the_ceiling_and_a_refusal_leaves_it_with_the_caller)
{
    SPAWN("a", .props.mailbox_max_bytes = 1000);
    belay_msg msg = message("hi");
    msg.buffer = belay_buffer_wrap(me, BELAY_INSTANCE, "object", 1000, release);
    assert_error(belay_post(me, ref_of("a"), &msg, 0), BELAY_EFULL);
    expect("a", "");
    belay_free(me, (void *)msg.buffer);
    expect("a", "released object");
}

static void want_too_much(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    bool got = msg->type == 0   ? belay_alloc(ctx, BELAY_TURN, SIZE_MAX) != NULL
               : msg->type == 1 ? belay_buffer_create(ctx, BELAY_TURN, SIZE_MAX) != NULL
               : msg->type == 2 ? belay_buffer_wrap(ctx, BELAY_TURN, "1", SIZE_MAX, release) != NULL
                                : belay_journal(ctx, "", SIZE_MAX) != BELAY_ENOMEM;
    if (got)
        note("a", "got it");
}

STORY(running_out_of_memory_fails_the_turn)
{
    belay_ref ref;
    belay_props props = {.receive = want_too_much, .transactional = true};
    assert_ok(belay_spawn(me, &props, NULL, NULL, 0, &ref));
    for (uint32_t way = 0; way < 4; way++) {
        assert_ok(belay_request(me, ref, &(belay_msg){.type = way}, PATIENCE_MS));
        expect("me", "#0 an actor failed: memory");
    }
    expect("a", "released 1");
    assert_null(belay_alloc(me, BELAY_TURN, SIZE_MAX));
    assert_string_equal(belay_last_error(), "out of memory");
}
