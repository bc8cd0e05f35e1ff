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
    if (belay__intercept_call(ctx, NULL))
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
    if (belay__intercept_call(ctx, NULL))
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

/* The instance, marked, if a rollback would have to undo a change to `resource`; else NULL. */
static belay__instance *transaction_over(belay_ctx *ctx, const belay__resource *resource)
{
    if (resource->owner != BELAY_INSTANCE)
        return NULL;
    belay__instance *instance = instance_to_change(ctx);
    /* A wrapper's decider is no transaction, but runs while a failed one may yet be rolled back. */
    if (!instance || !instance->undo)
        return NULL;
    ctx->alerts |= BELAY__ALERT_CLEANUP;
    return instance;
}

/* Returns the user's code that must run now, if any. */
static belay__cleanup free_resource(belay_ctx *ctx, belay__resource *resource)
{
    belay__instance *transaction = transaction_over(ctx, resource);
    if (transaction) {
        belay__instance_free_later(transaction, resource);
        return (belay__cleanup){0};
    }
    transaction = ctx->transaction;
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

/* False when memory has run out. */
static bool journal(belay_ctx *ctx, belay__instance *transaction, void *memory, size_t size)
{
    belay__journal *entry = NULL;
    if (size < PTRDIFF_MAX - sizeof *entry)
        entry = belay__cache_alloc(&ctx->cache, sizeof *entry + size);
    if (!entry)
        return false;
    belay__undo *undo = transaction->undo;
    *entry = (belay__journal){.earlier = undo->journal, .memory = memory, .size = size};
    memcpy(entry->bytes, memory, size);
    undo->journal = entry;
    ctx->alerts |= BELAY__ALERT_CLEANUP;
    return true;
}

belay_err belay_journal(belay_ctx *ctx, void *memory, size_t size)
{
    if (!ctx || (!memory && size))
        return belay__error(BELAY_EINVAL, "%s: is NULL", ctx ? "memory" : "ctx");
    belay_err err = belay__intercept_call(ctx, NULL);
    if (err || !ctx->transaction || size == 0)
        return err;
    if (!belay__ctx_enter(ctx, false))
        err = BELAY_ESTOPPED;
    else if (!journal(ctx, instance_to_change(ctx), memory, size))
        err = belay__out_of_memory(ctx);
    belay__ctx_leave(ctx);
    return err;
}

/* Journals the word of the header that has the size, and the bytes that a smaller size gives up. */
static bool journal_size(belay_ctx *ctx, belay__instance *transaction, belay__resource *resource,
                         size_t size)
{
    char *data = (char *)(resource + 1), *word = (char *)(&resource->next_freed + 1);
    if (size < resource->size && !journal(ctx, transaction, data + size, resource->size - size))
        return false;
    const belay__journal *latest = transaction->undo->journal;
    return (latest && latest->memory == word) ||
           journal(ctx, transaction, word, (size_t)(data - word));
}

/* Copies the resource to a new block, which takes its place among the owner's resources. */
static belay__resource *move(belay_ctx *ctx, belay__instance *transaction, belay__resource *old,
                             size_t size, bool with_room)
{
    belay__resource header = {
        .size = size & BELAY__RESOURCE_BYTES_MAX, .kind = BELAY__MEMORY, .owner = old->owner};
    if (with_room)
        header.order = (unsigned)(64 - __builtin_clzll(sizeof header + size - 1)) & 63;
    belay__resource *fresh = belay__cache_alloc(&ctx->cache, belay__resource_bytes(&header));
    if (!fresh)
        return NULL;
    *fresh = header;
    belay__resource_link(fresh, &old->older);
    if (transaction && !journal(ctx, transaction, fresh, 0)) {
        belay__resource_detach(&ctx->cache, fresh);
        return NULL;
    }
    memcpy(fresh + 1, old + 1, belay__min(size, old->size));
    free_resource(ctx, old);
    return fresh;
}

/* NULL, with nothing changed, when memory has run out. */
static belay__resource *resize(belay_ctx *ctx, belay__resource *resource, size_t size)
{
    if (size > BELAY__RESOURCE_BYTES_MAX)
        return NULL;
    if (size == resource->size)
        return resource;
    belay__instance *transaction = transaction_over(ctx, resource);
    /* A memory checker needs exact sizes. But a transaction may keep every block that it leaves, so
     * there they would take quadratic memory. */
    bool with_room = transaction || ctx->transaction || !belay__cache_is_checked(&ctx->cache);
    size_t needed = sizeof *resource + size, bytes = belay__resource_bytes(resource);
    if (!with_room || !resource->order || needed > bytes || needed <= bytes / 4)
        return move(ctx, transaction, resource, size, with_room);
    if (transaction && !journal_size(ctx, transaction, resource, size))
        return NULL;
    resource->size = size & BELAY__RESOURCE_BYTES_MAX;
    return resource;
}

void *belay_realloc(belay_ctx *ctx, belay_owner owner, void *memory, size_t size)
{
    if (!ctx || !memory)
        return belay_alloc(ctx, owner, size);
    belay__resource *resource = (belay__resource *)memory - 1;
    if (resource->kind != BELAY__MEMORY || resource->freed) {
        belay__explain("memory: is not a living block from belay_alloc() or belay_realloc()");
        return NULL;
    }
    if (belay__intercept_call(ctx, NULL))
        return NULL;
    size_t before = resource->size;
    resource = belay__ctx_enter(ctx, false) ? resize(ctx, resource, size) : NULL;
    belay__ctx_leave(ctx);
    if (!resource) {
        belay__out_of_memory(ctx);
        return NULL;
    }
    if (size > before)
        memset((char *)(resource + 1) + before, 0, size - before);
    return resource + 1;
}

belay_err belay_become(belay_ctx *ctx, belay_receive_fn *receive)
{
    if (!ctx || !receive)
        return belay__error(BELAY_EINVAL, "%s: is NULL", ctx ? "receive" : "ctx");
    if (ctx->outside)
        return belay__error(BELAY_EPLACEMENT, "an outside context has no behaviour");
    if (!ctx->host->instance)
        return belay__error(BELAY_EPLACEMENT, "sleep would lose an entity's behaviour");
    belay_err err = belay__intercept_call(ctx, NULL);
    if (err)
        return err;
    belay__instance *instance = belay__ctx_enter(ctx, false) ? instance_to_change(ctx) : NULL;
    if (instance)
        instance->receive = receive;
    belay__ctx_leave(ctx);
    ctx->alerts |= BELAY__ALERT_CLEANUP;
    return instance ? BELAY_OK : belay__out_of_memory(ctx);
}
