/* What the watcher knows: files, the sources that they hold, and the families of both.
 *
 * A file is an inode. A source is one generation of a log, with the mark up to which it has been
 * read; rotation may put one source in several files at once, and several in one file over time. A
 * family is a path with all that was rotated away from it. Its files are read one at a time, oldest
 * first. */
#ifndef LOGS_CATALOG_H
#define LOGS_CATALOG_H

#include "base/map.h"
#include "identity/identity.h"
#include "read/content.h"

#include <sys/stat.h>

typedef struct family family;
typedef struct file file;

enum { HOLDERS_MAX = LOCATIONS_MAX - 2 }; /* the log, its copy, and the archives of both */

typedef struct source {
    mark mark;
    char *real_path; /* where it was last read */
    file *reading;   /* the file whose chunk of it the processor has */
    bool stream;     /* it cannot be read again, so our mark stands */
    bool moved;      /* the database's mark turned out to differ from ours */
    bool confirmed;  /* the database's latest list had it */
    bool unsaved;    /* the mark has changed in a way that no part has carried yet */
    bool caught_up;  /* at the latest look in this run, nothing of it was left to read */
    bool explained;  /* its file has given way to an edited one, or to one that has all of it */
    uint64_t holders[HOLDERS_MAX]; /* the keys of the files that were last found to hold it */
    struct source *next_in_family;
    struct source *next_alike; /* with the same first line */
} source;

/* What tells that a file may have changed. */
typedef struct file_version {
    uint64_t size, modified_ns, changed_ns;
} file_version;

/* Why a file is looked at, and so what may be read from it. The later, the less. */
typedef enum scope {
    NAMED,   /* by the user: all of it */
    MATCHED, /* by a glob or a folder: all of it, if it is text */
    SIBLING, /* rotated from a named file: unless that was before we watched */
    TRACED,  /* it may hold a known source: only the rest of that */
} scope;

typedef enum file_state {
    FILE_IDLE,
    FILE_DUE,    /* it may have more to read */
    FILE_FAILED, /* left alone until it changes */
} file_state;

struct file {
    uint64_t key; /* of device and inode */
    uint64_t device, inode, birth_ns;
    char *path;      /* as it goes into the rows */
    char *real_path; /* the same, unless `path` is a symbolic link */
    family *family;
    file *next_in_family, *previous_in_family; /* the latter only while it is sorted */

    scope scope;
    file_role role;
    bool gone;    /* the latest scan did not find it */
    bool recheck; /* look again after the next scan, even if its version is the same */
    file_version version;
    uint64_t scan;       /* the number of the latest scan that found it */
    uint64_t seen_ns;    /* when it was last found or changed */
    uint64_t first_size; /* what it had when this run began, which --from-end passes over */

    file_state state;
    content content;
    encoding encoding;
    source *source;      /* the one that it was last found to hold, or NULL */
    bool identified;     /* nothing has happened since that could change that answer */
    uint64_t paused_ns;  /* since when the answer is put off while the file settles, or 0 */
    bool binary;         /* it has been reported as such */
    bool wants_more;     /* the last chunk held no whole line */
    bool at_end;         /* the last chunk reached its end */
    uint64_t offered;    /* where it ended, while that is of no use to offer again */
    file_version padded; /* the latest that had nothing but NULs after its text, or all zero */
    uint64_t gap;        /* the position of the latest hole that a writer was given time to fill */
    bool counted;
    bool counted_as_failed;
    uint64_t unread; /* its share of `unread_bytes` */
};

struct family {
    uint64_t key;
    uint64_t since_ns;   /* its files up to this time were rotated before we watched it */
    uint64_t first_scan; /* that came upon it, unless the database knew it before */
    uint64_t watched_ns; /* since when it would have been found, had it been there */
    bool stored;         /* the database knew it when this run began */
    bool was_live;       /* a program is known to have written to its path */
    bool numbered;       /* it is rotated to names such as app-1.log */
    bool warned;         /* that its rotated files must wait for the first database */
    file *files;
    file *first_due; /* no file before it is due */
    bool sorted;     /* clear it when a file becomes due; `first_due` holds only while it is set */
    source *sources;
    file *reading; /* the file whose chunk the processor has */
    bool queued;
    family *next_in_queue;
    const source *sought; /* it is missing, so scans look further for it */
};

typedef struct catalog {
    map files;    /* by key */
    map families; /* by key */
    map sources;  /* by id */
    map by_first_line;
    map by_inode;       /* the latest source whose home has that inode */
    uint64_t began_ns;  /* by the wall clock, when the first scan began */
    bool has_marks;     /* a database has answered */
    bool has_all_marks; /* the first database has */
    size_t open_count;
    belay_ref spare_decompressor;
} catalog;

uint64_t wall_clock_ns(void);
uint64_t inode_key(uint64_t device, uint64_t inode);
uint64_t file_key(const struct stat *status);
file_version version_of(const struct stat *status);

/* When the file at `path` was created, or 0 if that cannot be told. */
uint64_t birth_of(const char *path);

/* Whether a program is expected to write to it under its present name. */
static inline bool file_is_live(const file *f)
{
    return f->role == ROLE_LIVE && !f->gone;
}

/* Whether the NULs at its end were searched for text, and nothing shows a write since. */
static inline bool file_is_known_padded(const file *f)
{
    return f->padded.size == f->version.size && f->padded.modified_ns == f->version.modified_ns;
}

/* Whether nothing is expected after the bytes that it has now. */
bool file_is_final(const file *f, bool follow);

/* The facts about it as of the latest scan. The caller adds `read`. */
file_view file_describe(const file *f);

/* Puts its files in the order in which they are to be read. */
void family_sort(family *f);

/* Its live file, or NULL. */
file *family_live_file(const family *f);

/* Finds or adds. */
family *catalog_family(belay_ctx *ctx, catalog *c, uint64_t key);

source *catalog_add_source(belay_ctx *ctx, catalog *c, const mark *m, const char *real_path);

/* Gives the source a new mark, and files it under that mark's family and inode. */
void catalog_set_mark(belay_ctx *ctx, catalog *c, source *s, const mark *m);

/* Notes that `f` holds `s`. */
void source_add_holder(source *s, file *f);

/* The source's holder numbered `index`, below HOLDERS_MAX, or NULL if it holds another by now. */
file *catalog_holder(const catalog *c, const source *s, size_t index);

file *catalog_add_file(belay_ctx *ctx, catalog *c, uint64_t key, family *f);
void catalog_move_file(file *f, family *to);
void catalog_remove_file(belay_ctx *ctx, catalog *c, file *f);

/* Opens a file that is closed. Returns 0 or an errno: ENOENT if its path now leads elsewhere. */
int catalog_open(belay_ctx *ctx, catalog *c, file *f);
void catalog_close(belay_ctx *ctx, catalog *c, file *f);

/* Adopts the marks of a SYNCED, and sets `moved` on the sources where that changes anything. If
 * the list is `complete` it is the whole truth; otherwise it can only move marks forward. */
void catalog_adopt(belay_ctx *ctx, catalog *c, const belay_buffer *list, bool complete);

#endif
