/* Segments: runs of small plain messages, packed end to end in one block.
 *
 * A long mailbox of separate envelopes would miss the cache for each of them, and take several
 * times the memory that its ceiling allows for. A packed message takes exactly what it counts for.
 * It is copied into an envelope when its turn comes, so only the code that walks lists meets
 * segments.
 *
 * Packing is never needed. The calls that pack use only blocks that the cache has at hand, so they
 * may run under a lock; belay__cache_restock should follow. */
#ifndef BELAY_MAILBOX_SEGMENT_H
#define BELAY_MAILBOX_SEGMENT_H

#include "mailbox/envelope.h"

enum { BELAY__PACKED_BYTES_MAX = 104 };

/* The offsets count from the start of the segment. */
typedef struct belay__segment {
    belay__envelope envelope;
    uint32_t read, write, end;
} belay__segment;

/* Precedes the bytes of a packed message. It is not aligned. */
typedef struct belay__packed {
    uint32_t type;
    uint32_t size;
    belay_ref sender;
} belay__packed;

_Static_assert(sizeof(belay__packed) == BELAY__MESSAGE_CHARGE, "the charge is the real size");

/* Whether a message of `size` bytes fits. */
BELAY__INLINE bool belay__segment_has_room(const belay__segment *segment, size_t size)
{
    return segment->write + sizeof(belay__packed) + size <= segment->end;
}

/* Adds an empty segment of `size` bytes to the list; NULL if the cache has no block at hand. */
BELAY__INLINE belay__segment *belay__segment_open(belay__envelopes *list, belay__cache *cache,
                                                  uint32_t size)
{
    belay__segment *segment = belay__cache_try(cache, size);
    if (!segment)
        return NULL;
    *segment = (belay__segment){{.size = BELAY__SEGMENT}, sizeof *segment, sizeof *segment, size};
    belay__envelopes_add(list, &segment->envelope);
    return segment;
}

/* Begins a packed message, and returns where its bytes go. */
BELAY__INLINE char *belay__segment_add(belay__segment *segment, belay__packed head)
{
    char *at = (char *)segment + segment->write;
    segment->write = (uint32_t)(segment->write + sizeof head + head.size);
    belay__pair_store(at, head.type, head.size);
    memcpy(at + offsetof(belay__packed, sender), &head.sender, sizeof head.sender);
    return at + sizeof head;
}

/* The packed message at `offset`, whose data is not aligned. */
BELAY__INLINE belay_msg belay__segment_view(const belay__segment *segment, size_t offset)
{
    const char *at = (const char *)segment + offset;
    belay_msg msg = {.data = at + sizeof(belay__packed)};
    memcpy(&msg.type, at, sizeof msg.type);
    memcpy(&msg.size, at + offsetof(belay__packed, size), sizeof msg.size);
    memcpy(&msg.sender, at + offsetof(belay__packed, sender), sizeof msg.sender);
    return msg;
}

/* Drops the first message of the segment that begins the list, and then the segment if it is
 * empty. Returns whether it was. */
BELAY__INLINE bool belay__segment_skip(belay__envelopes *list, belay__cache *cache,
                                       belay__segment *segment, size_t size)
{
    segment->read = (uint32_t)(segment->read + sizeof(belay__packed) + size);
    if (belay__likely(segment->read != segment->write))
        return false;
    belay__envelopes_pop(list);
    if (list->last)
        __builtin_prefetch(belay__envelopes_first(*list)->next);
    belay__cache_free(cache, segment, segment->end);
    return true;
}

/* Takes the first message of a list that has one. NULL if that is packed and memory has run out. */
BELAY__INLINE belay__envelope *belay__envelopes_take(belay__envelopes *list, belay__cache *cache)
{
    belay__segment *segment = (belay__segment *)list->last->next;
    if (segment->envelope.size != BELAY__SEGMENT)
        return belay__envelopes_pop(list);
    belay_msg msg = belay__segment_view(segment, segment->read);
    belay__envelope *envelope = belay__likely(msg.size <= BELAY__SMALL_MESSAGE_BYTES)
                                    ? belay__cache_alloc(cache, BELAY__LINE_BYTES)
                                    : belay__cache_alloc(cache, sizeof *envelope + msg.size);
    if (belay__unlikely(!envelope))
        return NULL;
    belay__pair_store(&envelope->type, msg.type, msg.size);
    envelope->sender = msg.sender;
    belay__copy(envelope + 1, msg.data, msg.size);
    belay__segment_skip(list, cache, segment, msg.size);
    return envelope;
}

/* Adds an envelope at the back, or packs its message there and frees it. */
void belay__envelopes_append(belay__envelopes *list, belay__cache *cache,
                             belay__envelope *envelope);

/* The same for all of `more`, which may have segments. It takes time for each message. */
void belay__envelopes_merge(belay__envelopes *list, belay__cache *cache, belay__envelopes more);

/* Calls `visit` for each message. `envelope` is NULL for one that is packed. */
BELAY_API void belay__envelopes_each(belay__envelopes list,
                                     void (*visit)(const belay_msg *msg,
                                                   const belay__envelope *envelope, void *arg),
                                     void *arg);

#endif
