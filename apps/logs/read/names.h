/* What log rotation does to a file's name. Names only say where to look and what to read first;
 * whether two files are the same log is decided by their content. */
#ifndef LOGS_NAMES_H
#define LOGS_NAMES_H

#include <limits.h>

typedef enum rotation {
    NOT_ROTATED,
    ROTATED,       /* app.log.1, app.log.2.gz, app.log-20240131, app.log.old */
    MAYBE_ROTATED, /* app.1.log, app-2024-01-31.log: some programs write to such names */
} rotation;

/* Writes into `live` the path that the file at `path` had before it was rotated. */
rotation name_before_rotation(const char *path, char live[PATH_MAX]);

#endif
