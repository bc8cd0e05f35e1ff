#include "identity/identity.h"

#include <string.h>

enum {
    REPEATED_TEXT_MAX = 64 * KIB, /* no program is expected to write more than this twice */
    TRIM_MIN = 256,               /* a trim takes off more than a changed first line does */
    SECOND_NS = 1000000000,
};

/* How a file relates to a source whose stored text it contains. A later one is a better match. */
typedef enum match {
    MATCH_NONE,
    MATCH_DOUBTFUL,  /* it may be the source, or the same text written again */
    MATCH_SHARED,    /* it is a copy, and the source is still in another file */
    MATCH_SAVED,     /* it is a copy, and the source's file may have been emptied since */
    MATCH_MOVED,     /* it has taken the place of the source's file */
    MATCH_SAME_TIME, /* so it has, and it kept that file's modification time */
    MATCH_COMPANION, /* it is the archive of the source's file, or was known to be a copy */
    MATCH_HOME,      /* it is the source's file */
} match;

/* A stored source, and what the evidence says about it. */
typedef struct candidate {
    const evidence *evidence;
    const file_view *file;
    const mark *mark;
    file_view holders[LOCATIONS_MAX]; /* the other files that hold all of it */
    size_t holder_count;
    bool distinctive;  /* its stored text is not written twice */
    bool copied_apart; /* a later file with the same text was stored as a source of its own */
    bool may_recur;    /* there is a sign that a later generation would begin with that text */
} candidate;

/* == Facts about files and marks == */

static bool is_same_inode(uint64_t inode, uint64_t birth_ns, const mark *m)
{
    return inode == m->inode && (birth_ns == m->birth_ns || !birth_ns || !m->birth_ns);
}

bool identity_is_home(const file_view *f, const mark *m)
{
    /* Without birth times, a reused inode is told from the old file only by its kind. */
    bool kind_fits = m->birth_ns || f->compressed == (m->state == SOURCE_ARCHIVED);
    return is_same_inode(f->inode, f->birth_ns, m) && kind_fits;
}

/* Some compressors keep only the seconds of a modification time. */
static bool has_time(const file_view *f, uint64_t modified_ns)
{
    return f->modified_ns == modified_ns ||
           (f->compressed && f->modified_ns == modified_ns - modified_ns % SECOND_NS);
}

/* The earliest time at which the file's text is known to have been in a file of its own. */
static uint64_t made_ns(const file_view *f)
{
    return f->birth_ns ? LESSER(f->birth_ns, f->modified_ns) : f->modified_ns;
}

static bool is_live(const file_view *f)
{
    return f->role == ROLE_LIVE && !f->compressed;
}

static bool is_backup(const file_view *f)
{
    return f->role == ROLE_BACKUP || f->role == ROLE_EDITOR_BACKUP;
}

/* Whether it was last seen under the name that its program writes to. */
static bool was_live(const mark *m)
{
    return m->state == SOURCE_LIVE || m->state == SOURCE_UNKNOWN;
}

/* Whether a look at its family has found no file with it. */
static bool was_absent(const mark *m)
{
    return m->state == SOURCE_MISSING || m->state == SOURCE_EXPIRED;
}

static bool is_usable(const mark *m)
{
    return m->position > 0 && m->state != SOURCE_COPY;
}

bool identity_goes_before(const file_view *a, const file_view *b)
{
    if (is_live(a) != is_live(b))
        return is_live(b);
    if (a->modified_ns != b->modified_ns)
        return a->modified_ns < b->modified_ns;
    return a->birth_ns < b->birth_ns;
}

void identity_set_home(mark *m, const file_view *f)
{
    /* A deleted file leaves the mark to be found by its copy or its successor. */
    if (f->deleted && m->inode)
        return;
    /* Text that was first read from a copy was in the live file by the time of that copy. */
    uint64_t first_seen_ns =
        m->position > 0 && m->modified_ns ? LESSER(m->modified_ns, f->modified_ns) : f->modified_ns;
    m->inode = f->inode;
    m->birth_ns = f->birth_ns;
    m->modified_ns = f->modified_ns;
    m->family = f->family;
    if (is_live(f) || (f->role == ROLE_EDITOR_BACKUP && !m->live_to_ns)) {
        m->live_from_ns = m->live_from_ns ? m->live_from_ns : first_seen_ns;
        m->live_to_ns = f->modified_ns;
    }
    if (is_live(f) && !f->deleted)
        m->state = SOURCE_LIVE;
    else if (m->state != SOURCE_COPY && f->deleted)
        m->state = SOURCE_EXPIRED;
    else if (m->state != SOURCE_COPY)
        m->state = f->compressed && m->position == f->length ? SOURCE_ARCHIVED : SOURCE_ROTATED;
}

