/* See metrics.h. */
#include "store/metrics.h"

#include "observe/published.h"
#include "store/cluster.h"

#include <belay/store.h>

/* The field of belay_store_stats, then its belay__metric_info. */
#define METRICS(X)                                                                                 \
    X(available, "belay_store_available", "1, or 0 while the database cannot be reached.",         \
      .title = NULL)                                                                               \
    X(outages, "belay_store_outages_total", "Failed attempts to reach the database.",              \
      .title = NULL)                                                                               \
    X(commits, "belay_store_commits_total", "Commits that wrote something.", .title = NULL)        \
    X(commit_ns, "belay_store_commit_seconds_total", "The time that commits took.",                \
      .title = "Commit time", .per = "belay_store_commits_total", .is_ns = true)                   \
    X(turns, "belay_store_turns_total", "Turns of entities.", .title = NULL)                       \
    X(backlog_bytes, "belay_store_backlog_bytes",                                                  \
      "Changes and messages that wait in memory for the database.", .title = "Store backlog")      \
    X(waiting, "belay_store_waiting_messages", "Stored messages between entities.", .title = NULL) \
    X(awake, "belay_store_awake_entities", "Entities in memory.", .title = "Awake entities")       \
    X(awake_bytes, "belay_store_awake_bytes", "The memory that they take.", .title = NULL)         \
    X(parked, "belay_store_parked_entities", "Entities that wait to be released.",                 \
      .title = "Parked", .is_trouble = true)                                                       \
    X(quarantined, "belay_store_quarantined_messages", "Messages that failed for good.",           \
      .title = "Quarantined", .is_trouble = true)

/* Likewise for cluster_stats. */
#define CLUSTER_METRICS(X)                                                                         \
    X(nodes, "belay_cluster_nodes", "Living nodes that this one knows of, itself included.",       \
      .title = "Nodes")                                                                            \
    X(owned, "belay_cluster_owned_shards", "Shards whose entities run on this node.",              \
      .title = "Shards here")                                                                      \
    X(unowned, "belay_cluster_unowned_shards",                                                     \
      "Shards without an owner, of kinds that some node runs.", .title = "Unowned shards",         \
      .is_trouble = true)                                                                          \
    X(takeovers, "belay_cluster_takeovers_total",                                                  \
      "Shards that this node took from a node that was lost.", .title = "Shard takeovers")

typedef struct cluster_stats {
    uint64_t nodes, owned, unowned, takeovers;
} cluster_stats;

#define AS_VALUE(field, ...) stats.field,
#define AS_INFO(field, ...) {__VA_ARGS__},

static void read_values(belay_system *system, uint64_t *values)
{
    belay_store_stats stats = {0};
    belay_store_read_stats(system, &stats);
    const uint64_t found[] = {METRICS(AS_VALUE)};
    memcpy(values, found, sizeof found);
}

/* The figures are those of the tables as this node last read them. */
static cluster_stats count_cluster(const belay__store *store)
{
    const belay__cluster *cluster = store->cluster;
    cluster_stats stats = {.nodes = !store->is_closed, .takeovers = cluster->takeovers};
    for (const belay__peer *peer = cluster->peers; peer; peer = peer->next)
        stats.nodes++;
    for (const belay__shard_set *set = cluster->sets; set && !store->is_closed; set = set->next) {
        for (size_t i = 0; i < BELAY__ENTITY_SHARDS; i++) {
            stats.owned += set->shards[i].is_open;
            stats.unowned += set->is_offered && !set->shards[i].tenure.owner;
        }
    }
    return stats;
}

static void read_cluster_values(belay_system *system, uint64_t *values)
{
    belay__store *store = belay__engine_store(system);
    belay__store_lock(store);
    cluster_stats stats = count_cluster(store);
    pthread_mutex_unlock(&store->mutex);
    const uint64_t found[] = {CLUSTER_METRICS(AS_VALUE)};
    memcpy(values, found, sizeof found);
}

void belay__store_publish_metrics(belay_system *system)
{
    static const belay__metric_set set = {{METRICS(AS_INFO)}, read_values};
    static const belay__metric_set cluster_set = {{CLUSTER_METRICS(AS_INFO)}, read_cluster_values};
    belay__metrics_publish(system, &set);
    if (belay__engine_store(system)->cluster)
        belay__metrics_publish(system, &cluster_set);
}
