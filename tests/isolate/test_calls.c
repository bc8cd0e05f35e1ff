/* The calls of belay.h, as an isolated actor makes them. */
#include "rig.h"

#include <stdlib.h>

/* == Transactions and resources == */

static void keep_on_heap(belay_ctx *ctx, puppet *self, int64_t arg)
{
    if (!self->heap)
        self->heap = belay_alloc(ctx, BELAY_INSTANCE, sizeof *self->heap);
    belay_journal(ctx, self->heap, sizeof *self->heap);
    say(ctx, self, *self->heap += arg);
}

static void deaf(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)msg;
    say(ctx, state, -1);
}

static void change_all_and_fail(belay_ctx *ctx, puppet *self, int64_t arg)
{
    keep_on_heap(ctx, self, arg);
    belay_timer_start(ctx, 9, 0, 0);
    belay_become(ctx, deaf);
    act_fail(ctx, self, arg);
}

TEST(a_failed_transaction_leaves_no_trace)
{
    belay_ref actor = rig_spawn(t, (belay_props){.transactional = true, .wrapper = &rig_resume});
    assert_int_equal(rig_call(t, actor, keep_on_heap, 3), 3);
    rig_do(t, actor, change_all_and_fail, 100);
    rig_failure(t, "test.thrown");
    assert_int_equal(rig_call(t, actor, keep_on_heap, 1), 4);
    assert_int_equal(rig_call(t, actor, act_count, 1), 1);
    rig_expect_silence(t);
}

static void say_and_fail(belay_ctx *ctx, puppet *self, int64_t arg)
{
    say(ctx, self, arg);
    belay_become(ctx, deaf);
    belay_fail(ctx, "test.plain", "no");
    say(ctx, self, arg + 1);
}

TEST(a_plain_turn_that_fails_keeps_its_effects)
{
    belay_ref actor = rig_spawn(t, (belay_props){.wrapper = &rig_resume});
    assert_int_equal(rig_call(t, actor, say_and_fail, 5), 5);
    assert_int_equal(rig_number(t), 6);
    rig_failure(t, "test.plain");
    assert_int_equal(rig_call(t, actor, act_say, 0), -1);
}

static int cleanups; /* in the child */

static void count_cleanup(void *arg)
{
    (void)arg;
    cleanups++;
}

static void defer_two(belay_ctx *ctx, puppet *self, int64_t arg)
{
    (void)arg;
    belay_defer(ctx, BELAY_TURN, count_cleanup, NULL);
    belay_defer(ctx, BELAY_INSTANCE, count_cleanup, NULL);
    say(ctx, self, cleanups);
}

static void tell_stop(belay_ctx *ctx, void *state, belay_stop_reason why,
                      const belay_failure *cause)
{
    say(ctx, state, 100 + why * 10 + belay_failure_is(cause, "test"));
}

TEST(stop_and_the_cleanups_run_in_the_child)
{
    belay_ref actor = rig_spawn(t, (belay_props){.stop = tell_stop});
    assert_int_equal(rig_call(t, actor, defer_two, 0), 0);
    rig_do(t, actor, act_fail, 0);
    rig_failure(t, "test.thrown");
    assert_int_equal(rig_number(t), 111);
    assert_int_equal(rig_call(t, actor, defer_two, 0), 2);
    assert_ok(belay_stop(t->ctx, actor));
    assert_int_equal(rig_number(t), 100);
}

/* == Time, asks and names == */

static void start_timer(belay_ctx *ctx, puppet *self, int64_t key)
{
    self->count = (int64_t)belay_now_ns(ctx);
    belay_timer_start(ctx, (uint64_t)key + 1, 0, 0);
    belay_timer_cancel(ctx, (uint64_t)key + 1);
    belay_timer_start(ctx, (uint64_t)key, 20, 0);
}

static void say_elapsed_ms(belay_ctx *ctx, puppet *self, int64_t arg)
{
    (void)arg;
    say(ctx, self, ((int64_t)belay_now_ns(ctx) - self->count) / 1000000);
}

TEST(timers_and_the_clock_are_the_systems)
{
    belay_ref actor = rig_spawn(t, (belay_props){0});
    assert_int_equal(rig_call(t, actor, start_timer, 77), 77);
    assert_in_range(rig_call(t, actor, say_elapsed_ms, 0), 20, PATIENCE_MS);
    rig_expect_silence(t);
}

