/* Recognises a log in which lines were changed or removed, by finding its last stored lines again.
 */
#include "identity/candidate.h"

enum { TRIM_MIN = 256 }; /* a trim takes off more than a changed first line does */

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

void consider_edit(const evidence *e, verdict *v)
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
