/* belay_realloc() and belay_copy_args(). */
#include "rig.h"

#include <stdlib.h>

enum { LIST_MAX = 3000, STEPS = 6 };

typedef struct list {
    unsigned char *bytes;
    size_t size;
} list;

/* One turn's work. Each step resizes the list, and then fills what it gained. */
typedef struct plan {
    size_t sizes[STEPS];
    unsigned char fill;
    bool fails;
} plan;

static void follow_plan(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    list *self = state;
    const plan *p = msg->data;
    for (size_t i = 0; i < STEPS; i++) {
        self->bytes = belay_realloc(ctx, BELAY_INSTANCE, self->bytes, p->sizes[i]);
        for (size_t at = self->size; at < p->sizes[i]; at++)
            self->bytes[at] = (unsigned char)(self->bytes[at] + p->fill); /* it must be zero */
        self->size = p->sizes[i];
    }
    if (p->fails)
        belay_fail(ctx, "planned", "after resizing");
    belay_reply(ctx, 0, self->bytes, self->size);
}

static void check_against_model(bool transactional)
{
    belay_ref actor;
    belay_props props = {.receive = follow_plan,
                         .state_size = sizeof(list),
                         .transactional = transactional,
                         .wrapper = RESUME};
    assert_ok(belay_spawn(me, &props, NULL, NULL, 0, &actor));
    unsigned char model[LIST_MAX];
    size_t size = 0;
    unsigned seed = 1;
    for (unsigned char turn = 1; turn < 100; turn++) {
        plan p = {.fill = turn, .fails = transactional && rand_r(&seed) % 2};
        for (size_t i = 0, now = size; i < STEPS; i++) {
            size_t random = (size_t)rand_r(&seed);
            size_t next = random % 8 ? (now + random / 8 % 40) * 15 / 16 : random / 8 % LIST_MAX;
            if (!p.fails && next > now)
                memset(model + now, turn, next - now);
            now = p.sizes[i] = next;
        }
        const belay_msg *reply;
        assert_error(
            belay_ask(me, actor, &(belay_msg){.data = &p, .size = sizeof p}, PATIENCE_MS, &reply),
            p.fails ? BELAY_EFAILED : BELAY_OK);
        if (p.fails)
            continue;
        size = p.sizes[STEPS - 1];
        assert_int_equal(reply->size, size);
        assert_memory_equal(reply->data, model, size);
    }
}

STORY(realloc_keeps_the_bytes_and_zeroes_those_that_it_adds)
{
    check_against_model(false);
}

STORY(a_rollback_undoes_any_run_of_reallocs)
{
    check_against_model(true);
}

static void append_bytes(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    uint32_t moves = 0;
    char *bytes = NULL;
    for (size_t size = 1; size <= 100000; size++) {
        char *grown = belay_realloc(ctx, (belay_owner)msg->type, bytes, size);
        moves += grown != bytes;
        bytes = grown;
    }
    belay_reply(ctx, moves, NULL, 0);
}

THREADED(growing_byte_by_byte_seldom_moves)
{
    belay_ref actor;
    belay_props props = {.receive = append_bytes, .transactional = true};
    assert_ok(belay_spawn(me, &props, NULL, NULL, 0, &actor));
    for (uint32_t owner = BELAY_TURN; owner <= BELAY_INSTANCE; owner++) {
        const belay_msg *reply;
        assert_ok(belay_ask(me, actor, &(belay_msg){.type = owner}, PATIENCE_MS, &reply));
        assert_in_range(reply->type, 1, 20);
    }
}

static void note_text(void *state)
{
    note("a", "%s", *(char **)state);
}

static void keep_text(belay_ctx *ctx, void *state, const void *args)
{
    (void)args;
    *(char **)state = memcpy(belay_alloc(ctx, BELAY_INSTANCE, 5), "kept", 5);
    belay_defer(ctx, BELAY_INSTANCE, note_text, state);
}

static void grow_text(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)msg;
    *(char **)state = belay_realloc(ctx, BELAY_INSTANCE, *(char **)state, 5000);
    belay_stop(ctx, belay_self(ctx));
}

STORY(moved_memory_still_outlives_a_later_cleanup)
{
    for (int transactional = 0; transactional < 2; transactional++) {
        belay_ref actor;
        belay_props props = {.start = keep_text,
                             .receive = grow_text,
                             .state_size = sizeof(char *),
                             .transactional = transactional};
        assert_ok(belay_spawn(me, &props, NULL, NULL, 0, &actor));
        assert_ok(belay_send(me, actor, 0, NULL, 0));
        expect("a", "kept");
    }
}

STORY(a_realloc_that_fails_leaves_the_memory_alone)
{
    char *text = memcpy(belay_alloc(me, BELAY_INSTANCE, 5), "kept", 5);
    assert_null(belay_realloc(me, BELAY_INSTANCE, text, SIZE_MAX));
    assert_string_equal(belay_last_error(), "out of memory");
    assert_string_equal(text, "kept");
    assert_null(belay_realloc(me, BELAY_TURN, belay_buffer_create(me, BELAY_TURN, 1), 2));
    assert_like(belay_last_error(), "memory: *");
}

static void show_and_spoil(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    belay_reply(ctx, 0, state, 8);
    memset(state, 'x', 8);
    if (msg->type)
        belay_fail(ctx, "planned", "to get a fresh instance");
}

STORY(each_instance_can_begin_as_a_copy_of_the_arguments)
{
    belay_ref actor;
    const belay_msg *reply;
    belay_props props = {.start = belay_copy_args, .receive = show_and_spoil, .state_size = 8};
    assert_ok(belay_spawn(me, &props, NULL, "abc", 3, &actor));
    for (int instance = 0; instance < 2; instance++) {
        assert_ok(belay_ask(me, actor, &(belay_msg){.type = 1}, PATIENCE_MS, &reply));
        assert_memory_equal(reply->data, "abc\0\0\0\0", 8);
    }
    assert_ok(belay_spawn(me, &props, NULL, NULL, 0, &actor));
    assert_ok(belay_ask(me, actor, &(belay_msg){0}, PATIENCE_MS, &reply));
    assert_memory_equal(reply->data, "\0\0\0\0\0\0\0", 8);
}

STORY(arguments_that_are_larger_than_the_state_fail_the_start)
{
    belay_props props = {.start = belay_copy_args, .state_size = 2};
    assert_ok(belay_spawn(me, &props, "a", "abc", 3, NULL));
    assert_like(heard("log"), "*args: the arguments have 3 bytes, but state_size is 2*");
}
