/* What an entity is: state, rows, sleep, mail, timers, requests and ids. On the kit. */
#include "rig.h"

#include <stdio.h>
#include <string.h>

static const belay_store_options sleepy = {.idle_ms = 100};

static void fall_asleep(const rig *r)
{
    advance(r, 300);
    assert_int_equal(stats_of(r).awake, 0);
}

TEST(state_rows_and_the_ref_survive_sleep)
{
    rig r = rig_on_kit(&sleepy, NULL);
    belay_ref ref = rig_entity(&r, "a");
    tell(&r, "a", "+5 put:b=2 put:a=1 put:c=3 del:b put:=0");
    fall_asleep(&r);
    assert_string_equal(ask_ref(&r, ref, "?"), "5");
    assert_string_equal(ask_ref(&r, ref, "rows?"), "=0;a=1;c=3;");
    assert_true(ref.id == rig_entity(&r, "a").id);
    rig_close(&r);
}

TEST(a_turn_that_changes_nothing_stores_nothing)
{
    const char *path = fresh_database();
    rig r = rig_on_threads(&(belay_store_options){.database = path}, NULL);
    assert_string_equal(ask(&r, "missing", "?"), "0");
    assert_int_equal(stats_of(&r).commits, 0);
    assert_string_equal(ask(&r, "a", "+1 put:k=v ?"), "1");
    assert_string_equal(ask(&r, "a", "+0 put:k=v del:other ?"), "1");
    assert_string_equal(ask(&r, "a", "?"), "1");
    assert_int_equal(stats_of(&r).commits, 1);
    rig_close(&r);
}

TEST(start_runs_once_in_a_life_and_deletion_ends_that)
{
    rig r = rig_on_kit(&sleepy, NULL);
    tell(&r, "a", "+1 put:k=v timer:1,5000,0");
    fall_asleep(&r);
    tell(&r, "a", "+1");
    belay_expect_trace(r.kit, "/puppet/a", "started");
    tell(&r, "a", "delete");
    advance(&r, 10000);
    assert_string_equal(ask(&r, "a", "rows?"), "");
    assert_string_equal(ask(&r, "a", "?"), "0");
    belay_expect_trace(r.kit, "/puppet/a", "started");
    rig_close(&r);
}

TEST(a_timer_wakes_a_sleeping_entity_on_time)
{
    rig r = rig_on_kit(&sleepy, NULL);
    tell(&r, "a",
         "timer:1,1000,0 timer:2,900,0 timer:3,950,0 cancel:3 timer:4,10,0 timer:4,2000,0");
    fall_asleep(&r);
    advance(&r, 599);
    assert_int_equal(stats_of(&r).awake, 0);
    advance(&r, 1);
    assert_int_equal(stats_of(&r).awake, 1);
    advance(&r, 5000);
    assert_string_equal(ask(&r, "a", "log?"), "tick2 tick1 tick4");
    rig_close(&r);
}

TEST(missed_periods_give_one_tick)
{
    rig r = rig_on_kit(NULL, NULL);
    tell(&r, "a", "timer:1,100,100");
    rig_stop_kind(&r);
    advance(&r, 1050);
    rig_spawn_kind(&r, NULL);
    advance(&r, 49);
    assert_string_equal(ask(&r, "a", "log?"), "tick1");
    advance(&r, 1);
    assert_string_equal(ask(&r, "a", "cancel:1 log?"), "tick1 tick1");
    rig_close(&r);
}

TEST(more_timers_than_a_page_all_fire)
{
    enum { COUNT = 3000 };
    rig r = rig_on_kit(&sleepy, NULL);
    for (int i = 0; i < COUNT; i++) {
        char key[16];
        sprintf(key, "%d", i);
        tell(&r, key, "timer:1,5000,0");
    }
    fall_asleep(&r);
    uint64_t before = stats_of(&r).turns;
    advance(&r, 6000);
    assert_int_equal(stats_of(&r).turns - before, COUNT);
    rig_close(&r);
}

