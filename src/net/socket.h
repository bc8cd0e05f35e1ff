/* The transports over the kernel's sockets, and what pipes share with them. */
#ifndef BELAY_NET_SOCKET_H
#define BELAY_NET_SOCKET_H

#include "net/stream.h"

typedef struct belay__dialer belay__dialer;

typedef struct belay__socket {
    belay__transport transport;
    belay__descriptor descriptor;
    belay__dialer *dialer; /* until it is connected */
    int fd;                /* until it is polled, which only its owner's thread can begin; or -1 */
    belay__ip_address peer;
    bool is_lingering;
} belay__socket;

/* -- socket.c -- */

/* A transport that owns `fd`, which is closed if memory runs out. `peer` may be NULL. */
belay__transport *belay__socket_create(belay__runner *r, int fd, const belay__ip_address *peer,
                                       bool datagrams);

/* Sets what every connected TCP socket has. */
void belay__socket_tune(int fd);

/* What a read or write on an edge-polled descriptor came to, for a transport to return. It clears
 * `event` from stream->ready once the descriptor is sure to report it again. */
ssize_t belay__io_result(belay__runner *r, belay__net_stream *stream, unsigned event, ssize_t done,
                         size_t wanted);

/* -- dialer.c -- */

/* Goes on connecting, and frees the dialer once that has succeeded; as a transport's `open`. */
int belay__dialer_advance(belay__runner *r, belay__socket *socket);
void belay__dialer_name(const belay__dialer *dialer, char *text, size_t room);
void belay__dialer_free(belay__runner *r, belay__dialer *dialer);

/* -- bind.c -- */

/* A socket of `type` that is bound to `address`, and listens unless it is for datagrams.
 * Errors: BELAY_EINVAL; BELAY_ESYSTEM. */
belay_err belay__socket_bind(const belay__net_address *address, int type, int *fd);

#endif
