/* Decides which log a file is. This is a pure function of the evidence: the file's text, inode,
 * birth time, name and modification time, the stored marks, and the other files that exist.
 *
 * Equal text alone proves little, as a program may write the same header or the same report again.
 * It counts as proof only if it is distinctive: its lines are dated, or there is a lot of it. For
 * other text, the inodes, times and names must show that one file was made from the other. Where
 * they cannot, the file is a new log, so that no line is lost, and the verdict says it is in doubt.
 *
 * The caller asks about a family's files in the order of identity_goes_before(), and reads each to
 * its end before it asks about the next. */
#ifndef LOGS_IDENTITY_H
#define LOGS_IDENTITY_H

#include "identity/fingerprint.h"

enum { LOCATIONS_MAX = 6 };

typedef struct evidence {
    const file_view *file; /* its `length` must be known */
    const file_head *head;
    const file_view *live; /* its family's live file, which may be itself; or NULL */
    bool marks_may_be_old; /* they are a fallback's, which has missed what happened between outages
                            */

    /* The sources that it may be: its family's, and others with its inode or its first line. */
    const mark *const *marks;
    size_t mark_count;

    /* Lists the other files that may hold the mark's source, and returns their number: the one with
     * its inode, the one at its path, and those that were last found to hold it. */
    size_t (*locate)(void *user, const mark *m, file_view found[LOCATIONS_MAX]);
    void *user;
} evidence;

typedef enum verdict_kind {
    VERDICT_NEW,    /* a new log: read it from its start */
    VERDICT_HOME,   /* it is where `mark` goes on, and the mark should describe this file */
    VERDICT_SHARED, /* it holds all of `mark` too, but the mark describes another file */
    VERDICT_COPY,   /* it is an earlier state of `mark`, so all of it is stored */
    VERDICT_EDITED, /* it is `mark` after an edit: a new source, stored up to `start` */
} verdict_kind;

typedef struct verdict {
    verdict_kind kind;
    const mark *mark; /* for a new log, NULL, or the source that it may be a double of */
    uint64_t start;
    bool provisional; /* a file that is still being copied or saved could look like this */
} verdict;

verdict identity_decide(const evidence *e);

/* Whether one file of a family is to be read before another. */
bool identity_goes_before(const file_view *a, const file_view *b);

/* Whether `f` is the very file that the mark describes. */
bool identity_is_home(const file_view *f, const mark *m);

/* Makes the mark describe `f`, its source's home. */
void identity_set_home(mark *m, const file_view *f);

/* Updates the mark of a live or rotated source, once every file of its family has been identified.
 * `holders` are those that were found to hold it. If the state becomes SOURCE_MISSING, the source
 * may have had lines that were never read. */
void identity_review(mark *m, const file_view *holders, size_t count, bool family_has_live_file);

/* Whether `copy` records a copy that was made of the source while that was live. */
bool identity_is_early_copy(const mark *copy, const mark *m);

/* The id for a source that begins in `f`. Two copies of the tool usually choose the same. */
uint64_t identity_new_id(const file_view *f, const file_head *head, const char *machine);

#endif
