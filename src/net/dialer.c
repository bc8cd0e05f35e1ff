/* Connecting: the name is looked up, and then each address is tried in turn, with an equal share of
 * the time that is left. */
#include "net/resolver.h"
#include "net/simulation.h"
#include "net/socket.h"
#include "net/tls.h"

#include <errno.h>

/* A Unix socket whose backlog is full refuses at once, and reports no event later. */
#define BACKLOG_RETRY_NS (10 * BELAY__NS_PER_MS)

struct belay__dialer {
    belay__net_address address;
    belay__name_lookup *lookup;
    bool is_resolved;
    belay__socket_address candidates[BELAY__ADDRESSES_MAX];
    size_t count, next;
    uint64_t attempt_ends_ns;
    int error; /* of the latest attempt */
};

void belay__dialer_name(const belay__dialer *dialer, char *text, size_t room)
{
    belay__net_address_print(&dialer->address, text, room);
}

void belay__dialer_free(belay__runner *r, belay__dialer *dialer)
{
    if (!dialer)
        return;
    belay__name_lookup_release(dialer->lookup);
    belay__cache_free(&r->ctx.cache, dialer, sizeof *dialer);
}

static void add_candidate(belay__dialer *dialer, belay__ip_address address)
{
    bool is_v4 = address.any.sa_family == AF_INET;
    dialer->candidates[dialer->count++] = (belay__socket_address){
        .ip = address, .size = is_v4 ? sizeof address.v4 : sizeof address.v6};
}

static int resolve(belay__runner *r, belay__socket *self)
{
    belay__dialer *dialer = self->dialer;
    belay__net_stream *stream = self->transport.stream;
    if (!dialer->lookup && belay__net_address_convert(&dialer->address, dialer->candidates)) {
        dialer->count = 1;
        if (!dialer->address.host[0])
            add_candidate(dialer,
                          (belay__ip_address){.v6 = {.sin6_family = AF_INET6,
                                                     .sin6_port = htons(dialer->address.port),
                                                     .sin6_addr = in6addr_loopback}});
        return 0;
    }
    int fd;
    if (!dialer->lookup &&
        (belay__name_lookup_start(&dialer->address, &dialer->lookup, &fd) ||
         belay__descriptor_open(r, &stream->endpoint, &self->descriptor, fd, BELAY_READABLE)))
        return belay__stream_note(r, stream, "net.resolve", "%s", belay_last_error());
    const belay__lookup_result *result = belay__name_lookup_result(dialer->lookup);
    if (!result)
        return BELAY__IO_AGAIN;
    belay__descriptor_close(r, &stream->endpoint, &self->descriptor);
    for (size_t i = 0; i < result->count; i++)
        add_candidate(dialer, result->addresses[i]);
    return result->error ? belay__stream_note(r, stream, "net.resolve", "%s", result->error) : 0;
}

/* Returns an errno, or 0 if the attempt is under way. */
static int begin_attempt(belay__runner *r, belay__socket *self, const belay__socket_address *to)
{
    belay__net_stream *stream = self->transport.stream;
    int type = stream->settings.datagrams ? SOCK_DGRAM : SOCK_STREAM;
    int fd = socket(to->ip.any.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (connect(fd, &to->ip.any, to->size) != 0 && errno != EINPROGRESS)) {
        int error = errno;
        belay__close(fd);
        return error;
    }
    if (type == SOCK_STREAM && to->ip.any.sa_family != AF_UNIX)
        belay__socket_tune(fd);
    self->peer = to->ip;
    return belay__descriptor_open(r, &stream->endpoint, &self->descriptor, fd,
                                  BELAY_READABLE | BELAY_WRITABLE)
               ? ENOMEM
               : 0;
}

/* Returns an errno, EINPROGRESS among them, or 0 once it is connected. The socket itself is asked,
 * as an event may be left from an earlier attempt. */
static int check_attempt(const belay__runner *r, const belay__socket *self)
{
    int fd = belay__descriptor_fd(&self->descriptor), error = 0;
    belay__socket_address peer = {.size = sizeof peer.local};
    if (getpeername(fd, &peer.ip.any, &peer.size) == 0)
        return 0;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (error)
        return error;
    return belay__net_now(r) < self->dialer->attempt_ends_ns ? EINPROGRESS : ETIMEDOUT;
}

