/* Probes, and what a kit makes of bad arguments. */
#include "rig.h"

static void a_probe_returns_the_message_that_it_expects(void **state)
{
    (void)state;
    belay_kit *kit = rig_kit((belay_kit_options){0});
    belay_ref actor = rig_clerk(kit, &clerk_props);
    belay_kit_send(kit, actor, ECHO, "one", 3);
    belay_kit_send(kit, actor, ECHO, "two", 3);
    assert_int_equal(belay_expect(belay_kit_probe(kit), ECHO, "one", 3)->sender.id, actor.id);
    assert_memory_equal(belay_expect(belay_kit_probe(kit), ECHO, NULL, 0)->data, "two", 3);
    assert_true(belay_expect_silence(belay_kit_probe(kit), 1000));
    rig_assert_passes(kit);
}

static void a_mismatch_says_what_came_instead(void **state)
{
    (void)state;
    belay_kit *kit = rig_kit((belay_kit_options){0});
    belay_ref actor = rig_clerk(kit, &clerk_props);
    belay_kit_send(kit, actor, ECHO, "hi", 3);
    belay_kit_send(kit, actor, 77, &(int64_t){-1}, 8);
    assert_null(belay_expect(belay_kit_probe(kit), ECHO, &(int32_t){0}, 4));
    assert_null(belay_expect(belay_kit_probe(kit), COUNT, NULL, 0));
    rig_assert_reported("finding: probe expected ECHO with 4 bytes: 00 00 00 00 (0), "
                        "but got ECHO from /clerk with 3 bytes: 68 69 00 (\"hi\")\ntrace:\n");
    rig_assert_finds(kit, "expected COUNT, but got type 77 from /clerk with 8 bytes: "
                          "ff ff ff ff ff ff ff ff (-1)\n");
}

static void a_mismatch_shows_the_failure_in_a_notice(void **state)
{
    (void)state;
    belay_kit *kit = rig_kit((belay_kit_options){0});
    belay_ref actor = rig_clerk(kit, &clerk_props);
    belay_kit_inject(kit, &(belay_fault){.kind = "db"});
    belay_request(belay_kit_probe(kit), actor, &(belay_msg){.type = ECHO}, 1000);
    belay_expect(belay_kit_probe(kit), ECHO, NULL, 0);
    rig_assert_finds(kit, "but got BELAY_NO_REPLY from /clerk (db: before its message 1, ECHO)");
}

static void a_probe_waits_for_as_long_as_its_patience(void **state)
{
    (void)state;
    belay_kit *kit = rig_kit((belay_kit_options){.patience_ms = 250});
    uint64_t began_ns = belay_now_ns(belay_kit_probe(kit));
    assert_null(belay_expect(belay_kit_probe(kit), ECHO, NULL, 0));
    assert_int_equal(belay_now_ns(belay_kit_probe(kit)) - began_ns, 250000000);
    rig_assert_finds(kit, "probe expected ECHO, but nothing came in 250 ms");
}

static void any_outside_context_is_a_probe(void **state)
{
    (void)state;
    belay_kit *kit = rig_kit((belay_kit_options){0});
    belay_ctx *probe;
    assert_int_equal(belay_ctx_open(belay_kit_system(kit), &probe), BELAY_OK);
    belay_send(probe, rig_clerk(kit, &clerk_props), ECHO, NULL, 0);
    assert_true(belay_expect_silence(belay_kit_probe(kit), 5));
    assert_false(belay_expect_silence(probe, 5));
    rig_assert_finds(kit, "probe 2 expected silence for 5 ms, but got ECHO from /clerk");
}

static void actors_that_never_rest_are_a_finding(void **state)
{
    (void)state;
    belay_kit *kit = rig_kit((belay_kit_options){.patience_ms = 1});
    rig_tell(kit, rig_clerk(kit, &clerk_props), SPIN);
    assert_false(belay_kit_advance(kit, 0));
    rig_assert_reported("earlier lines are left out");
    rig_assert_finds(kit, "the actors never come to rest");
}

static void a_refused_call_is_a_finding_with_its_cause(void **state)
{
    (void)state;
    belay_kit *kit = rig_kit((belay_kit_options){0});
    assert_int_equal(belay_kit_spawn(kit, &clerk_props, "a/b", NULL, 0).id, 0);
    rig_assert_reported("cannot spawn a/b: name");
    assert_false(belay_kit_send(kit, (belay_ref){0}, ECHO, NULL, 0));
    rig_assert_reported("cannot send ECHO: ref: is zero");
    assert_false(belay_kit_inject(kit, &(belay_fault){.call = 2}));
    rig_assert_reported("cannot inject: call: needs BELAY_AT_CALL");
    assert_false(belay_kit_inject(kit, &(belay_fault){.kind = "a..b"}));
    rig_assert_reported("cannot inject: kind: is not a dotted name");
    assert_false(belay_kit_offer(kit, NULL, &clerk_props));
    rig_assert_finds(kit, "cannot offer: remote_name: is NULL");
}

static void every_call_fails_on_a_kit_that_could_not_be_made(void **state)
{
    (void)state;
    belay_kit *kit = rig_kit((belay_kit_options){.max_faults = 9});
    assert_null(kit);
    assert_int_equal(belay_kit_spawn(kit, &clerk_props, NULL, NULL, 0).id, 0);
    assert_false(belay_kit_send(kit, (belay_ref){1}, ECHO, NULL, 0));
    assert_false(belay_kit_inject(kit, &(belay_fault){0}));
    assert_false(belay_kit_advance(kit, 1));
    assert_false(belay_kit_check(kit, true, "true"));
    assert_false(belay_expect_trace(kit, "*"));
    assert_null(belay_expect(belay_kit_probe(kit), ECHO, NULL, 0));
    assert_int_equal(belay_kit_instance(kit, "/"), 0);
    assert_string_equal(belay_kit_trace(kit), "");
    rig_assert_finds(kit, "there is no kit: max_faults: is above 8");
}

int probe_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_probe_returns_the_message_that_it_expects),
        cmocka_unit_test(a_mismatch_says_what_came_instead),
        cmocka_unit_test(a_mismatch_shows_the_failure_in_a_notice),
        cmocka_unit_test(a_probe_waits_for_as_long_as_its_patience),
        cmocka_unit_test(any_outside_context_is_a_probe),
        cmocka_unit_test(actors_that_never_rest_are_a_finding),
        cmocka_unit_test(a_refused_call_is_a_finding_with_its_cause),
        cmocka_unit_test(every_call_fails_on_a_kit_that_could_not_be_made),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
