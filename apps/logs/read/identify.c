#include "read/identify.h"

#include "read/names.h"

#include <fcntl.h>
#include <string.h>
#include <sys/random.h>

/* So that many logs with one header cost no more than as many different ones. */
enum { STRANGERS_MAX = 32 };

typedef struct inquiry {
    belay_ctx *ctx;
    catalog *catalog;
    file *file;
    char head[PROOF_SIZE];
    size_t head_size;
    size_t first_size;
    uint64_t first;
    size_t hashed_size; /* `head_hash` is of so much of the head */
    uint64_t head_hash;
} inquiry;

bool is_finished_archive(const file *f, const source *s)
{
    return f->version.modified_ns == s->mark.modified_ns &&
           content_claims_length(&f->content, s->mark.position);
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

static bool head_fits(inquiry *q, const mark *m)
{
    if (m->first != q->first && m->position > q->first_size)
        return false;
    size_t size = (size_t)LESSER(m->position, PROOF_SIZE);
    if (size == 0 || size > q->head_size)
        return false;
    if (size != q->hashed_size)
        q->head_hash = hash_bytes(0, q->head, size);
    q->hashed_size = size;
    return q->head_hash == m->head;
}

/* The file at `path`, open, if it is another than ours and `s` is in it. Valid until the next call.
 */
static content *open_holder(inquiry *q, const char *path, const source *s)
{
    content *holder = &q->catalog->holder;
    content_close(q->ctx, holder);
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || file_key(&status) == q->file->key)
        return NULL;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    holder->name = path;
    content_open(q->ctx, holder, fd, false, &q->catalog->spare_decompressor);
    content_sniff(q->ctx, holder);
    return content_holds(q->ctx, holder, &s->mark) ? holder : NULL;
}

/* A plain file that has changed since it was read may have been truncated, so it is asked again. */
static bool holds_now(inquiry *q, file *other, const source *s)
{
    if (other == q->file || other->gone || other->content.stream)
        return false;
    if (other->content.gzip || other->state == FILE_IDLE)
        return other->source == s;
    if (other->content.closer)
        return content_holds(q->ctx, &other->content, &s->mark);
    return open_holder(q, other->real_path, s);
}

typedef bool relation(const file *f, const file *other, const source *s);

static bool is_renamed_original(const file *f, const file *other, const source *s)
{
    return !f->content.gzip && other->rotated && other->inode == s->mark.inode;
}

/* Rotation leaves no two equal files in one folder, unless the log said the same thing twice. */
static bool is_twin(const file *f, const file *other, const source *s)
{
    size_t folder_size = (size_t)(strrchr(f->path, '/') - f->path) + 1;
    return other->rotated && other->content.gzip == f->content.gzip &&
           strncmp(f->path, other->path, folder_size) == 0 &&
           !strchr(other->path + folder_size, '/') &&
           (f->content.gzip ? content_claims_length(&f->content, s->mark.position)
                            : f->version.size == s->mark.position);
}

/* Whether another file is known to hold `s`; unless `related` is NULL, one that is so related. */
static bool is_held(inquiry *q, const source *s, relation *related)
{
    for (size_t i = 0; i < HOLDERS_MAX && s->holders[i]; i++) {
        file *other = map_get(&q->catalog->files, s->holders[i]);
        if (other && other->source == s && (!related || related(q->file, other, s)) &&
            holds_now(q, other, s))
            return true;
    }
    return false;
}

static void add_holder(source *s, const file *f)
{
    size_t at = 0;
    while (at < HOLDERS_MAX - 1 && s->holders[at] != f->key)
        at++;
    memmove(s->holders + 1, s->holders, at * sizeof *s->holders);
    s->holders[0] = f->key;
}

/* A log that is copied and not truncated may be copied twice with nothing new in it. */
static bool is_still_live(inquiry *q, const source *s)
{
    for (file *other = s->mark.inode ? q->file->family->files : NULL; other;
         other = other->next_in_family)
        if (!other->rotated && other->inode == s->mark.inode)
            return holds_now(q, other, s);
    return false;
}

