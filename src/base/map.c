#include "base/map.h"

/* An odd modulus spreads strided keys, and keeps neighbouring keys in neighbouring buckets. */
static belay__map_node **bucket_of(belay__map *map, uint64_t key)
{
    return map->size ? &map->buckets[key % map->size] : &map->only;
}

void belay__map_link(belay__map *map, belay__map_node *node)
{
    belay__map_node **bucket = bucket_of(map, node->key);
    node->next = *bucket;
    *bucket = node;
    map->count++;
}

uint32_t belay__map_wanted_size(const belay__map *map)
{
    enum { CHAIN_MAX = 4, SHRINK_FROM = 256 };
    bool crowded = map->count >= map->size + CHAIN_MAX && map->count < UINT32_MAX / 4;
    bool sparse = map->size >= SHRINK_FROM && map->count < map->size / 8;
    return crowded || sparse ? map->count * 2 + 1 : 0;
}

/* Returns all nodes, chained by `next`, and leaves the buckets in an undefined state. */
static belay__map_node *chain_all(belay__map *map)
{
    belay__map_node *all = map->size ? NULL : map->only;
    for (uint32_t i = 0; i < map->size; i++) {
        for (belay__map_node *node = map->buckets[i], *next; node; node = next) {
            next = node->next;
            node->next = all;
            all = node;
        }
    }
    return all;
}

void *belay__map_rehash(belay__map *map, belay__map_node **buckets, uint32_t size)
{
    belay__map_node *node = chain_all(map), **old = map->size ? map->buckets : NULL;
    *map = (belay__map){.buckets = buckets, .size = size};
    for (belay__map_node *next; node; node = next) {
        next = node->next;
        belay__map_link(map, node);
    }
    return old;
}

void belay__map_add(belay__map *map, const belay__allocator *allocator, belay__map_node *node)
{
    uint32_t size = belay__map_wanted_size(map);
    belay__map_node **buckets = size ? belay__zalloc(allocator, size * sizeof *buckets) : NULL;
    if (buckets)
        belay__free(allocator, belay__map_rehash(map, buckets, size));
    belay__map_link(map, node);
}

void belay__map_remove(belay__map *map, belay__map_node *node)
{
    belay__map_node **link = bucket_of(map, node->key);
    while (*link != node)
        link = &(*link)->next;
    *link = node->next;
    map->count--;
}

static belay__map_node *first_with(belay__map_node *node, uint64_t key)
{
    while (node && node->key != key)
        node = node->next;
    return node;
}

belay__map_node *belay__map_find(belay__map *map, uint64_t key)
{
    return first_with(*bucket_of(map, key), key);
}

void belay__map_prefetch(belay__map *map, uint64_t key)
{
    __builtin_prefetch(*bucket_of(map, key));
}

belay__map_node *belay__map_find_next(const belay__map_node *node)
{
    return first_with(node->next, node->key);
}

void belay__map_each(belay__map *map, void (*visit)(belay__map_node *node, void *arg), void *arg)
{
    for (uint32_t i = 0; i < belay__max(map->size, 1); i++)
        for (belay__map_node *node = *bucket_of(map, i); node; node = node->next)
            visit(node, arg);
}

void belay__map_forget(belay__map *map, const belay__allocator *allocator)
{
    if (map->size)
        belay__free(allocator, map->buckets);
    *map = (belay__map){0};
}

belay__map_node *belay__map_clear(belay__map *map, const belay__allocator *allocator)
{
    belay__map_node *all = chain_all(map);
    belay__map_forget(map, allocator);
    return all;
}

uint64_t belay__hash(uint64_t hash, const void *bytes, size_t size)
{
    hash ^= UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}