void identity_review(mark *m, const file_view *holders, size_t count, bool family_has_live_file)
{
    const file_view *copy = NULL;
    bool seen_to_its_end = m->state == SOURCE_ROTATED;
    for (const file_view *f = holders; f < holders + count; f++) {
        if (!f->deleted && f->inode == m->inode)
            return;
        copy = f->deleted ? copy : f;
        seen_to_its_end |= f->inode == m->inode;
    }
    /* A log that is gone and not made again may yet turn out to have been rotated. It is given up
     * at once only if a later file in its inode could be taken for it. */
    if (copy)
        identity_set_home(m, copy);
    else if (seen_to_its_end)
        m->state = SOURCE_EXPIRED;
    else if (family_has_live_file || !m->birth_ns)
        m->state = SOURCE_MISSING;
}

bool identity_is_early_copy(const mark *copy, const mark *m)
{
    return copy->state == SOURCE_COPY && copy->first == m->first &&
           copy->modified_ns >= m->live_from_ns - m->live_from_ns % SECOND_NS;
}

uint64_t identity_new_id(const file_view *f, const file_head *head, const char *machine)
{
    /* A log that is emptied in place may begin with the same line again, unless that is dated. */
    bool dated = fingerprint_is_dated(head->text, head->text + head->first_size);
    uint64_t origin[] = {f->inode, f->birth_ns, head->first, dated ? 0 : f->modified_ns};
    return hash_bytes(hash_text(0, machine), origin, sizeof origin);
}

/* == Gathering the evidence about one source == */

/* Whether the file's own source is a later one that began in the same inode. */
static bool is_superseded(const evidence *e, const mark *m)
{
    for (size_t i = 0; (was_live(m) || was_absent(m)) && i < e->mark_count; i++) {
        const mark *other = e->marks[i];
        if (is_usable(other) && is_same_inode(other->inode, other->birth_ns, m) &&
            other->live_from_ns > m->live_from_ns && other->modified_ns >= m->modified_ns)
            return true;
    }
    return false;
}

/* Whether another log of the family has been written since. */
static bool has_successor(const evidence *e, const mark *m)
{
    for (size_t i = 0; i < e->mark_count; i++)
        if (is_usable(e->marks[i]) && e->marks[i]->family == m->family &&
            e->marks[i]->modified_ns > m->modified_ns)
            return true;
    return false;
}

/* Whether a later log of the family was rotated before it could be seen live. */
static bool was_rotated_unseen(const evidence *e, const mark *m)
{
    for (size_t i = 0; i < e->mark_count; i++) {
        const mark *other = e->marks[i];
        if (is_usable(other) && other->family == m->family && !other->live_to_ns &&
            !was_live(other) && other->modified_ns > m->modified_ns &&
            other->birth_ns >= m->birth_ns)
            return true;
    }
    return false;
}

static bool holds(const file_view *other, const mark *m)
{
    /* An archive does not change, so it need not be decompressed to be sure. */
    if (other->compressed)
        return other->source == m->source ||
               (identity_is_home(other, m) && other->modified_ns == m->modified_ns);
    return (other->source == m->source || !other->source || is_live(other)) &&
           fingerprint_contains(other, m);
}

static void find_holders(candidate *c)
{
    size_t count = c->evidence->locate(c->evidence->user, c->mark, c->holders);
    for (size_t i = 0; i < count; i++) {
        const file_view *other = &c->holders[i];
        bool given_up = is_live(other) && identity_is_home(other, c->mark) &&
                        (was_absent(c->mark) || is_superseded(c->evidence, c->mark));
        if (!given_up && holds(other, c->mark))
            c->holders[c->holder_count++] = *other;
    }
}

