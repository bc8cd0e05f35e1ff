/* Stores batches exactly once, in either kind of database.
 *
 * Each transaction reads the marks of the sources it touches, under a lock, inserts only the rows
 * past them, and moves the marks. So a batch may be offered any number of times, by any number of
 * processes. A part that does not continue what the database has is left out, and the watcher reads
 * again from the database's mark. */
#ifndef LOGS_LOADER_H
#define LOGS_LOADER_H

#include "store/plan.h"
#include "store/store.h"

/* Zero it, and set the first three members. */
typedef struct loader {
    store *store;
    const char *machine;
    uint64_t machine_id;
    bool rereadable; /* set it once batches come straight from the watcher, and go to no outbox */
    bool warned_of_machine;
    plan plan;
    bytes sql;
} loader;

/* Stores what is new in `batch`. A row that the database refuses goes to `rejects`. */
load_result loader_store(belay_ctx *ctx, loader *l, const belay_buffer *batch, gap_policy gaps);

/* Keeps `batch` in the outbox, for the first database. */
void loader_add_to_outbox(belay_ctx *ctx, loader *l, const belay_buffer *batch);

/* Appends this machine's marks to `out`, as SYNCED has them. */
void loader_list_marks(belay_ctx *ctx, loader *l, bytes *out);

#endif
