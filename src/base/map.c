#include "base/map.h"

/* An odd modulus spreads strided keys, and keeps neighbouring keys in neighbouring buckets. */
static belay__map_node **bucket_of(belay__map *map, uint64_t key)
{
    return map->buckets ? &map->buckets[key % map->size] : &map->only;
}

static void link_node(belay__map *map, belay__map_node *node)
{
    belay__map_node **bucket = bucket_of(map, node->key);
    node->next = *bucket;
    *bucket = node;
    map->count++;
}

static void grow(belay__map *map, const belay__allocator *allocator)
{
    uint32_t size = map->count * 4 + 1;
    belay__map_node **buckets = belay__zalloc(allocator, size * sizeof(belay__map_node *));
    if (!buckets)
        return;
    belay__map_node *node = belay__map_clear(map, allocator);
    *map = (belay__map){.buckets = buckets, .size = size};
    for (belay__map_node *next; node; node = next) {
        next = node->next;
        link_node(map, node);
    }
}

void belay__map_add(belay__map *map, const belay__allocator *allocator, belay__map_node *node)
{
    if (map->count > map->size + 3 && map->count < UINT32_MAX / 4)
        grow(map, allocator);
    link_node(map, node);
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

belay__map_node *belay__map_find_next(const belay__map_node *node)
{
    return first_with(node->next, node->key);
}

belay__map_node *belay__map_clear(belay__map *map, const belay__allocator *allocator)
{
    belay__map_node *all = map->only;
    if (map->buckets) {
        for (uint32_t i = 0; i < map->size; i++) {
            for (belay__map_node *node = map->buckets[i], *next; node; node = next) {
                next = node->next;
                node->next = all;
                all = node;
            }
        }
        belay__free(allocator, map->buckets);
    }
    *map = (belay__map){0};
    return all;
}

uint64_t belay__hash(uint64_t hash, const void *bytes, size_t size)
{
    hash ^= UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}
