/* The store of a running system, as its own files see it.
 *
 * Entities are not cells. They live in one table, and four kinds of ordinary actors serve them:
 *
 *     /store            keeps time, watches the kinds, and makes requests of plain actors (open.c)
 *     /store/database   commits, loads and scans, on a thread of its own (writer.c)
 *     a kind            spawns workers, and stands for its entities under a supervisor (kind.c)
 *     its workers       run the steps of entities (worker.c)
 *
 * A step's change is applied to memory at once, and appended to the open commit. Its output waits
 * beside that commit. The writer takes both, commits, and only then lets the output go. It reads
 * only after it has committed all that it took, so a read sees every change from before the taking.
 *
 * One mutex guards everything here, except where noted. No user code runs under it, and nothing is
 * sent under it: belay__store_unlock() does what was put off. The store's memory is the C
 * library's, as is that of SQLite and libpq. */
#ifndef BELAY_STORE_STORE_H
#define BELAY_STORE_STORE_H

#include "store/crash.h"
#include "store/directory.h"
#include "store/mail.h"

typedef struct belay__store belay__store;
typedef struct belay__entity belay__entity;
typedef struct belay__cluster belay__cluster;
typedef struct belay__cluster_ops belay__cluster_ops;

/* Entities in order, linked by `next`. Zero is empty. */
typedef struct belay__entity_queue {
    belay__entity *first, *last;
} belay__entity_queue;

/* The checked copy of a belay_kind. It never changes, and its count is under the lock. */
typedef struct belay__kind_spec {
    belay_kind kind; /* with defaults filled in */
    belay_strategy strategy;
    const void *args;
    size_t args_size;
    size_t refcount;
} belay__kind_spec;

/* All that has one name of a kind. It lasts as long as the store, whether or not it is spawned. */
typedef struct belay__kind {
    struct belay__kind *next;
    belay__store *store;
    belay__kind_spec *spec; /* NULL unless it is spawned */
    belay_ref ref;
    bool is_reserved; /* a spawn is under way */
    bool is_started, is_watched;

    /* While `runnable` has an entity, some worker is woken and not yet running. So an entity that
     * is stuck holds up no other, and the engine decides how many run at once. */
    belay__entity_queue runnable;
    bool has_standby;
    bool wants_worker;   /* the actor is to spawn that worker */
    belay__builder idle; /* the refs of workers */
    belay_ref to_wake;   /* a worker, once the lock is dropped */
    bool is_to_wake;     /* the kind's own actor, likewise */

    size_t loose_bytes;       /* of mail that is only in memory */
    bool is_full;             /* senders are paused for it */
    bool is_crowded;          /* ... because of `loose_bytes` */
    size_t busy_count;        /* of its entities that are not idle */
    uint64_t cycle;           /* the writer's cycle that has its latest change */
    uint64_t singleton_epoch; /* the latest that its singleton was told of */
    bool is_draining;
    bool is_escalating;
    belay_failure escalation;

    char path[192]; /* of its actor */
    char name[BELAY_KIND_MAX + 1];
} belay__kind;

typedef enum belay__entity_status {
    BELAY__ENTITY_IDLE,
    BELAY__ENTITY_QUEUED,  /* for a worker, or for the writer */
    BELAY__ENTITY_RUNNING, /* the worker has the second part of the struct to itself */
    BELAY__ENTITY_LOADING,
} belay__entity_status;

struct belay__entity {
    belay__map_node node; /* by ref */
    belay__entity *next;
    belay__entity *younger; /* in the line for sleep */
    belay__kind *kind;
    uint64_t hash; /* of its name */
    uint64_t listed_ms;
    uint64_t due_ms;
    uint32_t heap_index; /* from 1; 0 if nothing is due */
    uint32_t weight;     /* what it adds to the store's `awake_bytes` */
    uint8_t status;
    bool is_loaded;
    bool is_used;      /* since it joined the line for sleep */
    bool has_due;      /* a worker is to look at its timers */
    bool awaits_cycle; /* it may go on only when the open commit is stored */
    bool is_pressed;   /* senders are paused for it */
    bool is_forgotten; /* it has left the table while running, and its worker frees it */

