/* What the workloads on entities share. */
#ifndef BENCH_DURABLE_H
#define BENCH_DURABLE_H

#include "harness.h"

enum { DURABLE_VALUE_BYTES = 550 };

/* The path of `name` in a folder under $TMPDIR that is removed at exit. Valid until the next call.
 */
const char *durable_path(const char *name);

/* Starts a PostgreSQL that is stopped at exit, and gives its URL. */
const char *durable_postgres(void);

/* A key below `keys`, from a fixed sequence. */
uint64_t durable_random_key(uint64_t *state, uint64_t keys);

/* Fills a value with bytes that do not compress. */
void durable_fill(unsigned char value[static DURABLE_VALUE_BYTES], uint64_t *state);

/* Spawns the kind of the records, in a system that has a store. */
void durable_spawn_records(bench *b, size_t value_size);

/* Writes to `count` records below `keys`, drawn from `seed`, or in order if that is 0. */
void durable_write(bench *b, uint64_t count, uint64_t keys, uint64_t seed);

/* How many writes the records below `keys` have had. */
uint64_t durable_count_writes(bench *b, uint64_t keys);

/* The peers: a table of `keys` rows, and one synced transaction for each write, for `time_ns`. */
typedef struct durable_plain {
    double rate;    /* on PostgreSQL, of 64 clients */
    double lone_us; /* the median time of one client's commit */
} durable_plain;

durable_plain durable_plain_sqlite(const char *path, uint64_t keys, uint64_t time_ns);
durable_plain durable_plain_postgres(const char *url, uint64_t keys, uint64_t time_ns);

#endif
