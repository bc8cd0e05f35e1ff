/* The store on SQLite, in WAL mode so that queries and the writer do not block each other. */
#include "store/checkpointer.h"
#include "store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    ROWS_PER_INSERT = 64, /* running a statement costs as much as several rows do */
    TABLES_MAX = 4,
    BUSY_MS = 1000, /* a lock held for longer is an outage, and the supervisor does the waiting */
};

typedef struct inserts {
    const table *table;
    sqlite3_stmt *one, *many;
} inserts;

typedef struct sqlite_store {
    store base;
    sqlite3 *db;
    inserts inserts[TABLES_MAX];
    checkpoints checkpoints;
    bytes sql;
} sqlite_store;

/* Returns only if rows are at fault. */
static bool judge(belay_ctx *ctx, sqlite_store *s, int code)
{
    const char *text = sqlite3_errmsg(s->db);
    switch (code & 0xff) {
    case SQLITE_CONSTRAINT:
    case SQLITE_MISMATCH:
    case SQLITE_TOOBIG:
    case SQLITE_ERROR: /* from a trigger or an index's expression, as statements are prepared */
        snprintf(s->base.refusal, sizeof s->base.refusal, "%s", text);
        return false;
    case SQLITE_BUSY:
    case SQLITE_CANTOPEN:
    case SQLITE_FULL:
    case SQLITE_IOERR:
    case SQLITE_LOCKED:
    case SQLITE_NOMEM:
    case SQLITE_PROTOCOL:
        THROW(ctx, "db.outage", "%s: %s", s->base.name, text);
    default:
        THROW(ctx, "db.unusable", "%s: %s", s->base.name, text);
    }
}

static void insist(belay_ctx *ctx, sqlite_store *s, int code)
{
    if (code != SQLITE_OK && !judge(ctx, s, code))
        THROW(ctx, "db.unusable", "%s: %s", s->base.name, s->base.refusal);
}

static void execute(belay_ctx *ctx, sqlite_store *s, const char *sql)
{
    insist(ctx, s, sqlite3_exec(s->db, sql, NULL, NULL, NULL));
}

static sqlite3_stmt *prepare(belay_ctx *ctx, sqlite_store *s, const char *sql)
{
    sqlite3_stmt *statement;
    insist(ctx, s, sqlite3_prepare_v2(s->db, sql, -1, &statement, NULL));
    return statement;
}

static void begin(belay_ctx *ctx, store *base, uint64_t lock)
{
    (void)lock; /* SQLite has one writer at a time. */
    sqlite_store *s = (sqlite_store *)base;
    int moved = 0;
    sqlite3_file_control(s->db, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    if (moved)
        THROW(ctx, "db.outage", "%s: the file was moved or deleted", base->name);
    checkpoints_keep_up(ctx, &s->checkpoints, s->db);
    execute(ctx, s, "BEGIN IMMEDIATE");
}

static void rollback(belay_ctx *ctx, store *base)
{
    sqlite_store *s = (sqlite_store *)base;
    if (!sqlite3_get_autocommit(s->db))
        execute(ctx, s, "ROLLBACK");
}

static void execute_all(belay_ctx *ctx, store *base, const char *sql)
{
    execute(ctx, (sqlite_store *)base, sql);
}

static value column(sqlite3_stmt *statement, int i)
{
    if (sqlite3_column_type(statement, i) == SQLITE_INTEGER)
        return (value){.type = VALUE_INTEGER, .integer = sqlite3_column_int64(statement, i)};
    const char *data = sqlite3_column_blob(statement, i);
    return (value){VALUE_BLOB, (uint32_t)sqlite3_column_bytes(statement, i), data ? data : "", 0};
}

static bool run(belay_ctx *ctx, store *base, const char *sql, row_sink *sink, void *arg)
{
    sqlite_store *s = (sqlite_store *)base;
    sqlite3_stmt *statement = prepare(ctx, s, sql); /* If the turn fails, closing finalizes it. */
    int code;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
        value values[COLUMNS_MAX];
        for (int i = 0; i < sqlite3_column_count(statement); i++)
            values[i] = column(statement, i);
        if (sink)
            sink(ctx, arg, values);
    }
    sqlite3_finalize(statement);
    return code == SQLITE_DONE || judge(ctx, s, code);
}

