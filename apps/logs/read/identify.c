#include "read/identify.h"

#include "read/classify.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/random.h>

enum {
    ALIKE_MAX = 32,       /* so that many logs with one header cost no more than different ones */
    SETTLE_MAX_MS = 2000, /* a busy log never rests, so it is not waited for any longer */
};

/* The question about one file. */
typedef struct inquiry {
    belay_ctx *ctx;
    identifier *id;
    file *file;
    open_view open;
    file_head head;
    file outsider; /* a source's file that no scan has come upon */
} inquiry;

/* == Views == */

static size_t read_open_view(const file_view *view, uint64_t position, char *out, size_t size)
{
    const open_view *v = view->user;
    return content_read(v->ctx, v->content, position, out, size);
}

void identify_view(belay_ctx *ctx, file *f, open_view *v)
{
    *v = (open_view){file_describe(f), ctx, &f->content};
    v->view.read = read_open_view;
    v->view.user = v;
    struct stat status;
    if (fstat(f->content.fd, &status) != 0)
        THROW(ctx, "file.read", "%s: %s", f->path, strerror(errno));
    v->view.modified_ns =
        S_ISREG(status.st_mode) ? version_of(&status).modified_ns : wall_clock_ns();
    if (!v->view.compressed && !f->content.stream)
        v->view.length = (uint64_t)status.st_size;
}

