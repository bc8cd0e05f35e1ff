/* What a rule says beyond its decision: its log level, its window, and its run of failures. */
#include "rig.h"

STORY(a_rule_sets_the_level_at_which_its_failures_are_logged)
{
    const belay_strategy *strategy =
        STRATEGY(RULES({.kind = "typo", .decision = BELAY_RESUME, .log_level = BELAY_SILENT},
                       {.kind = "rare", .decision = BELAY_RESUME, .log_level = BELAY_DEBUG},
                       {.kind = "grave", .decision = BELAY_RESUME, .log_level = BELAY_ERROR},
                       {.kind = "gone", .decision = BELAY_STOP, .log_level = BELAY_INFO},
                       {.kind = "up", .decision = BELAY_ESCALATE, .log_level = BELAY_SILENT},
                       {.decision = BELAY_RESTART, .max_restarts = 1, .log_level = BELAY_SILENT}));
    SPAWN("a", .props.wrapper = strategy);
    SPAWN("b", .props.wrapper = strategy);
    tell("a", "fail typo", "fail rare", "fail db");
    expect("log", "");
    static const char *const stories[][3] = {{"a", "fail grave", "E /a: failed*grave*"},
                                             {"a", "fail up", "W /a: failed*up*"},
                                             {"a", "fail db", "E /a: failed*giving up*"},
                                             {"b", "fail gone", "I /b: failed*gone*"}};
    for (size_t i = 0; i < COUNT(stories); i++) {
        tell(stories[i][0], stories[i][1]);
        assert_like(heard("log"), stories[i][2]);
    }
}

STORY(a_window_without_a_count_sets_no_limit)
{
    SPAWN("a", .props.wrapper = STRATEGY(RULES({.decision = BELAY_RESTART, .within_ms = 1000}),
                                         .within_ms = 1000));
    tell("a", "fail db", "fail db", "fail db", "alive");
    expect("a", "alive");
}

SEEDED(a_start_that_fails_long_after_an_outage_begins_a_new_run)
{
    role *a = DEFINE("a", .on_start = "flaky db",
                     .props.wrapper =
                         RULE(.decision = BELAY_RESTART, .backoff_min_ms = 10, .give_up_ms = 1000));
    SPAWN("p", .on_start = "spawn a", .props.keep_children = true);
    tell("a", "fail db");
    advance(60000);
    a->faults = 1;
    tell("p", "fail other");
    advance(13);
    tell("a", "alive");
    expect("a", "alive");
}

SEEDED(a_siblings_count_ends_with_the_run_too)
{
    DEFINE("a");
    DEFINE("b");
    SPAWN("p", .on_start = "spawn a; spawn b",
          .props.strategy =
              STRATEGY(RULES({.decision = BELAY_RESTART, .backoff_min_ms = 10, .max_restarts = 1}),
                       .scope = BELAY_ALL_FOR_ONE));
    for (int i = 0; i < 4; i++) {
        tell("a", "fail db");
        advance(60000);
    }
    tell("p", "children");
    expect("p", "2 children");
}
