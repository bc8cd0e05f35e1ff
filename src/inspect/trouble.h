/* What the history knows about an actor's health that its cell does not: that the actors at its
 * path are in a restart loop, although this one is new, and that it is still retrying a message. */
#ifndef BELAY_INSPECT_TROUBLE_H
#define BELAY_INSPECT_TROUBLE_H

#include "observe/failure_table.h"

typedef struct belay__trouble {
    size_t loop_count, retry_count;
    struct {
        char path[BELAY__PATH_BYTES];
        const char *name; /* the last part of `path` */
    } loops[BELAY__GROUPS_MAX];
    belay__retrying retries[BELAY__GROUPS_MAX];
} belay__trouble;

void belay__trouble_read(belay__trouble *trouble, belay_system *system, uint64_t now_ns);

/* Gives the health of the actor in a locked cell, for which the cell alone says `health`. */
belay_health belay__trouble_health(const belay__trouble *trouble, const belay_system *system,
                                   const belay__cell *cell, belay_health health);

#endif
