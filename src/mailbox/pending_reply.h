/* Asks that an actor has handled without answering. It may answer later, and fails them if it
 * stops. */
#ifndef BELAY_MAILBOX_PENDING_REPLY_H
#define BELAY_MAILBOX_PENDING_REPLY_H

#include "cell/system.h"

/* The running actor has handled this ask. Nothing is kept if it has ended. */
void belay__pending_reply_add(belay__runner *r, belay_ref ask);

/* The actor is stopping: fails the asks that still rest with it. */
void belay__pending_replies_fail(belay__runner *r, belay__cell *cell, const belay__incident *cause);

#endif