static void echo(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    if (msg->type == DO)
        act_segfault(ctx, state, 0);
    belay_post(ctx, msg->sender,
               &(belay_msg){msg->type, msg->size, .data = msg->data, .buffer = msg->buffer}, 0);
}

TEST(an_ask_gets_its_reply_or_hears_of_the_crash)
{
    belay_ref actor = rig_spawn(t, (belay_props){.receive = echo});
    const belay_msg *reply;
    belay_msg request = {.type = NUMBER, .data = "hello", .size = 6};
    assert_ok(belay_ask(t->ctx, actor, &request, PATIENCE_MS, &reply));
    assert_string_equal(reply->data, "hello");
    request.type = DO;
    assert_int_equal(belay_ask(t->ctx, actor, &request, PATIENCE_MS, &reply), BELAY_EFAILED);
    assert_contains(belay_last_error(), "crash.segv");
}

static void request_of_echo(belay_ctx *ctx, puppet *self, int64_t tag)
{
    belay_ref target;
    say(ctx, self, belay_lookup(ctx, "/nobody", &target));
    if (belay_lookup(ctx, "../echo", &target) == BELAY_OK)
        belay_request(ctx, target, &(belay_msg){.type = NUMBER, .tag = (uint64_t)tag}, PATIENCE_MS);
}

TEST(an_isolated_actor_can_look_up_and_request)
{
    assert_ok(belay_spawn(t->ctx, &(belay_props){.receive = echo}, "echo", NULL, 0, NULL));
    for (int transactional = 0; transactional < 2; transactional++) {
        belay_ref actor = rig_spawn(t, (belay_props){.transactional = transactional});
        assert_int_equal(rig_call(t, actor, request_of_echo, 55), BELAY_ENOTFOUND);
        assert_int_equal(rig_number(t), 55);
    }
}

static void watch(belay_ctx *ctx, puppet *self, int64_t ref)
{
    belay_watch(ctx, (belay_ref){(uint64_t)ref}, 0);
    belay_stop(ctx, (belay_ref){(uint64_t)ref});
    say(ctx, self, (int64_t)(belay_self(ctx).id ^ belay_parent(ctx).id));
}

TEST(an_isolated_actor_can_watch_and_stop_another)
{
    belay_ref actor = rig_spawn(t, (belay_props){0}), other = rig_spawn(t, (belay_props){0});
    assert_int_equal(rig_call(t, actor, watch, (int64_t)other.id),
                     actor.id ^ belay_system_root(t->system).id);
    assert_int_equal(rig_number(t), BELAY_TERMINATED);
}

static void try_the_impossible(belay_ctx *ctx, puppet *self, int64_t arg)
{
    (void)arg;
    say(ctx, self, belay_spawn(ctx, &(belay_props){0}, NULL, NULL, 0, NULL));
    say(ctx, self, belay_replace(ctx, self->probe, NULL, NULL, 0));
    say(ctx, self, belay_fd_watch(ctx, 0, BELAY_READABLE));
    say(ctx, self, belay_signal_watch(ctx, 1, true));
    say(ctx, self, belay_ask(ctx, self->probe, &(belay_msg){0}, 1, NULL));
    say(ctx, self, strstr(belay_last_error(), "belay_request") != NULL);
}

TEST(a_call_that_cannot_work_there_says_so)
{
    rig_do(t, rig_spawn(t, (belay_props){0}), try_the_impossible, 0);
    for (int i = 0; i < 5; i++)
        assert_int_equal(rig_number(t), BELAY_EPLACEMENT);
    assert_true(rig_number(t));
    assert_int_equal(t->failures, 0);
}

/* == Which message comes next, with many on their way == */

enum { CROWD = 300 };

static void do_crowd(rig *t, belay_ref actor, int first)
{
    for (int i = 0; i < CROWD; i++)
        rig_do(t, actor, act_say, first + i);
}

static void expect_crowd(rig *t, int first)
{
    for (int i = 0; i < CROWD; i++)
        assert_int_equal(rig_number(t), first + i);
}

static void stash_unless_open(belay_ctx *ctx, puppet *self, int64_t arg)
{
    if (self->count)
        say(ctx, self, arg);
    else if (belay_stash(ctx) == BELAY_EFULL)
        say(ctx, self, -arg);
}

