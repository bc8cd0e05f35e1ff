#include "rules/policy.h"

#include "rules/failure.h"

enum { CAP_PER_MIN = 100, START_LOOP_MIN_MS = 10, START_LOOP_MAX_MS = 5000 };

static const belay_rule default_rules[] = {
    {.kind = "start", .decision = BELAY_STOP},
    {.kind = "kill", .decision = BELAY_STOP},
    {.decision = BELAY_RESTART},
};
const belay_strategy belay__default_strategy = {BELAY_RULES(default_rules)};

const char *belay_decision_name(belay_decision decision)
{
    static const char *const names[] = {"undecided", "resume",   "restart",
                                        "stop",      "escalate", "replace"};
    return (size_t)decision < sizeof names / sizeof *names ? names[decision] : "invalid";
}

int belay__policy_match(const belay_strategy *strategy, const belay_failure *failure)
{
    for (size_t i = 0; i < strategy->rule_count; i++) {
        const char *kind = strategy->rules[i].kind;
        if (!kind || belay_failure_is(failure, kind))
            return (int)i;
    }
    return -1;
}

static bool has_own_budget(const belay_rule *rule)
{
    return rule->max_restarts || rule->give_up_ms;
}

static uint32_t restarts_max(const belay__facts *facts)
{
    return has_own_budget(facts->rule) ? facts->rule->max_restarts : facts->strategy->max_restarts;
}

static uint64_t window_ns(const belay__facts *facts)
{
    const belay_rule *rule = facts->rule;
    return belay__ms_to_ns(has_own_budget(rule) ? rule->within_ms : facts->strategy->within_ms);
}

static belay__window *window_of(const belay__facts *facts, belay__record *record)
{
    bool own = has_own_budget(facts->rule) && facts->window < record->window_count;
    return own ? &record->windows[facts->window] : &record->shared;
}

static uint64_t cap_ns(const belay_rule *rule)
{
    if (rule->backoff_max_ms)
        return belay__ms_to_ns(rule->backoff_max_ms);
    uint64_t min_ns = belay__ms_to_ns(rule->backoff_min_ms);
    return min_ns > BELAY__NEVER / CAP_PER_MIN ? BELAY__NEVER : min_ns * CAP_PER_MIN;
}

bool belay__policy_is_limited(const belay__facts *facts)
{
    return restarts_max(facts) != 0;
}

bool belay__policy_needs_record(const belay__facts *facts)
{
    return belay__policy_is_limited(facts) || facts->rule->backoff_min_ms ||
           facts->rule->give_up_ms || facts->at_start;
}

/* A failed start or retry shows that the actor never recovered, however long it took to fail. */
static bool streak_goes_on(const belay__facts *facts, const belay__record *record)
{
    if (record->streak == 0)
        return false;
    if (facts->at_start || facts->attempts > 1)
        return true;
    uint64_t calm_ns = cap_ns(facts->rule);
    if (calm_ns < window_ns(facts))
        calm_ns = window_ns(facts);
    if (calm_ns == 0)
        calm_ns = belay__ms_to_ns(START_LOOP_MAX_MS);
    return facts->now_ns < belay__later(record->restarted_ns, calm_ns);
}

static bool charge(const belay__facts *facts, belay__record *record, bool may_expire)
{
    uint32_t max = restarts_max(facts);
    if (max == 0 || max == BELAY_NO_RESTARTS)
        return max == 0;
    belay__window *window = window_of(facts, record);
    uint64_t length_ns = window_ns(facts);
    bool expired = may_expire && length_ns && facts->now_ns - window->opened_ns >= length_ns;
    if (window->restarts == 0 || expired)
        *window = (belay__window){.opened_ns = facts->now_ns};
    if (window->restarts >= max)
        return false;
    window->restarts++;
    return true;
}

bool belay__policy_charge(const belay__facts *facts, belay__record *record)
{
    return charge(facts, record, true);
}

static uint64_t backoff_ns(uint64_t min_ns, uint64_t max_ns, uint32_t step, uint64_t chance)
{
    uint64_t delay_ns = step >= 64 || min_ns > max_ns >> step ? max_ns : min_ns << step;
    uint64_t jitter_ns = chance % (delay_ns / 4 + 1);
    if (belay__later(delay_ns, jitter_ns) <= max_ns)
        return belay__later(delay_ns, jitter_ns);
    /* At the cap jitter goes downwards, so that actors which failed together still spread out. */
    return max_ns - jitter_ns < min_ns ? min_ns : max_ns - jitter_ns;
}

static uint64_t delay_ns(const belay__facts *facts, const belay__record *record)
{
    const belay_rule *rule = facts->rule;
    if (rule->backoff_min_ms)
        return backoff_ns(belay__ms_to_ns(rule->backoff_min_ms), cap_ns(rule), record->streak,
                          facts->chance);
    if (record->failed_starts > BELAY__FREE_STARTS)
        return backoff_ns(belay__ms_to_ns(START_LOOP_MIN_MS), belay__ms_to_ns(START_LOOP_MAX_MS),
                          record->failed_starts - BELAY__FREE_STARTS - 1, facts->chance);
    return 0;
}

