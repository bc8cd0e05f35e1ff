/* Back-pressure, and the graph of who waits for whom. An actor waits for at most one other, paused
 * or blocked in an ask, and no wait is added that would close a cycle. A pool's mail moves only as
 * its workers do, so a pause for a pool counts as one for each of them. */
#ifndef BELAY_MAILBOX_WAITS_H
#define BELAY_MAILBOX_WAITS_H

#include "cell/system.h"

/* Pauses the running actor, or blocks the outside context, for r->turn.pause_for. */
void belay__waits_pause(belay__runner *r);

/* The running actor is about to block in an ask; belay__waits_leave follows. A pause on the way
 * back to it is lifted. Errors: BELAY_EDEADLOCK if there are only asks on that way. */
belay_err belay__waits_ask(belay__runner *r, belay_ref target);

/* The cell waits no longer. */
void belay__waits_leave(belay__runner *r, belay__cell *cell);

/* Lets go of all who are paused for the cell. */
void belay__waits_release(belay__runner *r, belay__cell *cell);

/* The same, if the running actor's mailbox has drained to half its mark. Returns whether it
 * collected the inbox to find out. */
bool belay__waits_relieve(belay__runner *r);

/* The actor is stopping: it waits for nobody, and nobody for it. */
void belay__waits_close(belay__runner *r, belay__cell *cell);

static inline bool belay__is_paused(const belay__cell *cell)
{
    /* Relaxed: whoever clears it wakes the cell afterwards, under its lock. */
    return cell->extra && belay__load_relaxed(cell->extra->waiter.paused);
}

#endif
