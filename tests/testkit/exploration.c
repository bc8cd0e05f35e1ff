/* The search, its report and its replay. */
#include "rig.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RUNS = 300 };

static uint64_t seed;

static bool explore(belay_scenario_fn *scenario, belay_kit_options options)
{
    options.runs = RUNS;
    options = rig_options(options);
    return belay_explore(scenario, &options, &seed);
}

static int faults_reported(void)
{
    int count = 0;
    for (const char *at = rig_report(); (at = strstr(at, "\nfault: ")); at++)
        count++;
    return count;
}

/* Fails once the clerk has been restarted as often as `user` says. */
static void restarts_stay_below(belay_kit *kit, void *user)
{
    belay_ref actor = belay_kit_spawn(kit, &clerk_props, "clerk", NULL, 0);
    for (int i = 0; i < 6; i++)
        rig_tell(kit, actor, COUNT);
    belay_kit_check(kit, belay_kit_instance(kit, "/clerk") <= *(uint32_t *)user, "too many");
}

static void the_report_has_the_fewest_faults_that_cause_the_finding(void **state)
{
    (void)state;
    for (uint32_t needed = 0; needed <= 4; needed++) {
        belay_kit_options options = {.strategy = &retry_all, .max_faults = 8, .user = &needed};
        assert_false(explore(restarts_stay_below, options));
        assert_int_equal(faults_reported(), needed);
    }
}

static void the_seed_replays_the_same_report(void **state)
{
    (void)state;
    belay_kit_options options = {.user = &(uint32_t){2}};
    assert_false(explore(restarts_stay_below, options));
    char line[32], *first = strdup(rig_report());
    snprintf(line, sizeof line, "seed %" PRIu64 "\n", seed);
    assert_memory_equal(first, line, strlen(line));
    options.seed = seed;
    assert_false(explore(restarts_stay_below, options));
    assert_string_equal(rig_report(), first);
    free(first);
}

static void beside_a_bystander(belay_kit *kit, void *user)
{
    rig_tell(kit, belay_kit_spawn(kit, &clerk_props, "x", NULL, 0), COUNT);
    restarts_stay_below(kit, user);
}

static void faults_keep_to_their_number_and_their_actors(void **state)
{
    (void)state;
    uint32_t one = 1, three = 3;
    assert_true(explore(restarts_stay_below, (belay_kit_options){.user = &three}));
    assert_true(explore(restarts_stay_below,
                        (belay_kit_options){.user = &one, .max_faults = BELAY_NO_FAULTS}));
    assert_true(explore(beside_a_bystander, (belay_kit_options){.user = &one, .fault_at = "/x"}));
    assert_string_equal(rig_report(), "");
    assert_int_equal(seed, 0);
    assert_false(
        explore(restarts_stay_below, (belay_kit_options){.user = &one, .fault_kind = "db"}));
    rig_assert_reported(" (db)\nfinding: too many\n");
}

static void replies_come_in_the_order_of_asking(belay_kit *kit, void *user)
{
    (void)user;
    for (int i = 0; i < 2; i++)
        belay_kit_send(kit, belay_kit_spawn(kit, &clerk_props, NULL, NULL, 0), ECHO, &i, sizeof i);
    belay_expect(belay_kit_probe(kit), ECHO, &(int){0}, sizeof(int));
}

static void a_race_is_reported_without_faults_and_replays_in_a_plain_kit(void **state)
{
    (void)state;
    assert_false(explore(replies_come_in_the_order_of_asking, (belay_kit_options){0}));
    assert_int_equal(faults_reported(), 0);
    belay_kit *kit = rig_kit((belay_kit_options){.seed = seed});
    replies_come_in_the_order_of_asking(kit, NULL);
    rig_assert_finds(kit, "but got ECHO");
}

static void count_once(belay_kit *kit, void *props)
{
    rig_tell(kit, belay_kit_spawn(kit, props, "clerk", NULL, 0), COUNT);
    belay_kit_check(kit, belay_kit_instance(kit, "/clerk") == 1, "the first instance is gone");
}

static void the_audit_runs_in_an_exploration(void **state)
{
    (void)state;
    belay_props props = clerk_props;
    belay_kit_options options = {.strategy = &resume_all, .user = &props};
    assert_false(explore(count_once, options));
    rig_assert_reported("was resumed with state");
    props.transactional = true;
    assert_true(explore(count_once, options));
}

