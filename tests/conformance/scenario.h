/* A conformance scenario, read from the format in README.md.
 * A scenario that loads is well formed: every name is declared and every message is known. */
#ifndef SCENARIO_H
#define SCENARIO_H

#include <belay.h>

enum {
    SCENARIO_LINE_MAX = 200,
    SCENARIO_NODES_MAX = 10,
    SCENARIO_KINDS = 6,
    SCENARIO_FAILSTARTS_MAX = SCENARIO_LINE_MAX / 10, /* more than fit on a line */
    SCENARIO_NOBODY = -1,
};

extern const char *const scenario_kinds[SCENARIO_KINDS];

/* It holds no pointers, so a copy serves an actor in another process. */
typedef struct scenario_node {
    char name[SCENARIO_LINE_MAX];
    int index;
    int parent; /* SCENARIO_NOBODY at the top level */
    bool has_children;

    bool has_strategy;
    belay_scope scope;
    belay_decision actions[SCENARIO_KINDS];
    uint32_t max_restarts; /* as in belay_strategy */
    uint32_t window_ms;

    bool keep;
    bool poke;
    uint32_t failat;
    uint32_t failstarts[SCENARIO_FAILSTARTS_MAX];
    size_t failstart_count;
} scenario_node;

/* NAME.K, or with k == 0 whoever has the path of NAME at the time. */
typedef struct scenario_target {
    int node;
    uint32_t k;
} scenario_target;

typedef struct scenario_send {
    size_t step; /* from 1 */
    unsigned line;
    scenario_target to;
    scenario_target subject; /* of a watch or unwatch; otherwise its node is SCENARIO_NOBODY */
    char words[SCENARIO_LINE_MAX];
} scenario_send;

typedef struct scenario {
    bool atomic;
    scenario_node nodes[SCENARIO_NODES_MAX];
    int node_count;
    size_t step_count;
    scenario_send *sends; /* in order */
    size_t send_count;
} scenario;

typedef struct scenario_error {
    char text[512];
} scenario_error;

/* Fills in `error` and returns false. */
bool scenario_refuse(scenario_error *error, const char *format, ...) BELAY_PRINTF(2);

/* On success, release `scn` with scenario_free(). */
bool scenario_load(const char *path, scenario *scn, scenario_error *error);
void scenario_free(scenario *scn);

/* The index of the node called `name`, or SCENARIO_NOBODY. */
int scenario_find(const scenario *scn, const char *name);

/* Reads all of `text` as a decimal number that is at most `max`. */
bool scenario_number(const char *text, uint64_t max, uint64_t *number);

#endif
