/* Enters the files that a scan comes upon in the catalog, and notices which have changed. */
#ifndef LOGS_DISCOVERY_H
#define LOGS_DISCOVERY_H

#include "read/scan.h"

/* A file, as a scan came upon it. */
typedef struct found_file {
    const char *path;
    const char *real_path;
    struct stat status;
    scope scope;
    family *family;
    file_role role;
} found_file;

/* Begins a scan. */
void discovery_begin(belay_ctx *ctx, scanner *s);

/* Finds or adds the family of the file that is written under `path`. */
family *discovery_family(belay_ctx *ctx, scanner *s, const char *path);

/* Notes that a log is written under `path`, whether or not it is there now. */
void discovery_expect(belay_ctx *ctx, scanner *s, const char *path);

/* Sets `family` and `role` by the file's name, and by the logs that are expected. Returns false if
 * it was rotated from a log that is excluded. */
bool discovery_classify(belay_ctx *ctx, scanner *s, found_file *seen);

/* Whether an --exclude matches the path. */
bool discovery_excludes(const scanner *s, const char *path);

/* Only a scan's first discovery of a file counts. */
void discovery_note(belay_ctx *ctx, scanner *s, const found_file *seen);

/* Ends a scan: the files that it has not come upon are gone. */
void discovery_end(belay_ctx *ctx, scanner *s);

#endif
