/* Which node should have which shard of a kind. Every node applies this rule to what it has read
 * from the database, and then gives up or takes only its own part of the difference. */
#ifndef BELAY_STORE_SHARDS_H
#define BELAY_STORE_SHARDS_H

#include "store/tuple.h"

/* A living node that runs the kind. */
typedef struct belay__candidate {
    uint64_t process;
    uint32_t version;
    bool is_online; /* it can reach the carrier */
    bool is_draining;
    unsigned load, quota; /* the rule's own */
} belay__candidate;

/* A shard, as the database has it. */
typedef struct belay__tenure {
    uint64_t owner;   /* a process, or 0 */
    uint64_t epoch;   /* it rises whenever the shard is taken */
    uint32_t version; /* of the kind at its latest owner, and so the highest that was written */
    bool is_orphaned; /* the owner before did not hand it over */
} belay__tenure;

/* Gives each shard a process in `targets`, or 0 if no node may have it. Only the best candidates
 * get any: those with the newest version, then those that are not draining, then those that are
 * online. Their shares differ by one at most, and as few shards as possible move. The candidates
 * have to be in the same order on every node. */
void belay__shards_assign(const belay__tenure tenures[static BELAY__ENTITY_SHARDS],
                          belay__candidate *candidates, size_t count,
                          uint64_t targets[static BELAY__ENTITY_SHARDS]);

#endif