/* Whether the text up to `position` looks like something that its program writes again and again:
 * its first line comes a second time, or it is a header without dates before lines that have them.
 */
static bool looks_recurrent(const file_view *f, uint64_t position)
{
    return fingerprint_traits_at(f, LESSER(f->length, PROOF_SIZE)).repeats ||
           fingerprint_traits_at(f, LESSER(f->length, position + PROOF_SIZE)).dated;
}

/* Judges the text that the file and the source have in common, which ends at `position`. */
static void weigh_text(candidate *c, uint64_t position)
{
    const evidence *e = c->evidence;
    const mark *m = c->mark;
    bool written_twice = false, begun_twice = false;
    for (size_t i = 0; i < e->mark_count && !c->copied_apart; i++) {
        const mark *other = e->marks[i];
        if (other == m || !is_usable(other) || other->family != m->family)
            continue;
        bool same =
            other->position == m->position && other->tail == m->tail && other->head == m->head;
        written_twice |= same;
        c->copied_apart = same && other->modified_ns >= m->modified_ns;
        begun_twice =
            begun_twice || (other->first == m->first && fingerprint_head_fits(e->head, other));
    }
    text_traits common = fingerprint_traits_at(c->file, position);
    c->distinctive = !written_twice && (common.dated || position > REPEATED_TEXT_MAX);
    c->may_recur = !c->distinctive && (written_twice || begun_twice || common.brief ||
                                       looks_recurrent(c->file, position));
}

/* Whether `f` may be a later generation that happens to begin with the source's stored text. */
static bool may_be_repeat(const candidate *c, const file_view *f)
{
    return c->may_recur || (!c->distinctive && f->length == c->mark->position);
}

typedef bool holder_test(const candidate *c, const file_view *holder);

/* The holder that passes the test and was written last, or NULL. */
static const file_view *latest_holder(const candidate *c, holder_test *test)
{
    const file_view *latest = NULL;
    for (size_t i = 0; i < c->holder_count; i++)
        if (test(c, &c->holders[i]) && (!latest || c->holders[i].modified_ns > latest->modified_ns))
            latest = &c->holders[i];
    return latest;
}

static bool exists(const candidate *c, const file_view *holder)
{
    (void)c;
    return !holder->deleted;
}

static bool is_live_holder(const candidate *c, const file_view *holder)
{
    return exists(c, holder) && is_live(holder);
}

static bool is_editor_backup(const candidate *c, const file_view *holder)
{
    (void)c;
    return holder->role == ROLE_EDITOR_BACKUP;
}

static bool is_twin(const candidate *c, const file_view *holder)
{
    return !holder->deleted && !c->file->deleted && holder->stem == c->file->stem &&
           holder->compressed != c->file->compressed;
}

/* Whether rotation made the holder, as a generation apart from the file in question. */
static bool is_generation(const candidate *c, const file_view *holder)
{
    return exists(c, holder) && !is_backup(holder) && !is_twin(c, holder);
}

static bool is_rotated_generation(const candidate *c, const file_view *holder)
{
    return is_generation(c, holder) && !is_live(holder);
}

/* == Files that contain a source's stored text == */

/* Whether `f` has kept the source, or was emptied and then got the same text again. `copy` is the
 * latest copy of it, or NULL. A log that is appended to grows with each write, so one that was
 * written to and has not grown was started afresh, or merely touched. */
static match judge_rewriting(const candidate *c, const file_view *f, const file_view *copy)
{
    const mark *m = c->mark;
    if (c->distinctive && m->position > REPEATED_TEXT_MAX &&
        fingerprint_traits_at(f, m->position).dated)
        return MATCH_HOME;
    if (f->deleted || f->modified_ns <= GREATER(m->modified_ns, copy ? copy->modified_ns : 0))
        return MATCH_HOME;
    if (!copy && !(c->copied_apart && is_live(f)))
        return f->length == m->position && !c->distinctive ? MATCH_DOUBTFUL : MATCH_HOME;
    bool grown = f->length > GREATER(m->position, copy ? copy->length : 0);
    return !grown || c->may_recur || (!c->distinctive && looks_recurrent(f, m->position))
               ? MATCH_DOUBTFUL
               : MATCH_HOME;
}

