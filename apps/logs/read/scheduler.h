/* Takes files through their states, one chunk a step, and keeps them open for as long as needed.
 *
 * A file counts as failed until its step has succeeded. So a failure that ends the turn, and that
 * the watcher's strategy resumes, costs that one file. */
#ifndef LOGS_SCHEDULER_H
#define LOGS_SCHEDULER_H

#include "read/read_queue.h"
#include "read/reader.h"

/* Zero it, and set the reader's arguments and `open_max`. */
typedef struct scheduler {
    reader reader;
    size_t open_max;

    read_queue queue;
    file *stepped;  /* the file of the latest step, until it has been put away */
    map unaudited;  /* families whose files have changed, by key */
    map streams;    /* that have not ended, by key */
    bool finishing; /* only what was taken from streams is still to be read */
    bool scan_due;  /* the catalog was found to be out of date */
    bool waiting;   /* for a TAKEN, before anything more is read */
} scheduler;

/* Notes that the file may have more to read. */
void scheduler_make_due(belay_ctx *ctx, scheduler *in, file *f);

void scheduler_add_standard_input(belay_ctx *ctx, scheduler *in);

/* Wakes the stream on `fd`, or for -1 all of them. */
void scheduler_wake_streams(belay_ctx *ctx, scheduler *in, int fd);

/* The file to step next, or NULL if none can be read now. */
file *scheduler_next(scheduler *in);

/* Reads the file's next chunk, if it has one. Fails the turn with "file.*". */
void scheduler_step(belay_ctx *ctx, scheduler *in, file *f);

/* Closes the file of the latest step if it need not stay open. Call it first in each turn. */
void scheduler_put_away(belay_ctx *ctx, scheduler *in);

/* Audits a family, if one needs it. Call it only when no file is due and no answer is awaited.
 * Fails the turn with "file.*". */
void scheduler_audit(belay_ctx *ctx, scheduler *in);

/* Has it stored since when the family is watched, unless a source of it says so already. */
void scheduler_record_family(belay_ctx *ctx, scheduler *in, family *f, const char *path);

/* Takes a TAKEN, or with NULL a PASSED. */
void scheduler_take_answer(belay_ctx *ctx, scheduler *in, const mark *reached);

#endif
