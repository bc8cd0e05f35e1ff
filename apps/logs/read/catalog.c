#include "read/catalog.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

uint64_t inode_key(uint64_t device, uint64_t inode)
{
    return hash_bytes(device, &inode, sizeof inode);
}

uint64_t file_key(const struct stat *status)
{
    return inode_key(status->st_dev, status->st_ino);
}

static uint64_t nanoseconds(struct timespec time)
{
    return time.tv_sec < 0 ? 0 : (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

file_version version_of(const struct stat *status)
{
    return (file_version){(uint64_t)status->st_size, nanoseconds(status->st_mtim),
                          nanoseconds(status->st_ctim)};
}

uint64_t wall_clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return nanoseconds(now);
}

uint64_t birth_of(const char *path)
{
    struct statx status;
    if (statx(AT_FDCWD, path, 0, STATX_BTIME, &status) != 0 || !(status.stx_mask & STATX_BTIME))
        return 0;
    return nanoseconds((struct timespec){status.stx_btime.tv_sec, status.stx_btime.tv_nsec});
}

bool file_is_final(const file *f, bool follow)
{
    if (f->content.stream)
        return f->content.input_ended;
    return !follow || !file_is_live(f) || f->content.format != PLAIN;
}

/* The facts that cost nothing to gather. */
static file_view describe_briefly(const file *f)
{
    return (file_view){
        .inode = f->inode,
        .birth_ns = f->birth_ns,
        .modified_ns = f->version.modified_ns,
        .family = f->family->key,
        .source = f->source ? f->source->mark.source : 0,
        .role = f->gone && f->role == ROLE_LIVE ? ROLE_ROTATED : f->role,
        .compressed = f->content.format != PLAIN,
    };
}

file_view file_describe(const file *f)
{
    file_view view = describe_briefly(f);
    const char *slash = strrchr(f->path, '/');
    size_t stem_size = name_stem_size(f->path);
    view.compressed |= !f->content.sniffed && f->path[stem_size] != '\0';
    view.length = view.compressed ? f->content.length : f->version.size;
    view.folder = hash_bytes(0, f->path, slash ? (size_t)(slash - f->path) : 0);
    view.stem = hash_bytes(0, f->path, stem_size);
    struct stat status;
    view.deleted = f->gone && (!f->content.closer || fstat(f->content.fd, &status) != 0 ||
                               status.st_nlink == 0);
    return view;
}

static bool goes_before(const file *a, const file *b)
{
    file_view first = describe_briefly(a), second = describe_briefly(b);
    if (identity_goes_before(&first, &second))
        return true;
    /* A file goes before its archive. */
    return !identity_goes_before(&second, &first) && strlen(a->path) < strlen(b->path);
}

/* Takes `count` files off the list, and returns them merged into order. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as `count` has bits. */
static file *take_sorted(file **list, size_t count)
{
    file *sorted = *list;
    if (count == 1) {
        *list = sorted->next_in_family;
        sorted->next_in_family = NULL;
        return sorted;
    }
    file *a = take_sorted(list, count / 2);
    file *b = take_sorted(list, count - count / 2);
    for (file **end = &sorted; a || b; end = &(*end)->next_in_family) {
        file **lesser = !a || (b && goes_before(b, a)) ? &b : &a;
        *end = *lesser;
        *lesser = (*lesser)->next_in_family;
    }
    return sorted;
}

void family_sort(family *f)
{
    size_t count = 0;
    for (const file *member = f->files; member; member = member->next_in_family)
        count++;
    if (count > 0)
        f->files = take_sorted(&(file *){f->files}, count);
    file *previous = NULL;
    for (file *member = f->files; member; previous = member, member = member->next_in_family)
        member->previous_in_family = previous;
    f->first_due = f->files;
    f->sorted = true;
}

family *catalog_family(belay_ctx *ctx, catalog *c, uint64_t key)
{
    family *f = map_get(&c->families, key);
    if (!f) {
        f = need(ctx, belay_alloc(ctx, BELAY_INSTANCE, sizeof *f));
        f->key = key;
        map_put(ctx, &c->families, key, f);
    }
    return f;
}

file *family_live_file(const family *f)
{
    file *member = f->files;
    while (member && !file_is_live(member))
        member = member->next_in_family;
    return member;
}

static void join_family(belay_ctx *ctx, catalog *c, source *s)
{
    family *f = catalog_family(ctx, c, s->mark.family);
    s->next_in_family = f->sources;
    f->sources = s;
}

source *catalog_add_source(belay_ctx *ctx, catalog *c, const mark *m, const char *real_path)
{
    source *s = need(ctx, belay_alloc(ctx, BELAY_INSTANCE, sizeof *s));
    s->mark = *m;
    text_set(ctx, &s->real_path, real_path);
    join_family(ctx, c, s);
    s->next_alike = map_get(&c->by_first_line, m->first);
    map_put(ctx, &c->by_first_line, m->first, s);
    map_put(ctx, &c->sources, m->source, s);
    return s;
}

void catalog_set_mark(belay_ctx *ctx, catalog *c, source *s, const mark *m)
{
    family *before = catalog_family(ctx, c, s->mark.family);
    s->mark = *m;
    if (m->family != before->key) {
        source **link = &before->sources;
        while (*link != s)
            link = &(*link)->next_in_family;
        *link = s->next_in_family;
        join_family(ctx, c, s);
    }
    const source *earlier = map_get(&c->by_inode, m->inode);
    if (m->inode &&
        (!earlier || earlier->mark.inode != m->inode || earlier->mark.position == 0 ||
         earlier->mark.birth_ns < m->birth_ns ||
         (earlier->mark.birth_ns == m->birth_ns && earlier->mark.modified_ns <= m->modified_ns)))
        map_put(ctx, &c->by_inode, m->inode, s);
    if (m->state == SOURCE_LIVE || m->live_to_ns || (m->state == SOURCE_UNKNOWN && m->inode))
        catalog_family(ctx, c, m->family)->was_live = true;
}

void source_add_holder(source *s, file *f)
{
    size_t at = 0;
    while (at < HOLDERS_MAX - 1 && s->holders[at] != f->key)
        at++;
    memmove(s->holders + 1, s->holders, at * sizeof *s->holders);
    s->holders[0] = f->key;
    f->source = s;
}

file *catalog_holder(const catalog *c, const source *s, size_t index)
{
    file *f = s->holders[index] ? map_get(&c->files, s->holders[index]) : NULL;
    return f && f->source == s ? f : NULL;
}

static void link_file(file *f, family *to)
{
    f->family = to;
    f->next_in_family = to->files;
    to->files = f;
    to->sorted = false;
}

static void unlink_file(file *f)
{
    file **link = &f->family->files;
    while (*link != f)
        link = &(*link)->next_in_family;
    *link = f->next_in_family;
    f->family->sorted = false;
}

file *catalog_add_file(belay_ctx *ctx, catalog *c, uint64_t key, family *f)
{
    file *added = need(ctx, belay_alloc(ctx, BELAY_INSTANCE, sizeof *added));
    added->key = key;
    link_file(added, f);
    map_put(ctx, &c->files, key, added);
    return added;
}

void catalog_move_file(file *f, family *to)
{
    unlink_file(f);
    link_file(f, to);
}

void catalog_remove_file(belay_ctx *ctx, catalog *c, file *f)
{
    unlink_file(f);
    catalog_close(ctx, c, f);
    map_remove(&c->files, f->key);
    belay_free(ctx, f->path);
    belay_free(ctx, f->real_path);
    belay_free(ctx, f);
}

int catalog_open(belay_ctx *ctx, catalog *c, file *f)
{
    int fd = open(f->real_path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return errno;
    struct stat status;
    if (fstat(fd, &status) != 0 || file_key(&status) != f->key) {
        close(fd);
        return ENOENT;
    }
    content_open(ctx, &f->content, fd, !S_ISREG(status.st_mode), &c->spare_decompressor);
    c->open_count++;
    return 0;
}

void catalog_close(belay_ctx *ctx, catalog *c, file *f)
{
    c->open_count -= f->content.closer != NULL;
    content_close(ctx, &f->content);
}

static void adopt(belay_ctx *ctx, catalog *c, const mark *m, const char *real_path, bool complete)
{
    source *s = map_get(&c->sources, m->source);
    bool added = !s;
    if (added)
        s = catalog_add_source(ctx, c, m, real_path);
    if (added || (!s->stream && (complete || m->position > s->mark.position))) {
        s->moved = memcmp(m, &s->mark, sizeof *m) != 0;
        catalog_set_mark(ctx, c, s, m);
        text_set(ctx, &s->real_path, real_path);
    }
    s->confirmed = true;
    family *f = catalog_family(ctx, c, m->family);
    f->stored |= !c->has_marks;
    f->since_ns = f->since_ns ? LESSER(f->since_ns, m->since_ns) : m->since_ns;
}

void catalog_adopt(belay_ctx *ctx, catalog *c, const belay_buffer *list, bool complete)
{
    source *s;
    for (size_t at = 0; (s = map_next(&c->sources, &at));)
        s->moved = s->confirmed = false;
    for (const mark *m = NULL; (m = mark_list_next(list, m));)
        adopt(ctx, c, m, (const char *)(m + 1), complete);
    for (size_t at = 0; complete && (s = map_next(&c->sources, &at));)
        if (!s->confirmed && !s->stream && s->mark.position > 0) {
            s->mark.position = s->mark.last = s->mark.skipping = 0;
            s->moved = true;
        }
    c->has_marks = true;
    c->has_all_marks |= complete;
}
