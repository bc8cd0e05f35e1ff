/* The records that go to a guest: as many turns as its window allows, a halt, or what is owed. */
#ifndef BELAY_REMOTE_FEED_H
#define BELAY_REMOTE_FEED_H

#include "remote/flight.h"

/* Sends what `pace` calls for, if there is a link. */
void belay__feed_run(belay__proxy *p, belay__runner *r, belay__pace pace);

#endif
