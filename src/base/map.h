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
    union {
        belay__map_node *only; /* the one bucket, while `size` is 0 */
        belay__map_node **buckets;
    };
    uint32_t size;
    uint32_t count;
} belay__map;

/* Adds the node, and grows the table if it is crowded. */
BELAY_API void belay__map_add(belay__map *map, const belay__allocator *allocator,
                              belay__map_node *node);

/* The same without growing, for a caller that holds a lock and so may not allocate. */
BELAY_API void belay__map_link(belay__map *map, belay__map_node *node);

/* How many buckets the map should have; 0 if those that it has will do. */
BELAY_API uint32_t belay__map_wanted_size(const belay__map *map);

/* Moves the nodes into `size` zeroed buckets, and returns the old ones, if any, to be freed. */
BELAY_API void *belay__map_rehash(belay__map *map, belay__map_node **buckets, uint32_t size);

/* Calls `visit` for each node. It may not add or remove any. */
BELAY_API void belay__map_each(belay__map *map, void (*visit)(belay__map_node *node, void *arg),
                               void *arg);

BELAY_API void belay__map_remove(belay__map *map, belay__map_node *node);

/* The first node with `key`, or NULL. */
BELAY_API belay__map_node *belay__map_find(belay__map *map, uint64_t key);

/* Starts to load the first node that a search for `key` will look at. */
BELAY_API void belay__map_prefetch(belay__map *map, uint64_t key);

/* The next node with the same key, or NULL. */
BELAY_API belay__map_node *belay__map_find_next(const belay__map_node *node);

/* Empties the map, frees its memory, and returns its nodes chained by `next`. */
BELAY_API belay__map_node *belay__map_clear(belay__map *map, const belay__allocator *allocator);

/* The same without touching the nodes, which may be gone. */
BELAY_API void belay__map_forget(belay__map *map, const belay__allocator *allocator);

/* Mixes `size` bytes into `hash` (FNV-1a). */
BELAY_API uint64_t belay__hash(uint64_t hash, const void *bytes, size_t size);

#endif
