/* The kit's interceptor. It stands around each callback and before each call that the callback
 * makes, and there records the trace, runs the audit and lets faults happen. */
#include "testkit/inject.h"

#include "base/error.h"
#include "mailbox/retry.h"

/* == Callbacks and their calls == */

static void run_start(belay_kit *kit, belay__callback *callback, const belay__call *call)
{
    callback->actor->is_lost = false;
    if (!belay__inject_failure(kit, callback, BELAY_AT_START))
        belay__turn_run(callback->ctx, call);
}

static void run_turn(belay_kit *kit, belay__callback *callback, const belay__call *call)
{
    callback->actor->turns++;
    const belay__cell *cell = callback->cell;
    uint32_t retry = cell ? belay__retry_count(cell, belay__running_envelope(cell)) : 0;
    belay__trace_turn(kit, callback->actor, &callback->ctx->msg, retry);
    if (belay__inject_failure(kit, callback, BELAY_BEFORE_MESSAGE))
        return;
    if (cell)
        belay__audit_before(kit, callback->actor, cell);
    belay__turn_run(callback->ctx, call);
    bool fails_at_end = belay__inject_failure(kit, callback, BELAY_AFTER_MESSAGE);
    if (cell)
        belay__audit_after(kit, callback->actor, cell, callback->ctx);
    /* A handler that has run to its end has left nothing half written, so the audit reports it only
     * if the test asked for that very fault. */
    if (fails_at_end && callback->is_drawn)
        callback->actor->change = NULL;
}

static belay__actor_info *running_actor(belay_kit *kit, const belay_ctx *ctx)
{
    return belay__actor_info_of(kit, belay__cell_ref(((const belay__runner *)ctx)->cell));
}

/* Only starts and turns get faults. The stop hook is skipped if the state has been lost. */
static void run_callback(belay_kit *kit, belay__callback *callback, const belay__call *call)
{
    belay__opener opener = {.actor = callback->actor};
    if (call->hook == BELAY__HOOK_RECEIVE)
        opener =
            (belay__opener){callback->actor, callback->actor->turns + 1, callback->ctx->msg.type};
    belay__opener outer = belay__descriptors_switch(kit, opener);
    callback->is_start = call->hook == BELAY__HOOK_START;
    if (callback->is_start || call->hook == BELAY__HOOK_RECEIVE) {
        callback->actor->callback = callback;
        belay__find_due_faults(kit, callback);
        (callback->is_start ? run_start : run_turn)(kit, callback, call);
        callback->actor->callback = NULL;
    } else if (call->hook != BELAY__HOOK_STOP || !callback->actor->is_lost) {
        belay__turn_run(callback->ctx, call);
    }
    if (callback->actor->is_lost)
        belay__descriptors_forget(kit, callback->actor);
    belay__descriptors_switch(kit, outer);
}

static void around_callback(belay_ctx *ctx, const belay__call *call)
{
    belay_kit *kit = belay__kit_of(ctx);
    const belay__cell *cell = ((belay__runner *)ctx)->cell;
    belay__callback callback = {.ctx = ctx, .cell = cell, .actor = running_actor(kit, ctx)};
    if (cell->parent == BELAY__NO_CELL || callback.actor->is_hidden)
        belay__turn_run(ctx, call);
    else
        run_callback(kit, &callback, call);
}

/* Logging never fails, so it is traced but not counted as a call. */
static belay_err intercept_call(belay_kit *kit, const belay__actor_info *actor, belay_ctx *ctx,
                                const belay__effect *effect)
{
    if (effect && effect->op == BELAY__OP_LOG) {
        if (effect->flags < BELAY_ERROR && !kit->is_closing)
            belay__trace_note(kit, actor, "logs", effect->text);
        return BELAY_OK;
    }
    belay__callback *callback = actor->callback;
    if (callback && callback->ctx == ctx) {
        callback->calls++;
        bool has_fault = belay__inject_failure(kit, callback, BELAY_AT_CALL);
        if (has_fault && !kit->settings.options.no_throw)
            belay_unwind(ctx);
        /* What a dead process goes on to do must not be seen. */
        if (has_fault || callback->actor->is_lost)
            return belay__error(BELAY_EFAILED, "the test kit has failed the turn");
    }
    return BELAY_OK;
}

