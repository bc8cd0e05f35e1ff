/* The network of a test kit: transports that are joined in memory. A kit runs one actor at a time,
 * so they reach into each other without locks. While the kit explores, input is split and delayed,
 * and a connection may be reset, all as the seed says. */
#ifndef BELAY_NET_SIMULATION_H
#define BELAY_NET_SIMULATION_H

#include "net/stream.h"

/* An address that is listened on or bound. */
typedef struct belay__simulated_port belay__simulated_port;

/* `waker` is poked for each connection. Errors: BELAY_ESYSTEM if the address is in use. */
belay_err belay__simulated_listen(belay__runner *r, const belay__net_address *address,
                                  belay__net_waker *waker, belay__simulated_port **port);

/* Resets the connections that wait. NULL is ignored. */
void belay__simulated_unlisten(belay__runner *r, belay__simulated_port *port);

/* NULL, with errno set to EAGAIN, if none waits. */
belay__transport *belay__simulated_accept(belay__simulated_port *port);

void belay__simulated_port_name(const belay__simulated_port *port, char *text, size_t room);

/* A transport that connects when it is opened; NULL when memory has run out. */
belay__transport *belay__simulated_dial(belay__runner *r, const belay__net_address *address);

/* For datagrams. Errors: BELAY_ESYSTEM if the address is in use. */
belay_err belay__simulated_bind(belay__runner *r, const belay__net_address *address,
                                belay__transport **transport);

#endif
