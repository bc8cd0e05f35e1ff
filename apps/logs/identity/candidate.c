#include "identity/candidate.h"

bool is_superseded(const evidence *e, const mark *m)
{
    for (size_t i = 0; (was_live(m) || was_absent(m)) && i < e->mark_count; i++) {
        const mark *other = e->marks[i];
        if (is_usable(other) && is_same_inode(other->inode, other->birth_ns, m) &&
            other->live_from_ns > m->live_from_ns && other->modified_ns >= m->modified_ns)
            return true;
    }
    return false;
}

bool has_successor(const evidence *e, const mark *m)
{
    for (size_t i = 0; i < e->mark_count; i++)
        if (is_usable(e->marks[i]) && e->marks[i]->family == m->family &&
            e->marks[i]->modified_ns > m->modified_ns)
            return true;
    return false;
}

bool was_rotated_unseen(const evidence *e, const mark *m)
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

void find_holders(candidate *c)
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

bool looks_recurrent(const file_view *f, uint64_t position)
{
    return fingerprint_traits_at(f, LESSER(f->length, SAMPLE_SIZE)).repeats ||
           fingerprint_traits_at(f, LESSER(f->length, position + SAMPLE_SIZE)).dated;
}

void weigh_text(candidate *c, uint64_t position)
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
    c->dated = common.dated;
    c->distinctive = !written_twice && (common.dated || position > REPEATED_TEXT_MAX);
    c->may_recur = !c->distinctive && (written_twice || begun_twice || common.brief ||
                                       looks_recurrent(c->file, position));
}

bool may_be_repeat(const candidate *c, const file_view *f)
{
    return c->may_recur || (!c->distinctive && f->length == c->mark->position);
}

const file_view *latest_holder(const candidate *c, holder_test *test)
{
    const file_view *latest = NULL;
    for (size_t i = 0; i < c->holder_count; i++)
        if (test(c, &c->holders[i]) && (!latest || c->holders[i].modified_ns > latest->modified_ns))
            latest = &c->holders[i];
    return latest;
}

bool exists(const candidate *c, const file_view *holder)
{
    (void)c;
    return !holder->deleted;
}

bool is_live_holder(const candidate *c, const file_view *holder)
{
    return exists(c, holder) && is_live(holder);
}

bool is_editor_backup(const candidate *c, const file_view *holder)
{
    (void)c;
    return holder->role == ROLE_EDITOR_BACKUP;
}

bool is_twin(const candidate *c, const file_view *holder)
{
    return !holder->deleted && !c->file->deleted && holder->stem == c->file->stem &&
           holder->compressed != c->file->compressed;
}

bool is_generation(const candidate *c, const file_view *holder)
{
    return exists(c, holder) && !is_backup(holder) && !is_twin(c, holder);
}

bool is_rotated_generation(const candidate *c, const file_view *holder)
{
    return is_generation(c, holder) && !is_live(holder);
}
