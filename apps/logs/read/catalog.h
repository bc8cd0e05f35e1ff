/* What the watcher knows: files, the sources that they hold, and the families of both.
 *
 * A file is an inode. A source is a log's content, with the mark up to which it has been read;
 * rotation may put one source in several files at once, and several in one file over time. A family
 * is a path with all that was rotated away from it. Its files are read one at a time, oldest
 * first, so no two of them ever race for a source. */
#ifndef LOGS_CATALOG_H
#define LOGS_CATALOG_H

#include "base/map.h"
#include "read/content.h"

#include <sys/stat.h>

typedef struct family family;

enum { HOLDERS_MAX = 4 }; /* the log, its copy, and their gzip */

typedef struct source {
    mark mark;
    char *real_path;               /* where it was last read */
    bool stream;                   /* it cannot be read again, so our mark stands */
    bool moved;                    /* the database's mark turned out to differ from ours */
    bool confirmed;                /* the database's latest list had it */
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
    SIBLING, /* rotated from a named file: unless that was before we watched */
    TRACED,  /* a source's former inode or link target: only the rest of that source */
} scope;

typedef enum file_state {
    FILE_IDLE,
    FILE_DUE,    /* it may have more to read */
    FILE_FAILED, /* left alone until it changes */
} file_state;

typedef struct file {
    uint64_t key; /* of device and inode */
    uint64_t inode;
    char *path;      /* as it goes into the rows */
    char *real_path; /* the same, unless `path` is a symbolic link */
    family *family;
    struct file *next_in_family, *previous_in_family; /* the latter only while it is sorted */

    scope scope;
    bool rotated;
    bool gone;    /* the latest scan did not find it */
    bool recheck; /* look again after the next scan, even if its version is the same */
    file_version version;
    uint64_t scan;    /* the number of the latest scan that found it */
    uint64_t seen_ns; /* when it was last found or changed */

    file_state state;
    content content;
    encoding encoding;
    source *source;   /* NULL until it is identified */
    bool wants_more;  /* the last chunk held no whole line */
    bool at_end;      /* the last chunk reached its end */
    uint64_t offered; /* where it ended, while that is of no use to offer again */
    bool counted;
    uint64_t unread; /* its share of the tally's */
} file;

struct family {
    uint64_t key;
    uint64_t since_ns;   /* its files up to this time were rotated before we watched it */
    uint64_t first_scan; /* that came upon it, unless the database knew it before */
    uint64_t watched_ns; /* since when it would have been found, had it been there */
    file *files;
    file *first_due; /* no file before it is due */
    bool sorted;     /* clear it when a file becomes due; `first_due` holds only while it is set */
    source *sources;
    file *reading; /* the file whose chunk the processor has */
    bool queued;
    family *next_in_queue;
};

typedef struct catalog {
    map files;    /* by key */
    map families; /* by key */
    map sources;  /* by id */
    map by_first_line;
    map by_inode;
    size_t open_count;
    belay_ref spare_decompressor;
    content holder; /* open only while a file is compared with it */
} catalog;

uint64_t file_key(const struct stat *status);
file_version version_of(const struct stat *status);

/* Whether nothing is expected after the bytes that it has now. */
bool file_is_final(const file *f, bool follow);

/* Puts its files in the order in which they were written. */
void family_sort(family *f);

/* Finds or adds. */
family *catalog_family(belay_ctx *ctx, catalog *c, uint64_t key);

source *catalog_add_source(belay_ctx *ctx, catalog *c, const mark *m, const char *real_path);
file *catalog_add_file(belay_ctx *ctx, catalog *c, uint64_t key, family *f);
void catalog_remove_file(belay_ctx *ctx, catalog *c, file *f);

/* Opens a file that is closed. Returns 0 or an errno: ENOENT if its path now leads elsewhere. */
int catalog_open(belay_ctx *ctx, catalog *c, file *f);
void catalog_close(belay_ctx *ctx, catalog *c, file *f);

/* Adopts the marks of a SYNCED, and sets `moved` on the sources where that changes anything. If
 * the list is `complete` it is the whole truth; otherwise it can only move marks forward. */
void catalog_adopt(belay_ctx *ctx, catalog *c, const belay_buffer *list, bool complete);

#endif