static void open_and_unstash(belay_ctx *ctx, puppet *self, int64_t arg)
{
    self->count = arg;
    belay_unstash(ctx);
}

TEST(unstashed_mail_goes_ahead_of_mail_on_its_way)
{
    belay_ref actor = rig_spawn(t, (belay_props){.stash_max = 2});
    for (int i = 1; i <= 3; i++)
        rig_do(t, actor, stash_unless_open, i);
    do_crowd(t, actor, 1000);
    rig_do(t, actor, open_and_unstash, 1);
    do_crowd(t, actor, 2000);
    assert_int_equal(rig_number(t), -3);
    expect_crowd(t, 1000);
    assert_int_equal(rig_number(t), 1);
    assert_int_equal(rig_number(t), 2);
    expect_crowd(t, 2000);
}

static void hold_until_tick(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    if (msg->type == NUMBER) {
        belay_hold(ctx, true);
        belay_timer_start(ctx, 5, 10, 0);
        return;
    }
    if (msg->type == BELAY_TICK)
        belay_hold(ctx, false);
    puppet_receive(ctx, state, msg);
}

TEST(a_hold_takes_effect_before_the_next_message)
{
    belay_ref actor = rig_spawn(t, (belay_props){.receive = hold_until_tick});
    do_crowd(t, actor, 1000);
    assert_ok(belay_send(t->ctx, actor, NUMBER, NULL, 0));
    do_crowd(t, actor, 2000);
    expect_crowd(t, 1000);
    assert_int_equal(rig_number(t), 5);
    expect_crowd(t, 2000);
}

static void stop_self(belay_ctx *ctx, puppet *self, int64_t arg)
{
    (void)self, (void)arg;
    belay_stop(ctx, belay_self(ctx));
}

TEST(no_message_is_handled_after_a_stop_of_oneself)
{
    belay_ref actor = rig_spawn(t, (belay_props){0});
    do_crowd(t, actor, 1000);
    rig_do(t, actor, stop_self, 0);
    do_crowd(t, actor, 2000);
    expect_crowd(t, 1000);
    rig_expect_silence(t);
    assert_int_equal(t->dead_letters, CROWD);
}

static void dawdle(belay_ctx *ctx, puppet *self, int64_t arg)
{
    say(ctx, self, arg);
    usleep(20000);
}

TEST(a_stop_does_not_wait_for_mail_on_its_way)
{
    belay_ref actor = rig_spawn(t, (belay_props){0});
    do_crowd(t, actor, 1000);
    for (int i = 0; i < CROWD; i++)
        rig_do(t, actor, dawdle, i);
    expect_crowd(t, 1000);
    assert_ok(belay_stop(t->ctx, actor));
    assert_ok(belay_system_settle(t->system, PATIENCE_MS));
    int handled = 0;
    for (const belay_msg *msg; belay_receive(t->ctx, 0, &msg) == BELAY_OK;)
        handled++;
    assert_in_range(handled, 0, CROWD / 2);
    assert_int_equal(handled + t->dead_letters, CROWD);
}

/* == Size == */

static void echo_bytes(rig *t, belay_ref actor, size_t size, size_t buffer_size)
{
    size_t room = size > buffer_size ? size : buffer_size;
    belay_buffer *bytes = belay_buffer_create(t->ctx, BELAY_INSTANCE, room);
    for (size_t i = 0, run; i < room; i += run) {
        run = i < 8192 || room - i < 8192 ? 1 : 4093;
        memset((char *)bytes->data + i, (int)(i % 251), run);
    }
    belay_buffer *buffer =
        belay_buffer_wrap(t->ctx, BELAY_INSTANCE, bytes->data, buffer_size, NULL);
    belay_msg msg = {NUMBER, (uint32_t)size, .data = bytes->data, .buffer = buffer};
    assert_ok(belay_post(t->ctx, actor, &msg, 0));
    const belay_msg *reply = rig_expect(t, NUMBER);
    assert_int_equal(reply->size, size);
    assert_int_equal(reply->buffer->size, buffer_size);
    assert_true(memcmp(reply->data, bytes->data, size) == 0);
    assert_true(memcmp(reply->buffer->data, bytes->data, buffer_size) == 0);
    rig_expect_silence(t);
    belay_free(t->ctx, buffer);
    belay_free(t->ctx, bytes);
}

