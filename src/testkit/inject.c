/* The tap: it stands around each callback and before each of its calls, and there makes the faults
 * that a test has planned or an exploration has drawn. A turn gets one fault at most. */
#include "testkit/kit.h"

#include "base/error.h"
#include "base/layout.h"
#include "rules/failure.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* A planned fault. */
typedef struct belay__script {
    struct belay__script *next;
    belay_fault fault; /* with defaults filled in; its strings follow this struct */
    uint64_t seen;     /* messages or starts */
    bool has_happened;
} belay__script;

/* A start or a turn that is under way. */
typedef struct belay__scene {
    belay__runner *runner;
    belay__role *actor;
    bool is_start;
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

static const char *loss_kind(const belay_props *props, uint64_t point)
{
    if (props->placement == BELAY_OTHER_NODE)
        return "node.lost";
    return props->turn_timeout_ms && point % 2 ? "timeout" : "crash.segv";
}

static const char *drawn_kind(belay_kit *kit, const belay__scene *scene)
{
    const belay_kit_options *options = &kit->settings.options;
    belay__lottery *lottery = kit->lottery;
    if (!lottery || kit->is_calm || kit->has_finding || !scene->actor->may_fail ||
        (scene->is_start && !options->fault_starts))
        return NULL;
    uint64_t point = lottery->points++;
    for (uint32_t i = 0; i < lottery->count; i++) {
        if (lottery->lots[i].point != point)
            continue;
        const belay__cell *cell = scene->runner->cell;
        lottery->hits++;
        if (options->fault_kind)
            return options->fault_kind;
        return lottery->lots[i].is_loss && belay__is_placed(cell)
                   ? loss_kind(&cell->spec->props, point)
                   : "injected";
    }
    return NULL;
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
                 belay__type_name(kit, scene->runner->ctx.msg.type, spare));
}

/* Passes a point where a fault may happen, and returns whether one did. */
static bool strikes(belay_kit *kit, const belay__scene *scene, belay_moment moment)
{
    enum { FAULTS_BYTES_MAX = 2048 };
    belay_ctx *ctx = &scene->runner->ctx;
    if (ctx->alerts & BELAY__ALERT_FAILED)
        return false;
    const char *kind = planned_kind(scene, moment);
    if (!kind)
        kind = drawn_kind(kit, scene);
    if (!kind)
        return false;

    char where[128];
    describe(kit, scene, moment, where, sizeof where);
    belay__fail(ctx, kind, "%s", where);
    belay_failure *failure = &ctx->failure;
    failure->state_lost = scene->actor->is_lost = belay_failure_is(failure, "crash") ||
                                                  belay_failure_is(failure, "timeout") ||
                                                  belay_failure_is(failure, "node.lost");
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
        belay__turn_run(&scene->runner->ctx, call);
}

static void play_turn(belay_kit *kit, belay__scene *scene, const belay__call *call)
{
    belay__runner *r = scene->runner;
    scene->actor->turns++;
    belay__trace_turn(kit, scene->actor, &r->ctx.msg);
    if (strikes(kit, scene, BELAY_BEFORE_MESSAGE))
        return;
    belay__audit_before(kit, scene->actor, r->cell);
    belay__turn_run(&r->ctx, call);
    strikes(kit, scene, BELAY_AFTER_MESSAGE);
    belay__audit_after(kit, scene->actor, r);
}

static belay__role *running_role(belay_kit *kit, const belay_ctx *ctx)
{
    return belay__role_of(kit, belay__cell_ref(((const belay__runner *)ctx)->cell));
}

static void around_callback(belay_ctx *ctx, const belay__call *call)
{
    belay_kit *kit = belay__kit_of(ctx);
    belay__runner *r = (belay__runner *)ctx;
    belay__scene scene = {
        .runner = r, .actor = running_role(kit, ctx), .is_start = call->hook == BELAY__HOOK_START};
    bool is_root = r->cell->parent == BELAY__NO_CELL;
    bool is_open = !is_root && (scene.is_start || call->hook == BELAY__HOOK_RECEIVE);
    if (is_open) {
        scene.actor->scene = &scene;
        find_due_scripts(kit, &scene);
        (scene.is_start ? play_start : play_turn)(kit, &scene, call);
        scene.actor->scene = NULL;
    } else if (call->hook != BELAY__HOOK_STOP || !scene.actor->is_lost) {
        belay__turn_run(ctx, call);
    }
}

static belay_err before_call(belay_ctx *ctx, const belay__effect *effect)
{
    belay_kit *kit = belay__kit_of(ctx);
    const belay__role *actor = running_role(kit, ctx);
    if (effect && effect->op == BELAY__OP_LOG) {
        if (effect->flags < BELAY_ERROR && !kit->is_closing)
            belay__trace_note(kit, actor, "logs", effect->text);
        return BELAY_OK;
    }
    belay__scene *scene = actor->scene;
    if (scene && &scene->runner->ctx == ctx) {
        scene->calls++;
        bool is_struck = strikes(kit, scene, BELAY_AT_CALL);
        if (is_struck && !kit->settings.options.no_throw)
            belay_unwind(ctx);
        /* What a dead process goes on to do must not be seen. */
        if (is_struck || scene->actor->is_lost)
            return belay__error(BELAY_EFAILED, "the test kit has failed the turn");
    }
    return effect && belay__is_placed(((belay__runner *)ctx)->cell) ? belay__placed_check(effect)
                                                                    : BELAY_OK;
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
    belay__scene scene = {.runner = (belay__runner *)ctx, .actor = running_role(kit, ctx)};
    if (ctx->outside || !drawn_kind(kit, &scene))
        return false;
    belay__text_print(&kit->faults, "fault: %s %s\n", scene.actor->path, what);
    return true;
}

const belay__tap belay__kit_tap = {around_callback, before_call, draw_for_network, strikes_network};
