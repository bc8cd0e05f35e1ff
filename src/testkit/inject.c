/* Faults: those that a test has planned, and those that an exploration has drawn. A callback gets
 * one at most. */
#include "testkit/inject.h"

#include "base/error.h"
#include "base/layout.h"
#include "rules/failure.h"
#include "sched/seeded.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* A report lists faults until they take this much text. */
enum { FAULTS_BYTES_MAX = 2048 };

/* A fault from belay_kit_inject(). */
typedef struct belay__planned_fault {
    struct belay__planned_fault *next;
    belay_fault fault; /* with defaults filled in; its strings follow this struct */
    uint64_t seen;     /* messages or starts of matching actors, since it was planned */
    bool has_happened;
} belay__planned_fault;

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
    if (kit->explored) /* the fault need not happen in each run, but must name some actor */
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

void belay__find_due_faults(const belay_kit *kit, belay__callback *callback)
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
    return belay__draw_kind(kit, callback->cell, callback->entity_strategy, drawn->kind_random);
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

bool belay__inject_failure(belay_kit *kit, belay__callback *callback, belay_moment moment)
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

void belay__inject_slowness(belay_kit *kit, belay_ref ref)
{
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

bool belay__inject_external(belay_kit *kit, const belay__actor_info *actor, const char *subject,
                            const char *what)
{
    if (!draw(kit, actor))
        return false;
    belay__trace_note(kit, actor, "fault", what);
    belay__text_print(&kit->faults, "fault: %s%s%s\n", subject, *subject ? " " : "", what);
    return true;
}
