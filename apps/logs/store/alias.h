/* Matches the sources in an outbox with those that the first database has.
 *
 * A run that began while that database was down did not know its marks. It may have given a stored
 * log another id, as when the file had been renamed, or a stored id to another log. So the outbox
 * is read twice: once to compare its parts with the stored marks, and once to deliver them under
 * the ids that this gives. */
#ifndef LOGS_ALIAS_H
#define LOGS_ALIAS_H

#include "base/map.h"
#include "base/part.h"

/* All zero is empty. */
typedef struct aliases {
    bytes stored; /* of `stored_source` */
    map stored_by_id, stored_by_inode, stored_by_first_line;
    map latest_by_family; /* the stored source that was live last */
    map offered_by_id;
    struct offered_source *first_offered, *last_offered;
    bytes batch;
} aliases;

/* Starts afresh with the database's marks, as a SYNCED lists them. */
void aliases_open(belay_ctx *ctx, aliases *a, const bytes *marks);

/* Takes each batch of the outbox, in order. */
void aliases_observe(belay_ctx *ctx, aliases *a, const belay_buffer *batch);

/* Chooses the ids, and warns of each source that may be stored twice. */
void aliases_resolve(belay_ctx *ctx, aliases *a);

/* Returns a copy of the batch with those ids in it, which is valid until the next call. */
belay_buffer aliases_apply(belay_ctx *ctx, aliases *a, const belay_buffer *batch);

void aliases_free(belay_ctx *ctx, aliases *a);

#endif