TEST(data_and_buffers_of_any_size_cross_both_ways)
{
    static const size_t sizes[] = {0, 1, 9, 4000, 32690, 32768, 70001, 3 << 20};
    belay_ref actor = rig_spawn(t, (belay_props){.receive = echo});
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        for (size_t j = 0; j < sizeof sizes / sizeof *sizes; j++)
            echo_bytes(t, actor, sizes[i], sizes[j]);
    echo_bytes(t, actor, 8, 100 * 1000 * 1000);
}

static void say_many(belay_ctx *ctx, puppet *self, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        say(ctx, self, i);
}

TEST(one_turn_may_send_more_than_a_ring_holds)
{
    enum { COUNT = 30000 };
    for (int transactional = 0; transactional < 2; transactional++) {
        rig_do(t, rig_spawn(t, (belay_props){.transactional = transactional}), say_many, COUNT);
        for (int i = 0; i < COUNT; i++)
            assert_int_equal(rig_number(t), i);
    }
}

static void send_kib(belay_ctx *ctx, puppet *self, int64_t to)
{
    static const char kib[1024];
    (void)self;
    belay_send(ctx, (belay_ref){(uint64_t)to}, NUMBER, kib, sizeof kib);
}

TEST(a_send_that_the_host_must_refuse_is_a_dead_letter)
{
    belay_ref small = rig_spawn(t, (belay_props){.mailbox_max_bytes = 100});
    for (int transactional = 0; transactional < 2; transactional++) {
        belay_ref actor = rig_spawn(t, (belay_props){.transactional = transactional});
        rig_do(t, actor, send_kib, (int64_t)small.id);
        rig_expect_silence(t);
        assert_int_equal(t->dead_letters, 1 + transactional);
    }
    assert_int_equal(t->failures, 0);
}

static void request_between_sends(belay_ctx *ctx, puppet *self, int64_t to)
{
    static const char kib[1024];
    say(ctx, self, 1);
    belay_err err = belay_request(ctx, (belay_ref){(uint64_t)to},
                                  &(belay_msg){NUMBER, sizeof kib, .data = kib}, PATIENCE_MS);
    say(ctx, self, err);
}

TEST(a_transaction_learns_that_its_request_is_refused_and_commits_the_rest)
{
    belay_ref small = rig_spawn(t, (belay_props){.mailbox_max_bytes = 100});
    belay_ref actor = rig_spawn(t, (belay_props){.transactional = true});
    assert_int_equal(rig_call(t, actor, request_between_sends, (int64_t)small.id), 1);
    assert_int_equal(rig_number(t), BELAY_EFULL);
    rig_expect_silence(t);
    assert_int_equal(t->failures, 0);
}

static void stage_all_and_fail(belay_ctx *ctx, puppet *self, int64_t small)
{
    say(ctx, self, 1);
    send_kib(ctx, self, small);
    belay_request(ctx, self->probe, &(belay_msg){.type = NUMBER}, 1);
    belay_timer_start(ctx, 9, 0, 0);
    belay_watch(ctx, (belay_ref){(uint64_t)small}, 0);
    belay_drain(ctx, (belay_ref){(uint64_t)small}, 0);
    belay_hold(ctx, true);
    if (self->count)
        act_segfault(ctx, self, 0);
    belay_fail(ctx, "test", "no");
}

TEST(nothing_that_a_transaction_staged_outlives_its_failure_or_crash)
{
    belay_ref small = rig_spawn(t, (belay_props){.mailbox_max_bytes = 200});
    belay_ref actor = rig_spawn(t, (belay_props){.transactional = true, .wrapper = &rig_resume});
    for (int crashes = 0; crashes < 2; crashes++) {
        assert_int_equal(rig_call(t, actor, act_count, crashes), crashes);
        rig_do(t, actor, stage_all_and_fail, (int64_t)small.id);
        rig_failure(t, crashes ? "crash.segv" : "test");
        rig_expect_silence(t);
    }
    assert_int_equal(t->dead_letters, 0);
    assert_int_equal(rig_call(t, small, act_say, 3), 3);
}

static void slowly(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    usleep(20);
    puppet_receive(ctx, state, msg);
}

