/* Local sockets that carry whole packets with descriptors. Nothing here raises SIGPIPE. Calls give
 * -1 and errno on failure. */
#ifndef BELAY_OS_PACKET_H
#define BELAY_OS_PACKET_H

#include "base/base.h"

enum { BELAY__PACKET_FDS = 4 };

typedef struct belay__packet {
    void *bytes;
    size_t size; /* at least 1 */
    int fds[BELAY__PACKET_FDS];
    size_t fd_count;
} belay__packet;

int belay__packet_socketpair(int ends[2]);

/* Lets only a handful of packets from this end be on their way. */
void belay__packet_limit_queue(int socket_fd);

/* The descriptors stay the caller's. Unless it may `wait`, a full socket gives EAGAIN. */
int belay__packet_send(int socket_fd, const belay__packet *packet, bool wait);

/* Takes a packet of exactly `packet->size` bytes, without waiting. Errors: EAGAIN if there is none;
 * EPIPE if none can come; EMFILE if its descriptors did not fit, and EPROTO if it had another size,
 * both of which drop it. */
int belay__packet_receive(int socket_fd, belay__packet *packet);

/* Closes the packet's descriptors. */
void belay__packet_close(belay__packet *packet);

#endif
