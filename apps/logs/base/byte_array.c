/* How a buffer grows, and its memory on the C heap. */
#include "base/byte_array.h"

#include <stdint.h>
#include <stdlib.h>

enum { SPARE_BYTES = 64 };

bool bytes_grow(bytes *b, size_t more, bytes_reallocator *reallocate, void *owner)
{
    size_t needed = b->size + more;
    size_t usual = b->capacity + b->capacity / 2;
    size_t capacity = (needed > usual ? needed : usual) + SPARE_BYTES;
    char *data = more < SIZE_MAX / 4 ? reallocate(owner, b, capacity) : NULL;
    if (!data) {
        b->failed = true;
        return false;
    }
    b->data = data;
    b->capacity = capacity;
    return true;
}

void *bytes_reallocate_on_heap(void *owner, const bytes *b, size_t capacity)
{
    (void)owner;
    return realloc(b->data, capacity);
}

void bytes_heap_free(bytes *b)
{
    free(b->data);
    *b = (bytes){0};
}
