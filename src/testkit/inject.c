/* The tap: it stands around each callback and before each of its calls, and there makes the faults
 * that a test has planned or an exploration has drawn. A turn gets one fault at most. */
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
typedef struct belay__script {
    struct belay__script *next;
    belay_fault fault; /* with defaults filled in; its strings follow this struct */
    uint64_t seen;     /* messages or starts */
    bool has_happened;
} belay__script;

/* A start or a turn that is under way. */
typedef struct belay__scene {
    belay_ctx *ctx;
    const belay__cell *cell; /* NULL for an entity */
    belay__role *actor;
    bool is_start;
    bool is_drawn; /* its fault comes from an exploration, and was not planned */
    uint32_t calls;
    belay__script *due[BELAY_AT_START + 1]; /* by moment */
} belay__scene;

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
    belay__script *script = malloc(sizeof *script + actor_size + kind_size);
    if (!script)
        return belay__finding_no_memory(kit);
    char *strings = (char *)(script + 1);
    fault.actor = memcpy(strings, fault.actor, actor_size);
    fault.kind = memcpy(strings + actor_size, fault.kind, kind_size);
    *script = (belay__script){.next = kit->scripts, .fault = fault};
    kit->scripts = script;
    if (kit->lottery) /* there a fault need not happen, but it must be able to */
        belay__pattern_require(kit, "belay_kit_inject()", fault.actor);
    return true;
}

void belay_kit_calm(belay_kit *kit)
{
    if (!kit)
        return;
    kit->is_calm = true;
    for (belay__script *script = kit->scripts; script; script = script->next)
        script->fault.times = 0;
}

void belay__scripts_close(belay_kit *kit)
{
    for (belay__script *script = kit->scripts, *next; script; script = next) {
        const belay_fault *fault = &script->fault;
        next = script->next;
        if (!script->has_happened && !kit->lottery && !kit->has_finding)
            belay__finding(kit, "the fault planned for %s %" PRIu32 " of %s never happened: %s",
                           fault->when == BELAY_AT_START ? "start" : "message", fault->nth,
                           fault->actor,
                           script->seen < fault->nth      ? "there were fewer"
                           : fault->when == BELAY_AT_CALL ? "that turn made fewer calls"
                                                          : "that turn failed otherwise");
        free(script);
    }
    kit->scripts = NULL;
}

/* Of two for the same moment, the one at the earlier call, and then the one planned first. */
static void find_due_scripts(const belay_kit *kit, belay__scene *scene)
{
    for (belay__script *script = kit->scripts; script; script = script->next) {
        const belay_fault *fault = &script->fault;
        if ((fault->when == BELAY_AT_START) != scene->is_start ||
            !belay__matches(fault->actor, scene->actor->path) || ++script->seen < fault->nth)
            continue;
        belay__script **due = &scene->due[fault->when];
        bool lasts = fault->times == UINT32_MAX || script->seen - fault->nth < fault->times;
        if (lasts && (!*due || fault->call <= (*due)->fault.call))
            *due = script;
    }
}

/* == Striking == */

static const char *planned_kind(const belay__scene *scene, belay_moment moment)
{
    belay__script *script = scene->due[moment];
    if (!script || (moment == BELAY_AT_CALL && script->fault.call != scene->calls))
        return NULL;
    script->has_happened = true;
    return script->fault.kind;
}

/* Passes a point where an exploration may make `actor` fail, and returns the lot that hits it. */
static const struct belay__lot *draw(belay_kit *kit, const belay__role *actor)
{
    belay__lottery *lottery = kit->lottery;
    if (!lottery || kit->is_calm || kit->has_finding || !actor->may_fail)
        return NULL;
    uint64_t point = lottery->points++;
    for (uint32_t i = 0; i < lottery->count; i++) {
        if (lottery->lots[i].point == point) {
            lottery->hits++;
            return &lottery->lots[i];
        }
    }
    return NULL;
}

static const char *drawn_kind(belay_kit *kit, const belay__scene *scene)
{
    const belay_kit_options *options = &kit->settings.options;
    const struct belay__lot *lot =
        scene->is_start && !options->fault_starts ? NULL : draw(kit, scene->actor);
    if (!lot || options->fault_kind)
        return lot ? options->fault_kind : NULL;
    return scene->cell ? belay__draw_kind(kit, scene->cell, lot->kind_random) : "injected";
}

