/* The public calls that are effects: each checks its arguments and describes itself to the host. */
#include "base/error.h"
#include "turn/ctx.h"

#include <stdarg.h>
#include <stdio.h>

static belay_err is_null(const char *argument)
{
    return belay__error(BELAY_EINVAL, "%s: is NULL", argument);
}

static belay_err check_ref(belay_ref ref)
{
    return ref.id ? BELAY_OK : belay__error(BELAY_EINVAL, "ref: is zero, which is nobody");
}

static belay_err check_flags(const char *argument, unsigned flags, unsigned known)
{
    return flags & ~known ? belay__error(BELAY_EINVAL, "%s: %#x is unknown", argument, flags)
                          : BELAY_OK;
}

static belay_err check_message(const belay__effect *effect)
{
    const belay_msg *msg = effect->msg;
    if (!msg)
        return is_null("msg");
    if (msg->type == BELAY_RESERVED || msg->type > BELAY_DISCONNECTED)
        return belay__error(BELAY_EINVAL, "type: %#x is not below BELAY_RESERVED", msg->type);
    if (msg->size > BELAY_SIZE_MAX)
        return belay__error(BELAY_EINVAL, "size: is above BELAY_SIZE_MAX; send a buffer");
    if (msg->size && !msg->data)
        return is_null("data");
    return check_ref(effect->ref);
}

static belay_err check_args(const belay__effect *effect)
{
    if (effect->args_size > BELAY_SIZE_MAX)
        return belay__error(BELAY_EINVAL, "args_size: is above BELAY_SIZE_MAX");
    return effect->args_size && !effect->args ? is_null("args") : BELAY_OK;
}

/* This is inlined so that each public call keeps only the checks of its own effect. */
BELAY__INLINE belay_err check(const belay__effect *effect)
{
    belay_err err;
    switch (effect->op) {
    case BELAY__OP_SEND:
        err = check_flags("flags", effect->flags, BELAY_NO_WAIT | BELAY_TO_ALL);
        return err ? err : check_message(effect);
    case BELAY__OP_REQUEST:
    case BELAY__OP_ASK:
        return check_message(effect);
    case BELAY__OP_SPAWN:
        return effect->props ? check_args(effect) : is_null("props");
    case BELAY__OP_REPLACE:
        err = check_args(effect);
        return err ? err : check_ref(effect->ref);
    case BELAY__OP_WATCH:
        err = check_flags("flags", effect->flags, BELAY_WATCH_RESTARTS | BELAY_WATCH_START);
        return err ? err : check_ref(effect->ref);
    case BELAY__OP_STOP:
    case BELAY__OP_DRAIN:
    case BELAY__OP_UNWATCH:
        return check_ref(effect->ref);
    case BELAY__OP_LOOKUP:
        return !effect->text ? is_null("path") : !effect->result ? is_null("ref") : BELAY_OK;
    case BELAY__OP_FD_WATCH:
        if ((int)effect->key < 0)
            return belay__error(BELAY_EINVAL, "fd: is %d", (int)effect->key);
        return check_flags("events", effect->flags, BELAY_READABLE | BELAY_WRITABLE);
    case BELAY__OP_LOG:
        return effect->flags >= BELAY_DEBUG && effect->flags <= BELAY_ERROR
                   ? BELAY_OK
                   : belay__error(BELAY_EINVAL, "level: %u is unknown", effect->flags);
    default:
        return BELAY_OK;
    }
}

belay_err belay__effect_check(const belay__effect *effect)
{
    return check(effect);
}

static belay_err perform_checked(belay_ctx *ctx, const belay__effect *effect)
{
    if (!ctx)
        return is_null("ctx");
    belay_err err = belay__intercept_call(ctx, effect);
    if (err)
        return err;
    err = belay__ctx_enter(ctx, false) ? ctx->host->perform(ctx, effect) : belay__abandoned_error();
    belay__ctx_leave(ctx);
    return err == BELAY_ENOMEM ? belay__out_of_memory(ctx) : err;
}

BELAY__INLINE belay_err perform(belay_ctx *ctx, const belay__effect *effect)
{
    belay_err err = check(effect);
    return err ? err : perform_checked(ctx, effect);
}

static uint64_t query(belay_ctx *ctx, belay__query what)
{
    if (!ctx)
        return 0;
    uint64_t answer = belay__ctx_enter(ctx, false) ? ctx->host->query(ctx, what) : 0;
    belay__ctx_leave(ctx);
    return answer;
}

belay_ref belay_self(belay_ctx *ctx)
{
    return (belay_ref){query(ctx, BELAY__SELF)};
}

belay_ref belay_parent(belay_ctx *ctx)
{
    return (belay_ref){query(ctx, BELAY__PARENT)};
}

size_t belay_child_count(belay_ctx *ctx)
{
    return query(ctx, BELAY__CHILD_COUNT);
}

const belay_ref *belay_children(belay_ctx *ctx)
{
    static const belay_ref none;
    size_t count = belay_child_count(ctx);
    belay_ref *refs = count ? belay_alloc(ctx, BELAY_TURN, (count + 1) * sizeof *refs) : NULL;
    if (!refs)
        return &none;
    if (belay__ctx_enter(ctx, false))
        ctx->host->list_children(ctx, refs);
    belay__ctx_leave(ctx);
    return refs;
}

