/* Timing the running actor's wait before a restart. */
#ifndef BELAY_SUPERVISE_BACKOFF_H
#define BELAY_SUPERVISE_BACKOFF_H

#include "cell/system.h"

/* Begins the wait that the restart under way asks for. Returns the event that follows at once, if
 * there is no wait. */
belay__life_event belay__backoff_begin(belay__runner *r);

/* Has the coming restart wait for at least `delay_ns`. False if there is no memory for that. */
bool belay__backoff_extend(belay__runner *r, uint64_t delay_ns);

/* Whether the time has passed, and the actor's group lets it start. */
bool belay__backoff_is_over(belay__runner *r);

void belay__backoff_cancel(belay__runner *r);

#endif