    /* Mail is handled by number, across the first three queues. */
    belay__mail_queue loose;    /* from outside, and only in memory */
    belay__mail_queue stored;   /* from the mail table, up to the number `paged_to` */
    belay__mail_queue urgent;   /* answers and deadlines, which pass a hold */
    belay__mail_queue controls; /* first replies and releases, which come before all else */
    uint64_t paged_to;
    bool is_current;       /* the mail table has nothing beyond `paged_to` */
    uint32_t paged_bytes;  /* in `stored` */
    uint64_t stored_bytes; /* in the mail table */
    uint64_t loose_bytes;

    /* What is loaded. A worker changes the sets of items in place, and undoes that on failure. */
    belay__head head;        /* it owns both slices */
    bool has_head;           /* in the database */
    bool is_unsaved;         /* it has started or been upgraded, and that is not stored yet */
    uint32_t plain_requests; /* open ones, to actors that are no entities; they keep it awake */
    uint32_t stash_count, stash_bytes;
    belay__mail_queue stash;
    belay__items rows, waits;
    belay__items receipts;  /* those that its mail needs; a deleted one is known not to exist */
    belay_failure *refusal; /* why this release cannot run it; or NULL */

    uint16_t address_size;
    unsigned char address[];
};

static inline belay_ref belay__entity_ref(const belay__entity *entity)
{
    return (belay_ref){entity->node.key};
}

static inline belay__slice belay__entity_address(const belay__entity *entity)
{
    return (belay__slice){entity->address, entity->address_size};
}

static inline belay__slice belay__entity_name(const belay__entity *entity)
{
    return (belay__slice){entity->address + 2, entity->address_size - 2U};
}

/* Whether it takes no turns until somebody acts. */
static inline bool belay__entity_is_stopped(const belay__entity *entity)
{
    return entity->head.flags & BELAY__PARKED || entity->refusal;
}

/* A search of one table for entities that have work while they sleep. */
typedef struct belay__scan {
    belay__bookmark done; /* it has passed everything up to here */
    uint64_t next_ms;     /* nothing beyond that is due before this */
    uint64_t rested_ms;   /* it may not go on before this */
    bool has_more;        /* its latest page was full */
    bool is_stale;        /* it has to start again */
} belay__scan;

/* What the writer has taken and not yet finished. Only it reaches this, with no lock. */
typedef struct belay__cycle {
    bool is_taken, is_committed;
    bool is_idle_due, scans_mail, scans_waits;
    bool has_request, is_rewound, is_evicted;
    belay__commit commit;
    belay__builder tuples;
    uint64_t commit_ns, sweep_ms;
    belay__builder loads; /* see load.c */
    belay__builder reads;
    unsigned power_cuts; /* that the test kit has simulated */
} belay__cycle;

struct belay__store {
    belay__router router;

    /* These need no lock. */
    belay_system *system;
    belay_store_options options; /* with defaults filled in, and no pointers */
    char name[256];              /* of the database, safe to show */
    bool is_in_memory;
    belay__heap turn_heap; /* for what the turns of entities own */
    belay__directory directory;
    _Atomic uint64_t process; /* a random id */
    _Atomic uint64_t number;  /* the latest that was given out */
    belay__backend *backend;  /* the writer's */
    belay__cycle cycle;
    belay__cluster *cluster; /* NULL unless the store is a node; see cluster.h */
    const belay__cluster_ops *cluster_ops;

    pthread_mutex_t mutex;
    belay_ref ref, writer;
    bool is_closed;
    uint64_t epoch;
    belay__totals totals;
    belay__totals other_totals; /* of the rest of a cluster */
    bool has_cluster_work;      /* for the writer */
    belay_store_stats stats;
    belay__trail trail;
    belay__kind *kinds;

    belay__map entities;
    belay__entity *oldest, *youngest;
    belay__builder heap; /* entities by `due_ms`, with room for all */
    size_t busy_count;
    belay__entity_queue to_load;
    belay__entity *attempting;    /* while all turns are careful: whose turn it is */
    belay__entity_queue deferred; /* ... and who waits for that */

