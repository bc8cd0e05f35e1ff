/* The system as actors see it, and the runner: one thread's means of acting in it. */
#ifndef BELAY_CELL_SYSTEM_H
#define BELAY_CELL_SYSTEM_H

#include "cell/extra.h"
#include "cell/spec.h"
#include "mailbox/local_queue.h"
#include "observe/history.h"
#include "os/thread.h"
#include "turn/ctx.h"

#include <pthread.h>

enum { BELAY__CHUNK_CELLS = 64, BELAY__SPEC_SLOTS = 16 };

/* All cells, in chunks that never move. See table.c. */
typedef struct belay__table {
    _Atomic(belay__cell **) chunks;
    _Atomic uint32_t size; /* in cells */
    pthread_mutex_t mutex;
    uint32_t room; /* in chunks */
    uint32_t free_batches;
    void *allocations;
} belay__table;

typedef struct belay__log belay__log;

/* Somebody who waits for the system to stop. */
typedef struct belay__listener {
    struct belay__listener *next, **link;
    belay__parker *parker; /* or else: */
    belay_ref outside;
} belay__listener;

struct belay_system {
    belay__table table;
    const belay__scheduler_ops *ops;
    void *scheduler;
    belay_config config; /* with defaults filled in */
    uint64_t layout;
    belay__placer *placers[BELAY_OTHER_NODE + 1];
    const belay__tap *tap; /* for the seeded scheduler's runners; or NULL */
    belay_ref root;
    _Atomic size_t refcount; /* the user, and each abandoned thread */

    char apart[64]; /* keeps what is written often off the lines that every send reads */
    belay__depot depot;
    belay__log *log; /* NULL if it is silent */
    belay__history history;
    pthread_mutex_t waits_lock;
    uint64_t wait_searches; /* under that lock */
    pthread_mutex_t names_lock;
    belay__map names;

    /* Under the root's lock. */
    bool closed_to_spawns;
    uint32_t unlinked; /* top-level actors that the root has not heard of yet */

    pthread_mutex_t end_lock;
    belay__listener *listeners;
    _Atomic size_t loose_ends; /* the living root, and each dead actor that has still to say so */
    _Atomic bool ended;
    belay__incident *end_cause; /* if a failure escalated past the root */
};

/* Envelopes on their way to one cell of another worker, so that they share one lock and one ring.
 */
typedef struct belay__outbox {
    belay_ref to;
    belay__envelopes envelopes;
    uint64_t usage;
    uint64_t room; /* as a load */
} belay__outbox;

typedef struct belay__staged belay__staged;

/* A transaction's first sends to the worker's own cells go straight into the local queue or their
 * mailboxes, where nobody can see them before the turn ends. They are taken back out if it fails,
 * or if the watchdog needs the cells. */
enum { BELAY__ADVANCES_MAX = 8 };
typedef struct belay__advance {
    belay__envelope *envelope;
    belay__envelope **link;
    belay_ref to;
} belay__advance;

struct belay__runner {
    belay_ctx ctx;
    belay_system *system;
    belay__cell *cell;         /* being run */
    belay__envelope *envelope; /* being handled */

    /* The cells that it owns and that have work; a worker's only. */
    _Atomic uint64_t stamp; /* its owner number, as in a key, while the short path is open */
    belay__cell **chunks;   /* the table's, as of ctx.reach */
    belay__cell *head;
    belay__cell **tail;
    unsigned owner;
    belay__outbox outbox;
    uint64_t crossed; /* envelopes that went to other threads or came from them; for balancing */

    /* Of the turn. */
    unsigned advance_count;
    bool advances_recalled;
    belay__envelope *recalled_slots;
    belay__advance advances[BELAY__ADVANCES_MAX];
    belay__staged *staged, **staged_tail;
    uint64_t staged_bytes;
    belay__map staged_by_target;
    bool stashing;
    bool deciding;
    belay_ref pause_for;
    uint64_t pause_excess;
    belay__envelope *answer; /* to the latest blocking ask */
    belay_msg answer_view;

