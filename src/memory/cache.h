/* A thread's cache of small blocks, which it allocates and frees without atomics. It has a short
 * free list for each size class, and trades with its heap in batches. A block may be freed into any
 * cache of the same heap. */
#ifndef BELAY_MEMORY_CACHE_H
#define BELAY_MEMORY_CACHE_H

#include "memory/slab.h"

typedef struct belay__free_list {
    belay__block *first;
    ptrdiff_t room; /* for this many more blocks; belay__cache_put can take it below zero */
} belay__free_list;

/* Zeroed, with `heap` set, it is ready. With slabs it needs `arena` too. */
typedef struct belay__cache {
    belay__free_list lists[BELAY__CLASSES];
    belay__heap *heap;
    belay__arena *arena;
    bool is_busy;     /* it is one of a few that are much used, so it trades larger batches */
    bool has_spilled; /* since it was flushed */
    size_t wanted;    /* see belay__cache_restock */
} belay__cache;

BELAY_API void *belay__cache_refill(belay__cache *cache, size_t size);
BELAY_API void belay__cache_spill(belay__cache *cache, void *block, size_t size);

/* Returns all of the cache's blocks to the heap. */
BELAY_API void belay__cache_flush(belay__cache *cache);

BELAY__INLINE belay__free_list *belay__free_list_for(belay__cache *cache, size_t size)
{
    return &cache->lists[(size + BELAY__CLASS_BYTES - 1) / BELAY__CLASS_BYTES];
}

/* A block if the cache has one at hand, else NULL. It calls nothing, so a lock may be held. */
BELAY__INLINE void *belay__cache_try(belay__cache *cache, size_t size)
{
    if (belay__unlikely(size > BELAY__CACHED_BYTES))
        return NULL;
    belay__free_list *list = belay__free_list_for(cache, size);
    belay__block *block = list->first;
    if (belay__likely(block)) {
        list->first = block->next;
        list->room++;
    }
    return block;
}

/* Frees a block of up to BELAY__CACHED_BYTES even if the cache is full. It calls nothing either. */
BELAY__INLINE void belay__cache_put(belay__cache *cache, void *memory, size_t size)
{
    belay__free_list *list = belay__free_list_for(cache, size);
    belay__block *block = memory;
    block->next = list->first;
    list->first = block;
    list->room--;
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
    if (belay__likely(size <= BELAY__CACHED_BYTES && belay__free_list_for(cache, size)->room > 0))
        belay__cache_put(cache, memory, size);
    else
        belay__cache_spill(cache, memory, size);
}

static inline void *belay__cache_zalloc(belay__cache *cache, size_t size)
{
    void *block = belay__cache_alloc(cache, size);
    return block ? memset(block, 0, size) : NULL;
}

/* Code that holds a lock may set `wanted` to a size that belay__cache_try has missed, or that it
 * has put past the cache's room. Call this once the lock is dropped, to set that list right. */
BELAY__INLINE void belay__cache_restock(belay__cache *cache)
{
    size_t size = cache->wanted;
    if (belay__likely(!size))
        return;
    cache->wanted = 0;
    void *block = belay__cache_alloc(cache, size);
    if (block)
        belay__cache_free(cache, block, size);
}

/* Whether a memory checker must see every block, so that none may be shared or rounded up. */
static inline bool belay__cache_is_checked(const belay__cache *cache)
{
    return cache->heap->mode == BELAY__HEAP_CHECKED;
}

#endif
