/* Sources: envelopes that the runtime makes in advance and posts later, such as ticks and notices,
 * so that posting cannot fail. An actor registers a source under a key, and may cancel it at any
 * time; one that is queued by then is dropped unseen.
 *
 * The registration holds one reference, and each posting another. A source is in at most one
 * mailbox at a time. Only the thread that runs its owner registers and cancels it. */
#ifndef BELAY_MAILBOX_SOURCE_H
#define BELAY_MAILBOX_SOURCE_H

#include "mailbox/envelope.h"

typedef struct belay__source belay__source;

typedef struct belay__source_ops {
    size_t size;
    bool urgent;            /* it passes a hold */
    bool stashable;         /* it happens once, and is worth keeping */
    bool polls;             /* it watches a descriptor, so it ends before the stop hook */
    bool outlives_instance; /* it is registered in the extra, and not in the instance */
    /* Fills in what the envelope's header does not say. */
    void (*view)(const belay__source *source, belay_msg *msg);

    /* The rest may be NULL. */
    /* Whether the posting is out of date, and is to be dropped unseen. */
    bool (*is_stale)(const belay__source *source);
    /* Makes sure that it will not be posted again. */
    void (*disarm)(belay__runner *r, belay__source *source);
    /* Its posting has been handled, has failed or was dropped, and it is not cancelled. */
    void (*spent)(belay__runner *r, belay__source *source);
    void (*destroy)(belay__runner *r, belay__source *source);
} belay__source_ops;

/* A library's say over one source. Neither is called once the source is cancelled. */
typedef struct belay__filter {
    /* The owner has taken the source from its mailbox. False keeps it from the handler, and passes
     * its reference to the filter. It runs between turns, and may fail the actor. */
    bool (*admit)(belay__runner *r, struct belay__filter *filter);
    /* As the source's own `spent`, and before that. May be NULL. */
    void (*spent)(belay__runner *r, struct belay__filter *filter);
} belay__filter;

/* What a library keeps for an instance. */
typedef struct belay__attachment {
    /* The instance is over, and its stop hook has run. Frees the attachment. */
    void (*end)(belay__runner *r, struct belay__attachment *attachment);
    /* Whether a drain must go on waiting. It is asked whenever the actor runs out of mail. */
    bool (*is_busy)(const belay__runner *r, const struct belay__attachment *attachment);
} belay__attachment;

struct belay__source {
    belay__envelope envelope;
    const belay__source_ops *ops;
    belay_ref owner;
    belay__map_node node;
    belay__filter *filter; /* or NULL */
    _Atomic uint32_t refcount;
    _Atomic bool cancelled;
    bool registered;
    bool seen; /* it was handled, or failed for good */
    bool was_stashed;
};

/* Zeroed beyond the header, with one reference; NULL when memory has run out. The running actor
 * owns it, and gets the instance or extra that it needs to register it. */
BELAY_API void *belay__source_create(belay__runner *r, const belay__source_ops *ops, uint32_t type,
                                     uint64_t key);

/* The same for one that is never registered, and belongs to `owner`. */
BELAY_API void *belay__source_create_for(belay__runner *r, const belay__source_ops *ops,
                                         uint32_t type, belay_ref owner);

/* The running actor's source with these ops and this key, or NULL. */
BELAY_API void *belay__source_find(belay__runner *r, const belay__source_ops *ops, uint64_t key);

/* Passes the creator's reference to the registration. No other source may have its ops and key. */
BELAY_API void belay__source_register(belay__runner *r, belay__source *source);

/* Drops the registration's reference, or the creator's if there is none. NULL is ignored. */
BELAY_API void belay__source_cancel(belay__runner *r, belay__source *source);

/* Cancels all that are in the map, or only those that poll. */
void belay__sources_cancel(belay__runner *r, belay__map *map, bool only_polls);

/* Keeps a source that outlives its instance for only as long as each fresh instance asks for it
 * again while it starts. The source's `disarm` takes `node` out of its list. */
typedef struct belay__lease {
    belay__node node;
    belay__source *source;
    uint32_t instance; /* the number of the latest one that asked */
} belay__lease;

/* The running instance asks for the lease's source. */
void belay__lease_renew(belay__runner *r, belay__lease *lease);

/* Cancels the sources that the running instance, which has an extra, did not ask for. */
void belay__leases_expire(belay__runner *r);

BELAY_API void belay__source_release(belay__runner *r, belay__source *source);

static inline belay__source *belay__source_retain(belay__source *source)
{
    /* Relaxed: the caller has a reference already. */
    atomic_fetch_add_explicit(&source->refcount, 1, memory_order_relaxed);
    return source;
}

/* NULL if the envelope is of another kind. */
static inline belay__source *belay__source_of(const belay__envelope *envelope)
{
    return envelope->size == BELAY__SOURCE ? (belay__source *)envelope : NULL;
}

static inline bool belay__source_is_cancelled(const belay__source *source)
{
    /* Relaxed: the owner wrote it, or else closed its cell afterwards, under the lock. */
    return belay__load_relaxed(source->cancelled);
}

/* Whether its posting is to be dropped unseen. */
static inline bool belay__source_is_withdrawn(const belay__source *source)
{
    return belay__source_is_cancelled(source) ||
           (source->ops->is_stale && source->ops->is_stale(source));
}

/* Its posting is over, except that its reference is still to be dropped. */
static inline void belay__source_finish(belay__runner *r, belay__source *source, bool seen)
{
    source->seen = seen;
    if (source->filter && source->filter->spent && !belay__source_is_cancelled(source))
        source->filter->spent(r, source->filter);
    if (source->ops->spent && !belay__source_is_cancelled(source))
        source->ops->spent(r, source);
}

#endif
