/* The records that come from a guest: each is checked against the calls in flight, and acted on. */
#ifndef BELAY_REMOTE_INTAKE_H
#define BELAY_REMOTE_INTAKE_H

#include "remote/flight.h"

/* Back-pressure acts between turns, as in the host: the guest's records wait in the link. */
bool belay__intake_is_paused(const belay__proxy *p, const belay__runner *r, belay__pace pace);

/* Takes what has come. Returns false if it stopped only to let others run. */
bool belay__intake_run(belay__proxy *p, belay__runner *r, belay__pace pace);

#endif
