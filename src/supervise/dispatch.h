/* What an actor does about each directive from above and each report from below. */
#ifndef BELAY_SUPERVISE_DISPATCH_H
#define BELAY_SUPERVISE_DISPATCH_H

#include "supervise/lifecycle.h"

/* Acts on one of the running actor's system messages. */
belay__outcome belay__sysmsg_dispatch(belay__runner *r);

/* Restarts the running actor between turns, without a failure and at no cost to a budget. */
BELAY_API void belay__actor_recycle(belay__runner *r);

#endif