/* The last attempt ends with the stream's own limit. */
static uint64_t share_of_time(const belay__runner *r, const belay__net_stream *stream, size_t left)
{
    uint64_t now_ns = belay__net_now(r);
    uint64_t end_ns = belay__later(stream->began_ns, stream->settings.connect_ns);
    return left > 1 && end_ns > now_ns ? now_ns + (end_ns - now_ns) / left : BELAY__NEVER;
}

static int try_candidates(belay__runner *r, belay__socket *self)
{
    belay__dialer *dialer = self->dialer;
    belay__net_stream *stream = self->transport.stream;
    for (; dialer->next < dialer->count; dialer->next++) {
        int error = 0;
        if (belay__descriptor_fd(&self->descriptor) < 0) {
            error = begin_attempt(r, self, &dialer->candidates[dialer->next]);
            dialer->attempt_ends_ns = share_of_time(r, stream, dialer->count - dialer->next);
        }
        if (!error && !(error = check_attempt(r, self)))
            return 0;
        if (error == EINPROGRESS || error == EAGAIN) {
            stream->transport_ns =
                error == EAGAIN ? belay__net_now(r) + BACKLOG_RETRY_NS : dialer->attempt_ends_ns;
            return BELAY__IO_AGAIN;
        }
        belay__descriptor_close(r, &stream->endpoint, &self->descriptor);
        if (!dialer->error || dialer->error == ENETUNREACH || dialer->error == EADDRNOTAVAIL)
            dialer->error = error; /* those two only say that a family of addresses is missing */
    }
    return belay__stream_note(r, stream, "net.connect", "%s", strerror(dialer->error));
}

int belay__dialer_advance(belay__runner *r, belay__socket *self)
{
    int result = self->dialer->is_resolved ? 0 : resolve(r, self);
    self->dialer->is_resolved = result == 0;
    if (result || (result = try_candidates(r, self)))
        return result;
    belay__dialer_free(r, self->dialer);
    self->dialer = NULL;
    self->transport.stream->ready |= BELAY_WRITABLE;
    self->transport.stream->transport_ns = BELAY__NEVER;
    return 0;
}

static belay__transport *create_transport(belay__runner *r, const belay__net_address *address)
{
    belay__transport *transport = belay__socket_create(r, -1, NULL, address->scheme == BELAY__UDP);
    belay__dialer *dialer = transport ? belay__cache_zalloc(&r->ctx.cache, sizeof *dialer) : NULL;
    if (!dialer) {
        if (transport)
            transport->ops->destroy(r, transport);
        return NULL;
    }
    dialer->address = *address;
    ((belay__socket *)transport)->dialer = dialer;
    return transport;
}

static belay_err dial(belay__runner *r, uint64_t key, const char *text,
                      const belay_net_options *given, size_t given_size)
{
    belay__net_address address;
    belay_net_options options;
    belay__stream_settings settings;
    belay_err err;
    if ((err = belay__key_check(r, key)) || (err = belay__net_address_parse(text, &address)) ||
        (err = belay__net_options_read(given, given_size, BELAY__DIALED, &options, &settings)))
        return err;
    if (address.scheme > BELAY__UNIX)
        return belay__error(BELAY_EINVAL, "address: \"%s\" can only be listened on", text);
    if (address.scheme == BELAY__UDP && options.tls)
        return belay__error(BELAY_EINVAL, "tls: is not for UDP");
    if (address.scheme == BELAY__UDP)
        belay__stream_settings_for_udp(&settings);
    if (belay__net_is_simulated(r))
        return belay__stream_open(r, key, &settings, belay__simulated_dial(r, &address));
    belay__transport *transport = create_transport(r, &address);
    if (transport && options.tls && (err = belay__tls_client(r, &options, &address, &transport)))
        return err;
    return belay__stream_open(r, key, &settings, transport);
}

belay_err belay_net_connect_sized(size_t options_size, belay_ctx *ctx, uint64_t key,
                                  const char *address, const belay_net_options *options)
{
    belay_err err = belay__net_enter(ctx);
    if (!err) {
        err = dial((belay__runner *)ctx, key, address, options, options_size);
        belay__net_leave(ctx);
    }
    return belay__net_result(ctx, err, "net.tls");
}
