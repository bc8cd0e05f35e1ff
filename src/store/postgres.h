/* The PostgreSQL backend, as its own files see it.
 *
 * Tuples are written in place. A commit is one call of the function belay_commit, which locks the
 * fence first, so a takeover waits for it, and a frozen process never holds the lock. Functions
 * keep their plans without any session state that the client depends on, so this works through
 * PgBouncer in transaction mode. */
#ifndef BELAY_STORE_POSTGRES_H
#define BELAY_STORE_POSTGRES_H

#include "db/postgres.h"
#include "store/backend.h"

/* The bit of belay_commit's `parts` that says that it has such tuples. belay_read uses the bits for
 * puts, to say which tables it reads. */
static inline uint64_t belay__postgres_part(belay__relation relation, bool is_deleted)
{
    return UINT64_C(1) << (2 * relation + is_deleted);
}

/* Makes the schema if there is none and `may_create`, and checks its version. */
belay__db_status belay__postgres_schema(belay__db_postgres *db, bool may_create);

/* The statements that make a cluster's part of it, up to a NULL. */
extern const char *const belay__postgres_cluster_schema[];

/* For leases.c: a statement on the backend's connection, and its result. NULL reads as zero. */
belay__db_status belay__postgres_query(belay__backend *backend, const char *sql,
                                       const belay__db_postgres_parameter *parameters,
                                       size_t count);
int belay__postgres_rows(const belay__backend *backend);
uint64_t belay__postgres_number(const belay__backend *backend, int row, int column);
belay__slice belay__postgres_bytes(const belay__backend *backend, int row, int column);

/* Visits a result of kind, key, item, due time and value. */
void belay__postgres_visit(const belay__backend *backend, belay__relation relation,
                           belay__tuple_fn *visit, void *user);

/* Waits until a single process that had the store is known to be gone, and gives its epoch; or
 * UINT64_MAX if it is alive. */
belay__db_status belay__postgres_await_vacancy(belay__backend *backend, uint64_t *epoch);

/* An array in PostgreSQL's binary format, being built. Zero has no elements. */
typedef struct belay__postgres_array {
    belay__builder bytes;
    uint32_t count;
    bool is_out_of_memory;
} belay__postgres_array;

typedef enum belay__postgres_type {
    BELAY__POSTGRES_BYTEA = 17,
    BELAY__POSTGRES_BIGINT = 20,
    BELAY__POSTGRES_TEXT = 25,
} belay__postgres_type;

void belay__postgres_array_add(belay__postgres_array *array, belay__slice element);
void belay__postgres_array_add_number(belay__postgres_array *array, uint64_t number);

/* Gives the array as a parameter, which is valid until the next element is added, and starts it
 * afresh. Its data is NULL if memory ran out. */
belay__db_postgres_parameter belay__postgres_array_end(belay__postgres_array *array,
                                                       belay__postgres_type type);

#endif
