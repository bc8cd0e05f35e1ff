/* See bytes.h. */
#include "nats/bytes.h"

enum { ROOM_MIN = 256, ROOM_KEPT = 4 << 20 };

bool belay__bytes_grow(belay__bytes *bytes, const belay__allocator *allocator, size_t size)
{
    if (size > SIZE_MAX / 4 - bytes->size)
        return false;
    /* With half the block free afterwards, each byte moves a constant number of times. */
    size_t needed = 2 * bytes->size + size;
    if (needed > bytes->room) {
        size_t room = needed > ROOM_MIN ? needed : ROOM_MIN;
        char *block = belay__realloc(allocator, bytes->block, room);
        if (!block)
            return false;
        bytes->block = block;
        bytes->room = room;
    }
    if (bytes->head)
        memmove(bytes->block, bytes->block + bytes->head, bytes->size);
    bytes->head = 0;
    return true;
}

bool belay__bytes_add(belay__bytes *bytes, const belay__allocator *allocator, const void *data,
                      size_t size)
{
    if (!size)
        return true;
    char *end = belay__bytes_extend(bytes, allocator, size);
    if (end)
        memcpy(end, data, size);
    return end;
}

bool belay__bytes_move(belay__bytes *to, belay__bytes *from, const belay__allocator *allocator)
{
    if (!to->size) {
        belay__bytes empty = *to;
        *to = *from;
        *from = empty;
        return true;
    }
    if (!belay__bytes_add(to, allocator, belay__bytes_data(from), from->size))
        return false;
    belay__bytes_drop(from, from->size);
    return true;
}

void belay__bytes_trim(belay__bytes *bytes, const belay__allocator *allocator)
{
    if (!bytes->size && bytes->room > ROOM_KEPT)
        belay__bytes_free(bytes, allocator);
}

void belay__bytes_free(belay__bytes *bytes, const belay__allocator *allocator)
{
    belay__free(allocator, bytes->block);
    *bytes = (belay__bytes){0};
}
