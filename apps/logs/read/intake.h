/* Takes files through their states, one chunk a step, and keeps them open for as long as needed.
 *
 * A file counts as failed until its step has succeeded. So a failure that ends the turn, and that
 * the watcher's strategy resumes, costs that one file. */
#ifndef LOGS_INTAKE_H
#define LOGS_INTAKE_H

#include "read/reader.h"
#include "read/rota.h"

/* Zero it, and set the reader's wiring and `open_max`. */
typedef struct intake {
    reader reader;
    size_t open_max;

    rota rota;
    file *stepped;  /* the file of the latest step, until it has been put away */
    size_t chunks;  /* at the processor */
    map streams;    /* that have not ended, by key */
    bool finishing; /* only what was taken from streams is still to be read */
    bool scan_due;  /* the catalog was found to be out of date */
    bool waiting;   /* for a TAKEN, before anything more is read */
    bool unsynced;  /* chunks have been sent since this was cleared */
} intake;

/* Notes that the file may have more to read. */
void intake_make_due(belay_ctx *ctx, intake *in, file *f);

void intake_add_standard_input(belay_ctx *ctx, intake *in);

/* Wakes the stream on `fd`, or for -1 all of them. */
void intake_wake_streams(belay_ctx *ctx, intake *in, int fd);

/* The file to step next, or NULL if none can be read now. */
file *intake_next(intake *in);

/* Reads the file's next chunk, if it has one. Fails the turn with "file.*". */
void intake_step(belay_ctx *ctx, intake *in, file *f);

/* Closes the file of the latest step if it need not stay open. Call it first in each turn. */
void intake_put_away(belay_ctx *ctx, intake *in);

/* Has it stored since when the family is watched, unless a source of it says so already. */
void intake_record_family(belay_ctx *ctx, intake *in, family *f, const char *path);

/* Takes a TAKEN. */
void intake_take_answer(belay_ctx *ctx, intake *in, const mark *reached);

#endif
