/* The scheduler seam: all that actors need from threads, time and descriptors. The threaded
 * scheduler and the seeded one implement it, and drive the same belay__actor_step. */
#ifndef BELAY_CELL_SCHEDULER_H
#define BELAY_CELL_SCHEDULER_H

#include "cell/cell.h"

typedef struct belay__links {
    struct belay__links *next, *previous;
} belay__links;

/* `fire` runs under the scheduler's lock, so after a cancel or remove it is certain not to be
 * running. It may wake actors and post sources, but must not call the user or the scheduler. */
typedef struct belay__alarm {
    uint64_t due_ns;
    /* Returns when it is due again, or BELAY__NEVER. */
    uint64_t (*fire)(belay__runner *r, struct belay__alarm *alarm, uint64_t now_ns);
    belay__links links; /* the scheduler's; zero before it is first set */
} belay__alarm;

/* Interest in one descriptor; `fire` as for an alarm. Zero all but `fd` and `fire`. */
typedef struct belay__poll {
    int fd;
    unsigned events;
    void (*fire)(belay__runner *r, struct belay__poll *poll, unsigned events);
    belay__map_node node;
    bool added;
} belay__poll;

typedef struct belay__scheduler_ops {
    /* Prepares to run a new cell; it may fail. Then `launch` or `dismiss` follows. */
    belay_err (*admit)(belay__runner *r, belay__cell *cell);
    void (*launch)(belay__runner *r, belay__cell *cell);
    void (*dismiss)(belay__runner *r, belay__cell *cell);

    /* A cell that the caller does not own has work. Called with the cell locked; the result goes
     * to belay__parker_wake after it is unlocked. */
    belay__parker *(*ring)(belay__runner *r, belay__cell *cell);

    /* Blocks the caller until it can pass `parker`. Errors: BELAY_ETIMEOUT; BELAY_EDEADLOCK. */
    belay_err (*wait)(belay__runner *r, belay__parker *parker, uint64_t timeout_ns);
    belay_err (*settle)(belay_system *system, uint64_t timeout_ns);

    /* Counts work that goes on elsewhere, for `settle`. */
    void (*count_busy)(belay_system *system, int change);
    /* A forced stop has reached an actor, which may be stuck. */
    void (*hurry)(belay_system *system);

    uint64_t (*now)(belay_system *system);

    /* Sets the alarm, or moves it. BELAY__NEVER cancels it. Neither can fail. */
    void (*alarm)(belay_system *system, belay__alarm *alarm, uint64_t due_ns);

    /* Registers the descriptor, unarmed; `heir_of` (or NULL) hands its registration over.
     * Errors: BELAY_EEXIST; BELAY_ESYSTEM. */
    belay_err (*poll_add)(belay_system *system, belay__poll *poll, belay__poll *heir_of);
    /* Fires once for `events`, or for every arrival with BELAY__EDGES. */
    void (*poll_arm)(belay_system *system, belay__poll *poll, unsigned events);
    void (*poll_remove)(belay_system *system, belay__poll *poll);

    /* After the root has stopped: ends the threads. Then `free`, when the last user has gone. */
    void (*close)(belay_system *system);
    void (*free)(belay_system *system);
} belay__scheduler_ops;

#endif