TEST(a_request_gets_one_answer)
{
    rig r = rig_on_kit(&sleepy, NULL);
    tell(&r, "a", "ask:b,1000>+2 ? ?");
    tell(&r, "c", "ask:d,1000>keep");
    tell(&r, "e", "ask:f,1000>fail:broken");
    fall_asleep(&r);
    advance(&r, 1000);
    tell(&r, "d", "answer");
    advance(&r, 0);
    assert_string_equal(ask(&r, "a", "log?"), "7(2)");
    assert_string_equal(ask(&r, "c", "log?"), "7(timed out)");
    assert_string_equal(ask(&r, "e", "log?"), "7(an actor failed)");
    rig_close(&r);
}

TEST(a_stored_address_is_answered_after_sleep)
{
    rig r = rig_on_kit(&sleepy, NULL);
    tell(&r, "a", "ask:b,100000>keep");
    fall_asleep(&r);
    tell(&r, "b", "+9 answer");
    advance(&r, 0);
    assert_string_equal(ask(&r, "a", "log?"), "7(9)");
    rig_close(&r);
}

static void plain_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    if (msg->size == 4)
        belay_fail(ctx, "broken", "as ordered");
    else
        belay_reply(ctx, REPLY, "hello", 5);
}

TEST(a_request_of_a_plain_actor_ends_with_its_reply_or_its_failure)
{
    rig r = rig_on_kit(NULL, NULL);
    belay_kit_spawn(r.kit, &(belay_props){.receive = plain_receive}, "plain", NULL, 0);
    tell(&r, "a", "ask:@,1000>greet");
    tell(&r, "b", "ask:@,1000>fail");
    advance(&r, 0);
    assert_string_equal(ask(&r, "a", "log?"), "7(hello)");
    assert_string_equal(ask(&r, "b", "log?"), "7(an actor failed)");
    rig_close(&r);
}

TEST(an_answer_that_comes_while_the_kind_is_away_is_kept)
{
    rig r = rig_on_kit(&sleepy, NULL);
    belay_kit_spawn(r.kit, &(belay_props){.receive = puppet_receive, .state_size = sizeof(puppet)},
                    "plain", NULL, 0);
    tell(&r, "a", "ask:@,3600000>stash ?");
    advance(&r, 0);
    rig_stop_kind(&r);
    advance(&r, 1000);
    belay_kit_send(r.kit, belay_kit_find(r.kit, "/plain"), ORDER, "+5 unstash", 10);
    advance(&r, 1000);
    rig_spawn_kind(&r, NULL);
    assert_string_equal(ask(&r, "a", "log?"), "7(5)");
    rig_close(&r);
}

TEST(a_hold_and_the_stash_are_stored)
{
    rig r = rig_on_kit(&sleepy, NULL);
    tell(&r, "a", "stash log:first");
    tell(&r, "a", "stash log:second");
    tell(&r, "a", "hold timer:1,500,0 ask:b,1000>keep");
    tell(&r, "a", "+1 log:held unstash");
    tell(&r, "a", "log:last");
    fall_asleep(&r);
    advance(&r, 1000);
    assert_string_equal(ask(&r, "a", "log?"), "tick1 7(timed out) held first second last");
    assert_int_equal(stats_of(&r).waiting, 0);
    rig_close(&r);
}

TEST(a_long_backlog_is_paged_in_order_before_newer_mail)
{
    enum { COUNT = 2500 };
    static char expected[COUNT * 8];
    size_t size = 0;
    rig r = rig_on_kit(&sleepy, NULL);
    tell(&r, "b", "stop");
    for (int i = 0; i < COUNT; i++) {
        char order[32];
        sprintf(order, "send:b>log:%d", i);
        size += (size_t)sprintf(expected + size, "%d ", i);
        tell(&r, "a", order);
    }
    fall_asleep(&r);
    assert_int_equal(stats_of(&r).waiting, COUNT);
    assert_ok(belay_entity_release(r.ctx, rig_entity(&r, "b")));
    sprintf(expected + size, "end");
    assert_string_equal(ask(&r, "b", "log:end log?"), expected);
    rig_close(&r);
}