/* Another file than the one in question reads as empty if it cannot be opened. */
static size_t read_other(const file_view *view, uint64_t position, char *out, size_t size)
{
    inquiry *q = view->user;
    identifier *id = q->id;
    file *f = map_get(&id->catalog->files, view->handle);
    f = f ? f : &q->outsider;
    if (f->content.closer && !view->compressed)
        return content_read(q->ctx, &f->content, position, out, size);
    if (!id->other.closer || id->other_key != f->key) {
        content_close(q->ctx, &id->other);
        int fd = open(f->real_path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (fd < 0)
            return 0;
        id->other.name = f->real_path;
        id->other_key = f->key;
        content_open(q->ctx, &id->other, fd, false, &id->catalog->spare_decompressor);
        content_sniff(q->ctx, &id->other);
    }
    return content_read(q->ctx, &id->other, position, out, size);
}

/* The file at the source's path, if it is one that this run was not given. */
static file *find_outsider(inquiry *q, source *s)
{
    struct stat status;
    if (stat(s->real_path, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_ino != s->mark.inode || map_get(&q->id->catalog->files, file_key(&status)))
        return NULL;
    q->outsider = (file){.key = file_key(&status),
                         .inode = status.st_ino,
                         .birth_ns = birth_of(s->real_path),
                         .path = s->real_path,
                         .real_path = s->real_path,
                         .family = map_get(&q->id->catalog->families, s->mark.family),
                         .role = s->mark.state > SOURCE_LIVE ? ROLE_ROTATED : ROLE_LIVE,
                         .version = version_of(&status)};
    return &q->outsider;
}

static file_view view_other(inquiry *q, const file *f)
{
    file_view view = file_describe(f);
    view.read = read_other;
    view.user = q;
    view.handle = f->key;
    return view;
}

static size_t locate(void *user, const mark *m, file_view found[LOCATIONS_MAX])
{
    inquiry *q = user;
    catalog *c = q->id->catalog;
    source *s = map_get(&c->sources, m->source);
    file *files[LOCATIONS_MAX] = {map_get(&c->files, inode_key(q->file->device, m->inode))};
    if (files[0] && m->birth_ns && files[0]->birth_ns != m->birth_ns)
        files[0] = NULL;
    files[1] = files[0] ? NULL : find_outsider(q, s);
    for (size_t i = 0; i < HOLDERS_MAX; i++)
        files[2 + i] = catalog_holder(c, s, i);

    size_t count = 0;
    for (size_t i = 0; i < LOCATIONS_MAX; i++) {
        file *f = files[i];
        if (!f || f == q->file || (i > 0 && f == files[0]) || (f->gone && !f->content.closer))
            continue;
        found[count++] = view_other(q, f);
    }
    return count;
}

/* == Whether there is text to read == */

static text_class classify(inquiry *q)
{
    static const char nuls[HOLE_MIN];
    content *c = &q->file->content;
    char sample[SAMPLE_SIZE];
    uint64_t start = 0;
    if (q->head.size >= HOLE_MIN && memcmp(q->head.text, nuls, HOLE_MIN) == 0) {
        file *f = q->file;
        if (file_is_known_padded(f) || (start = content_next_text(q->ctx, c, 0)) == NO_TEXT) {
            f->padded = f->version;
            return CLASS_FRAGMENT;
        }
    }
    if (q->file->encoding.width > 1)
        return CLASS_TEXT;
    size_t size = content_read(q->ctx, c, start, sample, sizeof sample);
    text_class found = classify_sample(sample, size, start > 0);

    /* A log may begin with damage, and go on as text. */
    uint64_t length = q->open.view.length;
    size = (size_t)LESSER(length / 2, KIB);
    if (found == CLASS_BINARY &&
        classify_is_clean(sample, content_read(q->ctx, c, length - size, sample, size)))
        return CLASS_TEXT;
    return found;
}

/* Reports a file that is not text, once. It is a failure if the file may hold logs, or was named.
 */
static void refuse(belay_ctx *ctx, file *f, text_class found, const char *container)
{
    bool reported = f->binary;
    f->binary = true;
    if (reported || f->scope == TRACED)
        return;
    if (container)
        THROW(ctx, "file.format", "%s: %s cannot be read; pipe its text in, or --exclude it",
              f->path, container);
    if (found == CLASS_WIDE)
        THROW(ctx, "file.format",
              "%s: UTF-16 or UTF-32 without a byte-order mark; name it with --encoding", f->path);
    if (f->scope == NAMED)
        THROW(ctx, "file.format", "%s: a binary file, which has no lines", f->path);
    belay_log(ctx, BELAY_INFO, "%s is a binary file, and is passed over", f->path);
}

bool identify_refuse_container(belay_ctx *ctx, file *f)
{
    const char *container = classify_container(f->content.head.data, f->content.head.size);
    if (container)
        refuse(ctx, f, CLASS_BINARY, container);
    return container;
}

static bool has_text(inquiry *q)
{
    file *f = q->file;
    const char *container = classify_container(q->head.text, q->head.size);
    text_class found = container ? CLASS_BINARY : f->content.stream ? CLASS_TEXT : classify(q);
    if (found == CLASS_BINARY || found == CLASS_WIDE)
        refuse(q->ctx, f, found, container);
    else
        f->binary = false;
    f->recheck |= found == CLASS_FRAGMENT; /* It may be filled through a memory map. */
    bool has_line = q->head.first_size < q->head.size || q->head.size == SAMPLE_SIZE ||
                    memchr(q->head.text, '\0', q->head.size);
    return found == CLASS_TEXT &&
           (has_line || (q->head.size > 0 && file_is_final(f, q->id->options->follow)));
}

/* == Deciding == */

static void add_candidate(inquiry *q, const source *s)
{
    const mark *m = &s->mark;
    if (!s->stream && m->position > 0)
        bytes_append(q->ctx, &q->id->marks, &m, sizeof m);
}

/* Whether a source of the file's family is a candidate whatever its first line is. */
static bool stands_out(const inquiry *q, const source *s, uint64_t latest_live_ns)
{
    const mark *m = &s->mark;
    return (m->live_to_ns && m->live_to_ns == latest_live_ns) || m->state == SOURCE_LIVE ||
           m->inode == q->file->inode || m->position <= q->head.first_size ||
           m->modified_ns == q->open.view.modified_ns;
}

static verdict decide(inquiry *q)
{
    const catalog *c = q->id->catalog;
    const family *home = q->file->family;
    q->id->marks.size = 0;
    uint64_t latest_live_ns = 0;
    for (const source *s = home->sources; s; s = s->next_in_family)
        if (s->mark.position > 0 && s->mark.state != SOURCE_COPY)
            latest_live_ns = GREATER(latest_live_ns, s->mark.live_to_ns);
    size_t alike = 0;
    for (const source *s = home->sources; s; s = s->next_in_family)
        if (stands_out(q, s, latest_live_ns) ||
            (s->mark.first == q->head.first && alike++ < ALIKE_MAX))
            add_candidate(q, s);
    const source *same_inode = map_get(&c->by_inode, q->file->inode);
    if (same_inode && same_inode->mark.family != home->key)
        add_candidate(q, same_inode);
    const source *s = map_get(&c->by_first_line, q->head.first);
    for (int i = 0; s && i < ALIKE_MAX; i++, s = s->next_alike)
        if (s->mark.family != home->key && s != same_inode)
            add_candidate(q, s);

    const file *live = family_live_file(home);
    file_view live_view = live ? view_other(q, live) : (file_view){0};
    return identity_decide(&(evidence){
        .file = &q->open.view,
        .head = &q->head,
        .live = live ? &live_view : NULL,
        .marks_may_be_old = !c->has_all_marks,
        .marks = (const mark *const *)q->id->marks.data,
        .mark_count = q->id->marks.size / sizeof(mark *),
        .locate = locate,
        .user = q,
    });
}

/* Files of two families may be read at once. Until the first chunk of one is taken there is no mark
 * to know the other by, which matters if one is the other's archive. */
static bool is_twin_being_begun(const inquiry *q)
{
    const source *s = map_get(&q->id->catalog->by_first_line, q->head.first);
    for (int i = 0; s && i < ALIKE_MAX; i++, s = s->next_alike)
        if (s->reading && s->mark.position == 0 &&
            file_describe(s->reading).stem == q->open.view.stem)
            return true;
    return false;
}

/* A script that trims a log may write the new text beside it, and rename that file a moment later.
 */
static bool may_be_temporary(const inquiry *q)
{
    const file *f = q->file;
    bool young = (wall_clock_ns() - f->birth_ns) / 1000000 < SETTLE_MS;
    return f->scope == MATCHED && f->first_size == 0 && !f->family->was_live &&
           (young || f->paused_ns);
}

static bool is_unsettled(inquiry *q)
{
    file *f = q->file;
    struct stat status;
    uint64_t now_ns = belay_now_ns(q->ctx);
    bool first_time = f->paused_ns == 0;
    if (fstat(f->content.fd, &status) != 0 || f->content.format != PLAIN ||
        (!first_time && (now_ns - f->paused_ns) / 1000000 >= SETTLE_MAX_MS))
        return false;
    /* If it has changed since the scan, then so may the files around it have. */
    uint64_t changed_ns = version_of(&status).changed_ns;
    if ((wall_clock_ns() - changed_ns) / 1000000 >= SETTLE_MS &&
        (f->gone || changed_ns == f->version.changed_ns))
        return false;
    f->paused_ns = first_time ? now_ns + 1 : f->paused_ns;
    return true;
}

/* == Recording the verdict == */

void identify_set_home(belay_ctx *ctx, catalog *c, source *s, const file_view *view)
{
    mark m = s->mark;
    identity_set_home(&m, view);
    s->unsaved |= memcmp(&m, &s->mark, sizeof m) != 0;
    catalog_set_mark(ctx, c, s, &m);
}

static source *begin_source(inquiry *q, source_state state)
{
    const file *f = q->file;
    catalog *c = q->id->catalog;
    mark m = {.source = identity_new_id(&q->open.view, &q->head, q->id->options->machine),
              .first = q->head.first,
              .family = f->family->key,
              .state = state};
    if (f->content.stream && getrandom(&m.source, sizeof m.source, 0) != sizeof m.source)
        THROW(q->ctx, "file.read", "%s: no random number to tell this input by", f->path);
    source *s;
    do
        m.source = hash_bytes(m.source, NULL, 0);
    while ((s = map_get(&c->sources, m.source)) && s->mark.position > 0);
    if (!s)
        s = catalog_add_source(q->ctx, c, &m, f->real_path);
    catalog_set_mark(q->ctx, c, s, &m);
    s->stream = f->content.stream;
    return s;
}

/* Whether a file that holds no known source may be read. */
static bool is_wanted(const file *f)
{
    return f->scope < SIBLING ||
           (f->scope == SIBLING && f->version.modified_ns > f->family->since_ns);
}

static source *begin_new_log(inquiry *q, source *doubted)
{
    const file *f = q->file;
    if (classify_ends_lines_with_cr(q->head.text, q->head.size))
        belay_log(q->ctx, BELAY_WARN,
                  "%s has CRs and no LF, so it is read as one line; convert it with tr '\\r' '\\n'",
                  f->path);
    if (doubted) {
        doubted->explained |=
            file_is_live(f) && fingerprint_contains(&q->open.view, &doubted->mark);
        belay_log(
            q->ctx, BELAY_WARN,
            "%s begins like what was stored from %s, and nothing shows whether it is that log "
            "or a new one; it is read from its start, so lines may be stored twice",
            f->path,
            strcmp(doubted->real_path, f->real_path) != 0 ? doubted->real_path : "it before");
    }
    return begin_source(q, SOURCE_UNKNOWN);
}

/* Returns the file's source, or NULL if it is not to be read. `known` is the verdict's. */
static source *apply(inquiry *q, const verdict *v, source *known, uint64_t *stored_to)
{
    const file *f = q->file;
    uint64_t width = f->encoding.width;
    if (!known || v->kind == VERDICT_NEW)
        return is_wanted(f) ? begin_new_log(q, known) : NULL;
    if (v->kind == VERDICT_COPY) {
        *stored_to = q->open.view.length;
        return begin_source(q, SOURCE_COPY);
    }
    if (v->kind == VERDICT_EDITED) {
        belay_log(q->ctx, BELAY_INFO, "%s was edited; going on after the last line that is stored",
                  f->path);
        known->explained = true;
        *stored_to = (v->start + width - 1) / width * width; /* The newline may be a wide one. */
        return begin_source(q, SOURCE_UNKNOWN);
    }
    return known;
}

static identify_outcome choose_source(inquiry *q, uint64_t *stored_to)
{
    file *f = q->file;
    catalog *c = q->id->catalog;
    if (f->content.stream) {
        f->source = begin_source(q, SOURCE_UNKNOWN);
        return IDENTIFY_DONE;
    }
    if (is_twin_being_begun(q))
        return IDENTIFY_BUSY;
    if (f->content.format == PLAIN)
        q->open.view.length = content_text_end(q->ctx, &f->content, q->open.view.length);
    verdict v = decide(q);
    content_close(q->ctx, &q->id->other);
    source *known = v.mark ? map_get(&c->sources, v.mark->source) : NULL;
    if (known && known->reading)
        return IDENTIFY_BUSY;
    if ((v.provisional || (v.kind == VERDICT_NEW && may_be_temporary(q))) && is_unsettled(q))
        return IDENTIFY_UNSETTLED;

    source *s = apply(q, &v, known, stored_to);
    f->source = NULL;
    if (s)
        source_add_holder(s, f);
    if (s && v.kind != VERDICT_SHARED)
        identify_set_home(q->ctx, c, s, &q->open.view);
    return IDENTIFY_DONE;
}

identify_outcome identify(belay_ctx *ctx, identifier *id, file *f, uint64_t *stored_to)
{
    inquiry q = {.ctx = ctx, .id = id, .file = f};
    content_close(ctx, &id->other);
    identify_view(ctx, f, &q.open);
    fingerprint_read_head(&q.open.view, &q.head);
    f->encoding = *encoding_of(q.head.text, q.head.size, &id->options->encoding);
    *stored_to = 0;
    identify_outcome outcome = IDENTIFY_DONE;
    if (has_text(&q))
        outcome = choose_source(&q, stored_to);
    else
        f->source = NULL;
    f->identified = outcome == IDENTIFY_DONE && f->source;
    if (outcome == IDENTIFY_DONE)
        f->paused_ns = 0;
    return outcome;
}

bool identify_finished_archive(catalog *c, file *f)
{
    source *s = map_get(&c->by_inode, f->inode);
    file_view view = file_describe(f);
    if (!s || s->mark.position == 0 || s->mark.modified_ns != view.modified_ns ||
        (s->mark.state != SOURCE_ARCHIVED && s->mark.state != SOURCE_COPY) ||
        !identity_is_home(&view, &s->mark))
        return false;
    source_add_holder(s, f);
    f->content.length = s->mark.position;
    return f->identified = true;
}

bool predates_us(const file *f)
{
    if (f->scope != SIBLING || f->version.modified_ns > f->family->since_ns)
        return false;
    for (const source *s = f->family->sources; s; s = s->next_in_family)
        if (s->mark.position > 0 && s->mark.modified_ns <= f->version.modified_ns)
            return false;
    return true;
}
