/* belay-store DATABASE nodes: the nodes of a cluster, and how many shards of each kind they have.
 */
#include "tool.h"

#include "store/leases.h"

#include <inttypes.h>
#include <stdio.h>

static unsigned count_shards(const belay__builder *shards, const char *kind, uint64_t owner)
{
    unsigned count = 0;
    for (size_t at = 0; at < shards->size; at += sizeof(belay__shard_rows)) {
        const belay__shard_rows *rows = (void *)(shards->data + at);
        for (size_t i = 0; i < BELAY__ENTITY_SHARDS && strcmp(rows->kind, kind) == 0; i++)
            count += rows->tenures[i].owner == owner;
    }
    return count;
}

static const char *describe(const belay__node_row *node)
{
    if (node->state != BELAY__NODE_LIVE)
        return node->state == BELAY__NODE_LEFT ? "left" : "dead";
    if (node->lease_left_ms < 0)
        return "silent";
    return !node->candidate.is_online    ? "no-nats"
           : node->candidate.is_draining ? "draining"
                                         : "live";
}

void show_nodes(tool *self)
{
    belay__builder shards = {0}, nodes = {0};
    if (self->is_postgres)
        tool_check(self, belay__leases_read(self->backend, &shards, &nodes));
    puts("node\tstate\tkind\tversion\tshards");
    for (size_t at = 0; at < nodes.size; at += sizeof(belay__node_row)) {
        const belay__node_row *node = (void *)(nodes.data + at);
        printf("%s\t%s\t%s\t%" PRIu32 "\t%u\n", node->name, describe(node),
               node->kind[0] ? node->kind : "-", node->candidate.version,
               count_shards(&shards, node->kind, node->candidate.process));
    }
    for (size_t at = 0; at < shards.size; at += sizeof(belay__shard_rows)) {
        const belay__shard_rows *rows = (void *)(shards.data + at);
        unsigned unowned = count_shards(&shards, rows->kind, 0);
        if (unowned)
            printf("-\tunowned\t%s\t-\t%u\n", rows->kind, unowned);
    }
    belay__builder_clear(&shards, 0);
    belay__builder_clear(&nodes, 0);
}
