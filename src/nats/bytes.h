/* A queue of bytes that stay in one piece. Zero is empty. */
#ifndef BELAY_NATS_BYTES_H
#define BELAY_NATS_BYTES_H

#include "base/base.h"

typedef struct belay__bytes {
    char *block;
    size_t head; /* bytes that were dropped from the front */
    size_t size;
    size_t room;
} belay__bytes;

static inline char *belay__bytes_data(const belay__bytes *bytes)
{
    return bytes->block ? bytes->block + bytes->head : NULL;
}

/* Makes room for `size` more, and may move the bytes. False when memory has run out. */
bool belay__bytes_grow(belay__bytes *bytes, const belay__allocator *allocator, size_t size);

/* Adds `size` bytes, at least one, for the caller to fill. NULL when memory has run out. */
static inline char *belay__bytes_extend(belay__bytes *bytes, const belay__allocator *allocator,
                                        size_t size)
{
    if (size > bytes->room - bytes->head - bytes->size &&
        !belay__bytes_grow(bytes, allocator, size))
        return NULL;
    bytes->size += size;
    return bytes->block + bytes->head + bytes->size - size;
}

bool belay__bytes_add(belay__bytes *bytes, const belay__allocator *allocator, const void *data,
                      size_t size);

/* Moves all of `from` to the end of `to`. If memory has run out, both stay as they are. */
bool belay__bytes_move(belay__bytes *to, belay__bytes *from, const belay__allocator *allocator);

/* Drops `size` bytes from the front. They stay readable until the next call that adds or trims. */
static inline void belay__bytes_drop(belay__bytes *bytes, size_t size)
{
    bytes->size -= size;
    bytes->head = bytes->size ? bytes->head + size : 0;
}

/* Gives back the memory of an empty queue that one large message has stretched. */
void belay__bytes_trim(belay__bytes *bytes, const belay__allocator *allocator);

void belay__bytes_free(belay__bytes *bytes, const belay__allocator *allocator);

#endif
