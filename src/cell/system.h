/* What all the threads of one system share, and finding a cell in it. */
#ifndef BELAY_CELL_SYSTEM_H
#define BELAY_CELL_SYSTEM_H

#include "cell/driver.h"
#include "cell/extra.h"
#include "cell/history.h"
#include "cell/runner.h"
#include "cell/spec.h"
#include "os/thread.h"

enum { BELAY__CHUNK_CELLS = 64, BELAY__SHARDS = 32 };

/* All cells, in chunks that never move. See cell/table.c. */
typedef struct belay__table {
    _Atomic(belay__cell **) chunks;
    _Atomic uint32_t size;         /* in cells */
    char apart[BELAY__LINE_BYTES]; /* every send reads the above, and the rest is written */
    belay__lock lock;
    uint32_t room; /* in chunks */
    struct belay__chunk_state *states;
    uint32_t first_open, first_discarded; /* two lists of chunks that have free cells */
    uint32_t unused_count;                /* chunks that are all free and still take memory */
    struct belay__table_memory *memory;
} belay__table;

/* One part of a map that all threads use. Keys are spread over BELAY__SHARDS of them. */
typedef struct belay__shard {
    belay__lock lock;
    belay__map map;
    char apart[BELAY__LINE_BYTES];
} belay__shard;

/* Resizes the shard's map if that is due. The caller holds no lock, since this allocates. */
void belay__shard_tidy(belay__shard *shard, const belay__allocator *allocator);

typedef struct belay__log belay__log;

/* Takes the messages to refs that have bit 63 set, which no cell has. Its own actors stand for
 * those receivers in the tree, and wake each other with messages of type BELAY_RESERVED. */
typedef struct belay__router {
    /* As belay__deliver: it takes the envelope unless it fails. */
    belay_err (*deliver)(struct belay__router *router, belay__runner *r, belay_ref to,
                         belay__envelope *envelope, unsigned how);
    /* Whether the running actor has work outside its mailbox, which a drain waits for; and whether
     * senders have to stay paused for such work. The router wakes the actor when that ends. */
    bool (*has_work)(struct belay__router *router, belay__runner *r);
    bool (*is_full)(struct belay__router *router, belay__runner *r);
    /* Whether the cell is one of the router's own actors, and is no concern of the test kit. */
    bool (*is_hidden)(const belay__cell *cell);
    /* Writes the path of a receiver. The caller holds no lock. */
    void (*path)(struct belay__router *router, belay_ref ref, char *out, size_t room);
    void (*free)(struct belay__router *router);
} belay__router;

#define BELAY__ROUTED_BIT (UINT64_C(1) << 63)

/* Somebody who waits for the system to stop. */
typedef struct belay__listener {
    belay__node node;
    belay__parker *parker; /* of a thread that is blocked; or else: */
    belay_ref outside;
} belay__listener;

struct belay_system {
    /* These hardly change once the system runs. */
    const belay__driver_ops *ops;
    void *driver;
    struct belay__worker *workers; /* `config.workers` of them; see worker/worker.h */
    belay_config config;           /* with defaults filled in */
    uint64_t layout;
    belay__executor_factory *factories[BELAY_OTHER_NODE + 1];
    _Atomic(belay__router *) router;               /* or NULL */
    const belay__interceptor *interceptor;         /* for the seeded driver's runners; or NULL */
    struct belay__simulated_port *simulated_ports; /* of libbelay-net, under an interceptor */
    belay_ref root;
    unsigned light_workers; /* light work gains nothing from more workers than there are cores */
    unsigned fork_depth;    /* of the process that created it; see belay__system_check */
    _Atomic uint64_t virtual_ns; /* the time, in a seeded system */
    belay__table table;

    _Atomic size_t refcount; /* the user, and each abandoned thread */
    void (*free)(belay_system *system);
    belay__heap heap;
    belay__log *log; /* NULL if it is silent */
    belay__history history;
    belay__published published[BELAY__METRIC_SETS_MAX];
    sigset_t callback_mask; /* of the threads that run callbacks */
    belay__shard names[BELAY__SHARDS];
    belay__shard polls[BELAY__SHARDS];

    belay__lock waits_lock;
    uint64_t wait_searches;     /* under that lock */
    belay__list blocked_askers; /* likewise; of belay__waiter */
    _Atomic bool has_blocked_askers;

    /* Under the root's lock. */
    bool closed_to_spawns;
    uint32_t unlinked; /* top-level actors that the root has not heard of yet */

