/* A cluster's tables on PostgreSQL: its nodes, their leases, and who has which shard.
 *
 * A node's row is its fence. Each commit updates that row, and only while its state is 'live'. To
 * take a node's shards, another must first update the same row to 'dead', which is for ever. So the
 * lease decides only when that is tried, and no clock can make two owners. Each change is one
 * statement, so a frozen node holds no lock. Every change of nodes or shards raises the epoch of
 * belay_fence, by which the others know that they have to read the tables again.
 *
 * These calls use the connection of a PostgreSQL backend, and fail as its own do. */
#ifndef BELAY_STORE_LEASES_H
#define BELAY_STORE_LEASES_H

#include "store/postgres.h"
#include "store/shards.h"

typedef enum belay__node_state {
    BELAY__NODE_LIVE,
    BELAY__NODE_LEFT, /* after it had delivered all that it owed to the others */
    BELAY__NODE_DEAD,
} belay__node_state;

/* Adds a node, and gives the fence from which it starts. It fails, and sets `is_busy`, if a single
 * process is using the store. */
belay__db_status belay__leases_join(belay__backend *backend, uint64_t process, uint64_t address,
                                    uint64_t lease_ms, belay__fence *before);

/* What a node tells the database when it renews its lease. Zero it, and fill it in. */
typedef struct belay__renewal {
    uint64_t process, lease_ms;
    bool may_evict; /* nodes whose leases have run out */
    bool is_online;
    belay__node_state state;
    belay__postgres_array arrays[6];
} belay__renewal;

void belay__renewal_offer(belay__renewal *renewal, const char *kind, uint32_t version,
                          bool is_draining);

/* Neither has an effect unless the shard still has this epoch. */
void belay__renewal_take(belay__renewal *renewal, const char *kind, unsigned shard, uint64_t epoch,
                         uint32_t version);
void belay__renewal_release(belay__renewal *renewal, const char *kind, unsigned shard,
                            uint64_t epoch);

typedef struct belay__renewed {
    uint64_t epoch;       /* of the store; 0 if the node is no longer live */
    bool has_changed;     /* this renewal has raised it */
    belay__totals others; /* the sums without this node's part; no number */
} belay__renewed;

/* Sends the renewal, and frees its arrays. Sending it twice does no harm. */
belay__db_status belay__leases_renew(belay__backend *backend, belay__renewal *renewal,
                                     belay__renewed *renewed);

/* One kind of one node. `kind` is empty for a node that runs none. */
typedef struct belay__node_row {
    belay__candidate candidate;
    uint64_t address;
    uint64_t number; /* no node has stored a higher one */
    int64_t lease_left_ms;
    belay__node_state state;
    char kind[BELAY_KIND_MAX + 1];
    char name[96]; /* its host and process id */
} belay__node_row;

typedef struct belay__shard_rows {
    char kind[BELAY_KIND_MAX + 1];
    belay__tenure tenures[BELAY__ENTITY_SHARDS];
} belay__shard_rows;

/* Appends a belay__shard_rows for each kind, and then, as of a later moment, the rows of the nodes
 * that are live or have lately gone, in the order in which they joined. */
belay__db_status belay__leases_read(belay__backend *backend, belay__builder *shards,
                                    belay__builder *nodes);

/* Reads, for belay__postgres_visit(), a page of the mail in transit to the shards of `process`; or
 * else of the operator's commands for them. */
belay__db_status belay__leases_read_inbox(belay__backend *backend, uint64_t process, bool is_mail);

#endif
