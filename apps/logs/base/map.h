/* A hash table from numbers to pointers, owned by an actor's instance. All zero is empty. */
#ifndef LOGS_MAP_H
#define LOGS_MAP_H

#include <belay.h>

typedef struct map {
    struct map_slot *slots; /* open addressing, at most half full; a NULL value is a free slot */
    size_t capacity;        /* zero or a power of two */
    size_t count;
} map;

/* NULL if there is none. */
void *map_get(const map *m, uint64_t key);

/* Adds or replaces. `value` is not NULL. */
void map_put(belay_ctx *ctx, map *m, uint64_t key, void *value);

void map_remove(map *m, uint64_t key);
void map_clear(map *m);
void map_free(belay_ctx *ctx, map *m);

/* The next value, in no particular order, or NULL after the last. Start `*cursor` at zero. */
void *map_next(const map *m, size_t *cursor);

#endif
