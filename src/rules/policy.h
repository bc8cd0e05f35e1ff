/* From a failure to a verdict: rules, budgets and backoff. Pure: time and chance are arguments. */
#ifndef BELAY_RULES_POLICY_H
#define BELAY_RULES_POLICY_H

#include "base/base.h"

/* After this many failed starts in a row, Resume gives up and Restart backs off by itself. */
#define BELAY__FREE_STARTS 32
#define BELAY__UNLIMITED UINT32_MAX

typedef struct belay__window {
    uint64_t opened_ns;
    uint32_t restarts;
} belay__window;

/* What a strategy remembers about one child. Zero is a clean record. */
typedef struct belay__record {
    uint32_t failures;
    uint32_t restarts;
    uint32_t failed_starts; /* in a row */
    uint32_t streak;
    uint64_t streak_began_ns;
    uint64_t restarted_ns; /* when the latest restart was due */
    belay__window shared;
    size_t window_count;
    belay__window windows[]; /* one per rule; one in all for a decider */
} belay__record;

typedef struct belay__facts {
    const belay_strategy *strategy;
    const belay_rule *rule;
    size_t window; /* index of the rule's own window */
    uint64_t now_ns;
    uint64_t chance;
    uint32_t attempts; /* at the failed message; 0 if there is none */
    bool at_start;
    bool state_lost;
    bool temporary;
} belay__facts;

/* Small enough to be returned in registers. */
typedef struct belay__verdict {
    uint8_t decision;
    bool spent; /* the decision follows from a spent budget */
    bool alone; /* it concerns the failed child only, whatever the scope */
    bool retry;
    uint32_t budget_left; /* or BELAY__UNLIMITED */
    uint64_t delay_ns;
} belay__verdict;

/* Stops on "start" and "kill", and restarts on all else. */
BELAY_API extern const belay_strategy belay__default_strategy;

/* The index of the first rule that matches, or -1. */
BELAY_API int belay__policy_match(const belay_strategy *strategy, const belay_failure *failure);

/* Whether the facts call for a budget, which every child in scope is charged against. */
bool belay__policy_is_limited(const belay__facts *facts);

/* Whether judging needs a record that lasts; if not, a clean one gives the same verdict. */
BELAY_API bool belay__policy_needs_record(const belay__facts *facts);

/* Judges a child's failure and updates its record. */
BELAY_API belay__verdict belay__policy_judge(const belay__facts *facts, belay__record *record);

/* Charges a sibling for a restart of its group. False if its budget is spent. */
bool belay__policy_charge(const belay__facts *facts, belay__record *record);

/* The verdict once a budget is spent. */
belay__verdict belay__policy_spent(const belay__facts *facts);

/* Gives a replaced child fresh budgets. */
void belay__record_renew(belay__record *record);

/* Says what is wrong with a rule, as "field: reason", or gives NULL. */
BELAY_API const char *belay__rule_fault(const belay_rule *rule);

#endif
