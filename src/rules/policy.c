#include "rules/policy.h"

#include "base/map.h"
#include "rules/failure.h"

enum { CAP_PER_MIN = 100, START_LOOP_MIN_MS = 10, START_LOOP_MAX_MS = 5000 };

/* No kind tells an outage from the user's own failure, so belay__policy_match picks its rule. */
enum { OUTAGE_RULE = 3 };
static const belay_rule default_rules[] = {
    {.kind = "start", .decision = BELAY_STOP},
    {.kind = "kill", .decision = BELAY_STOP},
    {.decision = BELAY_RESTART},
    [OUTAGE_RULE] = {.kind = "start",
                     .decision = BELAY_RESTART,
                     .backoff_min_ms = 100,
                     .backoff_max_ms = 5000},
};
const belay_strategy belay__default_strategy = {BELAY_RULES(default_rules)};

const char *belay_decision_name(belay_decision decision)
{
    static const char *const names[] = {"undecided", "resume",   "restart",
                                        "stop",      "escalate", "replace"};
    return (size_t)decision < sizeof names / sizeof *names ? names[decision] : "invalid";
}

/* Whether a start failed for want of something that the runtime provides and that may come back: a
 * node, a process, a thread for a pool's worker, or memory. Only the user's failures name a file.
 * A process that is lost with kind "memory" went past its limit, which is the start's own doing. */
static bool is_outage(const belay_failure *failure)
{
    if (!failure->at_start || failure->file[0])
        return false;
    return belay_failure_is(failure, "node.lost") || belay_failure_is(failure, "crash.spawn") ||
           belay_failure_is(failure, "crash.killed") || strcmp(failure->kind, "start") == 0 ||
           (belay_failure_is(failure, "memory") && !failure->state_lost);
}

int belay__policy_match(const belay_strategy *strategy, const belay_failure *failure)
{
    if (strategy == &belay__default_strategy && is_outage(failure))
        return OUTAGE_RULE;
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

/* A decider's rules have no index, so those with the same limits count as one rule. The length of
 * the backoff is left out, because a decider may work it out anew each time. */
static belay__window *window_of_decider(const belay_rule *rule, belay__record *record)
{
    const uint64_t fields[] = {rule->max_restarts, rule->within_ms, rule->give_up_ms,
                               rule->backoff_min_ms != 0};
    uint32_t limits = (uint32_t)belay__hash(0, fields, sizeof fields) | 1;
    belay__window *window = record->windows, *last = window + record->window_count - 1;
    while (window < last && window->limits && window->limits != limits)
        window++;
    window->limits = limits;
    return window;
}

static belay__window *window_of(const belay__facts *facts, belay__record *record)
{
    const belay_rule *rule = facts->rule;
    if (!(has_own_budget(rule) || rule->backoff_min_ms) || facts->window >= record->window_count)
        return &record->shared;
    return facts->strategy->decide ? window_of_decider(rule, record)
                                   : &record->windows[facts->window];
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

/* Adds the time from `from_ns` to `until_ns`, as far as it is not counted yet, to the time up. */
static void count_time_up(belay__record *record, uint64_t from_ns, uint64_t until_ns)
{
    from_ns = from_ns > record->counted_until_ns ? from_ns : record->counted_until_ns;
    if (until_ns > from_ns)
        record->up_ns += until_ns - from_ns;
}

/* When the run of failures will end, if the child stays up from now on. */
static uint64_t streak_end_up_ns(const belay__facts *facts, const belay__record *record)
{
    uint64_t calm_ns = cap_ns(facts->rule), length_ns = window_ns(facts);
    uint64_t own_length_ns = belay__ms_to_ns(facts->rule->within_ms);
    calm_ns = calm_ns > length_ns ? calm_ns : length_ns;
    calm_ns = calm_ns > own_length_ns ? calm_ns : own_length_ns;
    return belay__later(record->up_ns, calm_ns ? calm_ns : belay__ms_to_ns(START_LOOP_MAX_MS));
}

/* Returns the rule's window, with a new run of failures if the last one has ended. */
static belay__window *enter_streak(const belay__facts *facts, belay__record *record)
{
    belay__window *window = window_of(facts, record);
    if (window->streak && record->up_ns < window->streak_ends_up_ns)
        return window;
    window->streak = window->borrowed = 0;
    window->streak_began_ns = facts->now_ns;
    if (facts->rule->backoff_min_ms && window != &record->shared)
        window->restarts = 0;
    return window;
}

static void extend_streak(const belay__facts *facts, belay__record *record, belay__window *window,
                          uint64_t delay_ns)
{
    window->streak += window->streak < UINT32_MAX;
    window->streak_ends_up_ns = streak_end_up_ns(facts, record);
    record->counted_until_ns = belay__later(facts->now_ns, delay_ns);
}

static uint64_t borrowed_restarts(const belay__record *record)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < record->window_count; i++)
        if (record->up_ns < record->windows[i].streak_ends_up_ns)
            sum += record->windows[i].borrowed;
    return sum;
}

