/* The public calls that change the turn or the instance itself: resources, journal, behaviour. */

#include "base/error.h"
#include "turn/ctx.h"

/* The running instance, which is about to change; NULL if there is no memory for it. */
static belay__instance *instance_to_change(belay_ctx *ctx)
{
    if (!ctx->transaction)
        return ctx->host->instance(ctx);
    belay__instance_mark(ctx->transaction, ctx->undo);
    return ctx->transaction;
}

static void *attach(belay_ctx *ctx, belay_owner owner, belay__resource_kind kind, size_t size)
{
    belay__resource **newest = &ctx->newest;
    if (owner == BELAY_INSTANCE) {
        belay__instance *instance = instance_to_change(ctx);
        if (!instance)
            return NULL;
        newest = &instance->newest;
    }
    belay__resource *resource = NULL;
    if (size <= BELAY__RESOURCE_BYTES_MAX)
        resource = belay__cache_alloc(&ctx->cache, sizeof *resource + size);
    if (!resource)
        return NULL;
    *resource = (belay__resource){.size = size & BELAY__RESOURCE_BYTES_MAX,
                                  .kind = (uint8_t)kind,
                                  .owner = owner == BELAY_INSTANCE};
    belay__resource_link(resource, newest);
    ctx->alerts |= BELAY__ALERT_CLEANUP;
    return resource + 1;
}

static void *own(belay_ctx *ctx, belay_owner owner, belay__resource_kind kind, size_t size)
{
    if (!ctx)
        return NULL;
    if (owner == BELAY_INSTANCE && !ctx->host->instance) {
        belay__fail(ctx, "refused", "an entity can own nothing beyond its turn");
        belay__explain("owner: an entity can own nothing beyond its turn");
        return NULL;
    }
    void *memory = belay__ctx_enter(ctx, false) ? attach(ctx, owner, kind, size) : NULL;
    belay__ctx_leave(ctx);
    if (!memory)
        belay__out_of_memory(ctx);
    return memory;
}

void *belay_alloc(belay_ctx *ctx, belay_owner owner, size_t size)
{
    if (belay__tap_check(ctx, NULL))
        return NULL;
    void *memory = own(ctx, owner, BELAY__MEMORY, size);
    return memory ? memset(memory, 0, size) : NULL;
}

void *belay_defer(belay_ctx *ctx, belay_owner owner, void (*cleanup)(void *), void *arg)
{
    if (!cleanup) {
        belay__explain("cleanup: is NULL");
        return NULL;
    }
    belay__cleanup *entry = own(ctx, owner, BELAY__CLEANUP, sizeof *entry);
    if (entry)
        *entry = (belay__cleanup){cleanup, arg};
    else
        cleanup(arg);
    return entry;
}

/* Turns one hold on `shared`, which may be NULL for lack of memory, into a handle. */
static belay_buffer *handle_for(belay_ctx *ctx, belay_owner owner, belay__shared *shared)
{
    if (!shared) {
        belay__out_of_memory(ctx);
        return NULL;
    }
    belay__view *view = own(ctx, owner, BELAY__BUFFER, sizeof *view);
    if (!view) {
        belay__shared_release(shared);
        return NULL;
    }
    *view = shared->view;
    return &view->buffer;
}

belay_buffer *belay_buffer_create(belay_ctx *ctx, belay_owner owner, size_t size)
{
    if (belay__tap_check(ctx, NULL))
        return NULL;
    return belay_buffer_wrap(ctx, owner, NULL, size, NULL);
}

belay_buffer *belay_buffer_wrap(belay_ctx *ctx, belay_owner owner, void *data, size_t size,
                                void (*release)(void *))
{
    belay__shared *shared =
        ctx ? belay__shared_create(&ctx->cache.heap->allocator, data, size, release, data) : NULL;
    if (!shared && release)
        release(data);
    return ctx ? handle_for(ctx, owner, shared) : NULL;
}

