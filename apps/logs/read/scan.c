#include "read/scan.h"

#include "read/names.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <time.h>
#include <unistd.h>

/* File times are coarse: a file that changed this recently may change again under the same stamp.
 */
enum { SETTLE_NS = 20 * 1000 * 1000 };

/* A file, as a scan came upon it. */
typedef struct sighting {
    const char *path;
    const char *real_path;
    struct stat status;
    claim claim;
    family *family; /* NULL: the one that its name says */
    bool rotated;
} sighting;

static bool join(char path[PATH_MAX], const char *folder, const char *name)
{
    return snprintf(path, PATH_MAX, "%s/%s", strcmp(folder, "/") ? folder : "", name) < PATH_MAX;
}

/* Copies all before the last slash into `folder`, and returns the rest. */
static const char *split(const char *path, char folder[PATH_MAX])
{
    const char *slash = strrchr(path, '/');
    snprintf(folder, PATH_MAX, "%.*s", !slash || slash == path ? 1 : (int)(slash - path),
             slash ? path : ".");
    return slash ? slash + 1 : path;
}

static void watch_folder(const scanner *s, const char *folder)
{
    /* If this fails, the periodic scan still finds everything. */
    if (s->inotify >= 0)
        inotify_add_watch(s->inotify, folder,
                          IN_MODIFY | IN_CREATE | IN_DELETE | IN_MOVE | IN_ONLYDIR);
}

/* == Files == */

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

static bool is_ours(const scanner *s, const sighting *seen)
{
    const uint64_t *keys = (const uint64_t *)s->ours.data;
    uint64_t by_path = hash_text(0, seen->real_path);
    for (size_t i = 0; i < s->ours.size / sizeof *keys; i++)
        if (keys[i] == by_path || keys[i] == file_key(&seen->status))
            return true;
    return false;
}

static void find_family(belay_ctx *ctx, scanner *s, sighting *seen)
{
    char live[PATH_MAX];
    rotation r = name_before_rotation(seen->path, live);
    seen->rotated = r == ROTATED || (r == MAYBE_ROTATED && access(live, F_OK) == 0);
    seen->family = catalog_family(ctx, s->catalog, hash_text(0, seen->rotated ? live : seen->path));
}

static file *find_file(belay_ctx *ctx, scanner *s, const sighting *seen)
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
        f->claim = seen->claim;
        f->recheck = true;
    }
    return f;
}

static void note(belay_ctx *ctx, scanner *s, sighting *seen)
{
    file *f = map_get(&s->catalog->files, file_key(&seen->status));
    if ((f && f->scan == s->number) || is_ours(s, seen))
        return;
    if (!seen->family)
        find_family(ctx, s, seen);
    f = find_file(ctx, s, seen);
    stamp now = stamp_of(&seen->status);
    bool changed = f->recheck || f->gone || f->rotated != seen->rotated ||
                   memcmp(&now, &f->stamp, sizeof now) != 0;
    text_set(ctx, &f->path, seen->path);
    text_set(ctx, &f->real_path, seen->real_path);
    f->content.name = f->path;
    f->claim = f->content.closer ? LESSER(f->claim, seen->claim) : seen->claim;
    f->rotated = seen->rotated;
    f->gone = false;
    f->recheck = s->wall_ns - now.changed_ns < SETTLE_NS;
    f->stamp = now;
    f->scan = s->number;
    f->seen_ns = s->now_ns;
    if (changed)
        s->changed(ctx, s->user, f);
}

static void note_relative(belay_ctx *ctx, scanner *s, const char *path, family *f, claim why)
{
    sighting seen = {.path = path, .real_path = path, .claim = why, .family = f, .rotated = true};
    if (lstat(path, &seen.status) == 0 && S_ISREG(seen.status.st_mode))
        note(ctx, s, &seen);
}

static void want_siblings(belay_ctx *ctx, scanner *s, const char *path, family *f)
{
    char folder[PATH_MAX];
    split(path, folder);
    map_put(ctx, &s->named, hash_text(0, path), f);
    if (map_get(&s->listed, hash_text(0, folder)))
        return;
    map_put(ctx, &s->listed, hash_text(0, folder), s);
    bytes_append(ctx, &s->folders, folder, strlen(folder) + 1);
    watch_folder(s, folder);
}

