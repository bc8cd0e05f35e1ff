/* What belongs to one instance of an actor, wherever its callbacks run: its behaviour, its owned
 * resources, and what is needed to undo a transactional turn.
 *
 * The calls that release resources run the user's cleanups, which the watchdog treats like any
 * callback. If it abandons one, the call never returns, and leaves the instance fit to be ended. */
#ifndef BELAY_TURN_INSTANCE_H
#define BELAY_TURN_INSTANCE_H

#include "base/map.h"
#include "memory/cache.h"
#include "memory/shared.h"

typedef enum belay__resource_kind {
    BELAY__MEMORY,
    BELAY__CLEANUP, /* a belay__cleanup follows the header */
    BELAY__BUFFER,  /* a belay__view follows the header */
} belay__resource_kind;

/* Precedes the memory that the user sees. */
typedef struct belay__resource {
    _Alignas(max_align_t) struct belay__resource *older;
    struct belay__resource **link; /* the pointer to this one */
    struct belay__resource *next_freed;
    uint64_t size : 48;
    uint64_t kind : 8;
    uint64_t owner : 1; /* a belay_owner */
    uint64_t freed : 1; /* by a turn that has not committed yet */
    uint64_t order : 6; /* if not 0, the block has 2^order bytes, which leaves it room to grow */
} belay__resource;

/* The size of the resource's block, with its header. */
static inline size_t belay__resource_bytes(const belay__resource *resource)
{
    return resource->order ? (size_t)1 << resource->order : sizeof *resource + resource->size;
}

#define BELAY__RESOURCE_BYTES_MAX ((UINT64_C(1) << 48) - 1)

typedef struct belay__cleanup {
    void (*fn)(void *);
    void *arg;
} belay__cleanup;

/* Bytes as they were before a turn wrote to them. */
typedef struct belay__journal {
    struct belay__journal *earlier;
    void *memory;
    size_t size; /* 0 if `memory` is a resource that belay_realloc() made, and a rollback frees */
    char bytes[];
} belay__journal;

/* What undoes one transactional turn. A context reuses the same one for turn after turn, and gives
 * it to the instance only if the turn fails, so an idle actor pays nothing for transactions. */
typedef struct belay__undo {
    size_t room; /* in `snapshot` */
    void *state;
    size_t state_size;
    /* These are set by belay__instance_mark. */
    belay_receive_fn *receive;
    belay__resource *newest;
    belay__resource *freed;
    belay__journal *journal;
    char snapshot[];
} belay__undo;

/* Zero, with `receive` set, is a fresh instance. */
typedef struct belay__instance {
    belay_receive_fn *receive;
    belay__resource *newest;
    belay__undo *undo; /* from belay__instance_mark until the commit or the rollback */
    /* The host keeps these here, because they end with the instance. */
    belay__map sources;                   /* timers, descriptors, signals and requests */
    struct belay__attachment *attachment; /* libbelay-net's endpoints, or NULL */
    uint8_t timer_worker; /* the one whose alarms fire the timers, so that they keep their order */
} belay__instance;

/* Notes what a rollback returns to. A transactional turn calls it before it changes more than the
 * state, or when it fails; most turns do neither. */
static inline void belay__instance_mark(belay__instance *instance, belay__undo *undo)
{
    if (instance->undo)
        return;
    instance->undo = undo;
    undo->receive = instance->receive;
    undo->newest = instance->newest;
    undo->freed = NULL;
    undo->journal = NULL;
}

static inline void belay__resource_link(belay__resource *resource, belay__resource **newest)
{
    resource->older = *newest;
    resource->link = newest;
    if (*newest)
        (*newest)->link = &resource->older;
    *newest = resource;
}

/* Has the commit release `resource`. The instance must be marked. */
static inline void belay__instance_free_later(belay__instance *instance, belay__resource *resource)
{
    if (resource->freed)
        return;
    resource->freed = true;
    resource->next_freed = instance->undo->freed;
    instance->undo->freed = resource;
}

/* Takes the memory among a failed turn's own resources, as the journal may point into it. Both the
 * commit and the rollback release it. */
void belay__instance_borrow(belay__instance *instance, belay__resource *newest);

/* Unlinks and frees a resource. Returns the user's code that must now run, if any. */
belay__cleanup belay__resource_detach(belay__cache *cache, belay__resource *resource);

/* Releases resources from `*newest` back to `until`, which stays. */
BELAY_API void belay__resources_release(belay_ctx *ctx, belay__resource **newest,
                                        const belay__resource *until);

/* Makes the memory changes of the latest transactional turn final, unless they are already. */
BELAY_API void belay__instance_commit(belay_ctx *ctx, belay__instance *instance);

/* Undoes the failed transactional turn, if there is one. For Resume. */
BELAY_API void belay__instance_roll_back(belay_ctx *ctx, belay__instance *instance);

/* Releases all that the instance owns. The state's own memory is the caller's. */
BELAY_API void belay__instance_end(belay_ctx *ctx, belay__instance *instance);

#endif
