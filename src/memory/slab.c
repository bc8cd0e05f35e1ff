#include "memory/slab.h"

#include "os/pages.h"

enum {
    SLAB_BYTES = 64 << 10,
    REGION_BYTES = 2 << 20,
    SLABS_PER_REGION = REGION_BYTES / SLAB_BYTES,
    SMALL_REGIONS = 4,          /* a heap that outgrows these gets huge pages */
    EMPTY_KEPT = 16,            /* slabs; less is not worth a trim */
    LARGE_KEPT_BYTES = 4 << 20, /* likewise */
};

/* Slabs are mapped a region at a time. A blank slab is one that takes no memory. */
typedef struct belay__region {
    struct belay__region *next, *next_with_blanks;
    char *base;
    uint32_t blanks; /* a bit for each slab */
} region;

_Static_assert(SLABS_PER_REGION == 32, "`blanks` has a bit for each slab");

/* The first cache line of a slab. While the slab is in an arena, that arena's lock guards it. */
typedef struct slab {
    belay__node node;
    belay__arena *arena;
    region *home;
    belay__block *free;
    uint32_t used;   /* blocks that are handed out */
    uint32_t carved; /* bytes; the rest has not been used since the slab was empty */
    uint32_t block_bytes;
} slab;

_Static_assert(sizeof(slab) <= BELAY__LINE_BYTES, "blocks begin on the second cache line");

static slab *slab_of(belay__block *block)
{
    return (slab *)((char *)block - (uintptr_t)block % SLAB_BYTES);
}

/* == Empty slabs == */

/* The caller holds the heap's lock. */
static void add_blanks(belay__heap *heap, region *home, uint32_t blanks)
{
    if (!home->blanks) {
        home->next_with_blanks = heap->regions_with_blanks;
        heap->regions_with_blanks = home;
    }
    home->blanks |= blanks;
}

static bool add_region(belay__heap *heap, bool huge)
{
    region *home = belay__zalloc(&heap->allocator, sizeof *home);
    if (!home || !(home->base = belay__pages_map(REGION_BYTES, REGION_BYTES, huge))) {
        belay__free(&heap->allocator, home);
        return false;
    }
    belay__lock_take(&heap->lock);
    home->next = heap->regions;
    heap->regions = home;
    heap->region_count++;
    add_blanks(heap, home, UINT32_MAX);
    belay__lock_drop(&heap->lock);
    return true;
}

/* The caller holds the heap's lock. NULL if there is none. */
static slab *pop_empty(belay__heap *heap)
{
    slab *s = (slab *)heap->empty.first;
    if (s) {
        belay__list_remove(&s->node);
        heap->empty_count--;
        heap->unused_count = belay__min(heap->unused_count, heap->empty_count);
    }
    return s;
}

/* A slab of which only `home` is set, or NULL when memory has run out. */
static slab *take_empty(belay__heap *heap)
{
    for (;;) {
        belay__lock_take(&heap->lock);
        slab *s = pop_empty(heap);
        region *home = s ? s->home : heap->regions_with_blanks;
        if (home && !s) {
            s = (slab *)(home->base + (size_t)__builtin_ctz(home->blanks) * SLAB_BYTES);
            home->blanks &= home->blanks - 1;
            if (!home->blanks)
                heap->regions_with_blanks = home->next_with_blanks;
        }
        bool huge = heap->region_count >= SMALL_REGIONS;
        belay__lock_drop(&heap->lock);
        if (s) {
            s->home = home;
            return s;
        }
        if (!add_region(heap, huge))
            return NULL;
    }
}

void belay__heap_request_trim(belay__heap *heap)
{
    if (heap->trimmer)
        belay__parker_wake(belay__parker_unpark(heap->trimmer));
}

static void put_empty(belay__heap *heap, slab *s)
{
    belay__lock_take(&heap->lock);
    belay__list_add(&heap->empty, &s->node);
    bool is_surplus = ++heap->empty_count == EMPTY_KEPT + 1 && !heap->is_trim_due;
    heap->is_trim_due |= is_surplus;
    belay__lock_drop(&heap->lock);
    if (is_surplus)
        belay__heap_request_trim(heap);
}

/* == Blocks == */

static bool has_uncarved(const slab *s)
{
    return s->carved + s->block_bytes <= SLAB_BYTES;
}

