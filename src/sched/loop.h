/* The loop that runs actors, one step at a time. It knows nothing of real threads or the real
 * clock: a driver says which thread takes the next step and what time it is, and puts a thread to
 * sleep when it has nothing to do. So the seeded driver replays all that the real one does. */
#ifndef BELAY_SCHED_LOOP_H
#define BELAY_SCHED_LOOP_H

#include "sched/balance.h"
#include "sched/slice.h"
#include "worker/worker.h"

/* A real or simulated thread that runs actors. Each driver has it as the first member of its own.
 */
struct belay__thread {
    belay__runner runner;
    belay__worker *worker; /* that it holds; NULL if it never had one, or has lost it */
    belay__slice slice;
    belay__balance balance;
    uint64_t polled_ns; /* when it last asked its worker's poller */
};

/* The time, twice. They are the same with real threads. Virtual time stands still while actors run,
 * so the seeded driver makes up how long their work takes. */
typedef struct belay__time {
    uint64_t now_ns;  /* for alarms */
    uint64_t work_ns; /* for sharing a worker, and for balancing */
} belay__time;

/* Makes a thread that is not running anything the holder of a worker. */
void belay__thread_take_worker(belay__thread *t, unsigned number, uint64_t work_ns);

/* Fires the polls whose descriptors are ready. The worker must have some. */
void belay__worker_poll(belay__thread *t, uint64_t work_ns);

/* Fires the worker's alarms, and queues the cells that it has been notified of. */
void belay__worker_gather(belay__thread *t, belay__time time);

/* Ends the previous slice, gathers, polls and balances, all without calling the user. False if the
 * worker is idle. */
bool belay__worker_plan(belay__thread *t, belay__time time);

/* Runs a slice: cells, until the slice's turns or the cells' work run out. The thread may have lost
 * its worker by the time that this returns. */
void belay__worker_run(belay__thread *t);

/* Marks the worker as asleep, unless it has been notified. From then on, the driver's `wake` is
 * called for it once. */
bool belay__worker_try_sleep(belay__thread *t);

typedef enum belay__thread_state {
    BELAY__THREAD_AWAKE,
    BELAY__THREAD_ASLEEP, /* until the driver's `wake` is called for it */
    BELAY__THREAD_DONE,
} belay__thread_state;

/* One step of a thread that has a single actor of its own. */
belay__thread_state belay__own_thread_step(belay__thread *t, belay__waker *waker);

#endif
