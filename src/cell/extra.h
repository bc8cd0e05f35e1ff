/* What most actors never need, kept out of the cell. It is made on first use, and lasts as long as
 * the actor. All of it is the owner's, except where noted. */
#ifndef BELAY_CELL_EXTRA_H
#define BELAY_CELL_EXTRA_H

#include "cell/scheduler.h"
#include "rules/failure_rate.h"
#include "turn/instance.h"

typedef struct belay__pool belay__pool;
typedef struct belay__retry belay__retry;

/* An actor's part in back-pressure. Under the system's `pressure_lock`. */
typedef struct belay__waiter {
    belay__cell *cell;
    struct belay__waiter *target; /* whom it waits for */
    bool asking;                  /* ... in a blocking ask, not in a pause */
    belay__parker *parker;        /* if it is an outside context */
    /* The owner sets these two, under the cell's lock as well. */
    bool takes_part; /* it has a mark, may block, or has been paused */
    bool closed;     /* nobody may wait for it any more */
    struct belay__waiter *next, **link;
    struct belay__waiter *first;   /* of those who wait for it */
    struct belay__waiter *workers; /* of a pool: those that wait, by the next two */
    struct belay__waiter *next_worker, **worker_link;
    uint64_t search; /* the latest that passed this pool */
    _Atomic bool waited_for;
    _Atomic bool paused;
} belay__waiter;

struct belay__extra {
    belay__instance instance;
    belay__executor *executor;
    belay__life_event hook_result; /* of an executor's hook, until the lifecycle takes it */
    void *home;                    /* the scheduler's thread, or the outside context; fixed */
    belay_ref self;                /* fixed */

    char *name; /* fixed */
    belay__map_node name_node;
    bool name_hidden; /* until the spawn commits; under the system's `names_lock` */

    /* Sources, by key. All but the watches end with the instance. */
    belay__map timers, descriptors, requests, watches;
    uint64_t *pending_replies; /* asks that were handled but not yet answered */
    size_t pending_reply_count, pending_reply_room;

    bool holding;
    belay__envelopes held;
    belay__envelopes stash;
    uint64_t stash_usage;
    belay__retry *retried; /* the latest first */

    uint32_t unready; /* children with BELAY__NOTE_UNREADY */
    belay__record *wrapper_record;
    belay__alarm backoff;
    belay__waiter waiter;

    belay__pool *pool;
    belay__pool *its_pool; /* of a worker */
    _Atomic bool idle;     /* of a pool's worker: it sets this, and the pool takes it */
    uint32_t slot;         /* of a worker, in its pool */

    /* For snapshots. */
    belay__failure_rate failure_rate;
    _Atomic uint64_t backoff_until_ns;
    _Atomic uint32_t budget_left;
};

/* The running actor's extra, made if need be; NULL when memory has run out. */
BELAY_API belay__extra *belay__extra_get(belay__runner *r);

/* The cell's arguments, or NULL. `size` may be NULL. */
BELAY_API const void *belay__cell_args(const belay__cell *cell, size_t *size);

#endif
