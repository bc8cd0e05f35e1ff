/* The stream of events. Emitting one calls the user's on_event, so no lock may be held. */
#ifndef BELAY_OBSERVE_EVENTS_H
#define BELAY_OBSERVE_EVENTS_H

#include "cell/system.h"
#include "observe/log.h"

BELAY_API void belay__emit(belay__runner *r, const belay_event *event);

/* Emits an event of the running actor's lifecycle, which is neither logged nor counted. */
static inline void belay__emit_life(belay__runner *r, belay_event_type type,
                                    const belay_failure *failure, uint64_t count)
{
    if (belay__unlikely(r->system->config.on_event))
        belay__emit(r, &(belay_event){.type = type,
                                      .actor = belay__cell_ref(r->cell),
                                      .failure = failure,
                                      .count = count});
}

/* Counts a restart of the running actor for a failure of its own, and reports a restart loop if
 * that makes one. */
void belay__notice_loop(belay__runner *r, const belay__incident *cause);

#endif
