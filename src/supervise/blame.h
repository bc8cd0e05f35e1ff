/* An actor's own failure, from the blame to the verdict, and the cause behind the restart or stop
 * that follows. */
#ifndef BELAY_SUPERVISE_BLAME_H
#define BELAY_SUPERVISE_BLAME_H

#include "cell/system.h"

/* Takes the failure in r->ctx as the actor's own, with the envelope that it failed on, if any.
 * BELAY__ON_FAILURE must follow. */
void belay__life_blame(belay__runner *r, belay__envelope *envelope);

/* The verdict has come: the failed envelope goes back in front, or has failed for good. */
void belay__blame_settle(belay__runner *r, bool retry);

/* Counts a failure on `envelope`, which may be NULL, and returns which attempt that was. */
uint32_t belay__attempt_count(belay__runner *r, const belay__envelope *envelope);

/* The failure behind the restart or stop that is under way, if any. */
belay__incident *belay__cause_of(const belay__cell *cell);

/* Takes `directive` as the one under way; it is NULL if there was no memory for it. A replacement
 * that is still due carries over. */
void belay__cause_adopt(belay__runner *r, belay__directive *directive);
void belay__cause_forget(belay__runner *r);

/* Lets go of the failure and the message that a decider was shown. */
void belay__borrowed_release(belay__runner *r);

#endif
