/* The graph of who waits for whom, and searches for cycles in it. mailbox/waits.h changes it.
 *
 * An actor waits:
 * - while it is blocked in an ask, for whoever has that ask now;
 * - while it is paused, for the actor whose mailbox is past its mark;
 * - for whoever has one of the requests that it has published;
 * - if it is a pool, for its workers;
 * - while it is suspended or its failure is undecided, for its parent;
 * - while it ends its children in order to restart or stop, for all its descendants.
 *
 * Only pauses are stored as edges. An ask is stored as its address, so that its edge moves when it
 * is forwarded and is gone when it ends, and the last two kinds are read from the cells.
 *
 * The caller of each function holds the system's `waits_lock`. */
#ifndef BELAY_MAILBOX_WAIT_GRAPH_H
#define BELAY_MAILBOX_WAIT_GRAPH_H

#include "cell/system.h"

/* The actor's waiter, which stays valid while the lock is held. NULL if nobody can wait for it. */
belay__waiter *belay__waiter_of(belay__runner *r, belay_ref actor);

/* A paused waiter on some cycle through `origin`, or NULL. If `origin` has a mark, or somebody with
 * one waits for it, the actors that have its asks are told to publish their requests in turn. */
belay__waiter *belay__cycle_find_pause(belay__runner *r, belay__waiter *origin);

/* Whether `origin`, which is blocked in an ask, waits for itself in a way that nothing can end. */
bool belay__cycle_is_deadlock(belay__runner *r, belay__waiter *origin);

/* Wakes the blocked askers that the actor's restart, stop or suspension waits for, so that they
 * search again. */
void belay__awaited_askers_wake(belay__runner *r, belay_ref actor);

/* Has the actor take a full step soon, in which it looks at its part in the graph. It needs no
 * lock. */
void belay__waiter_alert(belay__runner *r, belay_ref actor);

#endif