uint32_t belay_pool_index(belay_ctx *ctx)
{
    return (uint32_t)query(ctx, BELAY__POOL_INDEX);
}

uint64_t belay_now_ns(belay_ctx *ctx)
{
    return query(ctx, BELAY__NOW_NS);
}

belay_err belay_post(belay_ctx *ctx, belay_ref to, const belay_msg *msg, unsigned flags)
{
    return perform(ctx,
                   &(belay__effect){.op = BELAY__OP_SEND, .ref = to, .msg = msg, .flags = flags});
}

belay_err belay_ask(belay_ctx *ctx, belay_ref to, const belay_msg *request, uint64_t timeout_ms,
                    const belay_msg **reply)
{
    return perform(ctx, &(belay__effect){.op = BELAY__OP_ASK,
                                         .ref = to,
                                         .msg = request,
                                         .time_ms = timeout_ms,
                                         .result = reply});
}

belay_err belay_request(belay_ctx *ctx, belay_ref to, const belay_msg *request, uint64_t timeout_ms)
{
    return perform(ctx,
                   &(belay__effect){
                       .op = BELAY__OP_REQUEST, .ref = to, .msg = request, .time_ms = timeout_ms});
}

belay_err belay_spawn_sized(uint64_t layout, belay_ctx *ctx, const belay_props *props,
                            const char *name, const void *args, size_t args_size, belay_ref *ref)
{
    return perform(ctx, &(belay__effect){.op = BELAY__OP_SPAWN,
                                         .key = layout,
                                         .props = props,
                                         .text = name,
                                         .args = args,
                                         .args_size = args_size,
                                         .result = ref});
}

belay_err belay_replace_sized(uint64_t layout, belay_ctx *ctx, belay_ref child,
                              const belay_props *props, const void *args, size_t args_size)
{
    return perform(ctx, &(belay__effect){.op = BELAY__OP_REPLACE,
                                         .ref = child,
                                         .key = layout,
                                         .props = props,
                                         .args = args,
                                         .args_size = args_size});
}

belay_err belay_stop(belay_ctx *ctx, belay_ref actor)
{
    return perform(ctx, &(belay__effect){.op = BELAY__OP_STOP, .ref = actor});
}

belay_err belay_drain(belay_ctx *ctx, belay_ref actor, uint64_t timeout_ms)
{
    return perform(ctx,
                   &(belay__effect){.op = BELAY__OP_DRAIN, .ref = actor, .time_ms = timeout_ms});
}

belay_err belay_lookup(belay_ctx *ctx, const char *path, belay_ref *ref)
{
    return perform(ctx, &(belay__effect){.op = BELAY__OP_LOOKUP, .text = path, .result = ref});
}

belay_err belay_watch(belay_ctx *ctx, belay_ref actor, unsigned flags)
{
    return belay_watch_tagged(ctx, actor, flags, 0);
}

belay_err belay_watch_tagged(belay_ctx *ctx, belay_ref actor, unsigned flags, uint64_t tag)
{
    return perform(
        ctx, &(belay__effect){.op = BELAY__OP_WATCH, .ref = actor, .flags = flags, .key = tag});
}

belay_err belay_unwatch(belay_ctx *ctx, belay_ref actor)
{
    return perform(ctx, &(belay__effect){.op = BELAY__OP_UNWATCH, .ref = actor});
}

belay_err belay_stash(belay_ctx *ctx)
{
    return perform(ctx, &(belay__effect){.op = BELAY__OP_STASH});
}

belay_err belay_unstash(belay_ctx *ctx)
{
    return perform(ctx, &(belay__effect){.op = BELAY__OP_UNSTASH});
}

belay_err belay_hold(belay_ctx *ctx, bool hold)
{
    return perform(ctx, &(belay__effect){.op = BELAY__OP_HOLD, .flags = hold});
}

belay_err belay_timer_start(belay_ctx *ctx, uint64_t key, uint64_t delay_ms, uint64_t period_ms)
{
    return perform(ctx, &(belay__effect){.op = BELAY__OP_TIMER_START,
                                         .key = key,
                                         .time_ms = delay_ms,
                                         .period_ms = period_ms});
}

belay_err belay_timer_cancel(belay_ctx *ctx, uint64_t key)
{
    return perform(ctx, &(belay__effect){.op = BELAY__OP_TIMER_CANCEL, .key = key});
}

belay_err belay_fd_watch(belay_ctx *ctx, int fd, unsigned events)
{
    return perform(
        ctx, &(belay__effect){.op = BELAY__OP_FD_WATCH, .key = (uint64_t)fd, .flags = events});
}

belay_err belay_signal_watch(belay_ctx *ctx, int signo, bool on)
{
    return perform(
        ctx, &(belay__effect){.op = BELAY__OP_SIGNAL_WATCH, .key = (unsigned)signo, .flags = on});
}

void belay_log(belay_ctx *ctx, belay_level level, const char *format, ...)
{
    if (!format)
        return;
    char text[1024];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(text, sizeof text, format, values);
    va_end(values);
    perform(ctx, &(belay__effect){.op = BELAY__OP_LOG, .flags = level, .text = text});
}
