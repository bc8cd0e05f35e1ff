/* Races that need one actor to be slow: it lags behind others, or a timeout overtakes it. */
#include "rig.h"

/* == Lagging == */

enum { BYSTANDERS = 4 };

typedef struct race {
    int laggard_turn;        /* the one that has to be late */
    int least_lag, most_lag; /* in turns of the runner */
    int runner_turns, laggard_turns;
    int lag; /* that the laggard saw */
    belay_ref laggard, runner;
} race;

static race *racing;

/* Takes as many turns as its first message says. */
static void count_down(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    int left = *(const int *)msg->data - 1;
    racing->runner_turns += belay_self(ctx).id == racing->runner.id;
    if (left)
        belay_send(ctx, belay_self(ctx), ECHO, &left, sizeof left);
}

/* Starts the runner one turn before its own late one. */
static void laggard_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state, (void)msg;
    int turn = racing->laggard_turns++;
    if (turn < racing->laggard_turn)
        belay_send(ctx, belay_self(ctx), ECHO, NULL, 0);
    if (turn + 1 == racing->laggard_turn)
        belay_send(ctx, racing->runner, ECHO, &(int){100}, sizeof(int));
    if (turn == racing->laggard_turn)
        racing->lag = racing->runner_turns;
}

static void the_lag_stays_out_of_the_range(belay_kit *kit, void *user)
{
    race run = *(race *)user;
    racing = &run;
    belay_props counting = {.receive = count_down};
    run.runner = belay_kit_spawn(kit, &counting, "runner", NULL, 0);
    run.laggard = belay_kit_spawn(kit, &(belay_props){.receive = laggard_receive}, NULL, NULL, 0);
    for (int i = 0; i < BYSTANDERS; i++)
        belay_kit_send(kit, belay_kit_spawn(kit, &counting, NULL, NULL, 0), ECHO, &(int){20},
                       sizeof(int));
    rig_tell(kit, run.laggard, ECHO);
    belay_kit_advance(kit, 0);
    belay_kit_check(kit, run.lag < run.least_lag || run.lag > run.most_lag, "it lagged");
}

static void a_lag_of_40_turns_is_found_within_1000_runs(void **state)
{
    (void)state;
    race races[] = {{.laggard_turn = 1, .least_lag = 40, .most_lag = 100},
                    {.laggard_turn = 10, .least_lag = 40, .most_lag = 100},
                    {.laggard_turn = 1, .least_lag = 40, .most_lag = 49},
                    {.laggard_turn = 10, .least_lag = 100, .most_lag = 100}};
    for (size_t i = 0; i < sizeof races / sizeof *races; i++) {
        belay_kit_options options = {
            .runs = 1000, .max_faults = BELAY_NO_FAULTS, .user = &races[i]};
        assert_false(rig_explore(the_lag_stays_out_of_the_range, options));
        rig_assert_reported("finding: it lagged");
    }
}

/* == Timeouts == */

enum { TIMEOUT_MS = 50 };
typedef enum waiting { BY_REQUEST, BY_TIMER, BY_ASK } waiting;

static belay_ref server;
static int timeouts;

static void client_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    const belay_msg *reply;
    if (msg->type == BELAY_NO_REPLY) {
        timeouts += ((const belay_no_reply *)msg->data)->error == BELAY_ETIMEOUT;
    } else if (msg->type == BELAY_TICK) {
        timeouts++;
    } else if (msg->type == ECHO) {
        belay_timer_cancel(ctx, 1);
    } else if (*(const waiting *)msg->data == BY_REQUEST) {
        belay_request(ctx, server, &(belay_msg){.type = ECHO}, TIMEOUT_MS);
    } else if (*(const waiting *)msg->data == BY_ASK) {
        timeouts += belay_ask(ctx, server, &(belay_msg){.type = ECHO}, TIMEOUT_MS, &reply) ==
                    BELAY_ETIMEOUT;
    } else {
        belay_timer_start(ctx, 1, TIMEOUT_MS, 0);
        belay_send(ctx, server, ECHO, NULL, 0);
    }
}

typedef struct exchange {
    waiting how;
    uint64_t advance_ms;
} exchange;

/* The server's failures are retried at once, so only its slowness can cause a timeout. */
static void nothing_times_out(belay_kit *kit, void *user)
{
    const exchange *e = user;
    timeouts = 0;
    server = belay_kit_spawn(kit, &clerk_props, "server", NULL, 0);
    belay_props props = {.receive = client_receive,
                         .placement = e->how == BY_ASK ? BELAY_OWN_THREAD : BELAY_SHARED};
    belay_kit_send(kit, belay_kit_spawn(kit, &props, "client", NULL, 0), COUNT, &e->how,
                   sizeof e->how);
    uint64_t began_ns = belay_now_ns(belay_kit_probe(kit));
    belay_kit_advance(kit, e->advance_ms);
    uint64_t passed_ns = belay_now_ns(belay_kit_probe(kit)) - began_ns;
    belay_kit_check(kit, passed_ns == e->advance_ms * 1000000, "the wrong time has passed");
    belay_kit_check(kit, !timeouts, "it timed out");
}

static void a_timeout_overtakes_an_actor_that_could_run(void **state)
{
    (void)state;
    for (waiting how = BY_REQUEST; how <= BY_ASK; how++) {
        belay_kit_options options = {
            .strategy = &retry_all, .fault_at = "/server", .user = &(exchange){how, 1000}};
        assert_false(rig_explore(nothing_times_out, options));
        rig_assert_reported(
            "\nfault: /server is slow: it does not get to run for 50 ms\nfinding: it timed out\n");
        if (how == BY_REQUEST)
            rig_assert_reported("gets BELAY_NO_REPLY from /server: ");
    }
}

static void slowness_is_a_fault_and_takes_only_time_that_the_test_lets_pass(void **state)
{
    (void)state;
    for (waiting how = BY_REQUEST; how <= BY_ASK; how++) {
        exchange e = {how, 0};
        belay_kit_options options = {.strategy = &retry_all, .fault_at = "/server", .user = &e};
        assert_true(rig_explore(nothing_times_out, options));
        e.advance_ms = TIMEOUT_MS - 1;
        assert_true(rig_explore(nothing_times_out, options));
        e.advance_ms = 1000;
        options.fault_kind = "db";
        assert_true(rig_explore(nothing_times_out, options));
        options.fault_kind = NULL;
        options.max_faults = BELAY_NO_FAULTS;
        assert_true(rig_explore(nothing_times_out, options));
    }
}

int slowness_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lag_of_40_turns_is_found_within_1000_runs),
        cmocka_unit_test(a_timeout_overtakes_an_actor_that_could_run),
        cmocka_unit_test(slowness_is_a_fault_and_takes_only_time_that_the_test_lets_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
