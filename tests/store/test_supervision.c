/* Failures, parking, versions, limits and what an entity may not do. On the kit. */
#include "rig.h"

#include <stdlib.h>
#include <string.h>

static rig rig_with_rule(belay_rule rule)
{
    belay_kind kind = puppet_kind;
    kind.strategy = &(belay_strategy){.rules = &rule, .rule_count = 1};
    return rig_on_kit(&(belay_store_options){.idle_ms = 100}, &kind);
}

TEST(a_failed_turn_leaves_nothing_but_its_quarantine)
{
    rig r = rig_with_rule((belay_rule){.kind = "mild", .decision = BELAY_RESUME});
    tell(&r, "a", "+1 put:k=old");
    tell(&r, "a", "+1 put:k=new put:j=x timer:1,10,0 ? fail:mild");
    tell(&r, "a", "del:k delete fail:grave");
    belay_expect_silence(r.ctx, 50);
    belay_expect_trace(r.kit, "/puppet/*", "/puppet/a started", "* failed mild", "* decided resume",
                       "* quarantined *", "* resumed", "* failed grave", "* decided restart",
                       "* quarantined *", "* restarting");
    assert_string_equal(ask(&r, "a", "?"), "1");
    assert_string_equal(ask(&r, "a", "rows?"), "k=old;");
    assert_int_equal(stats_of(&r).quarantined, 2);
    rig_close(&r);
}

TEST(retries_back_off_through_sleep)
{
    rig r = rig_with_rule((belay_rule){
        .decision = BELAY_RESTART, .retries = 2, .backoff_min_ms = 1000, .backoff_max_ms = 1000});
    belay_kit_inject(r.kit,
                     &(belay_fault){.actor = "/puppet/a", .when = BELAY_AT_CALL, .times = 2});
    tell(&r, "a", "log:one");
    tell(&r, "a", "log:two");
    advance(&r, 1999);
    assert_int_equal(stats_of(&r).awake, 0);
    assert_int_equal(stats_of(&r).waiting, 2);
    assert_string_equal(ask(&r, "a", "log?"), "one two");
    assert_int_equal(stats_of(&r).quarantined, 0);
    rig_close(&r);
}

TEST(a_budget_outlives_sleep_and_a_stop_parks_until_release)
{
    rig r = rig_with_rule((belay_rule){.decision = BELAY_RESTART, .max_restarts = 2});
    for (int i = 0; i < 3; i++) {
        assert_int_equal(stats_of(&r).parked, 0);
        tell(&r, "a", "+1");
        tell(&r, "a", "fail:broken");
        advance(&r, 300);
        assert_int_equal(stats_of(&r).awake, 0);
    }
    assert_int_equal(stats_of(&r).parked, 1);
    tell(&r, "a", "+10");
    tell(&r, "b", "ask:a,1000>?");
    assert_string_equal(ask(&r, "a", "?"), "error: the actor or system has stopped broken");
    advance(&r, 300);
    assert_string_equal(ask(&r, "b", "log?"), "7(the actor or system has stopped)");
    assert_ok(belay_entity_release(r.ctx, rig_entity(&r, "a")));
    assert_string_equal(ask(&r, "a", "?"), "13");
    assert_int_equal(stats_of(&r).parked, 0);
    rig_close(&r);
}

TEST(ten_failures_in_a_row_park)
{
    rig r = rig_on_kit(NULL, NULL);
    for (int i = 0; i < 19; i++)
        tell(&r, "a", i == 9 ? "+1" : "fail:broken");
    assert_int_equal(stats_of(&r).parked, 0);
    tell(&r, "a", "fail:broken");
    assert_int_equal(stats_of(&r).parked, 1);
    rig_close(&r);
}

TEST(a_failed_start_parks_and_keeps_the_message)
{
    rig r = rig_on_kit(NULL, NULL);
    belay_kit_inject(r.kit, &(belay_fault){.actor = "/puppet/a", .when = BELAY_AT_START});
    tell(&r, "a", "+1");
    assert_int_equal(stats_of(&r).parked, 1);
    assert_ok(belay_entity_release(r.ctx, rig_entity(&r, "a")));
    assert_string_equal(ask(&r, "a", "?"), "1");
    rig_close(&r);
}

