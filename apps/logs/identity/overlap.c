#include "identity/overlap.h"

#include "identity/facts.h"

#include <string.h>

void overlap_observe(overlap *o, const mark *stored, const part *p)
{
    if (part_is_bare(p))
        return;
    const char *text = part_text(p), *end = text + (p->to.position - p->base);
    if (p->base == 0)
        o->head = fingerprint_traits(text, (size_t)(end - text));
    if (o->verified)
        return;
    for (const char *at = text, *line = text;
         !o->has_last_line && (at = memchr(at, '\n', (size_t)(end - at))); line = at) {
        o->has_last_line = ending_has_last_line(stored->ending, text, (size_t)(++at - text));
        o->has_dated_last_line = o->has_last_line && fingerprint_is_dated(line, at);
    }
    if (p->from > stored->position || o->refuted)
        return;
    uint64_t common = LESSER(stored->position, p->to.position);
    uint64_t start = tail_start(common);
    o->traits = fingerprint_traits(text + (start - p->base), (size_t)(common - start));
    if (common >= SAMPLE_SIZE && p->to.head != stored->head)
        o->refuted = true;
    else if (common == stored->position)
        o->refuted = !(o->verified = part_mark_at(p, common).tail == stored->tail);
}

bool overlap_may_be_edit(const overlap *o, const mark *stored, const mark *offered)
{
    return !o->verified && stored->family == offered->family && stored->live_to_ns &&
           stored->modified_ns < offered->modified_ns &&
           (o->has_last_line || stored->first == offered->first);
}

/* For a source whose parts all end before the stored mark. */
static likeness compare_shorter(const overlap *o, const mark *stored, const mark *offered)
{
    if (offered->first != stored->first || offered->position >= stored->position)
        return LIKENESS_NONE;
    bool same_file = is_same_inode(offered->inode, offered->birth_ns, stored);
    bool same_head = offered->position >= SAMPLE_SIZE; /* or it would have been refuted */
    bool in_lifetime =
        offered->modified_ns >= stored->live_from_ns && offered->modified_ns <= stored->modified_ns;
    if (in_lifetime && (same_file || offered->modified_ns == stored->modified_ns))
        return LIKENESS_FILE;
    if (same_head && o->head.dated)
        return LIKENESS_TEXT;
    return in_lifetime || same_file || same_head ? LIKENESS_DOUBTFUL : LIKENESS_NONE;
}

/* For a source that has the stored text, which its program could have written a second time. */
static likeness compare_undated(const overlap *o, const mark *stored, const mark *offered)
{
    bool grown = offered->position > stored->position;
    /* The reader has passed over a rotated file that may be the stored source. */
    bool rotated_since = offered->since_ns >= stored->modified_ns;
    if (!grown || rotated_since || was_absent(stored))
        return LIKENESS_DOUBTFUL;
    bool may_recur = o->traits.brief || o->head.repeats;
    if (is_same_inode(offered->inode, offered->birth_ns, stored)) {
        bool may_be_reused = !offered->birth_ns && stored->state != SOURCE_UNKNOWN;
        return may_recur && may_be_reused ? LIKENESS_DOUBTFUL : LIKENESS_FILE;
    }
    /* It is in another file, which is to be expected only if it has been rotated since. */
    return !may_recur && was_live(stored) && !was_live(offered) ? LIKENESS_TEXT : LIKENESS_DOUBTFUL;
}

likeness overlap_judge(const overlap *o, const mark *stored, const mark *offered)
{
    if (o->refuted || (stored->state == SOURCE_COPY && offered->position != stored->position))
        return LIKENESS_NONE;
    if (!o->verified)
        return compare_shorter(o, stored, offered);
    if (offered->modified_ns == stored->modified_ns)
        return LIKENESS_FILE;
    bool same_file = is_same_inode(offered->inode, offered->birth_ns, stored);
    /* Two live logs may get the same lines, as syslog and messages do. */
    if (!same_file && offered->family != stored->family && was_live(offered) && was_live(stored))
        return LIKENESS_DOUBTFUL;
    if (o->traits.dated || stored->position > REPEATED_TEXT_MAX)
        return same_file ? LIKENESS_FILE : LIKENESS_TEXT;
    return compare_undated(o, stored, offered);
}
