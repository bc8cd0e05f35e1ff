/* A connection to a SQLite file in write-ahead-log mode, for one thread at a time.
 *
 * Use `handle` with SQLite's own functions to bind, step and read, and pass their result codes to
 * belay__db_sqlite_check(). Never open the file by other means in the same process: closing any
 * descriptor of it drops all of the process's locks. */
#ifndef BELAY_DB_SQLITE_H
#define BELAY_DB_SQLITE_H

#include "db/error.h"

#include <sqlite3.h>
#include <stdbool.h>

/* It must stay at one address while it is open. */
typedef struct belay__db_sqlite {
    sqlite3 *handle;
    belay__db_error error;

    /* Private. */
    sqlite3 *guard; /* reads during each checkpoint; opened for the first one */
    struct belay__db_sqlite_statement *statements;
} belay__db_sqlite;

typedef struct belay__db_sqlite_options {
    /* Creates a missing file, readable by its owner only, and puts the file into write-ahead-log
     * mode. Without it, opening changes nothing. */
    bool create;
    /* Syncs each commit. Without it a power cut may undo the latest commits, each as a whole. */
    bool synced;
    int page_size_bytes; /* of a new file; 0 for SQLite's default */
    int busy_ms;         /* how long to wait for a lock before that is an outage */
} belay__db_sqlite_options;

/* Opens `path`, which is never taken for a URI. Call belay__db_sqlite_close() even if it fails.
 *
 * The connection calls belay__db_sqlite_checkpoint() after a commit that leaves 1,000 pages in the
 * log. To choose the moments yourself, replace that with sqlite3_wal_hook(). Do not use
 * `PRAGMA wal_autocheckpoint` or SQLite's own checkpoint calls, which are not safe. */
belay__db_status belay__db_sqlite_open(belay__db_sqlite *db, const char *path,
                                       const belay__db_sqlite_options *options);

/* Rolls back and closes. First finalize any statements that you prepared on `handle` yourself. It
 * does nothing to a connection that is all zero or closed already. */
void belay__db_sqlite_close(belay__db_sqlite *db);

/* Classifies the result code of the latest call on `handle` or its statements, and records the
 * message of a failure. SQLITE_ROW and SQLITE_DONE count as success. */
belay__db_status belay__db_sqlite_check(belay__db_sqlite *db, int code);

/* Runs statements that are separated by semicolons, and discards their rows. */
belay__db_status belay__db_sqlite_execute(belay__db_sqlite *db, const char *sql);

/* Prepares one statement, which the caller must finalize. One that does not compile, as when its
 * table is missing, gives BELAY__DB_REFUSED. */
belay__db_status belay__db_sqlite_prepare(belay__db_sqlite *db, const char *sql,
                                          sqlite3_stmt **statement);

/* As belay__db_sqlite_prepare(), but the connection owns the statement until it closes, and gives
 * the same one, reset, for the same text. The search is linear, so keep values out of the text. */
belay__db_status belay__db_sqlite_cached(belay__db_sqlite *db, const char *sql,
                                         sqlite3_stmt **statement);

/* Starts a transaction that holds the write lock. It is an outage if the file has been moved or
 * deleted, since what is written then would be lost. */
belay__db_status belay__db_sqlite_begin(belay__db_sqlite *db);

/* Rolls the transaction back, unless SQLite has ended it already. */
belay__db_status belay__db_sqlite_rollback(belay__db_sqlite *db);

/* Copies as much of the log into the file as readers allow, without waiting for them. Call it
 * outside a transaction. Other connections, in any process, may write meanwhile. What it cannot
 * copy stays safe in the log, so a failure may be ignored. */
belay__db_status belay__db_sqlite_checkpoint(belay__db_sqlite *db);

#endif
