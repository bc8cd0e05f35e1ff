/* One failure and its way through the supervisors. Each supervisor adds a step in its turn; after
 * belay__incident_conclude nothing changes. `failure` never does, so any holder may read it. */
#ifndef BELAY_OBSERVE_INCIDENT_H
#define BELAY_OBSERVE_INCIDENT_H

#include "cell/system.h"

enum { BELAY__STEPS_MAX = 12, BELAY__PATH_BYTES = 256 };

/* The values of a step's `matched` that are not the length of a prefix of the failure's kind. */
enum { BELAY__MATCHED_ALL = 0, BELAY__MATCHED_START = 254, BELAY__MATCHED_DECIDER = 255 };

typedef struct belay__step {
    belay_ref supervisor;
    uint64_t delay_ms;
    int16_t rule;      /* -1 if none matched, or for a decider */
    uint8_t levels_up; /* from the failed actor; 0 is its own wrapper */
    uint8_t matched;   /* how many bytes of the failure's kind are the rule's kind */
    uint8_t chosen;
    uint8_t decision;
    bool spent;
    bool retry;
} belay__step;

struct belay__incident {
    _Atomic uint32_t refcount; /* 0 for a placeholder */
    uint32_t attempts;         /* at the failed message; 0 if there is none */
    uint32_t msg_type;
    uint32_t step_count; /* beyond BELAY__STEPS_MAX, each new step replaces the last */
    uint32_t levels_up;  /* how many levels it has escalated so far */
    uint8_t log_level;   /* of the rule of the latest step; 0 for the default */
    belay_ref actor;
    uint64_t time_ns;
    uint64_t handled; /* by the actor, before it failed */

    belay_failure failure;
    char path[BELAY__PATH_BYTES]; /* empty until somebody needs it */
    belay__step steps[BELAY__STEPS_MAX];
};

/* Makes an incident of the failure in r->ctx. Without memory it gives a placeholder. */
belay__incident *belay__incident_create(belay__runner *r, const belay__envelope *envelope,
                                        uint32_t attempts);

/* Gives the failed actor's path, and writes it on first use. Call it only until the incident has
 * concluded. */
const char *belay__incident_path(const belay_system *system, belay__incident *incident);

/* A placeholder, of kind "memory". It is immutable, and has no steps. */
belay__incident *belay__incident_no_memory(void);

/* Likewise one of kind "timeout", for a turn that is past its limit and has not ended. */
const belay__incident *belay__incident_hung(void);

/* Both ignore NULL. */
BELAY_API belay__incident *belay__incident_retain(belay__incident *incident);
BELAY_API void belay__incident_release(belay__runner *r, belay__incident *incident);

/* Adds a step for the caller to fill in; NULL for a placeholder. The step is decided by the parent
 * of the actor that the incident has reached if `by_parent`, and otherwise by its wrapper. */
belay__step *belay__incident_add(belay__incident *incident, bool by_parent);

/* Moves the incident up one level, and returns a new reference for the parent to hold. */
belay__incident *belay__incident_escalate(const belay_system *system, belay__incident *incident);

/* Records and logs an incident about which nobody else will decide. `ending` says why it ends, or
 * is NULL if the last step does. */
BELAY_API void belay__incident_conclude(belay__runner *r, belay__incident *incident,
                                        const char *ending);

static inline size_t belay__incident_steps_kept(const belay__incident *incident)
{
    return incident->step_count < BELAY__STEPS_MAX ? incident->step_count : BELAY__STEPS_MAX;
}

/* Whether it happened in `holder` itself, and not below it. */
static inline bool belay__incident_is_of(const belay__incident *incident, belay_ref holder)
{
    return incident->actor.id ? incident->actor.id == holder.id : incident->levels_up == 0;
}

/* When it happened. The placeholder has no time of its own. */
static inline uint64_t belay__incident_time(belay_system *system, const belay__incident *incident)
{
    return belay__likely(incident->actor.id) ? incident->time_ns : belay__now(system);
}

static inline const belay_failure *belay__failure_of(const belay__incident *incident)
{
    return incident ? &incident->failure : NULL;
}

#endif