static match judge_home(const candidate *c)
{
    const file_view *f = c->file;
    if (is_superseded(c->evidence, c->mark))
        return MATCH_NONE;
    /* It was seen without this text since, or else it was moved away and back. */
    if (was_absent(c->mark) && !(f->deleted && c->mark->state == SOURCE_EXPIRED) &&
        f->modified_ns != c->mark->modified_ns && may_be_repeat(c, f))
        return MATCH_DOUBTFUL;
    if (is_live(f) && may_be_repeat(c, f) && was_rotated_unseen(c->evidence, c->mark))
        return MATCH_DOUBTFUL;
    /* A later file may have got the inode, and without birth times nothing else shows that. */
    if (!(f->birth_ns && c->mark->birth_ns) && !was_live(c->mark) &&
        (is_live(f) || f->compressed || has_successor(c->evidence, c->mark)) && may_be_repeat(c, f))
        return MATCH_DOUBTFUL;
    return judge_rewriting(c, f,
                           was_live(c->mark) ? latest_holder(c, is_rotated_generation) : NULL);
}

/* For a file of another family, such as one that was moved to another folder and compressed. A
 * program may write the same lines to two logs, so a source that is still in its place stays. */
static match judge_stranger(const candidate *c)
{
    const file_view *f = c->file;
    if (latest_holder(c, exists))
        return c->distinctive && !is_live(f) && !c->evidence->live ? MATCH_SHARED : MATCH_NONE;
    if (has_time(f, c->mark->modified_ns))
        return MATCH_SAME_TIME;
    return may_be_repeat(c, f) ? MATCH_DOUBTFUL : MATCH_MOVED;
}

/* For a live file, whose family's source was so far only seen in `holder`, a rotated file. */
static match judge_original(const candidate *c, const file_view *holder)
{
    const file_view *f = c->file;
    bool births_known = f->birth_ns && holder->birth_ns;
    if (births_known && f->birth_ns > made_ns(holder) && !c->distinctive)
        return MATCH_NONE; /* The holder was there first, so it is no copy of this file. */
    bool surely_copied = births_known && f->birth_ns < made_ns(holder) && !holder->compressed;
    if (!surely_copied && !c->distinctive)
        return MATCH_DOUBTFUL;
    return LESSER(judge_rewriting(c, f, holder), MATCH_MOVED);
}

/* For a live file that is not the one in which the source was last seen. */
static match judge_live(const candidate *c)
{
    const file_view *f = c->file;
    const mark *m = c->mark;
    const file_view *holder = latest_holder(c, is_generation);
    if (holder && !m->live_from_ns && m->state != SOURCE_UNKNOWN)
        return judge_original(c, holder);
    /* If the source itself was rotated away, then the program has begun as it did before. */
    if (holder && !c->distinctive && has_time(holder, m->live_to_ns) &&
        (holder->compressed || holder->birth_ns <= m->live_from_ns))
        return MATCH_NONE;
    if (holder)
        return m->state == SOURCE_UNKNOWN && !m->inode && c->distinctive ? MATCH_MOVED
                                                                         : MATCH_DOUBTFUL;
    if (has_time(f, m->modified_ns) && was_live(m))
        return MATCH_SAME_TIME;
    if (c->distinctive)
        return MATCH_MOVED;
    if (was_absent(m) || has_successor(c->evidence, m))
        return MATCH_DOUBTFUL;
    if (latest_holder(c, is_editor_backup))
        return MATCH_MOVED;
    return may_be_repeat(c, f) || !was_live(m) ? MATCH_DOUBTFUL : MATCH_MOVED;
}

/* Whether the file is a copy of the live file `live`, which has not been emptied since. */
static bool is_copy_of_live(const candidate *c, const file_view *live)
{
    const file_view *f = c->file;
    if (is_backup(f))
        return true;
    if (!fingerprint_same_text(f, f->length, live, f->length, f->length))
        return false;
    const file_view *earlier = latest_holder(c, is_rotated_generation);
    bool emptied_before = earlier && judge_rewriting(c, live, earlier) != MATCH_HOME;
    return !emptied_before && judge_rewriting(c, live, f) == MATCH_HOME;
}