/* Whether the file may be `s`, should the content fit. */
static bool may_inherit(inquiry *q, const source *s)
{
    const file *f = q->file;
    if (s->mark.inode == f->inode && !f->content.gzip)
        return true;
    if (f->rotated)
        return !is_held(q, s, is_renamed_original) &&
               (!is_held(q, s, is_twin) || is_still_live(q, s));
    if (s->mark.family == f->family->key)
        return s->mark.inode == 0 || !is_held(q, s, NULL);
    if (f->gone && s->mark.inode == 0) /* It was packed, and its gzip was read first. */
        return true;
    return !is_held(q, s, NULL) && !open_holder(q, s->real_path, s);
}

static bool is_better(inquiry *q, const source *s, const source *best)
{
    if (!best)
        return true;
    bool same_inode = s->mark.inode == q->file->inode;
    if (same_inode != (best->mark.inode == q->file->inode))
        return same_inode;
    return s->mark.position > best->mark.position;
}

static source *weigh(inquiry *q, source *s, source *best)
{
    bool fits =
        s != best && head_fits(q, &s->mark) && is_better(q, s, best) && may_inherit(q, s) &&
        (is_finished_archive(q->file, s) || content_holds(q->ctx, &q->file->content, &s->mark));
    return fits ? s : best;
}

static source *find_source(inquiry *q)
{
    source *best = NULL;
    for (source *s = q->file->family->sources; s; s = s->next_in_family)
        best = weigh(q, s, best);
    if (best)
        return best;
    source *s = map_get(&q->catalog->by_inode, q->file->inode);
    if (s && (best = weigh(q, s, NULL)))
        return best;
    s = map_get(&q->catalog->by_first_line, q->first);
    for (int i = 0; s && i < STRANGERS_MAX; i++, s = s->next_alike)
        best = weigh(q, s, best);
    return best;
}

/* The file's length, if that is below `limit`; otherwise 0. */
static uint64_t length_below(inquiry *q, uint64_t limit)
{
    content *c = &q->file->content;
    char byte;
    if (content_read(q->ctx, c, limit - 1, &byte, 1) == 1)
        return 0;
    struct stat status;
    return c->gzip                 ? c->base + c->window.size
           : fstat(c->fd, &status) ? 0
                                   : (uint64_t)status.st_size;
}

/* Where all of `s` lies now, open: where it was last read, or in the first file written after. */
static content *open_original(inquiry *q, const source *s)
{
    content *original = open_holder(q, s->real_path, s);
    const file *next = q->file->next_in_family;
    while (next && (next->gone || next->version.modified_ns < s->mark.modified_ns))
        next = next->next_in_family;
    return original || !next ? original : open_holder(q, next->real_path, s);
}

/* Whether another log of the family began like `s`, and a file was written between ours and it. */
static bool is_earlier_generation(inquiry *q, const source *s)
{
    if (!s->next_alike && map_get(&q->catalog->by_first_line, s->mark.first) == s)
        return false;
    for (const file *other = q->file->family->files; other; other = other->next_in_family)
        if (other->version.modified_ns > q->file->version.modified_ns &&
            other->version.modified_ns < s->mark.modified_ns)
            return true;
    return false;
}

/* Whether the file is a copy of `s` that ends before the mark: one that is still being written, or
 * that was made just before the last lines were added. */
static bool is_early_copy(inquiry *q, const source *s)
{
    file *f = q->file;
    if (s->mark.first != q->first || s->mark.position == 0 ||
        (!f->content.gzip && f->version.size >= s->mark.position))
        return false;
    uint64_t length = length_below(q, s->mark.position);
    if (length == 0 || (length >= PROOF_SIZE && !head_fits(q, &s->mark)))
        return false;
    if (f->content.cut_short || *f->content.damage)
        return true;
    bool older = s->mark.family == f->family->key && f->version.modified_ns <= s->mark.modified_ns;
    content *original = older ? open_original(q, s) : open_holder(q, s->real_path, s);
    uint64_t ours, theirs;
    if (original && content_proof(q->ctx, original, length, &theirs) &&
        content_holds(q->ctx, original, &s->mark))
        return content_proof(q->ctx, &f->content, length, &ours) && ours == theirs;
    /* With the original truncated, only time tells a copy from another log with the same header. */
    return older && !is_earlier_generation(q, s);
}

