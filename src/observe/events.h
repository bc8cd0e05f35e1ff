/* The one stream of events, and the log. Both may call the user, so no lock may be held. */
#ifndef BELAY_OBSERVE_EVENTS_H
#define BELAY_OBSERVE_EVENTS_H

#include "cell/system.h"

BELAY_API void belay__emit(belay__runner *r, const belay_event *event);

/* An event of the running actor's lifecycle, which is neither logged nor counted. */
static inline void belay__emit_life(belay__runner *r, belay_event_type type,
                                    const belay_failure *failure, uint64_t count)
{
    if (belay__unlikely(r->system->config.on_event))
        belay__emit(r, &(belay_event){.type = type,
                                      .actor = belay__cell_ref(r->cell),
                                      .failure = failure,
                                      .count = count});
}

/* The running actor restarts for a failure of its own: tells if that has become a loop. */
void belay__notice_loop(belay__runner *r, const belay__incident *cause);

void belay__log_init(belay__log *log);

/* Whether an entry may be written now; if it is over the rate, it is counted as left out. */
BELAY_API bool belay__log_admits(belay_system *system, belay_level level);

/* Writes an entry that was admitted, or that must never be left out. */
BELAY_API void belay__log_write(belay_system *system, belay_level level, const char *path,
                                const char *text);

/* Logs under the running actor's path, within the rate. */
BELAY_API void belay__log_here(belay__runner *r, belay_level level, const char *format, ...)
    BELAY_PRINTF(3);

/* Logs how many entries were left out, if any. */
void belay__log_flush(belay_system *system);

#endif