    belay__builder commit; /* the open one */
    belay__mail_queue output;
    size_t output_bytes;
    bool has_request;        /* in the output */
    belay__mail_queue gated; /* the output of the commit that the writer has */
    size_t taken_bytes;      /* of the commit and the output that the writer has */
    uint64_t cycles_taken, cycles_done;
    belay__scan mail_scan, wait_scan;

    belay__mail_queue relayed; /* output that /store is to send, because it has requests */
    bool is_relaying;
    belay__mail_queue unanswered; /* stands for asks that were taken in and may still be open */
    size_t unanswered_count, unanswered_limit;

    uint64_t alarm_ms;  /* when /store will look again */
    uint64_t chores_ms; /* when the writer has something to do by itself */
    uint64_t idle_ms;   /* when it next reads commands and maintains the database */
    bool is_writer_awake;
    bool is_draining;

    /* Put off until the lock is dropped. */
    bool has_wakes, wakes_writer, wakes_clock;
    belay__mail_queue dead_letters;
};

/* Entities stop running while the open commit and its output are larger than this. */
enum { BELAY__COMMIT_BYTES_MAX = 8 << 20 };

static inline bool belay__commit_is_full(const belay__store *store)
{
    return store->commit.size + store->output_bytes >= BELAY__COMMIT_BYTES_MAX;
}

static inline uint64_t belay__store_process(const belay__store *store)
{
    return belay__load_relaxed(store->process);
}

static inline uint64_t belay__store_number(belay__store *store)
{
    /* Relaxed: where the order of two numbers matters, both are taken under the lock. */
    return atomic_fetch_add_explicit(&store->number, 1, memory_order_relaxed) + 1;
}

/* -- wake.c -- */

static inline void belay__store_lock(belay__store *store)
{
    pthread_mutex_lock(&store->mutex);
}

/* Drops the lock, and then wakes actors and reports dead letters. `ctx` is the calling actor's or
 * outside context's own, never an entity's. */
void belay__store_unlock(belay__store *store, belay_ctx *ctx);

/* Each sees to it that somebody will soon run. */
void belay__wake_writer(belay__store *store);
void belay__wake_clock(belay__store *store);
void belay__wake_kind(belay__kind *kind);
void belay__wake_worker(belay__kind *kind);

/* Takes mail that will not be handled. A NULL `reason` only ends its ask. */
void belay__bury(belay__store *store, belay__mail *mail, belay_ref to, const char *reason);

/* Remembers that `entity` has taken in an ask without answering it. */
void belay__unanswered_add(belay__store *store, const belay__entity *entity, belay_ref ask);

/* Ends such asks: those of one entity, of one kind, or of all if both are NULL. */
void belay__unanswered_end(belay__store *store, const belay__kind *kind,
                           const belay__entity *entity, bool is_lost);

/* -- entity.c -- */

void belay__entity_queue_push(belay__entity_queue *queue, belay__entity *entity);
belay__entity *belay__entity_queue_pop(belay__entity_queue *queue);

/* The entity with this name, if it is in the table; or NULL. */
belay__entity *belay__entity_find(belay__store *store, belay__slice name);

/* The same, but it is added if need be. NULL when memory has run out. */
belay__entity *belay__entity_get(belay__store *store, belay__kind *kind, belay__slice name);

typedef enum belay__work_type {
    BELAY__WORK_NONE,
    BELAY__WORK_LOAD,
    BELAY__WORK_COLLECT,   /* its due timers and deadlines */
    BELAY__WORK_CONTROL,   /* the rest concern the first mail of `queue` */
    BELAY__WORK_TURN_AWAY, /* it is parked or refused */
    BELAY__WORK_SPILL,     /* it holds its mail or backs off, so loose mail is stored */
    BELAY__WORK_DELIVER,
} belay__work_type;

typedef struct belay__work {
    belay__work_type type;
    belay__mail_queue *queue;
} belay__work;

belay__work belay__entity_next_work(belay__entity *entity);

void belay__entity_set_status(belay__entity *entity, belay__entity_status status);

/* Call it after any change to an entity. If that is idle and has work, it is queued. */
void belay__entity_review(belay__store *store, belay__entity *entity);

/* Counts what the entity takes now, unless it is running. */
void belay__entity_weigh(belay__store *store, belay__entity *entity);

