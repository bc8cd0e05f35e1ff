/* The program's growing buffer. It needs nothing of libbelay, so the parsers can use it.
 *
 * The functions here keep a buffer on the C heap, and record a lack of memory in `failed`, which
 * the caller checks once after a series of calls. Those in bytes.h keep it in an actor's instance,
 * and fail the turn. A buffer is used with one set or the other. */
#ifndef LOGS_BYTE_ARRAY_H
#define LOGS_BYTE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>

/* An array of bytes, or of anything else. All zero is empty. */
typedef struct bytes {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
} bytes;

/* Returns `capacity` bytes that start with the content of `b`, and releases the old ones. Returns
 * NULL, and leaves the old ones, if there is no memory. */
typedef void *bytes_reallocator(void *owner, const bytes *b, size_t capacity);

bytes_reallocator bytes_reallocate_on_heap;

/* The slow path of bytes_make_room(). */
bool bytes_grow(bytes *b, size_t more, bytes_reallocator *reallocate, void *owner);

/* Makes room for `more` bytes after `size`. On success `data` is not NULL. */
static inline bool bytes_make_room(bytes *b, size_t more, bytes_reallocator *reallocate,
                                   void *owner)
{
    return more < b->capacity - b->size || bytes_grow(b, more, reallocate, owner);
}

static inline bool bytes_heap_reserve(bytes *b, size_t more)
{
    return bytes_make_room(b, more, bytes_reallocate_on_heap, NULL);
}

void bytes_heap_free(bytes *b);

#endif
