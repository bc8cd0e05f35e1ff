/* From a failure to a verdict: rules, budgets and backoff. Pure: time and chance are arguments. */
#ifndef BELAY_RULES_POLICY_H
#define BELAY_RULES_POLICY_H

#include "base/base.h"

/* After this many failed starts in a row, Resume gives up and Restart backs off by itself. */
#define BELAY__FREE_STARTS 32
#define BELAY__UNLIMITED UINT32_MAX

/* How many differently limited rules of one decider have a budget each. Further ones share. */
#define BELAY__DECIDER_WINDOWS 8

/* One rule's budget and run of failures. A field that ends in _up_ns is a reading of the record's
 * `up_ns`, so backoff and failed starts never bring it nearer. */
typedef struct belay__window {
    uint64_t opened_up_ns;
    uint32_t restarts; /* since it opened */
    uint32_t streak;   /* restarts in the run */
    uint64_t streak_began_ns;
    uint64_t streak_ends_up_ns;
    uint32_t borrowed; /* restarts of the run that count against the strategy until the run ends */
    uint32_t limits;   /* under a decider, a hash of the limits of the rule that it belongs to */
} belay__window;

/* What a strategy remembers about one child. Zero is a clean record. */
typedef struct belay__record {
    uint32_t failures;
    uint32_t restarts;
    uint32_t failed_starts; /* in a row */
    uint32_t streak;        /* the run of failures under all rules together, which deciders see */
    uint64_t streak_began_ns;
    uint64_t streak_ends_up_ns;
    uint64_t up_ns;            /* how long the child has been up, in all */
    uint64_t counted_until_ns; /* the latest verdict, or when the restart that it granted was due */
    belay__window shared;      /* the strategy's own budget */
    size_t window_count;
    belay__window windows[]; /* one for each rule */
} belay__record;

typedef struct belay__facts {
    const belay_strategy *strategy;
    const belay_rule *rule;
    size_t window; /* the index of the rule; unused under a decider */
    uint64_t now_ns;
    uint64_t chance;
    uint64_t started_ns; /* when the start after the latest verdict succeeded; 0 if not known */
    uint64_t ended_ns;   /* when an instance was last restarted without failing; 0 if not known */
    uint32_t attempts;   /* at the failed message; 0 if there is none */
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

/* Backs off from a start that fails for the runtime's own reasons, stops on any other "start" and
 * on "kill", and restarts on all else. */
BELAY_API extern const belay_strategy belay__default_strategy;

/* The index of the first rule that matches, or -1. */
BELAY_API int belay__policy_match(const belay_strategy *strategy, const belay_failure *failure);

/* Whether the facts call for a budget, which every child in scope is charged against. */
bool belay__policy_is_limited(const belay__facts *facts);

/* Whether judging needs a record that lasts; if not, a clean one gives the same verdict. */
BELAY_API bool belay__policy_needs_record(const belay__facts *facts);

/* Judges a child's failure and updates its record. */
BELAY_API belay__verdict belay__policy_judge(const belay__facts *facts, belay__record *record);

/* Charges a sibling for a restart of its group, which waits for `delay_ns`. The facts are those of
 * the child that failed. False if the sibling's budget is spent. */
bool belay__policy_charge(const belay__facts *facts, belay__record *record, uint64_t delay_ns);

/* The verdict once a budget is spent. */
belay__verdict belay__policy_spent(const belay__facts *facts);

/* Gives a replaced child fresh budgets. */
void belay__record_renew(belay__record *record);

/* Says what is wrong with a rule, as "field: reason", or gives NULL. */
BELAY_API const char *belay__rule_fault(const belay_rule *rule);

#endif
