/* The store on PostgreSQL, written with binary COPY.
 *
 * The connection is non-blocking, so that every wait has a deadline: a server that hangs is an
 * outage like one that refuses. */
#include "store/store.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <libpq-fe.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

enum { SEND_SIZE = 64 * KIB, INT8_OID = 20 };

#define EPOCH_2000_US INT64_C(946684800000000)

typedef struct postgres_store {
    store base;
    PGconn *connection;
    PGresult *result; /* the latest; kept here so that a failed turn cannot leak it */
    int patience_ms;
    bytes out;
} postgres_store;

/* == Errors == */

static _Noreturn void fail(belay_ctx *ctx, postgres_store *s, const char *kind, const char *text)
{
    /* libpq starts by repeating the address, and adds hints on further lines. */
    const char *cause = strstr(text, "failed: ");
    text = cause && strncmp(text, "connection to server", 20) == 0 ? cause + 8 : text;
    THROW(ctx, kind, "%s: %.*s", s->base.name, (int)strcspn(text, "\n"), text);
}

static void insist(belay_ctx *ctx, postgres_store *s, bool ok)
{
    if (!ok)
        fail(ctx, s, "db.outage", PQerrorMessage(s->connection));
}

static bool is_in_class(const char *sqlstate, const char *classes)
{
    for (; *classes; classes += 3)
        if (strncmp(sqlstate, classes, 2) == 0)
            return true;
    return false;
}

/* Returns only if rows are at fault. */
static void judge(belay_ctx *ctx, postgres_store *s)
{
    const char *sqlstate = PQresultErrorField(s->result, PG_DIAG_SQLSTATE);
    const char *text = PQresultErrorField(s->result, PG_DIAG_MESSAGE_PRIMARY);
    insist(ctx, s, sqlstate && text);
    /* Connection, read-only standby, deadlock, resources, locks, shutdown, I/O, internal. */
    if (is_in_class(sqlstate, "08 25 40 53 55 57 58 XX "))
        fail(ctx, s, "db.outage", text);
    /* Credentials, database, schema, rights and missing tables. */
    if (is_in_class(sqlstate, "28 3D 3F 42 "))
        fail(ctx, s, "db.unusable", text);
    snprintf(s->base.refusal, sizeof s->base.refusal, "%s (SQLSTATE %s)", text, sqlstate);
}

/* == Waiting == */

static void await(belay_ctx *ctx, postgres_store *s, short events)
{
    struct pollfd wish = {.fd = PQsocket(s->connection), .events = events};
    insist(ctx, s, wish.fd >= 0);
    int ready;
    while ((ready = poll(&wish, 1, s->patience_ms)) < 0 && errno == EINTR)
        continue;
    if (ready <= 0)
        THROW(ctx, "db.outage.timeout", "%s: no answer for %d ms", s->base.name, s->patience_ms);
}

static void flush(belay_ctx *ctx, postgres_store *s)
{
    int left;
    while ((left = PQflush(s->connection)) > 0) {
        await(ctx, s, POLLIN | POLLOUT);
        insist(ctx, s, PQconsumeInput(s->connection));
    }
    insist(ctx, s, left == 0);
}

static bool next_result(belay_ctx *ctx, postgres_store *s)
{
    flush(ctx, s);
    while (PQisBusy(s->connection)) {
        await(ctx, s, POLLIN);
        insist(ctx, s, PQconsumeInput(s->connection));
    }
    PQclear(s->result);
    s->result = PQgetResult(s->connection);
    return s->result != NULL;
}

/* == Statements == */

static value field(const PGresult *result, int row, int column)
{
    value v = {VALUE_BLOB, (uint32_t)PQgetlength(result, row, column),
               PQgetvalue(result, row, column), 0};
    uint64_t big_endian;
    if (PQftype(result, column) != INT8_OID || v.size != sizeof big_endian)
        return v;
    memcpy(&big_endian, v.data, sizeof big_endian);
    return (value){.type = VALUE_INTEGER, .integer = (int64_t)be64toh(big_endian)};
}

/* Takes results until the server is idle or wants the data of a COPY. */
static bool collect(belay_ctx *ctx, postgres_store *s, row_sink *sink, void *arg)
{
    bool accepted = true;
    while (next_result(ctx, s) && PQresultStatus(s->result) != PGRES_COPY_IN) {
        if (PQresultStatus(s->result) == PGRES_FATAL_ERROR) {
            judge(ctx, s);
            accepted = false;
        }
        for (int row = 0; sink && row < PQntuples(s->result); row++) {
            value values[COLUMNS_MAX];
            for (int i = 0; i < PQnfields(s->result); i++)
                values[i] = field(s->result, row, i);
            sink(ctx, arg, values);
        }
    }
    return accepted;
}

static bool run(belay_ctx *ctx, store *base, const char *sql, row_sink *sink, void *arg)
{
    postgres_store *s = (postgres_store *)base;
    insist(ctx, s, PQsendQueryParams(s->connection, sql, 0, NULL, NULL, NULL, NULL, 1));
    return collect(ctx, s, sink, arg);
}

/* Runs several statements. */
static void execute(belay_ctx *ctx, postgres_store *s, const char *sql)
{
    insist(ctx, s, PQsendQuery(s->connection, sql));
    if (!collect(ctx, s, NULL, NULL))
        fail(ctx, s, "db.unusable", s->base.refusal);
}

