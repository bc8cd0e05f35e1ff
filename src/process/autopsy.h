/* Turning what is known of a child's end into a failure. */
#ifndef BELAY_PROCESS_AUTOPSY_H
#define BELAY_PROCESS_AUTOPSY_H

#include "os/fault.h"
#include "os/forker.h"

typedef struct belay__evidence {
    int pid;
    belay__tidings tidings; /* still BELAY__BORN if no word of its end came */
    belay__fault fault;     /* a copy of what the child left, which may be anything */
} belay__evidence;

/* Fills in a failure of the runtime's own. */
BELAY_API void belay__failure_set(belay_failure *failure, const char *kind, const char *format, ...)
    BELAY_PRINTF(3);

/* Finds the cause, unless `failure` has a kind already, and adds where it happened. Writes the
 * backtrace, or nothing, to `trace`. */
void belay__autopsy(const belay__evidence *evidence, belay_failure *failure, char *trace,
                    size_t room);

#endif
