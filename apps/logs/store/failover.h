/* The writer's strategy: how long to wait for a database, when to move to the next one, when to go
 * back to the first, and when to give up. The writer's ref and mailbox stay through all of it, so
 * no other actor notices more than a pause. It runs as part of the writer's parent. */
#ifndef LOGS_FAILOVER_H
#define LOGS_FAILOVER_H

#include "pipeline.h"

/* Zero it, and set the first two members. */
typedef struct failover {
    stage_args args; /* the writer's arguments, which say which database it uses */
    belay_ref writer;
    belay_ref probe; /* tries the first database while another is in use */
    unsigned probes; /* how many have been spawned */
    uint64_t
        probe_delay_ms; /* before the latest probe's first try; 0 if the first database works */

    /* These describe the failures since the writer last handled a message. */
    uint64_t down_since_ns; /* the time of the first, or 0 */
    uint32_t failovers;     /* changes of database */
    uint32_t failures;      /* on the present database */
    uint32_t refusals;      /* databases in a row that have failed with "db.unusable" */
} failover;

/* A decider, for a state that begins with a `failover`. It escalates all but "db" failures. */
void failover_decide(belay_ctx *ctx, void *state, const belay_case *c, belay_rule *rule);

/* Handles WORKING. From the writer it ends the outage; from the probe it moves the writer back to
 * the first database. */
void failover_note_working(belay_ctx *ctx, failover *f, belay_ref sender);

#endif
