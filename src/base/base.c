/* The allocator. */
#include "base/base.h"

#include <stdlib.h>

void *belay__malloc(const belay__allocator *allocator, size_t size)
{
    return allocator->call ? allocator->call(allocator->user, NULL, size) : malloc(size);
}

void *belay__zalloc(const belay__allocator *allocator, size_t size)
{
    void *block = belay__malloc(allocator, size);
    return block ? memset(block, 0, size) : NULL;
}

void *belay__realloc(const belay__allocator *allocator, void *block, size_t size)
{
    return allocator->call ? allocator->call(allocator->user, block, size) : realloc(block, size);
}

void belay__free(const belay__allocator *allocator, void *block)
{
    if (!allocator->call)
        free(block);
    else if (block)
        allocator->call(allocator->user, block, 0);
}
