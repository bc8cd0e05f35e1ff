/* Keeps a mark up to date with its source's home: the file that the source was last seen in. */
#include "identity/facts.h"
#include "identity/identity.h"

bool identity_is_home(const file_view *f, const mark *m)
{
    /* Without birth times, a reused inode is told from the old file only by its kind. */
    bool kind_fits = m->birth_ns || f->compressed == (m->state == SOURCE_ARCHIVED);
    return is_same_inode(f->inode, f->birth_ns, m) && kind_fits;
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
