#include "db/sqlite.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    OPEN_FLAGS = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
    CHECKPOINT_PAGES = 1000,
};

/* An entry in a connection's list of cached statements. */
typedef struct belay__db_sqlite_statement {
    struct belay__db_sqlite_statement *next;
    sqlite3_stmt *statement;
    char sql[];
} cached;

/* == Errors == */

static belay__db_status classify(int code)
{
    switch (code & 0xff) {
    case SQLITE_OK:
    case SQLITE_ROW:
    case SQLITE_DONE:
        return BELAY__DB_OK;
    case SQLITE_CONSTRAINT:
    case SQLITE_MISMATCH:
    case SQLITE_TOOBIG:
    case SQLITE_ERROR: /* A function in a trigger or an index failed on a value. */
        return BELAY__DB_BAD_DATA;
    case SQLITE_BUSY:
    case SQLITE_CANTOPEN:
    case SQLITE_FULL:
    case SQLITE_IOERR:
    case SQLITE_LOCKED:
    case SQLITE_NOMEM:
    case SQLITE_PROTOCOL:
        return BELAY__DB_OUTAGE;
    default:
        return BELAY__DB_REFUSED;
    }
}

static belay__db_status check(belay__db_sqlite *db, sqlite3 *handle, int code)
{
    belay__db_status status = classify(code);
    return status ? belay__db_fail(&db->error, status, "%s", sqlite3_errmsg(handle)) : status;
}

belay__db_status belay__db_sqlite_check(belay__db_sqlite *db, int code)
{
    return check(db, db->handle, code);
}

static belay__db_status out_of_memory(belay__db_sqlite *db)
{
    return belay__db_fail(&db->error, BELAY__DB_OUTAGE, "out of memory");
}

static belay__db_status check_not_moved(belay__db_sqlite *db)
{
    int moved = 0;
    sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    return moved ? belay__db_fail(&db->error, BELAY__DB_OUTAGE, "the file was moved or deleted")
                 : BELAY__DB_OK;
}

/* == Statements == */

belay__db_status belay__db_sqlite_execute(belay__db_sqlite *db, const char *sql)
{
    return belay__db_sqlite_check(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL));
}

belay__db_status belay__db_sqlite_prepare(belay__db_sqlite *db, const char *sql,
                                          sqlite3_stmt **statement)
{
    belay__db_status status =
        belay__db_sqlite_check(db, sqlite3_prepare_v2(db->handle, sql, -1, statement, NULL));
    return status == BELAY__DB_BAD_DATA ? BELAY__DB_REFUSED : status;
}

belay__db_status belay__db_sqlite_cached(belay__db_sqlite *db, const char *sql,
                                         sqlite3_stmt **statement)
{
    for (const cached *c = db->statements; c; c = c->next) {
        if (strcmp(c->sql, sql) == 0) {
            *statement = c->statement;
            sqlite3_reset(*statement);
            return BELAY__DB_OK;
        }
    }
    size_t size = strlen(sql) + 1;
    cached *added = malloc(sizeof *added + size);
    if (!added)
        return out_of_memory(db);
    belay__db_status status = belay__db_sqlite_prepare(db, sql, statement);
    if (status != BELAY__DB_OK) {
        free(added);
        return status;
    }
    added->next = db->statements;
    added->statement = *statement;
    memcpy(added->sql, sql, size);
    db->statements = added;
    return BELAY__DB_OK;
}

belay__db_status belay__db_sqlite_begin(belay__db_sqlite *db)
{
    belay__db_status status = check_not_moved(db);
    sqlite3_stmt *begin = NULL;
    if (status == BELAY__DB_OK)
        status = belay__db_sqlite_cached(db, "BEGIN IMMEDIATE", &begin);
    if (status == BELAY__DB_OK)
        status = belay__db_sqlite_check(db, sqlite3_step(begin));
    sqlite3_reset(begin);
    return status;
}

belay__db_status belay__db_sqlite_rollback(belay__db_sqlite *db)
{
    return sqlite3_get_autocommit(db->handle) ? BELAY__DB_OK
                                              : belay__db_sqlite_execute(db, "ROLLBACK");
}

/* == Checkpoints == */

