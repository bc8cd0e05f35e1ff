/* A connection to either kind of database, reduced to what belay-logs needs.
 *
 * The database's own error code decides how a call ends:
 *   - it may work later (no connection, no space, a lock): the turn fails with "db.outage";
 *   - it never will (wrong password, not our tables): the turn fails with "db.unusable";
 *   - the rows are at fault: the call returns false, and `refusal` says why. */
#ifndef LOGS_STORE_H
#define LOGS_STORE_H

#include "base/bytes.h"
#include "db/error.h"
#include "options.h"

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

enum { COLUMNS_MAX = 32 };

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
    /* Runs one statement, and passes its rows to `sink`, which may be NULL. */
    bool (*run)(belay_ctx *ctx, store *s, const char *sql, row_sink *sink, void *arg);
    /* Inserts `count` rows that `source` supplies, and sets `stored_at` if the table has it. */
    bool (*insert)(belay_ctx *ctx, store *s, const table *t, size_t count, row_source *source,
                   const void *arg);
    /* Ends the transaction, if the database has not done so. */
    void (*rollback)(belay_ctx *ctx, store *s);
    /* Runs statements that are separated by semicolons. Any error fails the turn. */
    void (*execute)(belay_ctx *ctx, store *s, const char *sql);

    bool postgres;
    const char *name;
    const belay__db_error *error; /* the connection's */
    const char *context;          /* if not NULL, what was being done, for failure messages */
    char refusal[512];
};

/* Connects, and creates or migrates the tables. The connection belongs to the actor's instance. */
store *store_open(belay_ctx *ctx, const options *o, size_t index);

/* Runs a statement that does not depend on the rows of a log, so that any error fails the turn. */
void store_run(belay_ctx *ctx, store *s, const char *sql, row_sink *sink, void *arg);

/* As store_run(), for a query that gives one 64-bit integer. Returns 0 if it gives no row. */
int64_t store_integer(belay_ctx *ctx, store *s, const char *sql);

/* == For the two implementations == */

/* Each waits `timeout_ms` at most for a database that gives no sign of life. */
store *sqlite_connect(belay_ctx *ctx, const database *db, int timeout_ms);
store *postgres_connect(belay_ctx *ctx, const database *db, int timeout_ms);

/* Returns true for success, and false with `refusal` set if the rows are at fault. Any other
 * status fails the turn. */
bool store_accepts(belay_ctx *ctx, store *s, belay__db_status status);

/* Fails the turn unless `status` is success. */
void store_require(belay_ctx *ctx, store *s, belay__db_status status);

#endif
