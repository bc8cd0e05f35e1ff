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

static void faults_keep_to_their_number_and_their_actors(void **state)
{
    (void)state;
    uint32_t one = 1, three = 3;
    assert_true(explore(restarts_stay_below, (belay_kit_options){.user = &three}));
    assert_true(explore(restarts_stay_below,
                        (belay_kit_options){.user = &one, .max_faults = BELAY_NO_FAULTS}));
    assert_true(explore(restarts_stay_below, (belay_kit_options){.user = &one, .fault_at = "/x"}));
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
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
