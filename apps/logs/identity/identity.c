/* Each stored source is judged against the file, and the best match wins. A file that contains none
 * may be an early copy of one, or an edit. Otherwise it is a new log. */
#include "identity/candidate.h"

/* How a file relates to a source whose stored text it contains. A later one is a better match. */
typedef enum match {
    MATCH_NONE,
    MATCH_DOUBTFUL,  /* it may be the source, or the same text written again */
    MATCH_ADOPTED,   /* it has taken the place of a file of another family */
    MATCH_SHARED,    /* it is a copy, and the source is still in another file */
    MATCH_SAVED,     /* it is a copy, and the source's file may have been emptied since */
    MATCH_MOVED,     /* it has taken the place of the source's file */
    MATCH_SAME_TIME, /* so it has, and it kept that file's modification time */
    MATCH_COMPANION, /* it is the archive of the source's file, or was known to be a copy */
    MATCH_HOME,      /* it is the source's file */
} match;

/* == Files that contain a source's stored text == */

/* Whether `f` has kept the source, or was emptied and then got the same text again. `copy` is the
 * latest copy of it, or NULL. A log that is appended to grows with each write, so one that was
 * written to and has not grown was started afresh, or merely touched. */
static match judge_rewriting(const candidate *c, const file_view *f, const file_view *copy)
{
    const mark *m = c->mark;
    if (c->dated && m->position > REPEATED_TEXT_MAX)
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
    return may_be_repeat(c, f) && !has_time(f, c->mark->modified_ns) ? MATCH_DOUBTFUL
                                                                     : MATCH_ADOPTED;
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
    /* So it has if this is the file that the source was in, and was seen emptied after the copy. */
    if (holder && !c->distinctive && !was_live(m) && f->birth_ns && f->birth_ns <= m->live_from_ns)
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
    if (c->distinctive || f->source == c->mark->source || is_snapshot(c)) {
        if (f->length > c->mark->position && !live)
            return MATCH_MOVED;
        return c->distinctive ? MATCH_COMPANION : MATCH_SHARED;
    }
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
    if (m->state == SOURCE_COPY && (is_live(f) || f->length != m->position))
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
    bool whole_head = f->length >= SAMPLE_SIZE;
    if (!is_usable(m) || f->length >= m->position ||
        (m->first != head->first && head->first_size < head->size) ||
        (whole_head && !fingerprint_head_fits(head, m)))
        return MATCH_NONE;
    if (f->source == m->source && f->modified_ns <= m->modified_ns && !is_live(f) &&
        !identity_is_home(f, m))
        return MATCH_SHARED; /* It held all of the source until the source grew. */

    if (m->state == SOURCE_ARCHIVED && !m->live_to_ns && f->modified_ns > m->modified_ns &&
        !whole_head)
        return MATCH_NONE; /* It is a later generation, which spares decompressing each earlier one.
                            */

    find_holders(c);
    bool related = m->family == f->family;
    const file_view *original = c->holder_count > 0 ? &c->holders[0] : NULL;
    if (original && !fingerprint_same_text(f, f->length, original, f->length, f->length))
        return MATCH_NONE;
    if (!original && m->first != head->first)
        return MATCH_NONE;
    weigh_text(c, original ? f->length : LESSER(f->length, SAMPLE_SIZE));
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

/* Whether its first line is dated and is another source's too, as in a copy that is half made. */
static bool begins_like_another(const evidence *e)
{
    for (size_t i = 0; i < e->mark_count; i++)
        if (e->marks[i]->first == e->head->first && e->marks[i]->position > 0)
            return fingerprint_is_dated(e->head->text, e->head->text + e->head->first_size);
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
