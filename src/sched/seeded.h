/* The seeded driver. It runs the same loop as real threads do, but on simulated threads, one step
 * at a time, in an order drawn from the seed, and only while somebody waits. Time is virtual: it
 * jumps to the next deadline when nothing can run.
 *
 *     seeded.c        the driver's operations, waiting, and the passing of time
 *     seeded_step.c   simulated threads, finding those that can run, and their steps
 *     seeded_lag.c    keeping an actor from running for a while
 *     chooser.c       the random choices
 *
 * A callback that blocks runs the other threads from within its own turn, on the same stack. If a
 * second callback blocked above it, the first could not go on until the second had. So while one is
 * blocked, the threads that may block take their steps on fibers, and are parked when they wait. */
#ifndef BELAY_SCHED_SEEDED_H
#define BELAY_SCHED_SEEDED_H

#include "sched/chooser.h"
#include "sched/fiber.h"

typedef struct belay__sim_thread {
    belay__thread thread;
    belay__node node;              /* in `all` */
    belay__node state_node;        /* in `awake`, `parked` or `spares`, if in any */
    belay__waker waker;            /* of an actor's own thread */
    bool is_own;                   /* it is an actor's own thread, and has not ended */
    bool is_running;               /* its step is somewhere on a stack */
    unsigned calls_until_takeover; /* see attend() in sched/seeded_step.c */

    belay__fiber fiber;
    bool is_on_fiber;
    /* While it is parked: what it waits for, until when, and how the wait ended. */
    belay__parker *parker;
    uint64_t deadline_ns;
    belay_err result;
} belay__sim_thread;

/* An actor that could run, but is passed over. The lag ends when the other actors have taken
 * `steps_left` steps, or when none of them can run and the time has reached `until_ns`. */
typedef struct belay__lag {
    belay_ref actor; /* nobody if there is no lag */
    uint32_t steps_left;
    uint64_t until_ns;
} belay__lag;

typedef struct belay__seeded {
    belay_system *system;
    belay__chooser chooser;
    uint64_t work_ns;     /* see belay__time */
    uint64_t turn_ns;     /* how much a turn adds to `work_ns`; it changes now and then */
    int busy;             /* executors that wait for another process or node */
    unsigned depth;       /* steps on the stack */
    uint64_t deadline_ns; /* of the innermost wait on the stack */

    belay__lag lag;
    /* Time that passes during a lag stays below this: the deadline of the outermost wait, or 0 if
     * that wait is not meant to let time pass. */
    uint64_t lag_limit_ns;

    belay__list all;              /* threads */
    belay__list awake;            /* actors' own threads that can run */
    belay__list parked;           /* those that wait on a fiber */
    belay__list spares;           /* threads that can take a worker over */
    belay__sim_thread *holders[]; /* the thread that holds each worker */
} belay__seeded;

/* No alarm is due before this time. */
static inline uint64_t belay__seeded_next_alarm_ns(const belay__seeded *d)
{
    uint64_t next_ns = BELAY__NEVER;
    for (unsigned number = 1; number <= d->system->config.workers; number++)
        next_ns = belay__min(next_ns, belay__worker_at(d->system, number)->next_alarm_ns);
    return next_ns;
}

/* The own thread of `cell`, or with NULL one that is to hold a worker. NULL without memory. */
belay__sim_thread *belay__sim_thread_create(belay__seeded *d, belay__cell *cell);
void belay__sim_thread_free(belay__seeded *d, belay__sim_thread *t);

/* Takes one step. False if no thread can, an actor that lags aside. */
bool belay__seeded_step(belay__seeded *d);

/* Gives the worker of a thread that is in a callback to another. False without memory. */
bool belay__seeded_take_over(belay__seeded *d, belay__sim_thread *t);

/* Lets a parked thread go on, with this result of its wait. */
void belay__seeded_unpark(belay__seeded *d, belay__sim_thread *t, belay_err result);

/* Lets the seed or the test kit make `actor` lag in place of the step that it was chosen for, and
 * returns whether it does. `has_rivals` says whether another could have been chosen. */
bool belay__seeded_begin_lag(belay__seeded *d, belay_ref actor, bool has_rivals);

/* For the test kit's `before_step`: makes `actor` lag until one of the pending timers or timeouts
 * has expired. Returns how long that is from now, or 0 if there is none. */
BELAY_API uint64_t belay__seeded_lag_past_deadline(belay_system *system, belay_ref actor);

#endif
