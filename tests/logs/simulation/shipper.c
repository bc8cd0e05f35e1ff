#include "shipper.h"

#include "identity/identity.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FAMILY = 1, CHUNK_SIZE = 4500 };

static mark *find_mark(mark_table *t, uint64_t source)
{
    for (size_t i = 0; i < t->count; i++)
        if (t->marks[i].source == source)
            return &t->marks[i];
    return NULL;
}

static mark *put_mark(mark_table *t, const mark *m)
{
    mark *slot = find_mark(t, m->source);
    if (!slot && t->count == SOURCES_MAX)
        abort();
    slot = slot ? slot : &t->marks[t->count++];
    *slot = *m;
    return slot;
}

/* == The databases == */

/* Returns false if a part was left out because what comes before it is missing. */
static bool commit(shipper *s, mark_table *t, const belay_buffer *batch)
{
    bool first = t == &s->first;
    plan_open(s->ctx, &s->plan,
              &(batch_range){.batch = batch, .to = SIZE_MAX, .gaps = first ? NO_GAPS : ANY_GAPS});
    for (size_t i = 0; i < t->count; i++)
        if (map_get(&s->plan.update_by_source, t->marks[i].source))
            plan_set_stored_mark(&s->plan, &t->marks[i]);
    plan_complete(s->ctx, &s->plan);

    const entry *rows = (const entry *)s->plan.rows.data;
    for (size_t i = 0; first && i < s->plan.rows.size / sizeof *rows; i++) {
        const char *raw = part_text(rows[i].part) + rows[i].row->texts[ROW_RAW].at;
        s->stored[line_number(raw, raw + rows[i].row->texts[ROW_RAW].size)]++;
    }
    const mark_update *moved = (const mark_update *)s->plan.updates.data;
    for (size_t i = 0; i < s->plan.updates.size / sizeof *moved; i++)
        put_mark(t, &moved[i].mark);
    return !s->plan.result.gap;
}

static void catch_up(shipper *s)
{
    static const char no_path[8];
    if (s->outbox.size == 0)
        return;
    bytes list = {0};
    for (size_t i = 0; i < s->first.count; i++) {
        bytes_append(s->ctx, &list, &s->first.marks[i], sizeof(mark));
        bytes_append(s->ctx, &list, no_path, sizeof no_path);
    }
    belay_buffer batch = {s->outbox.data, s->outbox.size};
    aliases_open(s->ctx, &s->aliases, &list);
    aliases_observe(s->ctx, &s->aliases, &batch);
    aliases_resolve(s->ctx, &s->aliases);
    batch = aliases_apply(s->ctx, &s->aliases, &batch);
    bool whole = commit(s, &s->first, &batch);
    world_trace(s->world, "  the outbox gives %u rows%s", (unsigned)s->plan.result.stored,
                whole ? "" : ", and has a gap");
    s->outbox.size = 0;
    bytes_free(s->ctx, &list);
}

/* Stores the lines of `f` from `from` up to the mark; or for NULL, a bare part. Returns false if
 * the process is killed first. */
static bool store(shipper *s, const sim_file *f, uint64_t from, const mark *to)
{
    static const char padding[16];
    if (s->parts_until_kill > 0 && --s->parts_until_kill == 0)
        return false;
    part p = {.from = from, .to = *to, .base = f ? tail_start(from) : to->position};
    s->part.size = 0;
    bytes_append(s->ctx, &s->part, &p, sizeof p);
    for (uint64_t at = from; f && at < to->position; p.row_count++) {
        row r = {.start = at, .end = at + first_line_size(f->text + at, (size_t)(f->size - at))};
        r.texts[ROW_RAW] = (slice){(uint32_t)(at - p.base), (uint32_t)(r.end - at)};
        r.texts[ROW_CAUSE].at = SLICE_NULL;
        bytes_append(s->ctx, &s->part, &r, sizeof r);
        at = r.end + 1;
    }
    p.file.at = p.real_path.at = (uint32_t)(to->position - p.base);
    bytes_append(s->ctx, &s->part, f ? f->text + p.base : "", p.file.at);
    bytes_append(s->ctx, &s->part, padding, 8 + -s->part.size % 8);
    p.size = s->part.size;
    memcpy(s->part.data, &p, sizeof p);

    if (s->first_is_down)
        bytes_append(s->ctx, &s->outbox, s->part.data, s->part.size);
    commit(s, s->first_is_down ? &s->fallback : &s->first,
           &(belay_buffer){s->part.data, s->part.size});
    return true;
}

/* == The files == */

