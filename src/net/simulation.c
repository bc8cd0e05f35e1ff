#include "net/simulation.h"

#include <errno.h>
#include <signal.h>

/* What one end holds unread before its peer is blocked, or its datagrams are dropped. */
enum { WINDOW_BYTES = 256 << 10, FIRST_FREE_PORT = 49152, DELAY_MAX_MS = 20 };

typedef struct end end;

struct belay__simulated_port {
    belay__simulated_port *next; /* in the system's list */
    belay__net_address address;
    belay__net_waker *listener; /* or else: */
    end *socket;
    end *waiting; /* connections that are not accepted yet, the oldest first */
};

struct end {
    belay__transport transport;
    belay__net_address remote;
    belay__net_address local;
    belay__simulated_port *port; /* of a UDP socket */
    end *peer;
    end *next_waiting;
    belay__input unread; /* a datagram's size precedes it */
    uint64_t delayed_until_ns;
    bool has_eof; /* after what is unread */
    bool is_reset;
};

/* == Ports == */

static bool is_any_host(const char *host)
{
    return strcmp(host, "0.0.0.0") == 0 || strcmp(host, "::") == 0;
}

static const char *plain_host(const char *host)
{
    return !*host || strcmp(host, "localhost") == 0 ? "127.0.0.1" : host;
}

/* Any name leads to a listener on all addresses. */
static belay__simulated_port *find_port(const belay__runner *r, const belay__net_address *address)
{
    for (belay__simulated_port *port = r->system->simulated_ports; port; port = port->next) {
        const belay__net_address *own = &port->address;
        if (own->scheme == address->scheme && own->port == address->port &&
            (is_any_host(own->host) ||
             strcmp(plain_host(own->host), plain_host(address->host)) == 0))
            return port;
    }
    return NULL;
}

static belay_err open_port(belay__runner *r, belay__net_address address,
                           belay__simulated_port **out)
{
    if (address.scheme <= BELAY__UDP && !address.port)
        for (address.port = FIRST_FREE_PORT; address.port < UINT16_MAX && find_port(r, &address);)
            address.port++;
    if (find_port(r, &address)) {
        char text[BELAY__ADDRESS_BYTES];
        belay__net_address_print(&address, text, sizeof text);
        return belay__error(BELAY_ESYSTEM, "cannot listen on %s: %s", text, strerror(EADDRINUSE));
    }
    belay__simulated_port *port = belay__cache_alloc(&r->ctx.cache, sizeof *port);
    if (!port)
        return BELAY_ENOMEM;
    *port = (belay__simulated_port){.next = r->system->simulated_ports, .address = address};
    r->system->simulated_ports = *out = port;
    return BELAY_OK;
}

belay_err belay__simulated_listen(belay__runner *r, const belay__net_address *address,
                                  belay__net_waker *waker, belay__simulated_port **port)
{
    belay_err err = open_port(r, *address, port);
    if (!err)
        (*port)->listener = waker;
    return err;
}

belay__transport *belay__simulated_accept(belay__simulated_port *port)
{
    end *first = port->waiting;
    errno = EAGAIN;
    if (first)
        port->waiting = first->next_waiting;
    return first ? &first->transport : NULL;
}

void belay__simulated_unlisten(belay__runner *r, belay__simulated_port *port)
{
    if (!port)
        return;
    for (belay__transport *waiting; (waiting = belay__simulated_accept(port));)
        waiting->ops->destroy(r, waiting);
    belay__simulated_port **link = &r->system->simulated_ports;
    while (*link != port)
        link = &(*link)->next;
    *link = port->next;
    belay__cache_free(&r->ctx.cache, port, sizeof *port);
}

/* As the kernel's addresses are written, which is without "udp:". */
static void print_address(belay__net_address address, char *text, size_t room)
{
    address.scheme = address.scheme == BELAY__UDP ? BELAY__TCP : address.scheme;
    belay__net_address_print(&address, text, room);
}

void belay__simulated_port_name(const belay__simulated_port *port, char *text, size_t room)
{
    print_address(port->address, text, room);
}

/* == Both kinds of end == */

static void wake(belay__runner *r, const end *self)
{
    if (self && self->transport.stream)
        belay__stream_poke(r, self->transport.stream, BELAY_READABLE | BELAY_WRITABLE);
}