/* Whether the live file was there before this one, and still begins with all of its text. */
static bool is_snapshot(const candidate *c)
{
    const file_view *f = c->file, *live = c->evidence->live;
    return live && !c->may_recur && live->birth_ns && live->birth_ns < f->birth_ns &&
           !f->compressed && f->length > c->mark->position && !looks_recurrent(live, f->length) &&
           fingerprint_same_text(f, f->length, live, f->length, f->length);
}

/* For a rotated file, when the source's own file is gone or was emptied. */
static match judge_heir(const candidate *c)
{
    const file_view *f = c->file;
    const mark *m = c->mark;
    if (has_time(f, m->modified_ns) || f->source == m->source)
        return MATCH_SAME_TIME;
    if (c->distinctive)
        return MATCH_MOVED;
    if (f->modified_ns < m->modified_ns || (c->evidence->marks_may_be_old && may_be_repeat(c, f)))
        return MATCH_DOUBTFUL;
    if (was_live(m))
        return has_successor(c->evidence, m) && may_be_repeat(c, f) ? MATCH_DOUBTFUL : MATCH_MOVED;
    /* Only a compressor makes a new file of one that is rotated already. If it kept the time, and
     * that is not the source's, then the text must have grown. */
    bool kept_time = f->modified_ns < f->birth_ns;
    if (m->state == SOURCE_ROTATED && f->compressed && !latest_holder(c, is_editor_backup) &&
        (f->length > m->position ? !c->may_recur : !kept_time))
        return MATCH_MOVED;
    return m->state == SOURCE_MISSING && !may_be_repeat(c, f) ? MATCH_MOVED : MATCH_DOUBTFUL;
}

/* For a rotated file that is not the one in which the source was last seen. */
static match judge_rotated(const candidate *c)
{
    const file_view *f = c->file;
    if (f->deleted && f->source == c->mark->source)
        return MATCH_COMPANION;
    const file_view *twin = latest_holder(c, is_twin);
    if (twin && !is_live(twin))
        return MATCH_COMPANION;

    const file_view *live = latest_holder(c, is_live_holder);
    if (live && is_copy_of_live(c, live)) {
        if (c->distinctive || has_time(f, c->mark->modified_ns) || is_backup(f))
            return MATCH_SHARED;
        /* An earlier generation can look the same, if it was compressed or restored just now. */
        bool too_early = f->modified_ns < c->mark->live_from_ns;
        bool unclear = f->compressed || (f->birth_ns && f->birth_ns < live->birth_ns);
        return too_early || (unclear && may_be_repeat(c, f)) ? MATCH_DOUBTFUL : MATCH_SHARED;
    }

    const file_view *other = latest_holder(c, is_rotated_generation);
    if (!other) /* The live file is judged next, and only then is it known to be a new log. */
        return live ? LESSER(judge_heir(c), MATCH_SAVED) : judge_heir(c);
    if (c->distinctive || f->source == c->mark->source || is_snapshot(c))
        return f->length > c->mark->position && !live ? MATCH_MOVED
               : c->distinctive                       ? MATCH_COMPANION
                                                      : MATCH_SHARED;
    /* Two rotated files in one folder are usually two generations, but one may be a snapshot. */
    return other->folder != f->folder && has_time(f, other->modified_ns) ? MATCH_SHARED
                                                                         : MATCH_DOUBTFUL;
}

static match judge(candidate *c)
{
    const file_view *f = c->file;
    const mark *m = c->mark;
    bool home = identity_is_home(f, m);
    /* The record of a copy stands for that one text, and no log goes on from it. */
    if (m->state == SOURCE_COPY && (is_live(f) ? !home : f->length != m->position))
        return MATCH_NONE;
    if ((f->compressed && f->length < m->position) ||
        !fingerprint_head_fits(c->evidence->head, m) || !fingerprint_tail_fits(f, m->position, m))
        return MATCH_NONE;
    if (home && f->modified_ns == m->modified_ns && !is_superseded(c->evidence, m))
        return MATCH_HOME;
    find_holders(c);
    weigh_text(c, m->position);
    if (home)
        return judge_home(c);
    if (m->family != f->family && !latest_holder(c, is_twin))
        return judge_stranger(c);
    return is_live(f) ? judge_live(c) : judge_rotated(c);
}

