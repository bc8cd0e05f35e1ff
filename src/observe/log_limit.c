/* See log_limit.h. The allowances are in a hash table with linear probing, which empties itself
 * each second because its slots carry the number of their second. */
#include "observe/log_limit.h"

enum { ORIGIN_FACTOR = 10, PROBES_MAX = 16 };

/* Finds an allowance, or begins it. Errors and other entries have a half of the table each. */
static belay__log_allowance *find(belay__log_limit *limit, uint64_t key, bool is_error)
{
    enum { HALF = BELAY__LOG_ALLOWANCES / 2 };
    belay__log_allowance *half = is_error ? limit->table + HALF : limit->table;
    belay__log_allowance *found = &limit->shared[is_error];
    uint64_t hash = belay__random(&(uint64_t){key});
    for (unsigned probe = 0; probe < PROBES_MAX; probe++) {
        belay__log_allowance *slot = &half[(hash + probe) % HALF];
        if (slot->second != limit->second || slot->key == key) {
            found = slot;
            break;
        }
    }
    if (found->second != limit->second)
        *found = (belay__log_allowance){.key = key, .second = limit->second};
    return found;
}

bool belay__log_limit_admit(belay__log_limit *limit, uint32_t per_second, belay__log_source source,
                            bool is_error, uint64_t now_ns)
{
    if (now_ns >= limit->second_ends_ns) {
        limit->second_ends_ns = belay__later(now_ns, 1000 * BELAY__NS_PER_MS);
        limit->second++;
    }
    /* The top bit, which no ref has, keeps origins apart from actors. The origin comes first so
     * that the actors of one that is spent take no slots. */
    belay__log_allowance *origin = find(limit, source.origin | UINT64_C(1) << 63, is_error);
    if (origin->used >= (uint64_t)per_second * ORIGIN_FACTOR)
        return false;
    belay__log_allowance *actor = find(limit, source.actor.id, is_error);
    if (actor->used >= per_second)
        return false;
    origin->used++;
    actor->used++;
    return true;
}
