#include "read/catalog.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

uint64_t file_key(const struct stat *status)
{
    uint64_t inode = status->st_ino;
    return hash_bytes(status->st_dev, &inode, sizeof inode);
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

bool file_is_final(const file *f, bool follow)
{
    if (f->content.stream || f->content.gzip)
        return f->content.ended;
    return !follow || f->rotated || f->gone;
}

static bool goes_before(const file *a, const file *b)
{
    if (a->rotated != b->rotated && a->version.modified_ns == b->version.modified_ns)
        return a->rotated;
    if (a->version.modified_ns != b->version.modified_ns)
        return a->version.modified_ns < b->version.modified_ns;
    return strlen(a->path) < strlen(b->path); /* A file goes before its gzip. */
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

source *catalog_add_source(belay_ctx *ctx, catalog *c, const mark *m, const char *real_path)
{
    family *f = catalog_family(ctx, c, m->family);
    source *s = need(ctx, belay_alloc(ctx, BELAY_INSTANCE, sizeof *s));
    s->mark = *m;
    text_set(ctx, &s->real_path, real_path);
    s->next_in_family = f->sources;
    f->sources = s;
    s->next_alike = map_get(&c->by_first_line, m->first);
    map_put(ctx, &c->by_first_line, m->first, s);
    map_put(ctx, &c->sources, m->source, s);
    return s;
}

file *catalog_add_file(belay_ctx *ctx, catalog *c, uint64_t key, family *f)
{
    file *added = need(ctx, belay_alloc(ctx, BELAY_INSTANCE, sizeof *added));
    added->key = key;
    added->family = f;
    added->next_in_family = f->files;
    f->files = added;
    f->sorted = false;
    map_put(ctx, &c->files, key, added);
    return added;
}

void catalog_remove_file(belay_ctx *ctx, catalog *c, file *f)
{
    file **link = &f->family->files;
    while (*link != f)
        link = &(*link)->next_in_family;
    *link = f->next_in_family;
    f->family->sorted = false;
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
    if (!s) {
        s = catalog_add_source(ctx, c, m, real_path);
    } else if (!s->stream && (complete || m->position > s->mark.position)) {
        s->moved = m->position != s->mark.position || m->tail != s->mark.tail;
        s->mark = *m;
        text_set(ctx, &s->real_path, real_path);
    }
    s->confirmed = true;
    if (m->inode)
        map_put(ctx, &c->by_inode, m->inode, s);
    family *f = catalog_family(ctx, c, m->family);
    f->since_ns = f->since_ns ? LESSER(f->since_ns, m->since_ns) : m->since_ns;
}

void catalog_adopt(belay_ctx *ctx, catalog *c, const belay_buffer *list, bool complete)
{
    source *s;
    for (size_t at = 0; (s = map_next(&c->sources, &at));)
        s->moved = s->confirmed = false;
    for (size_t at = 0; at < list->size;) {
        const mark *m = (const mark *)((const char *)list->data + at);
        const char *real_path = (const char *)(m + 1);
        adopt(ctx, c, m, real_path, complete);
        at += sizeof *m + (strlen(real_path) / 8 + 1) * 8;
    }
    for (size_t at = 0; complete && (s = map_next(&c->sources, &at));)
        if (!s->confirmed && !s->stream && s->mark.position > 0) {
            s->mark.position = s->mark.last = s->mark.skipping = 0;
            s->moved = true;
        }
}
