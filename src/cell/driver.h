/* The driver: what makes the workers take their steps. Real threads do in sched/threads.c, and a
 * seed does in sched/seeded.c. Everything else in the engine is the same for both. */
#ifndef BELAY_CELL_DRIVER_H
#define BELAY_CELL_DRIVER_H

#include "cell/cell.h"

/* How to wake one thread that has nothing to do. */
typedef struct belay__waker {
    belay__parker parker;
    /* A wakefd to set as well, for a thread that sleeps in a poller; or -1. */
    _Atomic int fd;
    /* These two are for an actor's own thread, under its cell's lock. */
    bool asleep;
    bool dismissed; /* its spawn was aborted, so it has no cell to run */
} belay__waker;

/* The system call that is still to be made to wake a thread, once no lock is held. Zero is none. */
typedef struct belay__wakeup {
    belay__parker *parker;
    const belay__waker *poller;
} belay__wakeup;

enum { BELAY__RUNNING_MAX = 512 };

/* The actors that threads are running at one moment. Some may have stopped since. */
typedef struct belay__running {
    uint32_t busy_workers;
    uint32_t count;
    belay_ref actors[BELAY__RUNNING_MAX]; /* those on shared workers first */
} belay__running;

typedef struct belay__driver_ops {
    /* Makes a sleeping thread for a new cell with BELAY_OWN_THREAD, and sets the cell's waker.
     * Errors: BELAY_ENOMEM; BELAY_ESYSTEM. */
    belay_err (*dedicate)(belay_system *system, belay__cell *cell);
    /* Wakes a worker or an actor's own thread. It is called once for each sleep, perhaps under a
     * lock. */
    belay__wakeup (*wake)(belay_system *system, belay__waker *waker);

    /* Blocks the caller until it can pass `parker`. Errors: BELAY_ETIMEOUT; BELAY_EDEADLOCK. */
    belay_err (*wait)(belay__runner *r, belay__parker *parker, uint64_t timeout_ns);
    /* Waits until nothing can run. Errors: as for `wait`. */
    belay_err (*settle)(belay_system *system, uint64_t timeout_ns);
    /* Counts work that goes on in other processes or on other nodes, for `settle`. */
    void (*count_busy)(belay_system *system, int change);
    /* An actor has been given a directive that a stuck callback would keep waiting. */
    void (*expedite)(belay_system *system);
    /* For sampling, from any thread that holds no lock. NULL where time is virtual. */
    void (*find_running)(belay_system *system, belay__running *running);

    /* After the root has stopped: ends the threads. Then `free`, when the last user has gone. */
    void (*close)(belay_system *system);
    void (*free)(belay_system *system);
} belay__driver_ops;

#endif
