#include "read/discovery.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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
    s->wall_ns = wall_clock_ns();
    s->now_ns = belay_now_ns(ctx);
    if (!s->catalog->began_ns)
        s->catalog->began_ns = s->wall_ns;
    map_clear(&s->expected);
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
    map_put(ctx, &s->expected, hash_text(0, path), s);
    const char *known = map_get(&s->live_by_name, name_key(path));
    if (!known || (*known && strcmp(known, path) != 0)) {
        char *only = (char *)known;
        text_set(ctx, &only, known ? "" : path);
        map_put(ctx, &s->live_by_name, name_key(path), only);
    }
}

bool discovery_excludes(const scanner *s, const char *path)
{
    for (size_t i = 0; i < s->options->exclude_count; i++) {
        const char *pattern = s->options->excludes[i];
        /* A relative pattern may match any number of components at the end of the path. */
        for (const char *slash = path; slash; slash = strchr(slash + 1, '/'))
            if (fnmatch(pattern, slash + (*pattern != '/'), FNM_PATHNAME | FNM_LEADING_DIR) == 0)
                return true;
    }
    return false;
}

static bool is_log_here(void *scanner_, const char *path)
{
    const scanner *s = scanner_;
    const family *f = map_get(&s->catalog->families, hash_text(0, path));
    return map_get(&s->expected, hash_text(0, path)) || (f && f->was_live);
}

static bool is_log_elsewhere(void *scanner_, const char *path)
{
    const char *only = map_get(&((scanner *)scanner_)->live_by_name, name_key(path));
    return only && *only;
}

/* Rotation may move files to another folder. With no log of their name beside them, they belong to
 * the one elsewhere, if there is just one. */
bool discovery_classify(belay_ctx *ctx, scanner *s, found_file *seen)
{
    name_origin origin;
    struct stat status;
    name_find_origin(seen->path, is_log_here, s, &origin);
    const char *live = origin.live;
    bool beside = origin.known || (origin.certainty > NAME_NUMBERED && stat(live, &status) == 0);
    if (!beside && origin.certainty > NAME_NUMBERED) {
        name_find_origin(seen->path, is_log_elsewhere, s, &origin);
        live = origin.known ? map_get(&s->live_by_name, name_key(origin.live)) : live;
    }
    const family *known = map_get(&s->catalog->families, hash_text(0, live));
    bool rotated = origin.certainty == NAME_ROTATED ||
                   (origin.certainty == NAME_DATED && (beside || origin.known)) ||
                   (origin.certainty == NAME_NUMBERED && known && known->numbered);
    if (rotated && discovery_excludes(s, live))
        return false;
    seen->role = rotated ? origin.role : ROLE_LIVE;
    seen->family = discovery_family(ctx, s, rotated ? live : seen->path);
    return true;
}

static file *find_file(belay_ctx *ctx, scanner *s, const found_file *seen)
{
    uint64_t key = file_key(&seen->status);
    file *f = map_get(&s->catalog->files, key);
    if (!f) {
        f = catalog_add_file(ctx, s->catalog, key, seen->family);
        f->device = seen->status.st_dev;
        f->inode = seen->status.st_ino;
        f->content.stream = !S_ISREG(seen->status.st_mode);
        f->scope = seen->scope;
        f->first_size = s->number == 1 ? (uint64_t)seen->status.st_size : 0;
        f->recheck = true;
    } else if (f->family != seen->family && f->family->reading != f && !f->content.stream) {
        catalog_move_file(f, seen->family);
        f->identified = false;
        f->recheck = true;
    }
    return f;
}

/* Unless the file is held open, its inode may belong to another file by now. */
static void note_birth(file *f)
{
    uint64_t birth_ns = birth_of(f->real_path);
    if (f->birth_ns && birth_ns != f->birth_ns) {
        f->source = NULL;
        f->identified = f->binary = f->content.sniffed = false;
        f->content.format = PLAIN;
        f->first_size = f->padded.size = 0;
    }
    f->birth_ns = birth_ns;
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
    if ((f && f->scan == s->number) || is_ours(s, seen) || discovery_excludes(s, seen->path))
        return;
    f = find_file(ctx, s, seen);
    file_version now = version_of(&seen->status);
    bool changed = f->recheck || f->gone || f->role != seen->role ||
                   memcmp(&now, &f->version, sizeof now) != 0;
    text_set(ctx, &f->path, seen->path);
    text_set(ctx, &f->real_path, seen->real_path);
    f->content.name = f->path;
    f->scope = f->content.closer ? LESSER(f->scope, seen->scope) : seen->scope;
    f->role = seen->role;
    if (changed && !f->content.closer)
        note_birth(f);
    f->gone = false;
    f->recheck = s->wall_ns - now.changed_ns < SETTLE_NS;
    f->version = now;
    f->scan = s->number;
    f->seen_ns = s->now_ns;
    note_past(s, f);
    if (changed)
        s->changed(ctx, s->user, f);
}

/* Learns where an open file was moved to, so that a later run can find it there. */
static void note_new_place(belay_ctx *ctx, file *f)
{
    char link[64], path[PATH_MAX];
    struct stat status;
    snprintf(link, sizeof link, "/proc/self/fd/%d", f->content.fd);
    if (realpath(link, path) && stat(path, &status) == 0 && file_key(&status) == f->key)
        text_set(ctx, &f->real_path, path);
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
        if (!f->gone && f->content.closer)
            note_new_place(ctx, f);
        bool may_be_filled = f->padded.size > 0 && !scan_has_given_up(s, f);
        if (grew || !f->gone || may_be_filled) {
            f->gone = true;
            s->changed(ctx, s->user, f);
        }
    }
}
