/* The records that come from a guest: each is checked against the calls in flight, and acted on. */
#ifndef BELAY_REMOTE_RECEIVE_H
#define BELAY_REMOTE_RECEIVE_H

#include "remote/in_flight.h"

/* Back-pressure acts between turns, as in the host: the guest's records wait in the link. */
bool belay__proxy_is_paused(const belay__proxy *p, const belay__runner *r, belay__pace pace);

/* Takes what has come. Returns false if it stopped only to let others run. */
bool belay__proxy_receive(belay__proxy *p, belay__runner *r, belay__pace pace);

#endif
