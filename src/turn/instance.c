/* Calling cleanups, and ending resources, transactions and instances. */
#include "turn/ctx.h"

static void unlink_resource(const belay__resource *resource)
{
    *resource->link = resource->older;
    if (resource->older)
        resource->older->link = resource->link;
}

belay__cleanup belay__resource_detach(belay__cache *cache, belay__resource *resource)
{
    belay__cleanup cleanup = {0};
    unlink_resource(resource);
    if (resource->kind == BELAY__CLEANUP) {
        cleanup = *(const belay__cleanup *)(resource + 1);
    } else if (resource->kind == BELAY__BUFFER) {
        belay__shared *shared = ((belay__view *)(resource + 1))->shared;
        if (belay__shared_drop(shared))
            cleanup = (belay__cleanup){belay__shared_destroy, shared};
    }
    belay__cache_free(cache, resource, belay__resource_bytes(resource));
    return cleanup;
}

void belay__ctx_call(belay_ctx *ctx, belay__cleanup call)
{
    bool had_msg = ctx->has_msg;
    ctx->has_msg = false;
    belay__ctx_leave(ctx);
    call.fn(call.arg);
    belay__ctx_enter(ctx, true);
    ctx->has_msg = had_msg;
}

static void release(belay_ctx *ctx, belay__resource *resource)
{
    belay__cleanup cleanup = belay__resource_detach(&ctx->cache, resource);
    if (cleanup.fn)
        belay__ctx_call(ctx, cleanup);
}

void belay__resources_release(belay_ctx *ctx, belay__resource **newest,
                              const belay__resource *until)
{
    for (belay__resource *resource = *newest, *older; resource != until; resource = older) {
        older = resource->older;
        release(ctx, resource);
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

static void close_journal(belay__cache *cache, belay__undo *undo, bool restore)
{
    for (belay__journal *entry = undo->journal, *earlier; entry; entry = earlier) {
        earlier = entry->earlier;
        if (restore && entry->size)
            memcpy(entry->memory, entry->bytes, entry->size);
        else if (restore)
            belay__resource_detach(cache, entry->memory);
        belay__cache_free(cache, entry, sizeof *entry + entry->size);
    }
    undo->journal = NULL;
}

/* The context keeps one undo for its next turn. */
static void unmark(belay_ctx *ctx, belay__instance *instance)
{
    if (!ctx->undo)
        ctx->undo = instance->undo;
    else if (instance->undo != ctx->undo)
        belay__undo_free(&ctx->cache, instance->undo);
    instance->undo = NULL;
}

void belay__instance_commit(belay_ctx *ctx, belay__instance *instance)
{
    belay__undo *undo = instance->undo;
    if (!undo)
        return;
    close_journal(&ctx->cache, undo, false);

    /* The list has the latest first, but cleanups must run in the order that they were freed. */
    belay__resource *first = NULL;
    for (belay__resource *resource = undo->freed, *next; resource; resource = next) {
        next = resource->next_freed;
        resource->next_freed = first;
        first = resource;
    }
    unmark(ctx, instance);
    for (belay__resource *next; first; first = next) {
        next = first->next_freed;
        release(ctx, first);
    }
}

void belay__instance_roll_back(belay_ctx *ctx, belay__instance *instance)
{
    belay__undo *undo = instance->undo;
    if (!undo)
        return;
    for (belay__resource *resource = undo->freed; resource; resource = resource->next_freed)
        resource->freed = false;
    undo->freed = NULL;

    /* Memory that the turn allocated goes last, because the journal may point into it; cleanups
     * that it registered go first, while what they refer to is as the turn left it. */
    for (belay__resource *resource = instance->newest, *older; resource != undo->newest;
         resource = older) {
        older = resource->older;
        if (resource->kind == BELAY__CLEANUP)
            release(ctx, resource);
    }
    close_journal(&ctx->cache, undo, true);
    belay__resources_release(ctx, &instance->newest, undo->newest);
    if (undo->state_size)
        memcpy(undo->state, undo->snapshot, undo->state_size);
    instance->receive = undo->receive;
    unmark(ctx, instance);
}

void belay__instance_end(belay_ctx *ctx, belay__instance *instance)
{
    belay__instance_commit(ctx, instance);
    belay__resources_release(ctx, &instance->newest, NULL);
}
