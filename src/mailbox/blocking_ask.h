/* belay_ask(), for outside contexts and actors on their own thread. */
#ifndef BELAY_MAILBOX_BLOCKING_ASK_H
#define BELAY_MAILBOX_BLOCKING_ASK_H

#include "cell/system.h"

belay_err belay__ask_blocking(belay__runner *r, const belay__effect *effect);

/* Frees the reply that the runner's latest blocking ask returned. */
void belay__ask_forget(belay__runner *r);

#endif
