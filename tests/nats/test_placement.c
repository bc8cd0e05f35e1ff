/* Actors on other nodes, while those stay up. */
#include "rig.h"

#include <signal.h>

static const belay_rule rules[] = {
    {.kind = "soft", .decision = BELAY_RESUME},
    {.decision = BELAY_RESTART},
};
static const belay_strategy strategy = {BELAY_RULES(rules)};

static node *host_with_worker(rig *t)
{
    rig_worker(t, rig_url(t), NEVER_LOST_MS);
    return rig_node(t, (belay_nats_options){0});
}

static void a_remote_actor_gets_its_arguments_and_runs_its_hooks(void **state)
{
    rig *t = *state;
    node *host = host_with_worker(t);
    belay_props props = {.placement = BELAY_OTHER_NODE, .remote_name = "plain"};
    belay_ref actor;
    assert_ok(belay_spawn(host->ctx, &props, "far", &host->self, sizeof host->self, &actor));
    status far = ask_status(host, actor);
    assert_int_equal(far.pid, t->workers[0]);
    assert_int_equal(far.witness.id, host->self.id);

    assert_ok(ask(host, actor, LATER, NULL, NULL));
    assert_ok(belay_stop(host->ctx, actor));
    assert_int_equal(*(const belay_stop_reason *)expect(host, STOPPED)->data, BELAY_STOPPING);
    assert_null(await_stop(host, actor));
}

static void resume_restart_and_rollback_act_as_in_the_host(void **state)
{
    node *host = host_with_worker(*state);
    const char *names[] = {"plain", "isolated", "atomic"};
    for (uint32_t i = 0; i < 3; i++) {
        belay_ref actor = place(host, names[i], (belay_props){.wrapper = &strategy});
        assert_refused(ask(host, actor, FAIL, "soft", NULL), BELAY_EFAILED, "soft: as asked");
        assert_int_equal(ask_status(host, actor).count, i == 2 ? 0 : 1);
        assert_int_equal(ask(host, actor, FAIL, "hard", NULL), BELAY_EFAILED);
        assert_int_equal(ask_status(host, actor).count, 0);
    }
}

static void mail_behind_a_failure_goes_on_once_and_in_order(void **state)
{
    node *host = host_with_worker(*state);
    belay_ref actor = place(host, "plain", (belay_props){.wrapper = &strategy});
    for (uint32_t from = 0; from < NUMBERS; from += NUMBERS / 20) {
        send_numbers(host, actor, from, from + NUMBERS / 20);
        assert_ok(belay_send(host->ctx, actor, FAIL, from % 2000 ? "soft" : "hard", 5));
    }
    expect_receipts(host, 0, NUMBERS);
    assert_int_equal(node_counters(host).gaps, 0);
}

static void messages_past_the_servers_payload_limit_cross_whole(void **state)
{
    rig *t = *state;
    server_start(&t->servers[0], "max_payload: 16384");
    node *host = host_with_worker(t);
    echo_large(host, place(host, "plain", (belay_props){0}), 8 << 20);
    echo_large(host, place(host, "isolated", (belay_props){0}), 2 << 20);
    assert_int_equal(node_counters(host).reconnects, 0);
}

static void a_pool_spreads_over_the_nodes(void **state)
{
    rig *t = *state;
    for (int i = 0; i < 3; i++)
        rig_worker(t, rig_url(t), NEVER_LOST_MS);
    node *host = rig_node(t, (belay_nats_options){0});
    belay_ref pool = place(host, "plain", (belay_props){.pool_size = 12});
    assert_ok(belay_watch(host->ctx, pool, BELAY_WATCH_START));
    expect(host, BELAY_STARTED);

    enum { JOBS = 3000 };
    send_numbers(host, pool, 0, JOBS);
    int jobs[3] = {0};
    for (int n = 0; n < JOBS; n++) {
        const receipt *done = expect(host, NUMBER)->data;
        assert_int_equal(ledger[done->number], 1);
        for (int i = 0; i < 3; i++)
            jobs[i] += done->pid == t->workers[i];
    }
    assert_true(jobs[0] && jobs[1] && jobs[2]);
}

