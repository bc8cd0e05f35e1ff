/* The writer's strategy: how long to wait for a database, when to move to the next one, when to go
 * back to the first, and when to give up. The writer's ref and mailbox stay through all of it, so
 * no other actor notices more than a pause. It runs as part of the writer's parent. */
#ifndef LOGS_FAILOVER_H
#define LOGS_FAILOVER_H

#include "pipeline.h"

/* Zero it, and set the first two members. */
typedef struct failover {
    wiring wiring; /* the writer's */
    belay_ref writer;
    belay_ref scout;         /* it waits for the first database while another is in use */
    unsigned scouts;         /* so far */
    uint64_t scout_delay_ms; /* the latest scout's; 0 once the first database has worked */
    uint64_t down_since_ns;  /* 0 unless the writer has failed since it last worked */
    uint32_t failovers;      /* since then */
    uint32_t failures;       /* since then, on the present database */
    uint32_t refusals;       /* databases in a row that have failed with "db.unusable" */
} failover;

/* A decider, for a state that begins with a `failover`. It escalates all but "db" failures. */
void failover_decide(belay_ctx *ctx, void *state, const belay_case *c, belay_rule *rule);

/* Takes a WORKING from `sender`. */
void failover_note_working(belay_ctx *ctx, failover *f, belay_ref sender);

#endif
