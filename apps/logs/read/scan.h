/* Finds the files that the command line stands for, and those that were rotated away from them.
 *
 * A scan only compares the file system with the catalog. Events from inotify say when to scan,
 * never what happened, so a lost or reordered event cannot mislead it. */
#ifndef LOGS_SCAN_H
#define LOGS_SCAN_H

#include "options.h"
#include "read/catalog.h"

/* Zero it and set the first six members. */
typedef struct scanner {
    const options *options;
    catalog *catalog;
    int inotify; /* gets a watch on each folder that is looked at; or -1 */
    void *user;
    void (*changed)(belay_ctx *ctx, void *user, file *f);
    void (*unreadable)(belay_ctx *ctx, void *user, const char *path, int error);

    uint64_t number; /* of the latest scan, from 1 */
    uint64_t now_ns, wall_ns;
    uint64_t watched_ns;      /* since when the argument in hand is watched */
    const char *name_pattern; /* the end of the glob in hand */
    scope scope;              /* of the files that the argument in hand stands for */
    family *searched;         /* the family whose missing source is being looked for */
    bool traced;              /* the recorded places of rotated files have been looked at */
    bool numbered;            /* a family has turned out to be `numbered` in this scan */
    map expected;             /* the keys of the paths that programs write to */
    map named;                /* families, by the keys of the paths whose siblings are wanted */
    map listed;               /* the keys of `folders` */
    map live_by_name;         /* the path of the one log with that file name, or "" for several */
    bytes postponed;          /* each a `named_file` and its path */
    bytes folders;            /* to search for siblings; each with a NUL */
    bytes missing;            /* named, and not there; each with a NUL */
    bytes linked;             /* the families whose path is a symbolic link */
    bytes ours;               /* keys of the files that we write, and must never open */
} scanner;

enum { LINGER_MS = 90000 }; /* a program may go on writing to a file that is gone */

/* Whether the file is gone, and has been quiet for so long that it can be forgotten. */
static inline bool scan_has_given_up(const scanner *s, const file *f)
{
    return f->gone && f->seen_ns + UINT64_C(1000000) * LINGER_MS < s->now_ns;
}

/* Calls `changed` for each file that is new, changed or gone. */
void scan(belay_ctx *ctx, scanner *s);

#endif
