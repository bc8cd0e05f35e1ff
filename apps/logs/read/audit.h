/* Notices logs that were rotated to where they cannot be found.
 *
 * Lines may have been added to such a log after it was last read, so that is reported, once. A
 * family is audited only when nothing is left to read, as any file might turn out to be the one. */
#ifndef LOGS_AUDIT_H
#define LOGS_AUDIT_H

#include "read/reader.h"

typedef enum audit_outcome {
    AUDIT_DONE,
    AUDIT_AGAIN,  /* one source is dealt with, and there may be more */
    AUDIT_SEARCH, /* scan, read what that finds, and ask again */
} audit_outcome;

/* Fails the turn with "file.lost" to report a source. It can then be asked again. */
audit_outcome audit_family(belay_ctx *ctx, reader *r, family *f);

#endif