/* Forgets the stored mail in memory, so that it is read again from the start. */
void belay__entity_rewind_mail(belay__entity *entity);

/* Frees what is loaded. Mail that is only in memory stays. */
void belay__entity_unload(belay__store *store, belay__entity *entity);

/* Frees an entity that has left the table. */
void belay__entity_free(belay__entity *entity);

/* Sets when the entity's timers next need a look. */
void belay__entity_set_due(belay__store *store, belay__entity *entity, uint64_t due_ms);

/* Queues the entities that are due, and returns when the next one is. */
uint64_t belay__entities_fire(belay__store *store, uint64_t now_ms);

/* Puts entities to sleep that are idle or over the budget, and returns when to look again. Only the
 * writer may, as it takes a commit. */
uint64_t belay__entities_sweep(belay__store *store, uint64_t now_ms, bool is_forced);

/* Empties the table, as the death of the process would. */
void belay__entities_forget(belay__store *store);

/* Makes the entity idle, and reviews it. */
void belay__entity_review_afresh(belay__store *store, belay__entity *entity);

/* While all turns are careful: the entity has no attempt under way, so another may begin. */
void belay__attempt_end(belay__store *store, const belay__entity *entity);

/* -- route.c -- */

/* What became of a message from outside. */
typedef struct belay__routing {
    belay_err error;     /* BELAY_EFULL and BELAY_ENOMEM refuse it, and others make a dead letter */
    const char *reason;  /* of either */
    belay_ref pause_for; /* if the sender should pause */
} belay__routing;

/* The one way in for messages from actors that are no entities. It copies `msg`. `release` asks
 * for BELAY__RELEASE in its place. The caller does not hold the lock. */
belay__routing belay__route(belay__store *store, belay_ctx *ctx, belay_ref to, const belay_msg *msg,
                            bool ignores_ceiling, bool release);

/* The part of that for mail which has its receiver's name and is for this node, under the lock. It
 * takes the mail unless there is an error. */
belay__routing belay__route_here(belay__store *store, belay__mail *mail, bool ignores_ceiling);

/* Tells the kind's singleton, if it has one, that this process has become its owner. */
void belay__route_to_singleton(belay__kind *kind);

/* Gives mail that has no version that of `kind`, which may be NULL or not running. */
void belay__stamp_version(belay__mail *mail, const belay__kind *kind);

/* The one way in for stored mail: numbers it, appends it to the open commit, which has room, and
 * tells its receiver. It takes the mail. */
void belay__route_stored(belay__store *store, belay__mail *mail, unsigned from_shard);

/* Takes the first mail of one of the entity's queues out of memory's accounts; or gives NULL. */
belay__mail *belay__entity_pop_mail(belay__entity *entity, belay__mail_queue *queue);

/* Makes dead letters of the mail that is only in memory. */
void belay__entity_bury_mail(belay__store *store, belay__entity *entity, const char *reason);

/* Lets the kind's senders go on, if `entity` or the kind has drained. */
void belay__route_relieve(belay__entity *entity);

/* -- address.c -- */

/* The address of any ref. One that the directory lacks counts as an actor's, which is nobody's. */
belay__slice belay__store_address(belay__store *store, belay_ref ref,
                                  unsigned char out[static BELAY__ADDRESS_MAX]);

/* The ref of an address; nobody when memory has run out. */
belay_ref belay__store_ref(belay__store *store, belay__slice address);

/* Whether `target` is an ask that was made on another node. */
bool belay__is_foreign_ask(const belay__store *store, belay__target target);

/* The kind with this name, or NULL. */
belay__kind *belay__kind_find(const belay__store *store, belay__slice name);

/* Writes an entity's path, which is its kind's and its key. The caller does not hold the lock. */
void belay__entity_path(belay__store *store, belay__slice name, char *out, size_t room);

/* -- cluster.c -- */

