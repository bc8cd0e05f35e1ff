/* The bytes of a log, at any position, whether they lie in a file, in gzip or in a pipe.
 *
 * Gzip and pipes pass through a window that keeps enough to go back by one record. Going back
 * further decompresses from the start, and must not be asked of a pipe. */
#ifndef LOGS_CONTENT_H
#define LOGS_CONTENT_H

#include "base/part.h"

typedef struct content {
    const char *name; /* for messages */
    int fd;
    void *closer; /* NULL while it is closed */
    bool stream;
    bool sniffed; /* it is known whether this is gzip */
    bool gzip;

    bool ended;      /* a stream or gzip has nothing past the window */
    bool cut_short;  /* gzip ends in mid-air, so far */
    char damage[64]; /* not empty: gzip cannot be read past the window */

    uint64_t taken; /* from the descriptor */
    bytes packed;   /* taken, and not yet decompressed */
    bytes window;
    uint64_t base; /* the window's position */
    belay_ref decompressor;
    belay_ref *spare_decompressor; /* where one waits between files, to save starting a process */
} content;

/* Takes over `fd`, which the instance then owns. */
void content_open(belay_ctx *ctx, content *c, int fd, bool stream, belay_ref *spare_decompressor);

/* Does nothing if it is closed. */
void content_close(belay_ctx *ctx, content *c);

/* Learns whether it is gzip, if enough has arrived. Fails the turn with "file.format" if it is in
 * another binary format that is known by its first bytes. */
void content_sniff(belay_ctx *ctx, content *c);

/* Reads up to `size` bytes; fewer only if no more are there now. Never waits for a pipe.
 * Fails the turn with "file.*". */
size_t content_read(belay_ctx *ctx, content *c, uint64_t position, char *out, size_t size);

/* The hash of the PROOF_SIZE bytes before `position`, as in a mark. False if it is shorter. */
bool content_proof(belay_ctx *ctx, content *c, uint64_t position, uint64_t *hash);

/* Whether it begins with what the mark stands for. */
bool content_holds(belay_ctx *ctx, content *c, const mark *m);

/* Whether gzip's trailer gives this as its length. It saves decompressing, but proves little. */
bool content_claims_length(const content *c, uint64_t length);

#endif
