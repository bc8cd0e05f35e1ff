/* Which worker a cell should be on. Nothing here is needed for correctness.
 *
 * Workers give work away, and never steal it, so that they can use their queues without atomics.
 * Between slices a worker gives half of its queue to one that is idle.
 *
 * Work is light if each item of it, a turn, a spawn or a send, costs less than a message between
 * cores. A light cell that is notified while idle moves to the notifier, so actors that talk to
 * each other gather on one worker. Where they cannot be parted, as in one ring or one flood,
 * messages keep crossing. The worker with the higher number then backs off: it gives its work to
 * the other, and takes no light work for a time that grows each time.
 *
 * Requests from sockets come in bursts. While a worker finishes each burst soon, waking a second
 * one costs more than it saves. So it keeps its light work, which gathers on the lowest such
 * worker. */
#ifndef BELAY_SCHED_BALANCE_H
#define BELAY_SCHED_BALANCE_H

#include "sched/slice.h"

typedef struct belay__thread belay__thread;

typedef struct belay__balance {
    uint64_t heavy_slices;     /* in a row */
    bool was_busy;             /* its latest slice was a long one, and it has not been idle since */
    uint64_t busy_ns;          /* in slices since it was idle */
    uint64_t serving_until_ns; /* until when it counts as serving sockets */
    unsigned next_to_ask;
    unsigned partner; /* the latest worker with a lower number that has notified it; or 0 */

    /* Crossings are judged over windows of several slices. */
    uint64_t window_began_ns, window_turns, window_notifications;
    uint64_t chatty_windows; /* in a row */
    uint64_t backoff_ns;
} belay__balance;

/* Learns from the slice that has just ended. */
void belay__balance_note(belay__thread *t, belay__slice_summary slice, uint64_t now_ns);

/* The thread has nothing to run, so others may give it work. */
void belay__balance_idle(belay__thread *t);

/* The number of the worker that should run an idle cell which has been notified, and is locked. */
unsigned belay__balance_place(belay__thread *t, const belay__cell *cell, uint64_t now_ns);

/* Gives idle workers some of the queue; or all of it away, if this one is backing off. */
void belay__balance_share(belay__thread *t, uint64_t now_ns);

/* Gives the queue to others, as the thread has been in one callback for `age_ns`. */
void belay__balance_evacuate(belay__thread *t, uint64_t now_ns, uint64_t age_ns);

#endif
