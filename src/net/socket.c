/* Moving bytes and datagrams through a socket. */
#include "net/socket.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/ioctl.h>

ssize_t belay__io_result(belay__runner *r, belay__net_stream *stream, unsigned event, ssize_t done,
                         size_t wanted)
{
    belay__net_count_system_call(r);
    if (done < 0 && errno != EAGAIN)
        return belay__stream_note(r, stream, "net.reset", "%s", strerror(errno));
    /* A short count says as much as EAGAIN, except that the end of the input has had its edge. */
    if (done < 0 ||
        ((size_t)done < wanted && !(event == BELAY_READABLE && stream->ready & BELAY__HANGUP)))
        stream->ready &= ~event;
    return done < 0 ? BELAY__IO_AGAIN : done;
}

void belay__socket_tune(int fd)
{
    /* Writes are gathered here already. Keep-alive probes find a peer that has vanished. */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){60}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){10}, sizeof(int));
}

static int fd_of(const belay__transport *transport)
{
    const belay__socket *self = (const belay__socket *)transport;
    return self->fd >= 0 ? self->fd : belay__descriptor_fd(&self->descriptor);
}

static int open_socket(belay__runner *r, belay__transport *transport)
{
    belay__socket *self = (belay__socket *)transport;
    belay__net_stream *stream = transport->stream;
    if (self->dialer)
        return belay__dialer_advance(r, self);
    int fd = self->fd;
    self->fd = -1;
    stream->ready |= BELAY_WRITABLE;
    if (belay__descriptor_open(r, &stream->endpoint, &self->descriptor, fd,
                               BELAY_READABLE | BELAY_WRITABLE))
        return belay__stream_note(r, stream, "net.reset", "%s", belay_last_error());
    return 0;
}

static void name_socket(const belay__transport *transport, bool local, char *text, size_t room)
{
    const belay__socket *self = (const belay__socket *)transport;
    bool is_dialed = transport->stream && transport->stream->settings.role == BELAY__DIALED;
    if (self->dialer && !local)
        belay__dialer_name(self->dialer, text, room);
    else if (local || self->peer.any.sa_family == AF_UNIX) /* both ends go by the listener's path */
        belay__socket_name_print(fd_of(transport), !local && is_dialed, text, room);
    else
        belay__ip_address_print(&self->peer, text, room);
}

static void destroy_socket(belay__runner *r, belay__transport *transport)
{
    belay__socket *self = (belay__socket *)transport;
    if (transport->stream)
        belay__descriptor_close(r, &transport->stream->endpoint, &self->descriptor);
    belay__dialer_free(r, self->dialer);
    belay__close(self->fd);
    belay__cache_free(&r->ctx.cache, self, sizeof *self);
}

/* == Bytes == */

static ssize_t read_bytes(belay__runner *r, belay__transport *transport, void *bytes, size_t room)
{
    if (!(transport->stream->ready & BELAY_READABLE))
        return BELAY__IO_AGAIN;
    ssize_t size = recv(fd_of(transport), bytes, room, 0);
    return belay__io_result(r, transport->stream, BELAY_READABLE, size, room);
}

static ssize_t write_bytes(belay__runner *r, belay__transport *transport, const struct iovec *parts,
                           size_t count)
{
    if (!(transport->stream->ready & BELAY_WRITABLE))
        return BELAY__IO_AGAIN;
    struct msghdr message = {.msg_iov = (struct iovec *)parts, .msg_iovlen = count};
    ssize_t size = count == 1
                       ? send(fd_of(transport), parts->iov_base, parts->iov_len, MSG_NOSIGNAL)
                       : sendmsg(fd_of(transport), &message, MSG_NOSIGNAL);
    return belay__io_result(r, transport->stream, BELAY_WRITABLE, size,
                            belay__parts_size(parts, count));
}

static int shut_down(belay__runner *r, belay__transport *transport)
{
    (void)r;
    shutdown(fd_of(transport), SHUT_WR); /* if the connection is broken, the next read says so */
    return 0;
}

/* Closing a socket that has input, or gets some, resets the connection, and the peer may lose the
 * last output. So while the peer is still talking or has yet to get all, its input is discarded. */
