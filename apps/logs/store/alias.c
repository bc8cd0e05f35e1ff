#include "store/alias.h"

#include "identity/overlap.h"

enum { PAIRS_MAX = 16 }; /* so that many logs with one header cost no more than different ones */

typedef struct stored_source {
    mark mark;
    struct stored_source *next_alike; /* with the same first line */
    bool claimed;                     /* an offered source has been matched with it */
    bool continued;                   /* and goes past its mark */
} stored_source;

typedef struct offered_source {
    mark mark;     /* where its last part ends */
    uint64_t from; /* where its first part starts */
    bool resolved;
    uint64_t alias;
    char *path;
    struct {
        stored_source *stored;
        overlap overlap;
    } pairs[PAIRS_MAX];
    size_t pair_count;
    struct offered_source *next;
} offered_source;

void aliases_free(belay_ctx *ctx, aliases *a)
{
    for (offered_source *next, *o = a->first_offered; o; o = next) {
        next = o->next;
        belay_free(ctx, o->path);
        belay_free(ctx, o);
    }
    bytes_free(ctx, &a->stored);
    bytes_free(ctx, &a->batch);
    map_free(ctx, &a->stored_by_id);
    map_free(ctx, &a->stored_by_inode);
    map_free(ctx, &a->latest_by_family);
    map_free(ctx, &a->stored_by_first_line);
    map_free(ctx, &a->offered_by_id);
    *a = (aliases){0};
}

void aliases_open(belay_ctx *ctx, aliases *a, const bytes *marks)
{
    aliases_free(ctx, a);
    const belay_buffer list = {marks->data, marks->size};
    for (const mark *m = NULL; (m = mark_list_next(&list, m));)
        if (m->position > 0)
            bytes_append(ctx, &a->stored, &(stored_source){.mark = *m}, sizeof(stored_source));
    stored_source *s = (stored_source *)a->stored.data;
    for (size_t i = 0; i < a->stored.size / sizeof *s; i++) {
        s[i].next_alike = map_get(&a->stored_by_first_line, s[i].mark.first);
        map_put(ctx, &a->stored_by_first_line, s[i].mark.first, &s[i]);
        map_put(ctx, &a->stored_by_inode, s[i].mark.inode, &s[i]);
        const stored_source *latest = map_get(&a->latest_by_family, s[i].mark.family);
        if (!latest || latest->mark.live_to_ns <= s[i].mark.live_to_ns)
            map_put(ctx, &a->latest_by_family, s[i].mark.family, &s[i]);
        map_put(ctx, &a->stored_by_id, s[i].mark.source, &s[i]);
    }
}

static void add_pair(offered_source *o, stored_source *s)
{
    for (size_t i = 0; i < o->pair_count; i++)
        if (o->pairs[i].stored == s)
            return;
    if (s)
        o->pairs[o->pair_count++].stored = s;
}

static offered_source *add_offered(belay_ctx *ctx, aliases *a, const part *p)
{
    offered_source *o = need(ctx, belay_alloc(ctx, BELAY_INSTANCE, sizeof *o));
    o->from = p->from;
    o->alias = p->to.source;
    text_set(ctx, &o->path, part_text(p) + p->file.at);
    *(a->last_offered ? &a->last_offered->next : &a->first_offered) = o;
    a->last_offered = o;
    map_put(ctx, &a->offered_by_id, p->to.source, o);

    add_pair(o, map_get(&a->stored_by_id, p->to.source));
    add_pair(o, p->to.inode ? map_get(&a->stored_by_inode, p->to.inode) : NULL);
    add_pair(o, map_get(&a->latest_by_family, p->to.family));
    /* Those of its own family come first, in case there are too many. */
    for (int strangers = 0; strangers <= 1; strangers++)
        for (stored_source *s = map_get(&a->stored_by_first_line, p->to.first);
             s && o->pair_count < PAIRS_MAX; s = s->next_alike)
            if (strangers || s->mark.family == p->to.family)
                add_pair(o, s);
    return o;
}