TEST(parking_ends_an_ask_that_was_put_off)
{
    rig r = rig_on_kit(NULL, NULL);
    belay_msg request = order_of("keep");
    assert_ok(belay_request(r.ctx, rig_entity(&r, "a"), &request, BELAY_FOREVER));
    assert_ok(belay_send(r.ctx, rig_entity(&r, "a"), BELAY_POISON, NULL, 0));
    const belay_msg *answer = belay_expect(r.ctx, BELAY_NO_REPLY, NULL, 0);
    assert_int_equal(((const belay_no_reply *)answer->data)->error, BELAY_ESTOPPED);
    rig_close(&r);
}

TEST(an_escalation_is_the_failure_of_the_kind)
{
    rig r = rig_with_rule((belay_rule){.decision = BELAY_ESCALATE});
    assert_ok(belay_watch(r.ctx, r.kind, BELAY_WATCH_RESTARTS));
    tell(&r, "a", "+1");
    tell(&r, "a", "fail:broken");
    tell(&r, "a", "+1");
    const belay_msg *notice = belay_expect(r.ctx, BELAY_RESTARTED, NULL, 0);
    assert_true(belay_failure_is(notice->data, "broken"));
    assert_string_equal(ask(&r, "a", "?"), "2");
    rig_close(&r);
}

static void stop_the_rich(belay_ctx *ctx, void *state, const belay_case *c, belay_rule *rule)
{
    (void)ctx;
    rule->decision = ((const puppet *)state)->count > 5 && c->msg ? BELAY_STOP : BELAY_RESUME;
}

TEST(a_decider_sees_the_stored_state)
{
    belay_kind kind = puppet_kind;
    kind.strategy = &(belay_strategy){.decide = stop_the_rich};
    rig r = rig_on_kit(NULL, &kind);
    tell(&r, "a", "+9 fail:broken");
    assert_string_equal(ask(&r, "a", "+6 ?"), "6");
    tell(&r, "a", "fail:broken");
    assert_int_equal(stats_of(&r).parked, 1);
    rig_close(&r);
}

/* == Versions == */

static void double_count(belay_ctx *ctx, void *state, uint32_t version, const void *old,
                         size_t size)
{
    assert_int_equal(version, 0);
    assert_int_equal(size, sizeof(puppet));
    ((puppet *)state)->count = 2 * ((const puppet *)old)->count;
    (void)ctx;
}

static void add_a_zero(belay_ctx *ctx, uint32_t version, belay_msg *msg)
{
    assert_int_equal(version, 0);
    char *text = memcpy(belay_alloc(ctx, BELAY_TURN, msg->size + 1), msg->data, msg->size);
    text[msg->size++] = '0';
    msg->data = text;
}

static void switch_kind(rig *r, belay_kind kind)
{
    rig_stop_kind(r);
    kind.receive = puppet_receive;
    kind.state_size += sizeof(puppet);
    rig_spawn_kind(r, &kind);
}

TEST(data_of_another_version_is_upgraded_or_left_as_it_is)
{
    const char *refused = "error: the actor or system has stopped store.version";
    rig r = rig_on_kit(NULL, NULL);
    tell(&r, "a", "+4 stop");
    tell(&r, "a", "+1");
    switch_kind(&r, (belay_kind){.state_size = 8});
    assert_ok(belay_entity_release(r.ctx, rig_entity(&r, "a")));
    assert_string_equal(ask(&r, "a", "?"), refused);
    switch_kind(&r, (belay_kind){.version = 1, .upgrade_msg = add_a_zero});
    assert_string_equal(ask(&r, "a", "?"), refused);
    switch_kind(&r, (belay_kind){.version = 1, .upgrade = double_count});
    assert_string_equal(ask(&r, "a", "?"), refused);
    belay_kind newer = {
        .version = 1, .state_size = 8, .upgrade = double_count, .upgrade_msg = add_a_zero};
    switch_kind(&r, newer);
    assert_string_equal(ask(&r, "a", "?"), "18");
    switch_kind(&r, (belay_kind){0});
    assert_string_equal(ask(&r, "a", "+1 ?"), refused);
    switch_kind(&r, newer);
    assert_string_equal(ask(&r, "a", "?"), "18");
    rig_close(&r);
}

/* == Refusals == */