static bool retries(const belay__facts *facts)
{
    return facts->attempts > 0 && facts->attempts <= facts->rule->retries;
}

belay__verdict belay__policy_spent(const belay__facts *facts)
{
    belay_decision decision = facts->rule->when_spent ? facts->rule->when_spent : BELAY_STOP;
    return (belay__verdict){.decision = (uint8_t)decision,
                            .spent = true,
                            .retry = decision == BELAY_REPLACE && retries(facts)};
}

static belay__verdict judge_restart(const belay__facts *facts, belay__record *record,
                                    belay__verdict verdict)
{
    const belay_rule *rule = facts->rule;
    if (facts->temporary)
        return (belay__verdict){.decision = BELAY_STOP, .alone = true};
    if (!streak_goes_on(facts, record)) {
        record->streak = 0;
        record->streak_began_ns = facts->now_ns;
    }
    bool too_long = rule->give_up_ms &&
                    facts->now_ns - record->streak_began_ns >= belay__ms_to_ns(rule->give_up_ms);
    if (too_long || !charge(facts, record, !rule->backoff_min_ms || record->streak == 0))
        return belay__policy_spent(facts);

    if (belay__policy_is_limited(facts))
        verdict.budget_left = restarts_max(facts) - window_of(facts, record)->restarts;
    verdict.delay_ns = delay_ns(facts, record);
    record->restarted_ns = belay__later(facts->now_ns, verdict.delay_ns);
    record->streak += record->streak < UINT32_MAX;
    record->restarts++;
    return verdict;
}

belay__verdict belay__policy_judge(const belay__facts *facts, belay__record *record)
{
    belay__verdict verdict = {.decision = (uint8_t)facts->rule->decision,
                              .budget_left = BELAY__UNLIMITED};
    record->failures++;
    record->failed_starts = facts->at_start ? record->failed_starts + 1 : 0;
    switch (facts->rule->decision) {
    case BELAY_RESUME:
        verdict.alone = true;
        verdict.retry = retries(facts);
        if (facts->state_lost) {
            verdict.decision = BELAY_RESTART;
            return judge_restart(facts, record, verdict);
        }
        if (record->failed_starts > BELAY__FREE_STARTS)
            return (belay__verdict){.decision = BELAY_STOP, .spent = true, .alone = true};
        return verdict;
    case BELAY_RESTART:
    case BELAY_REPLACE:
        verdict.retry = retries(facts);
        return judge_restart(facts, record, verdict);
    case BELAY_UNDECIDED:
        verdict.decision = BELAY_ESCALATE;
        return verdict;
    case BELAY_STOP:
    case BELAY_ESCALATE:
        break;
    }
    return verdict;
}

void belay__record_renew(belay__record *record)
{
    /* Failed starts still count, or replacements that all fail to start would spin. */
    record->streak = 0;
    record->shared = (belay__window){0};
    memset(record->windows, 0, record->window_count * sizeof *record->windows);
}

const char *belay__rule_fault(const belay_rule *rule)
{
    bool replaces = rule->decision == BELAY_REPLACE || rule->when_spent == BELAY_REPLACE;
    bool restarts = rule->decision == BELAY_RESTART || rule->decision == BELAY_REPLACE;
    if (rule->kind && !belay__kind_is_valid(rule->kind))
        return "kind: not a dotted name of up to 63 bytes (NULL matches everything)";
    if (rule->decision < BELAY_RESUME || rule->decision > BELAY_REPLACE)
        return "decision: not set to a decision";
    if (rule->when_spent && (rule->when_spent < BELAY_STOP || rule->when_spent > BELAY_REPLACE))
        return "when_spent: must be BELAY_STOP, BELAY_ESCALATE or BELAY_REPLACE";
    if (rule->within_ms && !has_own_budget(rule))
        return "within_ms: needs max_restarts or give_up_ms";
    if (rule->backoff_max_ms &&
        (!rule->backoff_min_ms || rule->backoff_min_ms > rule->backoff_max_ms))
        return "backoff_min_ms: must be from 1 to backoff_max_ms";
    if (rule->backoff_min_ms && !restarts)
        return "backoff_min_ms: only a restart or a replacement can back off";
    if (rule->retries && !restarts && rule->decision != BELAY_RESUME)
        return "retries: the decision leaves nobody to retry";
    if (replaces && !rule->props && !rule->args)
        return "props: a replacement needs props or args";
    if (!replaces && (rule->props || rule->args))
        return "props: only BELAY_REPLACE takes props or args";
    if ((rule->args_size && !rule->args) || rule->args_size > BELAY_SIZE_MAX)
        return "args_size: needs args, and may not exceed BELAY_SIZE_MAX";
    return NULL;
}
