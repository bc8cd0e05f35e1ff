/* Messages as they wait in a mailbox.
 *
 * A plain envelope is a header and the message's bytes. The `size` of any other kind is a marker:
 * - An extended envelope is for a message that needs more care: one with a buffer, an ask, or
 * poison or kill.
 * - A source is made in advance by the runtime, as for a tick; see mailbox/source.h.
 * - A segment packs many small messages; see mailbox/segment.h. It never leaves its list.
 *
 * Whoever holds an envelope that was accepted must end it with mailbox/dispose.h, unless it was
 * handled. That is what keeps the promise that nothing vanishes. */
#ifndef BELAY_MAILBOX_ENVELOPE_H
#define BELAY_MAILBOX_ENVELOPE_H

#include "cell/system.h"

#define BELAY__EXTENDED UINT32_MAX
#define BELAY__SOURCE (UINT32_MAX - 1)
#define BELAY__SEGMENT (UINT32_MAX - 2)

struct belay__envelope {
    belay__envelope *next;
    uint32_t type;
    uint32_t size;
    belay_ref sender;
};

typedef struct belay__extended {
    belay__envelope envelope;
    uint32_t size;
    bool is_for_all;  /* it was posted with BELAY_TO_ALL */
    bool is_pool_ask; /* a pool has passed it on, and no worker has looked at it yet */
    belay__shared *shared;
} belay__extended;

/* NULL if the envelope is of another kind. */
static inline belay__extended *belay__extended_of(const belay__envelope *envelope)
{
    return envelope->size == BELAY__EXTENDED ? (belay__extended *)envelope : NULL;
}

static inline bool belay__envelope_is_for_all(const belay__envelope *envelope)
{
    return belay__extended_of(envelope) && belay__extended_of(envelope)->is_for_all;
}

/* Whether it is poison or kill, which no handler sees. */
static inline bool belay__type_is_pill(uint32_t type)
{
    return type == BELAY_POISON || type == BELAY_KILL;
}

BELAY__INLINE bool belay__envelope_is_plain(const belay__envelope *envelope)
{
    return envelope->size < BELAY__SEGMENT;
}

/* A plain envelope takes a whole cache line at least. Such blocks are used over and over, and two
 * workers must not do that to halves of one line. */
enum { BELAY__SMALL_MESSAGE_BYTES = BELAY__LINE_BYTES - sizeof(belay__envelope) };

BELAY__INLINE size_t belay__plain_block_bytes(size_t size)
{
    return belay__likely(size <= BELAY__SMALL_MESSAGE_BYTES) ? BELAY__LINE_BYTES
                                                             : sizeof(belay__envelope) + size;
}

BELAY__INLINE void belay__plain_free(belay__cache *cache, belay__envelope *envelope)
{
    if (belay__likely(envelope->size <= BELAY__SMALL_MESSAGE_BYTES))
        belay__cache_free(cache, envelope, BELAY__LINE_BYTES);
    else
        belay__cache_free(cache, envelope, sizeof *envelope + envelope->size);
}

/* Copies `msg` from `sender`; with NULL data the bytes are left to be filled in. NULL when memory
 * has run out. */
BELAY_API belay__envelope *belay__envelope_create(belay__cache *cache, const belay_msg *msg,
                                                  belay_ref sender);

/* The same for a message that each worker of a pool is to get. */
belay__envelope *belay__envelope_create_for_all(belay__cache *cache, const belay_msg *msg,
                                                belay_ref sender);

/* The envelope as a handler sees it. */
BELAY_API void belay__envelope_read(const belay__envelope *envelope, belay_msg *msg);

static inline belay_msg belay__envelope_view(const belay__envelope *envelope)
{
    belay_msg msg;
    belay__envelope_read(envelope, &msg);
    return msg;
}

/* Frees an envelope that was never accepted, or has been accounted for. */
BELAY_API void belay__envelope_free(belay__runner *r, belay__envelope *envelope);

/* == Usage: bytes and a count of messages in one number, so that one addition keeps both == */

enum { BELAY__USAGE_SHIFT = 30, BELAY__MESSAGE_CHARGE = 16 };

/* Of one message with this many bytes. */
BELAY__INLINE uint64_t belay__usage_of(uint64_t bytes)
{
    return (bytes << BELAY__USAGE_SHIFT) +
           ((uint64_t)BELAY__MESSAGE_CHARGE << BELAY__USAGE_SHIFT | 1);
}

BELAY__INLINE uint64_t belay__usage_bytes(uint64_t usage)
{
    return usage >> BELAY__USAGE_SHIFT;
}

static inline uint64_t belay__usage_count(uint64_t usage)
{
    return usage & ((UINT64_C(1) << BELAY__USAGE_SHIFT) - 1);
}

/* What the envelope, which is not a segment, adds to a mailbox's usage. */
static inline uint64_t belay__envelope_usage(const belay__envelope *envelope)
{
    if (envelope->size != BELAY__EXTENDED)
        return belay__usage_of(envelope->size == BELAY__SOURCE ? 0 : envelope->size);
    const belay__extended *extended = (const belay__extended *)envelope;
    uint64_t bytes = extended->size + (extended->shared ? extended->shared->view.buffer.size : 0);
    return belay__usage_of(belay__min(bytes, BELAY__CEILING_MAX));
}

/* == Lists == */

/* NULL if the list is empty. */
BELAY__INLINE belay__envelope *belay__envelopes_first(belay__envelopes list)
{
    return list.last ? list.last->next : NULL;
}

/* The envelope after this one, or NULL. */
static inline belay__envelope *belay__envelopes_next(belay__envelopes list,
                                                     const belay__envelope *envelope)
{
    return envelope == list.last ? NULL : envelope->next;
}

/* A list of one. */
BELAY__INLINE belay__envelopes belay__envelopes_of(belay__envelope *envelope)
{
    envelope->next = envelope;
    return (belay__envelopes){envelope};
}

/* The first list and then the second. */
BELAY__INLINE belay__envelopes belay__envelopes_join(belay__envelopes front, belay__envelopes back)
{
    if (front.last && back.last) {
        belay__envelope *first = front.last->next;
        front.last->next = back.last->next;
        back.last->next = first;
    }
    return back.last ? back : front;
}

BELAY__INLINE void belay__envelopes_add(belay__envelopes *list, belay__envelope *envelope)
{
    *list = belay__envelopes_join(*list, belay__envelopes_of(envelope));
}

/* Unlinks the first envelope or segment of a list that has one. */
BELAY__INLINE belay__envelope *belay__envelopes_pop(belay__envelopes *list)
{
    belay__envelope *first = list->last->next;
    if (first == list->last)
        list->last = NULL;
    else
        list->last->next = first->next;
    return first;
}

/* Empties the list, and returns what it was. */
static inline belay__envelopes belay__envelopes_take_all(belay__envelopes *list)
{
    belay__envelopes all = *list;
    list->last = NULL;
    return all;
}

#endif
