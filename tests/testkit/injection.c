/* Planned faults. */
#include "rig.h"

/* The clerk's state after three COUNTs under Resume, with one fault. */
static clerk count_three(belay_fault fault, bool no_throw)
{
    belay_kit *kit = rig_kit(
        (belay_kit_options){.strategy = &resume_all, .unaudited = "*", .no_throw = no_throw});
    belay_ref actor = rig_clerk(kit, &clerk_props);
    belay_kit_inject(kit, &fault);
    for (int i = 0; i < 3; i++)
        rig_tell(kit, actor, COUNT);
    clerk after = rig_state(kit);
    belay_expect_trace(kit, "/clerk", "failed injected", "decided resume", "resumed",
                       "quarantined COUNT");
    rig_assert_passes(kit);
    return after;
}

static void a_fault_before_a_message_skips_the_handler(void **state)
{
    (void)state;
    clerk after = count_three((belay_fault){.when = BELAY_BEFORE_MESSAGE, .nth = 2}, false);
    assert_true(after.first == 2 && after.second == 2);
}

static void a_fault_after_a_message_lets_the_handler_finish(void **state)
{
    (void)state;
    clerk after = count_three((belay_fault){.when = BELAY_AFTER_MESSAGE, .nth = 3}, false);
    assert_true(after.first == 3 && after.second == 3);
}

static void a_fault_at_a_call_leaves_the_state_half_written(void **state)
{
    (void)state;
    clerk after = count_three((belay_fault){.when = BELAY_AT_CALL}, false);
    assert_true(after.first == 3 && after.second == 2);
    after = count_three((belay_fault){.when = BELAY_AT_CALL, .call = 2}, false);
    assert_true(after.first == 3 && after.second == 3);
}

static void without_throws_the_handler_goes_on_past_the_failed_call(void **state)
{
    (void)state;
    clerk after = count_three((belay_fault){.when = BELAY_AT_CALL}, true);
    assert_true(after.first == 3 && after.second == 3);
}

static void the_call_that_is_hit_does_not_happen(void **state)
{
    (void)state;
    belay_kit *kit = rig_kit((belay_kit_options){0});
    belay_ref actor = rig_clerk(kit, &clerk_props);
    belay_kit_inject(kit, &(belay_fault){.when = BELAY_AT_CALL});
    belay_kit_send(kit, actor, ECHO, "lost", 4);
    belay_kit_send(kit, actor, ECHO, "kept", 4);
    belay_expect(belay_kit_probe(kit), ECHO, "kept", 4);
    rig_assert_passes(kit);
}

static void a_start_can_fail_even_without_a_callback(void **state)
{
    (void)state;
    belay_kit *kit = rig_kit((belay_kit_options){0});
    belay_kit_inject(kit, &(belay_fault){"/bare", BELAY_AT_START, .kind = "config"});
    belay_kit_spawn(kit, &(belay_props){0}, "bare", NULL, 0);
    belay_expect_trace(kit, "/bare", "failed config", "decided stop", "stopped");
    rig_assert_passes(kit);
}

static void a_fault_repeats_and_hits_only_the_actors_that_match(void **state)
{
    (void)state;
    belay_kit *kit = rig_kit((belay_kit_options){.strategy = &retry_all});
    belay_kit_inject(kit, &(belay_fault){"/c*", .times = 5});
    rig_tell(kit, belay_kit_spawn(kit, &clerk_props, "other", NULL, 0), IGNORE);
    rig_tell(kit, belay_kit_spawn(kit, &clerk_props, "clerk", NULL, 0), ECHO);
    belay_expect(belay_kit_probe(kit), ECHO, NULL, 0);
    assert_int_equal(belay_kit_instance(kit, "/clerk"), 6);
    assert_int_equal(belay_kit_instance(kit, "/other"), 1);
    rig_assert_passes(kit);
}

static void calm_ends_an_endless_fault(void **state)
{
    (void)state;
    belay_rule rule = {.decision = BELAY_RESTART, .retries = 100, .backoff_min_ms = 10};
    belay_kit *kit =
        rig_kit((belay_kit_options){.strategy = &(belay_strategy){&rule, .rule_count = 1}});
    belay_kit_inject(kit, &(belay_fault){.times = UINT32_MAX});
    rig_tell(kit, rig_clerk(kit, &clerk_props), ECHO);
    belay_expect_silence(belay_kit_probe(kit), 5000);
    belay_kit_calm(kit);
    belay_expect(belay_kit_probe(kit), ECHO, NULL, 0);
    rig_assert_passes(kit);
}

static void a_fault_that_never_happens_is_a_finding(void **state)
{
    (void)state;
    belay_kit *kit = rig_kit((belay_kit_options){0});
    belay_kit_inject(kit, &(belay_fault){"/clrek", .nth = 2});
    rig_assert_finds(kit, "message 2 of /clrek never happened: there were fewer");

    kit = rig_kit((belay_kit_options){0});
    belay_kit_inject(kit, &(belay_fault){.when = BELAY_AT_CALL, .call = 2});
    rig_tell(kit, rig_clerk(kit, &clerk_props), ECHO);
    rig_assert_finds(kit, "never happened: that turn made fewer calls");
}

int injection_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fault_before_a_message_skips_the_handler),
        cmocka_unit_test(a_fault_after_a_message_lets_the_handler_finish),
        cmocka_unit_test(a_fault_at_a_call_leaves_the_state_half_written),
        cmocka_unit_test(without_throws_the_handler_goes_on_past_the_failed_call),
        cmocka_unit_test(the_call_that_is_hit_does_not_happen),
        cmocka_unit_test(a_start_can_fail_even_without_a_callback),
        cmocka_unit_test(a_fault_repeats_and_hits_only_the_actors_that_match),
        cmocka_unit_test(calm_ends_an_endless_fault),
        cmocka_unit_test(a_fault_that_never_happens_is_a_finding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
