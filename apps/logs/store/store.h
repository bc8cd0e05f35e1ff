/* A connection to either kind of database, reduced to what the ledger needs.
 *
 * The database's own error code decides how a call ends:
 *   - it may work later (no connection, no space, a lock): the turn fails with "db.outage";
 *   - it never will (wrong password, not our tables): the turn fails with "db.unusable";
 *   - the rows are at fault: the call returns false, and `refusal` says why. */
#ifndef LOGS_STORE_H
#define LOGS_STORE_H

#include "base/bytes.h"
#include "options.h"

#define SCHEMA_VERSION "1"

/* Rows need no unique key: a row is only ever inserted together with the move of its source's
 * position past it. `at_end` is set on the few rows that were the last of their source when they
 * were stored, and so may be replaced by a longer one; only those are indexed. */
#define SCHEMA(integer, time, json, blob, serial)                                                  \
    "CREATE TABLE logs (file text NOT NULL, position " integer " NOT NULL, time " time ","         \
    " level text, host text, app text, pid " integer ", message text, fields " json ","            \
    " raw text NOT NULL, source " integer ", at_end " integer ");"                                 \
    "CREATE INDEX logs_at_end ON logs (source, position) WHERE at_end IS NOT NULL;"                \
    "CREATE TABLE rejects (file text NOT NULL, position " integer " NOT NULL, raw text NOT NULL,"  \
    " cause text NOT NULL, source " integer ", at_end " integer ");"                               \
    "CREATE INDEX rejects_at_end ON rejects (source, position) WHERE at_end IS NOT NULL;"          \
    "CREATE TABLE sources (id " integer " PRIMARY KEY, position " integer ", last " integer ","    \
    " skipping " integer ", first " integer ", head " integer ", tail " integer ","                \
    " family " integer ", inode " integer ", modified_ns " integer ", since_ns " integer ","       \
    " file text, machine text, machine_id " integer ");"                                           \
    "CREATE TABLE outbox (id " serial ", machine_id " integer ", batch " blob ");"                 \
    "CREATE TABLE logs_schema (version " integer ");"                                              \
    "INSERT INTO logs_schema VALUES (" SCHEMA_VERSION ");"

typedef enum value_type {
    VALUE_NULL,
    VALUE_INTEGER,
    VALUE_TEXT,
    VALUE_JSON,
    VALUE_BLOB,
    VALUE_TIME, /* both as text and as microseconds since 1970 */
} value_type;

typedef struct value {
    value_type type;
    uint32_t size;
    const char *data;
    int64_t integer;
} value;

enum { COLUMNS_MAX = 16 };

typedef struct table {
    const char *name;
    const char *columns;
    int column_count;
} table;

/* Fills in the values of the row numbered `index`. They stay valid until the insert returns. */
typedef void row_source(const void *arg, size_t index, value *values);

/* Gets a row of a result: integers, or bytes as VALUE_BLOB. They are valid during the call. */
typedef void row_sink(belay_ctx *ctx, void *arg, const value *values);

typedef struct store store;

struct store {
    /* Starts a transaction that excludes other writers with the same `lock`. */
    void (*begin)(belay_ctx *ctx, store *s, uint64_t lock);
    /* Runs one statement. `sink` may be NULL. */
    bool (*run)(belay_ctx *ctx, store *s, const char *sql, row_sink *sink, void *arg);
    bool (*insert)(belay_ctx *ctx, store *s, const table *t, size_t count, row_source *source,
                   const void *arg);
    /* Ends the transaction, if the database has not done so. */
    void (*rollback)(belay_ctx *ctx, store *s);
    /* Runs the statements that make the tables. */
    void (*create)(belay_ctx *ctx, store *s);
    const char *find_schema; /* a query that gives a row if the tables exist */

    const char *name;
    char refusal[512];
};

/* Connects, and makes or checks the tables. The connection belongs to the actor's instance. */
store *store_open(belay_ctx *ctx, const options *o, size_t index);

/* Runs a statement that no row can be at fault for. */
void store_run(belay_ctx *ctx, store *s, const char *sql, row_sink *sink, void *arg);

/* Each waits `patience_ms` at most for a database that gives no sign of life. */
store *sqlite_connect(belay_ctx *ctx, const database *db, int patience_ms);
store *postgres_connect(belay_ctx *ctx, const database *db, int patience_ms);

/* Names the server and database of `url`, without the password. False if it is malformed. */
bool postgres_describe(const char *url, char *name, size_t size);

#endif
