/* Statements on an open connection. The socket is non-blocking, so a server that hangs is noticed
 * like one that has gone. */
#include "db/postgres.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <time.h>

enum { INT8_OID = 20, INT2_OID = 21, INT4_OID = 23 };

/* == Errors == */

/* The first entry that an SQLSTATE starts with decides. All others are the fault of the data. */
static const struct {
    const char *prefix;
    belay__db_status status;
} sqlstates[] = {
    {"08", BELAY__DB_OUTAGE},     /* the connection */
    {"25", BELAY__DB_OUTAGE},     /* a read-only server, or a transaction that timed out */
    {"28", BELAY__DB_REFUSED},    /* credentials */
    {"3D", BELAY__DB_REFUSED},    /* no such database */
    {"3F", BELAY__DB_REFUSED},    /* no such schema */
    {"40", BELAY__DB_OUTAGE},     /* a deadlock or a serialization failure */
    {"42", BELAY__DB_REFUSED},    /* rights, and missing tables or columns */
    {"53", BELAY__DB_OUTAGE},     /* disk space, memory or connections */
    {"55000", BELAY__DB_REFUSED}, /* such as a published table without a replica identity */
    {"55", BELAY__DB_OUTAGE},     /* a lock */
    {"57", BELAY__DB_OUTAGE},     /* a shutdown, or a statement that was cancelled */
    {"58", BELAY__DB_OUTAGE},     /* input or output on the server */
    {"XX", BELAY__DB_OUTAGE},     /* an internal error */
};

/* Turns the success of a libpq call into a status. */
static belay__db_status check(belay__db_postgres *db, bool ok)
{
    return ok ? BELAY__DB_OK
              : belay__db_fail(&db->error, BELAY__DB_OUTAGE, "%s", PQerrorMessage(db->handle));
}

static belay__db_status check_result(belay__db_postgres *db)
{
    if (PQresultStatus(db->result) != PGRES_FATAL_ERROR)
        return BELAY__DB_OK;
    const char *sqlstate = PQresultErrorField(db->result, PG_DIAG_SQLSTATE);
    const char *text = PQresultErrorField(db->result, PG_DIAG_MESSAGE_PRIMARY);
    if (!sqlstate || !text)
        return check(db, false);
    for (size_t i = 0; i < sizeof sqlstates / sizeof *sqlstates; i++)
        if (strncmp(sqlstate, sqlstates[i].prefix, strlen(sqlstates[i].prefix)) == 0)
            return belay__db_fail(&db->error, sqlstates[i].status, "%s", text);
    return belay__db_fail(&db->error, BELAY__DB_BAD_DATA, "%.*s (SQLSTATE %s)",
                          (int)strcspn(text, "\n"), text, sqlstate);
}

/* == Waiting == */

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

belay__db_status belay__db_postgres_wait(belay__db_postgres *db, short events)
{
    struct pollfd socket = {.fd = PQsocket(db->handle), .events = events};
    if (socket.fd < 0)
        return check(db, false);
    int64_t deadline_ms = now_ms() + db->timeout_ms;
    for (int64_t left_ms = db->timeout_ms;; left_ms = deadline_ms - now_ms()) {
        int ready = poll(&socket, 1, left_ms > 0 ? (int)left_ms : 0);
        if (ready > 0)
            return BELAY__DB_OK;
        if (ready == 0)
            break;
        if (errno != EINTR)
            return belay__db_fail(&db->error, BELAY__DB_OUTAGE, "%s", strerror(errno));
    }
    return belay__db_fail(&db->error, BELAY__DB_TIMEOUT, "no answer for %d ms", db->timeout_ms);
}

static belay__db_status wait_and_read(belay__db_postgres *db, short events)
{
    belay__db_status status = belay__db_postgres_wait(db, events);
    return status ? status : check(db, PQconsumeInput(db->handle));
}

static belay__db_status flush(belay__db_postgres *db)
{
    int left;
    while ((left = PQflush(db->handle)) > 0) {
        belay__db_status status = wait_and_read(db, POLLIN | POLLOUT);
        if (status != BELAY__DB_OK)
            return status;
    }
    return check(db, left == 0);
}

/* Takes results until the server is idle or wants the data of a COPY. `sent` is the outcome of the
 * libpq call that sent the request. */
static belay__db_status finish(belay__db_postgres *db, bool sent)
{
    belay__db_status status = sent ? flush(db) : check(db, false);
    belay__db_status outcome = BELAY__DB_OK;
    while (status == BELAY__DB_OK) {
        if (PQisBusy(db->handle)) {
            status = wait_and_read(db, POLLIN);
            continue;
        }
        PGresult *next = PQgetResult(db->handle);
        if (!next)
            return outcome;
        PQclear(db->result);
        db->result = next;
        if (PQresultStatus(next) == PGRES_COPY_IN)
            return outcome;
        belay__db_status verdict = check_result(db);
        if (verdict == BELAY__DB_BAD_DATA)
            outcome = verdict; /* The connection stays in use, so the rest must be read. */
        else
            status = verdict;
    }
    return status;
}

/* == Statements == */

belay__db_status belay__db_postgres_execute(belay__db_postgres *db, const char *sql)
{
    return finish(db, PQsendQuery(db->handle, sql));
}

belay__db_status belay__db_postgres_query(belay__db_postgres *db, const char *sql,
                                          const belay__db_postgres_parameter *parameters,
                                          size_t count)
{
    enum { BINARY = 1, MAX = BELAY__DB_POSTGRES_PARAMETERS_MAX };
    const char *values[MAX] = {0};
    int sizes[MAX] = {0}, formats[MAX] = {0};
    if (count > MAX)
        return belay__db_fail(&db->error, BELAY__DB_REFUSED, "too many parameters");
    for (size_t i = 0; i < count; i++) {
        if (parameters[i].size > INT_MAX)
            return belay__db_fail(&db->error, BELAY__DB_BAD_DATA, "a value is too large");
        values[i] = parameters[i].data;
        sizes[i] = (int)parameters[i].size;
        formats[i] = BINARY;
    }
    return finish(
        db, PQsendQueryParams(db->handle, sql, (int)count, NULL, values, sizes, formats, BINARY));
}

bool belay__db_postgres_integer(const belay__db_postgres *db, int row, int column, int64_t *integer)
{
    Oid type = PQftype(db->result, column);
    int size = PQgetlength(db->result, row, column);
    if ((type != INT8_OID && type != INT4_OID && type != INT2_OID) || size == 0)
        return false;
    const unsigned char *big_endian = (const unsigned char *)PQgetvalue(db->result, row, column);
    uint64_t bits = big_endian[0] & 0x80 ? UINT64_MAX : 0;
    for (int i = 0; i < size; i++)
        bits = bits << 8 | big_endian[i];
    *integer = (int64_t)bits;
    return true;
}

belay__db_status belay__db_postgres_copy(belay__db_postgres *db, const void *data, size_t size)
{
    return PQputCopyData(db->handle, data, (int)size) == 1 ? flush(db) : check(db, false);
}

belay__db_status belay__db_postgres_copy_end(belay__db_postgres *db)
{
    return finish(db, PQputCopyEnd(db->handle, NULL) == 1);
}

void belay__db_postgres_close(belay__db_postgres *db)
{
    PQclear(db->result);
    PQfinish(db->handle);
    db->result = NULL;
    db->handle = NULL;
}
