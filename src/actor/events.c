#include "actor/events.h"

#include "actor/incident.h"
#include "actor/mailbox.h"
#include "actor/names.h"
#include "actor/orders.h"

#include <inttypes.h>
#include <stdio.h>

static void log_message(belay__runner *r, belay_level level, const char *what,
                        const belay_event *event)
{
    if (!belay__log_admits(r->system, level))
        return;
    char path[BELAY__PATH_BYTES], text[256];
    belay__cell *cell = belay__actor_lock(r, event->actor);
    if (cell) {
        belay__path_write(r->system, cell, path, sizeof path);
        belay__cell_unlock(cell);
    } else {
        (void)snprintf(path, sizeof path, "$%" PRIu64, event->actor.id & BELAY__INDEX_MASK);
    }
    (void)snprintf(text, sizeof text, "%s of type %" PRIu32 " and %" PRIu32 " bytes: %s", what,
                   event->msg->type, event->msg->size, event->reason);
    belay__log_write(r->system, level, path, text);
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
}

void belay__notice_loop(belay__runner *r, const belay__incident *cause)
{
    belay__extra *extra = r->cell->extra;
    if (!extra || !cause ||
        !belay__pulse_restart(&extra->pulse, belay__incident_time(r->system, cause)))
        return;
    belay__emit(r, &(belay_event){.type = BELAY_EVENT_RESTART_LOOP,
                                  .actor = extra->self,
                                  .failure = &cause->failure,
                                  .count = BELAY_LOOP_RESTARTS});
    belay__log_here(r, BELAY_ERROR, "is in a restart loop: %d restarts within a minute, for %s: %s",
                    BELAY_LOOP_RESTARTS, cause->failure.kind, cause->failure.text);
}
