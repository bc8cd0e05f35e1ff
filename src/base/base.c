/* The allocator. The user's is user code, so no lock may be held when it is called. */
#include "base/base.h"

#include "base/lock_order.h"

#include <stdlib.h>

static void *call(const belay__allocator *allocator, void *block, size_t size)
{
    belay__assert_unlocked();
    return allocator->call(allocator->user, block, size);
}

void *belay__malloc(const belay__allocator *allocator, size_t size)
{
    return allocator->call ? call(allocator, NULL, size) : malloc(size);
}

void *belay__zalloc(const belay__allocator *allocator, size_t size)
{
    void *block = belay__malloc(allocator, size);
    return block ? memset(block, 0, size) : NULL;
}

void *belay__realloc(const belay__allocator *allocator, void *block, size_t size)
{
    return allocator->call ? call(allocator, block, size) : realloc(block, size);
}

void belay__free(const belay__allocator *allocator, void *block)
{
    if (!allocator->call)
        free(block);
    else if (block)
        call(allocator, block, 0);
}