/* == Files that end before a source's mark == */

/* Whether the file is a copy that was made before the source's last lines were written. */
static match judge_early_copy(candidate *c)
{
    const file_view *f = c->file;
    const mark *m = c->mark;
    const file_head *head = c->evidence->head;
    bool whole_head = f->length >= PROOF_SIZE;
    if (!is_usable(m) || f->length >= m->position ||
        (m->first != head->first && head->first_size < head->size) ||
        (whole_head && !fingerprint_head_fits(head, m)))
        return MATCH_NONE;
    if (f->source == m->source && f->modified_ns <= m->modified_ns && !is_live(f) &&
        !identity_is_home(f, m))
        return MATCH_SHARED; /* It held all of the source until the source grew. */

    find_holders(c);
    weigh_text(c, c->holder_count > 0 ? f->length : LESSER(f->length, PROOF_SIZE));
    bool related = m->family == f->family;
    const file_view *original = c->holder_count > 0 ? &c->holders[0] : NULL;
    if (original && !fingerprint_same_text(f, f->length, original, f->length, f->length))
        return MATCH_NONE;
    if (!original && m->first != head->first)
        return MATCH_NONE;
    /* An editor has saved the log anew, and its program goes on writing to the old file. */
    if (is_live(f))
        return related && original && c->distinctive ? MATCH_SHARED : MATCH_NONE;
    if (c->distinctive && (original || whole_head))
        return related || !c->evidence->live ? MATCH_SHARED : MATCH_NONE;
    if (!related)
        return MATCH_NONE;
    if (latest_holder(c, is_twin))
        return MATCH_SHARED;

    /* Only the time is left to tell a copy from another generation that began the same way. */
    const file_view *live = latest_holder(c, is_live_holder);
    bool made_while_live = m->live_from_ns && f->modified_ns >= m->live_from_ns &&
                           (live ? is_copy_of_live(c, live) : f->modified_ns <= m->live_to_ns);
    bool unclear = f->compressed ? c->may_recur && f->modified_ns >= f->birth_ns
                                 : f->birth_ns && f->birth_ns < m->live_from_ns;
    if (made_while_live && (!unclear || c->distinctive))
        return MATCH_SHARED;
    if (m->state == SOURCE_UNKNOWN && original && f->modified_ns <= m->modified_ns && !c->may_recur)
        return MATCH_SHARED;
    bool in_lifetime = f->modified_ns >= m->live_from_ns && f->modified_ns <= m->modified_ns;
    return original || in_lifetime ? MATCH_DOUBTFUL : MATCH_NONE;
}

/* == Files that were edited == */

/* The family's source that was live last, or NULL. */
static const mark *latest_live_source(const evidence *e)
{
    const mark *latest = NULL;
    for (size_t i = 0; i < e->mark_count; i++) {
        const mark *m = e->marks[i];
        if (is_usable(m) && m->family == e->file->family && m->live_to_ns &&
            (!latest || m->live_to_ns > latest->live_to_ns))
            latest = m;
    }
    return latest;
}

/* Whether the file begins with the last lines of the source, which are fewer than all. `end` is
 * where fingerprint_find_ending() found them, or 0. */
static bool begins_with_last_lines(const candidate *c, uint64_t end)
{
    const file_head *head = c->evidence->head;
    if (c->holder_count > 0 && end > 0)
        return end < c->mark->position &&
               fingerprint_same_text(c->file, end, &c->holders[0], c->mark->position, end);
    /* It may have kept too few lines for that search. */
    size_t size = 0;
    for (int lines = 1; lines < ENDING_LINES && size < head->size; lines++) {
        size += first_line_size(head->text + size, head->size - size) + 1;
        if (size <= head->size && size < c->mark->position &&
            ending_has_last_line(c->mark->ending, head->text, size))
            return true;
    }
    return false;
}

/* Whether the file is the source with lines changed or removed, given that the source's last lines
 * end at `end` in it. */
