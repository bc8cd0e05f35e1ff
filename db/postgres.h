/* A connection to PostgreSQL on which every wait has a deadline, for one thread at a time.
 *
 * It keeps no session state, so it works through PgBouncer in transaction mode. After
 * BELAY__DB_OUTAGE, BELAY__DB_TIMEOUT or BELAY__DB_REFUSED, close it. */
#ifndef BELAY_DB_POSTGRES_H
#define BELAY_DB_POSTGRES_H

#include "db/error.h"

#include <libpq-fe.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct belay__db_postgres {
    PGconn *handle;
    /* The last result of the latest call, with its rows or its SQLSTATE. The connection owns it
     * until the next call. */
    PGresult *result;
    /* How long the server may stay silent during a call. The caller may change it at any time. */
    int timeout_ms;
    belay__db_error error;
} belay__db_postgres;

typedef struct belay__db_postgres_options {
    const char *application; /* the name that the server shows, unless the URL gives one */
    int timeout_ms;          /* above zero */
    bool allow_read_only;    /* accepts a standby too */
} belay__db_postgres_options;

/* Connects to the first of the URL's hosts that answers and can be written to, with UTF-8 as the
 * client's encoding. Each address of each host gets `timeout_ms`, or the URL's `connect_timeout`
 * if that is shorter. Looking up a name takes as long as the resolver does.
 *
 * If no host will do, the result is BELAY__DB_REFUSED if any of them refused the login, and
 * otherwise the last one's failure. A read-only server is an outage. The URL should have passed
 * belay__db_address_parse(). Call belay__db_postgres_close() even if this fails. */
belay__db_status belay__db_postgres_connect(belay__db_postgres *db, const char *url,
                                            const belay__db_postgres_options *options);

/* It does nothing to a connection that is all zero or closed already. */
void belay__db_postgres_close(belay__db_postgres *db);

/* Runs statements that are separated by semicolons. Rows come as text. If the last statement is a
 * COPY FROM STDIN, go on with belay__db_postgres_copy(). */
belay__db_status belay__db_postgres_execute(belay__db_postgres *db, const char *sql);

/* A parameter in the binary format of its type. `data` is NULL for SQL's NULL. */
typedef struct belay__db_postgres_parameter {
    const void *data;
    size_t size;
} belay__db_postgres_parameter;

enum { BELAY__DB_POSTGRES_PARAMETERS_MAX = 32 };

/* Runs one statement, whose text fixes the types of its parameters, as in $1::bigint. Rows come in
 * the binary format. */
belay__db_status belay__db_postgres_query(belay__db_postgres *db, const char *sql,
                                          const belay__db_postgres_parameter *parameters,
                                          size_t count);

/* Reads a smallint, integer or bigint from the result of belay__db_postgres_query(). Returns
 * false, and leaves `integer` alone, for NULL or any other type. */
bool belay__db_postgres_integer(const belay__db_postgres *db, int row, int column,
                                int64_t *integer);

/* Sends some of the data of a COPY, less than 2 GiB at a time. */
belay__db_status belay__db_postgres_copy(belay__db_postgres *db, const void *data, size_t size);

/* Ends the COPY. Only now does the server say whether it accepts the rows. */
belay__db_status belay__db_postgres_copy_end(belay__db_postgres *db);

/* Waits for `timeout_ms` at most until the socket has one of the `events` of poll(2). This is for
 * callers that drive `handle` themselves. */
belay__db_status belay__db_postgres_wait(belay__db_postgres *db, short events);

#endif
