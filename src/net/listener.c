/* A listener: an endpoint that spawns a child of its owner for each connection. At its limit, or
 * without descriptors or memory, it leaves clients in the kernel's backlog. */
#include "net/metrics.h"
#include "net/simulation.h"
#include "net/socket.h"
#include "net/tls.h"
#include "os/thread.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define RETRY_NS (100 * BELAY__NS_PER_MS)

/* After this many connections the owner's other mail gets a turn. */
enum { ACCEPTS_MAX = 64 };

typedef struct listener {
    belay__endpoint endpoint;
    belay__descriptor descriptor;
    belay__simulated_port *port; /* in place of the descriptor */
    belay__tls_server *tls;      /* or NULL */
    belay__stream_settings settings;
    uint32_t connections_max;
    bool is_starved;      /* of descriptors or memory, which has been logged */
    struct stat own_file; /* of a Unix socket that it has made; else zero */
    belay__spec *spec;
    void *args;
    size_t args_size;
} listener;

/* Returns NULL with errno set if there is no connection to be had. */
static belay__transport *take_connection(belay__runner *r, listener *self)
{
    if (self->port)
        return belay__simulated_accept(self->port);
    belay__socket_address peer = {.size = sizeof peer.local};
    int fd = accept4(belay__descriptor_fd(&self->descriptor), &peer.ip.any, &peer.size,
                     SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0)
        return NULL;
    belay__transport *transport = belay__socket_create(r, fd, &peer.ip, false);
    if (transport && self->tls)
        transport = belay__tls_accept(r, self->tls, transport);
    errno = ENOMEM;
    return transport;
}

/* Returns an errno, or 0 if it has spawned an actor. */
static int accept_one(belay__runner *r, listener *self)
{
    belay__transport *transport = take_connection(r, self);
    if (!transport)
        return errno;
    belay__cell *child;
    if (belay__client_prepare(r, self->spec, self->args, self->args_size, &child)) {
        transport->ops->destroy(r, transport);
        return ENOMEM;
    }
    belay__net_stream *stream = belay__stream_create(r, child, &self->settings, transport);
    if (stream) {
        stream->listener = belay__slot_take(self->endpoint.waker);
        stream->listener_limit = self->connections_max;
    }
    belay__endpoint *connection = stream ? &stream->endpoint : NULL;
    return belay__client_launch(r, child, connection, self->endpoint.node.key) ? ENOMEM : 0;
}

static void accept_some(belay__runner *r, listener *self)
{
    uint64_t delay_ns = 0;
    for (int i = 0; i < ACCEPTS_MAX && !delay_ns; i++) {
        if (belay__slots_taken(self->endpoint.waker) >= self->connections_max) {
            belay__net_count_accept_pause(r->system);
            return;
        }
        int error = accept_one(r, self);
        if (error == EAGAIN) {
            self->is_starved = false;
            return;
        }
        if (!error || error == ECONNABORTED)
            continue;
        if (!self->is_starved)
            belay__owner_warn(r, "cannot accept connections for now", strerror(error));
        belay__net_count_accept_pause(r->system);
        self->is_starved = true;
        delay_ns = RETRY_NS;
    }
    belay__endpoint_wake_by(r, &self->endpoint, belay__net_now(r) + delay_ns);
}

/* The file is left alone if another process has put its own there. */
static void remove_own_file(const listener *self)
{
    char name[BELAY__ADDRESS_BYTES] = "";
    const char *path = name + strlen("unix:");
    struct stat status;
    belay__socket_name_print(belay__descriptor_fd(&self->descriptor), false, name, sizeof name);
    if (*name && lstat(path, &status) == 0 && status.st_ino == self->own_file.st_ino &&
        status.st_dev == self->own_file.st_dev)
        unlink(path);
}

static bool stop_listening(belay__runner *r, belay__endpoint *endpoint, bool is_orphan)
{
    (void)is_orphan;
    listener *self = (listener *)endpoint;
    if (self->own_file.st_ino)
        remove_own_file(self);
    belay__descriptor_close(r, endpoint, &self->descriptor);
    belay__simulated_unlisten(r, self->port);
    self->port = NULL;
    return true;
}

static void serve(belay__runner *r, belay__endpoint *endpoint, unsigned events)
{
    (void)events;
    if (endpoint->is_closed)
        belay__endpoint_free(r, endpoint);
    else if (belay__owner_is_draining(r))
        stop_listening(r, endpoint, false);
    else
        accept_some(r, (listener *)endpoint);
}

