/* Carrying out a guest's effects in the host. They go through the public calls, and so through
 * the same checks as any callback's. If memory runs out, r->ctx has failed. */
#ifndef BELAY_REMOTE_REPLAY_H
#define BELAY_REMOTE_REPLAY_H

#include "cell/system.h"
#include "remote/link.h"

typedef struct belay__deferred belay__deferred;

/* The staged effects of the guest's unfinished call. Zero is empty. */
typedef struct belay__backlog {
    belay__deferred *first, *last;
    size_t bytes;
} belay__backlog;

/* Whether a guest may send this EFFECT or CLOCK. The other calls take only such records. */
bool belay__replay_admits(const belay__wire *wire);

/* Carries out an effect that the guest does not wait for. */
void belay__replay_effect(belay__runner *r, const belay__arrival *arrival);

/* Carries out a question that was asked while handling `envelope` (NULL in a hook). */
belay_err belay__replay_question(belay__runner *r, const belay__arrival *arrival,
                                 belay__envelope *envelope, uint64_t *value);

void belay__backlog_add(belay__runner *r, belay__backlog *backlog, const belay__arrival *arrival);

/* Empties the backlog, and carries it out if `commit`. */
void belay__backlog_end(belay__runner *r, belay__backlog *backlog, bool commit);

#endif