static belay_err before_call(belay_ctx *ctx, const belay__effect *effect)
{
    belay_kit *kit = belay__kit_of(ctx);
    return intercept_call(kit, running_actor(kit, ctx), ctx, effect);
}

/* == Guests and entities == */

static void around_inner_callback(belay_ctx *ctx, const belay__call *call)
{
    const belay__inner_interceptor *inner = (const belay__inner_interceptor *)ctx->interceptor;
    run_callback(inner->kit,
                 &(belay__callback){.ctx = ctx, .cell = inner->cell, .actor = inner->actor}, call);
}

static belay_err before_inner_call(belay_ctx *ctx, const belay__effect *effect)
{
    const belay__inner_interceptor *inner = (const belay__inner_interceptor *)ctx->interceptor;
    return intercept_call(inner->kit, inner->actor, ctx, effect);
}

belay__inner_interceptor belay__inner_interceptor_for(belay_kit *kit, belay_ref actor,
                                                      const belay__cell *cell)
{
    return (belay__inner_interceptor){{.call = around_inner_callback, .check = before_inner_call},
                                      kit,
                                      belay__actor_info_of(kit, actor),
                                      cell};
}

static void around_entity(const belay__interceptor *interceptor, belay_ctx *ctx, belay_ref entity,
                          const belay__call *call, size_t state_size,
                          const belay_strategy *strategy)
{
    belay_kit *kit = belay__container(interceptor, belay_kit, interceptor);
    belay__inner_interceptor own = belay__inner_interceptor_for(kit, entity, NULL);
    own.actor->is_lost = false;
    ctx->interceptor = &own.interceptor;
    run_callback(
        kit, &(belay__callback){.ctx = ctx, .entity_strategy = strategy, .actor = own.actor}, call);
    ctx->interceptor = NULL;
    if (!(ctx->alerts & BELAY__ALERT_FAILED))
        belay__audit_entity(kit, own.actor, call->state, state_size);
}

/* == The scheduler, the network and the store == */

static void before_step(const belay__interceptor *interceptor, belay_ref actor)
{
    belay__inject_slowness(belay__container(interceptor, belay_kit, interceptor), actor);
}

static uint64_t draw_for_network(belay_ctx *ctx)
{
    belay_kit *kit = belay__kit_of(ctx);
    if (!kit->explored || kit->is_calm)
        return 0;
    return belay__random(&kit->explored->network_random);
}

static bool draws_network_fault(belay_ctx *ctx, const char *what)
{
    belay_kit *kit = belay__kit_of(ctx);
    const belay__actor_info *actor = running_actor(kit, ctx);
    return !ctx->outside && belay__inject_external(kit, actor, actor->path, what);
}

static bool draws_store_fault(const belay__interceptor *interceptor, belay_ref store,
                              const char *what)
{
    belay_kit *kit = belay__container(interceptor, belay_kit, interceptor);
    return belay__inject_external(kit, belay__actor_info_of(kit, store), "", what);
}

/* Putting an entity to sleep must change nothing, so it does not count as a fault. Depending on its
 * schedule, an explored run does it at none, a third, two thirds or all of the chances. */
static bool draws_sleep(const belay__interceptor *interceptor)
{
    belay_kit *kit = belay__container(interceptor, belay_kit, interceptor);
    uint64_t schedule = kit->system->config.seed, chance = schedule + (++kit->sleep_points << 32);
    return kit->explored && belay__random(&chance) % 3 < schedule % 4;
}

const belay__interceptor belay__kit_interceptor = {
    .call = around_callback,
    .check = before_call,
    .before_step = before_step,
    .draw = draw_for_network,
    .draws_network_fault = draws_network_fault,
    .call_entity = around_entity,
    .draws_fault = draws_store_fault,
    .draws_sleep = draws_sleep,
};