/* Notes the file, pipe or symbolic link at `path`, whose folder is canonical. */
static void note_named(belay_ctx *ctx, scanner *s, const char *path, const struct stat *status,
                       bool link)
{
    char target[PATH_MAX];
    sighting seen = {.path = path, .real_path = path, .status = *status, .claim = NAMED};
    find_family(ctx, s, &seen);
    if (link && S_ISREG(status->st_mode) && realpath(path, target)) {
        seen.real_path = target;
        want_siblings(ctx, s, target, seen.family);
        bytes_append(ctx, &s->linked, &seen.family, sizeof(family *));
    }
    note(ctx, s, &seen);
}

/* == Folders == */

static void free_paths(void *paths)
{
    globfree(paths);
}

typedef struct listing {
    struct dirent **entries;
    int count;
} listing;

static void free_listing(void *arg)
{
    listing *l = arg;
    for (int i = 0; i < l->count; i++)
        free(l->entries[i]);
    free(l->entries);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* Links come last, so that a file that is also linked goes by its own name. */
static int compare_entries(const struct dirent **a, const struct dirent **b)
{
    int links = ((*a)->d_type == DT_LNK) - ((*b)->d_type == DT_LNK);
    return links ? links : strcmp((*a)->d_name, (*b)->d_name);
}

typedef void visitor(belay_ctx *ctx, scanner *s, const char *path, const struct dirent *entry);

/* Returns 0 or an errno. */
static int visit_folder(belay_ctx *ctx, scanner *s, const char *folder, visitor *visit)
{
    listing *l = need(ctx, belay_alloc(ctx, BELAY_TURN, sizeof *l));
    void *cleanup = need(ctx, belay_defer(ctx, BELAY_TURN, free_listing, l));
    l->count = scandir(folder, &l->entries, is_visible, compare_entries);
    int error = l->count < 0 ? errno : 0;
    for (int i = 0; i < l->count; i++) {
        char path[PATH_MAX];
        if (join(path, folder, l->entries[i]->d_name))
            visit(ctx, s, path, l->entries[i]);
    }
    belay_free(ctx, cleanup);
    return error;
}

static void walk(belay_ctx *ctx, scanner *s, const char *folder);

/* Links to folders are not followed, so a walk cannot loop. */
static void visit_member(belay_ctx *ctx, scanner *s, const char *path, const struct dirent *entry)
{
    (void)entry;
    struct stat status;
    if (lstat(path, &status) != 0) {
        if (errno != ENOENT)
            s->unreadable(ctx, s->user, path, errno);
        return;
    }
    bool link = S_ISLNK(status.st_mode);
    if (S_ISDIR(status.st_mode))
        walk(ctx, s, path);
    else if ((!link || stat(path, &status) == 0) && S_ISREG(status.st_mode))
        note_named(ctx, s, path, &status, link);
}

static void walk(belay_ctx *ctx, scanner *s, const char *folder)
{
    watch_folder(s, folder);
    int error = visit_folder(ctx, s, folder, visit_member);
    if (error)
        s->unreadable(ctx, s->user, folder, error);
}

static void visit_sibling(belay_ctx *ctx, scanner *s, const char *path, const struct dirent *entry)
{
    char live[PATH_MAX];
    family *f = name_before_rotation(path, live) ? map_get(&s->named, hash_text(0, live)) : NULL;
    const source *renamed = map_get(&s->catalog->by_inode, entry->d_ino);
    if (f)
        note_relative(ctx, s, path, f, SIBLING);
    else if (renamed && !map_get(&s->named, hash_text(0, path)) &&
             (f = map_get(&s->named, renamed->mark.family)))
        note_relative(ctx, s, path, f, TRACED);
}

/* == The command line == */

/* A path that is not there may still have rotated files. */
static void expect(belay_ctx *ctx, scanner *s, const char *path)
{
    want_siblings(ctx, s, path, catalog_family(ctx, s->catalog, hash_text(0, path)));
}

static void scan_path(belay_ctx *ctx, scanner *s, const char *given)
{
    char folder[PATH_MAX], real_folder[PATH_MAX], path[PATH_MAX];
    struct stat status, link;
    int error = stat(given, &status) == 0 ? 0 : errno;
    if (!error && S_ISDIR(status.st_mode) && realpath(given, path)) {
        walk(ctx, s, path);
        return;
    }
    const char *name = split(given, folder);
    if (!realpath(folder, real_folder) || !join(path, real_folder, name)) {
        s->unreadable(ctx, s->user, given, error ? error : ENAMETOOLONG);
        return;
    }
    expect(ctx, s, path);
    if (error == ENOENT)
        bytes_append(ctx, &s->missing, path, strlen(path) + 1);
    else if (error)
        s->unreadable(ctx, s->user, given, error);
    else
        note_named(ctx, s, path, &status, lstat(path, &link) == 0 && S_ISLNK(link.st_mode));
}

static void scan_glob(belay_ctx *ctx, scanner *s, const char *pattern)
{
    char folder[PATH_MAX];
    split(pattern, folder);
    watch_folder(s, folder);
    glob_t *found = need(ctx, belay_alloc(ctx, BELAY_TURN, sizeof *found));
    int code = glob(pattern, GLOB_BRACE | GLOB_TILDE, NULL, found);
    void *cleanup = need(ctx, belay_defer(ctx, BELAY_TURN, free_paths, found));
    if (code != 0)
        s->unreadable(ctx, s->user, pattern, code == GLOB_NOSPACE ? ENOMEM : ENOENT);
    for (size_t i = 0; code == 0 && i < found->gl_pathc; i++)
        scan_path(ctx, s, found->gl_pathv[i]);
    belay_free(ctx, cleanup);
}

static void scan_argument(belay_ctx *ctx, scanner *s, const char *given)
{
    if (strcmp(given, "-") == 0)
        return;
    if (strpbrk(given, "*?[{") && access(given, F_OK) != 0)
        scan_glob(ctx, s, given);
    else
        scan_path(ctx, s, given);
}

static void find_relatives(belay_ctx *ctx, scanner *s)
{
    for (size_t at = 0; at < s->folders.size; at += strlen(s->folders.data + at) + 1)
        visit_folder(ctx, s, s->folders.data + at, visit_sibling);
    family *const *linked = (family *const *)s->linked.data;
    for (size_t i = 0; i < s->linked.size / sizeof(family *); i++)
        for (const source *earlier = linked[i]->sources; earlier; earlier = earlier->next_in_family)
            note_relative(ctx, s, earlier->real_path, linked[i], TRACED);
    for (size_t at = 0; at < s->missing.size; at += strlen(s->missing.data + at) + 1) {
        const family *f = map_get(&s->named, hash_text(0, s->missing.data + at));
        if (!f->files || !f->sources)
            s->unreadable(ctx, s->user, s->missing.data + at, ENOENT);
    }
}

static void find_gone(belay_ctx *ctx, scanner *s)
{
    file *f;
    for (size_t at = 0; (f = map_next(&s->catalog->files, &at));) {
        struct stat status;
        if (f->scan == s->number || f->content.stream)
            continue;
        bool grew = f->content.closer && fstat(f->content.fd, &status) == 0 &&
                    (uint64_t)status.st_size != f->stamp.size;
        if (grew) {
            f->stamp = stamp_of(&status);
            f->seen_ns = s->now_ns;
        }
        if (grew || !f->gone) {
            f->gone = true;
            s->changed(ctx, s->user, f);
        }
    }
}

void scan(belay_ctx *ctx, scanner *s)
{
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    s->wall_ns = (uint64_t)wall.tv_sec * 1000000000 + (uint64_t)wall.tv_nsec;
    s->now_ns = belay_now_ns(ctx);
    s->number++;
    map_clear(&s->named);
    map_clear(&s->listed);
    s->folders.size = s->missing.size = s->linked.size = 0;
    list_our_files(ctx, s);
    for (size_t i = 0; i < s->options->path_count; i++)
        scan_argument(ctx, s, s->options->paths[i]);
    find_relatives(ctx, s);
    find_gone(ctx, s);
}
