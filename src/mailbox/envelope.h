/* Messages as they sit in a mailbox.
 *
 * A plain envelope is a header and its bytes. Whatever needs more care is an extended envelope: a
 * message with a buffer, an ask, poison or kill, or a source (see source.h). Whoever holds an
 * envelope must end it with belay__envelope_dispose, which is what keeps the promise that nothing
 * vanishes. */
#ifndef BELAY_MAILBOX_ENVELOPE_H
#define BELAY_MAILBOX_ENVELOPE_H

#include "memory/cache.h"
#include "memory/shared.h"

typedef struct belay__runner belay__runner;
typedef struct belay__incident belay__incident;

#define BELAY__EXTENDED UINT32_MAX /* as an envelope's size */

/* In a plain envelope's size: its block is one cache line, even if half would do. The blocks of a
 * short mailbox are used over and over, and two workers must not do that to halves of one line. */
#define BELAY__ROOMY (UINT32_C(1) << 31)

typedef struct belay__envelope {
    struct belay__envelope *next;
    uint32_t type;
    uint32_t size;
    belay_ref sender;
} belay__envelope;

/* The commonest data: a number, a pointer or a ref. The short paths are compiled once more for this
 * size, which leaves them little to compute. */
enum { BELAY__WORD_BYTES = 8 };

/* The size of a plain envelope's data. */
BELAY__INLINE uint32_t belay__plain_size(uint32_t size_field)
{
    return size_field & ~BELAY__ROOMY;
}

/* The size of its block. */
BELAY__INLINE size_t belay__plain_block(uint32_t size_field)
{
    return size_field & BELAY__ROOMY ? BELAY__LINE_BYTES : sizeof(belay__envelope) + size_field;
}

typedef struct belay__extended {
    belay__envelope envelope;
    uint32_t size;
    bool is_source;
    belay__shared *shared;
} belay__extended;

/* Envelopes in order. Zero is empty. */
typedef struct belay__envelopes {
    belay__envelope *last; /* in a ring: its `next` is the first */
} belay__envelopes;

static inline void belay__envelopes_join(belay__envelopes *list, belay__envelopes more)
{
    if (list->last && more.last) {
        belay__envelope *first = list->last->next;
        list->last->next = more.last->next;
        more.last->next = first;
    }
    if (more.last)
        list->last = more.last;
}

static inline void belay__envelopes_add(belay__envelopes *list, belay__envelope *envelope)
{
    envelope->next = envelope;
    belay__envelopes_join(list, (belay__envelopes){envelope});
}

/* Unlinks the first envelope of a list that has one. */
static inline belay__envelope *belay__envelopes_pop(belay__envelopes *list)
{
    belay__envelope *first = list->last->next;
    list->last->next = first->next;
    if (first == list->last)
        list->last = NULL;
    return first;
}

/* Empties the list into a chain that ends in NULL. */
static inline belay__envelope *belay__envelopes_take(belay__envelopes *list)
{
    if (!list->last)
        return NULL;
    belay__envelope *first = list->last->next;
    list->last->next = NULL;
    list->last = NULL;
    return first;
}

/* A load is bytes and a count of envelopes in one number, so that one addition keeps both. */
enum { BELAY__USAGE_SHIFT = 30, BELAY__MESSAGE_CHARGE = 16 };
#define BELAY__CEILING_DEFAULT ((uint64_t)256 << 20)
#define BELAY__CEILING_MAX ((uint64_t)8 << 30)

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

static inline belay__extended *belay__extended_of(const belay__envelope *envelope)
{
    return envelope->size == BELAY__EXTENDED ? (belay__extended *)envelope : NULL;
}

/* What the envelope adds to a mailbox's load. */
static inline uint64_t belay__envelope_usage(const belay__envelope *envelope)
{
    const belay__extended *extended = belay__extended_of(envelope);
    if (!extended)
        return belay__usage_of(belay__plain_size(envelope->size));
    uint64_t bytes = extended->size + (extended->shared ? extended->shared->view.buffer.size : 0);
    return belay__usage_of(bytes < BELAY__CEILING_MAX ? bytes : BELAY__CEILING_MAX);
}

/* Copies `msg` from `sender`; with NULL data the bytes are left to be filled in. NULL when memory
 * has run out. */
BELAY_API belay__envelope *belay__envelope_create(belay__cache *cache, const belay_msg *msg,
                                                  belay_ref sender);

/* The envelope as a handler sees it. */
BELAY_API belay_msg belay__envelope_view(const belay__envelope *envelope);

/* Frees an envelope that was never accepted, or has been settled. */
BELAY_API void belay__envelope_free(belay__runner *r, belay__envelope *envelope);

typedef enum belay__fate {
    BELAY__HANDLED,
    BELAY__FAILED, /* for good */
    BELAY__UNDELIVERED,
} belay__fate;

typedef struct belay__disposal {
    belay__fate fate;
    belay_ref actor;        /* whom it was for */
    belay__incident *cause; /* may be NULL unless it failed */
    belay_ref quarantine;   /* if it failed */
    const char *reason;     /* if it was not delivered */
    belay_err error;        /* for an asker, if it was not delivered */
} belay__disposal;

/* The one end of every accepted envelope: reports it, answers its asker, and frees it. */
BELAY_API void belay__envelope_dispose(belay__runner *r, belay__envelope *envelope,
                                       const belay__disposal *ending);

/* As belay__envelope_dispose, for an envelope that is still being read, and is freed later. */
void belay__envelope_account(belay__runner *r, belay__envelope *envelope,
                             const belay__disposal *ending);

/* Settles a chain of envelopes as dead letters of `actor`, which has stopped. */
void belay__dead_letters(belay__runner *r, belay__envelope *envelopes, belay_ref actor,
                         belay__incident *cause);

#endif
