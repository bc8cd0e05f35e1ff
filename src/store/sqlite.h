/* The SQLite backend, as its own files see it.
 *
 * A commit is one row of belay_log, so it costs a sequential write however many entities it
 * touches. The memtable holds what the log says, and reads lay it over the tables. Folding writes
 * the memtable to the tables and empties the log, in one transaction. So the store is always the
 * tables with the log on top. The fence's row holds the sequence and the totals as of the latest
 * fold, and the last row of the log overrides them.
 *
 * The owner holds a flock(2) on the file PATH-lock. Others write only to belay_commands. */
#ifndef BELAY_STORE_SQLITE_H
#define BELAY_STORE_SQLITE_H

#include "db/sqlite.h"
#include "store/overlay.h"

/* Statements that exist for each table. */
typedef enum belay__sqlite_verb {
    BELAY__SQLITE_PUT,      /* kind, key, item, shard, due time, value */
    BELAY__SQLITE_DELETE,   /* kind, key, item */
    BELAY__SQLITE_READ,     /* kind, key, first item */
    BELAY__SQLITE_UPCOMING, /* kind, key, due time */
    BELAY__SQLITE_EACH,
    BELAY__SQLITE_VERBS,
} belay__sqlite_verb;

typedef struct belay__sqlite_store {
    belay__backend backend;
    belay__backend_options options;
    belay__db_sqlite db;
    int lock; /* a descriptor, or -1 */
    sqlite3_stmt *statements[BELAY__RELATIONS][BELAY__SQLITE_VERBS];

    belay__memtable log;
    belay__slice unread; /* the latest commit, until `log` has it; that waits for its output */
    size_t log_bytes;
    uint64_t sequence;               /* of the latest commit that the memtable has */
    uint64_t idle_sequence;          /* as it was at the latest idle moment */
    bool is_empty[BELAY__RELATIONS]; /* the table is known to have no row */
    char path[];
} belay__sqlite_store;

/* Makes the schema if there is none and this is the owner, and checks its version. */
belay__db_status belay__sqlite_schema(belay__sqlite_store *self);

/* The statement, with the name bound to its first two parameters if it has any. The name must
 * outlive its use. */
belay__db_status belay__sqlite_statement(belay__sqlite_store *self, belay__relation relation,
                                         belay__sqlite_verb verb, belay__slice name,
                                         sqlite3_stmt **statement);

/* Steps through a statement that yields tuples, and resets it. */
belay__db_status belay__sqlite_visit(belay__sqlite_store *self, belay__relation relation,
                                     sqlite3_stmt *statement, belay__tuple_fn *visit, void *user);

/* Puts or deletes one row of a table. */
belay__db_status belay__sqlite_write(belay__sqlite_store *self, const belay__tuple *tuple);

/* Runs a cached statement that yields no rows, with numbers as its first parameters, and then
 * `blob` unless that is NULL. */
belay__db_status belay__sqlite_run(belay__sqlite_store *self, const char *sql,
                                   const uint64_t *numbers, size_t count, const belay__slice *blob);

/* Reads the first row of a cached statement as numbers, which stay as they are if it has none. */
belay__db_status belay__sqlite_numbers(belay__sqlite_store *self, const char *sql,
                                       uint64_t *numbers, size_t count);

static inline void belay__sqlite_bind(sqlite3_stmt *statement, int index, belay__slice blob)
{
    sqlite3_bind_blob64(statement, index, blob.size ? (const void *)blob.data : "", blob.size,
                        SQLITE_STATIC);
}

static inline belay__slice belay__sqlite_column(sqlite3_stmt *statement, int index)
{
    const void *data = sqlite3_column_blob(statement, index);
    return belay__slice_of(data, (size_t)sqlite3_column_bytes(statement, index));
}

#endif
