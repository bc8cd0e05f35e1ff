/* See buffer.h. */
#include "base/buffer.h"

enum { ROOM_MIN = 256, ROOM_KEPT = 4 << 20 };

bool belay__buffer_grow(belay__buffer *buffer, const belay__allocator *allocator, size_t size)
{
    if (size > SIZE_MAX / 4 - buffer->size)
        return false;
    /* With half the block free afterwards, each byte moves a constant number of times. */
    size_t needed = 2 * buffer->size + size;
    if (needed > buffer->room) {
        size_t room = needed > ROOM_MIN ? needed : ROOM_MIN;
        char *block = belay__realloc(allocator, buffer->block, room);
        if (!block)
            return false;
        buffer->block = block;
        buffer->room = room;
    }
    if (buffer->head)
        memmove(buffer->block, buffer->block + buffer->head, buffer->size);
    buffer->head = 0;
    return true;
}

bool belay__buffer_add(belay__buffer *buffer, const belay__allocator *allocator, const void *data,
                       size_t size)
{
    if (!size)
        return true;
    char *end = belay__buffer_extend(buffer, allocator, size);
    if (end)
        memcpy(end, data, size);
    return end;
}

bool belay__buffer_move(belay__buffer *to, belay__buffer *from, const belay__allocator *allocator)
{
    if (!to->size) {
        belay__buffer empty = *to;
        *to = *from;
        *from = empty;
        return true;
    }
    if (!belay__buffer_add(to, allocator, belay__buffer_data(from), from->size))
        return false;
    belay__buffer_drop(from, from->size);
    return true;
}

void belay__buffer_trim(belay__buffer *buffer, const belay__allocator *allocator)
{
    if (!buffer->size && buffer->room > ROOM_KEPT)
        belay__buffer_free(buffer, allocator);
}

void belay__buffer_free(belay__buffer *buffer, const belay__allocator *allocator)
{
    belay__free(allocator, buffer->block);
    *buffer = (belay__buffer){0};
}