static belay__block *take_from(slab *s, size_t *count)
{
    belay__block *first = s->free, **link = &first;
    size_t taken = 0;
    for (; s->free && taken < *count; taken++) {
        link = &s->free->next;
        s->free = s->free->next;
    }
    for (; has_uncarved(s) && taken < *count; taken++) {
        *link = (belay__block *)((char *)s + s->carved);
        link = &(*link)->next;
        s->carved += s->block_bytes;
    }
    *link = NULL;
    s->used += (uint32_t)taken;
    if (!s->free && !has_uncarved(s))
        belay__list_remove(&s->node);
    *count = taken;
    return first;
}

belay__block *belay__slabs_take(belay__heap *heap, belay__arena *arena, size_t size_class,
                                size_t *count)
{
    belay__lock_take(&arena->lock);
    slab *s = (slab *)arena->slabs[size_class].first;
    if (!s) {
        belay__lock_drop(&arena->lock);
        s = take_empty(heap);
        if (!s)
            return NULL;
        *s = (slab){.arena = arena,
                    .home = s->home,
                    .carved = BELAY__LINE_BYTES,
                    .block_bytes = (uint32_t)(size_class * BELAY__CLASS_BYTES)};
        belay__lock_take(&arena->lock);
        belay__list_add(&arena->slabs[size_class], &s->node);
    }
    belay__block *blocks = take_from(s, count);
    belay__lock_drop(&arena->lock);
    return blocks;
}

/* Returns the blocks at the front of the chain that are of its first block's slab. Gives the rest
 * of the chain. The caller holds the lock of that slab's arena. */
static belay__block *return_run(slab *s, belay__block *first)
{
    belay__block *last = first;
    for (s->used--; last->next && slab_of(last->next) == s; s->used--)
        last = last->next;
    belay__block *rest = last->next;
    last->next = s->free;
    s->free = first;
    if (!s->used)
        belay__list_remove(&s->node);
    else if (!s->node.link)
        belay__list_add(&s->arena->slabs[s->block_bytes / BELAY__CLASS_BYTES], &s->node);
    return rest;
}

void belay__slabs_return(belay__heap *heap, belay__block *blocks)
{
    while (blocks) {
        slab *s = slab_of(blocks);
        belay__arena *arena = s->arena;
        belay__lock_take(&arena->lock);
        blocks = return_run(s, blocks);
        while (s->used && blocks && slab_of(blocks)->arena == arena) {
            s = slab_of(blocks);
            blocks = return_run(s, blocks);
        }
        bool is_empty = !s->used;
        belay__lock_drop(&arena->lock);
        if (is_empty)
            put_empty(heap, s);
    }
}

/* == Giving memory back == */

void belay__heap_note_free(belay__heap *heap, size_t size)
{
    /* Relaxed: it is only a hint. Once a trim is due, nobody writes to the shared line. */
    if (belay__load_relaxed(heap->large_bytes_freed) < LARGE_KEPT_BYTES &&
        atomic_fetch_add_explicit(&heap->large_bytes_freed, size, memory_order_relaxed) + size >=
            LARGE_KEPT_BYTES)
        belay__heap_request_trim(heap);
}

/* The C library is asked once large blocks have stopped being freed, or now and then if they never
 * do, because it has to walk all of its free memory. */
static bool trim_large(belay__heap *heap)
{
    enum { BUSY_TRIMS_MAX = 30 };
    bool is_busy = belay__load_relaxed(heap->large_bytes_freed) >= LARGE_KEPT_BYTES;
    if (is_busy)
        belay__store_relaxed(heap->large_bytes_freed, 0);
    if (is_busy && ++heap->busy_trims < BUSY_TRIMS_MAX)
        return true;
    if (heap->busy_trims)
        belay__malloc_trim();
    heap->busy_trims = is_busy;
    return is_busy;
}

bool belay__heap_trim(belay__heap *heap)
{
    belay__lock_take(&heap->lock);
    while (heap->unused_count && heap->empty_count > EMPTY_KEPT) {
        heap->unused_count--;
        slab *s = pop_empty(heap);
        region *home = s->home;
        belay__lock_drop(&heap->lock);
        belay__pages_discard(s, SLAB_BYTES);
        belay__lock_take(&heap->lock);
        add_blanks(heap, home, UINT32_C(1) << ((char *)s - home->base) / SLAB_BYTES);
    }
    heap->unused_count = heap->empty_count;
    bool has_more = heap->is_trim_due = heap->empty_count > EMPTY_KEPT;
    belay__lock_drop(&heap->lock);
    return trim_large(heap) || has_more;
}

void belay__heap_close(belay__heap *heap)
{
    for (region *home = heap->regions, *next; home; home = next) {
        next = home->next;
        belay__pages_unmap(home->base, REGION_BYTES);
        belay__free(&heap->allocator, home);
    }
}
