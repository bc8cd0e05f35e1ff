/* Tells which source a file holds.
 *
 * A file holds a source if the head and the tail of the source's mark are in it. That alone would
 * take two logs for one while both have nothing but the same header, so a source that still lies
 * where it was read passes only to a file that rotation could have made of it. */
#ifndef LOGS_IDENTIFY_H
#define LOGS_IDENTIFY_H

#include "options.h"
#include "read/catalog.h"

/* Sets the open file's encoding and source, which may be a new one. Leaves the source NULL if there
 * is nothing to read: no line yet, a copy of what is stored, or no business of ours. Returns false
 * if that cannot be told until a chunk that is at the processor has been taken. */
bool identify(belay_ctx *ctx, catalog *c, const options *o, file *f);

/* Whether the file is gzip of a source that was read to its end. */
bool is_finished_archive(const file *f, const source *s);

/* Whether a sibling can be passed over unopened, as older than all that was ever read. */
bool predates_us(const file *f);

#endif