TEST(back_pressure_holds_an_isolated_sender_below_the_ceiling)
{
    enum { COUNT = 3000 };
    belay_ref slow = rig_spawn(t, (belay_props){.receive = slowly,
                                                .placement = BELAY_OWN_THREAD,
                                                .mailbox_mark_bytes = 8 << 10,
                                                .mailbox_max_bytes = 32 << 10});
    belay_ref source = rig_spawn(t, (belay_props){0});
    for (int i = 0; i < COUNT; i++)
        rig_do(t, source, send_kib, (int64_t)slow.id);
    for (int i = 0; i < COUNT; i++)
        assert_int_equal(rig_number(t), NUMBER);
}

/* == Fresh processes == */

TEST(a_worker_is_recycled_after_exactly_so_many_messages)
{
    enum { AFTER = 7, ROUNDS = 5 };
    belay_ref actor = rig_spawn(t, (belay_props){.recycle_after = AFTER});
    for (int i = 0; i < AFTER * ROUNDS; i++)
        rig_do(t, actor, act_say_pid, 0);
    int64_t before = 0;
    for (int i = 0; i < AFTER * ROUNDS; i++) {
        int64_t pid = rig_number(t);
        assert_int_equal(pid != before, i % AFTER == 0);
        before = pid;
    }
    assert_int_equal(t->failures, 0);
}

TEST(a_failure_on_the_last_message_recycles_once)
{
    belay_ref actor = rig_spawn(t, (belay_props){.recycle_after = 2, .stop = tell_stop});
    int64_t pid = rig_call(t, actor, act_say_pid, 0);
    rig_do(t, actor, act_fail, 0);
    rig_failure(t, "test.thrown");
    assert_int_equal(rig_number(t), 111);
    assert_int_not_equal(rig_call(t, actor, act_say_pid, 0), pid);
    rig_expect_silence(t);
}

TEST(a_replacement_runs_its_own_callbacks)
{
    belay_props other = rig_props(t, (belay_props){.receive = deaf});
    belay_rule rules[] = {{.decision = BELAY_REPLACE, .props = &other}};
    belay_ref actor = rig_spawn(t, (belay_props){.wrapper = &(belay_strategy){BELAY_RULES(rules)}});
    rig_do(t, actor, act_fail, 0);
    rig_failure(t, "test.thrown");
    assert_int_equal(rig_call(t, actor, act_say, 3), -1);
}

TEST(a_hung_worker_does_not_hold_up_its_pool)
{
    belay_ref pool = rig_spawn(t, (belay_props){.pool_size = 3});
    int64_t first = rig_call(t, pool, act_hang, 0), second = rig_call(t, pool, act_hang, 0);
    assert_int_not_equal(first, second);
    do_crowd(t, pool, 0);
    expect_crowd(t, 0);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        THREADED(a_failed_transaction_leaves_no_trace),
        SEEDED(a_failed_transaction_leaves_no_trace),
        THREADED(a_plain_turn_that_fails_keeps_its_effects),
        THREADED(stop_and_the_cleanups_run_in_the_child),
        THREADED(timers_and_the_clock_are_the_systems),
        SEEDED(timers_and_the_clock_are_the_systems),
        THREADED(an_ask_gets_its_reply_or_hears_of_the_crash),
        SEEDED(an_ask_gets_its_reply_or_hears_of_the_crash),
        THREADED(an_isolated_actor_can_look_up_and_request),
        THREADED(an_isolated_actor_can_watch_and_stop_another),
        THREADED(a_call_that_cannot_work_there_says_so),
        THREADED(unstashed_mail_goes_ahead_of_mail_on_its_way),
        THREADED(a_hold_takes_effect_before_the_next_message),
        THREADED(no_message_is_handled_after_a_stop_of_oneself),
        THREADED(a_stop_does_not_wait_for_mail_on_its_way),
        THREADED(data_and_buffers_of_any_size_cross_both_ways),
        THREADED(one_turn_may_send_more_than_a_ring_holds),
        THREADED(a_send_that_the_host_must_refuse_is_a_dead_letter),
        THREADED(a_transaction_learns_that_its_request_is_refused_and_commits_the_rest),
        THREADED(nothing_that_a_transaction_staged_outlives_its_failure_or_crash),
        THREADED(back_pressure_holds_an_isolated_sender_below_the_ceiling),
        THREADED(a_worker_is_recycled_after_exactly_so_many_messages),
        THREADED(a_failure_on_the_last_message_recycles_once),
        THREADED(a_replacement_runs_its_own_callbacks),
        THREADED(a_hung_worker_does_not_hold_up_its_pool),
    };
    return belay_isolation_start() ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
}
