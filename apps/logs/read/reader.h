/* Reads a file's next chunk and sends it to the processor. */
#ifndef LOGS_READER_H
#define LOGS_READER_H

#include "pipeline.h"
#include "read/catalog.h"

typedef struct reader {
    wiring wiring;
    catalog catalog;
    bytes request; /* a chunk and its names */
    bytes window;
} reader;

typedef enum reading {
    READ_SENT,    /* a TAKEN will follow */
    READ_NOTHING, /* it has nothing new */
    READ_RESCAN,  /* it is not what the latest scan saw; a copy of it may have to go first */
    READ_LATER,   /* it cannot be identified before the next TAKEN */
} reading;

/* Takes an open file, and fails the turn with "file.*" if it cannot be read. With `last_call`, a
 * stream ends with what has been taken from it. */
reading read_chunk(belay_ctx *ctx, reader *r, file *f, bool last_call);

/* Has the time since when `f` is watched stored, although there is no line to store with it. A
 * TAKEN will follow, for a source that stays empty. */
void read_nothing(belay_ctx *ctx, reader *r, const family *f, const char *path);

/* The id of that source. */
uint64_t family_record_id(const reader *r, uint64_t family_key);

#endif