/* Takes one restart from the budget, and says how many are left. False if there was none. */
static bool charge(const belay__facts *facts, belay__record *record, belay__window *window,
                   uint32_t *left)
{
    uint32_t max = restarts_max(facts);
    if (max == 0 || max == BELAY_NO_RESTARTS)
        return max == 0;
    bool is_own = has_own_budget(facts->rule);
    belay__window *budget = is_own ? window : &record->shared;
    uint64_t length_ns = window_ns(facts);
    if (!budget->restarts || (length_ns && record->up_ns - budget->opened_up_ns >= length_ns)) {
        budget->opened_up_ns = record->up_ns;
        budget->restarts = 0;
    }
    uint64_t used = budget->restarts + (is_own ? 0 : borrowed_restarts(record));
    if (used >= max)
        return false;
    if (budget != window && !length_ns)
        window->borrowed++;
    else
        budget->restarts++;
    *left = (uint32_t)(max - used - 1);
    return true;
}

bool belay__policy_charge(const belay__facts *facts, belay__record *record, uint64_t delay_ns)
{
    uint32_t left;
    count_time_up(record, 0, facts->now_ns);
    belay__window *window = enter_streak(facts, record);
    bool granted = charge(facts, record, window, &left);
    extend_streak(facts, record, window, delay_ns);
    return granted;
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

static uint64_t delay_for(const belay__facts *facts, const belay__record *record, uint32_t streak)
{
    const belay_rule *rule = facts->rule;
    if (rule->backoff_min_ms)
        return backoff_ns(belay__ms_to_ns(rule->backoff_min_ms), cap_ns(rule), streak,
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
    belay__window *window = enter_streak(facts, record);
    bool too_long = rule->give_up_ms &&
                    facts->now_ns - window->streak_began_ns >= belay__ms_to_ns(rule->give_up_ms);
    if (too_long || !charge(facts, record, window, &verdict.budget_left))
        return belay__policy_spent(facts);

    verdict.delay_ns = delay_for(facts, record, window->streak);
    extend_streak(facts, record, window, verdict.delay_ns);
    if (!record->streak || record->up_ns >= record->streak_ends_up_ns) {
        record->streak = 0;
        record->streak_began_ns = facts->now_ns;
    }
    record->streak += record->streak < UINT32_MAX;
    record->streak_ends_up_ns = window->streak_ends_up_ns;
    record->restarts++;
    return verdict;
}

belay__verdict belay__policy_judge(const belay__facts *facts, belay__record *record)
{
    belay__verdict verdict = {.decision = (uint8_t)facts->rule->decision,
                              .budget_left = BELAY__UNLIMITED};
    /* A failed start or retry shows that the child never recovered, however long it took. */
    bool recovered = !facts->at_start && facts->attempts <= 1;
    count_time_up(record, facts->started_ns, recovered ? facts->now_ns : facts->ended_ns);
    if (record->counted_until_ns < facts->now_ns)
        record->counted_until_ns = facts->now_ns;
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
    if (rule->log_level > BELAY_SILENT)
        return "log_level: is not a belay_level";
    return NULL;
}
