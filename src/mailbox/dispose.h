/* The end of a message that was accepted and is not handled: it has failed for good, or is a dead
 * letter. Either way it is reported, and whoever asked gets an error. */
#ifndef BELAY_MAILBOX_DISPOSE_H
#define BELAY_MAILBOX_DISPOSE_H

#include "mailbox/envelope.h"

typedef enum belay__fate {
    BELAY__FAILED, /* for good */
    BELAY__UNDELIVERED,
} belay__fate;

typedef struct belay__disposal {
    belay__fate fate;
    belay_ref actor;        /* whom it was for */
    belay__incident *cause; /* may be NULL unless it failed */
    belay_ref quarantine;   /* if it failed */
    const char *reason;     /* if it was not delivered */
    belay_err error;        /* for an asker, if it was not delivered */
} belay__disposal;

/* Reports the message, answers its asker, and frees the envelope. */
BELAY_API void belay__envelope_dispose(belay__runner *r, belay__envelope *envelope,
                                       const belay__disposal *disposal);

/* The same without freeing it, for an envelope that is still being read. */
void belay__envelope_account(belay__runner *r, belay__envelope *envelope,
                             const belay__disposal *disposal);

/* Takes the first message of a list that has one, and makes it a dead letter. It needs no memory.
 * Returns the message's usage. */
uint64_t belay__dead_letter_first(belay__runner *r, belay__envelopes *list,
                                  const belay__disposal *disposal);

/* Makes dead letters of all that is in the list, which was for `actor`, who has stopped. */
BELAY_API void belay__dead_letters(belay__runner *r, belay__envelopes list, belay_ref actor,
                                   belay__incident *cause);

#endif