/* What a store that is a node does differently. */
struct belay__cluster_ops {
    /* These are called without the lock. `end_cycle` follows a commit that has succeeded, and rules
     * BELAY__IN_ORDER unless the node has lost its place. `leave` may be called again. */
    belay__db_status (*join)(belay__store *store, uint64_t process, belay__fence *before);
    belay_err (*start)(belay__store *store, belay_ctx *ctx);
    belay__db_status (*end_cycle)(belay__store *store, belay_ctx *ctx, belay__ruling *ruling);
    belay__db_status (*each_command)(belay__store *store, belay__tuple_fn *visit, void *user);
    void (*leave)(belay__store *store, belay_ctx *ctx, bool is_stored);
    void (*free)(belay__store *store);

    /* These are called under it: once the node has a new id, and just before a commit is taken. */
    void (*reset)(belay__store *store);
    void (*begin_cycle)(belay__store *store, bool is_idle_due);

    /* As belay__route_here() and belay__route_stored(), for a receiver on any node. */
    belay__routing (*route)(belay__store *store, belay__target target, belay__mail *mail,
                            bool ignores_ceiling);
    void (*send_stored)(belay__store *store, belay__mail *mail);

    /* Has the other nodes end their asks to an entity that the open commit parks. */
    void (*note_parked)(belay__store *store, belay__slice name);

    uint64_t (*epoch_of)(const belay__store *store, belay__slice name);

    /* Whether the kind still has shards that another node can take. */
    bool (*is_handing_over)(const belay__kind *kind);
};

/* The epoch in which this process has got the entity; 0 if it is another node's. */
static inline uint64_t belay__store_epoch_of(const belay__store *store, belay__slice name)
{
    return store->cluster ? store->cluster_ops->epoch_of(store, name) : store->epoch;
}

/* -- detach.c and kind.c -- */

/* Looks at the kind's idle entities again, after its spec has changed. */
void belay__kind_review(belay__kind *kind);

/* The kind has stopped: its mail from outside becomes dead letters. */
void belay__kind_detach(belay__kind *kind);

void belay__kind_spec_release(belay__kind_spec *spec);
belay_receive_fn belay__kind_receive;

/* -- worker.c -- */

belay_start_fn belay__worker_start;
belay_receive_fn belay__worker_receive;

/* -- names.c -- */

/* The store of any context. Errors: BELAY_ENOTFOUND; BELAY_EPLACEMENT. */
belay_err belay__store_of(belay_ctx *ctx, belay__store **store);
belay_err belay__kind_check_name(const char *name, const char *argument);

/* -- writer.c, load.c, scan.c and command.c -- */

belay_start_fn belay__writer_start;
belay_receive_fn belay__writer_receive;
belay_stop_fn belay__writer_stop;

/* Takes the fence under a new id, with an empty table. The caller does not hold the lock. */
belay__db_status belay__writer_claim(belay__store *store, belay_ctx *ctx);

/* Sends output, in order, and frees it. Only /store may send requests. */
void belay__output_send(belay__store *store, belay_ctx *ctx, belay__mail_queue *output);

/* Drops output whose commit may or may not have been stored, and ends the asks among it. */
void belay__output_drop(belay__store *store, belay__mail_queue *output);

/* Drops all that is only in memory, as the death of the process would. */
void belay__writer_forget(belay__store *store);

/* These two choose what the cycle reads. */
void belay__loads_take(belay__store *store);
void belay__scans_take(belay__store *store, uint64_t now_ms);

/* The rest are called without the lock. The first reads, and hands the entities back. */
belay__db_status belay__loads_finish(belay__store *store, belay_ctx *ctx);
void belay__loads_clear(belay__store *store);
belay__db_status belay__scans_run(belay__store *store, belay_ctx *ctx);
belay__db_status belay__commands_run(belay__store *store, belay_ctx *ctx);

/* Whether an operator has accepted the database as it is. */
belay__db_status belay__commands_find_accept(belay__store *store, bool *is_accepted);

/* When a scan next has to go on; under the lock. */
uint64_t belay__scans_due(const belay__store *store);

static inline belay__db_status belay__store_no_memory(belay__store *store)
{
    return belay__db_fail(&store->backend->error, BELAY__DB_OUTAGE, "out of memory");
}

/* -- open.c -- */

belay_receive_fn belay__clock_receive;

void belay__store_read_stats(belay__store *store, belay_store_stats *stats);

/* Frees the store, once no thread can reach it. */
void belay__store_free(belay__store *store);

#endif
