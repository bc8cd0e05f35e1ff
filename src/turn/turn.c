/* Running a callback, failing, and the one jump. */
#include "turn/ctx.h"

#include "base/error.h"
#include "rules/failure.h"

static void invoke(belay_ctx *ctx, const belay__call *call)
{
    switch (call->hook) {
    case BELAY__HOOK_START:
        if (call->start.fn)
            call->start.fn(ctx, call->state, call->start.args);
        break;
    case BELAY__HOOK_RECEIVE:
        if (call->receive)
            call->receive(ctx, call->state, &ctx->msg);
        break;
    case BELAY__HOOK_STOP:
        if (call->stop.fn)
            call->stop.fn(ctx, call->state, call->stop.why, call->stop.cause);
        break;
    case BELAY__HOOK_DECIDE:
        call->decide.fn(ctx, call->state, call->decide.facts, call->decide.rule);
        break;
    }
}

void belay__turn_run(belay_ctx *ctx, const belay__call *call)
{
    sigjmp_buf landing, *outer = ctx->landing;
    ctx->landing = &landing;
    ctx->call = call;
    ctx->has_msg = call->hook == BELAY__HOOK_RECEIVE;
    if (sigsetjmp(landing, 0) == 0) {
        belay__ctx_leave(ctx);
        invoke(ctx, call);
    }
    belay__ctx_enter(ctx, true);
    ctx->has_msg = true; /* as a loop that calls handlers directly expects */
    ctx->landing = outer;
    ctx->call = NULL;
}

void belay_copy_args(belay_ctx *ctx, void *state, const void *args)
{
    const belay__call *call = ctx ? ctx->call : NULL;
    if (!call || call->hook != BELAY__HOOK_START)
        belay__fail(ctx, "args", "belay_copy_args() works only in a start");
    else if (args && call->start.args_size > call->start.state_size)
        belay__fail(ctx, "args", "the arguments have %zu bytes, but state_size is %zu",
                    call->start.args_size, call->start.state_size);
    else if (args && call->start.args_size)
        memcpy(state, args, call->start.args_size);
}

void belay__ctx_release(belay_ctx *ctx, belay__shared *shared)
{
    if (!shared || !belay__shared_drop(shared))
        return;
    if (ctx->attend && shared->release) {
        shared->next = ctx->releases;
        ctx->releases = shared;
    } else {
        belay__shared_destroy(shared);
    }
}

void belay__ctx_run_releases(belay_ctx *ctx)
{
    for (belay__shared *shared; (shared = ctx->releases);) {
        ctx->releases = shared->next;
        belay__ctx_call(ctx, (belay__cleanup){belay__shared_destroy, shared});
    }
}

void belay__ctx_close(belay_ctx *ctx)
{
    belay__ctx_run_releases(ctx);
    belay__undo_free(&ctx->cache, ctx->undo);
    ctx->undo = NULL;
    belay__cache_flush(&ctx->cache);
}

bool belay__undo_grow(belay_ctx *ctx, size_t size)
{
    belay__undo_free(&ctx->cache, ctx->undo);
    ctx->undo = belay__cache_alloc(&ctx->cache, sizeof *ctx->undo + size);
    if (ctx->undo)
        ctx->undo->room = size;
    return ctx->undo;
}

bool belay__turn_end(belay_ctx *ctx)
{
    bool failed = ctx->alerts & BELAY__ALERT_FAILED;
    belay__instance *transaction = ctx->transaction;
    ctx->transaction = NULL;
    ctx->alerts = 0;
    if (transaction && failed) {
        belay__instance_mark(transaction, ctx->undo);
        ctx->undo = NULL;
        if (transaction->undo->journal)
            belay__instance_borrow(transaction, ctx->newest);
    }
    if (ctx->newest)
        belay__resources_release(ctx, &ctx->newest, NULL);
    if (transaction && !failed)
        belay__instance_commit(ctx, transaction);
    return failed;
}

void belay_fail_at(belay_ctx *ctx, const char *file, int line, const char *kind, const char *format,
                   ...)
{
    if (!ctx || ctx->alerts & BELAY__ALERT_FAILED)
        return;
    va_list values;
    va_start(values, format);
    belay__failure_format(&ctx->failure, file, line, kind, format, values);
    va_end(values);
    if (ctx->outside)
        belay_log(ctx, BELAY_ERROR, "%s: %s", ctx->failure.kind, ctx->failure.text);
    else
        ctx->alerts |= BELAY__ALERT_FAILED;
}

void belay__fail_with(belay_ctx *ctx, const belay_failure *failure)
{
    if (!(ctx->alerts & BELAY__ALERT_FAILED))
        ctx->failure = *failure;
    ctx->alerts |= BELAY__ALERT_FAILED;
}

void belay_unwind(belay_ctx *ctx)
{
    if (!ctx || !ctx->landing)
        return;
    belay__fail(ctx, "unknown", "left without a failure");
    siglongjmp(*ctx->landing, 1);
}

belay_err belay__out_of_memory(belay_ctx *ctx)
{
    if (!ctx->outside)
        belay__fail(ctx, "memory", "out of memory");
    return belay__no_memory();
}
