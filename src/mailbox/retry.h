/* How often the envelopes that were put back for a retry have failed. There is seldom more than
 * one, but the stash, or a tick during a hold, can get ahead of it and fail in its turn. */
#ifndef BELAY_MAILBOX_RETRY_H
#define BELAY_MAILBOX_RETRY_H

#include "cell/system.h"

struct belay__retry {
    belay__retry *earlier;
    belay__envelope *envelope;
    uint32_t attempts;
};

/* Notes it for the running actor; false when memory has run out. */
bool belay__retry_note(belay__runner *r, belay__envelope *envelope, uint32_t attempts);

/* Forgets the envelope, and returns how often it had failed. */
uint32_t belay__retry_take(belay__runner *r, const belay__envelope *envelope);

/* The same without forgetting it. */
static inline uint32_t belay__retry_count(const belay__cell *cell, const belay__envelope *envelope)
{
    const belay__retry *retry = cell->extra ? cell->extra->mail.retried : NULL;
    while (retry && retry->envelope != envelope)
        retry = retry->earlier;
    return retry ? retry->attempts : 0;
}

void belay__retries_free(belay__runner *r, belay__extra *extra);

#endif
