#include "memory/cache.h"

enum { MAGAZINE_BYTES = 16384 };

static size_t block_bytes(size_t rank)
{
    return rank ? rank * BELAY__LINE_BYTES : BELAY__SMALLEST_BYTES;
}

static size_t magazine_blocks(size_t rank)
{
    return MAGAZINE_BYTES / block_bytes(rank);
}

static void deposit(belay__depot *depot, size_t rank, belay__block *magazine, size_t room)
{
    if (!magazine)
        return;
    magazine->room = room;
    belay__lock_take(&depot->lock);
    magazine->next_magazine = depot->magazines[rank];
    depot->magazines[rank] = magazine;
    belay__lock_drop(&depot->lock);
}

static belay__block *carve(belay__depot *depot, size_t rank)
{
    char *slab = belay__malloc(&depot->allocator, MAGAZINE_BYTES + BELAY__LINE_BYTES);
    if (!slab)
        return NULL;
    belay__lock_take(&depot->lock);
    *(void **)slab = depot->slabs;
    depot->slabs = slab;
    belay__lock_drop(&depot->lock);

    char *first = slab + BELAY__LINE_BYTES - (uintptr_t)slab % BELAY__LINE_BYTES;
    belay__block *next = NULL;
    for (size_t i = magazine_blocks(rank); i-- > 0;) {
        belay__block *block = (belay__block *)(first + i * block_bytes(rank));
        block->next = next;
        next = block;
    }
    return next;
}

static belay__shelf withdraw(belay__depot *depot, size_t rank)
{
    belay__lock_take(&depot->lock);
    belay__block *magazine = depot->magazines[rank];
    if (magazine)
        depot->magazines[rank] = magazine->next_magazine;
    belay__lock_drop(&depot->lock);
    if (magazine)
        return (belay__shelf){.free = magazine, .room = magazine->room};
    return (belay__shelf){.free = carve(depot, rank)};
}

void *belay__cache_refill(belay__cache *cache, size_t size)
{
    if (size > BELAY__CACHED_BYTES)
        return belay__malloc(&cache->depot->allocator, size);
    size_t rank = belay__class_of(size);
    cache->drawn += magazine_blocks(rank);
    belay__block *spare = cache->spares[rank];
    cache->spares[rank] = NULL;
    cache->shelves[rank] = spare ? (belay__shelf){.free = spare} : withdraw(cache->depot, rank);
    return belay__cache_try(cache, size);
}

void belay__cache_spill(belay__cache *cache, void *block, size_t size)
{
    if (size > BELAY__CACHED_BYTES) {
        belay__free(&cache->depot->allocator, block);
        return;
    }
    size_t rank = belay__class_of(size);
    deposit(cache->depot, rank, cache->spares[rank], 0);
    cache->spares[rank] = cache->shelves[rank].free;
    ((belay__block *)block)->next = NULL;
    cache->shelves[rank] = (belay__shelf){.free = block, .room = magazine_blocks(rank) - 1};
}

void belay__cache_close(belay__cache *cache)
{
    for (size_t rank = 0; rank < BELAY__CLASSES; rank++) {
        deposit(cache->depot, rank, cache->spares[rank], 0);
        deposit(cache->depot, rank, cache->shelves[rank].free, cache->shelves[rank].room);
    }
    *cache = (belay__cache){.depot = cache->depot};
}

void belay__depot_close(belay__depot *depot)
{
    for (void *slab = depot->slabs, *next; slab; slab = next) {
        next = *(void **)slab;
        belay__free(&depot->allocator, slab);
    }
    *depot = (belay__depot){.allocator = depot->allocator};
}
