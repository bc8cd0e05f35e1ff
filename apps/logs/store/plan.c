#include "store/plan.h"

#include <string.h>

place entry_place(const entry *e)
{
    bool continues = e->part->prelude.source != 0 && e->row == part_rows(e->part);
    return continues ? e->part->prelude : (place){e->part->to.source, e->row->start};
}

void plan_open(belay_ctx *ctx, plan *pl, const batch_range *s)
{
    const belay_buffer *batch = s->batch;
    pl->range = *s;
    pl->result = (load_result){0};
    size_t parts = 0;
    for (const part *p = NULL; (p = batch_next(batch, p));)
        parts++;
    pl->updates.size = pl->rows.size = pl->rejects.size = pl->replaced.size = pl->conflicts.size =
        0;
    map_clear(&pl->update_by_source);
    mark_update *next = (mark_update *)bytes_reserve(ctx, &pl->updates, parts * sizeof *next);
    for (const part *p = NULL; (p = batch_next(batch, p));) {
        if (map_get(&pl->update_by_source, p->to.source))
            continue;
        *next = (mark_update){.mark.source = p->to.source};
        map_put(ctx, &pl->update_by_source, p->to.source, next++);
        pl->updates.size += sizeof *next;
    }
}

void plan_set_stored_mark(plan *pl, const mark *m)
{
    mark_update *found = map_get(&pl->update_by_source, m->source);
    found->mark = *m;
}

void plan_know(belay_ctx *ctx, plan *pl, const mark *m)
{
    if (m->position > 0)
        map_put(ctx, &pl->known, m->source, pl);
}

bool plan_begins_source(const plan *pl, const part *p)
{
    const mark_update *have = map_get(&pl->update_by_source, p->to.source);
    return pl->range.rereadable && !p->stream && p->from == 0 && p->to.position > 0 &&
           have->mark.position == 0;
}

void plan_add_conflict(belay_ctx *ctx, plan *pl, const mark *m)
{
    if (!map_get(&pl->known, m->source))
        bytes_append(ctx, &pl->conflicts, m, sizeof *m);
}

/* Whether nothing tells the source that `p` begins from the stored one. */
static bool may_be_same(const part *p, const mark *stored)
{
    if (part_is_bare(p))
        return stored->first == p->to.first;
    if (stored->position <= p->to.position)
        return part_mark_at(p, stored->position).tail == stored->tail;
    if (p->to.position >= SAMPLE_SIZE)
        return stored->head == p->to.head;
    bool first_is_whole = memchr(part_text(p), '\n', p->to.position);
    return stored->first == p->to.first || !first_is_whole;
}

static bool must_yield(const plan *pl, const part *p)
{
    /* Its first row would be stored under an id that is not going to be used. */
    if (p->prelude.source && map_get(&pl->yielded, p->prelude.source))
        return true;
    const mark *conflicts = (const mark *)pl->conflicts.data;
    size_t count = plan_begins_source(pl, p) ? pl->conflicts.size / sizeof *conflicts : 0;
    for (size_t i = 0; i < count; i++)
        if (may_be_same(p, &conflicts[i]))
            return true;
    return false;
}

/* Whether the part goes on from the mark `have`. */
static bool continues(plan *pl, const part *p, const mark *have)
{
    if (have->position < p->from) {
        if (pl->range.gaps >= (p->stream ? GAPS_IN_STREAMS : ANY_GAPS))
            return true;
        pl->result.gap |= p->to.position > p->from; /* A mark alone is not worth keeping. */
    } else if (part_is_bare(p)) {
        if (have->position < p->to.position || have->position == 0 || have->tail == p->to.tail)
            return true;
    } else if (have->position <= p->to.position) {
        if (have->position == 0 || part_mark_at(p, have->position).tail == have->tail)
            return true;
    }
    pl->result.stale = true;
    return false;
}

static bool withdraw(bytes *entries, place at)
{
    entry *first = (entry *)entries->data;
    size_t count = entries->size / sizeof *first;
    for (size_t i = count; i-- > 0;) {
        place other = entry_place(&first[i]);
        if (other.source == at.source && other.position == at.position) {
            memmove(&first[i], &first[i + 1], (count - i - 1) * sizeof *first);
            entries->size -= sizeof *first;
            return true;
        }
    }
    return false;
}

static void plan_row(belay_ctx *ctx, plan *pl, entry e, uint64_t stored_to)
{
    if (e.row->start < stored_to && e.row->end <= stored_to)
        return;
    bool rejected = pl->range.cause || e.row->texts[ROW_CAUSE].at != SLICE_NULL;
    place at = entry_place(&e);
    if (e.row->start < stored_to || at.source != e.part->to.source) {
        if (!withdraw(&pl->rows, at) && !withdraw(&pl->rejects, at))
            bytes_append(ctx, &pl->replaced, &at, sizeof at);
        pl->result.rejected += pl->range.cause != NULL;
    } else {
        pl->result.stored += !rejected;
        pl->result.rejected += rejected;
        pl->result.escaped_bytes += e.row->escaped;
    }
    bytes_append(ctx, rejected ? &pl->rejects : &pl->rows, &e, sizeof e);
}

/* Plans the part's items from `from` up to `to`. */
static void plan_part(belay_ctx *ctx, plan *pl, const part *p, size_t from, size_t to)
{
    mark_update *have = map_get(&pl->update_by_source, p->to.source);
    if (must_yield(pl, p)) {
        map_put(ctx, &pl->yielded, p->to.source, pl);
        pl->result.stale = true;
        return;
    }
    if (!continues(pl, p, &have->mark))
        return;
    const row *rows = part_rows(p);
    for (size_t i = from; i < LESSER(to, p->row_count); i++)
        plan_row(ctx, pl, (entry){p, &rows[i]}, GREATER(have->mark.position, p->from));

    mark reached = to < p->row_count ? part_mark_at(p, GREATER(rows[to].start, p->from)) : p->to;
    if (reached.position <= have->mark.position && !part_is_bare(p))
        return;
    if (to >= p->row_count)
        pl->result.skipped_nuls += p->nuls;
    if (have->mark.state == SOURCE_COPY && reached.state != SOURCE_LIVE &&
        reached.position == have->mark.position)
        reached.state = SOURCE_COPY;
    if (have->mark.since_ns) /* A run that began on a fallback did not know it. */
        reached.since_ns = LESSER(reached.since_ns, have->mark.since_ns);
    *have = (mark_update){reached, p};
}

void plan_complete(belay_ctx *ctx, plan *pl)
{
    const batch_range *s = &pl->range;
    size_t item = 0;
    for (const part *p = NULL; item < s->to && (p = batch_next(s->batch, p));) {
        if (item + p->row_count >= s->from)
            plan_part(ctx, pl, p, s->from - LESSER(s->from, item), s->to - item);
        item += p->row_count + 1;
    }

    mark_update *updates = (mark_update *)pl->updates.data;
    size_t moved = 0;
    for (size_t i = 0; i < pl->updates.size / sizeof *updates; i++)
        if (updates[i].moved_by)
            updates[moved++] = updates[i];
    pl->updates.size = moved * sizeof *updates;
}
