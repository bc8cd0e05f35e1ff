/* The text of a log, at any position, whether it lies in a file, in an archive or in a pipe.
 *
 * Archives and pipes pass through a window that keeps enough to go back by one record. Going back
 * further decompresses from the start, and must not be asked of a pipe. An archive that arrives
 * through a pipe is first copied to a temporary file, so that it can be verified like any other.
 *
 * Every function that takes a context fails the turn with "file.*" if the file cannot be read. */
#ifndef LOGS_CONTENT_H
#define LOGS_CONTENT_H

#include "base/part.h"
#include "read/codec.h"

#include <stdio.h>

typedef struct content {
    const char *name; /* for messages */
    int fd;
    void *closer; /* NULL while it is closed */
    bool stream;
    bool input_ended; /* nothing more is to be taken from the stream */
    bool sniffed;     /* `format` is known */
    compression format;

    bytes window;
    uint64_t base; /* the window's position */

    /* The rest is for archives. */
    FILE *spool;     /* what the stream has given */
    bool verified;   /* all of it was decoded, and every checksum held */
    uint64_t length; /* of its text, once it is verified */
    bytes head;      /* the first SAMPLE_SIZE bytes of that, which are often wanted again */
    bool ended;      /* it has nothing past the window */
    bool foreign;    /* other bytes follow its last member */
    bool cut_short;  /* it ends in the middle of a member, so far */
    char damage[64]; /* not empty: it cannot be decoded past the window */
    uint64_t taken;  /* from the file */
    bytes packed;    /* taken, and not yet decompressed */
    belay_ref decompressor;
    belay_ref *spare_decompressor; /* where one waits between files, to save starting a process */
} content;

/* Takes over `fd`, which the instance then owns. */
void content_open(belay_ctx *ctx, content *c, int fd, bool stream, belay_ref *spare_decompressor);

/* Does nothing if it is closed. `format` stays as it is. */
void content_close(belay_ctx *ctx, content *c);

/* Learns whether it is compressed, if enough has arrived. */
void content_sniff(belay_ctx *ctx, content *c);

/* Verifies some more of an archive. Returns true if it should be called again at once. Otherwise
 * the archive is `verified`, `cut_short` or has `damage`, or its stream has nothing to give now. */
bool content_verify(belay_ctx *ctx, content *c);

/* Reads up to `size` bytes; fewer only if no more are there now. Never waits for a pipe. */
size_t content_read(belay_ctx *ctx, content *c, uint64_t position, char *out, size_t size);

/* == Holes ==
 * A hole is a run of HOLE_MIN or more NULs. These calls take no time over unallocated blocks. */

#define NO_TEXT UINT64_MAX

/* The position of the first byte from `position` on that is not NUL, or NO_TEXT. */
uint64_t content_next_text(belay_ctx *ctx, content *c, uint64_t position);

/* The length of a plain file of `size` bytes without a hole at its end. */
uint64_t content_text_end(belay_ctx *ctx, content *c, uint64_t size);

#endif
