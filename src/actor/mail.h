/* The running actor's mail: which envelope comes next, and taking it through its turn. What
 * executors use of this is declared in executor.h. */
#ifndef BELAY_ACTOR_MAIL_H
#define BELAY_ACTOR_MAIL_H

#include "mailbox/waits.h"

static inline belay_receive_fn *belay__behaviour_of(const belay__cell *cell)
{
    return cell->extra ? cell->extra->instance.receive : cell->spec->props.receive;
}

static inline bool belay__takes_mail(const belay__cell *cell)
{
    return belay__life_is_active(belay__cell_life(cell)) && !belay__is_paused(cell);
}

/* Opens the scheduler's short path if a plain envelope needs nothing but its handler. */
void belay__path_choose(belay__cell *cell);

/* See belay_hold() and belay_unstash(). */
void belay__mail_hold(belay__runner *r, bool hold);
void belay__mail_unstash(belay__runner *r);

#endif
