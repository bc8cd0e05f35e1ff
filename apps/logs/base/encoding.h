/* Which encoding a file is in, and where its lines end. Lines are found in the file's own bytes,
 * before decoding, so that positions are true offsets. */
#ifndef LOGS_ENCODING_H
#define LOGS_ENCODING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct encoding {
    char name[56];   /* for iconv; empty for UTF-8, which needs no decoding */
    char newline[4]; /* its first `width` bytes */
    uint32_t width;  /* of a code unit: 1, 2 or 4 */
} encoding;

/* The encoding that iconv knows as `name`; NULL means UTF-8. False if there is none. */
bool encoding_named(const char *name, encoding *found);

/* The encoding that a byte-order mark at `head` names, or else `otherwise`. */
const encoding *encoding_of(const char *head, size_t size, const encoding *otherwise);

/* Just past the first newline in [at, end), or NULL. `at` is the start of a code unit. */
const char *encoding_line_end(const encoding *e, const char *at, const char *end);

#endif
