/* Deciding whether a fault happens at a given place, and making it happen. The interceptor calls
 * these wherever one could. */
#ifndef BELAY_TESTKIT_INJECT_H
#define BELAY_TESTKIT_INJECT_H

#include "testkit/kit.h"

/* A start or a turn that is under way. */
typedef struct belay__callback {
    belay_ctx *ctx;
    const belay__cell *cell;               /* NULL for an entity */
    const belay_strategy *entity_strategy; /* NULL for an actor */
    belay__actor_info *actor;
    bool is_start;
    bool is_drawn;  /* its fault comes from an exploration, and was not planned */
    uint32_t calls; /* of the runtime, so far */
    struct belay__planned_fault *due[BELAY_AT_START + 1]; /* for each moment, or NULL */
} belay__callback;

/* Counts the callback against each planned fault, and fills in its `due`. Of two faults for one
 * moment it takes the one at the earlier call, and then the one that was planned first. */
void belay__find_due_faults(const belay_kit *kit, belay__callback *callback);

/* Fails the callback if a fault is planned or drawn for this moment, and returns whether it did. */
bool belay__inject_failure(belay_kit *kit, belay__callback *callback, belay_moment moment);

/* If a fault is drawn for this step, keeps the actor from running until a timeout has expired. */
void belay__inject_slowness(belay_kit *kit, belay_ref ref);

/* Whether a fault is drawn for something that `actor` depends on, such as its connection. The
 * caller then makes it happen. The report describes it as `subject`, which may be empty, and
 * `what`. */
bool belay__inject_external(belay_kit *kit, const belay__actor_info *actor, const char *subject,
                            const char *what);

#endif