static void try_everything(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    static char large[BELAY_VALUE_MAX + 1];
    if (msg->type == 0) {
        assert_error(belay_become(ctx, try_everything), BELAY_EPLACEMENT);
        assert_error(belay_spawn(ctx, &(belay_props){0}, NULL, NULL, 0, NULL), BELAY_EPLACEMENT);
        assert_error(belay_watch(ctx, msg->sender, 0), BELAY_EPLACEMENT);
        assert_error(belay_fd_watch(ctx, 0, BELAY_READABLE), BELAY_EPLACEMENT);
        assert_error(belay_ask(ctx, msg->sender, msg, 1, NULL), BELAY_EPLACEMENT);
        assert_error(belay_row_put(ctx, large, BELAY_KEY_MAX + 1, "", 0), BELAY_EINVAL);
    } else if (msg->type == 1) {
        assert_null(belay_alloc(ctx, BELAY_INSTANCE, 1));
    } else if (msg->type == 2) {
        assert_error(belay_row_put(ctx, "", 0, large, sizeof large), BELAY_EFULL);
    } else {
        belay_row_put(ctx, &msg->type, sizeof msg->type, large, BELAY_VALUE_MAX);
    }
    belay_reply(ctx, REPLY, NULL, 0);
}

static const char *failure_of(const rig *r, uint32_t type)
{
    belay_err err = belay_ask(r->ctx, rig_entity(r, "a"), &(belay_msg){.type = type}, 1000, NULL);
    return err ? belay_last_cause()->kind : "none";
}

TEST(what_sleep_would_lose_and_what_passes_a_limit_is_refused)
{
    rig r = rig_on_kit(NULL, &(belay_kind){.receive = try_everything});
    const char *expected[] = {"none", "refused", "store.limit", "none",
                              "none", "none",    "store.limit"};
    for (uint32_t type = 0; type < COUNT(expected); type++)
        assert_string_equal(failure_of(&r, type), expected[type]);
    char key[BELAY_KEY_MAX + 1] = "";
    belay_ref ref;
    assert_error(belay_entity(r.ctx, "puppet", key, sizeof key, &ref), BELAY_EINVAL);
    assert_error(belay_entity(r.ctx, "a/b", "", 0, &ref), BELAY_EINVAL);
    assert_error(belay_entity_once(r.ctx, r.kind, "x", 1, &ref), BELAY_EINVAL);
    assert_error(belay_row_delete(r.ctx, "", 0), BELAY_EPLACEMENT);
    assert_error(belay_store_open(r.system, NULL, NULL), BELAY_EEXIST);
    rig_close(&r);
}

TEST(stored_mail_counts_towards_the_ceiling)
{
    belay_kind kind = puppet_kind;
    kind.mailbox_max_bytes = 1000;
    rig r = rig_on_kit(&(belay_store_options){.idle_ms = 100}, &kind);
    tell(&r, "a", "stop");
    int accepted = 0;
    while (belay_send(r.ctx, rig_entity(&r, "a"), ORDER, "+1", 2) == BELAY_OK && accepted++ < 100)
        advance(&r, 0);
    assert_in_range(accepted, 10, 20);
    assert_string_equal(ask(&r, "b", "? send:a>+1 and a longer text, for which there is no room"),
                        "error: an actor failed store.limit");
    rig_close(&r);
}

TEST(a_sender_pauses_at_the_mark_until_the_entity_has_drained)
{
    belay_kind kind = puppet_kind;
    kind.mailbox_mark_bytes = 500;
    rig r = rig_on_kit(NULL, &kind);
    tell(&r, "a", "hold ask:b,3000>keep");
    uint64_t began_ms = belay_wall_ms(r.ctx);
    for (int i = 0; i < 20; i++)
        tell(&r, "a", "+1");
    assert_int_equal(belay_wall_ms(r.ctx) - began_ms, 3000);
    assert_string_equal(ask(&r, "a", "?"), "20");
    rig_close(&r);
}

static void keep_pointer(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    belay_ref self = belay_self(ctx);
    memcpy(state, msg->type ? (const void *)&self : &msg->data, sizeof self);
}

static void remember_report(void *report, const char *text)
{
    if (!*(char **)report)
        *(char **)report = strdup(text);
}

TEST(the_kit_finds_a_pointer_or_a_ref_in_the_state)
{
    for (uint32_t type = 0; type < 2; type++) {
        char *report = NULL;
        rig r = {.kit = belay_kit_create(
                     &(belay_kit_options){.on_report = remember_report, .user = &report})};
        r.ctx = belay_kit_probe(r.kit);
        assert_ok(belay_store_open(belay_kit_system(r.kit), NULL, NULL));
        rig_spawn_kind(&r, &(belay_kind){.receive = keep_pointer, .state_size = 8});
        belay_kit_send(r.kit, rig_entity(&r, "a"), type, NULL, 0);
        assert_false(belay_kit_destroy(r.kit));
        assert_non_null(
            strstr(report, type ? "/puppet/a keeps a ref" : "/puppet/a keeps a pointer"));
        free(report);
    }
}