/* Whether the unread input is still on its way. */
static bool is_delayed(belay__runner *r, end *self)
{
    uint64_t now_ns = belay__net_now(r);
    if (!self->delayed_until_ns) {
        uint64_t chance = belay__owner_draw(r);
        self->delayed_until_ns =
            now_ns + (chance % 4 == 1 ? belay__ms_to_ns(chance / 4 % DELAY_MAX_MS + 1) : 0);
    }
    if (now_ns < self->delayed_until_ns) {
        self->transport.stream->transport_ns = self->delayed_until_ns;
        return true;
    }
    self->delayed_until_ns = 0;
    return false;
}

static void take_unread(end *self, void *bytes, size_t size)
{
    memcpy(bytes, self->unread.bytes + self->unread.start, size);
    self->unread.start += size;
}

static int shut_down(belay__runner *r, belay__transport *transport)
{
    end *peer = ((end *)transport)->peer;
    if (peer)
        peer->has_eof = true;
    wake(r, peer);
    return 0;
}

static bool finish(belay__runner *r, belay__transport *transport)
{
    return shut_down(r, transport) == 0;
}

static void name(const belay__transport *transport, bool local, char *text, size_t room)
{
    const end *self = (const end *)transport;
    print_address(local ? self->local : self->remote, text, room);
}

/* An end that goes without having finished resets its peer. */
static void destroy(belay__runner *r, belay__transport *transport)
{
    end *self = (end *)transport;
    if (self->peer) {
        self->peer->peer = NULL;
        self->peer->is_reset |= !self->peer->has_eof;
        wake(r, self->peer);
    }
    belay__simulated_unlisten(r, self->port);
    belay__input_free(&self->unread, &r->ctx.cache);
    belay__cache_free(&r->ctx.cache, self, sizeof *self);
}

static end *create_end(belay__runner *r, const belay__transport_ops *ops)
{
    end *self = belay__cache_zalloc(&r->ctx.cache, sizeof *self);
    if (self)
        self->transport.ops = ops;
    return self;
}

/* == Connections == */

static int open_connection(belay__runner *r, belay__transport *transport)
{
    end *self = (end *)transport;
    if (transport->stream->settings.role == BELAY__ACCEPTED)
        return 0;
    bool is_program = self->remote.scheme == BELAY__EXEC;
    belay__simulated_port *port = find_port(r, &self->remote);
    end *peer = port ? create_end(r, transport->ops) : NULL;
    if (!peer)
        return belay__stream_note(r, transport->stream, is_program ? "net.exec" : "net.connect",
                                  "%s",
                                  strerror(port         ? ENOMEM
                                           : is_program ? ENOENT
                                                        : ECONNREFUSED));
    self->local = (belay__net_address){.port = FIRST_FREE_PORT - 1};
    peer->local = self->remote;
    peer->remote = self->local;
    peer->peer = self;
    self->peer = peer;
    end **link = &port->waiting;
    while (*link)
        link = &(*link)->next_waiting;
    *link = peer;
    belay__poke(r, port->listener, BELAY_READABLE);
    return 0;
}

static void reset(belay__runner *r, end *self)
{
    if (!self)
        return;
    self->is_reset = true;
    belay__input_free(&self->unread, &r->ctx.cache);
    wake(r, self);
}

static bool is_subprocess(const end *self)
{
    return self->transport.stream->settings.role == BELAY__SUBPROCESS;
}

static ssize_t read_bytes(belay__runner *r, belay__transport *transport, void *bytes, size_t room)
{
    end *self = (end *)transport;
    size_t size = belay__input_size(&self->unread);
    if (size && is_delayed(r, self))
        return BELAY__IO_AGAIN;
    if (size && belay__owner_is_struck(r, "has its connection reset")) {
        reset(r, self);
        reset(r, self->peer);
        size = 0;
    }
    if (!size && self->is_reset && !is_subprocess(self))
        return belay__stream_note(r, transport->stream, "net.reset", "%s", strerror(ECONNRESET));
    if (!size)
        return self->has_eof || self->is_reset ? 0 : BELAY__IO_AGAIN;
    uint64_t chance = belay__owner_draw(r);
    size = size < room ? size : room;
    size = chance % 2 ? chance / 2 % size + 1 : size;
    take_unread(self, bytes, size);
    wake(r, self->peer);
    return (ssize_t)size;
}

