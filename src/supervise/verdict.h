/* What the running actor does on being told to resume, restart or stop, before its lifecycle moves:
 * it ends its failed message, and notes the cause. */
#ifndef BELAY_SUPERVISE_VERDICT_H
#define BELAY_SUPERVISE_VERDICT_H

#include "mailbox/sysmsg.h"

/* Takes a system message whose event is one of those, and returns the event to apply. */
belay__life_event belay__verdict_accept(belay__runner *r, const belay__sysmsg *sysmsg);

#endif
