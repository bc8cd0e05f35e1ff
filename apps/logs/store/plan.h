/* Works out, from a database's marks, what a batch adds to it. It touches no database. */
#ifndef LOGS_PLAN_H
#define LOGS_PLAN_H

#include "base/map.h"
#include "base/part.h"

/* What became of a batch. */
typedef struct load_result {
    uint64_t stored, rejected, escaped_bytes, skipped_nuls;
    uint64_t refused; /* of those rejected, by the database */
    bool stale;       /* the database knows other marks than the batch's sender did */
    bool gap;         /* a part was left out because what comes before it is missing */
} load_result;

/* Which parts are stored although what comes before them is missing. */
typedef enum gap_policy {
    NO_GAPS,
    GAPS_IN_STREAMS, /* as they cannot be read again */
    ANY_GAPS,        /* a fallback has only ranges of a source */
} gap_policy;

/* Some of a batch, as one transaction. It is counted in items: a part's rows, then its end. */
typedef struct batch_range {
    const belay_buffer *batch;
    size_t from, to;
    gap_policy gaps;
    const char *cause;  /* not NULL: the range's one row is rejected for this */
    bool rereadable;    /* its sender can identify its files again, so it may yield to a conflict */
    bool keeps_shorter; /* a row of `logs` that the rejected one would replace stays there */
} batch_range;

/* A source that the transaction touches. */
typedef struct mark_update {
    mark mark;
    const part *moved_by; /* NULL while the mark is the database's */
} mark_update;

/* A row to insert. */
typedef struct entry {
    const part *part;
    const row *row;
} entry;

/* All zero is empty. Its memory is used again for the next.
 *
 * Two copies of the tool may give a new log two ids, as when it is renamed between their looks. So
 * a source is begun only if it has no conflict: a stored source that may be the same log, and that
 * the sender could not have weighed. Otherwise the result is stale, and the sender looks again. */
typedef struct plan {
    batch_range range;
    bytes updates;
    map update_by_source;
    bytes rows, rejects; /* of `entry` */
    bytes replaced;      /* of `place`: stored rows that longer ones replace */
    bytes conflicts;     /* of `mark` */
    load_result result;

    /* These last from one transaction to the next. Both are sets of ids. */
    map known;   /* the sender has been told of them, or has had them stored */
    map yielded; /* to a conflict, since the sender was last told */
} plan;

/* Starts afresh, with an update at position 0 for each source in the batch. */
void plan_open(belay_ctx *ctx, plan *pl, const batch_range *s);

/* Sets one of those updates to the database's mark. */
void plan_set_stored_mark(plan *pl, const mark *m);

/* Whether the part would begin a source, and so needs its possible conflicts. Ask once the stored
 * marks are set. */
bool plan_begins_source(const plan *pl, const part *p);

/* Notes a stored source that shares a first line, a family or an inode with such a part. */
void plan_add_conflict(belay_ctx *ctx, plan *pl, const mark *m);

/* Fills in the rest, and leaves only the updates that have moved. */
void plan_complete(belay_ctx *ctx, plan *pl);

/* Notes that the sender knows what this source holds. */
void plan_know(belay_ctx *ctx, plan *pl, const mark *m);

place entry_place(const entry *e);

#endif
