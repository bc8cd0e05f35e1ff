/* From a failure to a verdict: kinds, rules, budgets and backoff. */
#include "rules/policy.h"
#include "support/suite.h"

#define MS BELAY__NS_PER_MS

static const belay_strategy unlimited;

static union {
    belay__record record;
    char room[sizeof(belay__record) + 2 * sizeof(belay__window)];
} child;

static void forget(void)
{
    memset(&child, 0, sizeof child);
    child.record.window_count = 2;
}

static belay__verdict judge(belay__facts facts)
{
    facts.strategy = facts.strategy ? facts.strategy : &unlimited;
    return belay__policy_judge(&facts, &child.record);
}

#define JUDGE(...) judge((belay__facts){__VA_ARGS__})

TEST(a_kind_matches_itself_and_those_below_it)
{
    belay_failure failure = {.kind = "db.connection"};
    assert_true(belay_failure_is(&failure, "db") && belay_failure_is(&failure, "db.connection"));
    static const char *const others[] = {"d",     "db.", "db.conn", "db.connection.x",
                                         "start", "",    NULL};
    for (size_t i = 0; i < COUNT(others); i++)
        assert_false(belay_failure_is(&failure, others[i]));
    failure.at_start = true;
    assert_true(belay_failure_is(&failure, "start") && belay_failure_is(&failure, "db"));
    assert_false(belay_failure_is(NULL, "db"));
}

TEST(the_first_rule_that_matches_is_chosen)
{
    static const belay_rule rules[] = {{.kind = "db.lock"}, {.kind = "db"}, {.kind = "db.x"}};
    belay_strategy strategy = {BELAY_RULES(rules)};
    assert_int_equal(belay__policy_match(&strategy, &(belay_failure){.kind = "db.lock"}), 0);
    assert_int_equal(belay__policy_match(&strategy, &(belay_failure){.kind = "db.x"}), 1);
    assert_int_equal(belay__policy_match(&strategy, &(belay_failure){.kind = "parse"}), -1);
}

static void check_verdict(const belay_rule *rule, belay__facts facts)
{
    bool lost = rule->decision == BELAY_RESUME && facts.state_lost;
    bool restarts = lost || rule->decision == BELAY_RESTART || rule->decision == BELAY_REPLACE;
    bool spent = restarts && !facts.temporary && rule->max_restarts == BELAY_NO_RESTARTS;
    belay_decision expected = restarts && facts.temporary ? BELAY_STOP
                              : spent && rule->when_spent ? rule->when_spent
                              : spent                     ? BELAY_STOP
                              : lost                      ? BELAY_RESTART
                              : rule->decision            ? rule->decision
                                                          : BELAY_ESCALATE;
    bool goes_on = expected != BELAY_STOP && expected != BELAY_ESCALATE;

    forget();
    facts.rule = rule;
    belay__verdict verdict = judge(facts);
    assert_int_equal(verdict.decision, expected);
    assert_int_equal(verdict.spent, spent);
    assert_int_equal(verdict.retry, goes_on && facts.attempts == 1);
    assert_int_equal(verdict.delay_ns, 0);
    if (!spent)
        assert_int_equal(verdict.alone,
                         rule->decision == BELAY_RESUME || (restarts && facts.temporary));
    assert_int_equal(child.record.failures, 1);
    assert_int_equal(child.record.restarts, restarts && goes_on && !spent);
}

TEST(every_decision_has_its_verdict_under_all_facts)
{
    static const belay_decision endings[] = {0, BELAY_STOP, BELAY_ESCALATE, BELAY_REPLACE};
    for (belay_decision decision = BELAY_UNDECIDED; decision <= BELAY_REPLACE; decision++) {
        for (unsigned bits = 0; bits < 3 << 6; bits++) {
            belay_rule rule = {.decision = decision,
                               .when_spent = endings[bits & 3],
                               .max_restarts = bits & 4 ? BELAY_NO_RESTARTS : 0,
                               .retries = 1};
            check_verdict(&rule, (belay__facts){.temporary = bits & 8,
                                                .state_lost = bits & 16,
                                                .at_start = bits & 32,
                                                .attempts = bits >> 6});
        }
    }
}

TEST(a_window_is_fixed_from_its_first_restart)
{
    belay_rule rule = {.decision = BELAY_RESTART, .max_restarts = 2, .within_ms = 10};
    forget();
    assert_int_equal(JUDGE(.rule = &rule, .now_ns = 100 * MS).budget_left, 1);
    assert_int_equal(JUDGE(.rule = &rule, .now_ns = 109 * MS).budget_left, 0);
    assert_true(JUDGE(.rule = &rule, .now_ns = 110 * MS - 1).spent);
    assert_int_equal(JUDGE(.rule = &rule, .now_ns = 110 * MS).budget_left, 1);
}

TEST(rules_have_separate_budgets_until_the_record_is_renewed)
{
    belay_rule own = {.decision = BELAY_RESTART, .max_restarts = 1};
    belay_rule sharing = {.decision = BELAY_RESTART};
    belay_strategy strategy = {.max_restarts = 1};
    belay__facts all[] = {{.strategy = &strategy, .rule = &own, .window = 0},
                          {.strategy = &strategy, .rule = &own, .window = 1},
                          {.strategy = &strategy, .rule = &sharing, .window = 0}};
    forget();
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < COUNT(all); i++) {
            assert_true(belay__policy_needs_record(&all[i]));
            assert_true(belay__policy_charge(&all[i], &child.record));
            assert_true(judge(all[i]).spent);
        }
        belay__record_renew(&child.record);
    }
    assert_false(
        belay__policy_needs_record(&(belay__facts){.strategy = &unlimited, .rule = &sharing}));
}

