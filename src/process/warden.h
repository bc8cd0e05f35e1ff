/* The warden: watches over one child process, keeps it within its limits, and tells how it ended.
 *
 * Nothing that the child can write is needed to learn of its death or to bring that about. Limits
 * are checked at the ticks of a bell, in real time, and only while a call is unfinished. */
#ifndef BELAY_PROCESS_WARDEN_H
#define BELAY_PROCESS_WARDEN_H

#include "process/autopsy.h"
#include "process/port.h"
#include "process/process.h"
#include "worker/poll.h"

typedef enum belay__health {
    BELAY__CHILD_ALIVE,
    BELAY__CHILD_INTERRUPTED, /* condemned, and asked for a backtrace */
    BELAY__CHILD_DYING,       /* killed, or ended with no word of how */
    BELAY__CHILD_DEAD,
} belay__health;

enum { BELAY__SENSES = 4 };

typedef struct belay__warden belay__warden;

/* A descriptor that brings news of the child. */
typedef struct belay__sense {
    belay__poll poll;
    belay__warden *warden;
} belay__sense;

struct belay__warden {
    /* The link's to write. */
    belay_failure cause; /* if the host chose the end */
    uint64_t latest_call;
    bool has_progressed; /* since the latest tick */

    belay_system *system;
    belay__port *port;
    belay__process_wake_fn *wake;
    uint64_t wake_arg;
    belay__sense senses[BELAY__SENSES];
    _Atomic unsigned stirred; /* a bit for each sense that has fired; the poller's to set */

    belay__health health;
    belay__evidence evidence;
    char trace[1000];

    uint64_t timeout_ms;
    size_t memory_limit, memory_ceiling;
    int gauge;
    bool is_hurried;
    bool is_ticking;
    uint64_t progress_ns;
    uint64_t begun;
};

/* Completes a warden that is zero but for `system`, `port`, `wake` and `wake_arg`. Gives the
 * doorbell for the child, which stays the warden's; or -1, explained. Close it either way. */
int belay__warden_open(belay__warden *w, const belay_props *props);

/* Takes over the lifeline of the child that was ordered. False is explained. */
bool belay__warden_adopt(belay__warden *w, int lifeline);

/* Whether the child is dead, or has said so. */
bool belay__warden_has_news(const belay__warden *w);

/* Acts on what the senses have brought. `expecting` says whether a call is unfinished. */
void belay__warden_examine(belay__warden *w, bool expecting);

/* As the link's `hurry`. */
void belay__warden_hurry(belay__warden *w, uint64_t grace_ms);

/* Says how the child ended, or why it must. */
void belay__warden_mourn(belay__warden *w, belay__loss *loss);

/* Ends the child in whatever state it is. */
void belay__warden_close(belay__warden *w);

#endif
