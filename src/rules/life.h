/* An actor's lifecycle, as a pure step from a state and an event to commands.
 *
 *   NEW -> STARTING -> RUNNING -> RETIRING -> CLEARING -> BACKOFF -> STARTING ...
 *              \-> UNSTARTED ------------------^
 *   RUNNING, UNSTARTED, CLEARING, BACKOFF -> STOPPING -> FINISHING -> DEAD
 *
 * Waiting for a verdict, and being suspended by an ancestor, are apart from the phase: a group
 * restart can pass over an actor whose own failure is still to be judged. */
#ifndef BELAY_RULES_LIFE_H
#define BELAY_RULES_LIFE_H

#include "base/base.h"

typedef enum belay__phase {
    BELAY__NEW,
    BELAY__STARTING, /* the start hook is under way */
    BELAY__RUNNING,
    BELAY__UNSTARTED, /* the start hook failed */
    BELAY__RETIRING,  /* the stop hook is under way, for a restart */
    BELAY__CLEARING,  /* a restart waits for the children to go */
    BELAY__BACKOFF,
    BELAY__STOPPING,  /* a stop waits for the children to go */
    BELAY__FINISHING, /* the stop hook is under way, for a stop */
    BELAY__DEAD,
} belay__phase;

typedef struct belay__life {
    uint8_t phase : 4;
    bool started : 1;   /* an instance exists that is owed its stop hook */
    bool awaiting : 1;  /* a failure is reported and no verdict has come */
    bool suspended : 1; /* an ancestor is suspended */
} belay__life;

typedef enum belay__life_event {
    BELAY__ON_NOTHING,
    BELAY__ON_BIRTH,
    BELAY__ON_HOOK_DONE,
    BELAY__ON_FAILURE, /* of the start hook, a turn, or a child's that is escalated */
    BELAY__ON_SUSPEND,
    BELAY__ON_UNSUSPEND,
    BELAY__ON_RESUME,
    BELAY__ON_RESTART,       /* the verdict on its own failure */
    BELAY__ON_RESTART_ALONG, /* with its siblings or parent, or on request */
    BELAY__ON_STOP,
    BELAY__ON_CHILDREN_GONE,
    BELAY__ON_BACKOFF_OVER,
    BELAY__ON_ABANDONED, /* a stuck callback was given up, perhaps the very last cleanup */
} belay__life_event;

/* Carried out in this order. Those marked * lead to an event, at once or later. */
enum {
    BELAY__DO_REPORT = 1 << 0, /* * */
    BELAY__DO_RESUME = 1 << 1,
    BELAY__DO_RESTART_SURVIVORS = 1 << 2,
    BELAY__DO_SUSPEND_CHILDREN = 1 << 3,
    BELAY__DO_UNSUSPEND_CHILDREN = 1 << 4,
    BELAY__DO_END_INSTANCE = 1 << 5,
    BELAY__DO_START = 1 << 6,          /* * */
    BELAY__DO_STOP_HOOK = 1 << 7,      /* * */
    BELAY__DO_CLEAR_CHILDREN = 1 << 8, /* * stops them, or marks them as survivors */
    BELAY__DO_STOP_CHILDREN = 1 << 9,  /* * */
    BELAY__DO_BACK_OFF = 1 << 10,      /* * */
    BELAY__DO_DIE = 1 << 11,
};

/* Applies `event` and returns the commands. An event that means nothing in the phase is ignored. */
unsigned belay__life_step(belay__life *life, belay__life_event event);

/* Whether it handles mail and judges its children. */
static inline bool belay__life_is_active(belay__life life)
{
    return life.phase == BELAY__RUNNING && !life.awaiting && !life.suspended;
}

/* Whether a restart or a resume can be applied now; until then they wait, in order. */
static inline bool belay__life_is_steady(belay__life life)
{
    return life.phase == BELAY__RUNNING || life.phase == BELAY__UNSTARTED ||
           life.phase == BELAY__BACKOFF;
}

#endif
