/* Sources: envelopes that the runtime makes in advance and posts later, such as ticks and notices,
 * so that posting cannot fail. An actor registers a source in one of its maps and may cancel it at
 * any time; one that is queued by then is dropped unseen.
 *
 * The map holds one count, and each posting another. Only the owner registers and cancels. */
#ifndef BELAY_MAILBOX_SOURCE_H
#define BELAY_MAILBOX_SOURCE_H

#include "cell/system.h"

typedef struct belay__source belay__source;

typedef struct belay__source_ops {
    size_t size;
    bool urgent;    /* it passes a hold */
    bool stashable; /* it happens once, and is worth keeping */
    /* Fills in what the envelope's header does not say. */
    void (*view)(const belay__source *source, belay_msg *msg);
    /* Makes sure that it will not be posted again. May be NULL, as may the next two. */
    void (*disarm)(belay__runner *r, belay__source *source);
    /* Its turn is over, and it was not cancelled. */
    void (*spent)(belay__runner *r, belay__source *source);
    void (*destroy)(belay__runner *r, belay__source *source);
} belay__source_ops;

struct belay__source {
    belay__extended extended;
    const belay__source_ops *ops;
    belay_ref owner;
    belay__map *map;
    belay__map_node node;
    const belay__source *origin; /* whose cancellation withdraws this one too; or NULL */
    _Atomic uint32_t refcount;
    _Atomic bool cancelled;
    bool seen; /* it was handled, or failed for good */
};

/* Zeroed beyond the header, with one holder; NULL when memory has run out. */
void *belay__source_create(belay__runner *r, const belay__source_ops *ops, uint32_t type,
                           belay_ref owner, uint64_t key);

/* The source with this key, or NULL. */
void *belay__source_find(belay__map *map, uint64_t key);

/* Passes the creator's count to `map`, and cancels the source that had its key. */
void belay__source_register(belay__runner *r, belay__source *source, belay__map *map);

/* Also for one that was never registered. NULL is ignored. */
void belay__source_cancel(belay__runner *r, belay__source *source);

/* Cancel all in the map. Most maps were never used, so call the second. */
void belay__sources_clear(belay__runner *r, belay__map *map);
static inline void belay__sources_cancel(belay__runner *r, belay__map *map)
{
    if (map->only || map->buckets)
        belay__sources_clear(r, map);
}

belay__source *belay__source_retain(belay__source *source);
void belay__source_release(belay__runner *r, belay__source *source);

/* Queues it for its owner, and passes one count to the mailbox. Any thread. */
void belay__source_post(belay__runner *r, belay__source *source);

static inline belay__source *belay__source_of(const belay__envelope *envelope)
{
    belay__extended *extended = belay__extended_of(envelope);
    return extended && extended->is_source ? (belay__source *)extended : NULL;
}

static inline bool belay__source_is_withdrawn(const belay__source *source)
{
    /* Relaxed: the owner wrote it, or else closed its cell afterwards, under the lock. */
    return belay__load_relaxed(source->cancelled) ||
           (source->origin && belay__load_relaxed(source->origin->cancelled));
}

/* Timers, descriptors and signals: each is prepared, which may fail, and then either started or
 * taken back. */
belay_err belay__timer_prepare(belay__runner *r, const belay__effect *effect,
                               belay__source **timer);
void belay__timer_start(belay__runner *r, belay__source *timer);

belay_err belay__descriptor_prepare(belay__runner *r, int fd, unsigned events,
                                    belay__source **watch);
belay_err belay__signal_prepare(belay__runner *r, int signo, belay__source **watch);
void belay__descriptor_start(belay__runner *r, belay__source *watch);
void belay__descriptor_abort(belay__runner *r, belay__source *watch);

/* A signal's key among the descriptors. */
static inline uint64_t belay__signal_key(uint64_t signo)
{
    return signo | UINT64_C(1) << 32;
}

#endif