static bool is_edit(const candidate *c, uint64_t end)
{
    const file_view *f = c->file;
    const mark *m = c->mark;
    const file_head *head = c->evidence->head;
    char ending[ENDING_SIZE_MAX];
    size_t size = f->read(f, end - LESSER(end, sizeof ending), ending, LESSER(end, sizeof ending));
    size_t start = ending_start(ending, size, ENDING_LINES);
    bool dated = fingerprint_traits(ending + start, size - start).dated ||
                 (fingerprint_tail_fits(f, end, m) && fingerprint_traits_at(f, end).dated);

    /* Where the source was rotated away, the next generation may merely end as that one did. */
    if (latest_holder(c, is_generation))
        return dated &&
               (begins_with_last_lines(c, end) ||
                (head->first == m->first && fingerprint_traits(head->text, head->size).dated));
    /* A report that is written anew each night may differ from the last only in its first line. */
    bool begins_or_trimmed = head->first == m->first || end + TRIM_MIN <= m->position;
    return dated || (begins_or_trimmed && (!was_absent(m) || c->holder_count > 0) &&
                     !has_successor(c->evidence, m) && !fingerprint_traits_at(f, end).brief &&
                     fingerprint_tail_fits(f, end, m));
}

/* Turns the verdict on a new log into another, if the file is an edit of the latest live source. */
static void consider_edit(const evidence *e, verdict *v)
{
    const file_view *f = e->file;
    candidate c = {.evidence = e, .file = f, .mark = latest_live_source(e)};
    /* A file that has all of the source in its place is no edit of it, whatever else it is. */
    if (!c.mark || f->modified_ns < c.mark->live_from_ns || fingerprint_contains(f, c.mark))
        return;
    find_holders(&c);
    bool still_exists = latest_holder(&c, exists);
    ending_search found = fingerprint_find_ending(f, c.mark);
    uint64_t end = found.end;
    bool outdated =
        v->mark && v->mark != c.mark && v->mark->position > end && fingerprint_contains(f, v->mark);
    if (end > 0 && !outdated && is_edit(&c, end)) {
        bool draft = is_backup(f) && still_exists;
        *v = (verdict){draft ? VERDICT_COPY : VERDICT_EDITED, c.mark, end, .provisional = draft};
        return;
    }
    /* After a rotation, lines in common mean something only if they are dated. */
    bool replaced = !latest_holder(&c, is_generation);
    bool alike = found.seen || e->head->first == c.mark->first ||
                 latest_holder(&c, is_editor_backup) || begins_with_last_lines(&c, end) ||
                 (c.holder_count > 0 && !fingerprint_traits(e->head->text, e->head->size).dated);
    v->provisional |= replaced;
    if (!v->mark && ((replaced && alike) || found.dated_line ||
                     (c.holder_count > 0 && !c.holders[0].compressed &&
                      fingerprint_same_up_to_last_line(&c.holders[0], f, c.mark->position))))
        v->mark = c.mark;
}

/* == The decision == */

static bool is_better(match found, const mark *m, match best, const mark *best_mark)
{
    if (found != best || best == MATCH_NONE)
        return found > best;
    if (m->position != best_mark->position)
        return m->position > best_mark->position;
    return m->modified_ns > best_mark->modified_ns;
}

/* The best match that `judge_one` finds among the sources. Sets `*best_mark` unless it is none. */
static match best_match(const evidence *e, match (*judge_one)(candidate *c), const mark **best_mark)
{
    match best = MATCH_NONE;
    for (size_t i = 0; i < e->mark_count; i++) {
        const mark *m = e->marks[i];
        if (m->position == 0 || (m->first != e->head->first && m->position > e->head->first_size &&
                                 e->head->first_size < e->head->size))
            continue;
        candidate c = {.evidence = e, .file = e->file, .mark = m};
        match found = judge_one(&c);
        if (is_better(found, m, best, *best_mark)) {
            best = found;
            *best_mark = m;
        }
    }
    return best;
}

static bool begins_like_another(const evidence *e)
{
    for (size_t i = 0; i < e->mark_count; i++)
        if (e->marks[i]->first == e->head->first && e->marks[i]->position > 0)
            return !is_live(e->file) || fingerprint_traits(e->head->text, e->head->size).dated;
    return false;
}

