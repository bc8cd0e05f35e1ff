/* A hash table of nodes that live inside their owners. Adding cannot fail: when the table cannot
 * grow, its chains do. A zeroed map is empty. Keys may repeat. */
#ifndef BELAY_BASE_MAP_H
#define BELAY_BASE_MAP_H

#include "base/base.h"

typedef struct belay__map_node {
    struct belay__map_node *next;
    uint64_t key;
} belay__map_node;

typedef struct belay__map {
    belay__map_node **buckets; /* NULL while `only` is the one bucket */
    belay__map_node *only;
    uint32_t size;
    uint32_t count;
} belay__map;

BELAY_API void belay__map_add(belay__map *map, const belay__allocator *allocator,
                              belay__map_node *node);
BELAY_API void belay__map_remove(belay__map *map, belay__map_node *node);

/* The first node with `key`, or NULL. */
BELAY_API belay__map_node *belay__map_find(belay__map *map, uint64_t key);

/* The next node with the same key, or NULL. */
BELAY_API belay__map_node *belay__map_find_next(const belay__map_node *node);

/* Empties the map, frees its memory, and returns its nodes chained by `next`. */
BELAY_API belay__map_node *belay__map_clear(belay__map *map, const belay__allocator *allocator);

/* Mixes `size` bytes into `hash` (FNV-1a). */
BELAY_API uint64_t belay__hash(uint64_t hash, const void *bytes, size_t size);

#endif
