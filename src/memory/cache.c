#include "memory/cache.h"

static bool is_cached(const belay__cache *cache, size_t size)
{
    return size <= BELAY__CACHED_BYTES && !belay__cache_is_checked(cache);
}

/* How many blocks a refill brings. A list holds twice as many, so that a thread which allocates and
 * frees by turns seldom trades. */
static size_t batch_count(const belay__cache *cache, size_t block_bytes)
{
    enum { BUSY_BATCH_BYTES = 8192, QUIET_BATCH_BYTES = 2048 };
    return (cache->is_busy ? BUSY_BATCH_BYTES : QUIET_BATCH_BYTES) / block_bytes;
}

static void return_blocks(belay__heap *heap, belay__block *blocks)
{
    if (heap->mode == BELAY__HEAP_SLABS) {
        belay__slabs_return(heap, blocks);
        return;
    }
    for (belay__block *next; blocks; blocks = next) {
        next = blocks->next;
        belay__free(&heap->allocator, blocks);
    }
}

void *belay__cache_refill(belay__cache *cache, size_t size)
{
    belay__heap *heap = cache->heap;
    if (!is_cached(cache, size))
        return belay__malloc(&heap->allocator, size);
    size_t block_bytes = belay__round_up(size, BELAY__CLASS_BYTES);
    if (heap->mode != BELAY__HEAP_SLABS)
        return belay__malloc(&heap->allocator, block_bytes);

    size_t batch = batch_count(cache, block_bytes), count = batch;
    belay__free_list *list = belay__free_list_for(cache, size);
    list->first = belay__slabs_take(heap, cache->arena, block_bytes / BELAY__CLASS_BYTES, &count);
    list->room = (ptrdiff_t)(2 * batch - count);
    return belay__cache_try(cache, size);
}

void belay__cache_spill(belay__cache *cache, void *block, size_t size)
{
    if (!is_cached(cache, size)) {
        belay__free(&cache->heap->allocator, block);
        if (cache->heap->mode == BELAY__HEAP_SLABS)
            belay__heap_note_free(cache->heap, size);
        return;
    }
    belay__free_list *list = belay__free_list_for(cache, size);
    cache->has_spilled |= list->first != NULL;
    return_blocks(cache->heap, list->first);
    size_t batch = batch_count(cache, belay__round_up(size, BELAY__CLASS_BYTES));
    *list = (belay__free_list){.room = (ptrdiff_t)(2 * batch)};
    belay__cache_put(cache, block, size);
}

void belay__cache_flush(belay__cache *cache)
{
    for (belay__free_list *list = cache->lists; list < cache->lists + BELAY__CLASSES; list++) {
        if (list->first)
            return_blocks(cache->heap, list->first);
        *list = (belay__free_list){0};
    }
    cache->has_spilled = false;
}
