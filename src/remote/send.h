/* The records that go to a guest: as many turns as its window allows, a halt, or what is pending.
 */
#ifndef BELAY_REMOTE_SEND_H
#define BELAY_REMOTE_SEND_H

#include "remote/in_flight.h"

/* Sends what `pace` calls for, if there is a link. */
void belay__proxy_send(belay__proxy *p, belay__runner *r, belay__pace pace);

#endif
