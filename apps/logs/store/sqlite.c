/* The store on SQLite, in WAL mode so that queries and the writer do not block each other. */
#include "store/checkpointer.h"
#include "store/store.h"

#include <stdio.h>
#include <time.h>

enum {
    ROWS_PER_INSERT = 256, /* running a statement costs as much as many rows do */
    BUSY_MS = 1000, /* a lock held for longer is an outage, and the supervisor does the waiting */
    PAGE_SIZE_BYTES = 16 * KIB,
};

typedef struct sqlite_store {
    store base;
    belay__db_sqlite db;
    sqlite3_stmt *running; /* the statement of run(), kept here so a failed turn cannot leak it */
    checkpoints checkpoints;
    char began_at[48]; /* when the transaction began, in the format of the column `time` */
    bytes sql;
} sqlite_store;

static bool accepts(belay_ctx *ctx, sqlite_store *s, int code)
{
    return store_accepts(ctx, &s->base, belay__db_sqlite_check(&s->db, code));
}

/* == Statements == */

static void note_time(sqlite_store *s)
{
    struct timespec now;
    struct tm utc;
    clock_gettime(CLOCK_REALTIME, &now);
    size_t size = strftime(s->began_at, sizeof s->began_at, "%FT%T", gmtime_r(&now.tv_sec, &utc));
    snprintf(s->began_at + size, sizeof s->began_at - size, ".%06ldZ", now.tv_nsec / 1000);
}

static void begin(belay_ctx *ctx, store *base, uint64_t lock)
{
    (void)lock; /* SQLite has one writer at a time. */
    sqlite_store *s = (sqlite_store *)base;
    checkpoints_keep_up(ctx, &s->checkpoints, &s->db);
    store_require(ctx, base, belay__db_sqlite_begin(&s->db));
    note_time(s);
}

static void rollback(belay_ctx *ctx, store *base)
{
    store_require(ctx, base, belay__db_sqlite_rollback(&((sqlite_store *)base)->db));
}

static void execute(belay_ctx *ctx, store *base, const char *sql)
{
    store_require(ctx, base, belay__db_sqlite_execute(&((sqlite_store *)base)->db, sql));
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
    store_require(ctx, base, belay__db_sqlite_prepare(&s->db, sql, &s->running));
    int code;
    while ((code = sqlite3_step(s->running)) == SQLITE_ROW) {
        value values[COLUMNS_MAX];
        for (int i = 0; i < sqlite3_column_count(s->running); i++)
            values[i] = column(s->running, i);
        if (sink)
            sink(ctx, arg, values);
    }
    sqlite3_finalize(s->running);
    s->running = NULL;
    return accepts(ctx, s, code);
}

/* == Inserts == */

/* SQLite cannot add a column whose default is the time, so we fill `stored_at` in. A column of that
 * name that the user made, with a default or an expression, fills itself. */
static bool needs_stored_at(belay_ctx *ctx, sqlite_store *s, const table *t)
{
    s->sql.size = 0;
    bytes_printf(ctx, &s->sql,
                 "SELECT count(*) FROM pragma_table_info('%s')"
                 " WHERE name = 'stored_at' AND dflt_value IS NULL",
                 t->name);
    return store_integer(ctx, &s->base, s->sql.data) > 0;
}

/* With `stored_at`, parameter 1 is the time and the values of the rows follow it. The statement
 * has no conflict clause, as that would override the clauses in the user's triggers. */
static sqlite3_stmt *insert_statement(belay_ctx *ctx, sqlite_store *s, const table *t, int rows,
                                      bool stored_at)
{
    s->sql.size = 0;
    bytes_printf(ctx, &s->sql, "INSERT INTO %s (%s%s) VALUES ", t->name,
                 stored_at ? "stored_at, " : "", t->columns);
    for (int i = 0; i < rows; i++) {
        bytes_printf(ctx, &s->sql, "%s(%s?", i > 0 ? "," : "", stored_at ? "?1," : "");
        for (int j = 1; j < t->column_count; j++)
            bytes_append(ctx, &s->sql, ",?", 2);
        bytes_printf(ctx, &s->sql, ")");
    }
    sqlite3_stmt *statement;
    store_require(ctx, &s->base, belay__db_sqlite_cached(&s->db, s->sql.data, &statement));
    return statement;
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

/* SQLite gives the same code for a value that a trigger fails on and for a table that has changed
 * so that the statement no longer compiles. No row is at fault for the latter. */
static void require_compiles(belay_ctx *ctx, sqlite_store *s, sqlite3_stmt *statement)
{
    sqlite3_stmt *copy;
    store_require(ctx, &s->base, belay__db_sqlite_prepare(&s->db, sqlite3_sql(statement), &copy));
    sqlite3_finalize(copy);
}

static bool insert(belay_ctx *ctx, store *base, const table *t, size_t count, row_source *source,
                   const void *arg)
{
    sqlite_store *s = (sqlite_store *)base;
    bool stored_at = needs_stored_at(ctx, s, t);
    sqlite3_stmt *one = insert_statement(ctx, s, t, 1, stored_at);
    int parameters_max = sqlite3_limit(s->db.handle, SQLITE_LIMIT_VARIABLE_NUMBER, -1);
    int group = LESSER(ROWS_PER_INSERT, (parameters_max - 1) / t->column_count);
    sqlite3_stmt *many =
        count >= (size_t)group ? insert_statement(ctx, s, t, group, stored_at) : NULL;
    for (size_t done = 0; done < count;) {
        int rows = count - done >= (size_t)group ? group : 1;
        sqlite3_stmt *statement = rows > 1 ? many : one;
        int at = 1;
        int code = stored_at ? sqlite3_bind_text(statement, at++, s->began_at, -1, SQLITE_STATIC)
                             : SQLITE_OK;
        for (; rows > 0; rows--) {
            value values[COLUMNS_MAX];
            source(arg, done++, values);
            for (int i = 0; i < t->column_count && code == SQLITE_OK; i++)
                code = bind_value(statement, at++, &values[i]);
        }
        if (code == SQLITE_OK) {
            code = sqlite3_step(statement);
            sqlite3_reset(statement);
        }
        if (!accepts(ctx, s, code)) {
            require_compiles(ctx, s, one);
            return false;
        }
    }
    return true;
}

/* == Connecting == */

static void disconnect(void *arg)
{
    sqlite_store *s = arg;
    sqlite3_finalize(s->running);
    belay__db_sqlite_close(&s->db);
}

store *sqlite_connect(belay_ctx *ctx, const database *db, int timeout_ms)
{
    sqlite_store *s = need(ctx, belay_alloc(ctx, BELAY_INSTANCE, sizeof *s));
    s->base = (store){
        .begin = begin,
        .run = run,
        .insert = insert,
        .rollback = rollback,
        .execute = execute,
        .name = db->name,
        .error = &s->db.error,
    };
    need(ctx, belay_defer(ctx, BELAY_INSTANCE, disconnect, s));
    /* Commits are not synced: a power cut may undo the latest, but rows and positions alike. */
    const belay__db_sqlite_options settings = {
        .create = true,
        .page_size_bytes = PAGE_SIZE_BYTES,
        .busy_ms = LESSER(timeout_ms, BUSY_MS),
    };
    store_require(ctx, &s->base, belay__db_sqlite_open(&s->db, db->address, &settings));
    /* An insert of several rows keeps a journal of its own, which would go to a temporary file. */
    execute(ctx, &s->base, "PRAGMA temp_store = MEMORY");
    checkpoints_attach(&s->checkpoints, &s->db);
    return &s->base;
}
