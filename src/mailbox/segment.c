#include "mailbox/segment.h"

/* A run of small messages begins with a plain envelope, goes on in a short segment and then in long
 * ones. So where other kinds of envelopes keep breaking the run, little room is wasted. */
enum { SHORT_BYTES = 256, LONG_BYTES = BELAY__CACHED_BYTES };

static belay__segment *add_segment(belay__envelopes *list, belay__cache *cache)
{
    if (!list->last || list->last->size > BELAY__SEGMENT || cache->heap->never_packs)
        return NULL;
    uint32_t size = list->last->size == BELAY__SEGMENT ? LONG_BYTES : SHORT_BYTES;
    belay__segment *segment = belay__segment_open(list, cache, size);
    if (!segment) {
        cache->wanted = belay__cache_is_checked(cache) ? 0 : size;
        return NULL;
    }
    /* The next one should be at hand too, or the run would begin again. */
    if (!belay__free_list_for(cache, LONG_BYTES)->first)
        cache->wanted = LONG_BYTES;
    return segment;
}

static bool pack(belay__envelopes *list, belay__cache *cache, const belay_msg *msg)
{
    belay__segment *segment = (belay__segment *)list->last;
    bool fits = segment && segment->envelope.size == BELAY__SEGMENT &&
                belay__segment_has_room(segment, msg->size);
    if (!fits && !(segment = add_segment(list, cache)))
        return false;
    belay__packed head = {msg->type, msg->size, msg->sender};
    belay__copy(belay__segment_add(segment, head), msg->data, msg->size);
    return true;
}

static void free_block(belay__cache *cache, void *block, size_t size)
{
    belay__cache_put(cache, block, size);
    if (belay__free_list_for(cache, size)->room < 0 && !cache->wanted)
        cache->wanted = size;
}

void belay__envelopes_append(belay__envelopes *list, belay__cache *cache, belay__envelope *envelope)
{
    belay_msg msg = {envelope->type, envelope->size, envelope->sender, .data = envelope + 1};
    if (envelope->size <= BELAY__PACKED_BYTES_MAX && pack(list, cache, &msg))
        free_block(cache, envelope, belay__plain_block_bytes(msg.size));
    else
        belay__envelopes_add(list, envelope);
}

/* Returns whether the segment is empty now. */
static bool repack(belay__envelopes *list, belay__cache *cache, belay__segment *segment)
{
    while (segment->read != segment->write) {
        belay_msg msg = belay__segment_view(segment, segment->read);
        if (!pack(list, cache, &msg))
            return false;
        segment->read = (uint32_t)(segment->read + sizeof(belay__packed) + msg.size);
    }
    return true;
}

void belay__envelopes_merge(belay__envelopes *list, belay__cache *cache, belay__envelopes more)
{
    while (more.last) {
        belay__envelope *first = belay__envelopes_pop(&more);
        if (first->size != BELAY__SEGMENT)
            belay__envelopes_append(list, cache, first);
        else if (repack(list, cache, (belay__segment *)first))
            free_block(cache, first, ((belay__segment *)first)->end);
        else
            belay__envelopes_add(list, first);
    }
}

void belay__envelopes_each(belay__envelopes list,
                           void (*visit)(const belay_msg *, const belay__envelope *, void *),
                           void *arg)
{
    for (const belay__envelope *envelope = belay__envelopes_first(list); envelope;
         envelope = belay__envelopes_next(list, envelope)) {
        belay_msg msg;
        if (envelope->size != BELAY__SEGMENT) {
            msg = belay__envelope_view(envelope);
            visit(&msg, envelope, arg);
            continue;
        }
        const belay__segment *segment = (const belay__segment *)envelope;
        for (size_t at = segment->read; at < segment->write;
             at += sizeof(belay__packed) + msg.size) {
            msg = belay__segment_view(segment, at);
            visit(&msg, NULL, arg);
        }
    }
}