verdict identity_decide(const evidence *e)
{
    const mark *m = NULL;
    match best = best_match(e, judge, &m);
    if (best > MATCH_DOUBTFUL) {
        bool shared = best == MATCH_SHARED || best == MATCH_SAVED || best == MATCH_COMPANION;
        return (verdict){.kind = shared ? VERDICT_SHARED : VERDICT_HOME, .mark = m};
    }

    bool provisional = m || begins_like_another(e);
    if (best_match(e, judge_early_copy, &m) > MATCH_DOUBTFUL)
        return (verdict){.kind = VERDICT_COPY, .mark = m, .provisional = true};
    verdict v = {.kind = VERDICT_NEW, .mark = m, .provisional = provisional};
    consider_edit(e, &v);
    return v;
}

/* == Batches that were read without knowing the database's marks == */

void identity_observe(overlap *o, const mark *stored, const part *p)
{
    if (part_is_bare(p))
        return;
    const char *text = part_text(p), *end = text + (p->to.position - p->base);
    if (p->base == 0)
        o->head = fingerprint_traits(text, (size_t)(end - text));
    if (o->verified)
        return;
    for (const char *at = text; !o->has_last_line && (at = memchr(at, '\n', (size_t)(end - at)));)
        o->has_last_line = ending_has_last_line(stored->ending, text, (size_t)(++at - text));
    if (p->from > stored->position || o->refuted)
        return;
    uint64_t common = LESSER(stored->position, p->to.position);
    uint64_t start = proof_start(common);
    o->traits = fingerprint_traits(text + (start - p->base), (size_t)(common - start));
    if (common >= PROOF_SIZE && p->to.head != stored->head)
        o->refuted = true;
    else if (common == stored->position)
        o->refuted = !(o->verified = part_mark_at(p, common).tail == stored->tail);
}

bool identity_may_be_edit(const overlap *o, const mark *stored, const mark *offered)
{
    return !o->verified && stored->family == offered->family && stored->live_to_ns &&
           stored->modified_ns < offered->modified_ns &&
           (o->has_last_line || stored->first == offered->first);
}

likeness identity_compare(const overlap *o, const mark *stored, const mark *offered)
{
    if (o->refuted || (stored->state == SOURCE_COPY && offered->position != stored->position))
        return LIKENESS_NONE;
    bool same_file = is_same_inode(offered->inode, offered->birth_ns, stored);
    bool same_time = offered->modified_ns == stored->modified_ns;
    if (!o->verified) {
        if (offered->first != stored->first || offered->position >= stored->position)
            return LIKENESS_NONE;
        bool in_lifetime = offered->modified_ns >= stored->live_from_ns &&
                           offered->modified_ns <= stored->modified_ns;
        if (in_lifetime && (same_file || same_time))
            return LIKENESS_FILE;
        if (o->head.dated && offered->position >= PROOF_SIZE)
            return LIKENESS_TEXT;
        return in_lifetime || same_file || offered->position >= PROOF_SIZE ? LIKENESS_DOUBTFUL
                                                                           : LIKENESS_NONE;
    }

    /* Two live logs may get the same lines, as syslog and messages do. */
    if (!same_file && !same_time && offered->family != stored->family && was_live(offered) &&
        was_live(stored))
        return LIKENESS_DOUBTFUL;
    if (same_time || o->traits.dated || stored->position > REPEATED_TEXT_MAX)
        return same_file || same_time ? LIKENESS_FILE : LIKENESS_TEXT;
    /* The reader passed over a rotated file that may be the stored source. */
    bool rotated_since = offered->since_ns >= stored->modified_ns;
    bool may_recur = o->traits.brief || o->head.repeats;
    if (offered->position == stored->position || rotated_since || was_absent(stored) ||
        (may_recur && !offered->birth_ns && stored->state != SOURCE_UNKNOWN) ||
        (!same_file && (may_recur || was_live(offered) || !was_live(stored))))
        return LIKENESS_DOUBTFUL;
    return same_file ? LIKENESS_FILE : LIKENESS_TEXT;
}
