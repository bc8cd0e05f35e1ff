/* Messages as they sit in a mailbox.
 *
 * A plain letter is a header and its bytes. Whatever needs more care is a parcel: a message with a
 * buffer, an ask, poison or kill, or a source (see source.h). Whoever holds a letter must end it
 * with belay__letter_settle, which is what keeps the promise that nothing vanishes. */
#ifndef BELAY_MAILBOX_ENVELOPE_H
#define BELAY_MAILBOX_ENVELOPE_H

#include "memory/cache.h"
#include "memory/shared.h"

typedef struct belay__runner belay__runner;
typedef struct belay__incident belay__incident;

#define BELAY__PARCEL UINT32_MAX /* as a letter's size */

/* In a plain letter's size: its block is one cache line, even if half would do. The blocks of a
 * short mailbox are used over and over, and two workers must not do that to halves of one line. */
#define BELAY__ROOMY (UINT32_C(1) << 31)

typedef struct belay__letter {
    struct belay__letter *next;
    uint32_t type;
    uint32_t size;
    belay_ref sender;
} belay__letter;

/* The commonest data: a number, a pointer or a ref. The short paths are compiled once more for this
 * size, which leaves them little to compute. */
enum { BELAY__WORD_BYTES = 8 };

/* The size of a plain letter's data. */
BELAY__INLINE uint32_t belay__plain_size(uint32_t size_field)
{
    return size_field & ~BELAY__ROOMY;
}

/* The size of its block. */
BELAY__INLINE size_t belay__plain_block(uint32_t size_field)
{
    return size_field & BELAY__ROOMY ? BELAY__LINE_BYTES : sizeof(belay__letter) + size_field;
}

typedef struct belay__parcel {
    belay__letter letter;
    uint32_t size;
    bool is_source;
    belay__shared *shared;
} belay__parcel;

/* Letters in order. Zero is empty. */
typedef struct belay__letters {
    belay__letter *last; /* in a ring: its `next` is the first */
} belay__letters;

static inline void belay__letters_join(belay__letters *list, belay__letters more)
{
    if (list->last && more.last) {
        belay__letter *first = list->last->next;
        list->last->next = more.last->next;
        more.last->next = first;
    }
    if (more.last)
        list->last = more.last;
}

static inline void belay__letters_add(belay__letters *list, belay__letter *letter)
{
    letter->next = letter;
    belay__letters_join(list, (belay__letters){letter});
}

/* Unlinks the first letter of a list that has one. */
static inline belay__letter *belay__letters_pop(belay__letters *list)
{
    belay__letter *first = list->last->next;
    list->last->next = first->next;
    if (first == list->last)
        list->last = NULL;
    return first;
}

/* Empties the list into a chain that ends in NULL. */
static inline belay__letter *belay__letters_take(belay__letters *list)
{
    if (!list->last)
        return NULL;
    belay__letter *first = list->last->next;
    list->last->next = NULL;
    list->last = NULL;
    return first;
}

/* A load is bytes and a count of letters in one number, so that one addition keeps both. */
enum { BELAY__LOAD_SHIFT = 30, BELAY__LETTER_CHARGE = 16 };
#define BELAY__CEILING_DEFAULT ((uint64_t)256 << 20)
#define BELAY__CEILING_MAX ((uint64_t)8 << 30)

BELAY__INLINE uint64_t belay__load_of(uint64_t bytes)
{
    return (bytes << BELAY__LOAD_SHIFT) + ((uint64_t)BELAY__LETTER_CHARGE << BELAY__LOAD_SHIFT | 1);
}

BELAY__INLINE uint64_t belay__load_bytes(uint64_t load)
{
    return load >> BELAY__LOAD_SHIFT;
}

static inline uint64_t belay__load_count(uint64_t load)
{
    return load & ((UINT64_C(1) << BELAY__LOAD_SHIFT) - 1);
}

static inline belay__parcel *belay__parcel_of(const belay__letter *letter)
{
    return letter->size == BELAY__PARCEL ? (belay__parcel *)letter : NULL;
}

/* What the letter adds to a mailbox's load. */
static inline uint64_t belay__letter_load(const belay__letter *letter)
{
    const belay__parcel *parcel = belay__parcel_of(letter);
    if (!parcel)
        return belay__load_of(belay__plain_size(letter->size));
    uint64_t bytes = parcel->size + (parcel->shared ? parcel->shared->view.buffer.size : 0);
    return belay__load_of(bytes < BELAY__CEILING_MAX ? bytes : BELAY__CEILING_MAX);
}

/* Copies `msg` from `sender`; with NULL data the bytes are left to be filled in. NULL when memory
 * has run out. */
BELAY_API belay__letter *belay__letter_create(belay__cache *cache, const belay_msg *msg,
                                              belay_ref sender);

/* The letter as a handler sees it. */
BELAY_API belay_msg belay__letter_view(const belay__letter *letter);

/* Frees a letter that was never accepted, or has been settled. */
BELAY_API void belay__letter_free(belay__runner *r, belay__letter *letter);

typedef enum belay__fate {
    BELAY__HANDLED,
    BELAY__FAILED, /* for good */
    BELAY__UNDELIVERED,
} belay__fate;

typedef struct belay__ending {
    belay__fate fate;
    belay_ref actor;        /* whom it was for */
    belay__incident *cause; /* may be NULL unless it failed */
    belay_ref quarantine;   /* if it failed */
    const char *reason;     /* if it was not delivered */
    belay_err error;        /* for an asker, if it was not delivered */
} belay__ending;

/* The one end of every accepted letter: reports it, answers its asker, and frees it. */
BELAY_API void belay__letter_settle(belay__runner *r, belay__letter *letter,
                                    const belay__ending *ending);

/* As belay__letter_settle, for a letter that is still being read, and is freed later. */
void belay__letter_account(belay__runner *r, belay__letter *letter, const belay__ending *ending);

/* Settles a chain of letters as dead letters of `actor`, which has stopped. */
void belay__letters_bury(belay__runner *r, belay__letter *letters, belay_ref actor,
                         belay__incident *cause);

#endif
