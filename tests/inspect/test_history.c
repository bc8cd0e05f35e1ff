/* The history of failures, its groups and bounds, and the counters. */
#include "inspect/rig.h"

static size_t count_groups(const belay_group *group)
{
    return group ? 1 + count_groups(group->next) : 0;
}

static void assert_step(const belay_step *step, const char *path, int rule, const char *kind,
                        belay_decision decision)
{
    assert_non_null(step);
    assert_string_equal(step->path, path);
    assert_int_equal(step->rule, rule);
    assert_string_equal(step->rule_kind ? step->rule_kind : "", kind);
    assert_int_equal(step->decision, decision);
}

static void an_escalation_lists_each_supervisor_with_its_rule(void **state)
{
    rig *r = *state;
    belay_ref leaf = rig_ladder(r, "leaf");
    rig_fail(r, leaf, "db.lost", 7, "first");
    rig_fail(r, leaf, "db.lost", 7, "second");

    const belay_incident *incident = rig_history(r)->incidents;
    assert_int_equal(incident->id, 2);
    assert_int_equal(incident->actor.id, leaf.id);
    assert_string_equal(incident->path, "/a/b/c/leaf");
    assert_string_equal(incident->failure->text, "second");
    assert_int_equal(incident->msg_type, RIG_FAIL);

    const belay_step *step = incident->steps;
    assert_step(step, "/a/b/c", 1, "db", BELAY_ESCALATE);
    assert_true(step->spent);
    assert_int_equal(step->chosen, BELAY_RESTART);
    assert_step(step->next, "/a/b", -1, "", BELAY_ESCALATE);
    assert_step(step->next->next, "/a", 1, "", BELAY_RESTART);
    assert_null(step->next->next->next);
    assert_step(incident->next->steps, "/a/b/c", 1, "db", BELAY_RESTART);

    belay_counters counters = rig_counters(r);
    assert_int_equal(counters.failures, 2);
    assert_int_equal(counters.decisions[BELAY_ESCALATE], 2);
    assert_int_equal(counters.decisions[BELAY_RESTART], 2);
    assert_int_equal(counters.budgets_spent, 1);
    assert_int_equal(counters.restarts, 4); /* the leaf; then /a/b, with the two below it */
}

static void escalate(belay_ctx *ctx, void *state, const belay_case *c, belay_rule *rule)
{
    (void)ctx, (void)state, (void)c;
    rule->decision = BELAY_ESCALATE;
}

static void wrappers_and_deciders_are_told_apart_from_rules(void **state)
{
    rig *r = *state;
    belay_rule rules[] = {{.kind = "db", .decision = BELAY_ESCALATE}};
    belay_strategy wrapper = {BELAY_RULES(rules)}, strategy = {.decide = escalate};
    belay_ref p = rig_spawn(r, RIG_TOP, "p", (belay_props){.strategy = &strategy});
    rig_fail_times(r, rig_spawn(r, p, "c", (belay_props){.wrapper = &wrapper}), "db", 1);

    const belay_step *step = rig_history(r)->incidents->steps;
    assert_step(step, "/p/c", 0, "db", BELAY_ESCALATE);
    assert_true(step->wrapper && !step->decider);
    assert_step(step->next, "/p", -1, "", BELAY_ESCALATE);
    assert_true(step->next->decider && !step->next->wrapper);
}

static void a_very_long_way_keeps_its_ends_and_counts_the_rest(void **state)
{
    rig *r = *state;
    belay_strategy strategy = {.decide = escalate};
    belay_ref actor = RIG_TOP;
    for (int depth = 0; depth < 20; depth++)
        actor = rig_spawn(r, actor, "x", (belay_props){.strategy = &strategy});
    rig_fail_times(r, actor, "db", 1);

    const belay_incident *incident = rig_history(r)->incidents;
    const belay_step *last = incident->steps;
    while (last->next)
        last = last->next;
    assert_string_equal(last->path, "/");
    assert_int_equal(incident->steps_omitted, 8);
    assert_int_equal(rig_counters(r).decisions[BELAY_ESCALATE], 19);
}

