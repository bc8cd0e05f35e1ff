/* Turning what is known of a child's end into a failure. */
#ifndef BELAY_PROCESS_EXIT_REASON_H
#define BELAY_PROCESS_EXIT_REASON_H

#include "os/fault.h"
#include "os/fork_server.h"
#include "rules/failure.h"

typedef struct belay__exit_info {
    int pid;
    belay__child_status status; /* still BELAY__CHILD_STARTED if no exit status came */
    belay__fault fault;         /* a copy of what the child left, which may be anything */
} belay__exit_info;

/* Finds the cause, unless `failure` has a kind already, and adds where it happened. Writes the
 * backtrace, or nothing, to `trace`. */
void belay__exit_reason(const belay__exit_info *exit_info, belay_failure *failure, char *trace,
                        size_t room);

#endif
