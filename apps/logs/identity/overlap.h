/* Decides whether parts that were read without knowing a database's marks belong to a source that
 * it has. Like identity.h this is pure, but the files may be gone: only the parts are left to
 * judge. */
#ifndef LOGS_OVERLAP_H
#define LOGS_OVERLAP_H

#include "identity/fingerprint.h"

/* What the parts of one offered source have shown about one stored source. All zero is nothing. */
typedef struct overlap {
    bool verified;      /* a part has the stored tail at the stored position */
    bool refuted;       /* a part has other text there */
    bool has_last_line; /* a part has the stored last line, anywhere */
    bool has_dated_last_line;
    text_traits head;   /* of the start of the offered text */
    text_traits traits; /* of the text that they have in common */
} overlap;

/* Takes each of those parts, in order. */
void overlap_observe(overlap *o, const mark *stored, const part *p);

typedef enum likeness {
    LIKENESS_NONE,
    LIKENESS_DOUBTFUL, /* it may be the stored source, or the same text written again */
    LIKENESS_TEXT,     /* its text shows that it is the stored source */
    LIKENESS_FILE,     /* so do its inode or its modification time */
} likeness;

/* Whether the source whose last part ended at `offered` may be the stored one after an edit. */
bool overlap_may_be_edit(const overlap *o, const mark *stored, const mark *offered);

/* Whether the source whose last part ended at `offered` is the stored one. */
likeness overlap_judge(const overlap *o, const mark *stored, const mark *offered);

#endif