static void describe(const belay_kit *kit, const belay__scene *scene, belay_moment moment,
                     char *out, size_t room)
{
    char spare[BELAY__TYPE_NAME_BYTES], at_call[32];
    snprintf(at_call, sizeof at_call, "at call %" PRIu32 " of", scene->calls);
    const char *where = moment == BELAY_AT_CALL         ? at_call
                        : moment == BELAY_AFTER_MESSAGE ? "after"
                                                        : "before";
    if (scene->is_start)
        snprintf(out, room, "%s its start", where);
    else
        snprintf(out, room, "%s its message %" PRIu32 ", %s", where, scene->actor->turns,
                 belay__type_name(kit, scene->ctx->msg.type, spare));
}

/* Passes a point where a fault may happen, and returns whether one did. */
static bool strikes(belay_kit *kit, belay__scene *scene, belay_moment moment)
{
    belay_ctx *ctx = scene->ctx;
    if (ctx->alerts & BELAY__ALERT_FAILED)
        return false;
    const char *kind = planned_kind(scene, moment);
    scene->is_drawn = !kind;
    if (!kind)
        kind = drawn_kind(kit, scene);
    if (!kind)
        return false;

    char where[128];
    describe(kit, scene, moment, where, sizeof where);
    belay__fail(ctx, kind, "%s", where);
    /* A rule for "timeout" in the host is about a failure that the actor raises itself. */
    bool is_from_rule = scene->is_drawn && !kit->settings.options.fault_kind;
    ctx->failure.state_lost = scene->actor->is_lost =
        belay__kind_loses_state(kind) &&
        (!is_from_rule || (scene->cell && belay__is_placed(scene->cell)));
    if (kit->faults.buffer.size < FAULTS_BYTES_MAX)
        belay__text_print(&kit->faults, "fault: %s fails %s (%s)\n", scene->actor->path, where,
                          kind);
    return true;
}

/* == The tap == */

static void play_start(belay_kit *kit, belay__scene *scene, const belay__call *call)
{
    scene->actor->is_lost = false;
    if (!strikes(kit, scene, BELAY_AT_START))
        belay__turn_run(scene->ctx, call);
}

static void play_turn(belay_kit *kit, belay__scene *scene, const belay__call *call)
{
    scene->actor->turns++;
    const belay__cell *cell = scene->cell;
    uint32_t retry = cell ? belay__retry_count(cell, belay__running_envelope(cell)) : 0;
    belay__trace_turn(kit, scene->actor, &scene->ctx->msg, retry);
    if (strikes(kit, scene, BELAY_BEFORE_MESSAGE))
        return;
    if (cell)
        belay__audit_before(kit, scene->actor, cell);
    belay__turn_run(scene->ctx, call);
    bool fails_at_end = strikes(kit, scene, BELAY_AFTER_MESSAGE);
    if (cell)
        belay__audit_after(kit, scene->actor, cell, scene->ctx);
    /* A handler that has run to its end has left nothing half written, so the audit reports it only
     * if the test asked for that very fault. */
    if (fails_at_end && scene->is_drawn)
        scene->actor->damage = NULL;
}

static belay__role *running_role(belay_kit *kit, const belay_ctx *ctx)
{
    return belay__role_of(kit, belay__cell_ref(((const belay__runner *)ctx)->cell));
}

static void play(belay_kit *kit, belay__scene *scene, const belay__call *call)
{
    belay__opener opener = {.actor = scene->actor};
    if (call->hook == BELAY__HOOK_RECEIVE)
        opener = (belay__opener){scene->actor, scene->actor->turns + 1, scene->ctx->msg.type};
    belay__opener outer = belay__descriptors_switch(kit, opener);
    scene->is_start = call->hook == BELAY__HOOK_START;
    if (scene->is_start || call->hook == BELAY__HOOK_RECEIVE) {
        scene->actor->scene = scene;
        find_due_scripts(kit, scene);
        (scene->is_start ? play_start : play_turn)(kit, scene, call);
        scene->actor->scene = NULL;
    } else if (call->hook != BELAY__HOOK_STOP || !scene->actor->is_lost) {
        belay__turn_run(scene->ctx, call);
    }
    if (scene->actor->is_lost)
        belay__descriptors_forget(kit, scene->actor);
    belay__descriptors_switch(kit, outer);
}

static void around_callback(belay_ctx *ctx, const belay__call *call)
{
    belay_kit *kit = belay__kit_of(ctx);
    const belay__cell *cell = ((belay__runner *)ctx)->cell;
    belay__scene scene = {.ctx = ctx, .cell = cell, .actor = running_role(kit, ctx)};
    if (cell->parent == BELAY__NO_CELL || scene.actor->is_hidden)
        belay__turn_run(ctx, call);
    else
        play(kit, &scene, call);
}

