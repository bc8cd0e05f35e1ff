/* Reads a file's next chunk and sends it to the processor. */
#ifndef LOGS_READER_H
#define LOGS_READER_H

#include "pipeline.h"
#include "read/identify.h"

typedef struct reader {
    stage_args args;
    catalog catalog;
    identifier identifier;
    size_t unanswered; /* chunks and bare parts that are at the processor */
    bool unsynced;     /* some have been sent since this was cleared */
    bytes request;     /* a chunk and its names, or a bare part */
    bytes window;
} reader;

typedef enum reading {
    READ_SENT,    /* a TAKEN will follow */
    READ_NOTHING, /* it has nothing new */
    READ_AGAIN,   /* it has come further without a chunk, and can go on at once */
    READ_RESCAN,  /* it is not what the latest scan saw; a copy of it may have to go first */
    READ_BUSY,    /* it cannot be read before the next TAKEN */
    READ_PAUSE,   /* it is being changed, and should be left alone for a moment */
} reading;

/* Takes an open file, and fails the turn with "file.*" if it cannot be read. With `last_call`, a
 * stream ends with what has been taken from it. */
reading read_chunk(belay_ctx *ctx, reader *r, file *f, bool last_call);

/* Has the source's mark stored as it is, with no rows. A PASSED will follow. */
void reader_save_mark(belay_ctx *ctx, reader *r, source *s);

/* Has the time since when `f` is watched stored, in a source that stays empty. */
void reader_save_family(belay_ctx *ctx, reader *r, const family *f, const char *path);

#endif
