/* Where the monitor listens, and which names it answers to. */
#ifndef BELAY_MONITOR_ADDRESS_H
#define BELAY_MONITOR_ADDRESS_H

#include <belay.h>

enum { BELAY__HOST_BYTES = 256 };

typedef struct belay__address {
    char host[BELAY__HOST_BYTES];    /* as given, without brackets */
    char machine[BELAY__HOST_BYTES]; /* this machine's name; empty on loopback */
    char url[80];
    uint16_t port;
} belay__address;

/* Opens a listening socket on `text`, which is as in belay_monitor_options.
 * Errors: BELAY_EINVAL; BELAY_ESYSTEM. */
belay_err belay__address_listen(const char *text, belay__address *address, int *fd);

/* Whether a request with this Host header is meant for us. `hosts` are further names, with commas.
 * A site that points its own name at this machine is told from our users by that name alone. */
bool belay__address_accepts(const belay__address *address, const char *hosts, const char *header);

#endif
