/* The heap behind the threads' caches: small blocks, carved from slabs that go back to the
 * operating system when they stay unused.
 *
 * A slab holds blocks of one size class, and belongs to one arena until all of them are free. Each
 * worker has an arena, so that workers share no lock. A slab that has become empty is carved from
 * its start again, so a burst does not leave free blocks scattered for good. */
#ifndef BELAY_MEMORY_SLAB_H
#define BELAY_MEMORY_SLAB_H

#include "base/list.h"
#include "os/sync.h"

enum {
    BELAY__LINE_BYTES = 64, /* a block whose size is a multiple of this has its cache lines alone */
    BELAY__CLASS_BYTES = 16,
    BELAY__CACHED_BYTES = 1024, /* larger blocks come from the allocator */
    BELAY__CLASSES = BELAY__CACHED_BYTES / BELAY__CLASS_BYTES + 1,
};

typedef struct belay__block {
    struct belay__block *next;
} belay__block;

/* Zero is empty. */
typedef struct belay__arena {
    belay__lock lock;
    belay__list slabs[BELAY__CLASSES]; /* those that have a free block */
} belay__arena;

typedef enum belay__heap_mode {
    BELAY__HEAP_CACHED,  /* each block comes from the allocator, and threads keep a few */
    BELAY__HEAP_SLABS,   /* blocks come from slabs */
    BELAY__HEAP_CHECKED, /* no block is kept, so a memory checker sees each at its exact size */
} belay__heap_mode;

/* Zero is a heap over the C library's allocator, without slabs. */
typedef struct belay__heap {
    belay__allocator allocator;
    belay__heap_mode mode;
    bool never_packs;       /* see mailbox/segment.h; the test kit shows messages where they wait */
    belay__parker *trimmer; /* is unparked when belay__heap_trim has work */
    _Atomic size_t large_bytes_freed; /* since the latest trim */
    unsigned busy_trims;              /* the trimmer's: those in a row that found many such bytes */

    belay__lock lock;
    bool is_trim_due;
    belay__list empty; /* slabs that are in no arena, and still take memory */
    size_t empty_count;
    size_t unused_count; /* the fewest that were empty at any time since the latest trim */
    struct belay__region *regions, *regions_with_blanks;
    size_t region_count;
} belay__heap;

/* Takes up to `*count` blocks of a class, as a chain, and sets `*count` to their number. NULL when
 * memory has run out. */
belay__block *belay__slabs_take(belay__heap *heap, belay__arena *arena, size_t size_class,
                                size_t *count);

/* Returns a chain of blocks to their slabs, whichever arenas those are in. */
void belay__slabs_return(belay__heap *heap, belay__block *blocks);

/* Notes that a block of `size` bytes has gone back to the C library. */
void belay__heap_note_free(belay__heap *heap, size_t size);

/* Wakes the trimmer, if there is one. */
void belay__heap_request_trim(belay__heap *heap);

/* Gives the operating system what has stayed unused since the previous call, which should be about
 * a second ago. Returns whether a later call may find more. */
bool belay__heap_trim(belay__heap *heap);

BELAY_API void belay__heap_close(belay__heap *heap);

#endif
