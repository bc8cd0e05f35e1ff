/* Works out, from a database's marks, what a batch adds to it. It touches no database. */
#ifndef LOGS_PLAN_H
#define LOGS_PLAN_H

#include "base/map.h"
#include "base/part.h"

/* What became of a batch. */
typedef struct receipt {
    uint64_t stored, rejected, escaped_bytes, skipped_nuls;
    uint64_t refused; /* of those rejected, by the database */
    bool stale;       /* the database knows other marks than the batch's sender did */
    bool gap;         /* a part was left out because what comes before it is missing */
} receipt;

/* Which parts are stored although what comes before them is missing. */
typedef enum leniency {
    NO_GAPS,
    GAPS_IN_STREAMS, /* as they cannot be read again */
    ANY_GAPS,        /* a fallback has only stretches of a source */
} leniency;

/* Some of a batch, as one transaction. It is counted in items: a part's rows, then its end. */
typedef struct stretch {
    const belay_buffer *batch;
    size_t from, to;
    leniency leniency;
    const char *cause; /* not NULL: the stretch's one row is rejected for this */
} stretch;

/* A source that the transaction touches. */
typedef struct account {
    mark mark;
    const part *moved_by; /* NULL while the mark is the database's */
} account;

/* A row to insert. */
typedef struct entry {
    const part *part;
    const row *row;
} entry;

/* All zero is empty. Its memory is used again for the next. */
typedef struct plan {
    stretch stretch;
    bytes accounts;
    map account_by_source;
    bytes rows, rejects; /* of `entry` */
    bytes outgrown;      /* of `place`: stored rows that longer ones replace */
    receipt receipt;
} plan;

/* Starts afresh, with an account at position 0 for each source in the batch. */
void plan_open(belay_ctx *ctx, plan *pl, const stretch *s);

/* Sets one of those accounts to the database's mark. */
void plan_credit(plan *pl, const mark *m);

/* Fills in the rest, and leaves only the accounts that have moved. */
void plan_complete(belay_ctx *ctx, plan *pl);

place entry_place(const entry *e);

#endif
