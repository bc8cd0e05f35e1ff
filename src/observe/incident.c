#include "observe/incident.h"
#include "observe/history.h"

#include "cell/names.h"
#include "observe/incident_view.h"
#include "observe/log.h"

#define PLACEHOLDER(start, lost, up)                                                               \
    [start][lost][up] = {                                                                          \
        .levels_up = (up),                                                                         \
        .path = "?",                                                                               \
        .failure = {                                                                               \
            .kind = "memory", .text = "out of memory", .at_start = (start), .state_lost = (lost)}}

/* Gives a constant incident for when there is no memory for a real one. It keeps the flags of the
 * failure, because rules depend on them: a failed start that was taken for a failed turn would be
 * restarted without end. */
static belay__incident *placeholder(const belay_failure *like, bool escalated)
{
    static const belay__incident all[2][2][2] = {
        PLACEHOLDER(0, 0, 0), PLACEHOLDER(0, 0, 1), PLACEHOLDER(0, 1, 0), PLACEHOLDER(0, 1, 1),
        PLACEHOLDER(1, 0, 0), PLACEHOLDER(1, 0, 1), PLACEHOLDER(1, 1, 0), PLACEHOLDER(1, 1, 1),
    };
    return (belay__incident *)&all[like->at_start][like->state_lost][escalated];
}

belay__incident *belay__incident_no_memory(void)
{
    static const belay_failure plain;
    return placeholder(&plain, false);
}

const belay__incident *belay__incident_hung(void)
{
    static const belay__incident hung = {
        .path = "?",
        .failure = {.kind = "timeout",
                    .text = "a turn has run past turn_timeout_ms and not ended"}};
    return &hung;
}

static bool is_real(const belay__incident *incident)
{
    return incident && incident->actor.id;
}

belay__incident *belay__incident_create(belay__runner *r, const belay__envelope *envelope,
                                        uint32_t attempts)
{
    belay__incident *incident = belay__cache_alloc(&r->ctx.cache, sizeof *incident);
    if (!incident)
        return placeholder(&r->ctx.failure, false);
    atomic_init(&incident->refcount, 1);
    incident->attempts = attempts;
    incident->msg_type = envelope ? r->ctx.msg.type : 0;
    incident->step_count = 0;
    incident->levels_up = 0;
    incident->log_level = 0;
    incident->actor = belay__cell_ref(r->cell);
    incident->time_ns = belay__roughly_now(r->system);
    incident->handled = belay__load_relaxed(r->cell->handled);
    incident->failure = r->ctx.failure;
    incident->path[0] = '\0';
    return incident;
}

const char *belay__incident_path(const belay_system *system, belay__incident *incident)
{
    if (!incident->path[0])
        belay__path_write(system, belay__cell_find(system, incident->actor), incident->path,
                          sizeof incident->path);
    return incident->path;
}

belay__incident *belay__incident_retain(belay__incident *incident)
{
    /* Relaxed: the caller is a holder already. */
    if (is_real(incident))
        atomic_fetch_add_explicit(&incident->refcount, 1, memory_order_relaxed);
    return incident;
}

void belay__incident_release(belay__runner *r, belay__incident *incident)
{
    /* Acquire and release: the last holder sees all that the others did. Pairs with itself. */
    if (!is_real(incident) ||
        (atomic_load_explicit(&incident->refcount, memory_order_acquire) > 1 &&
         atomic_fetch_sub_explicit(&incident->refcount, 1, memory_order_acq_rel) > 1))
        return;
    belay__cache_free(&r->ctx.cache, incident, sizeof *incident);
}

belay__step *belay__incident_add(belay__incident *incident, bool by_parent)
{
    if (!is_real(incident))
        return NULL;
    uint32_t index = incident->step_count++, levels_up = incident->levels_up + by_parent;
    belay__step *step = &incident->steps[index < BELAY__STEPS_MAX ? index : BELAY__STEPS_MAX - 1];
    step->levels_up = levels_up < UINT8_MAX ? (uint8_t)levels_up : UINT8_MAX;
    return step;
}

belay__incident *belay__incident_escalate(const belay_system *system, belay__incident *incident)
{
    if (!is_real(incident))
        return placeholder(&incident->failure, true);
    belay__incident_path(system, incident); /* the actor may be gone when the path is needed */
    incident->levels_up++;
    return belay__incident_retain(incident);
}

static void log_incident(belay_system *system, belay_level level, belay__incident *incident,
                         const char *ending)
{
    const char *path = belay__incident_path(system, incident);
    belay__incident_view view;
    char text[BELAY__INCIDENT_TEXT_BYTES];
    belay__incident_view_fill(&view, &system->config, incident, ending);
    belay__incident_format(&view.incident, " ", text, sizeof text);
    belay__log_write(system, level, path, text);
}

/* Whether a budget was spent, or a rule without a log level chose to stop. A temporary actor that
 * stops only because it cannot be restarted does not count. */
static bool gives_up(const belay__incident *incident)
{
    for (uint32_t i = 0; i < incident->step_count && i < BELAY__STEPS_MAX; i++) {
        const belay__step *step = &incident->steps[i];
        if (step->spent || (step->chosen == BELAY_STOP && !incident->log_level))
            return true;
    }
    return false;
}

/* The failures of one kind at one source line are one origin for the rate limit. */
static bool is_admitted(belay_system *system, belay_level level, const belay__incident *incident)
{
    if (system->config.log_level > level || level == BELAY_SILENT)
        return false;
    const belay_failure *failure = &incident->failure;
    uint64_t origin = belay__hash(failure->line, failure->kind, strlen(failure->kind));
    return belay__log_admits(system, level, (belay__log_source){incident->actor, origin});
}

void belay__incident_conclude(belay__runner *r, belay__incident *incident, const char *ending)
{
    belay_system *system = r->system;
    belay_level level = incident->log_level ? incident->log_level : BELAY_WARN;
    belay__history_record(system, incident, ending);
    if (gives_up(incident) ||
        (ending && r->cell->parent == BELAY__NO_CELL && incident == r->cell->incident))
        log_incident(system, BELAY_ERROR, incident, ending);
    else if (is_admitted(system, level, incident))
        log_incident(system, level, incident, ending);
}