static belay_ref once(const rig *r, const char *key, const char *id)
{
    belay_ref ref = {0};
    assert_ok(belay_entity_once(r->ctx, rig_entity(r, key), id, strlen(id), &ref));
    return ref;
}

TEST(a_repeated_id_gets_the_first_reply_until_it_expires)
{
    rig r = rig_on_kit(&(belay_store_options){.idle_ms = 100, .id_life_ms = 5000}, NULL);
    assert_string_equal(ask_ref(&r, once(&r, "a", "x"), "+1 ?"), "1");
    assert_string_equal(ask_ref(&r, once(&r, "a", "y"), "+1 ?"), "2");
    fall_asleep(&r);
    assert_string_equal(ask_ref(&r, once(&r, "a", "x"), "+1 ?"), "1");
    assert_string_equal(ask_ref(&r, once(&r, "b", "x"), "+7 ?"), "7");
    advance(&r, 5000);
    assert_string_equal(ask_ref(&r, once(&r, "a", "x"), "+1 ?"), "3");
    rig_close(&r);
}

TEST(a_repeat_waits_for_a_first_reply_that_is_still_to_come)
{
    rig r = rig_on_kit(NULL, NULL);
    belay_msg request = order_of("+1 forward:b>keep");
    for (int i = 0; i < 3; i++)
        assert_ok(belay_request(r.ctx, once(&r, "a", "x"), &request, 10000));
    belay_expect_silence(r.ctx, 100);
    tell(&r, "b", "+4 answer");
    for (int i = 0; i < 3; i++)
        belay_expect(r.ctx, REPLY, "4", 1);
    assert_string_equal(ask(&r, "a", "?"), "1");
    rig_close(&r);
}

TEST(a_turn_that_fails_does_not_use_its_id_up)
{
    rig r = rig_on_kit(NULL, NULL);
    assert_string_equal(ask_ref(&r, once(&r, "a", "x"), "+1 fail:broken"),
                        "error: an actor failed broken");
    assert_string_equal(ask_ref(&r, once(&r, "a", "x"), "+1 ?"), "1");
    rig_close(&r);
}

static void echo_buffer(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    belay_msg passed = *msg;
    belay_ref to = msg->sender;
    if (passed.type++ == 0)
        belay_entity(ctx, "puppet", "b", 1, &to);
    belay_post(ctx, to, &passed, 0);
}

TEST(a_buffer_is_stored_with_its_message)
{
    rig r = rig_on_kit(NULL, &(belay_kind){.receive = echo_buffer});
    belay_buffer *buffer = belay_buffer_create(r.ctx, BELAY_INSTANCE, 5);
    memcpy(buffer->data, "bytes", 5);
    assert_ok(belay_post(r.ctx, rig_entity(&r, "a"), &(belay_msg){.buffer = buffer}, 0));
    const belay_msg *reply = belay_expect(r.ctx, 2, NULL, 0);
    assert_int_equal(reply->buffer->size, 5);
    assert_memory_equal(reply->buffer->data, "bytes", 5);
    rig_close(&r);
}

TEST(mail_for_a_kind_that_is_not_running_waits_if_it_is_stored)
{
    rig r = rig_on_kit(NULL, NULL);
    belay_ref other;
    assert_ok(belay_kind_spawn(r.ctx, &puppet_kind, "other", NULL, 0, NULL));
    assert_error(belay_kind_spawn(r.ctx, &puppet_kind, "other", NULL, 0, NULL), BELAY_EEXIST);
    assert_ok(belay_entity(r.ctx, "other", "", 0, &other));
    rig_stop_kind(&r);
    assert_string_equal(ask(&r, "a", "?"), "error: the actor or system has stopped ");
    assert_string_equal(ask_ref(&r, other, "? send:a>+3"), "0");
    rig_spawn_kind(&r, NULL);
    assert_string_equal(ask(&r, "a", "?"), "3");
    assert_int_equal(stats_of(&r).parked, 0);
    rig_close(&r);
}
