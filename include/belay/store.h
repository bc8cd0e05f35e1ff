/* Entities: actors whose committed turns survive the death of the process.
 *
 * An entity is a transactional actor that is named by a kind and a key. It wakes on its first
 * message and sleeps when it is idle. Send to it, ask it and make requests of it as with any ref.
 * In its callbacks, sends, replies, requests, timers, the stash and a hold work as usual, and are
 * stored with the turn. What sleep would lose gives BELAY_EPLACEMENT: children, watches,
 * descriptors, signals, connections, belay_become() and resources of BELAY_INSTANCE.
 *
 * Nothing that a turn sends leaves before the turn is stored. Messages between entities take effect
 * exactly once. A message from elsewhere is safe once its reply has come.
 * Link with libbelay-store. The rules at the top of belay.h hold here too.
 *
 * SPDX-License-Identifier: MIT */
#ifndef BELAY_STORE_H
#define BELAY_STORE_H

#include <belay.h>

#ifdef __cplusplus
extern "C" {
#endif

/* == Limits == */
/* A call that would pass one is refused: with BELAY_EINVAL for a name, and otherwise with
 * BELAY_EFULL. In an entity BELAY_EFULL also fails the turn, with kind "store.limit". */

enum {
    BELAY_KIND_MAX = 63,        /* bytes in the name of a kind */
    BELAY_KEY_MAX = 255,        /* bytes in the key of an entity or a row */
    BELAY_ID_MAX = 64,          /* bytes in a request id */
    BELAY_VALUE_MAX = 16 << 20, /* bytes in a state, a row's value, or a message with its buffer */
    BELAY_ROWS_MAX = 64 << 20,  /* bytes in one entity's rows, counting 32 more for each row */
    BELAY_TURN_MAX = 64 << 20,  /* bytes that one turn writes and sends; and in a stash */
    BELAY_WAITS_MAX = 1 << 16,  /* timers and open requests of one entity */
};

/* == The store == */

/* Opening copies what it needs. */
typedef struct belay_store_options {
    /* The path of a SQLite file, which is created if need be, or a URL that begins with
     * "postgresql://". A seeded system may leave it NULL, for a store in memory. */
    const char *database;

    /* Entities that are awake may take this much; past it the least used go to sleep. Default
     * 64 MiB. */
    size_t memory_bytes;
    uint64_t idle_ms;    /* an entity sleeps after this long without a message; default 5 minutes */
    uint64_t id_life_ms; /* how long a request id is remembered; default 24 hours */
    uint64_t timeout_ms; /* how long the database may be silent or locked; default 10 seconds */

    /* For the failures of the actor that writes to the database: "store.outage", "store.refused",
     * "store.rewound", "store.evicted" and "store.deposed". Default: the last escalates, which
     * stops the store, and the others restart with a backoff of 50 ms to 2 seconds, for ever. */
    const belay_strategy *strategy;

    /* Not zero: commits are not synced, so a power cut may undo turns that were acknowledged. */
    uint64_t unsynced;

    /* From belay_nats_attach(): the process is one node of a cluster, whose other nodes have the
     * same PostgreSQL database and the same NATS cluster. Each entity runs on one node at a time,
     * and every node takes messages for all.  */
    struct belay_nats *nats;
    uint64_t lease_ms; /* a node that is silent for this long is dead; default 5000, from 1000 */
} belay_store_options;

BELAY_API belay_err belay_store_open_sized(uint64_t layout, size_t options_size,
                                           belay_system *system, const belay_store_options *options,
                                           belay_ref *store);

/* Opens the system's store, which stays open until the system is destroyed. Its actor is "/store";
 * watch it to hear if the store is lost for good. It installs belay_crash_handler_install(), so as
 * to know which message crashed the process. Not from a callback, and after
 * belay_isolation_start(). `options` and `store` may be NULL.
 * Errors: BELAY_EEXIST if the system has a store, or another process is using this one;
 *         BELAY_ESYSTEM if the database cannot be reached, or its schema is newer. */
static inline belay_err belay_store_open(belay_system *system, const belay_store_options *options,
                                         belay_ref *store)
{
    return belay_store_open_sized(BELAY_LAYOUT, sizeof *options, system, options, store);
}

typedef struct belay_store_stats {
    uint64_t available;     /* 1, or 0 while the latest attempt to reach the database has failed */
    uint64_t outages;       /* such attempts */
    uint64_t commits;       /* that wrote something */
    uint64_t commit_ns;     /* the time that they took in all */
    uint64_t turns;         /* of entities, failed ones included */
    uint64_t backlog_bytes; /* of changes and messages that wait in memory for the database */
    uint64_t awake;         /* entities */
    uint64_t awake_bytes;

    /* In the whole store, whichever process left them. */
    uint64_t waiting; /* messages between entities */
    uint64_t parked;
    uint64_t quarantined;
} belay_store_stats;

BELAY_API belay_err belay_store_read_stats_sized(size_t stats_size, belay_system *system,
                                                 belay_store_stats *stats);

/* The figures of the system's store. Counts are since it was opened.
 * Errors: BELAY_ENOTFOUND if the system has no store. */
static inline belay_err belay_store_read_stats(belay_system *system, belay_store_stats *stats)
{
    return belay_store_read_stats_sized(sizeof *stats, system, stats);
}

/* == Kinds == */

/* Fills in the zeroed `state` from the `old_size` bytes that the older `version` stored. It may
 * also rewrite rows. It runs before the entity's next message, and is stored with the next change.
 */
typedef void belay_upgrade_fn(belay_ctx *ctx, void *state, uint32_t version, const void *old,
                              size_t old_size);

/* Turns `msg`, which was stored for the older `version`, into what `receive` expects now. Change
 * its type, size and data as needed; belay_alloc() with BELAY_TURN gives memory for the data. */
typedef void belay_upgrade_msg_fn(belay_ctx *ctx, uint32_t version, belay_msg *msg);

/* Describes the entities of one kind. Spawn copies it, with everything that it points to. */
typedef struct belay_kind {
    belay_receive_fn *receive;
    belay_start_fn *start; /* runs once in an entity's life, and is stored with its first change */
    size_t state_size;     /* of plain bytes: a pointer or a ref means nothing to a later process */

    /* Raise it when the state, the rows or a message change their layout. An entity with newer
     * data, with older data and no function for it, or with a state of another size, is left as it
     * is, and asks to it fail with the cause "store.version". */
    uint32_t version;
    uint32_t park_after; /* failures in a row; default 10; UINT32_MAX for never */
    belay_upgrade_fn *upgrade;
    belay_upgrade_msg_fn *upgrade_msg;

    /* For each entity, asked before the default strategy. Resume and Restart both go on from the
     * stored state, Stop parks the entity, and Escalate fails the kind's own actor. A message that
     * fails for good is stored in quarantine. One-for-one only, and without BELAY_REPLACE. */
    const belay_strategy *strategy;

    /* As in belay_props, for each entity, and counting its stored mail. Senders also pause once
     * the kind has 8 MiB of mail that is only in memory, and are refused once that is past both the
     * ceiling and 64 MiB. An entity never pauses as a sender. */
    size_t mailbox_max_bytes;
    size_t mailbox_mark_bytes;
    size_t stash_max;

    /* Not zero: the entity with the empty key is a singleton. It never sleeps, and whenever a
     * process has become its owner it gets a BELAY_TICK with the tag BELAY_NEW_OWNER. */
    uint64_t singleton;
} belay_kind;

#define BELAY_NEW_OWNER UINT64_MAX

BELAY_API belay_err belay_kind_spawn_sized(uint64_t layout, size_t kind_size, belay_ctx *ctx,
                                           const belay_kind *kind, const char *name,
                                           const void *args, size_t args_size, belay_ref *ref);

/* Spawns a child that runs the entities of the kind `name`, which is made of letters, digits, '-',
 * '_' and '.'. Each `start` gets `args`, as in belay_spawn(). Stopping or draining the child parks
 * nothing: stored mail and timers wait until the kind is spawned again. `ref` may be NULL. Errors:
 * BELAY_ENOTFOUND if the system has no store; BELAY_EEXIST if the kind is running; and as from
 * belay_spawn(). */
static inline belay_err belay_kind_spawn(belay_ctx *ctx, const belay_kind *kind, const char *name,
                                         const void *args, size_t args_size, belay_ref *ref)
{
    return belay_kind_spawn_sized(BELAY_LAYOUT, sizeof *kind, ctx, kind, name, args, args_size,
                                  ref);
}

/* == Naming an entity == */

/* The ref of the entity of this kind and key, which may be any bytes. Every key has an entity, and
 * nothing is stored until a turn changes something. The ref survives sleep, but not the process.
 * Errors: BELAY_ENOTFOUND if the system has no store. */
BELAY_API belay_err belay_entity(belay_ctx *ctx, const char *kind, const void *key, size_t key_size,
                                 belay_ref *ref);

/* A ref to `entity` that carries a request id of 1 or more bytes; use it within ten minutes. Of all
 * messages that reach the entity with that id within `id_life_ms`, in any process, one takes
 * effect. Each gets that one's first reply, and no other. A turn that fails does not use the id up.
 */
BELAY_API belay_err belay_entity_once(belay_ctx *ctx, belay_ref entity, const void *id,
                                      size_t id_size, belay_ref *ref);

/* What a ref stands for, as plain bytes that can be stored and sent. It never changes. */
typedef struct belay_address {
    char kind[BELAY_KIND_MAX + 1];
    char key[BELAY_KEY_MAX + 1]; /* followed by a zero byte */
    uint32_t key_size;
    unsigned char rest[BELAY_ID_MAX + 4]; /* the library's */
} belay_address;

/* The address of any ref. Use it for an entity's own key, with belay_self(), and to keep
 * `msg->sender` for a later turn. */
BELAY_API belay_err belay_address_of(belay_ctx *ctx, belay_ref ref, belay_address *address);

/* The way back, in any process. The kind is empty for an actor that is no entity, and once that
 * actor's process has ended, the ref leads to dead letters. */
BELAY_API belay_err belay_address_ref(belay_ctx *ctx, const belay_address *address, belay_ref *ref);

/* Lets a parked entity go on with its stored mail. An entity is parked by the decision Stop, by
 * `park_after`, by BELAY_POISON, and by its own belay_stop(). Until it is released, asks to it fail
 * with BELAY_ESTOPPED, and other messages are stored. */
BELAY_API belay_err belay_entity_release(belay_ctx *ctx, belay_ref entity);

/* The time of day in milliseconds since 1970, which the deadlines of entities use. In a seeded
 * system it is virtual. */
BELAY_API uint64_t belay_wall_ms(belay_ctx *ctx);

/* == Inside an entity == */
/* These give BELAY_EPLACEMENT anywhere else. */

/* Deletes the entity's state, rows, timers and open requests when the turn commits. Its mail and
 * its stash go on to a fresh entity with the same key. */
BELAY_API belay_err belay_entity_delete(belay_ctx *ctx);

/* A fencing number for outside systems. It rises whenever the entity gets a new owner, so a system
 * that refuses numbers below the highest that it has seen shuts earlier owners out. */
BELAY_API belay_err belay_entity_epoch(belay_ctx *ctx, uint64_t *epoch);

/* A row holds data of varying size beside the state. What it points to is valid until the turn
 * ends, and `value` is aligned to 8 bytes. */
typedef struct belay_row {
    const void *key;
    size_t key_size;
    const void *value;
    size_t value_size;
} belay_row;

/* Copies `value` into the row with this key. */
BELAY_API belay_err belay_row_put(belay_ctx *ctx, const void *key, size_t key_size,
                                  const void *value, size_t value_size);

/* Errors: BELAY_ENOTFOUND. */
BELAY_API belay_err belay_row_get(belay_ctx *ctx, const void *key, size_t key_size, belay_row *row);

/* Deleting a row that is not there does nothing. */
BELAY_API belay_err belay_row_delete(belay_ctx *ctx, const void *key, size_t key_size);

/* Moves `row` on to the first row whose key is above its own, in the order of memcmp(); from a
 * zeroed `row`, to the first of all. Rows may be put and deleted between calls.
 * Errors: BELAY_ENOTFOUND after the last. */
BELAY_API belay_err belay_row_next(belay_ctx *ctx, belay_row *row);

#ifdef __cplusplus
}
#endif

#endif
