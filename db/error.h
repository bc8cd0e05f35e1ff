/* How a call on a database ends. The kinds of failure differ in what the caller should do next. */
#ifndef BELAY_DB_ERROR_H
#define BELAY_DB_ERROR_H

typedef enum belay__db_status {
    BELAY__DB_OK,
    /* It may work later: no connection, no space, a lock, a shutdown, a standby. Close the
     * connection and try again on a new one. A commit that ends so may have taken effect. */
    BELAY__DB_OUTAGE,
    /* An outage in which the server did not answer in time. */
    BELAY__DB_TIMEOUT,
    /* It cannot work until a person acts: a password, a right, a missing table, a damaged file. */
    BELAY__DB_REFUSED,
    /* A constraint, a trigger or a limit rejected the values. Roll back, and the connection can be
     * used again. */
    BELAY__DB_BAD_DATA,
} belay__db_status;

/* The cause of a connection's latest failure, on one line. It never holds a password. */
typedef struct belay__db_error {
    char text[512];
} belay__db_error;

/* Sets the text to the first line of the formatted message, and returns `status`. */
__attribute__((format(printf, 3, 4))) belay__db_status
belay__db_fail(belay__db_error *error, belay__db_status status, const char *format, ...);

#endif