/* OR FAIL spares SQLite a journal for each statement; a refusal rolls everything back anyway. */
static sqlite3_stmt *prepare_insert(belay_ctx *ctx, sqlite_store *s, const table *t, int rows)
{
    s->sql.size = 0;
    bytes_printf(ctx, &s->sql, "INSERT OR FAIL INTO %s (%s) VALUES ", t->name, t->columns);
    for (int i = 0; i < rows; i++) {
        bytes_printf(ctx, &s->sql, "%s(?", i > 0 ? "," : "");
        for (int j = 1; j < t->column_count; j++)
            bytes_printf(ctx, &s->sql, ",?");
        bytes_printf(ctx, &s->sql, ")");
    }
    return prepare(ctx, s, s->sql.data);
}

static const inserts *inserts_for(belay_ctx *ctx, sqlite_store *s, const table *t)
{
    inserts *found = s->inserts;
    while (found->table && found->table != t)
        found++;
    if (!found->table)
        *found =
            (inserts){t, prepare_insert(ctx, s, t, 1), prepare_insert(ctx, s, t, ROWS_PER_INSERT)};
    return found;
}

static int bind_value(sqlite3_stmt *statement, int at, const value *v)
{
    switch (v->type) {
    case VALUE_INTEGER:
        return sqlite3_bind_int64(statement, at, v->integer);
    case VALUE_BLOB:
        return sqlite3_bind_blob(statement, at, v->data, (int)v->size, SQLITE_STATIC);
    case VALUE_TEXT:
    case VALUE_JSON:
    case VALUE_TIME:
        return sqlite3_bind_text(statement, at, v->data, (int)v->size, SQLITE_STATIC);
    case VALUE_NULL:
        break;
    }
    return sqlite3_bind_null(statement, at);
}

static bool insert(belay_ctx *ctx, store *base, const table *t, size_t count, row_source *source,
                   const void *arg)
{
    sqlite_store *s = (sqlite_store *)base;
    const inserts *statements = inserts_for(ctx, s, t);
    for (size_t done = 0; done < count;) {
        int rows = count - done >= ROWS_PER_INSERT ? ROWS_PER_INSERT : 1;
        sqlite3_stmt *statement = rows > 1 ? statements->many : statements->one;
        for (int at = 1; rows > 0; rows--) {
            value values[COLUMNS_MAX];
            source(arg, done++, values);
            for (int i = 0; i < t->column_count; i++)
                insist(ctx, s, bind_value(statement, at++, &values[i]));
        }
        int code = sqlite3_step(statement);
        sqlite3_reset(statement);
        if (code != SQLITE_DONE && !judge(ctx, s, code)) {
            /* No row is at fault if the table has changed so that the statement cannot run. */
            sqlite3_finalize(prepare(ctx, s, sqlite3_sql(statements->one)));
            return false;
        }
    }
    return true;
}

static void close_database(void *db)
{
    for (sqlite3_stmt *statement; (statement = sqlite3_next_stmt(db, NULL));)
        sqlite3_finalize(statement);
    sqlite3_close(db);
}

/* Logs hold secrets, and SQLite would let everybody read a new file. Its other files copy this
 * one's mode. An existing file is not opened here: closing it would drop this process's locks. */
static void create_private(belay_ctx *ctx, const database *db)
{
    if (access(db->address, F_OK) == 0)
        return;
    int fd = open(db->address, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        THROW(ctx, "db.outage", "%s: %s", db->name, strerror(errno));
    close(fd);
}

store *sqlite_connect(belay_ctx *ctx, const database *db, int patience_ms)
{
    sqlite_store *s = need(ctx, belay_alloc(ctx, BELAY_INSTANCE, sizeof *s));
    s->base = (store){
        .begin = begin,
        .run = run,
        .insert = insert,
        .rollback = rollback,
        .execute = execute_all,
        .name = db->name,
    };
    create_private(ctx, db);
    /* "./" keeps a name such as "file:a" from being taken for a URI. */
    bytes_printf(ctx, &s->sql, "%s%s", *db->address == '/' ? "" : "./", db->address);
    int code =
        sqlite3_open_v2(s->sql.data, &s->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    need(ctx, belay_defer(ctx, BELAY_INSTANCE, close_database, need(ctx, s->db)));
    insist(ctx, s, code);
    sqlite3_busy_timeout(s->db, LESSER(patience_ms, BUSY_MS));
    /* A power cut may undo the latest commits, but rows and positions alike. */
    execute(ctx, s,
            "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL");
    checkpoints_attach(&s->checkpoints, s->db);
    return &s->base;
}