static void failures_are_grouped_by_actor_kind_and_line(void **state)
{
    rig *r = *state;
    belay_ref a = rig_spawn(r, RIG_TOP, "a", RIG_PLAIN), b = rig_spawn(r, RIG_TOP, "b", RIG_PLAIN);
    uint64_t began_ns = belay_now_ns(r->ctx);
    rig_fail(r, a, "db", 1, "one");
    rig_fail(r, a, "db", 2, "another line");
    rig_fail(r, a, "io", 1, "another kind");
    rig_fail(r, b, "db", 1, "another actor");
    rig_wait(r, 5000);
    rig_fail(r, a, "db", 1, "another text");

    const belay_group *group = rig_history(r)->groups;
    size_t groups = count_groups(group);
    assert_int_equal(groups, 4);
    assert_string_equal(group->path, "/a");
    assert_string_equal(group->kind, "db");
    assert_string_equal(group->file, "puppet.c");
    assert_int_equal(group->line, 1);
    assert_int_equal(group->count, 2);
    assert_int_equal(group->first_ns, began_ns);
    assert_int_equal(group->last_ns, began_ns + 5000000000);
    assert_ptr_equal(r->history->incidents->group, group);
}

static void a_group_spans_respawns_and_siblings_without_names(void **state)
{
    rig *r = *state;
    belay_ref p = rig_spawn(r, RIG_TOP, "p$1", RIG_PLAIN);
    for (int i = 0; i < 200; i++)
        rig_fail_times(r, rig_spawn(r, rig_spawn_many(r, p, 1), "c", RIG_PLAIN), "kill", 1);

    const belay_group *group = rig_history(r)->groups;
    assert_null(group->next);
    assert_string_equal(group->path, "/p$1/$*/c");
    assert_int_equal(group->count, 200);
    assert_string_not_equal(r->history->incidents->path, r->history->incidents->next->path);
}

static void a_loop_pushes_out_no_escalation_nor_its_own_beginning(void **state)
{
    rig *r = *state;
    belay_rule rules[] = {
        {.decision = BELAY_RESTART, .max_restarts = 1, .when_spent = BELAY_REPLACE, .args = ""}};
    belay_strategy strategy = {BELAY_RULES(rules)};
    belay_ref p = rig_spawn(r, RIG_TOP, "p", (belay_props){.strategy = &strategy});
    rig_fail_times(r, rig_spawn(r, p, "c", RIG_PLAIN), "db", 2);
    rig_tell(r, p, BELAY_POISON);
    belay_ref c = rig_spawn(r, rig_spawn(r, RIG_TOP, "p", RIG_PLAIN), "c", RIG_PLAIN);
    rig_fail_times(r, rig_spawn(r, RIG_TOP, "rare", RIG_PLAIN), "io", 1);
    rig_fail_times(r, c, "db", 1000);

    static const uint64_t ids[] = {1003, 1002, 1001, 1000, 999, 998, 997, 996, 3, 2, 1};
    const belay_incident *incident = rig_history(r)->incidents;
    for (size_t i = 0; i < sizeof ids / sizeof *ids; i++, incident = incident->next)
        assert_int_equal(incident->id, ids[i]);
    assert_null(incident);

    const belay_history *two;
    assert_ok(belay_inspect_history(r->system, 2, &two));
    assert_int_equal(two->incidents->next->id, 1002);
    assert_null(two->incidents->next->next);
    belay_inspect_free(two);
}

