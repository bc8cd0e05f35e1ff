/* The store on PostgreSQL, written with binary COPY. */
#include "db/postgres.h"
#include "store/store.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>

enum { SEND_SIZE = 64 * KIB, FIRST_COPY_ROWS = 16 };

#define EPOCH_2000_US INT64_C(946684800000000)

typedef struct postgres_store {
    store base;
    belay__db_postgres db;
    size_t copy_rows;      /* the most rows that the next COPY may have */
    uint64_t half_copy_ns; /* how long one with half as many took, or 0 */
    bytes out;
} postgres_store;

/* == Statements == */

static value field(const belay__db_postgres *db, int row, int column)
{
    value v = {.type = VALUE_INTEGER};
    if (belay__db_postgres_integer(db, row, column, &v.integer))
        return v;
    return (value){VALUE_BLOB, (uint32_t)PQgetlength(db->result, row, column),
                   PQgetvalue(db->result, row, column), 0};
}

static bool run(belay_ctx *ctx, store *base, const char *sql, row_sink *sink, void *arg)
{
    belay__db_postgres *db = &((postgres_store *)base)->db;
    if (!store_accepts(ctx, base, belay__db_postgres_query(db, sql, NULL, 0)))
        return false;
    for (int row = 0; sink && row < PQntuples(db->result); row++) {
        value values[COLUMNS_MAX];
        for (int i = 0; i < PQnfields(db->result); i++)
            values[i] = field(db, row, i);
        sink(ctx, arg, values);
    }
    return true;
}

static void execute(belay_ctx *ctx, store *base, const char *sql)
{
    store_require(ctx, base, belay__db_postgres_execute(&((postgres_store *)base)->db, sql));
}

/* The timeouts make the server end a session that we have given up on, or whose machine has died,
 * so that it does not hold the lock for ever. */
static void begin(belay_ctx *ctx, store *base, uint64_t lock)
{
    postgres_store *s = (postgres_store *)base;
    s->out.size = 0;
    bytes_printf(ctx, &s->out,
                 "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = %d;"
                 "SET LOCAL idle_in_transaction_session_timeout = 60000;"
                 "SELECT pg_advisory_xact_lock(%" PRIu64 ")",
                 s->db.timeout_ms, hash_text(lock, "belay-logs"));
    execute(ctx, base, s->out.data);
}

static void rollback(belay_ctx *ctx, store *base)
{
    execute(ctx, base, "ROLLBACK");
}

/* == COPY == */

static char *put_size(char *to, uint32_t size)
{
    size = htobe32(size);
    return mempcpy(to, &size, sizeof size);
}

static char *put_integer(char *to, int64_t integer)
{
    uint64_t big_endian = htobe64((uint64_t)integer);
    return mempcpy(put_size(to, sizeof big_endian), &big_endian, sizeof big_endian);
}

static char *put_value(char *to, const value *v)
{
    switch (v->type) {
    case VALUE_INTEGER:
        return put_integer(to, v->integer);
    case VALUE_TIME:
        return put_integer(to, v->integer - EPOCH_2000_US);
    case VALUE_JSON:
        to = put_size(to, v->size + 1);
        *to = 1; /* jsonb's version */
        return mempcpy(to + 1, v->data, v->size);
    case VALUE_TEXT:
    case VALUE_BLOB:
        return mempcpy(put_size(to, v->size), v->data, v->size);
    case VALUE_NULL:
        break;
    }
    return put_size(to, UINT32_MAX);
}

static void put_row(belay_ctx *ctx, bytes *out, const value *values, int count)
{
    size_t size = 2;
    for (int i = 0; i < count; i++)
        size += 12 + (size_t)values[i].size;
    char *to = bytes_reserve(ctx, out, size);
    *to++ = 0;
    *to++ = (char)count;
    for (int i = 0; i < count; i++)
        to = put_value(to, &values[i]);
    out->size = (size_t)(to - out->data);
}

