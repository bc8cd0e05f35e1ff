/* What rotation, compression and editors do to a file's name. A name says where to look and what to
 * expect; whether two files are the same log is decided in identity.h. */
#ifndef LOGS_NAMES_H
#define LOGS_NAMES_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

typedef enum file_role {
    ROLE_LIVE,          /* a program writes to it under this name */
    ROLE_ROTATED,       /* app.log.1, app-2024-01-31.log.gz */
    ROLE_BACKUP,        /* app.log.bak, app.log.tmp: a rotated file, or a copy made for an edit */
    ROLE_EDITOR_BACKUP, /* app.log~ */
} file_role;

/* How sure it is that a name comes from rotation. */
typedef enum certainty {
    NAME_PLAIN,    /* app.log */
    NAME_NUMBERED, /* app-1.log: more often a log of its own, such as that of a worker */
    NAME_DATED,    /* app.1.log, app-2024-01-31.log: rotated, if there is an app.log */
    NAME_ROTATED,  /* app.log.1, app.log-20240131, and anything that is compressed */
} certainty;

typedef struct name_origin {
    certainty certainty;
    file_role role; /* if it is taken as rotated */
    bool known;     /* `is_log` accepted `live` */
    char live[PATH_MAX];
} name_origin;

/* Tells whether a program writes, or wrote, to `path`. */
typedef bool log_test(void *user, const char *path);

/* Finds the path that a file had before it was rotated. Where the name can be read in several ways,
 * as web-2-20240131.log can, it takes the longest that `is_log` accepts, or else the usual one.
 * `is_log` may be NULL. */
void name_find_origin(const char *path, log_test *is_log, void *user, name_origin *origin);

/* The length of the path without endings such as ".gz". */
size_t name_stem_size(const char *path);

#endif
