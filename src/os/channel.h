/* Local sockets that carry whole packets with descriptors. Nothing here raises SIGPIPE. Calls give
 * -1 and errno on failure. */
#ifndef BELAY_OS_CHANNEL_H
#define BELAY_OS_CHANNEL_H

#include "base/base.h"

enum { BELAY__PACKET_FDS = 4 };

typedef struct belay__packet {
    void *bytes;
    size_t size; /* at least 1 */
    int fds[BELAY__PACKET_FDS];
    size_t fd_count;
} belay__packet;

int belay__channel_open(int ends[2]);

/* Lets only a handful of packets from this end be on their way. */
void belay__channel_narrow(int channel);

/* The descriptors stay the caller's. Unless it may `wait`, a full channel gives EAGAIN. */
int belay__channel_send(int channel, const belay__packet *packet, bool wait);

/* Takes a packet of exactly `packet->size` bytes, without waiting. Errors: EAGAIN if there is none;
 * EPIPE if none can come; EMFILE if its descriptors did not fit, and EPROTO if it had another size,
 * both of which drop it. */
int belay__channel_receive(int channel, belay__packet *packet);

/* Closes the packet's descriptors. */
void belay__packet_close(belay__packet *packet);

#endif
