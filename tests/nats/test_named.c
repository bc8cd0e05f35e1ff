/* Actors that one system exports and another looks up. */
#include "rig.h"

#include <signal.h>

static const belay_rule rules[] = {
    {.kind = "fatal", .decision = BELAY_STOP},
    {.decision = BELAY_RESTART},
};
static const belay_strategy strategy = {BELAY_RULES(rules)};

typedef struct pair {
    node *owner, *client;
    belay_ref actor, far;
} pair;

static belay_ref look_up(node *n, const char *name)
{
    belay_ref ref = {0};
    assert_ok(belay_nats_lookup(n->nats, n->ctx, name, &ref));
    return ref;
}

/* Exports the subject, or else the owner's own context. */
static pair export_to_client(rig *t, bool subject)
{
    pair p = {.owner = rig_node(t, (belay_nats_options){0})};
    p.client = rig_node(t, (belay_nats_options){0});
    p.actor = p.owner->self;
    belay_props props = subject_props;
    props.wrapper = &strategy;
    if (subject)
        assert_ok(belay_spawn(p.owner->ctx, &props, NULL, NULL, 0, &p.actor));
    assert_ok(belay_nats_export(p.owner->nats, "any text: *.>", p.actor));
    p.far = look_up(p.client, "any text: *.>");
    return p;
}

static void sends_and_replies_cross_once_and_in_order(void **state)
{
    pair p = export_to_client(*state, true);
    send_numbers(p.client, p.far, 0, NUMBERS);
    expect_receipts(p.client, 0, NUMBERS);
    echo_large(p.client, p.far, 4 << 20);
    assert_ok(belay_send(p.client->ctx, p.far, ECHO, NULL, 0));
    assert_int_equal(expect(p.client, ECHO)->sender.id, p.far.id);
}

static void an_ask_ends_as_it_would_locally(void **state)
{
    pair p = export_to_client(*state, true);
    assert_ok(ask(p.client, p.far, LATER, NULL, NULL));
    assert_refused(ask(p.client, p.far, FAIL, "db.down", NULL), BELAY_EFAILED, "db.down: as asked");
    assert_int_equal(belay_ask(p.client->ctx, p.far, &(belay_msg){.type = IGNORE}, 20, NULL),
                     BELAY_ETIMEOUT);
    assert_int_equal(ask_status(p.client, p.far).count, 0);
}

static void an_ask_that_timed_out_is_over_on_the_other_node_too(void **state)
{
    pair p = export_to_client(*state, false);
    assert_int_equal(belay_ask(p.client->ctx, p.far, &(belay_msg){.type = IGNORE}, 20, NULL),
                     BELAY_ETIMEOUT);
    belay_ref asker = expect(p.owner, IGNORE)->sender;
    uint64_t heard = node_counters(p.client).frames_received;
    assert_soon(node_counters(p.client).frames_received > heard + 1);
    assert_ok(belay_send(p.owner->ctx, asker, ECHO, NULL, 0));
    assert_soon(p.owner->dead_letters == 1);
}

static void forward_twice(belay_ctx *ctx, void *to, const belay_msg *msg)
{
    belay_post(ctx, *(belay_ref *)to, msg, 0);
    belay_post(ctx, *(belay_ref *)to, msg, 0);
}

static void keep_ref(belay_ctx *ctx, void *state, const void *args)
{
    (void)ctx;
    *(belay_ref *)state = *(const belay_ref *)args;
}

static void an_ask_that_crosses_twice_takes_the_first_reply(void **state)
{
    pair p = export_to_client(*state, true);
    belay_props props = {.start = keep_ref, .receive = forward_twice, .state_size = sizeof p.far};
    belay_ref hedge;
    assert_ok(belay_spawn(p.client->ctx, &props, NULL, &p.far, sizeof p.far, &hedge));
    for (int i = 0; i < 20; i++)
        ask_status(p.client, hedge);
    assert_soon(p.client->dead_letters == 20);
    assert_int_equal(node_counters(p.client).malformed, 0);
}

static void a_message_of_the_runtime_fails_alone_in_either_direction(void **state)
{
    pair p = export_to_client(*state, false);
    assert_refused(ask(p.client, p.far, BELAY_TICK, NULL, NULL), BELAY_EFAILED, "node.refused");

    const uint32_t replies[] = {BELAY_TICK, BELAY_NO_REPLY};
    for (size_t i = 0; i < sizeof replies / sizeof replies[0]; i++) {
        assert_ok(belay_request(p.client->ctx, p.far, &(belay_msg){.type = ECHO}, BELAY_FOREVER));
        assert_ok(belay_send(p.owner->ctx, expect(p.owner, ECHO)->sender, replies[i], NULL, 0));
        const belay_no_reply *none = expect(p.client, BELAY_NO_REPLY)->data;
        assert_string_equal(none->cause.kind, "node.refused");
    }
}

static void a_named_actor_can_be_a_quarantine(void **state)
{
    pair p = export_to_client(*state, false);
    belay_props props = subject_props;
    props.quarantine = p.far;
    belay_ref actor;
    assert_ok(belay_spawn(p.client->ctx, &props, NULL, NULL, 0, &actor));
    assert_ok(belay_send(p.client->ctx, actor, FAIL, "parse", 6));
    const belay_quarantined *failed = expect(p.owner, BELAY_QUARANTINED)->data;
    assert_string_equal(failed->cause.kind, "parse");
}