belay_buffer *belay_buffer_keep(belay_ctx *ctx, belay_owner owner, const belay_buffer *buffer)
{
    if (!ctx || !buffer) {
        belay__explain("%s: is NULL", ctx ? "buffer" : "ctx");
        return NULL;
    }
    return handle_for(ctx, owner, belay__shared_retain(belay__shared_of(buffer)));
}

/* Returns the user's code that must run now, if any. */
static belay__cleanup free_resource(belay_ctx *ctx, belay__resource *resource)
{
    belay__instance *transaction = ctx->transaction;
    if (!transaction && resource->owner == BELAY_INSTANCE) {
        /* A wrapper's decider runs while the failed turn may yet be rolled back. */
        belay__instance *instance = ctx->host->instance(ctx);
        transaction = instance && instance->undo ? instance : NULL;
    }
    if (transaction && resource->owner == BELAY_INSTANCE) {
        belay__instance_mark(transaction, ctx->undo);
        belay__instance_free_later(transaction, resource);
        ctx->alerts |= BELAY__ALERT_CLEANUP;
        return (belay__cleanup){0};
    }
    /* Journalled memory must stay for as long as the journal may write to it. */
    if (transaction && transaction->undo && transaction->undo->journal &&
        resource->kind == BELAY__MEMORY)
        return (belay__cleanup){0};
    return belay__resource_detach(&ctx->cache, resource);
}

void belay_free(belay_ctx *ctx, void *resource)
{
    if (!ctx || !resource)
        return;
    belay__cleanup cleanup = {0};
    if (belay__ctx_enter(ctx, false))
        cleanup = free_resource(ctx, (belay__resource *)resource - 1);
    belay__ctx_leave(ctx);
    if (cleanup.fn)
        cleanup.fn(cleanup.arg);
}

static belay_err journal(belay_ctx *ctx, void *memory, size_t size)
{
    belay__journal *entry = NULL;
    if (size < PTRDIFF_MAX - sizeof *entry)
        entry = belay__cache_alloc(&ctx->cache, sizeof *entry + size);
    if (!entry)
        return belay__out_of_memory(ctx);
    belay__undo *undo = instance_to_change(ctx)->undo;
    *entry = (belay__journal){.earlier = undo->journal, .memory = memory, .size = size};
    memcpy(entry->bytes, memory, size);
    undo->journal = entry;
    ctx->alerts |= BELAY__ALERT_CLEANUP;
    return BELAY_OK;
}

belay_err belay_journal(belay_ctx *ctx, void *memory, size_t size)
{
    if (!ctx || (!memory && size))
        return belay__error(BELAY_EINVAL, "%s: is NULL", ctx ? "memory" : "ctx");
    belay_err err = belay__tap_check(ctx, NULL);
    if (err || !ctx->transaction || size == 0)
        return err;
    err = belay__ctx_enter(ctx, false) ? journal(ctx, memory, size) : BELAY_ESTOPPED;
    belay__ctx_leave(ctx);
    return err;
}

belay_err belay_become(belay_ctx *ctx, belay_receive_fn *receive)
{
    if (!ctx || !receive)
        return belay__error(BELAY_EINVAL, "%s: is NULL", ctx ? "receive" : "ctx");
    if (ctx->outside)
        return belay__error(BELAY_EPLACEMENT, "an outside context has no behaviour");
    if (!ctx->host->instance)
        return belay__error(BELAY_EPLACEMENT, "sleep would lose an entity's behaviour");
    belay_err err = belay__tap_check(ctx, NULL);
    if (err)
        return err;
    belay__instance *instance = belay__ctx_enter(ctx, false) ? instance_to_change(ctx) : NULL;
    if (instance)
        instance->receive = receive;
    belay__ctx_leave(ctx);
    ctx->alerts |= BELAY__ALERT_CLEANUP;
    return instance ? BELAY_OK : belay__out_of_memory(ctx);
}
