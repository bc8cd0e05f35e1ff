/* Gathers the evidence about a file from the catalog and the file system, puts it to
 * identity_decide(), and records the verdict in the catalog. */
#ifndef LOGS_IDENTIFY_H
#define LOGS_IDENTIFY_H

#include "options.h"
#include "read/catalog.h"

enum { SETTLE_MS = 200 }; /* a file that has not changed for so long is not being copied or saved */

/* A file's view, with what its `read` needs. */
typedef struct open_view {
    file_view view;
    belay_ctx *ctx;
    content *content;
} open_view;

/* Describes an open file as it is now. The result must not be moved. */
void identify_view(belay_ctx *ctx, file *f, open_view *v);

/* Zero it, and set the first two members. */
typedef struct identifier {
    const options *options;
    catalog *catalog;
    bytes marks;   /* the candidates for the file in question */
    content other; /* open only while that file is compared with it */
    uint64_t other_key;
} identifier;

typedef enum identify_outcome {
    IDENTIFY_DONE,      /* the file's `source` is set, or NULL if there is nothing to read */
    IDENTIFY_BUSY,      /* it cannot be told until a chunk that is at the processor is taken */
    IDENTIFY_UNSETTLED, /* the file has just changed, and may not have its final form yet */
} identify_outcome;

/* Sets the encoding and the source, which may be a new one, of a file that is open and, if it is an
 * archive, verified. `*stored_to` becomes the position up to which its text makes no rows although
 * the source's mark has not come so far. Fails the turn with "file.*". */
identify_outcome identify(belay_ctx *ctx, identifier *id, file *f, uint64_t *stored_to);

/* Makes the source's mark describe `view`, and notes whether that is a change to be saved. */
void identify_set_home(belay_ctx *ctx, catalog *c, source *s, const file_view *view);

/* Whether an archive begins with a format such as tar, and so need not be verified any further. The
 * first time, that fails the turn. */
bool identify_refuse_container(belay_ctx *ctx, file *f);

/* Recognises an archive that was read to its end before, without decompressing it. */
bool identify_finished_archive(catalog *c, file *f);

/* Whether a sibling can be passed over unopened, as older than all that was ever read. */
bool predates_us(const file *f);

#endif
