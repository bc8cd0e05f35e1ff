/* Small blocks without malloc or atomics. Each thread has a cache of free lists, one per size
 * class, and trades whole magazines with the depot that all share. A block may be freed into any
 * cache of its depot. The depot keeps its memory until it is closed. */
#ifndef BELAY_MEMORY_CACHE_H
#define BELAY_MEMORY_CACHE_H

#include "os/sync.h"

/* The smallest class is half a cache line. The others are whole lines, so that threads which use
 * neighbouring blocks do not slow each other down. */
enum { BELAY__LINE_BYTES = 64, BELAY__SMALLEST_BYTES = BELAY__LINE_BYTES / 2, BELAY__CLASSES = 9 };

/* AddressSanitizer, and a failing allocator under it, should see every block. */
#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define BELAY__CACHED_BYTES 0
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) && !defined(BELAY__CACHED_BYTES)
#define BELAY__CACHED_BYTES 0
#endif
#ifndef BELAY__CACHED_BYTES
#define BELAY__CACHED_BYTES ((size_t)BELAY__LINE_BYTES * (BELAY__CLASSES - 1))
#endif

typedef struct belay__block {
    struct belay__block *next;
    struct belay__block *next_magazine; /* these two: in a magazine's first block, in the depot */
    size_t room;
} belay__block;

typedef struct belay__depot {
    belay__allocator allocator;
    belay__lock lock;
    belay__block *magazines[BELAY__CLASSES];
    void *slabs;
} belay__depot;

typedef struct belay__shelf {
    belay__block *free;
    size_t room; /* for this many more blocks */
} belay__shelf;

/* Zeroed, with `depot` set, it is ready. */
typedef struct belay__cache {
    belay__shelf shelves[BELAY__CLASSES];
    belay__block *spares[BELAY__CLASSES]; /* a full magazine each, against thrashing */
    belay__depot *depot;
    uint64_t drawn; /* about how many blocks its refills have brought; its user may zero this */
} belay__cache;

BELAY_API void *belay__cache_refill(belay__cache *cache, size_t size);
BELAY_API void belay__cache_spill(belay__cache *cache, void *block, size_t size);

/* Returns all of the cache's blocks to the depot. */
BELAY_API void belay__cache_close(belay__cache *cache);
BELAY_API void belay__depot_close(belay__depot *depot);

BELAY__INLINE size_t belay__class_of(size_t size)
{
    return size <= BELAY__SMALLEST_BYTES ? 0 : (size + BELAY__LINE_BYTES - 1) / BELAY__LINE_BYTES;
}

/* A block if the cache has one at hand, else NULL. `size` is at least 1. */
BELAY__INLINE void *belay__cache_try(belay__cache *cache, size_t size)
{
    if (belay__unlikely(size > BELAY__CACHED_BYTES))
        return NULL;
    belay__shelf *shelf = &cache->shelves[belay__class_of(size)];
    belay__block *block = shelf->free;
    if (belay__likely(block)) {
        shelf->free = block->next;
        shelf->room++;
    }
    return block;
}

/* Any size from 1, aligned as by malloc; NULL when memory has run out. */
BELAY__INLINE void *belay__cache_alloc(belay__cache *cache, size_t size)
{
    void *block = belay__cache_try(cache, size);
    return belay__likely(block) ? block : belay__cache_refill(cache, size);
}

/* `size` is the one that it was allocated with. */
BELAY__INLINE void belay__cache_free(belay__cache *cache, void *memory, size_t size)
{
    if (belay__likely(size <= BELAY__CACHED_BYTES)) {
        belay__shelf *shelf = &cache->shelves[belay__class_of(size)];
        if (belay__likely(shelf->room)) {
            belay__block *block = memory;
            block->next = shelf->free;
            shelf->free = block;
            shelf->room--;
            return;
        }
    }
    belay__cache_spill(cache, memory, size);
}

static inline void *belay__cache_zalloc(belay__cache *cache, size_t size)
{
    void *block = belay__cache_alloc(cache, size);
    return block ? memset(block, 0, size) : NULL;
}

#endif