    belay__lock end_lock;
    belay__list listeners;
    /* The system has ended when this is zero. It counts the living root, and each stopped actor
     * that has still to tell its watchers. */
    _Atomic size_t unfinished;
    _Atomic bool ended;
    belay__incident *end_cause; /* if a failure escalated past the root */
};

/* Notes that the system belongs to the calling process. Errors: BELAY_ENOMEM. */
belay_err belay__system_claim(belay_system *system);

/* Checks a caller's system. Errors: BELAY_EINVAL if it is NULL; BELAY_EPLACEMENT if it came through
 * fork(), which leaves it without threads, and perhaps with locks that are held for ever. */
BELAY_API belay_err belay__system_check(const belay_system *system);

/* The last holder frees the system. */
void belay__system_release(belay_system *system);

/* Every thread that touches the system needs a runner. They are in actor/host.c. */
BELAY_API void belay__runner_init(belay__runner *r, belay_system *system);
BELAY_API void belay__runner_close(belay__runner *r);

/* The running actor's extra or instance, made if need be; NULL when memory has run out. They are in
 * cell/storage.c, as is the third. */
BELAY_API belay__extra *belay__extra_get(belay__runner *r);
BELAY_API belay__instance *belay__instance_get(belay__runner *r);

/* The cell's arguments, or NULL. `size` may be NULL. */
BELAY_API const void *belay__cell_args(const belay__cell *cell, size_t *size);

/* The runner whose context this is; NULL for a context of any other host. */
BELAY_API belay__runner *belay__runner_of(belay_ctx *ctx);

static inline belay__router *belay__router_of(const belay_system *system)
{
    /* Acquire: pairs with the release that installs it. */
    return atomic_load_explicit(&system->router, memory_order_acquire);
}

static inline const belay__allocator *belay__allocator_of(const belay_system *system)
{
    return &system->heap.allocator;
}

static inline uint64_t belay__now(belay_system *system)
{
    return system->config.seed ? belay__load_relaxed(system->virtual_ns) : belay__clock_ns();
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

/* The index of the ref's cell. A ref with any reserved bit set gives one that is out of range, so
 * it finds no cell. */
BELAY__INLINE uint64_t belay__ref_index(belay_ref ref)
{
    return ref.id & (BELAY__INDEX_MASK | ~BELAY__REF_MASK);
}

/* The cell that `ref` points to, whoever has it now; NULL if the ref is none of ours. */
BELAY__INLINE belay__cell *belay__cell_find(const belay_system *system, belay_ref ref)
{
    uint64_t index = belay__ref_index(ref);
    /* Acquire: pairs with the release that publishes a new chunk, in table.c. */
    if (belay__unlikely(index >= atomic_load_explicit(&system->table.size, memory_order_acquire)))
        return NULL;
    return belay__cell_at(system, (uint32_t)index);
}

/* Opens belay_send's fast path, for a worker's runner, to all cells that there are now. The test
 * kit must see every call, so there it stays closed. */
static inline void belay__fast_path_open(belay__runner *r)
{
    /* Acquire: as in belay__cell_find and belay__cell_at. */
    uint32_t size = atomic_load_explicit(&r->system->table.size, memory_order_acquire);
    r->chunks = atomic_load_explicit(&r->system->table.chunks, memory_order_acquire);
    belay__store_relaxed(r->ctx.cell_limit, r->ctx.interceptor ? 0 : size);
    belay__store_relaxed(r->outbox_hint, 0);
}

/* NULL for BELAY__NO_CELL. */
static inline belay__cell *belay__cell_or_null(const belay_system *system, uint32_t index)
{
    return index == BELAY__NO_CELL ? NULL : belay__cell_at(system, index);
}

/* The cell of `ref`, locked; NULL if it has stopped. */
static inline belay__cell *belay__cell_lock_ref(const belay_system *system, belay_ref ref)
{
    belay__cell *cell = belay__cell_find(system, ref);
    if (!cell || !belay__key_is(belay__load_relaxed(cell->key), ref))
        return NULL;
    belay__cell_lock(cell);
    if (belay__key_is(belay__cell_key(cell), ref))
        return cell;
    belay__cell_unlock(cell);
    return NULL;
}

/* The same, but NULL also unless it is an actor. */
static inline belay__cell *belay__actor_lock(const belay_system *system, belay_ref ref)
{
    belay__cell *cell = belay__cell_lock_ref(system, ref);
    if (!cell || belay__cell_is_actor(cell))
        return cell;
    belay__cell_unlock(cell);
    return NULL;
}

#endif
