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
    const char *cause;  /* not NULL: the stretch's one row is rejected for this */
    bool rereadable;    /* its sender can identify its files again, so it may yield to a rival */
    bool keeps_shorter; /* a row of `logs` that the rejected one would replace stays there */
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

/* All zero is empty. Its memory is used again for the next.
 *
 * Two copies of the tool may give a new log two ids, as when it is renamed between their looks. So
 * a source is begun only if it has no rival: a stored source that may be the same log, and that the
 * sender could not have weighed. Otherwise the receipt is stale, and the sender looks again. */
typedef struct plan {
    stretch stretch;
    bytes accounts;
    map account_by_source;
    bytes rows, rejects; /* of `entry` */
    bytes outgrown;      /* of `place`: stored rows that longer ones replace */
    bytes rivals;        /* of `mark` */
    receipt receipt;

    /* These last from one transaction to the next. Both are sets of ids. */
    map known;   /* the sender has been told of them, or has had them stored */
    map yielded; /* to a rival, since the sender was last told */
} plan;

/* Starts afresh, with an account at position 0 for each source in the batch. */
void plan_open(belay_ctx *ctx, plan *pl, const stretch *s);

/* Sets one of those accounts to the database's mark. */
void plan_credit(plan *pl, const mark *m);

/* Whether the part would begin a source, and so needs its possible rivals. Ask after crediting. */
bool plan_begins_source(const plan *pl, const part *p);

/* Notes a stored source that shares a first line, a family or an inode with such a part. */
void plan_add_rival(belay_ctx *ctx, plan *pl, const mark *m);

/* Fills in the rest, and leaves only the accounts that have moved. */
void plan_complete(belay_ctx *ctx, plan *pl);

/* Notes that the sender knows what this source holds. */
void plan_know(belay_ctx *ctx, plan *pl, const mark *m);

place entry_place(const entry *e);

#endif
