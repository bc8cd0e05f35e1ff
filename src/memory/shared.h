/* The counted bytes behind a belay_buffer. Any thread may retain and release them. */
#ifndef BELAY_MEMORY_SHARED_H
#define BELAY_MEMORY_SHARED_H

#include "os/sync.h"

typedef struct belay__shared belay__shared;

/* What every belay_buffer pointer really points to. */
typedef struct belay__view {
    belay_buffer buffer;
    belay__shared *shared;
} belay__view;

struct belay__shared {
    belay__view view;
    _Atomic size_t refcount;
    belay__allocator allocator;
    void (*release)(void *);
    void *arg;
    belay__shared *next; /* in a list of those whose last reference is gone */
};

/* With one holder. If `data` is NULL the bytes are allocated too. The last release calls
 * `release(arg)`, unless that is NULL. Returns NULL, and calls nothing, when memory has run out. */
BELAY_API belay__shared *belay__shared_create(const belay__allocator *allocator, void *data,
                                              size_t size, void (*release)(void *), void *arg);

/* NULL is ignored. */
BELAY_API void belay__shared_release(belay__shared *shared);

/* The two halves of that. The first drops a reference, and returns whether it was the last. The
 * second then calls `release`, which is user code, and frees the bytes. */
BELAY_API bool belay__shared_drop(belay__shared *shared);
BELAY_API void belay__shared_destroy(void *shared);

static inline belay__shared *belay__shared_of(const belay_buffer *buffer)
{
    return ((const belay__view *)buffer)->shared;
}

static inline belay__shared *belay__shared_retain(belay__shared *shared)
{
    /* Relaxed: the caller is a holder already. */
    atomic_fetch_add_explicit(&shared->refcount, 1, memory_order_relaxed);
    return shared;
}

#endif
