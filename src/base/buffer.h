/* A growing buffer: bytes in one piece, added at the end and dropped from the front. Zero is empty.
 */
#ifndef BELAY_BASE_BUFFER_H
#define BELAY_BASE_BUFFER_H

#include "base/base.h"

typedef struct belay__buffer {
    char *block;
    size_t head; /* bytes that were dropped from the front */
    size_t size;
    size_t room;
} belay__buffer;

static inline char *belay__buffer_data(const belay__buffer *buffer)
{
    return buffer->block ? buffer->block + buffer->head : NULL;
}

/* Makes room for `size` more, and may move the bytes. False when memory has run out. */
BELAY_API bool belay__buffer_grow(belay__buffer *buffer, const belay__allocator *allocator,
                                  size_t size);

/* Adds `size` bytes, at least one, for the caller to fill. NULL when memory has run out. */
static inline char *belay__buffer_extend(belay__buffer *buffer, const belay__allocator *allocator,
                                         size_t size)
{
    if (size > buffer->room - buffer->head - buffer->size &&
        !belay__buffer_grow(buffer, allocator, size))
        return NULL;
    buffer->size += size;
    return buffer->block + buffer->head + buffer->size - size;
}

BELAY_API bool belay__buffer_add(belay__buffer *buffer, const belay__allocator *allocator,
                                 const void *data, size_t size);

/* Moves all of `from` to the end of `to`. If memory has run out, both stay as they are. */
BELAY_API bool belay__buffer_move(belay__buffer *to, belay__buffer *from,
                                  const belay__allocator *allocator);

/* Drops `size` bytes from the front. They stay readable until the next call that adds or trims. */
static inline void belay__buffer_drop(belay__buffer *buffer, size_t size)
{
    buffer->size -= size;
    buffer->head = buffer->size ? buffer->head + size : 0;
}

/* Gives back the memory of an empty buffer that one large message has stretched. */
BELAY_API void belay__buffer_trim(belay__buffer *buffer, const belay__allocator *allocator);

BELAY_API void belay__buffer_free(belay__buffer *buffer, const belay__allocator *allocator);

#endif
