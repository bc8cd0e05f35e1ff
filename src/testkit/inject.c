/* The interceptor: it stands around each callback and before each of its calls, and there makes the
 * faults that a test has planned or an exploration has drawn. A turn gets one fault at most. */
#include "testkit/kit.h"

#include "base/error.h"
#include "base/layout.h"
#include "mailbox/retry.h"
#include "rules/failure.h"
#include "sched/seeded.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { FAULTS_BYTES_MAX = 2048 };

/* A planned fault. */
typedef struct belay__planned_fault {
    struct belay__planned_fault *next;
    belay_fault fault; /* with defaults filled in; its strings follow this struct */
    uint64_t seen;     /* messages or starts */
    bool has_happened;
} belay__planned_fault;

/* A start or a turn that is under way. */
typedef struct belay__callback {
    belay_ctx *ctx;
    const belay__cell *cell; /* NULL for an entity */
    belay__actor_info *actor;
    bool is_start;
    bool is_drawn; /* its fault comes from an exploration, and was not planned */
    uint32_t calls;
    belay__planned_fault *due[BELAY_AT_START + 1]; /* by moment */
} belay__callback;

/* == Planning == */

static belay_err read_fault(const belay_kit *kit, const belay_fault *given, belay_fault *fault)
{
    if (!given)
        return belay__error(BELAY_EINVAL, "fault: is NULL");
    belay_err err =
        belay__layout_read(fault, sizeof *fault, given, kit->settings.fault_size, "fault");
    if (err)
        return err;
    if ((unsigned)fault->when > BELAY_AT_START)
        return belay__error(BELAY_EINVAL, "when: is not a moment");
    if (fault->call && fault->when != BELAY_AT_CALL)
        return belay__error(BELAY_EINVAL, "call: needs BELAY_AT_CALL");
    if (fault->kind && !belay__kind_is_valid(fault->kind))
        return belay__error(BELAY_EINVAL, "kind: is not a dotted name");
    fault->actor = fault->actor ? fault->actor : "*";
    fault->kind = fault->kind ? fault->kind : "injected";
    fault->nth += !fault->nth;
    fault->times += !fault->times;
    fault->call += !fault->call;
    return BELAY_OK;
}

bool belay_kit_inject(belay_kit *kit, const belay_fault *given)
{
    belay_fault fault;
    if (!kit || read_fault(kit, given, &fault))
        return belay__finding(kit, "cannot inject: %s", belay_last_error());
    size_t actor_size = strlen(fault.actor) + 1, kind_size = strlen(fault.kind) + 1;
    belay__planned_fault *planned = malloc(sizeof *planned + actor_size + kind_size);
    if (!planned)
        return belay__finding_no_memory(kit);
    char *strings = (char *)(planned + 1);
    fault.actor = memcpy(strings, fault.actor, actor_size);
    fault.kind = memcpy(strings + actor_size, fault.kind, kind_size);
    *planned = (belay__planned_fault){.next = kit->planned_faults, .fault = fault};
    kit->planned_faults = planned;
    if (kit->explored) /* there a fault need not happen, but it must be able to */
        belay__pattern_require(kit, "belay_kit_inject()", fault.actor);
    return true;
}

void belay_kit_calm(belay_kit *kit)
{
    if (!kit)
        return;
    kit->is_calm = true;
    for (belay__planned_fault *planned = kit->planned_faults; planned; planned = planned->next)
        planned->fault.times = 0;
}

void belay__planned_faults_close(belay_kit *kit)
{
    for (belay__planned_fault *planned = kit->planned_faults, *next; planned; planned = next) {
        const belay_fault *fault = &planned->fault;
        next = planned->next;
        if (!planned->has_happened && !kit->explored && !kit->has_finding)
            belay__finding(kit, "the fault planned for %s %" PRIu32 " of %s never happened: %s",
                           fault->when == BELAY_AT_START ? "start" : "message", fault->nth,
                           fault->actor,
                           planned->seen < fault->nth     ? "there were fewer"
                           : fault->when == BELAY_AT_CALL ? "that turn made fewer calls"
                                                          : "that turn failed otherwise");
        free(planned);
    }
    kit->planned_faults = NULL;
}

