/* 100,000 numbered messages, while a worker or a server is lost. The ledger shows how often each
 * number reached a handler, on whichever node. */
#include "rig.h"

#include <signal.h>
#include <stdio.h>

static const belay_rule restart_rules[] = {{.kind = "node.lost", .decision = BELAY_RESTART}};
static const belay_strategy restart = {BELAY_RULES(restart_rules)};
static const belay_rule retry_rules[] = {
    {.kind = "node.lost", .decision = BELAY_RESTART, .retries = 10}};
static const belay_strategy retry = {BELAY_RULES(retry_rules)};

typedef enum outcome { UNSETTLED, HANDLED, UNKNOWN } outcome;

typedef struct run {
    node *host;
    belay_ref actor;
    bool in_order;
    uint32_t settled, unknown, next;
    pid_t worker; /* that gave the latest receipt */
    uint8_t outcomes[NUMBERS];
} run;

static void settle(run *r, uint32_t number, outcome how)
{
    assert_int_equal(r->outcomes[number], UNSETTLED);
    r->outcomes[number] = (uint8_t)how;
    r->settled++;
}

static void collect(run *r, uint32_t count)
{
    while (r->settled < count) {
        const belay_msg *msg = NULL;
        assert_ok(belay_receive(r->host->ctx, PATIENCE_MS, &msg));
        if (msg->type == BELAY_QUARANTINED) {
            const belay_quarantined *failed = msg->data;
            assert_string_equal(failed->cause.kind, "node.lost");
            assert_non_null(strstr(failed->cause.text, "outcome unknown"));
            settle(r, *(const uint32_t *)(failed + 1), UNKNOWN);
            r->unknown++;
        } else {
            const receipt *done = msg->data;
            assert_true(!r->in_order || done->number >= r->next);
            settle(r, done->number, HANDLED);
            r->next = done->number + 1;
            r->worker = done->pid;
        }
    }
}

/* Returns while the first half is under way. The subject is transactional, so that a receipt
 * means that its message is settled. */
static run *begin(node *host, belay_props props)
{
    static run r;
    props.quarantine = host->self;
    r = (run){.host = host, .actor = place(host, "atomic", props), .in_order = !props.pool_size};
    send_numbers(host, r.actor, 0, NUMBERS / 2);
    collect(&r, NUMBERS / 10);
    return &r;
}

static void send_the_rest(run *r)
{
    send_numbers(r->host, r->actor, NUMBERS / 2, NUMBERS);
}

static void assert_nothing_more(run *r)
{
    const belay_msg *msg;
    assert_ok(belay_system_settle(r->host->system, PATIENCE_MS));
    assert_int_equal(belay_receive(r->host->ctx, 0, &msg), BELAY_ETIMEOUT);
    assert_int_equal(r->host->dead_letters, 0);
}

static void assert_none_ran_twice(const run *r)
{
    for (uint32_t number = 0; number < NUMBERS; number++)
        assert_in_range(ledger[number], r->outcomes[number] == HANDLED, 1);
}

static node *host_with_workers(rig *t, int count, unsigned lost_ms)
{
    for (int i = 0; i < count; i++)
        rig_worker(t, rig_url(t), lost_ms);
    return rig_node(t, (belay_nats_options){.lost_ms = lost_ms});
}

static run *lose_a_worker(rig *t, node *host, belay_props props, int signo)
{
    run *r = begin(host, props);
    rig_end_worker(t, r->worker, signo);
    send_the_rest(r);
    collect(r, NUMBERS);
    assert_nothing_more(r);
    return r;
}

static void after_a_worker_is_killed_each_message_is_handled_or_unknown(void **state)
{
    node *host = host_with_workers(*state, 2, SOON_LOST_MS);
    run *r = lose_a_worker(*state, host, (belay_props){.wrapper = &restart}, SIGKILL);
    assert_in_range(r->unknown, 1, NUMBERS / 4);
    assert_none_ran_twice(r);
    assert_true(node_counters(host).lost >= 1);
}

static void with_a_retry_rule_all_are_handled(void **state)
{
    node *host = host_with_workers(*state, 2, SOON_LOST_MS);
    run *r = lose_a_worker(*state, host, (belay_props){.wrapper = &retry}, SIGKILL);
    assert_int_equal(r->unknown, 0);
}

static uint64_t number_of(const belay_msg *msg)
{
    return *(const uint32_t *)msg->data;
}

static void a_pool_with_a_retry_rule_handles_all(void **state)
{
    node *host = host_with_workers(*state, 3, SOON_LOST_MS);
    belay_props props = {.wrapper = &retry, .pool_size = 6, .pool_key = number_of};
    assert_int_equal(lose_a_worker(*state, host, props, SIGKILL)->unknown, 0);
}

