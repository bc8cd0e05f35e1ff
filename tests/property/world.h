/* One run of the property test: a random tree of actors with random strategies. The tree is fixed
 * before the system starts; what changes afterwards is atomic. */
#ifndef PROPERTY_WORLD_H
#define PROPERTY_WORLD_H

#include "base/base.h"

#include <stdatomic.h>

enum { NODES_MAX = 10, RULES_MAX = 4, RETRIES_MAX = 2, KINDS = 4 };

typedef struct table {
    belay_strategy strategy;
    belay_rule rules[RULES_MAX];
} table;

/* A place in the tree, which one actor after another may fill. It is the actor's arguments too. */
typedef struct node {
    int index;
    int parent; /* -1 at the top */
    char name[16];
    belay_props props;
    belay_props other_props; /* what a replacement brings */
    table for_children, wrapper;
} node;

typedef struct world_state {
    uint64_t seed;
    bool starved; /* allocations fail at random */
    node nodes[NODES_MAX];
    int node_count;
    uint32_t retries; /* the most that any rule allows */
    unsigned fault_one_in;
    _Atomic uint64_t refs[NODES_MAX]; /* the latest actor at each node */
    _Atomic int faults_left;
    _Atomic bool calm; /* the actors cause nothing new, so that the run ends */
    _Atomic uint64_t steps;
} world_state;

extern world_state world;
extern const char *const kinds[KINDS];

/* Stops the program, and says how to repeat the run. */
#define CHECK(condition) ((condition) ? (void)0 : broken(#condition, __FILE__, __LINE__))
_Noreturn void broken(const char *condition, const char *file, int line);

static inline unsigned below(uint64_t *random, unsigned bound)
{
    return (unsigned)(belay__random(random) % bound);
}

static inline bool one_in(uint64_t *random, unsigned times)
{
    return below(random, times) == 0;
}

void world_create(uint64_t seed, bool starved, belay_ref quarantine);

/* A rule as a decider would make it up; it replaces by arguments only. */
belay_rule random_rule(uint64_t *random, const node *replacement);

belay_ref random_ref(uint64_t *random);

/* The strategy that judges the actor at `index`; NULL for the default one. */
const belay_strategy *strategy_over(int index, bool wrapper);

#endif
