/* What belongs to one instance of an actor, wherever its callbacks run: its behaviour, its owned
 * resources, and what a transactional turn needs to be undone. */
#ifndef BELAY_TURN_INSTANCE_H
#define BELAY_TURN_INSTANCE_H

#include "memory/cache.h"

typedef enum belay__resource_kind {
    BELAY__MEMORY,
    BELAY__CLEANUP,
    BELAY__BUFFER,
} belay__resource_kind;

/* Precedes the memory that the user sees. */
typedef struct belay__resource {
    _Alignas(max_align_t) struct belay__resource *older;
    struct belay__resource **link;      /* the pointer to this one */
    struct belay__resource *next_freed; /* freed in a turn that has not committed */
    size_t size;
    uint8_t kind;
    uint8_t owner;
    bool freed;
} belay__resource;

/* Bytes as they were before a turn wrote to them. */
typedef struct belay__undo {
    struct belay__undo *earlier;
    void *memory;
    size_t size;
    char bytes[];
} belay__undo;

/* Zero, with the first four fields set, is a fresh instance. */
typedef struct belay__instance {
    belay_receive_fn *receive;
    void *state;
    void *snapshot; /* room for a copy of the state; transactional actors only */
    size_t state_size;
    belay__resource *newest;

    /* From belay__instance_mark until the turn commits or is rolled back: */
    bool undoable;
    belay_receive_fn *receive_before;
    belay__resource *newest_before;
    belay__resource *freed;
    belay__undo *journal;
} belay__instance;

/* Notes what a rollback returns to. A transactional turn calls it before it changes more than the
 * state, or when it fails; most turns do neither. */
static inline void belay__instance_mark(belay__instance *instance)
{
    if (instance->undoable)
        return;
    instance->undoable = true;
    instance->receive_before = instance->receive;
    instance->newest_before = instance->newest;
}

static inline void belay__resource_link(belay__resource *resource, belay__resource **newest)
{
    resource->older = *newest;
    resource->link = newest;
    if (*newest)
        (*newest)->link = &resource->older;
    *newest = resource;
}

/* Has the commit release `resource`, unless it is freed already. */
static inline void belay__instance_free_later(belay__instance *instance, belay__resource *resource)
{
    if (resource->freed)
        return;
    resource->freed = true;
    resource->next_freed = instance->freed;
    instance->freed = resource;
}

/* Takes the memory among a failed turn's own resources, as the journal may point into it. Both the
 * commit and the rollback release it. */
void belay__instance_borrow(belay__instance *instance, belay__resource *newest);

/* Releases resources from `*newest` back to `until`, which stays. */
BELAY_API void belay__resources_release(belay__cache *cache, belay__resource **newest,
                                        const belay__resource *until);

/* Releases one resource. */
void belay__resource_release(belay__cache *cache, belay__resource *resource);

/* Makes the memory changes of the latest transactional turn final. */
BELAY_API void belay__instance_commit(belay__cache *cache, belay__instance *instance);

/* Undoes the failed transactional turn, if there is one. For Resume. */
BELAY_API void belay__instance_roll_back(belay__cache *cache, belay__instance *instance);

/* Releases all that the instance owns. The state's own memory is the caller's. */
BELAY_API void belay__instance_end(belay__cache *cache, belay__instance *instance);

#endif
