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
            assert_true(belay__policy_charge(&all[i], &child.record, 0));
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

#define SECONDS (1000 * MS)
#define MONTH (UINT64_C(30) * 86400 * SECONDS)

static void decide_nothing(belay_ctx *ctx, void *state, const belay_case *c, belay_rule *rule)
{
    (void)ctx, (void)state, (void)c, (void)rule;
}

TEST(one_rules_failures_are_no_part_of_anothers_run)
{
    static const belay_strategy decider = {.decide = decide_nothing};
    belay_rule outage = {.decision = BELAY_RESTART, .backoff_min_ms = 1000, .give_up_ms = 60000};
    belay_rule input = {.decision = BELAY_RESTART, .max_restarts = 10, .within_ms = 60000};
    for (size_t by_decider = 0; by_decider < 2; by_decider++) {
        const belay_strategy *strategy = by_decider ? &decider : NULL;
        forget();
        JUDGE(.strategy = strategy, .rule = &outage);
        for (uint64_t i = 1; i <= 12; i++)
            assert_false(JUDGE(.strategy = strategy, .rule = &input, .window = !by_decider,
                               .now_ns = i * 30 * SECONDS)
                             .spent);
        belay__verdict verdict = JUDGE(.strategy = strategy, .rule = &outage, .window = 0,
                                       .now_ns = 361 * SECONDS, .at_start = true);
        assert_false(verdict.spent);
        assert_int_equal(verdict.delay_ns, 1 * SECONDS);
    }
}

TEST(a_window_counts_only_the_time_up)
{
    belay_rule rule = {.decision = BELAY_RESTART, .max_restarts = 1, .within_ms = 10};
    const belay__facts within[] = {{.now_ns = 900 * MS, .at_start = true},
                                   {.now_ns = 900 * MS, .attempts = 2},
                                   {.now_ns = 900 * MS, .started_ns = 891 * MS}};
    const belay__facts past[] = {{.now_ns = 10 * MS},
                                 {.now_ns = 900 * MS, .started_ns = 890 * MS},
                                 {.now_ns = 900 * MS, .ended_ns = 10 * MS, .at_start = true}};
    for (size_t i = 0; i < COUNT(within) + COUNT(past); i++) {
        belay__facts facts = i < COUNT(within) ? within[i] : past[i - COUNT(within)];
        facts.rule = &rule;
        forget();
        JUDGE(.rule = &rule);
        assert_int_equal(judge(facts).spent, i < COUNT(within));
    }
}

TEST(a_count_with_backoff_ends_with_its_run)
{
    belay_strategy strategy = {.max_restarts = 3};
    belay_rule own = {.decision = BELAY_RESTART, .backoff_min_ms = 10, .max_restarts = 3};
    belay_rule sharing = {.decision = BELAY_RESTART, .backoff_min_ms = 10};
    belay_rule plain = {.decision = BELAY_RESTART};
    forget();
    for (uint64_t month = 0; month < 12; month++) {
        for (uint32_t left = 3; left-- > 0;) {
            assert_int_equal(
                JUDGE(.strategy = &strategy, .rule = &own, .window = 0, .now_ns = month * MONTH)
                    .budget_left,
                left);
            assert_int_equal(
                JUDGE(.strategy = &strategy, .rule = &sharing, .window = 1, .now_ns = month * MONTH)
                    .budget_left,
                left);
        }
        assert_true(
            JUDGE(.strategy = &strategy, .rule = &own, .window = 0, .now_ns = month * MONTH).spent);
        assert_true(
            JUDGE(.strategy = &strategy, .rule = &plain, .window = 0, .now_ns = month * MONTH)
                .spent);
    }
    assert_int_equal(
        JUDGE(.strategy = &strategy, .rule = &plain, .window = 0, .now_ns = 12 * MONTH).budget_left,
        2);
    assert_int_equal(
        JUDGE(.strategy = &strategy, .rule = &sharing, .window = 1, .now_ns = 13 * MONTH)
            .budget_left,
        1);
}

static belay_decision by_default(belay_failure failure)
{
    failure.at_start = true;
    int rule = belay__policy_match(&belay__default_strategy, &failure);
    return belay__default_strategy.rules[rule].decision;
}

TEST(by_default_only_the_runtimes_failed_starts_are_tried_again)
{
    const belay_failure outages[] = {{.kind = "node.lost", .state_lost = true},
                                     {.kind = "crash.spawn", .state_lost = true},
                                     {.kind = "memory"}};
    const belay_failure others[] = {{.kind = "node.lost", .file = "user.c"},
                                    {.kind = "crash.segv", .state_lost = true},
                                    {.kind = "memory", .state_lost = true}};
    for (size_t i = 0; i < COUNT(outages); i++) {
        assert_int_equal(by_default(outages[i]), BELAY_RESTART);
        assert_int_equal(by_default(others[i]), BELAY_STOP);
    }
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
        {"log_level", {.decision = BELAY_RESTART, .log_level = BELAY_SILENT + 1}},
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