static size_t read_text(const file_view *view, uint64_t position, char *out, size_t size)
{
    const sim_file *f = view->user;
    size = (size_t)LESSER(size, f->size - LESSER(f->size, position));
    if (size > 0)
        memcpy(out, f->text + position, size);
    return size;
}

static bool is_the_log(void *user, const char *path)
{
    (void)user;
    return strcmp(path, "app.log") == 0;
}

static file_view describe(sim_file *f)
{
    name_origin origin;
    name_find_origin(f->name, is_the_log, NULL, &origin);
    bool live = is_the_log(NULL, f->name);
    if (!live && !origin.known)
        abort();
    return (file_view){
        .inode = f->inode,
        .birth_ns = f->birth_ns,
        .modified_ns = f->modified_ns,
        .length = f->size,
        .family = FAMILY,
        .stem = hash_bytes(0, f->name, name_stem_size(f->name)),
        .source = f->source,
        .role = live && f->named ? ROLE_LIVE : origin.role,
        .compressed = f->compressed,
        .deleted = !f->named,
        .read = read_text,
        .user = f,
    };
}

/* One look at the folder. */
typedef struct look {
    shipper *shipper;
    file_view views[FILES_MAX];
    size_t count;
    const file_view *current;
    const mark *edited; /* the source that has given way to an edited one */
} look;

static size_t locate(void *user, const mark *m, file_view found[LOCATIONS_MAX])
{
    const look *l = user;
    size_t count = 0;
    for (size_t i = l->count; i-- > 0 && count < LOCATIONS_MAX;) {
        const file_view *v = &l->views[i];
        bool has_inode = v->inode == m->inode && v->birth_ns == m->birth_ns;
        if (v != l->current && (has_inode || v->source == m->source))
            found[count++] = *v;
    }
    return count;
}

static verdict decide(look *l, const file_head *head)
{
    shipper *s = l->shipper;
    const mark *marks[SOURCES_MAX];
    for (size_t i = 0; i < s->known.count; i++)
        marks[i] = &s->known.marks[i];
    return identity_decide(
        &(evidence){.file = l->current,
                    .head = head,
                    .live = world_find(s->world, "app.log") ? &l->views[l->count - 1] : NULL,
                    .marks_may_be_old = s->began_on_fallback,
                    .marks = marks,
                    .mark_count = s->known.count,
                    .locate = locate,
                    .user = l});
}

static mark *begin_source(shipper *s, const file_view *view, const file_head *head,
                          verdict_kind kind)
{
    mark m = {.source = identity_new_id(view, head, "simulated"),
              .first = head->first,
              .family = FAMILY,
              .since_ns = 1,
              .state = kind == VERDICT_COPY ? SOURCE_COPY : SOURCE_UNKNOWN};
    do
        m.source = hash_bytes(m.source, NULL, 0);
    while (find_mark(&s->known, m.source));
    return put_mark(&s->known, &m);
}

/* Reads from the mark to the end of the file. */
static bool read_rest(shipper *s, const file_view *view, mark *m, bool home)
{
    const sim_file *f = view->user;
    while (m->position < f->size) {
        uint64_t from = m->position, to = LESSER(from + CHUNK_SIZE, f->size);
        while (f->text[to - 1] != '\n')
            to--;
        if (home)
            identity_set_home(m, view);
        fingerprint_move_mark(view, m, to);
        m->modified_ns = view->modified_ns;
        if (!store(s, f, from, m))
            return false;
    }
    return true;
}

static bool read_file(look *l, file_view *view)
{
    static const char *const kinds[] = {"new", "home", "shared", "copy", "edited"};
    shipper *s = l->shipper;
    sim_file *f = view->user;
    file_head head;
    fingerprint_read_head(view, &head);
    l->current = view;
    verdict v = decide(l, &head);
    bool doubtful = v.kind == VERDICT_NEW && v.mark;
    s->warnings += doubtful;
    l->edited = v.kind == VERDICT_EDITED ? v.mark : l->edited;

    bool known = v.kind == VERDICT_HOME || v.kind == VERDICT_SHARED;
    mark *m = known ? (mark *)v.mark : begin_source(s, view, &head, v.kind);
    if (doubtful) {
        put_mark(&s->doubted, m);
        put_mark(&s->doubted, v.mark);
    }
    /* A warning about two sources stands for as long as they grow. */
    s->warnings += m->position < f->size && find_mark(&s->doubted, m->source);
    mark before = *m;
    bool home = v.kind != VERDICT_SHARED;
    world_trace(s->world, "  %s%s is %s%s: source %d, from %u to %zu", f->name,
                f->named ? "" : " (deleted)", kinds[v.kind], doubtful ? ", in doubt" : "",
                (int)(m - s->known.marks), (unsigned)m->position, f->size);
    view->source = f->source = m->source;
    uint64_t start = v.kind == VERDICT_COPY ? f->size : v.start;
    if (start > 0) {
        fingerprint_move_mark(view, m, start);
        identity_set_home(m, view);
        if (!store(s, NULL, 0, m))
            return false;
    }
    if (!read_rest(s, view, m, home))
        return false;
    if (home)
        identity_set_home(m, view);
    return memcmp(m, &before, sizeof *m) == 0 || store(s, NULL, m->position, m);
}

