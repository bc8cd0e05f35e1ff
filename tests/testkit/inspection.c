/* State, mail and traces. */
#include "rig.h"

#include <string.h>

static void mail_is_listed_in_the_order_of_its_handling(void **state)
{
    (void)state;
    belay_kit *kit = rig_kit((belay_kit_options){0});
    belay_ref actor = rig_clerk(kit, &clerk_props);
    rig_tell(kit, actor, STASH);
    rig_tell(kit, actor, HOLD);
    belay_kit_send(kit, actor, ECHO, "held", 4);
    rig_tell(kit, actor, COUNT);
    belay_msg mail[2];
    assert_int_equal(belay_kit_mail(kit, "/clerk", mail, 2), 3);
    assert_int_equal(mail[0].type, STASH);
    assert_memory_equal(mail[1].data, "held", 4);
    rig_assert_passes(kit);
}

static void an_actor_that_backs_off_has_mail_but_no_state(void **state)
{
    (void)state;
    belay_rule rule = {.decision = BELAY_RESTART, .backoff_min_ms = 500, .backoff_max_ms = 500};
    belay_kit *kit =
        rig_kit((belay_kit_options){.strategy = &(belay_strategy){&rule, .rule_count = 1}});
    belay_ref actor = rig_clerk(kit, &clerk_props);
    belay_kit_inject(kit, &(belay_fault){0});
    rig_tell(kit, actor, ECHO);
    rig_tell(kit, actor, COUNT);
    assert_true(belay_expect_trace(kit, "/clerk", "failed injected", "decided restart in 500 ms",
                                   "quarantined ECHO", "restarting"));
    assert_int_equal(belay_kit_mail(kit, "/clerk", NULL, 0), 1);
    assert_false(belay_kit_state(kit, "/clerk", &(clerk){0}, sizeof(clerk)));
    rig_assert_finds(kit, "/clerk is between instances");
}

static void a_wrong_path_or_size_is_a_finding(void **state)
{
    (void)state;
    belay_kit *kit = rig_kit((belay_kit_options){0});
    rig_clerk(kit, &clerk_props);
    assert_int_equal(belay_kit_instance(kit, "/nobody"), 0);
    assert_string_equal(rig_report(), "");
    assert_int_equal(belay_kit_find(kit, "/nobody").id, 0);
    rig_assert_reported("no actor lives at /nobody");
    assert_false(belay_expect_trace(kit, "/nobody"));
    rig_assert_reported("no actor has been at /nobody");
    assert_false(belay_kit_state(kit, "/clerk", &(char){0}, 1));
    rig_assert_finds(kit, "bytes, not 1");
}

static void an_actor_without_a_name_is_found_by_its_path_in_the_trace(void **state)
{
    (void)state;
    belay_kit *kit = rig_kit((belay_kit_options){0});
    belay_ref actor = belay_kit_spawn(kit, &clerk_props, NULL, NULL, 0);
    char path[64] = {0};
    const char *shown = strchr(belay_kit_trace(kit), '/');
    memcpy(path, shown, strcspn(shown, " "));
    assert_int_equal(belay_kit_find(kit, path).id, actor.id);
    rig_assert_passes(kit);
}

static void time_passes_only_when_the_test_lets_it(void **state)
{
    (void)state;
    belay_kit *kit = rig_kit((belay_kit_options){0});
    rig_tell(kit, rig_clerk(kit, &clerk_props), TICK_LATER);
    belay_kit_advance(kit, 59999);
    assert_int_equal(rig_state(kit).first, 0);
    belay_kit_advance(kit, 1);
    assert_int_equal(rig_state(kit).first, 1);
    rig_assert_passes(kit);
}

static void the_trace_has_turns_events_and_log_entries(void **state)
{
    (void)state;
    belay_kit *kit = rig_kit((belay_kit_options){.strategy = &retry_all});
    belay_kit_inject(kit, &(belay_fault){.kind = "db"});
    rig_tell(kit, rig_clerk(kit, &clerk_props), TICK_LATER);
    belay_kit_advance(kit, 60000);
    assert_string_equal(belay_kit_trace(kit),
                        "       0 ms  /clerk  started\n"
                        "       0 ms  /clerk  gets type 10 from probe\n"
                        "       0 ms  /clerk  failed db: before its message 1, type 10\n"
                        "       0 ms  /clerk  decided restart, by / (rule 0)\n"
                        "       0 ms  /clerk  restarting\n"
                        "       0 ms  /clerk  started (instance 2)\n"
                        "       0 ms  /clerk  gets type 10 from probe (retry 1)\n"
                        "   60000 ms  /clerk  gets BELAY_TICK\n"
                        "   60000 ms  /clerk  logs: tick\\x0atock\n");
    rig_assert_passes(kit);
}

static void a_lifecycle_that_differs_is_shown_as_a_diff(void **state)
{
    (void)state;
    belay_kit *kit = rig_kit((belay_kit_options){.strategy = &retry_all});
    belay_kit_inject(kit, &(belay_fault){0});
    rig_tell(kit, rig_clerk(kit, &clerk_props), IGNORE);
    assert_false(belay_expect_trace(kit, "/clerk", "failed *", "decided resume", "started"));
    rig_assert_finds(kit, "the lifecycle of /clerk differs (- expected, + happened):\n"
                          "    failed injected\n"
                          "  - decided resume\n"
                          "  + decided restart\n"
                          "  + restarting\n"
                          "    started\n");
}

static void each_event_is_checked_once_and_a_wildcard_adds_paths(void **state)
{
    (void)state;
    belay_kit *kit = rig_kit((belay_kit_options){0});
    belay_ref actor = rig_clerk(kit, &clerk_props);
    belay_expect_trace(kit, "*");
    rig_tell(kit, actor, SPAWN);
    rig_tell(kit, actor, BELAY_POISON);
    belay_expect_trace(kit, "*", "/clerk/* started", "/clerk/* stopped", "/clerk stopped");
    rig_assert_passes(kit);
}

static void only_the_first_finding_comes_with_the_seed_and_the_trace(void **state)
{
    (void)state;
    belay_kit *kit = rig_kit((belay_kit_options){.seed = 7});
    rig_clerk(kit, &clerk_props);
    assert_true(belay_kit_check(kit, true, "none"));
    assert_false(belay_kit_check(kit, false, "number %d", 1));
    assert_false(belay_kit_check(kit, false, "number %d", 2));
    assert_false(belay_kit_destroy(kit));
    assert_string_equal(rig_report(), "seed 7\n"
                                      "finding: number 1\n"
                                      "trace:\n"
                                      "       0 ms  /clerk  started\n"
                                      "finding: number 2\n");
}

int inspection_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mail_is_listed_in_the_order_of_its_handling),
        cmocka_unit_test(an_actor_that_backs_off_has_mail_but_no_state),
        cmocka_unit_test(a_wrong_path_or_size_is_a_finding),
        cmocka_unit_test(an_actor_without_a_name_is_found_by_its_path_in_the_trace),
        cmocka_unit_test(time_passes_only_when_the_test_lets_it),
        cmocka_unit_test(the_trace_has_turns_events_and_log_entries),
        cmocka_unit_test(a_lifecycle_that_differs_is_shown_as_a_diff),
        cmocka_unit_test(each_event_is_checked_once_and_a_wildcard_adds_paths),
        cmocka_unit_test(only_the_first_finding_comes_with_the_seed_and_the_trace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
