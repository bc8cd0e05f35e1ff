/* An actor's timers. */
#ifndef BELAY_ACTOR_TIMER_H
#define BELAY_ACTOR_TIMER_H

#include "mailbox/batch.h"

/* For a start or a cancel. Errors: BELAY_ENOMEM. */
belay_err belay__timer_prepare(belay__runner *r, const belay__effect *effect,
                               belay__prepared *timer);

/* Carries out a start at once if it only makes an existing timer later, which takes a few plain
 * stores. False, with nothing done, if it does more than that. */
bool belay__timer_postpone(belay__runner *r, const belay__effect *effect);

#endif
