/* The seeded driver: it runs the same loop as real threads do, on simulated threads, one step at a
 * time, in an order drawn from the seed, and only while somebody waits. Time jumps ahead when
 * nothing can run. sched/seeded_step.c takes the steps, and sched/seeded.c does the waiting.
 *
 * A callback that blocks runs the other threads from within its turn. One that blocked above it on
 * the stack would keep it from going on, so meanwhile those that may block take their steps on
 * fibers, which are parked while they wait. */
#ifndef BELAY_SCHED_SEEDED_H
#define BELAY_SCHED_SEEDED_H

#include "sched/chooser.h"
#include "sched/fiber.h"

typedef struct belay__sim_thread {
    belay__thread thread;
    belay__node node;       /* in `all` */
    belay__node state_node; /* in `awake`, `parked` or `spares`, if in any */
    belay__waker waker;     /* of an actor's own thread */
    bool is_own;
    bool is_running;               /* its step is somewhere on a stack */
    unsigned calls_until_takeover; /* see attend() in sched/seeded_step.c */

    belay__fiber fiber;
    bool is_on_fiber;
    belay__parker *parker; /* these three: while it is parked */
    uint64_t deadline_ns;
    belay_err result;
} belay__sim_thread;

typedef struct belay__seeded {
    belay_system *system;
    belay__chooser chooser;
    uint64_t work_ns; /* see belay__time */
    uint64_t turn_ns; /* about how long it pretends that turns take, for now */
    int busy;         /* executors */
    unsigned depth;   /* steps on the stack */
    belay__list all, awake, parked, spares;
    belay__sim_thread *holders[]; /* by worker, from 0 */
} belay__seeded;

/* The own thread of `cell`, or with NULL one that is to hold a worker. NULL without memory. */
belay__sim_thread *belay__sim_thread_create(belay__seeded *d, belay__cell *cell);
void belay__sim_thread_free(belay__seeded *d, belay__sim_thread *t);

/* Takes one step, if any thread can. */
bool belay__seeded_step(belay__seeded *d);

/* Gives the worker of a thread that is in a callback to another. False without memory. */
bool belay__seeded_take_over(belay__seeded *d, belay__sim_thread *t);

/* Lets a parked thread go on, with this result of its wait. */
void belay__seeded_unpark(belay__seeded *d, belay__sim_thread *t, belay_err result);

#endif
