/* Enters the files that a scan comes upon in the catalog, and notices which have changed. */
#ifndef LOGS_SIGHTING_H
#define LOGS_SIGHTING_H

#include "read/scan.h"

/* A file, as a scan came upon it. */
typedef struct sighting {
    const char *path;
    const char *real_path;
    struct stat status;
    claim claim;
    family *family;
    bool rotated;
} sighting;

/* Begins a scan. */
void sightings_begin(belay_ctx *ctx, scanner *s);

/* Finds or adds the family of the file that is written under `path`. */
family *sighting_family(belay_ctx *ctx, scanner *s, const char *path);

/* Notes that a log is written under `path`, whether or not it is there now. */
void sighting_expect(belay_ctx *ctx, scanner *s, const char *path);

/* Sets `family` and `rotated` by the file's name, and by the logs that are expected. */
void sighting_classify(belay_ctx *ctx, scanner *s, sighting *seen);

/* Only a scan's first sighting of a file counts. */
void sighting_note(belay_ctx *ctx, scanner *s, const sighting *seen);

/* Ends a scan: the files that it has not come upon are gone. */
void sightings_end(belay_ctx *ctx, scanner *s);

#endif