static bool finish_bytes(belay__runner *r, belay__transport *transport)
{
    belay__socket *self = (belay__socket *)transport;
    char bytes[BELAY__READ_BYTES];
    int fd = fd_of(transport), unsent = 0;
    ssize_t size = recv(fd, bytes, sizeof bytes, 0);
    if (size == 0 || (size < 0 && errno != EAGAIN))
        return true;
    if (!self->is_lingering) {
        if (size < 0 && (ioctl(fd, SIOCOUTQNSD, &unsent) != 0 || unsent == 0))
            return true;
        self->is_lingering = true;
        shutdown(fd, SHUT_WR);
    }
    if (size > 0) /* there may be more, once others have had their turn */
        transport->stream->transport_ns = belay__net_now(r);
    return false;
}

/* == Datagrams == */

static ssize_t read_datagram(belay__runner *r, belay__transport *transport, void *bytes,
                             size_t room)
{
    belay__datagram_header header = {0};
    socklen_t peer_size = sizeof header.peer;
    ssize_t size = recvfrom(fd_of(transport), (char *)bytes + sizeof header, room - sizeof header,
                            0, &header.peer.any, &peer_size);
    if (size < 0 && errno != EAGAIN) /* an earlier datagram was refused, which is only a loss */
        belay__stream_poke(r, transport->stream, BELAY_READABLE);
    memcpy(bytes, &header, sizeof header);
    return size < 0 ? BELAY__IO_AGAIN : size + (ssize_t)sizeof header;
}

static ssize_t write_datagrams(belay__runner *r, belay__transport *transport,
                               const struct iovec *parts, size_t count)
{
    enum { BATCH = 64, HEADER = sizeof(belay__datagram_header) };
    (void)r;
    struct mmsghdr messages[BATCH];
    struct iovec payloads[BATCH];
    count = count < BATCH ? count : BATCH;
    for (size_t i = 0; i < count; i++) {
        belay__datagram_header *header = parts[i].iov_base;
        bool has_peer = header->peer.any.sa_family;
        payloads[i] = (struct iovec){header + 1, parts[i].iov_len - HEADER};
        messages[i] =
            (struct mmsghdr){.msg_hdr = {.msg_name = has_peer ? &header->peer : NULL,
                                         .msg_namelen = has_peer ? sizeof header->peer : 0,
                                         .msg_iov = &payloads[i],
                                         .msg_iovlen = 1}};
    }
    int sent = sendmmsg(fd_of(transport), messages, (unsigned)count, MSG_NOSIGNAL);
    if (sent < 0 && errno == EAGAIN)
        return BELAY__IO_AGAIN;
    if (sent < 0 && errno == ECONNREFUSED) /* that was about an earlier one */
        return 0;
    return (ssize_t)belay__parts_size(parts, sent < 0 ? 1 : (size_t)sent);
}

static bool finish_datagrams(belay__runner *r, belay__transport *transport)
{
    (void)r;
    (void)transport;
    return true;
}

belay__transport *belay__socket_create(belay__runner *r, int fd, const belay__ip_address *peer,
                                       bool datagrams)
{
    static const belay__transport_ops for_bytes = {.open = open_socket,
                                                   .read = read_bytes,
                                                   .write = write_bytes,
                                                   .shutdown = shut_down,
                                                   .finish = finish_bytes,
                                                   .name = name_socket,
                                                   .destroy = destroy_socket};
    static const belay__transport_ops for_datagrams = {.open = open_socket,
                                                       .read = read_datagram,
                                                       .write = write_datagrams,
                                                       .shutdown = shut_down,
                                                       .finish = finish_datagrams,
                                                       .name = name_socket,
                                                       .destroy = destroy_socket};
    belay__socket *self = belay__cache_zalloc(&r->ctx.cache, sizeof *self);
    if (!self) {
        belay__close(fd);
        return NULL;
    }
    self->transport.ops = datagrams ? &for_datagrams : &for_bytes;
    self->fd = fd;
    if (peer)
        self->peer = *peer;
    return &self->transport;
}
