#include "read/discovery.h"

#include "read/names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* File times are coarse: a file that changed so recently may change again under the same version.
 */
enum { SETTLE_NS = 20 * 1000 * 1000 };

/* Closing any descriptor of a SQLite file drops its locks, and reading our output would not end. */
static void list_our_files(belay_ctx *ctx, scanner *s)
{
    static const char *const endings[] = {"", "-wal", "-shm", "-journal"};
    struct stat status;
    s->ours.size = 0;
    for (size_t i = 0; i < s->options->database_count; i++) {
        const database *db = &s->options->databases[i];
        char real[PATH_MAX], path[PATH_MAX + 16];
        for (size_t j = 0; j < COUNT_OF(endings) && !db->postgres && realpath(db->address, real);
             j++) {
            snprintf(path, sizeof path, "%s%s", real, endings[j]);
            bytes_append(ctx, &s->ours, &(uint64_t){hash_text(0, path)}, sizeof(uint64_t));
            if (stat(path, &status) == 0)
                bytes_append(ctx, &s->ours, &(uint64_t){file_key(&status)}, sizeof(uint64_t));
        }
    }
    if (fstat(STDERR_FILENO, &status) == 0)
        bytes_append(ctx, &s->ours, &(uint64_t){file_key(&status)}, sizeof(uint64_t));
}

static bool is_ours(const scanner *s, const found_file *seen)
{
    const uint64_t *keys = (const uint64_t *)s->ours.data;
    uint64_t by_path = hash_text(0, seen->real_path);
    for (size_t i = 0; i < s->ours.size / sizeof *keys; i++)
        if (keys[i] == by_path || keys[i] == file_key(&seen->status))
            return true;
    return false;
}

void discovery_begin(belay_ctx *ctx, scanner *s)
{
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    s->wall_ns = (uint64_t)wall.tv_sec * 1000000000 + (uint64_t)wall.tv_nsec;
    s->now_ns = belay_now_ns(ctx);
    s->began_ns = s->began_ns ? s->began_ns : s->wall_ns;
    s->number++;
    list_our_files(ctx, s);
}

family *discovery_family(belay_ctx *ctx, scanner *s, const char *path)
{
    family *f = catalog_family(ctx, s->catalog, hash_text(0, path));
    if (!f->since_ns) {
        f->since_ns = 1;
        f->first_scan = s->number;
    }
    f->watched_ns = s->watched_ns;
    f->since_ns = LESSER(f->since_ns, f->watched_ns); /* The marks may have come only now. */
    return f;
}

static uint64_t name_key(const char *path)
{
    return hash_text(0, strrchr(path, '/'));
}

void discovery_expect(belay_ctx *ctx, scanner *s, const char *path)
{
    const char *known = map_get(&s->live_by_name, name_key(path));
    if (!known || (*known && strcmp(known, path) != 0)) {
        char *only = (char *)known;
        text_set(ctx, &only, known ? "" : path);
        map_put(ctx, &s->live_by_name, name_key(path), only);
    }
}

/* The gzip belongs to the family, so what it is made from must not be read as another log. */
static bool has_gzip(const char *path)
{
    char packed[PATH_MAX + sizeof ".gz"];
    snprintf(packed, sizeof packed, "%s.gz", path);
    return access(packed, F_OK) == 0;
}

/* Rotation may move files to another folder. With no log of their name beside them, they belong to
 * the one elsewhere, if there is just one. */
void discovery_classify(belay_ctx *ctx, scanner *s, found_file *seen)
{
    char beside[PATH_MAX];
    rotation r = name_before_rotation(seen->path, beside);
    const char *live = r == ROTATED ? beside : NULL;
    const char *only = r != NOT_ROTATED ? map_get(&s->live_by_name, name_key(beside)) : NULL;
    if ((r == MAYBE_ROTATED || (only && *only)) && access(beside, F_OK) == 0)
        live = beside;
    else if (only && *only)
        live = only;
    else if (r == MAYBE_ROTATED && has_gzip(seen->path))
        live = beside;
    seen->rotated = live != NULL;
    seen->family = discovery_family(ctx, s, live ? live : seen->path);
}

static file *find_file(belay_ctx *ctx, scanner *s, const found_file *seen)
{
    uint64_t key = file_key(&seen->status);
    file *f = map_get(&s->catalog->files, key);
    /* Unless we held it open, this may be another file in the same inode. */
    if (f && f->family != seen->family && !f->content.closer && f->family->reading != f) {
        f->gone = true;
        s->changed(ctx, s->user, f);
        catalog_remove_file(ctx, s->catalog, f);
        f = NULL;
    }
    if (!f) {
        f = catalog_add_file(ctx, s->catalog, key, seen->family);
        f->inode = seen->status.st_ino;
        f->content.stream = !S_ISREG(seen->status.st_mode);
        f->scope = seen->scope;
        f->recheck = true;
    }
    return f;
}

/* The rotated files that are there when a family is first seen are not ours to read, unless they
 * were written since we began to look for it. */
static void note_past(const scanner *s, const file *f)
{
    family *home = f->family;
    if (f->scope == SIBLING && home->first_scan == s->number)
        home->since_ns = GREATER(home->since_ns, LESSER(f->version.modified_ns, home->watched_ns));
}

void discovery_note(belay_ctx *ctx, scanner *s, const found_file *seen)
{
    file *f = map_get(&s->catalog->files, file_key(&seen->status));
    if ((f && f->scan == s->number) || is_ours(s, seen))
        return;
    f = find_file(ctx, s, seen);
    file_version now = version_of(&seen->status);
    bool changed = f->recheck || f->gone || f->rotated != seen->rotated ||
                   memcmp(&now, &f->version, sizeof now) != 0;
    text_set(ctx, &f->path, seen->path);
    text_set(ctx, &f->real_path, seen->real_path);
    f->content.name = f->path;
    f->scope = f->content.closer ? LESSER(f->scope, seen->scope) : seen->scope;
    f->rotated = seen->rotated;
    f->gone = false;
    f->recheck = s->wall_ns - now.changed_ns < SETTLE_NS;
    f->version = now;
    f->scan = s->number;
    f->seen_ns = s->now_ns;
    note_past(s, f);
    if (changed)
        s->changed(ctx, s->user, f);
}

void discovery_end(belay_ctx *ctx, scanner *s)
{
    file *f;
    for (size_t at = 0; (f = map_next(&s->catalog->files, &at));) {
        struct stat status;
        if (f->scan == s->number || f->content.stream)
            continue;
        bool grew = f->content.closer && fstat(f->content.fd, &status) == 0 &&
                    (uint64_t)status.st_size != f->version.size;
        if (grew) {
            f->version = version_of(&status);
            f->seen_ns = s->now_ns;
        }
        if (grew || !f->gone) {
            f->gone = true;
            s->changed(ctx, s->user, f);
        }
    }
}