static void placed_actors_are_also_lost(void **state)
{
    (void)state;
    belay_props props = clerk_props;
    belay_kit_options options = {.strategy = &resume_all, .unaudited = "*", .user = &props};
    assert_true(explore(count_once, options));
    props.placement = BELAY_OWN_PROCESS;
    assert_false(explore(count_once, options));
    rig_assert_reported("(crash.segv)\n");
    props.placement = BELAY_OTHER_NODE;
    props.remote_name = "clerk";
    assert_false(explore(count_once, options));
    rig_assert_reported("(node.lost)\n");
}

static void only_start(belay_kit *kit, void *user)
{
    (void)user;
    belay_kit_spawn(kit, &clerk_props, "clerk", NULL, 0);
    belay_kit_find(kit, "/clerk");
}

static void starts_fail_only_on_request(void **state)
{
    (void)state;
    assert_true(explore(only_start, (belay_kit_options){0}));
    assert_false(explore(only_start, (belay_kit_options){.fault_starts = true}));
    rig_assert_reported("its start (injected)\n");
}

static void recover_when_calm(belay_kit *kit, void *user)
{
    (void)user;
    belay_ref actor = belay_kit_spawn(kit, &clerk_props, "clerk", NULL, 0);
    rig_tell(kit, actor, IGNORE);
    belay_kit_advance(kit, 0);
    belay_kit_calm(kit);
    rig_tell(kit, actor, ECHO);
    belay_expect(belay_kit_probe(kit), ECHO, NULL, 0);
}

static void calm_ends_the_explored_faults(void **state)
{
    (void)state;
    assert_true(explore(recover_when_calm, (belay_kit_options){0}));
}

static void fail_once(belay_kit *kit, void *runs)
{
    belay_kit_check(kit, ++*(int *)runs != 1, "the first run");
}

static void a_finding_that_does_not_replay_says_so(void **state)
{
    (void)state;
    assert_false(explore(fail_once, (belay_kit_options){.user = &(int){0}}));
    rig_assert_reported("depends on something besides the seed");
}

static void note_seed(belay_kit *kit, void *noted)
{
    restarts_stay_below(kit, &(uint32_t){9});
    if (belay_kit_instance(kit, "/clerk") == 3)
        *(uint64_t *)noted = seed;
}

static void the_seed_of_the_run_under_way_is_at_hand(void **state)
{
    (void)state;
    uint64_t noted = 0;
    assert_true(explore(note_seed, (belay_kit_options){.user = &noted}));
    assert_int_not_equal(noted, 0);
    assert_false(
        explore(restarts_stay_below, (belay_kit_options){.seed = noted, .user = &(uint32_t){2}}));
    assert_int_equal(faults_reported(), 2);
}

/* == Kinds == */

static void supervisor_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)state, (void)args;
    belay_spawn(ctx, &clerk_props, "clerk", NULL, 0, NULL);
}

/* Fails if the clerk fails with the kind that `user` names. */
static void never_fails_with(belay_kit *kit, void *user)
{
    static const belay_rule rules[] = {{.kind = "db", .decision = BELAY_RESTART},
                                       {.kind = "crash", .decision = BELAY_RESTART},
                                       {.kind = "kill", .decision = BELAY_STOP}};
    belay_props props = {.start = supervisor_start,
                         .strategy = &(belay_strategy){BELAY_RULES(rules)}};
    belay_kit_spawn(kit, &props, "parent", NULL, 0);
    rig_tell(kit, belay_kit_find(kit, "/parent/clerk"), COUNT);
    belay_kit_check(kit, !strstr(belay_kit_trace(kit), user), "it has failed so");
}

static void kinds_come_from_the_rules_that_could_judge_the_actor(void **state)
{
    (void)state;
    static const belay_rule rules[] = {{.kind = "disk.full", .decision = BELAY_RESTART},
                                       {.decision = BELAY_RESTART}};
    belay_kit_options options = {.strategy = &(belay_strategy){BELAY_RULES(rules)}};
    char *drawn[] = {"failed injected", "failed db", "failed disk.full"};
    for (size_t i = 0; i < sizeof drawn / sizeof *drawn; i++) {
        options.user = drawn[i];
        assert_false(explore(never_fails_with, options));
        rig_assert_reported("it has failed so");
    }
    options.user = "failed crash";
    assert_true(explore(never_fails_with, options));
    options.user = "failed kill";
    assert_true(explore(never_fails_with, options));
    options.user = "failed db";
    options.fault_kind = "parse";
    assert_true(explore(never_fails_with, options));
}

static void a_drawn_timeout_in_the_host_loses_no_state(void **state)
{
    (void)state;
    static const belay_rule rules[] = {{.kind = "timeout", .decision = BELAY_RESUME},
                                       {.decision = BELAY_RESUME}};
    belay_props props = clerk_props;
    props.transactional = true;
    props.wrapper = &(belay_strategy){BELAY_RULES(rules)};
    assert_true(explore(count_once, (belay_kit_options){.user = &props}));
}