static void check_backoff(uint64_t min_ms, uint64_t max_ms, uint64_t *random)
{
    belay_rule rule = {
        .decision = BELAY_RESTART, .backoff_min_ms = min_ms, .backoff_max_ms = max_ms};
    uint64_t base_ns = belay__ms_to_ns(min_ms);
    uint64_t cap_ns = belay__ms_to_ns(max_ms ? max_ms : 100 * min_ms);
    forget();
    for (int step = 0; step < 100; step++) {
        uint64_t delay_ns = JUDGE(.rule = &rule, .chance = belay__random(random)).delay_ns;
        uint64_t most_ns = belay__later(base_ns, base_ns / 4);
        assert_in_range(delay_ns, belay__ms_to_ns(min_ms), cap_ns);
        assert_in_range(delay_ns, most_ns <= cap_ns ? base_ns : cap_ns - base_ns / 4, most_ns);
        base_ns = base_ns > cap_ns / 2 ? cap_ns : 2 * base_ns;
    }
}

TEST(backoff_stays_within_its_bounds_and_never_overflows)
{
    uint64_t random = 1;
    for (uint64_t min_ms = 1; min_ms < UINT64_MAX / 400; min_ms *= 3) {
        check_backoff(min_ms, 0, &random);
        check_backoff(min_ms, min_ms, &random);
        check_backoff(min_ms, 7 * min_ms, &random);
        check_backoff(min_ms, BELAY_FOREVER, &random);
    }
}

TEST(a_run_ends_after_the_longer_of_the_cap_and_the_window)
{
    belay_rule rule = {.decision = BELAY_RESTART,
                       .backoff_min_ms = 10,
                       .backoff_max_ms = 100,
                       .max_restarts = 9,
                       .within_ms = 500};
    forget();
    assert_int_equal(JUDGE(.rule = &rule).delay_ns, 10 * MS);
    assert_int_equal(JUDGE(.rule = &rule, .now_ns = 509 * MS).delay_ns, 20 * MS);
    assert_int_equal(JUDGE(.rule = &rule, .now_ns = 1029 * MS).delay_ns, 10 * MS);
}

TEST(a_failed_start_or_retry_continues_the_run_however_long_it_took)
{
    belay_rule rule = {.decision = BELAY_RESTART, .backoff_min_ms = 10, .give_up_ms = 30000};
    forget();
    JUDGE(.rule = &rule);
    assert_int_equal(JUDGE(.rule = &rule, .now_ns = 10000 * MS, .at_start = true).delay_ns,
                     20 * MS);
    assert_int_equal(JUDGE(.rule = &rule, .now_ns = 20000 * MS, .attempts = 2).delay_ns, 40 * MS);
    assert_true(JUDGE(.rule = &rule, .now_ns = 30000 * MS, .at_start = true).spent);
}

TEST(only_failed_starts_in_a_row_count_against_resume)
{
    belay_rule rule = {.decision = BELAY_RESUME};
    forget();
    for (int i = 0; i < 2 * BELAY__FREE_STARTS + 1; i++)
        assert_false(JUDGE(.rule = &rule, .at_start = i != BELAY__FREE_STARTS).spent);
    assert_int_equal(JUDGE(.rule = &rule, .at_start = true).decision, BELAY_STOP);
}

TEST(a_faulty_rule_is_told_by_its_field)
{
    static const struct {
        const char *field;
        belay_rule rule;
    } cases[] = {
        {"kind", {.kind = "", .decision = BELAY_STOP}},
        {"kind", {.kind = "db.*", .decision = BELAY_STOP}},
        {"kind", {.kind = ".db", .decision = BELAY_STOP}},
        {"kind", {.kind = "db.", .decision = BELAY_STOP}},
        {"kind", {.kind = "a..b", .decision = BELAY_STOP}},
        {"decision", {.kind = "db"}},
        {"decision", {.decision = BELAY_REPLACE + 1}},
        {"when_spent", {.decision = BELAY_RESTART, .when_spent = BELAY_RESUME}},
        {"within_ms", {.decision = BELAY_RESTART, .within_ms = 1}},
        {"backoff_min_ms", {.decision = BELAY_RESTART, .backoff_max_ms = 1}},
        {"backoff_min_ms", {.decision = BELAY_RESTART, .backoff_min_ms = 2, .backoff_max_ms = 1}},
        {"backoff_min_ms", {.decision = BELAY_RESUME, .backoff_min_ms = 1}},
        {"retries", {.decision = BELAY_STOP, .retries = 1}},
        {"props", {.decision = BELAY_REPLACE}},
        {"props", {.decision = BELAY_RESTART, .args = ""}},
        {"args_size", {.decision = BELAY_RESTART, .args_size = 1}},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *fault = belay__rule_fault(&cases[i].rule);
        assert_non_null(fault);
        assert_memory_equal(fault, cases[i].field, strlen(cases[i].field));
    }
}