static void a_crash_in_an_isolated_offer_fails_one_message_and_spares_the_node(void **state)
{
    rig *t = *state;
    node *host = host_with_worker(t);
    belay_ref actor =
        place(host, "isolated", (belay_props){.wrapper = &strategy, .quarantine = host->self});
    assert_int_not_equal(ask_status(host, actor).pid, t->workers[0]);
    send_numbers(host, actor, 0, 10000);
    assert_ok(belay_send(host->ctx, actor, CRASH, NULL, 0));
    send_numbers(host, actor, 10000, 20000);

    expect_receipts(host, 0, 10000);
    const belay_quarantined *failed = expect(host, BELAY_QUARANTINED)->data;
    assert_int_equal(failed->type, CRASH);
    assert_string_equal(failed->cause.kind, "crash.abort");
    expect_receipts(host, 10000, 20000);
    assert_int_equal(rig_end_worker(t, t->workers[0], SIGTERM), 0);
}

static void an_isolated_offer_has_a_deadline(void **state)
{
    node *host = host_with_worker(*state);
    belay_ref actor = place(host, "hasty", (belay_props){.quarantine = host->self});
    assert_ok(belay_send(host->ctx, actor, HANG, NULL, 0));
    expect(host, HANG);
    const belay_quarantined *failed = expect(host, BELAY_QUARANTINED)->data;
    assert_string_equal(failed->cause.kind, "timeout");
}

static void a_replacement_may_name_another_offer(void **state)
{
    rig *t = *state;
    node *host = host_with_worker(t);
    belay_ref actor = place(host, "plain", (belay_props){0});
    send_numbers(host, actor, 0, 20000);
    expect_receipts(host, 0, 1000);
    belay_props props = {.placement = BELAY_OTHER_NODE, .remote_name = "isolated"};
    assert_ok(belay_replace(host->ctx, actor, &props, NULL, 0));
    expect_receipts(host, 1000, 20000);
    assert_int_not_equal(ask_status(host, actor).pid, t->workers[0]);
}

static void the_loss_of_an_idle_actor_leaves_no_doubt(void **state)
{
    static const belay_rule stop_rules[] = {{.decision = BELAY_STOP}};
    static const belay_strategy stop = {BELAY_RULES(stop_rules)};
    rig *t = *state;
    node *host = host_with_worker(t);
    belay_ref actor = place(host, "atomic", (belay_props){.wrapper = &stop});
    ask_status(host, actor);
    assert_ok(belay_watch(host->ctx, actor, 0));
    rig_end_worker(t, t->workers[0], SIGTERM);
    const belay_failure *cause = expect(host, BELAY_TERMINATED)->data;
    assert_string_equal(cause->kind, "node.lost");
    assert_null(strstr(cause->text, "unknown"));
}

static void a_worker_shuts_down_although_a_handler_hangs(void **state)
{
    rig *t = *state;
    node *host = host_with_worker(t);
    assert_ok(ask(host, place(host, "plain", (belay_props){0}), HANG, NULL, NULL));
    assert_int_equal(rig_end_worker(t, t->workers[0], SIGTERM), 0);
    assert_soon(node_logged(host, "the node is shutting down; outcome unknown"));
}

static void mail_waits_for_a_node_that_comes_late(void **state)
{
    rig *t = *state;
    node *host = rig_node(t, (belay_nats_options){.find_ms = PATIENCE_MS});
    send_numbers(host, place(host, "plain", (belay_props){0}), 0, 100);
    assert_soon(node_counters(host).frames_sent > 0);
    rig_worker(t, rig_url(t), NEVER_LOST_MS);
    expect_receipts(host, 0, 100);
}

static void a_node_runs_only_what_it_offers_and_only_for_its_cluster(void **state)
{
    rig *t = *state;
    rig_worker(t, rig_url(t), NEVER_LOST_MS);
    node *host = rig_node(t, (belay_nats_options){.find_ms = 100});
    node *stranger = rig_node(t, (belay_nats_options){.find_ms = 100, .cluster = "other"});
    static const belay_rule once_rules[] = {{.kind = "start", .decision = BELAY_STOP}};
    const belay_props once = {.wrapper = &(belay_strategy){BELAY_RULES(once_rules)}};
    assert_refused(ask(host, place(host, "named", once), STATUS, NULL, NULL), BELAY_ESTOPPED,
                   "node.lost: no node offered \"named\"");
    assert_refused(ask(host, place(host, ">", once), STATUS, NULL, NULL), BELAY_ESTOPPED,
                   "no node offered");
    assert_refused(ask(stranger, place(stranger, "plain", once), STATUS, NULL, NULL),
                   BELAY_ESTOPPED, "no node offered");
}

