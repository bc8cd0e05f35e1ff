#include "read/scan.h"

#include "read/discovery.h"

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

static void note_relative(belay_ctx *ctx, scanner *s, const char *path, family *f, scope why,
                          file_role role)
{
    found_file seen = {.path = path, .real_path = path, .scope = why, .family = f, .role = role};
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

/* A file that an argument stands for. */
typedef struct named_file {
    struct stat status;
    uint64_t watched_ns;
    scope scope;
    bool link;
} named_file;

static void note_now(belay_ctx *ctx, scanner *s, const char *path, const named_file *named)
{
    char target[PATH_MAX];
    found_file seen = {
        .path = path, .real_path = path, .status = named->status, .scope = named->scope};
    s->watched_ns = named->watched_ns;
    if (!discovery_classify(ctx, s, &seen))
        return;
    if (named->link && S_ISREG(named->status.st_mode) && realpath(path, target)) {
        seen.real_path = target;
        want_siblings(ctx, s, target, seen.family);
        bytes_append(ctx, &s->linked, &seen.family, sizeof(family *));
    }
    discovery_note(ctx, s, &seen);
}

/* Notes the file, pipe or symbolic link at `path`, whose folder is canonical. One that looks
 * rotated waits until all logs are known. So does a link, so that its target goes by its own name.
 */
static void note_named(belay_ctx *ctx, scanner *s, const char *path, const struct stat *status,
                       bool link)
{
    named_file named = {*status, s->watched_ns, s->scope, link};
    name_origin origin;
    name_find_origin(path, NULL, NULL, &origin);
    if (origin.certainty <= NAME_NUMBERED)
        discovery_expect(ctx, s, path);
    if (origin.certainty == NAME_PLAIN && !link) {
        note_now(ctx, s, path, &named);
        return;
    }
    bytes_append(ctx, &s->postponed, &named, sizeof named);
    bytes_append(ctx, &s->postponed, path, strlen(path) + 1);
}

static void note_postponed(belay_ctx *ctx, scanner *s, bool links)
{
    for (size_t at = 0; at < s->postponed.size; at += strlen(s->postponed.data + at) + 1) {
        named_file p;
        memcpy(&p, s->postponed.data + at, sizeof p);
        at += sizeof p;
        if (p.link == links)
            note_now(ctx, s, s->postponed.data + at, &p);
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
    if (discovery_excludes(s, path))
        return;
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

/* == Rotated files == */

static bool is_named(void *scanner_, const char *path)
{
    return map_get(&((scanner *)scanner_)->named, hash_text(0, path));
}

/* Whether the file is still the source's home, and not a later one with the same inode. */
static bool is_home(const char *path, uint64_t inode, const source *s)
{
    return inode == s->mark.inode && (!s->mark.birth_ns || birth_of(path) == s->mark.birth_ns);
}

/* The archive of worker-1.log belongs to that log, and not to worker.log. */
static bool has_own_log(const char *path)
{
    char stem[PATH_MAX];
    name_origin origin;
    struct stat status;
    snprintf(stem, sizeof stem, "%.*s", (int)name_stem_size(path), path);
    name_find_origin(stem, NULL, NULL, &origin);
    return origin.certainty == NAME_NUMBERED && stat(stem, &status) == 0;
}

static void visit_sibling(belay_ctx *ctx, scanner *s, const char *path, const struct dirent *entry)
{
    if (is_named(s, path))
        return;
    name_origin origin;
    name_find_origin(path, is_named, s, &origin);
    family *f = origin.known ? map_get(&s->named, hash_text(0, origin.live)) : NULL;
    const source *moved = map_get(&s->catalog->by_inode, entry->d_ino);
    family *from = moved ? map_get(&s->named, moved->mark.family) : NULL;
    if (f && (f->numbered || (origin.certainty > NAME_NUMBERED && !has_own_log(path)))) {
        note_relative(ctx, s, path, f, SIBLING, origin.role);
    } else if (from && is_home(path, entry->d_ino, moved)) {
        if (f == from)
            s->numbered = f->numbered = true;
        note_relative(ctx, s, path, from, TRACED, origin.role);
    }
}

/* Notes the files that may be a missing source: its own under any name, and any that were made
 * since it was last read and have the first word of its name in theirs. */
static void visit_suspect(belay_ctx *ctx, scanner *s, const char *path, const struct dirent *entry)
{
    const source *sought = s->searched->sought;
    const char *name = strrchr(sought->real_path, '/');
    size_t word_size = name ? strcspn(++name, ".") : 0;
    bool alike = word_size > 0 && memmem(entry->d_name, strlen(entry->d_name), name, word_size);
    if (is_home(path, entry->d_ino, sought) ||
        (alike && birth_of(path) >= sought->mark.modified_ns))
        note_relative(ctx, s, path, s->searched, TRACED, ROLE_ROTATED);
}

/* Rotation often moves files to a folder such as "archive" or "old" beside the log. */
static void visit_suspect_or_folder(belay_ctx *ctx, scanner *s, const char *path,
                                    const struct dirent *entry)
{
    if (entry->d_type != DT_DIR)
        visit_suspect(ctx, s, path, entry);
    if (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN)
        visit_folder(ctx, s, path, visit_suspect);
}

static void search_further(belay_ctx *ctx, scanner *s, family *f)
{
    char folder[PATH_MAX];
    struct stat status;
    /* A program may still write to a file that an earlier run saw moved elsewhere. */
    for (const source *old = s->traced ? NULL : f->sources; old; old = old->next_in_family)
        if (old->mark.state == SOURCE_ROTATED && stat(old->real_path, &status) == 0 &&
            is_home(old->real_path, status.st_ino, old))
            note_relative(ctx, s, old->real_path, f, TRACED, ROLE_ROTATED);
    if (f->sought) {
        s->searched = f;
        split(f->sought->real_path, folder);
        visit_folder(ctx, s, folder, visit_suspect_or_folder);
    }
}

/* == The command line == */

/* A path that is not there may still have rotated files. */
static void expect(belay_ctx *ctx, scanner *s, const char *path)
{
    want_siblings(ctx, s, path, discovery_family(ctx, s, path));
}

/* A glob or a folder has a family of its own, with no files, to remember since when it is watched.
 */
static void note_watched(belay_ctx *ctx, scanner *s, const char *argument)
{
    char folder[PATH_MAX] = "";
    s->watched_ns = s->wall_ns;
    if (*argument != '/' && !getcwd(folder, sizeof folder))
        return;
    family *f = catalog_family(ctx, s->catalog, hash_text(hash_text(0, folder), argument));
    f->since_ns = f->since_ns ? f->since_ns : s->wall_ns;
    s->watched_ns = f->since_ns;
}

static void scan_path(belay_ctx *ctx, scanner *s, const char *given)
{
    char folder[PATH_MAX], real_folder[PATH_MAX], path[PATH_MAX];
    struct stat status, link;
    int error = stat(given, &status) == 0 ? 0 : errno;
    if (!error && S_ISDIR(status.st_mode) && realpath(given, path)) {
        if (s->scope == NAMED && s->options->from_end)
            note_watched(ctx, s, path);
        s->scope = MATCHED;
        if (!discovery_excludes(s, path))
            walk(ctx, s, path);
        return;
    }
    const char *name = split(given, folder);
    if (!realpath(folder, real_folder) || !join(path, real_folder, name)) {
        s->unreadable(ctx, s->user, given, error ? error : ENAMETOOLONG);
        return;
    }
    if (discovery_excludes(s, path))
        return;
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

static bool matches_glob(void *scanner_, const char *path)
{
    return fnmatch(((scanner *)scanner_)->name_pattern, strrchr(path, '/') + 1, 0) == 0;
}

static void visit_orphan(belay_ctx *ctx, scanner *s, const char *path, const struct dirent *entry)
{
    (void)entry;
    name_origin origin;
    name_find_origin(path, NULL, NULL, &origin);
    if (origin.certainty == NAME_ROTATED && matches_glob(s, origin.live) &&
        !discovery_excludes(s, origin.live))
        expect(ctx, s, origin.live);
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

/* Reports a folder that cannot be entered, or with `listed`, one whose names cannot be read. */
static void check_folder(belay_ctx *ctx, scanner *s, const char *folder, bool listed)
{
    char path[PATH_MAX];
    int fd = join(path, folder, ".") ? open(path, (listed ? O_RDONLY : O_PATH) | O_CLOEXEC) : -1;
    int error = errno;
    if (fd >= 0)
        close(fd);
    else if (error != ENOENT && error != ENOTDIR &&
             !(realpath(folder, path) && discovery_excludes(s, path)))
        s->unreadable(ctx, s->user, folder, error);
}

static void check_listed_folder(belay_ctx *ctx, scanner *s, const char *folder)
{
    check_folder(ctx, s, folder, true);
}

static void check_entered_folder(belay_ctx *ctx, scanner *s, const char *folder)
{
    check_folder(ctx, s, folder, false);
}

/* glob() passes over the folders that it cannot read, so each one on its way is checked. */
static void check_glob_folders(belay_ctx *ctx, scanner *s, const char *pattern)
{
    char folder[PATH_MAX];
    for (const char *slash = pattern; *slash && (slash = strchr(slash + 1, '/'));) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - pattern), pattern);
        bool listed = strcspn(slash + 1, "*?[") < strcspn(slash + 1, "/");
        visit_matches(ctx, s, folder, listed ? check_listed_folder : check_entered_folder);
    }
}

static void scan_glob(belay_ctx *ctx, scanner *s, const char *pattern)
{
    char folder[PATH_MAX];
    s->name_pattern = split(pattern, folder);
    s->scope = MATCHED;
    note_watched(ctx, s, pattern);
    check_glob_folders(ctx, s, pattern);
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
    s->watched_ns = s->catalog->began_ns;
    s->scope = NAMED;
    struct stat status;
    if (strpbrk(given, "*?[{") && lstat(given, &status) != 0)
        scan_glob(ctx, s, given);
    else
        scan_path(ctx, s, given);
}

static void find_siblings(belay_ctx *ctx, scanner *s)
{
    for (size_t at = 0; at < s->folders.size; at += strlen(s->folders.data + at) + 1) {
        int error = visit_folder(ctx, s, s->folders.data + at, visit_sibling);
        if (error && error != ENOENT)
            s->unreadable(ctx, s->user, s->folders.data + at, error);
    }
}

static void find_relatives(belay_ctx *ctx, scanner *s)
{
    s->numbered = false;
    find_siblings(ctx, s);
    if (s->numbered)
        find_siblings(ctx, s);
    family *named;
    for (size_t at = 0; (named = map_next(&s->named, &at));)
        search_further(ctx, s, named);
    s->traced = s->catalog->has_marks;
    family *const *linked = (family *const *)s->linked.data;
    for (size_t i = 0; i < s->linked.size / sizeof(family *); i++)
        for (const source *earlier = linked[i]->sources; earlier; earlier = earlier->next_in_family)
            note_relative(ctx, s, earlier->real_path, linked[i], TRACED, ROLE_ROTATED);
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
