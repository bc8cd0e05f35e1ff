/* Carrying out the lifecycle of rules/life.h for the running actor. */
#ifndef BELAY_SUPERVISE_LIFECYCLE_H
#define BELAY_SUPERVISE_LIFECYCLE_H

#include "cell/system.h"

/* What is to become of a cell after a piece of its work. */
typedef enum belay__outcome {
    BELAY__IDLE, /* until it is flagged again */
    BELAY__MORE,
    BELAY__LATER, /* as BELAY__MORE, but others should run first */
    BELAY__GONE,  /* it has stopped, and the cell may be somebody else's already */
} belay__outcome;

/* Applies the event and all that follows at once. Only a stop can make it BELAY__GONE. */
belay__outcome belay__life_advance(belay__runner *r, belay__life_event event);

#endif
