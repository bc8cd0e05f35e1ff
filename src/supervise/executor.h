/* The executor seam: callbacks that are submitted and complete later, in another process or on
 * another node. Actors that run in the host have no executor, and are called straight through.
 *
 * Every operation is called by the thread that runs the actor, with r->cell set, and never blocks.
 * The lifecycle stands still while work is outstanding: no directive is obeyed until `pump` has
 * returned BELAY__QUIET. */
#ifndef BELAY_SUPERVISE_EXECUTOR_H
#define BELAY_SUPERVISE_EXECUTOR_H

#include "cell/system.h"

typedef enum belay__pace {
    BELAY__TAKE_MAIL, /* take more mail, while belay__mail_take (actor/turn.h) gives any */
    BELAY__HALT,      /* start no further turn, and give back the mail that has not started */
    BELAY__FORCE,     /* as BELAY__HALT, but end what is running now, by failing it */
} belay__pace;

typedef enum belay__progress {
    BELAY__QUIET,   /* nothing is outstanding */
    BELAY__WAITING, /* something is, and belay__actor_wake will be called */
    BELAY__AGAIN,   /* something is; pump again when others have had their turn */
} belay__progress;

typedef struct belay__executor_ops {
    /* Submits a fresh instance's start, with the props and arguments that the cell has now.
     * `pump` completes it. */
    void (*start)(belay__executor *executor, belay__runner *r);
    /* Submits the stop hook; `pump` completes it, at once if the instance is lost. */
    void (*stop)(belay__executor *executor, belay__runner *r, belay_stop_reason why,
                 const belay_failure *cause);
    /* The verdict on the failed turn is Resume: roll it back, before the next one runs. */
    void (*resume)(belay__executor *executor, belay__runner *r);
    /* The instance is over, started or not: release what it owns. */
    void (*end)(belay__executor *executor, belay__runner *r);
    /* Completes what has finished, and submits mail. To complete a callback, carry out its effects,
     * fail it with belay__fail_with if it failed, and then call belay__hook_finish, or
     * belay__turn_open and belay__turn_finish. This is the runtime's own code, so it must not make
     * public calls on r->ctx. A loss between turns is a turn with a NULL envelope; it may be
     * reported only under BELAY__TAKE_MAIL. After a failure, give all other mail back before
     * returning. */
    belay__progress (*pump)(belay__executor *executor, belay__runner *r, belay__pace pace);
    /* The actor has stopped. Frees the executor. */
    void (*close)(belay__executor *executor, belay__runner *r);
} belay__executor_ops;

/* The first member of an executor's own struct. */
struct belay__executor {
    const belay__executor_ops *ops;
    bool busy; /* the runtime's: counted as running, for belay_system_settle */
};

/* Makes the executors of one placement. */
struct belay__executor_factory {
    /* Refuses, at spawn, props that cannot be placed. */
    belay_err (*check)(belay__executor_factory *factory, belay_system *system,
                       const belay_props *props);
    /* Called before an actor's first start. NULL if memory has run out. */
    belay__executor *(*open)(belay__executor_factory *factory, belay__runner *r);
    /* For BELAY_OTHER_NODE, as the system is destroyed: its actors have stopped, the rest works. */
    void (*close)(belay__executor_factory *factory);
};

#endif