    _Atomic bool shielded; /* from the watchdog, although it looks like being in a callback */
    belay__parker parker;
    uint64_t random;
    uint32_t free_cells, free_cell_count;
    belay__incident *spare_incident; /* a worker's; too large for the cache */
    belay__spec *specs[BELAY__SPEC_SLOTS];
    belay__local_queue local_queue;
};

/* Every thread that touches the system needs a runner. */
BELAY_API void belay__runner_init(belay__runner *r, belay_system *system);
BELAY_API void belay__runner_close(belay__runner *r);

/* The runner with which this thread runs actors, or NULL. Safe in a signal handler. */
BELAY_API belay__runner *belay__runner_current(void);
void belay__runner_set_current(belay__runner *r);

/* The last holder frees the system. */
void belay__system_release(belay_system *system);

static inline const belay__allocator *belay__allocator_of(const belay_system *system)
{
    return &system->depot.allocator;
}

static inline uint64_t belay__now(belay_system *system)
{
    return system->ops->now(system);
}

/* For records that people read, where a few milliseconds do not matter. */
static inline uint64_t belay__roughly_now(belay_system *system)
{
    return system->config.seed ? belay__now(system) : belay__coarse_clock_ns();
}

/* The cell at an index that is known to be in the table. */
BELAY__INLINE belay__cell *belay__cell_at(const belay_system *system, uint32_t index)
{
    /* Acquire: pairs with the release that publishes a larger directory, in table.c. */
    belay__cell **chunks = atomic_load_explicit(&system->table.chunks, memory_order_acquire);
    return &chunks[index / BELAY__CHUNK_CELLS][index % BELAY__CHUNK_CELLS];
}

/* The cell that `ref` points to, whoever has it now; NULL if the ref is none of ours. */
BELAY__INLINE belay__cell *belay__cell_find(const belay_system *system, belay_ref ref)
{
    uint64_t index = ref.id & (BELAY__INDEX_MASK | ~BELAY__REF_MASK); /* a spare bit is too much */
    /* Acquire: pairs with the release that publishes a new chunk, in table.c. */
    if (belay__unlikely(index >= atomic_load_explicit(&system->table.size, memory_order_acquire)))
        return NULL;
    return belay__cell_at(system, (uint32_t)index);
}

/* NULL for BELAY__NO_CELL. */
static inline belay__cell *belay__cell_or_null(const belay_system *system, uint32_t index)
{
    return index == BELAY__NO_CELL ? NULL : belay__cell_at(system, index);
}

/* Opens a worker's shortest path, unless its outbox is in use, to all cells that there are now. */
static inline void belay__runner_reach_out(belay__runner *r)
{
    /* Acquire: as in belay__cell_find and belay__cell_at. */
    uint32_t size = atomic_load_explicit(&r->system->table.size, memory_order_acquire);
    r->chunks = atomic_load_explicit(&r->system->table.chunks, memory_order_acquire);
    belay__store_relaxed(r->ctx.reach, r->outbox.to.id ? 0 : size);
}

/* Queues a cell that the runner owns, unless it is queued or running. */
BELAY__INLINE void belay__runner_schedule(belay__runner *r, belay__cell *cell)
{
    if (cell->next)
        return;
    cell->next = BELAY__QUEUE_END;
    *r->tail = cell;
    r->tail = &cell->next;
}

/* Takes the first cell of a queue that has one. Its `next` stays set while it runs. */
BELAY__INLINE belay__cell *belay__runner_pop(belay__runner *r)
{
    belay__cell *cell = r->head;
    r->head = cell->next;
    if (cell->next == BELAY__QUEUE_END)
        r->tail = &r->head;
    return cell;
}

typedef enum belay__outcome {
    BELAY__IDLE, /* until it is flagged again */
    BELAY__MORE,
    BELAY__LATER, /* as BELAY__MORE, but others should run first */
    BELAY__GONE,  /* the cell may be somebody else's already */
} belay__outcome;

/* Does one piece of the work of r->cell: its signals, a hook or a turn. */
BELAY_API belay__outcome belay__actor_step(belay__runner *r);

#endif
