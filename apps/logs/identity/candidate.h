/* What the evidence says about one stored source that a file may be. For the files of this folder.
 */
#ifndef LOGS_CANDIDATE_H
#define LOGS_CANDIDATE_H

#include "identity/facts.h"
#include "identity/identity.h"

/* Zero it and set the first three members. find_holders() and weigh_text() set the rest. */
typedef struct candidate {
    const evidence *evidence;
    const file_view *file;
    const mark *mark;
    file_view holders[LOCATIONS_MAX]; /* the other files that hold all of it */
    size_t holder_count;
    bool dated;        /* its stored text has dated lines */
    bool distinctive;  /* its stored text is not written twice */
    bool copied_apart; /* a later file with the same text was stored as a source of its own */
    bool may_recur;    /* there is a sign that a later generation would begin with that text */
} candidate;

/* Whether the file's own source is a later one that began in the same inode. */
bool is_superseded(const evidence *e, const mark *m);

/* Whether another log of the family has been written since. */
bool has_successor(const evidence *e, const mark *m);

/* Whether a later log of the family was rotated before it could be seen live. */
bool was_rotated_unseen(const evidence *e, const mark *m);

/* Fills in `holders`. */
void find_holders(candidate *c);

/* Whether the text up to `position` looks like something that its program writes again and again:
 * its first line comes a second time, or it is a header without dates before lines that have them.
 */
bool looks_recurrent(const file_view *f, uint64_t position);

/* Judges the text that the file and the source have in common, which ends at `position`. */
void weigh_text(candidate *c, uint64_t position);

/* Whether `f` may be a later generation that happens to begin with the source's stored text. */
bool may_be_repeat(const candidate *c, const file_view *f);

typedef bool holder_test(const candidate *c, const file_view *holder);

/* The holder that passes the test and was written last, or NULL. */
const file_view *latest_holder(const candidate *c, holder_test *test);

/* These are such tests. A twin is the archive of the file in question, or what it was made from. */
bool exists(const candidate *c, const file_view *holder);
bool is_live_holder(const candidate *c, const file_view *holder);
bool is_editor_backup(const candidate *c, const file_view *holder);
bool is_twin(const candidate *c, const file_view *holder);

/* Whether rotation made the holder, as a generation apart from the file in question. */
bool is_generation(const candidate *c, const file_view *holder);
bool is_rotated_generation(const candidate *c, const file_view *holder);

/* Turns a verdict of VERDICT_NEW into another, or puts it in doubt, if the file is or may be an
 * edit of its family's latest live source. It is in edit.c. */
void consider_edit(const evidence *e, verdict *v);

#endif