static void send_rows(belay_ctx *ctx, postgres_store *s)
{
    store_require(ctx, &s->base, belay__db_postgres_copy(&s->db, s->out.data, s->out.size));
    s->out.size = 0;
}

/* Inserts the rows numbered `from` up to `to` with one statement. */
static bool copy(belay_ctx *ctx, postgres_store *s, const table *t, size_t from, size_t to,
                 row_source *source, const void *arg)
{
    static const char header[19] = "PGCOPY\n\377\r\n";
    s->out.size = 0;
    bytes_printf(ctx, &s->out, "COPY %s (%s) FROM STDIN (FORMAT binary)", t->name, t->columns);
    execute(ctx, &s->base, s->out.data);

    s->out.size = 0;
    bytes_append(ctx, &s->out, header, sizeof header);
    for (size_t i = from; i < to; i++) {
        value values[COLUMNS_MAX];
        source(arg, i, values);
        put_row(ctx, &s->out, values, t->column_count);
        if (s->out.size >= SEND_SIZE)
            send_rows(ctx, s);
    }
    bytes_append(ctx, &s->out, "\377\377", 2);
    send_rows(ctx, s);
    return store_accepts(ctx, &s->base, belay__db_postgres_copy_end(&s->db));
}

/* Takes the time of a COPY with `copy_rows` rows. That number doubles while a COPY ends well within
 * the timeout, or while its time is mostly a fixed cost such as the network's latency. */
static void adapt_copy_rows(postgres_store *s, uint64_t took_ns)
{
    bool quick = took_ns < (uint64_t)s->db.timeout_ms * 1000000 / 8;
    bool fixed_cost = s->half_copy_ns == 0 || took_ns < s->half_copy_ns + s->half_copy_ns / 4;
    if (quick || fixed_cost) {
        s->copy_rows *= 2;
        s->half_copy_ns = took_ns;
    }
}

/* The server is silent while a COPY runs the user's triggers and updates their indexes. If that
 * outlasted the timeout, the same batch would fail for ever. So the rows are sent in several
 * statements, which start small on each new connection. */
static bool insert(belay_ctx *ctx, store *base, const table *t, size_t count, row_source *source,
                   const void *arg)
{
    postgres_store *s = (postgres_store *)base;
    for (size_t done = 0, rows; done < count; done += rows) {
        rows = LESSER(count - done, s->copy_rows);
        uint64_t began_ns = belay_now_ns(ctx);
        if (!copy(ctx, s, t, done, done + rows, source, arg))
            return false;
        if (rows == s->copy_rows)
            adapt_copy_rows(s, belay_now_ns(ctx) - began_ns);
    }
    return true;
}

/* == Connecting == */

static void disconnect(void *db)
{
    belay__db_postgres_close(db);
}

/* In any other encoding, some line would be refused as a row and as a reject. */
static void check_encoding(belay_ctx *ctx, const postgres_store *s)
{
    const char *name = PQparameterStatus(s->db.handle, "server_encoding");
    if (name && strcmp(name, "UTF8") != 0 && strcmp(name, "SQL_ASCII") != 0)
        THROW(ctx, "db.unusable", "%s: its encoding is %s; create it with ENCODING 'UTF8'",
              s->base.name, name);
}

store *postgres_connect(belay_ctx *ctx, const database *db, int timeout_ms)
{
    postgres_store *s = need(ctx, belay_alloc(ctx, BELAY_INSTANCE, sizeof *s));
    s->base = (store){
        .begin = begin,
        .run = run,
        .insert = insert,
        .rollback = rollback,
        .execute = execute,
        .postgres = true,
        .name = db->name,
        .error = &s->db.error,
    };
    s->copy_rows = FIRST_COPY_ROWS;
    need(ctx, belay_defer(ctx, BELAY_INSTANCE, disconnect, &s->db));
    const belay__db_postgres_options settings = {.application = "belay-logs",
                                                 .timeout_ms = timeout_ms};
    store_require(ctx, &s->base, belay__db_postgres_connect(&s->db, db->address, &settings));
    check_encoding(ctx, s);
    return &s->base;
}