void aliases_observe(belay_ctx *ctx, aliases *a, const belay_buffer *batch)
{
    for (const part *p = NULL; (p = batch_next(batch, p));) {
        stored_source *known = map_get(&a->stored_by_id, p->to.source);
        if (known && part_is_bare(p) && p->to.tail == known->mark.tail)
            known->claimed = true; /* The run knew it, and has not taken another file for it. */
        if (p->stream || part_is_bare(p))
            continue;
        offered_source *o = map_get(&a->offered_by_id, p->to.source);
        o = o ? o : add_offered(ctx, a, p);
        o->mark = p->to;
        for (size_t i = 0; i < o->pair_count; i++)
            overlap_observe(&o->pairs[i].overlap, &o->pairs[i].stored->mark, p);
    }
}

/* Matches the source with a stored one to which it has this likeness, if there is one. */
static void match(offered_source *o, likeness wanted)
{
    stored_source *best = NULL;
    for (size_t i = 0; i < o->pair_count && !o->resolved; i++) {
        stored_source *s = o->pairs[i].stored;
        const overlap *seen = &o->pairs[i].overlap;
        /* Only one source can go on from the stored one, and of several that have the same undated
         * text, only one can be it. */
        bool taken =
            (s->continued && o->mark.position > s->mark.position) ||
            (s->claimed && !seen->traits.dated && s->mark.modified_ns != o->mark.modified_ns);
        if (!taken && (wanted != LIKENESS_DOUBTFUL || seen->verified) &&
            overlap_judge(seen, &s->mark, &o->mark) == wanted &&
            (!best || s->mark.position > best->mark.position))
            best = s;
    }
    if (best) {
        o->alias = best->mark.source;
        o->resolved = best->claimed = true;
        best->continued |= o->mark.position > best->mark.position;
    }
}

/* A source that goes on under a stored id was read by a run that knew the stored mark. */
static void match_own_id(offered_source *o)
{
    stored_source *s = o->pair_count > 0 ? o->pairs[0].stored : NULL;
    if (s && s->mark.source == o->mark.source && s->mark.state != SOURCE_COPY && o->from > 0 &&
        o->from <= s->mark.position && !o->pairs[0].overlap.refuted)
        o->resolved = s->claimed = s->continued = true;
}

static void leave_unmatched(belay_ctx *ctx, const aliases *a, offered_source *o)
{
    while (map_get(&a->stored_by_id, o->alias))
        o->alias = hash_bytes(o->alias, &o->mark.modified_ns, sizeof o->mark.modified_ns);
    for (size_t i = 0; i < o->pair_count && o->from == 0; i++) {
        const stored_source *s = o->pairs[i].stored;
        const overlap *seen = &o->pairs[i].overlap;
        bool latest = s == map_get(&a->latest_by_family, o->mark.family);
        if (overlap_judge(seen, &s->mark, &o->mark) ||
            (latest && (!s->claimed || seen->has_dated_last_line) &&
             overlap_may_be_edit(seen, &s->mark, &o->mark))) {
            belay_log(ctx, BELAY_WARN,
                      "what a fallback has from %s begins like a stored log, and nothing shows "
                      "whether it is that log or a new one; lines may be stored twice",
                      o->path);
            return;
        }
    }
}

void aliases_resolve(belay_ctx *ctx, aliases *a)
{
    for (offered_source *o = a->first_offered; o; o = o->next)
        match_own_id(o);
    for (likeness wanted = LIKENESS_FILE; wanted > LIKENESS_DOUBTFUL; wanted--)
        for (offered_source *o = a->first_offered; o; o = o->next)
            match(o, wanted);
    /* A source whose start was delivered earlier cannot be stored as a new one. */
    for (offered_source *o = a->first_offered; o; o = o->next)
        if (o->from > 0)
            match(o, LIKENESS_DOUBTFUL);
    for (offered_source *o = a->first_offered; o; o = o->next)
        if (!o->resolved)
            leave_unmatched(ctx, a, o);
}

static void apply_to(const aliases *a, uint64_t *id)
{
    const offered_source *o = map_get(&a->offered_by_id, *id);
    if (o)
        *id = o->alias;
}

belay_buffer aliases_apply(belay_ctx *ctx, aliases *a, const belay_buffer *batch)
{
    a->batch.size = 0;
    bytes_append(ctx, &a->batch, batch->data, batch->size);
    belay_buffer copy = {a->batch.data, a->batch.size};
    for (part *p = NULL; (p = (part *)batch_next(&copy, p));) {
        apply_to(a, &p->to.source);
        apply_to(a, &p->prelude.source);
    }
    return copy;
}
