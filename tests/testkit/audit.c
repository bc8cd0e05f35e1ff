/* The audit of Resume. */
#include "rig.h"

/* A kit in which the clerk has failed after a message of `type`. */
static belay_kit *fail_after(uint32_t type, const belay_strategy *strategy, bool transactional)
{
    belay_kit *kit = rig_kit((belay_kit_options){.strategy = strategy});
    belay_props props = clerk_props;
    props.transactional = transactional;
    belay_kit_inject(kit, &(belay_fault){.when = BELAY_AFTER_MESSAGE});
    rig_tell(kit, rig_clerk(kit, &props), type);
    return kit;
}

static void a_resume_that_keeps_a_failed_turns_change_is_a_finding(void **state)
{
    (void)state;
    rig_assert_finds(fail_after(COUNT, &resume_all, false),
                     "/clerk was resumed with state that it changed while failing on COUNT");
    rig_assert_finds(fail_after(SNEAK, &resume_all, false), "with heap memory that it changed");
    rig_assert_finds(fail_after(ALLOCATE, &resume_all, false), "with heap memory that it changed");
    rig_assert_finds(fail_after(BECOME, &resume_all, false), "with behaviour that it changed");
}

static void a_resume_that_keeps_nothing_is_none(void **state)
{
    (void)state;
    rig_assert_passes(fail_after(ECHO, &resume_all, false));
    rig_assert_passes(fail_after(COUNT, &resume_all, true));
    rig_assert_passes(fail_after(JOURNALED, &resume_all, true));
    rig_assert_passes(fail_after(ALLOCATE, &resume_all, true));
    rig_assert_passes(fail_after(BECOME, &resume_all, true));
}

static void a_restart_clears_the_record(void **state)
{
    (void)state;
    static const belay_rule rules[] = {{.kind = "parse", .decision = BELAY_RESUME},
                                       {.decision = BELAY_RESTART}};
    belay_kit *kit = fail_after(COUNT, &(belay_strategy){BELAY_RULES(rules)}, false);
    belay_ref actor = belay_kit_find(kit, "/clerk");
    belay_kit_inject(kit, &(belay_fault){.kind = "parse"});
    rig_tell(kit, actor, COUNT);
    rig_assert_passes(kit);
}

static void a_write_that_skips_the_journal_is_a_finding_without_any_failure(void **state)
{
    (void)state;
    belay_props props = clerk_props;
    props.transactional = true;
    belay_kit *kit = rig_kit((belay_kit_options){0});
    belay_ref actor = rig_clerk(kit, &props);
    rig_tell(kit, actor, JOURNALED);
    rig_tell(kit, actor, SNEAK);
    rig_assert_finds(kit, "/clerk, on SNEAK, wrote to byte 4 of a block of 8 bytes without calling "
                          "belay_journal() first");

    kit = rig_kit((belay_kit_options){.unaudited = "/cl*"});
    rig_tell(kit, rig_clerk(kit, &props), SNEAK);
    rig_assert_passes(kit);
}

static void journal_too_late(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)msg;
    int *heap = ((clerk *)state)->heap;
    *heap = -1;
    belay_journal(ctx, heap, sizeof *heap);
}

static void a_journal_after_the_write_does_not_count(void **state)
{
    (void)state;
    belay_props props = clerk_props;
    props.transactional = true;
    props.receive = journal_too_late;
    belay_kit *kit = rig_kit((belay_kit_options){0});
    rig_tell(kit, rig_clerk(kit, &props), ECHO);
    rig_assert_finds(kit, "/clerk, on ECHO, wrote to byte 0");
}

int audit_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_resume_that_keeps_a_failed_turns_change_is_a_finding),
        cmocka_unit_test(a_resume_that_keeps_nothing_is_none),
        cmocka_unit_test(a_restart_clears_the_record),
        cmocka_unit_test(a_write_that_skips_the_journal_is_a_finding_without_any_failure),
        cmocka_unit_test(a_journal_after_the_write_does_not_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
