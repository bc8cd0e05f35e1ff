/* Looks into a running system: its tree, its failures and its counters. Part of libbelay.
 *
 * No call waits for an actor, so they work while actors are stuck, from any thread or callback.
 * Actors run on meanwhile: each is seen at one moment, but not all at the same one. A result is a
 * copy, which lasts until belay_inspect_free(); its structs grow at the end, so they are linked and
 * never in arrays. The rules at the top of belay.h hold here too.
 *
 * SPDX-License-Identifier: MIT */
#ifndef BELAY_INSPECT_H
#define BELAY_INSPECT_H

#include <belay.h>

#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Frees a belay_tree or a belay_history, with all that it points to. NULL is ignored. */
BELAY_API void belay_inspect_free(const void *result);

/* == The tree == */

typedef enum belay_state {
    BELAY_STATE_STARTING,
    BELAY_STATE_RUNNING,
    BELAY_STATE_PAUSED,    /* by back-pressure */
    BELAY_STATE_SUSPENDED, /* until a supervisor has decided about it or an ancestor */
    BELAY_STATE_RESTARTING,
    BELAY_STATE_BACKING_OFF,
    BELAY_STATE_STOPPING,
} belay_state;

/* This many restarts within a minute are a restart loop, with or without a budget. */
#define BELAY_LOOP_RESTARTS 10

/* From good to bad. */
typedef enum belay_health {
    BELAY_HEALTH_OK,
    BELAY_HEALTH_RECOVERED, /* it failed within the last minute, and runs again */
    BELAY_HEALTH_FAILING,   /* it failed, and does not run yet or is still retrying the message */
    BELAY_HEALTH_LOOPING, /* it, or those at its path, were in a restart loop in the last minute */
    BELAY_HEALTH_STUCK,   /* a callback has passed `stuck_ms`, or its own `turn_timeout_ms` */
} belay_health;

/* The state of a pool's circuit breaker; see `pool_breaker`. */
typedef enum belay_breaker {
    BELAY_BREAKER_NONE, /* the actor has none */
    BELAY_BREAKER_CLOSED,
    BELAY_BREAKER_OPEN,
    BELAY_BREAKER_HALF_OPEN,
} belay_breaker;

/* Names in lower case, such as "backing-off", "looping" and "own-thread". */
BELAY_API const char *belay_state_name(belay_state state);
BELAY_API const char *belay_health_name(belay_health health);
BELAY_API const char *belay_breaker_name(belay_breaker breaker);
BELAY_API const char *belay_placement_name(belay_placement placement);

#define BELAY_NO_BUDGET UINT32_MAX /* as budget_left */

typedef struct belay_actor_info {
    const struct belay_actor_info *next;   /* depth first, and siblings by name */
    const struct belay_actor_info *parent; /* NULL for the first */
    belay_ref ref;
    const char *name; /* starts with '$' if it was given none; "/" for the root */
    const char *path; /* its last 4 KiB */
    belay_state state;
    belay_health health;
    belay_placement placement;
    uint32_t budget_left; /* restarts, under the rule that decided last and as of then */
    uint64_t backoff_ms;  /* until it starts again */
    uint64_t mailbox_messages;
    uint64_t mailbox_bytes;
    uint64_t handled;  /* without failing; this and the next two count over all its instances */
    uint64_t failures; /* those that its children escalated included */
    uint64_t restarts;

    /* The children that are left out, together with their descendants. */
    uint64_t folded;
    belay_health folded_health; /* the worst among them */

    belay_breaker breaker; /* a pool is BELAY_HEALTH_FAILING until its breaker has closed again */
} belay_actor_info;

typedef struct belay_tree {
    const belay_actor_info *actors; /* NULL once the system has stopped */

    /* Of the whole system, whatever is left out. The root is not counted. */
    uint64_t actor_count;
    uint64_t health_counts[8]; /* by belay_health */
    uint64_t mailbox_messages;
    uint64_t mailbox_bytes;
    uint64_t mailbox_messages_max; /* in any one mailbox */
    uint64_t match_count;          /* the actors that `path_contains` matches; without it, all */
    uint64_t breaker_counts[4];    /* by belay_breaker */
} belay_tree;

/* Where a limit bites, the actors that are kept are those that lead to the worst health, then to
 * long mailboxes, then to past failures, then to names. */
typedef struct belay_tree_options {
    belay_ref top;         /* default: the root */
    uint32_t max_children; /* of each actor; default 20 */
    uint32_t max_actors;   /* default 1000 */

    /* Shows only the actors that have this text, in any case, in the last 255 bytes of their path,
     * and their ancestors. Those whose path ends with it are kept first, and "/a/" gives /a with
     * all below it. */
    const char *path_contains;

} belay_tree_options;

BELAY_API belay_err belay_inspect_tree_sized(size_t options_size, belay_system *system,
                                             const belay_tree_options *options,
                                             const belay_tree **tree);

