/* Back-pressure and the other ways in which an actor waits, none of which may form a cycle.
 *
 * Whoever begins to wait searches the graph of waits (mailbox/wait_graph.h). A pause on a cycle is
 * lifted, since that only lets a mailbox grow. If a cycle has no pause and nothing else can end it,
 * the ask that closes it fails with BELAY_EDEADLOCK.
 *
 * Requests are far too common to go through the graph's lock. An actor publishes its requests only
 * while they could be on a cycle with a pause: while it holds its mail and senders are paused for
 * it, or while it has an ask that an actor with a mark waits for. */
#ifndef BELAY_MAILBOX_WAITS_H
#define BELAY_MAILBOX_WAITS_H

#include "cell/system.h"

/* Pauses the running actor, or blocks the outside context, for r->turn.pause_for. */
void belay__waits_pause(belay__runner *r);

/* The running actor is about to block until the ask at this address ends. It calls this again each
 * time that it is woken, and belay__waits_unblock at the end. Errors: BELAY_EDEADLOCK. */
belay_err belay__waits_block(belay__runner *r, belay_ref ask);
void belay__waits_unblock(belay__runner *r);

/* The running actor's lifecycle has changed, so that it may wait for its parent or its children.
 * Or it is a pool, and has one worker fewer. */
void belay__waits_supervision_changed(belay__runner *r);
void belay__waits_worker_lost(belay__runner *r);

/* Call it after each step of an actor for which belay__waits_need_steps holds. It publishes the
 * actor's requests, and lets its senders go on once its mailbox is down to half its mark. Returns
 * whether it has collected the inbox. */
bool belay__waits_step(belay__runner *r);

/* The actor is stopping: it waits for nobody, and nobody is paused for it. */
void belay__waits_close(belay__runner *r, belay__cell *cell);

static inline bool belay__waits_need_steps(const belay__extra *extra)
{
    /* Relaxed: whoever sets one of these alerts the cell afterwards, under its lock. */
    return belay__load_relaxed(extra->waiter.waited_for) ||
           belay__load_relaxed(extra->waiter.awaited_ask) || extra->waiter.is_publishing ||
           (extra->its_pool && extra->mail.holding);
}

static inline bool belay__is_paused(const belay__cell *cell)
{
    /* Relaxed: whoever clears it wakes the cell afterwards, under its lock. */
    return cell->extra && belay__load_relaxed(cell->extra->waiter.paused);
}

#endif