/* The timeouts end the sessions that we, or a copy that died with its host, have given up on. */
static void begin(belay_ctx *ctx, store *base, uint64_t lock)
{
    postgres_store *s = (postgres_store *)base;
    s->out.size = 0;
    bytes_printf(ctx, &s->out,
                 "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = %d;"
                 "SET LOCAL idle_in_transaction_session_timeout = 60000;"
                 "SELECT pg_advisory_xact_lock(%" PRIu64 ")",
                 s->patience_ms, hash_text(lock, "belay-logs"));
    execute(ctx, s, s->out.data);
}

static void rollback(belay_ctx *ctx, store *base)
{
    execute(ctx, (postgres_store *)base, "ROLLBACK");
}

static void execute_all(belay_ctx *ctx, store *base, const char *sql)
{
    execute(ctx, (postgres_store *)base, sql);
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
    insist(ctx, s, PQputCopyData(s->connection, s->out.data, (int)s->out.size) == 1);
    s->out.size = 0;
    flush(ctx, s);
}

static bool insert(belay_ctx *ctx, store *base, const table *t, size_t count, row_source *source,
                   const void *arg)
{
    static const char header[19] = "PGCOPY\n\377\r\n";
    postgres_store *s = (postgres_store *)base;
    s->out.size = 0;
    bytes_printf(ctx, &s->out, "COPY %s (%s) FROM STDIN (FORMAT binary)", t->name, t->columns);
    execute(ctx, s, s->out.data);

    s->out.size = 0;
    bytes_append(ctx, &s->out, header, sizeof header);
    for (size_t i = 0; i < count; i++) {
        value values[COLUMNS_MAX];
        source(arg, i, values);
        put_row(ctx, &s->out, values, t->column_count);
        if (s->out.size >= SEND_SIZE)
            send_rows(ctx, s);
    }
    bytes_append(ctx, &s->out, "\377\377", 2);
    send_rows(ctx, s);
    insist(ctx, s, PQputCopyEnd(s->connection, NULL) == 1);
    return collect(ctx, s, NULL, NULL);
}

/* == Connecting == */

static void disconnect(void *arg)
{
    postgres_store *s = arg;
    PQclear(s->result);
    PQfinish(s->connection);
}

static void ignore_notice(void *arg, const char *text)
{
    (void)arg;
    (void)text;
}

/* libpq gives the SQLSTATE of a failed connection only inside a verbose message. */
static _Noreturn void fail_to_connect(belay_ctx *ctx, postgres_store *s)
{
    const char *text = PQerrorMessage(s->connection);
    bool hopeless = PQconnectionNeedsPassword(s->connection) || strstr(text, " 28P01: ") ||
                    strstr(text, " 28000: ") || strstr(text, " 3D000: ");
    fail(ctx, s, hopeless ? "db.unusable" : "db.outage", text);
}

/* In any other encoding, some line would be refused as a row and as a reject. */
static void check_encoding(belay_ctx *ctx, const postgres_store *s)
{
    const char *name = PQparameterStatus(s->connection, "server_encoding");
    if (name && strcmp(name, "UTF8") != 0 && strcmp(name, "SQL_ASCII") != 0)
        THROW(ctx, "db.unusable", "%s: its encoding is %s; create it with ENCODING 'UTF8'",
              s->base.name, name);
}

store *postgres_connect(belay_ctx *ctx, const database *db, int patience_ms)
{
    postgres_store *s = need(ctx, belay_alloc(ctx, BELAY_INSTANCE, sizeof *s));
    s->base = (store){
        .begin = begin,
        .run = run,
        .insert = insert,
        .rollback = rollback,
        .execute = execute_all,
        .postgres = true,
        .name = db->name,
    };
    s->patience_ms = patience_ms;
    need(ctx, belay_defer(ctx, BELAY_INSTANCE, disconnect, s));

    const char *const keys[] = {"fallback_application_name", "dbname", "client_encoding", NULL};
    const char *const settings[] = {"belay-logs", db->address, "UTF8", NULL};
    s->connection = need(ctx, PQconnectStartParams(keys, settings, 1));
    PQsetErrorVerbosity(s->connection, PQERRORS_VERBOSE);
    PQsetNoticeProcessor(s->connection, ignore_notice, NULL);
    for (PostgresPollingStatusType status = PGRES_POLLING_WRITING; status != PGRES_POLLING_OK;
         status = PQconnectPoll(s->connection)) {
        if (PQstatus(s->connection) == CONNECTION_BAD)
            fail_to_connect(ctx, s);
        await(ctx, s, status == PGRES_POLLING_READING ? POLLIN : POLLOUT);
    }
    PQsetErrorVerbosity(s->connection, PQERRORS_TERSE);
    check_encoding(ctx, s);
    insist(ctx, s, PQsetnonblocking(s->connection, 1) == 0);
    return &s->base;
}

static const char *setting(const PQconninfoOption *settings, const char *key)
{
    for (; settings->keyword; settings++)
        if (strcmp(settings->keyword, key) == 0 && settings->val)
            return settings->val;
    return "";
}

bool postgres_describe(const char *url, char *name, size_t size)
{
    PQconninfoOption *settings = PQconninfoParse(url, NULL);
    if (!settings)
        return false;
    const char *host = setting(settings, "host");
    const char *port = setting(settings, "port");
    const char *dbname = setting(settings, "dbname");
    /* An unescaped @ or / puts the rest of a password into one of these, which errors quote. */
    bool sound = !(*host && strchr(host + 1, '@')) && !port[strspn(port, "0123456789,")] &&
                 !strchr(dbname, '@');
    snprintf(name, size, "postgresql://%s%s%s/%s", host, *port ? ":" : "", port, dbname);
    PQconninfoFree(settings);
    return sound;
}