static void a_watcher_gets_the_last_message_and_then_the_stop(void **state)
{
    pair p = export_to_client(*state, true);
    assert_ok(belay_watch(p.client->ctx, p.far, 0));
    send_numbers(p.client, p.far, 0, 5000);
    assert_ok(belay_send(p.client->ctx, p.far, LAST_WORD, NULL, 0));
    expect_receipts(p.client, 0, 5000);
    expect(p.client, LAST_WORD);
    assert_int_equal(expect(p.client, BELAY_TERMINATED)->size, 0);
    assert_soon(node_counters(p.owner).guests == 0);
}

static void a_watcher_learns_the_cause(void **state)
{
    pair p = export_to_client(*state, true);
    assert_ok(belay_watch(p.client->ctx, p.far, 0));
    assert_ok(belay_send(p.client->ctx, p.far, FAIL, "fatal", 6));
    const belay_failure *cause = expect(p.client, BELAY_TERMINATED)->data;
    assert_string_equal(cause->kind, "fatal");
}

static void a_sender_can_be_kept_asked_and_watched_from_the_other_side(void **state)
{
    pair p = export_to_client(*state, false);
    belay_ref sender;
    assert_ok(belay_spawn(p.client->ctx, &subject_props, NULL, NULL, 0, &sender));
    assert_ok(belay_post(p.client->ctx, p.far, &(belay_msg){.type = IGNORE, .sender = sender}, 0));
    belay_ref stand_in = expect(p.owner, IGNORE)->sender;
    assert_int_equal(ask_status(p.owner, stand_in).count, 0);
    assert_ok(belay_stop(p.client->ctx, sender));
    assert_null(await_stop(p.owner, stand_in));
}

static void draining_a_lookup_delivers_its_mail_and_leaves_the_actor(void **state)
{
    pair p = export_to_client(*state, false);
    send_numbers(p.client, p.far, 0, 30000);
    assert_ok(belay_drain(p.client->ctx, p.far, PATIENCE_MS));
    assert_null(await_stop(p.client, p.far));
    for (uint32_t number = 0; number < 30000; number++)
        assert_int_equal(*(const uint32_t *)expect(p.owner, NUMBER)->data, number);
    assert_soon(node_counters(p.owner).guests == 0);
    assert_false(node_logged(p.client, "unacknowledged"));
}

static void a_lost_node_ends_the_lookup_and_its_asks(void **state)
{
    rig *t = *state;
    pid_t worker = rig_worker(t, rig_url(t), NEVER_LOST_MS);
    node *client = rig_node(t, (belay_nats_options){.lost_ms = SOON_LOST_MS});
    belay_ref far = look_up(client, "named");
    assert_int_equal(ask_status(client, far).pid, worker);
    assert_ok(belay_watch(client->ctx, far, 0));
    rig_end_worker(t, worker, SIGKILL);
    assert_refused(ask(client, far, STATUS, NULL, NULL), BELAY_ESTOPPED, "node.lost");
    const belay_failure *cause = expect(client, BELAY_TERMINATED)->data;
    assert_non_null(strstr(cause->text, "outcome unknown"));
}

static void mail_for_a_name_that_nobody_has_becomes_dead_letters(void **state)
{
    node *client = rig_node(*state, (belay_nats_options){.find_ms = 300});
    belay_ref far = look_up(client, "nobody");
    assert_ok(belay_watch(client->ctx, far, 0));
    send_numbers(client, far, 0, 10);
    const belay_failure *cause = expect(client, BELAY_TERMINATED)->data;
    assert_string_equal(cause->text, "no node exported \"nobody\" within 300 ms");
    assert_soon(client->dead_letters == 10);
}

static void a_name_is_free_again_when_its_actor_has_stopped(void **state)
{
    pair p = export_to_client(*state, true);
    belay_nats *nats = p.owner->nats;
    assert_ok(belay_nats_export(nats, "name", p.actor));
    assert_int_equal(belay_nats_export(nats, "name", p.owner->self), BELAY_EEXIST);
    assert_ok(belay_stop(p.owner->ctx, p.actor));
    await_stop(p.owner, p.actor);
    assert_int_equal(belay_nats_export(nats, "other", p.actor), BELAY_ENOTFOUND);
    assert_ok(belay_nats_export(nats, "name", p.owner->self));
    assert_ok(belay_send(p.client->ctx, look_up(p.client, "name"), IGNORE, NULL, 0));
    expect(p.owner, IGNORE);
    assert_int_equal(belay_nats_lookup(nats, p.client->ctx, "name", NULL), BELAY_EPLACEMENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(sends_and_replies_cross_once_and_in_order),
        RIG_TEST(an_ask_ends_as_it_would_locally),
        RIG_TEST(an_ask_that_timed_out_is_over_on_the_other_node_too),
        RIG_TEST(an_ask_that_crosses_twice_takes_the_first_reply),
        RIG_TEST(a_message_of_the_runtime_fails_alone_in_either_direction),
        RIG_TEST(a_named_actor_can_be_a_quarantine),
        RIG_TEST(a_watcher_gets_the_last_message_and_then_the_stop),
        RIG_TEST(a_watcher_learns_the_cause),
        RIG_TEST(a_sender_can_be_kept_asked_and_watched_from_the_other_side),
        RIG_TEST(draining_a_lookup_delivers_its_mail_and_leaves_the_actor),
        RIG_TEST(a_lost_node_ends_the_lookup_and_its_asks),
        RIG_TEST(mail_for_a_name_that_nobody_has_becomes_dead_letters),
        RIG_TEST(a_name_is_free_again_when_its_actor_has_stopped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