/* == Findings and false alarms == */

static void write_last(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)msg;
    belay_timer_cancel(ctx, 0);
    ((clerk *)state)->first++;
}

static void an_actor_that_writes_last_passes_the_audit(void **state)
{
    (void)state;
    belay_props props = clerk_props;
    props.receive = write_last;
    assert_true(explore(count_once, (belay_kit_options){.strategy = &resume_all, .user = &props}));
}

static void plan_a_fault_for(belay_kit *kit, void *pattern)
{
    belay_kit_inject(kit, &(belay_fault){pattern, .nth = 100});
    only_start(kit, NULL);
}

static void a_pattern_that_matches_nothing_is_a_finding(void **state)
{
    (void)state;
    assert_false(explore(only_start, (belay_kit_options){.fault_at = "/clark*"}));
    assert_string_equal(rig_report(), "finding: fault_at: no actor has been at /clark*\n");
    assert_false(explore(only_start, (belay_kit_options){.unaudited = "/clark"}));
    rig_assert_reported("unaudited: no actor has been at /clark");
    assert_false(explore(plan_a_fault_for, (belay_kit_options){.user = "/clark"}));
    rig_assert_reported("belay_kit_inject(): no actor has been at /clark");
    assert_true(explore(plan_a_fault_for, (belay_kit_options){.user = "/cl*"}));

    belay_kit *kit = rig_kit((belay_kit_options){.unaudited = "/clark"});
    only_start(kit, NULL);
    rig_assert_finds(kit, "unaudited: no actor has been at /clark");
}

static void spawn_a_standby_after_a_failure(belay_kit *kit, void *user)
{
    (void)user;
    rig_tell(kit, belay_kit_spawn(kit, &clerk_props, "clerk", NULL, 0), COUNT);
    if (belay_kit_instance(kit, "/clerk") > 1)
        belay_kit_spawn(kit, &clerk_props, "standby", NULL, 0);
}

static void a_pattern_need_match_in_one_run_only(void **state)
{
    (void)state;
    assert_true(
        explore(spawn_a_standby_after_a_failure, (belay_kit_options){.unaudited = "/standby"}));
}

static void the_trace_shows_payloads_and_retries(void **state)
{
    (void)state;
    belay_kit *kit = rig_kit((belay_kit_options){.strategy = &retry_all});
    belay_ref actor = rig_clerk(kit, &clerk_props);
    belay_kit_inject(kit, &(belay_fault){.times = 2});
    belay_kit_send(kit, actor, ECHO, &(int32_t){0x01010101}, sizeof(int32_t));
    char text[100];
    memset(text, 'a', sizeof text);
    belay_kit_send(kit, actor, IGNORE, text, sizeof text);
    const char *trace = belay_kit_trace(kit);
    assert_non_null(strstr(trace, "gets ECHO from probe with 4 bytes: 01 01 01 01 (16843009)\n"));
    assert_non_null(strstr(trace, "gets ECHO from probe (retry 1) with 4 bytes"));
    assert_non_null(strstr(trace, "gets ECHO from probe (retry 2) with 4 bytes"));
    assert_non_null(strstr(trace, "gets IGNORE from probe with 100 bytes: 61 61"));
    assert_non_null(strstr(trace, " 61 ... (\"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa\")\n"));
    rig_assert_passes(kit);
}

int exploration_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_report_has_the_fewest_faults_that_cause_the_finding),
        cmocka_unit_test(the_seed_replays_the_same_report),
        cmocka_unit_test(faults_keep_to_their_number_and_their_actors),
        cmocka_unit_test(a_race_is_reported_without_faults_and_replays_in_a_plain_kit),
        cmocka_unit_test(the_audit_runs_in_an_exploration),
        cmocka_unit_test(placed_actors_are_also_lost),
        cmocka_unit_test(starts_fail_only_on_request),
        cmocka_unit_test(calm_ends_the_explored_faults),
        cmocka_unit_test(a_finding_that_does_not_replay_says_so),
        cmocka_unit_test(the_seed_of_the_run_under_way_is_at_hand),
        cmocka_unit_test(kinds_come_from_the_rules_that_could_judge_the_actor),
        cmocka_unit_test(a_drawn_timeout_in_the_host_loses_no_state),
        cmocka_unit_test(an_actor_that_writes_last_passes_the_audit),
        cmocka_unit_test(a_pattern_that_matches_nothing_is_a_finding),
        cmocka_unit_test(a_pattern_need_match_in_one_run_only),
        cmocka_unit_test(the_trace_shows_payloads_and_retries),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