static bool is_any_early_copy(inquiry *q)
{
    const source *s = map_get(&q->catalog->by_first_line, q->first);
    for (int i = 0; s && i < STRANGERS_MAX; i++, s = s->next_alike)
        if (is_early_copy(q, s))
            return true;
    for (s = q->file->family->sources; s; s = s->next_in_family)
        if (is_early_copy(q, s))
            return true;
    return false;
}

/* The key of the family that the file has for one who names it without a symbolic link. */
static uint64_t real_family(const file *f)
{
    char live[PATH_MAX];
    if (strcmp(f->path, f->real_path) == 0)
        return f->family->key;
    return hash_text(0, name_before_rotation(f->real_path, live) == ROTATED ? live : f->real_path);
}

/* Every copy of the tool, on whichever database, gives a new log the same id. That is how they
 * find out that they are storing the same thing. */
static source *new_source(inquiry *q, const options *o)
{
    const file *f = q->file;
    mark m = {.first = q->first, .family = f->family->key};
    uint64_t origin[2] = {real_family(f), m.first};
    if (f->content.stream && getrandom(origin, sizeof origin, 0) != sizeof origin)
        THROW(q->ctx, "file.read", "%s: no random number to tell this input by", f->path);
    m.source = hash_bytes(hash_text(0, o->machine), origin, sizeof origin);
    source *s;
    while ((s = map_get(&q->catalog->sources, m.source)) && s->mark.position > 0)
        m.source = hash_bytes(m.source, NULL, 0);
    return s ? s : catalog_add_source(q->ctx, q->catalog, &m, f->real_path);
}

static bool has_changed(const file *f)
{
    struct stat status;
    return fstat(f->content.fd, &status) != 0 || (uint64_t)status.st_size != f->version.size;
}

static bool is_gzip_of(const file *packed, const file *plain)
{
    size_t size = strlen(plain->path);
    return strncmp(packed->path, plain->path, size) == 0 && strcmp(packed->path + size, ".gz") == 0;
}

/* A file that was taken for a log of its own is in another family than its gzip, so both may be
 * read at once. Until the first chunk of one is taken, there is no mark to know the other by. */
static bool is_being_begun(const inquiry *q)
{
    const source *s = map_get(&q->catalog->by_first_line, q->first);
    for (int i = 0; s && i < STRANGERS_MAX; i++, s = s->next_alike) {
        const file *other = map_get(&q->catalog->files, s->holders[0]);
        if (s->mark.position == 0 && other && other->family->reading == other &&
            (is_gzip_of(q->file, other) || is_gzip_of(other, q->file)))
            return true;
    }
    return false;
}

static source *choose_source(inquiry *q, const options *o)
{
    file *f = q->file;
    if (f->content.stream)
        return new_source(q, o);
    source *s = find_source(q);
    if (s || f->scope == TRACED ||
        (f->scope == SIBLING && f->version.modified_ns <= f->family->since_ns))
        return s;
    /* A copy that was finished while we compared may have looked like something new. */
    if (f->rotated && (is_any_early_copy(q) || (f->recheck = has_changed(f))))
        return NULL;
    return new_source(q, o);
}

bool identify(belay_ctx *ctx, catalog *c, const options *o, file *f)
{
    inquiry q = {.ctx = ctx, .catalog = c, .file = f};
    q.head_size = content_read(ctx, &f->content, 0, q.head, sizeof q.head);
    q.first_size = first_line_size(q.head, q.head_size);
    q.first = hash_bytes(0, q.head, q.first_size);
    f->encoding = *encoding_of(q.head, q.head_size, &o->encoding);
    f->source = NULL;
    if (is_being_begun(&q))
        return false;
    if (q.first_size < q.head_size || q.head_size == sizeof q.head ||
        (q.head_size > 0 && file_is_final(f, o->follow)))
        f->source = choose_source(&q, o);
    content_close(ctx, &c->holder);
    if (!f->source)
        return true;
    add_holder(f->source, f);
    f->source->mark.family = f->family->key;
    f->source->stream = f->content.stream;
    if (!f->rotated && !f->content.stream) {
        f->source->mark.inode = f->inode;
        map_put(ctx, &c->by_inode, f->inode, f->source);
    }
    return true;
}