static void a_worker_that_shuts_down_is_lost_at_once(void **state)
{
    node *host = host_with_workers(*state, 2, 10 * PATIENCE_MS);
    assert_int_equal(
        lose_a_worker(*state, host, (belay_props){.wrapper = &retry}, SIGTERM)->unknown, 0);
    assert_soon(node_logged(host, "the node is shutting down"));
}

static void what_a_frozen_worker_does_after_the_thaw_is_refused(void **state)
{
    /* The workers are patient, so that the old instance runs on and has to be shut out. */
    rig *t = *state;
    for (int i = 0; i < 2; i++)
        rig_worker(t, rig_url(t), NEVER_LOST_MS);
    node *host = rig_node(t, (belay_nats_options){.lost_ms = SOON_LOST_MS});
    run *r = begin(host, (belay_props){.wrapper = &restart});
    pid_t frozen = r->worker;
    assert_int_equal(kill(frozen, SIGSTOP), 0);
    send_the_rest(r);
    while (r->worker == frozen)
        collect(r, r->settled + 1);

    assert_int_equal(kill(frozen, SIGCONT), 0);
    collect(r, NUMBERS);
    assert_true(r->unknown > 0);

    /* It is a good node again. Whatever the old instance sent has arrived before this answer. */
    rig_end_worker(t, r->worker, SIGTERM);
    assert_soon(node_logged(host, "shutting down"));
    assert_int_equal(ask_status(host, r->actor).pid, frozen);
    assert_nothing_more(r);
    assert_none_ran_twice(r);
}

static void assert_unharmed(run *r)
{
    collect(r, NUMBERS);
    assert_nothing_more(r);
    assert_int_equal(r->unknown, 0);
    assert_none_ran_twice(r);
    assert_int_equal(ask_status(r->host, r->actor).count, NUMBERS);
}

static void a_restart_of_the_server_loses_nothing(void **state)
{
    rig *t = *state;
    run *r = begin(host_with_workers(t, 1, NEVER_LOST_MS), (belay_props){.wrapper = &restart});
    server_kill(&t->servers[0]);
    send_the_rest(r);
    assert_soon(!node_counters(r->host).connected);
    server_start(&t->servers[0], "");
    assert_unharmed(r);
    assert_int_equal(node_counters(r->host).reconnects, 1);
}

static void a_long_outage_loses_the_instance_but_not_the_mailbox(void **state)
{
    rig *t = *state;
    run *r = begin(host_with_workers(t, 1, SOON_LOST_MS), (belay_props){.wrapper = &retry});
    server_kill(&t->servers[0]);
    send_the_rest(r);
    assert_soon(node_logged(r->host, "NATS is out of reach"));
    server_start(&t->servers[0], "");
    collect(r, NUMBERS);
    assert_int_equal(r->unknown, 0);
}

static void start_cluster(rig *t)
{
    char settings[256], routes[128] = "";
    for (int i = 0; i < 3; i++) {
        snprintf(settings, sizeof settings,
                 "cluster { name: test, listen: \"127.0.0.1:-1\", routes: [%s] }", routes);
        server_start(&t->servers[i], settings);
        size_t length = strlen(routes);
        snprintf(routes + length, sizeof routes - length, "\"nats://127.0.0.1:%d\", ",
                 t->servers[i].route_port);
    }
}

/* The nodes are told of one server each, and learn of the others from it. */
static void lose_a_server(rig *t, int signo, unsigned lost_ms)
{
    start_cluster(t);
    rig_worker(t, t->servers[1].url, lost_ms);
    node *host = rig_node(t, (belay_nats_options){.url = t->servers[0].url, .lost_ms = lost_ms});
    run *r = begin(host, (belay_props){.wrapper = &restart});
    assert_int_equal(kill(t->servers[0].pid, signo), 0);
    send_the_rest(r);
    assert_unharmed(r);
    assert_int_equal(node_counters(host).reconnects, 1);
}

static void a_cluster_that_loses_a_server_loses_nothing(void **state)
{
    lose_a_server(*state, SIGKILL, NEVER_LOST_MS);
}

static void a_server_that_hangs_is_left_before_any_node_is_lost(void **state)
{
    lose_a_server(*state, SIGSTOP, 5000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(after_a_worker_is_killed_each_message_is_handled_or_unknown),
        RIG_TEST(with_a_retry_rule_all_are_handled),
        RIG_TEST(a_pool_with_a_retry_rule_handles_all),
        RIG_TEST(a_worker_that_shuts_down_is_lost_at_once),
        RIG_TEST(what_a_frozen_worker_does_after_the_thaw_is_refused),
        RIG_TEST(a_restart_of_the_server_loses_nothing),
        RIG_TEST(a_long_outage_loses_the_instance_but_not_the_mailbox),
        RIG_TEST(a_cluster_that_loses_a_server_loses_nothing),
        RIG_TEST(a_server_that_hangs_is_left_before_any_node_is_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
