/* What a cell's owner does with the mail that has reached it: collecting the inbox, holding mail,
 * and putting messages back.
 *
 * An actor's next message is the first of its held mail, unless it is holding; then that of its
 * mailbox; then that of its inbox. */
#ifndef BELAY_MAILBOX_MAILBOX_H
#define BELAY_MAILBOX_MAILBOX_H

#include "mailbox/segment.h"

BELAY__INLINE void belay__mailbox_count(belay__cell *cell, uint64_t usage)
{
    belay__store_relaxed(cell->usage, belay__load_relaxed(cell->usage) + usage);
}

BELAY__INLINE void belay__mailbox_discount(belay__cell *cell, uint64_t usage)
{
    belay__store_relaxed(cell->usage, belay__load_relaxed(cell->usage) - usage);
}

/* Adds `more`, which has this usage, to the back of a list that has `list_usage`. */
void belay__mail_join(belay__cache *cache, belay__envelopes *list, uint64_t list_usage,
                      belay__envelopes more, uint64_t usage);

/* Moves the inbox to the mailbox, and clears BELAY__HAS_MAIL. */
void belay__mailbox_collect(belay__runner *r, belay__cell *cell);
void belay__mailbox_collect_locked(belay__runner *r, belay__cell *cell);

/* Makes the envelopes, which are not segments, the running actor's next messages. */
BELAY_API void belay__mail_return(belay__runner *r, belay__envelopes envelopes);

/* The running actor is holding: moves what is first in its mailbox to its held mail. */
void belay__mail_set_aside(belay__runner *r);

/* See belay_hold() and belay_unstash(). The running actor has its extra. */
BELAY_API void belay__mail_hold(belay__runner *r, unsigned reason, bool hold);
void belay__mail_unstash(belay__runner *r);

/* Ends the hold, and moves the stash and the held mail back to the mailbox. */
void belay__mail_restore(belay__runner *r);

#endif
