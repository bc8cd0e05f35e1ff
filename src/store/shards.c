#include "store/shards.h"

static uint64_t rank_of(const belay__candidate *candidate)
{
    return (uint64_t)candidate->version << 2 | (uint64_t)!candidate->is_draining << 1 |
           candidate->is_online;
}

static belay__candidate *find(belay__candidate *candidates, size_t count, uint64_t process)
{
    for (size_t i = 0; i < count; i++)
        if (candidates[i].process == process)
            return &candidates[i];
    return NULL;
}

/* What does not divide evenly stays first with those who have it already. */
static void set_quotas(belay__candidate *candidates, size_t count, uint64_t best, unsigned shards)
{
    unsigned peers = 0;
    for (size_t i = 0; i < count; i++)
        peers += rank_of(&candidates[i]) == best;
    unsigned share = peers ? shards / peers : 0, extra = peers ? shards % peers : 0;
    for (size_t i = 0; i < count; i++) {
        bool is_best = rank_of(&candidates[i]) == best;
        bool keeps_extra = is_best && extra && candidates[i].load > share;
        candidates[i].quota = is_best ? share + keeps_extra : 0;
        extra -= keeps_extra;
    }
    for (size_t i = 0; i < count && extra; i++) {
        if (rank_of(&candidates[i]) == best && candidates[i].quota == share) {
            candidates[i].quota++;
            extra--;
        }
    }
}

void belay__shards_assign(const belay__tenure tenures[static BELAY__ENTITY_SHARDS],
                          belay__candidate *candidates, size_t count,
                          uint64_t targets[static BELAY__ENTITY_SHARDS])
{
    uint64_t best = 0;
    for (size_t i = 0; i < count; i++) {
        best = rank_of(&candidates[i]) > best ? rank_of(&candidates[i]) : best;
        candidates[i].load = 0;
    }
    uint32_t version = (uint32_t)(best >> 2);
    belay__candidate *owners[BELAY__ENTITY_SHARDS];
    unsigned usable = 0;
    for (unsigned shard = 0; shard < BELAY__ENTITY_SHARDS; shard++) {
        bool is_usable = tenures[shard].version <= version;
        owners[shard] = is_usable ? find(candidates, count, tenures[shard].owner) : NULL;
        usable += is_usable;
        if (owners[shard])
            owners[shard]->load++;
    }
    set_quotas(candidates, count, best, usable);

    for (unsigned shard = 0; shard < BELAY__ENTITY_SHARDS; shard++) {
        bool stays = owners[shard] && owners[shard]->quota;
        targets[shard] = stays ? owners[shard]->process : 0;
        if (stays)
            owners[shard]->quota--;
    }
    size_t next = 0;
    for (unsigned shard = 0; shard < BELAY__ENTITY_SHARDS; shard++) {
        while (next < count && !candidates[next].quota)
            next++;
        if (next < count && !targets[shard] && tenures[shard].version <= version) {
            targets[shard] = candidates[next].process;
            candidates[next].quota--;
        }
    }
}