static belay_err pass_call(belay_kit *kit, const belay__role *actor, belay_ctx *ctx,
                           const belay__effect *effect)
{
    if (effect && effect->op == BELAY__OP_LOG) {
        if (effect->flags < BELAY_ERROR && !kit->is_closing)
            belay__trace_note(kit, actor, "logs", effect->text);
        return BELAY_OK;
    }
    belay__scene *scene = actor->scene;
    if (scene && scene->ctx == ctx) {
        scene->calls++;
        bool is_struck = strikes(kit, scene, BELAY_AT_CALL);
        if (is_struck && !kit->settings.options.no_throw)
            belay_unwind(ctx);
        /* What a dead process goes on to do must not be seen. */
        if (is_struck || scene->actor->is_lost)
            return belay__error(BELAY_EFAILED, "the test kit has failed the turn");
    }
    return BELAY_OK;
}

/* An exploration's fault here is that the actor is slow, so that a timeout overtakes it. */
static void before_step(const belay__tap *tap, belay_ref ref)
{
    belay_kit *kit = belay__container(tap, belay_kit, tap);
    if (!kit->lottery || kit->is_calm || kit->settings.options.fault_kind)
        return;
    const belay__role *actor = belay__role_of(kit, ref);
    if (actor->is_hidden || !draw(kit, actor))
        return;
    uint64_t delay_ns = belay__seeded_lag_past_deadline(kit->system, ref);
    if (!delay_ns) {
        kit->lottery->hits--;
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
    if (!kit->lottery || kit->is_calm)
        return 0;
    return belay__random(&kit->lottery->network_random);
}

static bool strikes_network(belay_ctx *ctx, const char *what)
{
    belay_kit *kit = belay__kit_of(ctx);
    belay__scene scene = {.ctx = ctx, .actor = running_role(kit, ctx)};
    if (ctx->outside || !drawn_kind(kit, &scene))
        return false;
    belay__text_print(&kit->faults, "fault: %s %s\n", scene.actor->path, what);
    return true;
}

static belay_err before_call(belay_ctx *ctx, const belay__effect *effect)
{
    belay_kit *kit = belay__kit_of(ctx);
    return pass_call(kit, running_role(kit, ctx), ctx, effect);
}

/* == Guests and entities == */

static void around_inner_callback(belay_ctx *ctx, const belay__call *call)
{
    const belay__inner_tap *inner = (const belay__inner_tap *)ctx->tap;
    play(inner->kit, &(belay__scene){.ctx = ctx, .cell = inner->cell, .actor = inner->actor}, call);
}

static belay_err before_inner_call(belay_ctx *ctx, const belay__effect *effect)
{
    const belay__inner_tap *inner = (const belay__inner_tap *)ctx->tap;
    return pass_call(inner->kit, inner->actor, ctx, effect);
}

belay__inner_tap belay__inner_tap_for(belay_kit *kit, belay_ref actor, const belay__cell *cell)
{
    return (belay__inner_tap){{.call = around_inner_callback, .check = before_inner_call},
                              kit,
                              belay__role_of(kit, actor),
                              cell};
}

static void around_entity(const belay__tap *tap, belay_ctx *ctx, belay_ref entity,
                          const belay__call *call, size_t state_size)
{
    belay_kit *kit = belay__container(tap, belay_kit, tap);
    belay__inner_tap own = belay__inner_tap_for(kit, entity, NULL);
    own.actor->is_lost = false;
    ctx->tap = &own.tap;
    around_inner_callback(ctx, call);
    ctx->tap = NULL;
    if (!(ctx->alerts & BELAY__ALERT_FAILED))
        belay__audit_entity(kit, own.actor, call->state, state_size);
}

static bool draws_fault(const belay__tap *tap, belay_ref store, const char *what)
{
    belay_kit *kit = belay__container(tap, belay_kit, tap);
    const belay__role *role = belay__role_of(kit, store);
    if (!draw(kit, role))
        return false;
    belay__trace_note(kit, role, "fault:", what);
    if (kit->faults.buffer.size < FAULTS_BYTES_MAX)
        belay__text_print(&kit->faults, "fault: %s\n", what);
    return true;
}

/* Sleep must change nothing, so it is no fault: each explored run has it, never to always. */
static bool draws_sleep(const belay__tap *tap)
{
    belay_kit *kit = belay__container(tap, belay_kit, tap);
    uint64_t schedule = kit->system->config.seed, chance = schedule + (++kit->sleep_points << 32);
    return kit->lottery && belay__random(&chance) % 3 < schedule % 4;
}

const belay__tap belay__kit_tap = {around_callback, before_call,   before_step, draw_for_network,
                                   strikes_network, around_entity, draws_fault, draws_sleep};
