#include "observe/events.h"

#include "cell/names.h"
#include "observe/incident.h"
#include "observe/type_names.h"

#include <inttypes.h>
#include <stdio.h>

/* The events of one type are one origin for the rate limit. */
static bool admits(belay__runner *r, belay_level level, const belay_event *event)
{
    return belay__log_admits(r->system, level, (belay__log_source){event->actor, event->type});
}

/* Logs under the path of `actor`, or under its number if it has stopped. */
static void log_about(belay__runner *r, belay_level level, belay_ref actor, const char *text)
{
    char path[BELAY__PATH_BYTES];
    (void)snprintf(path, sizeof path, "$%" PRIu64, actor.id & BELAY__INDEX_MASK);
    belay__router *router = actor.id & BELAY__ROUTED_BIT ? belay__router_of(r->system) : NULL;
    if (router)
        router->path(router, actor, path, sizeof path);
    belay__cell *cell = belay__cell_find(r->system, actor);
    if (cell) {
        belay__lock_take(&cell->lock);
        if (belay__key_is(belay__cell_key(cell), actor) && belay__cell_is_actor(cell))
            belay__path_write(r->system, cell, path, sizeof path);
        belay__lock_drop(&cell->lock);
    }
    belay__log_write(r->system, level, path, text);
}

static void log_message(belay__runner *r, belay_level level, const char *what,
                        const belay_event *event)
{
    if (!admits(r, level, event))
        return;
    char text[256];
    belay__type_digits digits;
    (void)snprintf(text, sizeof text, "%s of type %.64s and %" PRIu32 " bytes: %s", what,
                   belay__type_text(&r->system->config, event->msg->type, &digits),
                   event->msg->size, event->reason);
    log_about(r, level, event->actor, text);
}

static void log_stuck(belay__runner *r, const belay_event *event)
{
    if (!admits(r, BELAY_WARN, event))
        return;
    char text[128];
    belay__type_digits digits;
    if (event->msg)
        (void)snprintf(text, sizeof text, "stuck on message %.64s for %" PRIu64 " ms",
                       belay__type_text(&r->system->config, event->msg->type, &digits),
                       event->delay_ms);
    else
        (void)snprintf(text, sizeof text, "stuck in a hook for %" PRIu64 " ms", event->delay_ms);
    log_about(r, BELAY_WARN, event->actor, text);
}

static void count(belay__history *history, belay_event_type type)
{
    _Atomic uint64_t *counter = type == BELAY_EVENT_RESTARTING     ? &history->restarts
                                : type == BELAY_EVENT_RESTART_LOOP ? &history->restart_loops
                                : type == BELAY_EVENT_DEAD_LETTER  ? &history->dead_letters
                                : type == BELAY_EVENT_REFUSED      ? &history->refusals
                                                                   : NULL;
    /* Relaxed: a counter publishes nothing. */
    if (counter)
        atomic_fetch_add_explicit(counter, 1, memory_order_relaxed);
}

void belay__emit(belay__runner *r, const belay_event *event)
{
    const belay_config *config = &r->system->config;
    count(&r->system->history, event->type);
    if (config->on_event)
        config->on_event(config->user, event);
    if (event->type == BELAY_EVENT_DEAD_LETTER)
        log_message(r, BELAY_INFO, "dead letter", event);
    else if (event->type == BELAY_EVENT_REFUSED)
        log_message(r, BELAY_WARN, "refused a message", event);
    else if (event->type == BELAY_EVENT_STUCK)
        log_stuck(r, event);
}

void belay__notice_loop(belay__runner *r, const belay__incident *cause)
{
    belay__extra *extra = r->cell->extra;
    if (!extra || !cause ||
        !belay__failure_rate_restart(&extra->failure_rate, belay__incident_time(r->system, cause)))
        return;
    belay__emit(r, &(belay_event){.type = BELAY_EVENT_RESTART_LOOP,
                                  .actor = extra->self,
                                  .failure = &cause->failure,
                                  .count = BELAY_LOOP_RESTARTS});
    belay__log_here(r, BELAY_ERROR, "is in a restart loop: %d restarts within a minute, for %s: %s",
                    BELAY_LOOP_RESTARTS, cause->failure.kind, cause->failure.text);
}
