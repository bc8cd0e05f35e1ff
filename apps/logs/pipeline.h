/* The actors of belay-logs, and what they say to each other. tree.c puts them together.
 *
 *     watcher --CHUNK--> processor --PART--> batcher --BATCH--> writer
 *        ^-----TAKEN--------'                                     |
 *        '---------------------SYNCED, STALE----------------------'
 *
 * No stage recovers from anything: each fails with a kind, and a strategy decides. */
#ifndef LOGS_PIPELINE_H
#define LOGS_PIPELINE_H

#include "base/part.h"
#include "options.h"

#include <stdatomic.h>

enum {
    CHUNK = 1, /* a `chunk` */
    TAKEN,     /* the `mark` that the processor reached */
    PART,      /* a `part`; the watcher sends bare ones through the processor, to keep the order */
    PASSED,    /* the processor has passed such a part on */
    BATCH,     /* a buffer of parts, and as `uint64_t` how much of it they fill */
    SYNC,      /* follows the chunks down the pipeline; the writer answers its sender */
    SYNCED,    /* all before the SYNC is committed: a `bool`, true from the first database, and a
                  buffer with each source's `mark` and real path, the latter padded to 8 bytes */
    STALE,     /* the database's marks are not what the watcher thinks */
    FINISH,    /* to the watcher: stop reading, see what was read stored, and stop */
    WORKING,   /* to the supervisor: the writer has handled a message, or the probe has connected */
    FETCH,     /* see store/outbox_reader.h */
    DECOMPRESS, /* see read/decompressor.h */
    DECOMPRESS_FIRST,
    CHECKPOINT, /* see store/checkpointer.h */
    PRIVATE,    /* from here on, an actor's notes to itself */
};

/* Counts for people to read. Nothing is decided by them until the actors have stopped. */
typedef struct counters {
    _Atomic uint64_t stored;
    _Atomic uint64_t rejected;
    _Atomic uint64_t caught_up; /* rows that the first database got from the others */
    _Atomic uint64_t elsewhere; /* rows that went to another than the first */
    _Atomic uint64_t escaped_bytes;
    _Atomic uint64_t skipped_nuls;
    _Atomic uint64_t files;
    _Atomic uint64_t failed_files;
    _Atomic uint64_t unread_bytes;
    _Atomic uint64_t read_bytes;
    _Atomic uint64_t settled_bytes; /* of those read, the ones that a database has dealt with */
    _Atomic bool interrupted;
} counters;

/* Every actor's arguments. */
typedef struct stage_args {
    const options *options;
    counters *counters;
    belay_ref next;  /* the stage that it feeds */
    size_t database; /* for the writer and the outbox readers */
} stage_args;

extern const belay_props pipeline_props;
extern const belay_props watcher_props;
extern const belay_props decompressor_props;
extern const belay_props processor_props;
extern const belay_props bisector_props;
extern const belay_props batcher_props;
extern const belay_props writer_props;
extern const belay_props outbox_reader_props;

/* Starts the fork server; call it before there is any thread. Returns NULL, or the reason why
 * actors cannot have processes of their own here, as under an emulator or a low `ulimit -f`. */
const char *start_isolation(void);

/* The props in a process of their own, where a turn may take `timeout_ms`; failing that, on a
 * thread. */
belay_props isolated(belay_props props, uint64_t timeout_ms);

/* A `start` for an actor whose state begins with its arguments. */
void keep_stage_args(belay_ctx *ctx, void *state, const void *args);

/* Spawns a child with the arguments `w`, or fails the turn. */
belay_ref spawn_stage(belay_ctx *ctx, const belay_props *props, const char *name, stage_args w);

#endif