/* Of two for the same moment, the one at the earlier call, and then the one planned first. */
static void find_due_faults(const belay_kit *kit, belay__callback *callback)
{
    for (belay__planned_fault *planned = kit->planned_faults; planned; planned = planned->next) {
        const belay_fault *fault = &planned->fault;
        if ((fault->when == BELAY_AT_START) != callback->is_start ||
            !belay__matches(fault->actor, callback->actor->path) || ++planned->seen < fault->nth)
            continue;
        belay__planned_fault **due = &callback->due[fault->when];
        bool lasts = fault->times == UINT32_MAX || planned->seen - fault->nth < fault->times;
        if (lasts && (!*due || fault->call <= (*due)->fault.call))
            *due = planned;
    }
}

/* == Injecting == */

static const char *planned_kind(const belay__callback *callback, belay_moment moment)
{
    belay__planned_fault *planned = callback->due[moment];
    if (!planned || (moment == BELAY_AT_CALL && planned->fault.call != callback->calls))
        return NULL;
    planned->has_happened = true;
    return planned->fault.kind;
}

/* Passes a point where an exploration may make `actor` fail. Returns the fault that was drawn for
 * that point, or NULL. */
static const struct belay__drawn_fault *draw(belay_kit *kit, const belay__actor_info *actor)
{
    belay__explored_run *explored = kit->explored;
    if (!explored || kit->is_calm || kit->has_finding || !actor->may_fail)
        return NULL;
    uint64_t point = explored->points++;
    for (uint32_t i = 0; i < explored->count; i++) {
        if (explored->faults[i].point == point) {
            explored->injected++;
            return &explored->faults[i];
        }
    }
    return NULL;
}

static const char *drawn_kind(belay_kit *kit, const belay__callback *callback)
{
    const belay_kit_options *options = &kit->settings.options;
    const struct belay__drawn_fault *drawn =
        callback->is_start && !options->fault_starts ? NULL : draw(kit, callback->actor);
    if (!drawn || options->fault_kind)
        return drawn ? options->fault_kind : NULL;
    return callback->cell ? belay__draw_kind(kit, callback->cell, drawn->kind_random) : "injected";
}

static void describe(const belay_kit *kit, const belay__callback *callback, belay_moment moment,
                     char *out, size_t room)
{
    char spare[BELAY__TYPE_NAME_BYTES], at_call[32];
    snprintf(at_call, sizeof at_call, "at call %" PRIu32 " of", callback->calls);
    const char *where = moment == BELAY_AT_CALL         ? at_call
                        : moment == BELAY_AFTER_MESSAGE ? "after"
                                                        : "before";
    if (callback->is_start)
        snprintf(out, room, "%s its start", where);
    else
        snprintf(out, room, "%s its message %" PRIu32 ", %s", where, callback->actor->turns,
                 belay__type_name(kit, callback->ctx->msg.type, spare));
}

/* Passes a point where a fault may happen, and returns whether one did. */
static bool injects_fault(belay_kit *kit, belay__callback *callback, belay_moment moment)
{
    belay_ctx *ctx = callback->ctx;
    if (ctx->alerts & BELAY__ALERT_FAILED)
        return false;
    const char *kind = planned_kind(callback, moment);
    callback->is_drawn = !kind;
    if (!kind)
        kind = drawn_kind(kit, callback);
    if (!kind)
        return false;

    char where[128];
    describe(kit, callback, moment, where, sizeof where);
    belay__fail(ctx, kind, "%s", where);
    /* A rule for "timeout" in the host is about a failure that the actor raises itself. */
    bool is_from_rule = callback->is_drawn && !kit->settings.options.fault_kind;
    ctx->failure.state_lost = callback->actor->is_lost =
        belay__kind_loses_state(kind) &&
        (!is_from_rule || (callback->cell && belay__is_guest(callback->cell)));
    if (kit->faults.buffer.size < FAULTS_BYTES_MAX)
        belay__text_print(&kit->faults, "fault: %s fails %s (%s)\n", callback->actor->path, where,
                          kind);
    return true;
}

/* == The interceptor == */

