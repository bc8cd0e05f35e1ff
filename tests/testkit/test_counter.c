/* The actors of the counter example, unchanged, under each decision. */
int counter_main(int argc, char **argv);
#define main counter_main
#include "../../examples/counter.c" /* NOLINT(bugprone-suspicious-include): its actors are static */
#undef main

#include <belay/testkit.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { MINUTE_MS = 60000 };

#define COUNTER "/parent/counter"

static const char *const names[] = {"INCREMENT", "GET", "VALUE"};

/* A kit in which the example's parent and counter have started, with one rule between them. */
static belay_kit *start(belay_rule rule, bool transactional)
{
    belay_kit *kit = belay_kit_create(&(belay_kit_options){
        BELAY_TYPE_NAMES(names),
        .unaudited = transactional ? NULL : COUNTER, /* the example means to keep the fourth */
    });
    belay_props props = {
        .start = parent_start,
        .receive = parent_receive,
        .state_size = sizeof(belay_ref),
        .strategy = &(belay_strategy){.rules = &rule, .rule_count = 1},
    };
    belay_kit_spawn(kit, &props, "parent", &transactional, sizeof transactional);
    belay_expect_trace(kit, COUNTER, "started");
    return kit;
}

static void increment(belay_kit *kit, int times)
{
    belay_ref parent = belay_kit_find(kit, "/parent");
    for (int i = 0; i < times; i++)
        belay_kit_send(kit, parent, INCREMENT, NULL, 0);
}

static void expect_count(belay_kit *kit, int value)
{
    belay_kit_send(kit, belay_kit_find(kit, "/parent"), GET, NULL, 0);
    belay_expect(belay_kit_probe(kit), VALUE, &value, sizeof value);
}

static void restart_starts_afresh(void **state)
{
    (void)state;
    belay_kit *kit = start((belay_rule){.kind = "state", .decision = BELAY_RESTART}, false);
    increment(kit, 4);
    expect_count(kit, 0);
    belay_expect_trace(kit, COUNTER, "failed state.illegal", "decided restart",
                       "quarantined INCREMENT", "restarting", "started");
    assert_true(belay_kit_destroy(kit));
}

static void resume_keeps_what_the_failed_turn_wrote(void **state)
{
    (void)state;
    belay_kit *kit = start((belay_rule){.kind = "state", .decision = BELAY_RESUME}, false);
    increment(kit, 4);
    expect_count(kit, 4);
    assert_int_equal(belay_kit_instance(kit, COUNTER), 1);
    assert_true(belay_kit_destroy(kit));
}

static void resume_undoes_a_transactional_turn(void **state)
{
    (void)state;
    belay_kit *kit = start((belay_rule){.decision = BELAY_RESUME}, true);
    belay_kit_inject(kit, &(belay_fault){COUNTER, BELAY_AFTER_MESSAGE, .nth = 2});
    increment(kit, 3);
    expect_count(kit, 2);
    increment(kit, 2);
    expect_count(kit, 3);
    assert_true(belay_kit_destroy(kit));
}

static void stop_makes_dead_letters(void **state)
{
    (void)state;
    belay_kit *kit = start((belay_rule){.kind = "state", .decision = BELAY_STOP}, false);
    increment(kit, 4);
    belay_expect_trace(kit, COUNTER, "failed *", "decided stop", "quarantined *", "stopped");
    increment(kit, 1);
    belay_expect_trace(kit, COUNTER, "dead letter INCREMENT");
    assert_true(belay_kit_destroy(kit));
}

static void escalate_fails_the_parent(void **state)
{
    (void)state;
    belay_kit *kit = start((belay_rule){.kind = "state", .decision = BELAY_ESCALATE}, false);
    increment(kit, 4);
    belay_expect_trace(kit, "/parent", "started", "failed state.illegal", "decided restart",
                       "restarting", "started");
    expect_count(kit, 0);
    assert_true(belay_kit_destroy(kit));
}

static void always_seven(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state, (void)msg;
    belay_reply(ctx, VALUE, &(int){7}, sizeof(int));
}

static void replace_puts_other_props_behind_the_ref(void **state)
{
    (void)state;
    belay_props standby = {.receive = always_seven};
    belay_kit *kit = start((belay_rule){.decision = BELAY_REPLACE, .props = &standby}, false);
    belay_ref before = belay_kit_find(kit, COUNTER);
    increment(kit, 4);
    expect_count(kit, 7);
    assert_int_equal(belay_kit_find(kit, COUNTER).id, before.id);
    assert_true(belay_kit_destroy(kit));
}

static void backoff_gives_up_after_an_hour(void **state)
{
    (void)state;
    belay_rule rule = {.decision = BELAY_RESTART, .retries = UINT32_MAX, .backoff_min_ms = 1000};
    rule.give_up_ms = 60 * MINUTE_MS;
    belay_kit *kit = start(rule, false);
    belay_kit_inject(kit, &(belay_fault){COUNTER, .kind = "db", .times = UINT32_MAX});
    increment(kit, 1);
    belay_kit_advance(kit, 60 * MINUTE_MS - 1);
    assert_in_range(belay_kit_instance(kit, COUNTER), 42, 54); /* 1 s, 2 s, ... 75 to 100 s */
    belay_kit_advance(kit, 2 * MINUTE_MS);
    assert_int_equal(belay_kit_instance(kit, COUNTER), 0);
    assert_true(belay_kit_destroy(kit));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(restart_starts_afresh),
        cmocka_unit_test(resume_keeps_what_the_failed_turn_wrote),
        cmocka_unit_test(resume_undoes_a_transactional_turn),
        cmocka_unit_test(stop_makes_dead_letters),
        cmocka_unit_test(escalate_fails_the_parent),
        cmocka_unit_test(replace_puts_other_props_behind_the_ref),
        cmocka_unit_test(backoff_gives_up_after_an_hour),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
