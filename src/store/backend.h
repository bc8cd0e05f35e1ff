/* The interface of a database: SQLite, PostgreSQL, or memory. One thread uses it at a time.
 *
 * A store has one fence: a row that names the process which owns it, and the number of the latest
 * commit. Commit N applies only over commit N-1, and only under the owner's id. So a commit whose
 * outcome is unknown can be sent again, and a process that was replaced can change nothing. A read
 * sees every commit that has succeeded.
 *
 * After any failure the backend is disconnected, and `connect` comes next. */
#ifndef BELAY_STORE_BACKEND_H
#define BELAY_STORE_BACKEND_H

#include "db/error.h"
#include "store/tuple.h"

enum { BELAY__SCHEMA_VERSION = 1 };

/* Figures that each commit carries, so that a later process need not count. */
typedef struct belay__totals {
    uint64_t number; /* no message, request or quarantined message has a higher one */
    uint64_t waiting, parked, quarantined;
} belay__totals;

typedef struct belay__fence {
    uint64_t store;   /* a random id, fixed when the schema is made */
    uint64_t process; /* the owner's random id; 0 before the first */
    uint64_t epoch;   /* how many owners there have been */
    uint64_t sequence;
    uint64_t unclean; /* how many owners in a row, the present one too, have not closed the store */
    belay__totals totals;
} belay__fence;

typedef struct belay__commit {
    uint64_t process, epoch;
    uint64_t sequence; /* its own; if it only checks the fence, that of the commit before */
    belay__totals totals;
    uint64_t now_ms;     /* receipts that were due before this may go */
    bool is_check;       /* it writes nothing */
    bool is_node;        /* its fence is that of one node of a cluster; see leases.h */
    bool is_last;        /* the process closes the store */
    belay__slice tuples; /* see belay__tuple_read() */
} belay__commit;

typedef enum belay__ruling {
    BELAY__IN_ORDER,  /* the commit follows the fence, and is applied */
    BELAY__DUPLICATE, /* it was applied before, or is a check that holds */
    BELAY__DEPOSED,   /* a later process owns the store */
    BELAY__REWOUND,   /* the database has lost commits, or is another one */
} belay__ruling;

static inline belay__ruling belay__fence_judge(const belay__fence *fence,
                                               const belay__commit *commit)
{
    if (fence->process != commit->process)
        return fence->epoch >= commit->epoch ? BELAY__DEPOSED : BELAY__REWOUND;
    if (fence->sequence == commit->sequence)
        return BELAY__DUPLICATE;
    return !commit->is_check && fence->sequence + 1 == commit->sequence ? BELAY__IN_ORDER
                                                                        : BELAY__REWOUND;
}

/* The fence once `process` has claimed it. */
static inline belay__fence belay__fence_claimed(belay__fence fence, uint64_t process)
{
    fence.process = process;
    fence.epoch++;
    fence.unclean++;
    return fence;
}

/* A page of mail ends once it has this many messages or bytes. */
enum { BELAY__PAGE_COUNT = 1024, BELAY__PAGE_BYTES = 256 << 10 };

/* Asks for an entity's items in one table, in order, from `item` on: in BELAY__MAIL for one page,
 * in BELAY__RECEIPTS and BELAY__QUARANTINE for that very item, and in the others for all. */
typedef struct belay__read {
    belay__relation relation;
    belay__slice name, item;
    void *user; /* for the visitor */
} belay__read;

static inline bool belay__read_is_exact(belay__relation relation)
{
    return relation == BELAY__RECEIPTS || relation == BELAY__QUARANTINE;
}

/* A place in the order of due times, and then of names. Zero comes before everything. */
typedef struct belay__bookmark {
    uint64_t due_ms;
    size_t name_size;
    unsigned char name[BELAY__NAME_MAX];
} belay__bookmark;

static inline belay__slice belay__bookmark_name(const belay__bookmark *bookmark)
{
    return (belay__slice){bookmark->name, bookmark->name_size};
}

enum { BELAY__UPCOMING_COUNT = 1024 };

typedef struct belay__backend belay__backend;

typedef struct belay__backend_ops {
    /* Connects, unless it is connected. For an owner it makes the schema if there is none. A newer
     * schema is BELAY__DB_REFUSED. */
    belay__db_status (*connect)(belay__backend *backend);

    /* Makes `process` the owner, and gives the fence as it was. If another process is alive and
     * has the store, it sets `is_busy` and fails. */
    belay__db_status (*claim)(belay__backend *backend, uint64_t process, belay__fence *before);

    /* The commit's tuples have to stay valid until the next call. */
    belay__db_status (*commit)(belay__backend *backend, const belay__commit *commit,
                               belay__ruling *ruling);

    /* Upkeep that commits may have to wait for. The owner calls it after each commit's output has
     * left, and with `is_idle` about twice a second. */
    belay__db_status (*maintain)(belay__backend *backend, const belay__commit *latest,
                                 bool is_idle);

    /* Each read's tuples come in order, with its `user`. What `visit` returns is ignored. */
    belay__db_status (*read)(belay__backend *backend, const belay__read *reads, size_t count,
                             belay__tuple_fn *visit);

    /* The size of the values of all the entity's mail. */
    belay__db_status (*measure_mail)(belay__backend *backend, belay__slice name, uint64_t *bytes);

    /* Visits, in order, the first BELAY__UPCOMING_COUNT places after `after` at which the table has
     * tuples. Only their names and due times are set. A place may repeat, or be empty by now. */
    belay__db_status (*upcoming)(belay__backend *backend, belay__relation relation,
                                 const belay__bookmark *after, belay__tuple_fn *visit, void *user);

    /* Visits a whole table, in the order of names and items. */
    belay__db_status (*each)(belay__backend *backend, belay__relation relation,
                             belay__tuple_fn *visit, void *user);

    /* For an operator. The first reads the fence, and the second adds to BELAY__COMMANDS, all
     * or nothing. */
    belay__db_status (*read_fence)(belay__backend *backend, belay__fence *fence);
    belay__db_status (*add_commands)(belay__backend *backend, belay__slice tuples);

    void (*free)(belay__backend *backend);
} belay__backend_ops;

/* The first member of a backend's own struct. */
struct belay__backend {
    const belay__backend_ops *ops;
    belay__db_error error; /* of the latest failure */
    bool is_busy;
    /* A file on this machine for crash.h, which `claim` sets; or NULL. Freed with the backend. */
    char *trail_path;
};

typedef struct belay__backend_options {
    const char *address; /* copied */
    bool is_owner;       /* or else an operator, who never changes the schema or the log */
    bool is_synced;
    int timeout_ms;
} belay__backend_options;

/* Each gives a backend that is not connected yet, or NULL when memory has run out. */
belay__backend *belay__backend_sqlite(const belay__backend_options *options);
belay__backend *belay__backend_postgres(const belay__backend_options *options);
belay__backend *belay__backend_memory(void);

/* Copies a SQLite store, as of one moment, to a new file. */
belay__db_status belay__backend_sqlite_back_up(belay__backend *backend, const char *path);

/* Refuses a schema that is not this release's. */
static inline belay__db_status belay__schema_check(belay__db_error *error, int64_t version)
{
    if (version == BELAY__SCHEMA_VERSION)
        return BELAY__DB_OK;
    if (version == 0)
        return belay__db_fail(error, BELAY__DB_REFUSED, "there is no store in this database");
    return belay__db_fail(error, BELAY__DB_REFUSED,
                          "the store has schema %lld, but this release knows only schema %d",
                          (long long)version, BELAY__SCHEMA_VERSION);
}

#endif
