/* Stores batches exactly once, in either kind of database.
 *
 * Each transaction reads the marks of the sources it touches, under a lock, inserts only the rows
 * past them, and moves the marks. So a batch may be offered any number of times, by any number of
 * processes. A part that does not continue what the database has is left out, and the watcher reads
 * again from the database's mark. */
#ifndef LOGS_LEDGER_H
#define LOGS_LEDGER_H

#include "base/map.h"
#include "base/part.h"
#include "store/store.h"

/* What became of a batch. */
typedef struct receipt {
    uint64_t stored, rejected, escaped_bytes, skipped_nuls;
    uint64_t refused; /* of those rejected, by the database */
    bool stale;       /* the database knows other marks than the batch's sender did */
    bool gap;         /* a part was left out because what comes before it is missing */
} receipt;

/* Zero it, and set the first four members. */
typedef struct ledger {
    store *store;
    const char *machine;
    uint64_t machine_id;
    bool fallback; /* it stands in for the first database, so it has only stretches of a source */

    /* One transaction's plan. */
    bytes accounts;
    map account_by_source;
    bytes rows, rejects; /* of `entry` */
    bytes outgrown;      /* of `place`: stored rows that longer ones replace */
    bytes sql;
} ledger;

/* Stores what is new in `batch`, and adds each commit to `sum`. A row that the database refuses
 * goes to `rejects`. */
void ledger_store(belay_ctx *ctx, ledger *l, const belay_buffer *batch, receipt *sum);

/* Keeps `batch` in the outbox, for the first database. */
void ledger_keep(belay_ctx *ctx, ledger *l, const belay_buffer *batch);

/* Appends this machine's marks to `out`, as SYNCED has them. */
void ledger_list_marks(belay_ctx *ctx, ledger *l, bytes *out);

#endif