static void a_full_node_takes_the_next_actor_when_one_has_left(void **state)
{
    rig *t = *state;
    node *worker = rig_node(t, (belay_nats_options){.max_guests = 1});
    node *host = rig_node(t, (belay_nats_options){.find_ms = PATIENCE_MS});
    assert_ok(belay_nats_offer(worker->nats, "plain", &subject_props));
    belay_ref first = place(host, "plain", (belay_props){0});
    ask_status(host, first);

    belay_ref second = place(host, "plain", (belay_props){0});
    assert_int_equal(belay_ask(host->ctx, second, &(belay_msg){.type = STATUS}, 200, NULL),
                     BELAY_ETIMEOUT);
    assert_int_equal(node_counters(worker).guests, 1);
    assert_ok(belay_stop(host->ctx, first));
    ask_status(host, second);
    node_destroy(host);
    assert_soon(node_counters(worker).guests == 0);
}

static void a_forced_stop_does_not_wait_for_a_remote_handler_that_hangs(void **state)
{
    node *host = host_with_worker(*state);
    belay_ref actor = place(host, "plain", (belay_props){0});
    assert_ok(ask(host, actor, HANG, NULL, NULL));
    assert_ok(belay_drain(host->ctx, actor, 10));
    await_stop(host, actor);
}

static void bad_props_are_refused_by_name(void **state)
{
    node *n = rig_node(*state, (belay_nats_options){0});
    belay_props nameless = {.placement = BELAY_OTHER_NODE, .remote_name = ""};
    assert_refused(belay_spawn(n->ctx, &nameless, NULL, NULL, 0, NULL), BELAY_EINVAL,
                   "remote_name");
    belay_props hasty = {.placement = BELAY_OTHER_NODE, .remote_name = "a", .turn_timeout_ms = 1};
    assert_refused(belay_spawn(n->ctx, &hasty, NULL, NULL, 0, NULL), BELAY_EINVAL, "in the offer");
    assert_refused(belay_nats_offer(n->nats, "a", &nameless), BELAY_EINVAL, "placement");
    assert_refused(belay_nats_offer(n->nats, "a", &(belay_props){.pool_size = 2}), BELAY_EINVAL,
                   "pool_size");
    assert_refused(belay_nats_offer(n->nats, NULL, &subject_props), BELAY_EINVAL, "name");
    assert_ok(belay_nats_offer(n->nats, "a", &subject_props));
    assert_refused(belay_nats_offer(n->nats, "a", &subject_props), BELAY_EEXIST, "\"a\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_remote_actor_gets_its_arguments_and_runs_its_hooks),
        RIG_TEST(resume_restart_and_rollback_act_as_in_the_host),
        RIG_TEST(mail_behind_a_failure_goes_on_once_and_in_order),
        RIG_TEST(messages_past_the_servers_payload_limit_cross_whole),
        RIG_TEST(a_pool_spreads_over_the_nodes),
        RIG_TEST(a_crash_in_an_isolated_offer_fails_one_message_and_spares_the_node),
        RIG_TEST(an_isolated_offer_has_a_deadline),
        RIG_TEST(a_replacement_may_name_another_offer),
        RIG_TEST(the_loss_of_an_idle_actor_leaves_no_doubt),
        RIG_TEST(a_worker_shuts_down_although_a_handler_hangs),
        RIG_TEST(mail_waits_for_a_node_that_comes_late),
        RIG_TEST(a_node_runs_only_what_it_offers_and_only_for_its_cluster),
        RIG_TEST(a_full_node_takes_the_next_actor_when_one_has_left),
        RIG_TEST(a_forced_stop_does_not_wait_for_a_remote_handler_that_hangs),
        RIG_TEST(bad_props_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
