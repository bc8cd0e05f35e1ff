/* Memory that an actor's instance owns, and the hash that names content.
 *
 * Nothing here returns an error: running out of memory fails the turn, and whatever was allocated
 * is released with the instance. */
#ifndef LOGS_BYTES_H
#define LOGS_BYTES_H

#include "base/byte_array.h"

#include <belay.h>

/* belay_throw() for code that only ever runs in a callback, where it does not return. */
#define THROW(ctx, ...) (belay_throw(ctx, __VA_ARGS__), __builtin_unreachable())

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))

enum { KIB = 1024, MIB = 1024 * KIB };

/* Fails the turn unless a call of the runtime succeeded. */
void must(belay_ctx *ctx, belay_err err);

/* Fails the turn if the runtime had no memory for `resource`; otherwise returns it. */
void *need(belay_ctx *ctx, void *resource);

/* Replaces the string in `*slot`, which may be NULL, with a copy of `text`. */
void text_set(belay_ctx *ctx, char **slot, const char *text);

/* Makes room for `more` bytes past the end, and returns where they go. `size` stays. */
char *bytes_reserve(belay_ctx *ctx, bytes *b, size_t more);
void bytes_append(belay_ctx *ctx, bytes *b, const void *data, size_t size);

/* Appends text, and a NUL that `size` does not count. */
void bytes_printf(belay_ctx *ctx, bytes *b, const char *format, ...) BELAY_PRINTF(3);

/* Appends `text` as a database can hold it, and a NUL that `size` does not count. */
void bytes_append_storable(belay_ctx *ctx, bytes *b, const char *text);

void bytes_drop_front(bytes *b, size_t size);
void bytes_free(belay_ctx *ctx, bytes *b);

/* 63 bits, so that it fits an SQL integer. Hashes are stored: a change needs a new schema. */
uint64_t hash_bytes(uint64_t seed, const void *data, size_t size);
uint64_t hash_text(uint64_t seed, const char *text);

#endif
