/* See metrics.h. */
#include "store/metrics.h"

#include "observe/published.h"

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

#define AS_VALUE(field, ...) stats.field,
#define AS_INFO(field, ...) {__VA_ARGS__},

static void read_values(belay_system *system, uint64_t *values)
{
    belay_store_stats stats = {0};
    belay_store_read_stats(system, &stats);
    const uint64_t found[] = {METRICS(AS_VALUE)};
    memcpy(values, found, sizeof found);
}

void belay__store_publish_metrics(belay_system *system)
{
    static const belay__metric_set set = {{METRICS(AS_INFO)}, read_values};
    belay__metrics_publish(system, &set);
}