static bool was_copied_early(const shipper *s, const mark *m)
{
    for (size_t i = 0; i < s->known.count; i++)
        if (identity_is_early_copy(&s->known.marks[i], m))
            return true;
    return false;
}

/* As read/audit.c does it. */
static bool audit(look *l)
{
    shipper *s = l->shipper;
    bool has_live_file = world_find(s->world, "app.log");
    for (mark *m = s->known.marks; m < s->known.marks + s->known.count; m++) {
        if (m->state != SOURCE_LIVE && m->state != SOURCE_ROTATED)
            continue;
        file_view holders[FILES_MAX];
        size_t count = 0;
        for (const file_view *v = l->views; v < l->views + l->count; v++)
            if (v->source == m->source)
                holders[count++] = *v;
        mark before = *m;
        identity_review(m, holders, count, has_live_file);
        if (memcmp(m, &before, sizeof *m) == 0)
            continue;
        if (m->state == SOURCE_MISSING && has_live_file && m != l->edited &&
            !was_copied_early(s, m)) {
            world_trace(s->world, "  warning: source %d is lost", (int)(m - s->known.marks));
            s->warnings++;
        }
        if (!store(s, NULL, m->position, m))
            return false;
    }
    return true;
}

static int compare_views(const void *a, const void *b)
{
    if (identity_goes_before(a, b) || identity_goes_before(b, a))
        return identity_goes_before(a, b) ? -1 : 1;
    return ((const file_view *)a)->compressed - ((const file_view *)b)->compressed;
}

static bool read_folder(shipper *s)
{
    look l = {.shipper = s};
    for (sim_file *f = s->world->files; f < s->world->files + FILES_MAX; f++)
        if (f->exists) {
            f->held_open = !f->compressed;
            f->source = f->size > 0 ? f->source : 0;
            l.views[l.count++] = describe(f);
        }
    qsort(l.views, l.count, sizeof *l.views, compare_views);
    for (file_view *v = l.views; v < l.views + l.count; v++)
        if (v->length > 0 && !read_file(&l, v))
            return false;
    /* A file that held a source is looked at again once another has taken that source further. */
    for (file_view *v = l.views; v < l.views + l.count; v++)
        if (v->source && v->length < find_mark(&s->known, v->source)->position && !read_file(&l, v))
            return false;
    return audit(&l);
}

/* == The process == */

void shipper_stop(shipper *s)
{
    if (s->running)
        world_trace(s->world, "the tool ends");
    s->running = false;
    for (sim_file *f = s->world->files; f < s->world->files + FILES_MAX; f++) {
        f->exists = f->exists && f->named;
        f->held_open = false;
        f->source = 0;
    }
}

static void learn_marks(shipper *s)
{
    const mark_table *t = s->first_is_down ? &s->fallback : &s->first;
    if (!s->first_is_down)
        catch_up(s);
    s->began_on_fallback = s->first_is_down;
    s->known.count = t->count;
    memcpy(s->known.marks, t->marks, t->count * sizeof *t->marks);
}

bool shipper_look(shipper *s, unsigned kill_after)
{
    world_trace(s->world, s->running ? "the tool looks" : "the tool starts");
    if (!s->running)
        learn_marks(s);
    s->running = true;
    s->parts_until_kill = kill_after;
    if (!read_folder(s)) {
        world_trace(s->world, "the tool is killed");
        shipper_stop(s);
        return false;
    }
    for (sim_file *f = s->world->files; f < s->world->files + FILES_MAX; f++)
        f->read = true;
    return true;
}

void shipper_set_outage(shipper *s, bool down)
{
    world_trace(s->world, down ? "the first database goes down" : "the first database returns");
    s->first_is_down = down;
    if (!s->running || down)
        return;
    learn_marks(s);
    for (sim_file *f = s->world->files; f < s->world->files + FILES_MAX; f++)
        f->source = find_mark(&s->known, f->source) ? f->source : 0;
}

void shipper_reset(shipper *s)
{
    s->doubted.count = s->first.count = s->fallback.count = s->outbox.size = s->warnings = 0;
    s->running = s->first_is_down = false;
    memset(s->stored, 0, sizeof s->stored);
}
