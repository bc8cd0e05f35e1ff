#include "base/map.h"

#include "base/bytes.h"

#include <string.h>

struct map_slot {
    uint64_t key;
    void *value;
};

/* The slot that holds `key`, or the free one where it belongs. */
static struct map_slot *find(const map *m, uint64_t key)
{
    size_t at = (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> 32);
    for (;; at++) {
        struct map_slot *slot = &m->slots[at & (m->capacity - 1)];
        if (!slot->value || slot->key == key)
            return slot;
    }
}

static void grow(belay_ctx *ctx, map *m)
{
    map larger = {.capacity = GREATER(2 * m->capacity, 16), .count = m->count};
    larger.slots = need(ctx, belay_alloc(ctx, BELAY_INSTANCE, larger.capacity * sizeof *m->slots));
    for (size_t i = 0; i < m->capacity; i++)
        if (m->slots[i].value)
            *find(&larger, m->slots[i].key) = m->slots[i];
    belay_free(ctx, m->slots);
    *m = larger;
}

void *map_get(const map *m, uint64_t key)
{
    return m->count > 0 ? find(m, key)->value : NULL;
}

void map_put(belay_ctx *ctx, map *m, uint64_t key, void *value)
{
    if (2 * m->count >= m->capacity)
        grow(ctx, m);
    struct map_slot *slot = find(m, key);
    m->count += !slot->value;
    *slot = (struct map_slot){key, value};
}

void map_remove(map *m, uint64_t key)
{
    if (!map_get(m, key))
        return;
    struct map_slot *slot = find(m, key);
    slot->value = NULL;
    m->count--;
    /* Those that were pushed past the freed slot must be placed again, or no search finds them. */
    for (size_t at = (size_t)(slot - m->slots) + 1;; at++) {
        slot = &m->slots[at & (m->capacity - 1)];
        struct map_slot moved = *slot;
        if (!moved.value)
            return;
        slot->value = NULL;
        *find(m, moved.key) = moved;
    }
}

void map_clear(map *m)
{
    if (m->count > 0)
        memset(m->slots, 0, m->capacity * sizeof *m->slots);
    m->count = 0;
}

void map_free(belay_ctx *ctx, map *m)
{
    belay_free(ctx, m->slots);
    *m = (map){0};
}

void *map_next(const map *m, size_t *cursor)
{
    while (*cursor < m->capacity) {
        void *value = m->slots[(*cursor)++].value;
        if (value)
            return value;
    }
    return NULL;
}