/* Takes a snapshot of the tree; `options` may be NULL. Time and passing memory grow with the most
 * actors that the system has held.
 * Errors: BELAY_ENOTFOUND if `top` is given and is not a living actor. */
static inline belay_err belay_inspect_tree(belay_system *system, const belay_tree_options *options,
                                           const belay_tree **tree)
{
    return belay_inspect_tree_sized(sizeof *options, system, options, tree);
}

/* == Failures == */

/* What one supervisor made of a failure. */
typedef struct belay_step {
    const struct belay_step *next;
    belay_ref supervisor;
    const char *path; /* of the supervisor */
    bool wrapper;     /* its wrapper was asked, about itself */
    bool decider;     /* a callback decided */
    bool spent;       /* the budget was spent */
    bool retry;
    int rule;                /* index into the strategy's rules; -1 for none or a decider */
    const char *rule_kind;   /* NULL if there is no rule, or it matches all */
    belay_decision chosen;   /* by the rule */
    belay_decision decision; /* after the budget */
    uint64_t delay_ms;
} belay_step;

/* The failures of one actor, of one kind, at one source line. An actor is known by its path, so its
 * group outlives it, and actors without a name share one: their part of the path is "$*". */
typedef struct belay_group {
    const struct belay_group *next; /* by `last_ns`, the newest first */
    uint64_t id;                    /* that of its first incident */
    const char *path;
    const char *kind;
    const char *file;
    uint32_t line;
    uint64_t count;
    uint64_t first_ns; /* times are those of belay_now_ns() */
    uint64_t last_ns;
    uint64_t restarts; /* those of the failures that ended in a restart or a replacement */
    bool looping;      /* those restarts made a restart loop within the last minute */

} belay_group;

/* One failure, and all that was decided about it. */
typedef struct belay_incident {
    const struct belay_incident *next; /* the newest first */
    const belay_group *group;
    uint64_t id; /* the system's failures count from 1 */
    uint64_t time_ns;
    belay_ref actor;
    const char *path;
    const belay_failure *failure;
    uint32_t attempts; /* at the failed message; 0 if there was none */
    uint32_t msg_type;
    const belay_step *steps; /* from the actor upwards */
    uint32_t steps_omitted;  /* before the last one, on a way of more than 12 */
    const char *ending;      /* why it went no further, if the last step does not say; or NULL */
    const char *msg_name;    /* of `msg_type`, see belay_config.type_names; or NULL */
} belay_incident;

/* Counts that never go down, for a kind or an actor. */
typedef struct belay_tally {
    const struct belay_tally *next;
    const char *name; /* NULL for all that came after the first 64 */
    uint64_t failures;
    uint64_t restarts; /* those of the failures that ended in a restart or a replacement */
} belay_tally;

/* A system keeps 128 groups: those that are looping, then those that have just caused a restart,
 * then those that failed last. Each keeps its first incident, the last 4 that escalated or spent a
 * budget, and the last 8 others. So a restart loop pushes out only itself. */
typedef struct belay_history {
    uint64_t now_ns;
    const belay_incident *incidents;
    const belay_group *groups;
    const belay_tally *kinds;
    const belay_tally *actors; /* by path, as in a group */
} belay_history;

/* Copies the history, with the newest `max_incidents` incidents at most. A failure is in it once
 * the last supervisor has decided. */
BELAY_API belay_err belay_inspect_history(belay_system *system, size_t max_incidents,
                                          const belay_history **history);

/* == Counters == */

/* Since the system began. None ever goes down. */
typedef struct belay_counters {
    uint64_t failures;     /* each counts once, however far it escalated */
    uint64_t decisions[8]; /* by belay_decision; one for each supervisor that was asked */
    uint64_t budgets_spent;
    uint64_t restarts; /* also of siblings and kept children, and replacements */
    uint64_t restart_loops;
    uint64_t dead_letters;
    uint64_t refusals;
    uint64_t log_entries_dropped; /* past `log_per_second`, or because the queue was full */
} belay_counters;

BELAY_API belay_err belay_inspect_counters_sized(size_t counters_size, belay_system *system,
                                                 belay_counters *counters);

/* Reads the counters, in constant time. */
static inline belay_err belay_inspect_counters(belay_system *system, belay_counters *counters)
{
    return belay_inspect_counters_sized(sizeof *counters, system, counters);
}

/* == Printing == */
/* Control characters and bytes that are not UTF-8 are escaped.
 * Errors: BELAY_ESYSTEM if `out` is in error afterwards. */

/* A table with one line for each actor, indented by its depth up to 64 levels. */
BELAY_API belay_err belay_tree_print(const belay_tree *tree, FILE *out);

/* A graph for Graphviz, coloured by health. */
BELAY_API belay_err belay_tree_print_dot(const belay_tree *tree, FILE *out);

/* Each group, with its incidents and their steps. */
BELAY_API belay_err belay_history_print(const belay_history *history, FILE *out);

#ifdef __cplusplus
}
#endif

#endif
