#include "read/scan.h"

#include "read/discovery.h"
#include "read/names.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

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

static void note_relative(belay_ctx *ctx, scanner *s, const char *path, family *f, scope why)
{
    found_file seen = {.path = path, .real_path = path, .scope = why, .family = f, .rotated = true};
    if (lstat(path, &seen.status) == 0 && S_ISREG(seen.status.st_mode))
        discovery_note(ctx, s, &seen);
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

static void note_now(belay_ctx *ctx, scanner *s, const char *path, const struct stat *status,
                     bool link)
{
    char target[PATH_MAX];
    found_file seen = {.path = path, .real_path = path, .status = *status, .scope = NAMED};
    discovery_classify(ctx, s, &seen);
    if (link && S_ISREG(status->st_mode) && realpath(path, target)) {
        seen.real_path = target;
        want_siblings(ctx, s, target, seen.family);
        bytes_append(ctx, &s->linked, &seen.family, sizeof(family *));
    }
    discovery_note(ctx, s, &seen);
}

typedef struct postponed {
    struct stat status;
    uint64_t watched_ns;
    bool link;
} postponed;

/* Notes the file, pipe or symbolic link at `path`, whose folder is canonical. One that looks
 * rotated waits until all logs are known. So does a link, so that its target goes by its own name.
 */
static void note_named(belay_ctx *ctx, scanner *s, const char *path, const struct stat *status,
                       bool link)
{
    char live[PATH_MAX];
    bool rotated = name_before_rotation(path, live) != NOT_ROTATED;
    if (!rotated)
        discovery_expect(ctx, s, path);
    if (!rotated && !link) {
        note_now(ctx, s, path, status, link);
        return;
    }
    bytes_append(ctx, &s->postponed, &(postponed){*status, s->watched_ns, link}, sizeof(postponed));
    bytes_append(ctx, &s->postponed, path, strlen(path) + 1);
}

static void note_postponed(belay_ctx *ctx, scanner *s, bool links)
{
    for (size_t at = 0; at < s->postponed.size; at += strlen(s->postponed.data + at) + 1) {
        postponed p;
        memcpy(&p, s->postponed.data + at, sizeof p);
        at += sizeof p;
        s->watched_ns = p.watched_ns;
        if (p.link == links)
            note_now(ctx, s, s->postponed.data + at, &p.status, p.link);
    }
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

typedef void visitor(belay_ctx *ctx, scanner *s, const char *path, const struct dirent *entry);

/* Returns 0 or an errno. */
static int visit_folder(belay_ctx *ctx, scanner *s, const char *folder, visitor *visit)
{
    listing *l = need(ctx, belay_alloc(ctx, BELAY_TURN, sizeof *l));
    void *cleanup = need(ctx, belay_defer(ctx, BELAY_TURN, free_listing, l));
    l->count = scandir(folder, &l->entries, is_visible, alphasort);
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
    want_siblings(ctx, s, path, discovery_family(ctx, s, path));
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
    if (error == ENOENT) {
        discovery_expect(ctx, s, path);
        bytes_append(ctx, &s->missing, path, strlen(path) + 1);
    } else if (error) {
        s->unreadable(ctx, s->user, given, error);
    } else {
        note_named(ctx, s, path, &status, lstat(path, &link) == 0 && S_ISLNK(link.st_mode));
    }
}

/* A glob has a family of its own, with no files, to remember since when it is watched. */
static uint64_t glob_watched_ns(belay_ctx *ctx, scanner *s, const char *pattern)
{
    char folder[PATH_MAX] = "";
    if (*pattern != '/' && !getcwd(folder, sizeof folder))
        return s->wall_ns;
    family *f = catalog_family(ctx, s->catalog, hash_text(hash_text(0, folder), pattern));
    f->since_ns = f->since_ns ? f->since_ns : s->wall_ns;
    return f->since_ns;
}

static void visit_orphan(belay_ctx *ctx, scanner *s, const char *path, const struct dirent *entry)
{
    (void)entry;
    char live[PATH_MAX];
    if (name_before_rotation(path, live) == ROTATED &&
        fnmatch(s->name_pattern, strrchr(live, '/') + 1, 0) == 0)
        expect(ctx, s, live);
}

/* A log that was rotated away and not made again matches no glob, but its files are still wanted.
 */
static void find_orphans(belay_ctx *ctx, scanner *s, const char *folder)
{
    char real_folder[PATH_MAX];
    if (realpath(folder, real_folder))
        visit_folder(ctx, s, real_folder, visit_orphan);
}

/* Returns 0 or an errno. */
static int visit_matches(belay_ctx *ctx, scanner *s, const char *pattern,
                         void (*visit)(belay_ctx *ctx, scanner *s, const char *path))
{
    glob_t *found = need(ctx, belay_alloc(ctx, BELAY_TURN, sizeof *found));
    int code = glob(pattern, GLOB_BRACE | GLOB_TILDE, NULL, found);
    void *cleanup = need(ctx, belay_defer(ctx, BELAY_TURN, free_paths, found));
    for (size_t i = 0; code == 0 && i < found->gl_pathc; i++)
        visit(ctx, s, found->gl_pathv[i]);
    belay_free(ctx, cleanup);
    return code == 0 ? 0 : code == GLOB_NOSPACE ? ENOMEM : ENOENT;
}

static void scan_glob(belay_ctx *ctx, scanner *s, const char *pattern)
{
    char folder[PATH_MAX];
    s->name_pattern = split(pattern, folder);
    s->watched_ns = glob_watched_ns(ctx, s, pattern);
    watch_folder(s, folder);
    visit_matches(ctx, s, folder, find_orphans);
    int error = visit_matches(ctx, s, pattern, scan_path);
    if (error)
        s->unreadable(ctx, s->user, pattern, error);
}

static void scan_argument(belay_ctx *ctx, scanner *s, const char *given)
{
    if (strcmp(given, "-") == 0)
        return;
    s->watched_ns = s->began_ns;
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

void scan(belay_ctx *ctx, scanner *s)
{
    discovery_begin(ctx, s);
    map_clear(&s->named);
    map_clear(&s->listed);
    s->folders.size = s->missing.size = s->linked.size = s->postponed.size = 0;
    for (size_t i = 0; i < s->options->path_count; i++)
        scan_argument(ctx, s, s->options->paths[i]);
    note_postponed(ctx, s, false);
    note_postponed(ctx, s, true);
    find_relatives(ctx, s);
    discovery_end(ctx, s);
}