static ssize_t write_bytes(belay__runner *r, belay__transport *transport, const struct iovec *parts,
                           size_t count)
{
    end *self = (end *)transport, *peer = self->peer;
    if ((!peer || self->is_reset) && is_subprocess(self))
        return (ssize_t)belay__parts_size(parts, count);
    if (!peer || self->is_reset)
        return belay__stream_note(r, transport->stream, "net.reset", "%s", strerror(EPIPE));
    size_t taken = 0;
    for (size_t i = 0; i < count && belay__input_size(&peer->unread) < WINDOW_BYTES; i++) {
        size_t room = WINDOW_BYTES - belay__input_size(&peer->unread);
        size_t size = parts[i].iov_len < room ? parts[i].iov_len : room;
        if (!belay__input_add(&peer->unread, &r->ctx.cache, parts[i].iov_base, size))
            return belay__stream_note(r, transport->stream, "net.reset", "%s", strerror(ENOMEM));
        taken += size;
    }
    if (taken)
        wake(r, peer);
    return taken ? (ssize_t)taken : BELAY__IO_AGAIN;
}

static belay_exit exit_of(const belay__transport *transport)
{
    return ((const end *)transport)->is_reset ? (belay_exit){-1, SIGKILL} : (belay_exit){0, 0};
}

/* == Datagrams == */

static belay_err bind_end(belay__runner *r, end *self, const belay__net_address *address)
{
    belay_err err = open_port(r, *address, &self->port);
    if (!err) {
        self->port->socket = self;
        self->local = self->port->address;
    }
    return err;
}

static int open_udp(belay__runner *r, belay__transport *transport)
{
    end *self = (end *)transport;
    if (!self->port && bind_end(r, self, &(belay__net_address){.scheme = BELAY__UDP}))
        return belay__stream_note(r, transport->stream, "net.connect", "%s", strerror(ENOMEM));
    return 0;
}

static ssize_t read_datagram(belay__runner *r, belay__transport *transport, void *bytes,
                             size_t room)
{
    (void)room; /* any datagram fits */
    end *self = (end *)transport;
    size_t size;
    if (!belay__input_size(&self->unread) || is_delayed(r, self))
        return BELAY__IO_AGAIN;
    take_unread(self, &size, sizeof size);
    take_unread(self, bytes, size);
    return (ssize_t)size;
}

static void send_datagram(belay__runner *r, const end *self, const struct iovec *datagram)
{
    belay__datagram_header *header = datagram->iov_base;
    belay__net_address to = self->remote, from = self->local;
    if (header->peer.any.sa_family) {
        char text[BELAY__ADDRESS_BYTES];
        belay__ip_address_print(&header->peer, text, sizeof text);
        belay__net_address_parse(text, &to);
        to.scheme = BELAY__UDP;
    }
    const belay__simulated_port *port = find_port(r, &to);
    if (!port || belay__input_size(&port->socket->unread) >= WINDOW_BYTES)
        return;
    belay__socket_address sender;
    from.host[0] = '\0';
    belay__net_address_convert(&from, &sender);
    header->peer = sender.ip;
    belay__input *unread = &port->socket->unread;
    if (belay__input_add(unread, &r->ctx.cache, &datagram->iov_len, sizeof datagram->iov_len) &&
        !belay__input_add(unread, &r->ctx.cache, header, datagram->iov_len))
        unread->end -= sizeof datagram->iov_len;
    wake(r, port->socket);
}

static ssize_t write_datagrams(belay__runner *r, belay__transport *transport,
                               const struct iovec *parts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        send_datagram(r, (end *)transport, &parts[i]);
    return (ssize_t)belay__parts_size(parts, count);
}

static const belay__transport_ops udp_ops = {.open = open_udp,
                                             .read = read_datagram,
                                             .write = write_datagrams,
                                             .shutdown = shut_down,
                                             .finish = finish,
                                             .name = name,
                                             .destroy = destroy};

belay__transport *belay__simulated_dial(belay__runner *r, const belay__net_address *address)
{
    static const belay__transport_ops ops = {.open = open_connection,
                                             .read = read_bytes,
                                             .write = write_bytes,
                                             .shutdown = shut_down,
                                             .finish = finish,
                                             .name = name,
                                             .exit = exit_of,
                                             .destroy = destroy};
    end *self = create_end(r, address->scheme == BELAY__UDP ? &udp_ops : &ops);
    if (self)
        self->remote = *address;
    return self ? &self->transport : NULL;
}

belay_err belay__simulated_bind(belay__runner *r, const belay__net_address *address,
                                belay__transport **transport)
{
    end *self = create_end(r, &udp_ops);
    belay_err err = self ? bind_end(r, self, address) : BELAY_ENOMEM;
    if (!err)
        *transport = &self->transport;
    else if (self)
        destroy(r, &self->transport);
    return err;
}
