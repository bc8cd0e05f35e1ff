/* Ending resources, transactions and instances. */
#include "turn/instance.h"

#include "turn/resource.h"

static void unlink_resource(const belay__resource *resource)
{
    *resource->link = resource->older;
    if (resource->older)
        resource->older->link = resource->link;
}

void belay__resource_release(belay__cache *cache, belay__resource *resource)
{
    unlink_resource(resource);
    switch ((belay__resource_kind)resource->kind) {
    case BELAY__MEMORY:
        break;
    case BELAY__CLEANUP: {
        const belay__cleanup *cleanup = (const belay__cleanup *)(resource + 1);
        cleanup->fn(cleanup->arg);
        break;
    }
    case BELAY__BUFFER:
        belay__shared_release(((belay__view *)(resource + 1))->shared);
        break;
    }
    belay__cache_free(cache, resource, sizeof *resource + resource->size);
}

void belay__resources_release(belay__cache *cache, belay__resource **newest,
                              const belay__resource *until)
{
    for (belay__resource *resource = *newest, *older; resource != until; resource = older) {
        older = resource->older;
        belay__resource_release(cache, resource);
    }
}

void belay__instance_borrow(belay__instance *instance, belay__resource *newest)
{
    for (belay__resource *resource = newest, *older; resource; resource = older) {
        older = resource->older;
        if (resource->kind != BELAY__MEMORY)
            continue;
        unlink_resource(resource);
        belay__resource_link(resource, &instance->newest);
        belay__instance_free_later(instance, resource);
    }
}

static void close_journal(belay__cache *cache, belay__instance *instance, bool restore)
{
    for (belay__undo *undo = instance->journal, *earlier; undo; undo = earlier) {
        earlier = undo->earlier;
        if (restore)
            memcpy(undo->memory, undo->bytes, undo->size);
        belay__cache_free(cache, undo, sizeof *undo + undo->size);
    }
    instance->journal = NULL;
    instance->undoable = false;
}

void belay__instance_commit(belay__cache *cache, belay__instance *instance)
{
    close_journal(cache, instance, false);
    /* The list has the latest first, but cleanups must run in the order that they were freed. */
    belay__resource *first = NULL;
    for (belay__resource *resource = instance->freed, *next; resource; resource = next) {
        next = resource->next_freed;
        resource->next_freed = first;
        first = resource;
    }
    instance->freed = NULL;
    for (belay__resource *next; first; first = next) {
        next = first->next_freed;
        belay__resource_release(cache, first);
    }
}

void belay__instance_roll_back(belay__cache *cache, belay__instance *instance)
{
    if (!instance->undoable)
        return;
    for (belay__resource *resource = instance->freed; resource; resource = resource->next_freed)
        resource->freed = false;
    instance->freed = NULL;
    /* Memory that the turn allocated goes last, because the journal may point into it; cleanups
     * that it registered go first, while what they refer to is as the turn left it. */
    for (belay__resource *resource = instance->newest, *older; resource != instance->newest_before;
         resource = older) {
        older = resource->older;
        if (resource->kind == BELAY__CLEANUP)
            belay__resource_release(cache, resource);
    }
    close_journal(cache, instance, true);
    belay__resources_release(cache, &instance->newest, instance->newest_before);
    if (instance->state_size)
        memcpy(instance->state, instance->snapshot, instance->state_size);
    instance->receive = instance->receive_before;
}

void belay__instance_end(belay__cache *cache, belay__instance *instance)
{
    if (instance->undoable)
        belay__instance_commit(cache, instance);
    if (instance->newest)
        belay__resources_release(cache, &instance->newest, NULL);
}