static void groups_and_tallies_are_bounded_and_lose_no_count(void **state)
{
    rig *r = *state;
    belay_ref steady = rig_spawn(r, RIG_TOP, "steady", RIG_PLAIN);
    for (int i = 0; i < 500; i++) {
        char name[16];
        snprintf(name, sizeof name, "n%d", i);
        rig_fail_times(r, steady, "db", 1);
        rig_fail_times(r, rig_spawn(r, RIG_TOP, name, RIG_PLAIN), name, 1);
    }
    const belay_history *history = rig_history(r);
    size_t groups = count_groups(history->groups);
    assert_int_equal(groups, 128);
    assert_string_equal(history->groups->path, "/n499");
    assert_int_equal(history->groups->next->count, 500);

    const belay_tally *lists[] = {history->kinds, history->actors};
    for (size_t i = 0; i < 2; i++) {
        const belay_tally *tally = lists[i];
        assert_int_equal(tally->failures, 500);
        for (int named = 1; named < 64; named++)
            assert_int_equal((tally = tally->next)->failures, 1);
        assert_null(tally->next->name);
        assert_int_equal(tally->next->failures, 500 - 63);
        assert_int_equal(tally->next->restarts, 500 - 63);
        assert_null(tally->next->next);
    }
}

static void counters_stay_when_actors_stop(void **state)
{
    rig *r = *state;
    belay_ref a = rig_spawn(r, RIG_TOP, "a", (belay_props){.mailbox_max_bytes = 1000});
    static const char large[2000];
    assert_int_equal(belay_send(r->ctx, a, RIG_NOTHING, large, sizeof large), BELAY_EFULL);
    rig_fail_times(r, a, "db", 3);
    rig_tell(r, a, BELAY_POISON);
    rig_tell(r, a, RIG_NOTHING);
    rig_tell(r, a, RIG_NOTHING);

    belay_counters counters = rig_counters(r);
    assert_int_equal(counters.restarts, 3);
    assert_int_equal(counters.refusals, 1);
    assert_int_equal(counters.dead_letters, 2);
    assert_int_equal(rig_history(r)->actors->restarts, 3);
}

static void a_failure_is_counted_whichever_allocation_fails(void **state)
{
    rig *r = *state;
    belay_ref a = rig_spawn(r, RIG_TOP, "a", RIG_PLAIN);
    for (long granted = 0; granted < 8; granted++) {
        assert_ok(belay_send(r->ctx, a, BELAY_KILL, NULL, 0));
        r->allocations_left = granted;
        rig_settle(r);
        r->allocations_left = -1;
        rig_tell(r, a, BELAY_POISON);
        a = rig_spawn(r, RIG_TOP, "a", RIG_PLAIN);

        uint64_t sum = 0;
        for (const belay_tally *tally = rig_history(r)->kinds; tally; tally = tally->next)
            sum += tally->failures;
        assert_int_equal(sum, granted + 1);
    }
}

static void a_failure_that_ends_the_system_is_kept(void **state)
{
    (void)state;
    belay_strategy strategy = {.decide = escalate};
    belay_config config = {.seed = 1, .strategy = &strategy, .log_level = BELAY_SILENT};
    rig r = {0};
    assert_ok(belay_system_create(&config, &r.system));
    assert_ok(belay_ctx_open(r.system, &r.ctx));
    rig_fail_times(&r, rig_spawn(&r, RIG_TOP, "a", RIG_PLAIN), "db", 1);
    assert_int_equal(belay_system_wait(r.system, RIG_PATIENCE_MS), BELAY_EFAILED);

    const belay_incident *incident = rig_history(&r)->incidents;
    belay_system_destroy(r.system);
    assert_step(incident->steps, "/", -1, "", BELAY_ESCALATE);
    assert_true(strlen(incident->ending) > 0);
    belay_inspect_free(r.history);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(an_escalation_lists_each_supervisor_with_its_rule),
        THREADED(an_escalation_lists_each_supervisor_with_its_rule),
        SEEDED(wrappers_and_deciders_are_told_apart_from_rules),
        SEEDED(a_very_long_way_keeps_its_ends_and_counts_the_rest),
        SEEDED(failures_are_grouped_by_actor_kind_and_line),
        SEEDED(a_group_spans_respawns_and_siblings_without_names),
        SEEDED(a_loop_pushes_out_no_escalation_nor_its_own_beginning),
        SEEDED(groups_and_tallies_are_bounded_and_lose_no_count),
        SEEDED(counters_stay_when_actors_stop),
        SEEDED(a_failure_is_counted_whichever_allocation_fails),
        cmocka_unit_test(a_failure_that_ends_the_system_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
