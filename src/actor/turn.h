/* The running actor's turns: which message comes next, and taking it through its turn. */
#ifndef BELAY_ACTOR_TURN_H
#define BELAY_ACTOR_TURN_H

#include "mailbox/envelope.h"
#include "mailbox/waits.h"

static inline belay_receive_fn *belay__behaviour_of(const belay__cell *cell)
{
    return cell->instance ? cell->instance->receive : cell->spec->props.receive;
}

static inline bool belay__takes_mail(const belay__cell *cell)
{
    return belay__life_is_active(belay__cell_life(cell)) && !belay__is_paused(cell);
}

/* Sets the running cell's `direct` if a plain envelope needs nothing but its handler, and clears it
 * if not.
 */
void belay__path_choose(belay__runner *r);

/* The next envelope to hand to a handler, or NULL. Pass `alone` if no other is outstanding: ticks,
 * notices, poison and the like come only then, as an earlier turn may withdraw them. */
BELAY_API belay__envelope *belay__mail_take(belay__runner *r, bool alone);

/* Begins the turn for `envelope`, which may be NULL, and sets r->ctx.msg. */
BELAY_API void belay__turn_open(belay__runner *r, belay__envelope *envelope);

/* Ends the turn: frees or stashes its envelope, or reports its failure. */
BELAY_API void belay__turn_finish(belay__runner *r);

/* Both in one, for a turn that succeeded elsewhere and has left nothing to be done. */
BELAY_API void belay__turn_handled(belay__runner *r, belay__envelope *envelope);

#endif