static void name(const belay__endpoint *endpoint, bool local, char *text, size_t room)
{
    const listener *self = (const listener *)endpoint;
    if (local && self->port)
        belay__simulated_port_name(self->port, text, room);
    else if (local)
        belay__socket_name_print(belay__descriptor_fd(&self->descriptor), false, text, room);
}

static void destroy(belay__runner *r, belay__endpoint *endpoint)
{
    listener *self = (listener *)endpoint;
    stop_listening(r, endpoint, false);
    belay__tls_server_free(r, self->tls);
    belay__spec_release(r->system, self->spec);
    if (self->args)
        belay__cache_free(&r->ctx.cache, self->args, self->args_size + 1);
}

static belay_err start_listening(belay__runner *r, listener *self,
                                 const belay__net_address *address,
                                 const belay_net_options *options)
{
    if (belay__net_is_simulated(r))
        return belay__simulated_listen(r, address, self->endpoint.waker, &self->port);
    int fd;
    belay_err err = options->tls ? belay__tls_server_create(r, options, &self->tls) : BELAY_OK;
    if (err) {
        belay__net_refuse(&r->ctx, err, "net.tls");
        return err;
    }
    if ((err = belay__socket_bind(address, SOCK_STREAM, &fd)))
        return err;
    belay__socket_tune(fd); /* its connections inherit that */
    if (address->scheme == BELAY__UNIX && address->host[0] != '@')
        lstat(address->host, &self->own_file);
    return belay__descriptor_open(r, &self->endpoint, &self->descriptor, fd, BELAY_READABLE);
}

/* The arguments of belay_net_listen(). */
typedef struct request {
    uint64_t layout, key;
    const char *address;
    const belay_props *props;
    const void *args;
    size_t args_size;
    const belay_net_options *options;
    size_t options_size;
} request;

static belay_err set_up(belay__runner *r, listener *self, const request *call)
{
    belay__net_address address;
    belay_net_options options;
    belay_err err;
    if ((err = belay__net_address_parse(call->address, &address)) ||
        (err = belay__net_options_read(call->options, call->options_size, BELAY__ACCEPTED, &options,
                                       &self->settings)) ||
        (err = belay__client_spec(r, call->layout, call->props, &self->spec)))
        return err;
    if (address.scheme == BELAY__UDP)
        return belay__error(BELAY_EINVAL, "address: UDP has no connections; use belay_net_bind()");
    belay__net_publish_metrics(r->system);
    self->connections_max = options.connections_max;
    self->args_size = call->args_size;
    if (call->args) {
        self->args = belay__cache_alloc(&r->ctx.cache, call->args_size + 1);
        if (!self->args)
            return BELAY_ENOMEM;
        memcpy(self->args, call->args, call->args_size);
    }
    return start_listening(r, self, &address, &options);
}

static belay_err open_listener(belay__runner *r, const request *call)
{
    static const belay__endpoint_ops ops = {.size = sizeof(listener),
                                            .serve = serve,
                                            .close = stop_listening,
                                            .name = name,
                                            .destroy = destroy};
    if (r->ctx.outside)
        return belay__error(BELAY_EPLACEMENT, "only an actor can listen; call it in a start hook");
    if (!call->props || (call->args_size && !call->args))
        return belay__error(BELAY_EINVAL, "%s: is NULL", call->props ? "args" : "props");
    if (call->args_size > BELAY_SIZE_MAX)
        return belay__error(BELAY_EINVAL, "args_size: is above BELAY_SIZE_MAX");
    belay_err err = belay__key_check(r, call->key);
    listener *self = err ? NULL : belay__endpoint_create(r, r->cell, &ops);
    if (!self)
        return err ? err : BELAY_ENOMEM;
    err = set_up(r, self, call);
    if (!err)
        return belay__endpoint_open(r, &self->endpoint, call->key);
    belay__endpoint_free(r, &self->endpoint);
    return err;
}

belay_err belay_net_listen_sized(uint64_t layout, size_t options_size, belay_ctx *ctx, uint64_t key,
                                 const char *address, const belay_props *props, const void *args,
                                 size_t args_size, const belay_net_options *options)
{
    belay_err err = belay__net_enter(ctx);
    if (!err) {
        request call = {layout, key, address, props, args, args_size, options, options_size};
        err = open_listener((belay__runner *)ctx, &call);
        belay__net_leave(ctx);
    }
    return belay__net_result(ctx, err, "net.listen");
}
