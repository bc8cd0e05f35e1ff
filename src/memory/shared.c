#include "memory/shared.h"

#define HEADER_BYTES ((sizeof(belay__shared) + 15) & ~(size_t)15)

belay__shared *belay__shared_create(const belay__allocator *allocator, void *data, size_t size,
                                    void (*release)(void *), void *arg)
{
    if (size > PTRDIFF_MAX - HEADER_BYTES)
        return NULL;
    belay__shared *shared = belay__malloc(allocator, HEADER_BYTES + (data ? 0 : size));
    if (shared)
        *shared = (belay__shared){
            .view = {{data ? data : (char *)shared + HEADER_BYTES, size}, shared},
            .refcount = 1,
            .allocator = *allocator,
            .release = release,
            .arg = arg,
        };
    return shared;
}

bool belay__shared_drop(belay__shared *shared)
{
    /* Acquire and release: the last holder sees all that the others did. Pairs with itself. */
    return atomic_fetch_sub_explicit(&shared->refcount, 1, memory_order_acq_rel) == 1;
}

void belay__shared_destroy(void *block)
{
    belay__shared *shared = block;
    belay__assert_unlocked();
    if (shared->release)
        shared->release(shared->arg);
    belay__allocator allocator = shared->allocator;
    belay__free(&allocator, shared);
}

void belay__shared_release(belay__shared *shared)
{
    if (shared && belay__shared_drop(shared))
        belay__shared_destroy(shared);
}