static belay__db_status open_guard(belay__db_sqlite *db)
{
    const char *path = sqlite3_db_filename(db->handle, "main");
    int code = sqlite3_open_v2(path, &db->guard, OPEN_FLAGS, NULL);
    belay__db_status status = check(db, db->guard, code);
    if (status == BELAY__DB_OK)
        status = check_not_moved(db); /* The path must still lead to the same file. */
    if (status != BELAY__DB_OK) {
        sqlite3_close(db->guard);
        db->guard = NULL;
    }
    return status;
}

/* Before SQLite 3.51.3, a checkpoint does not notice if a writer restarts the log just after the
 * checkpoint has read the log's header. It then marks new pages as copied, and they are lost.
 *
 * A read transaction on another connection rules that out, whoever the writer is. If part of the
 * log is still to be copied, the reader holds a lock that a restart needs. If all of it is copied,
 * the reader holds the lock that copying needs, and the checkpoint does nothing. */
belay__db_status belay__db_sqlite_checkpoint(belay__db_sqlite *db)
{
    belay__db_status status = db->guard ? BELAY__DB_OK : open_guard(db);
    if (status != BELAY__DB_OK)
        return status;
    status = check(db, db->guard,
                   sqlite3_exec(db->guard, "BEGIN; PRAGMA schema_version", NULL, NULL, NULL));
    if (status == BELAY__DB_OK)
        status = belay__db_sqlite_execute(db, "PRAGMA wal_checkpoint(PASSIVE)");
    sqlite3_exec(db->guard, "ROLLBACK", NULL, NULL, NULL);
    return status;
}

static int after_commit(void *db, sqlite3 *handle, const char *schema, int log_pages)
{
    (void)handle;
    (void)schema;
    if (log_pages >= CHECKPOINT_PAGES)
        belay__db_sqlite_checkpoint(db);
    return SQLITE_OK;
}

/* == Opening and closing == */

/* SQLite would let everybody read a new file. The log and the index copy this file's mode. An
 * existing file is not opened here, since closing it would drop this process's locks on it. */
static belay__db_status create_private(belay__db_sqlite *db, const char *path)
{
    struct stat existing;
    if (stat(path, &existing) == 0)
        return BELAY__DB_OK;
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return belay__db_fail(&db->error, BELAY__DB_OUTAGE, "%s", strerror(errno));
    close(fd);
    return BELAY__DB_OK;
}

static belay__db_status configure(belay__db_sqlite *db, const belay__db_sqlite_options *options)
{
    sqlite3_busy_timeout(db->handle, options->busy_ms);
    sqlite3_wal_hook(db->handle, after_commit, db);
    char sql[128];
    snprintf(sql, sizeof sql, "PRAGMA page_size = %d; %s PRAGMA synchronous = %s",
             options->page_size_bytes, options->create ? "PRAGMA journal_mode = WAL;" : "",
             options->synced ? "FULL" : "NORMAL");
    belay__db_status status = belay__db_sqlite_execute(db, sql);
    return status == BELAY__DB_BAD_DATA ? BELAY__DB_REFUSED : status;
}

belay__db_status belay__db_sqlite_open(belay__db_sqlite *db, const char *path,
                                       const belay__db_sqlite_options *options)
{
    *db = (belay__db_sqlite){0};
    belay__db_status status = options->create ? create_private(db, path) : BELAY__DB_OK;
    if (status != BELAY__DB_OK)
        return status;
    /* "./" keeps a name such as "file:a" from being taken for a URI. */
    char *plain_path = sqlite3_mprintf("%s%s", *path == '/' ? "" : "./", path);
    if (!plain_path)
        return out_of_memory(db);
    int code = sqlite3_open_v2(plain_path, &db->handle, OPEN_FLAGS, NULL);
    sqlite3_free(plain_path);
    status = belay__db_sqlite_check(db, code);
    return status ? status : configure(db, options);
}

/* sqlite3_next_stmt() is no way to find our statements: it also returns those of extensions such
 * as FTS5, which finalize their own. */
void belay__db_sqlite_close(belay__db_sqlite *db)
{
    for (cached *c = db->statements, *next; c; c = next) {
        next = c->next;
        sqlite3_finalize(c->statement);
        free(c);
    }
    sqlite3_close(db->guard);
    sqlite3_close(db->handle);
    *db = (belay__db_sqlite){.error = db->error};
}