static void run_start(belay_kit *kit, belay__callback *callback, const belay__call *call)
{
    callback->actor->is_lost = false;
    if (!injects_fault(kit, callback, BELAY_AT_START))
        belay__turn_run(callback->ctx, call);
}

static void run_turn(belay_kit *kit, belay__callback *callback, const belay__call *call)
{
    callback->actor->turns++;
    const belay__cell *cell = callback->cell;
    uint32_t retry = cell ? belay__retry_count(cell, belay__running_envelope(cell)) : 0;
    belay__trace_turn(kit, callback->actor, &callback->ctx->msg, retry);
    if (injects_fault(kit, callback, BELAY_BEFORE_MESSAGE))
        return;
    if (cell)
        belay__audit_before(kit, callback->actor, cell);
    belay__turn_run(callback->ctx, call);
    bool fails_at_end = injects_fault(kit, callback, BELAY_AFTER_MESSAGE);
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
        find_due_faults(kit, callback);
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
        bool has_fault = injects_fault(kit, callback, BELAY_AT_CALL);
        if (has_fault && !kit->settings.options.no_throw)
            belay_unwind(ctx);
        /* What a dead process goes on to do must not be seen. */
        if (has_fault || callback->actor->is_lost)
            return belay__error(BELAY_EFAILED, "the test kit has failed the turn");
    }
    return BELAY_OK;
}

/* An exploration's fault here is that the actor is slow, so that a timeout overtakes it. */
static void before_step(const belay__interceptor *interceptor, belay_ref ref)
{
    belay_kit *kit = belay__container(interceptor, belay_kit, interceptor);
    if (!kit->explored || kit->is_calm || kit->settings.options.fault_kind)
        return;
    const belay__actor_info *actor = belay__actor_info_of(kit, ref);
    if (actor->is_hidden || !draw(kit, actor))
        return;
    uint64_t delay_ns = belay__seeded_lag_past_deadline(kit->system, ref);
    if (!delay_ns) {
        kit->explored->injected--;
        return;
    }
    char what[64];
    snprintf(what, sizeof what, "does not get to run for %" PRIu64 " ms",
             delay_ns / BELAY__NS_PER_MS);
    belay__trace_note(kit, actor, "is slow", what);
    belay__text_print(&kit->faults, "fault: %s is slow: it %s\n", actor->path, what);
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
    belay__callback callback = {.ctx = ctx, .actor = running_actor(kit, ctx)};
    if (ctx->outside || !drawn_kind(kit, &callback))
        return false;
    belay__text_print(&kit->faults, "fault: %s %s\n", callback.actor->path, what);
    return true;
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
                          const belay__call *call, size_t state_size)
{
    belay_kit *kit = belay__container(interceptor, belay_kit, interceptor);
    belay__inner_interceptor own = belay__inner_interceptor_for(kit, entity, NULL);
    own.actor->is_lost = false;
    ctx->interceptor = &own.interceptor;
    around_inner_callback(ctx, call);
    ctx->interceptor = NULL;
    if (!(ctx->alerts & BELAY__ALERT_FAILED))
        belay__audit_entity(kit, own.actor, call->state, state_size);
}

static bool draws_fault(const belay__interceptor *interceptor, belay_ref store, const char *what)
{
    belay_kit *kit = belay__container(interceptor, belay_kit, interceptor);
    const belay__actor_info *info = belay__actor_info_of(kit, store);
    if (!draw(kit, info))
        return false;
    belay__trace_note(kit, info, "fault:", what);
    if (kit->faults.buffer.size < FAULTS_BYTES_MAX)
        belay__text_print(&kit->faults, "fault: %s\n", what);
    return true;
}

/* Sleep must change nothing, so it is no fault: each explored run has it, never to always. */
static bool draws_sleep(const belay__interceptor *interceptor)
{
    belay_kit *kit = belay__container(interceptor, belay_kit, interceptor);
    uint64_t schedule = kit->system->config.seed, chance = schedule + (++kit->sleep_points << 32);
    return kit->explored && belay__random(&chance) % 3 < schedule % 4;
}

const belay__interceptor belay__kit_interceptor = {
    around_callback,     before_call,   before_step, draw_for_network,
    draws_network_fault, around_entity, draws_fault, draws_sleep};
