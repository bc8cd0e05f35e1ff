/* Binding a socket, for a listener or for datagrams. */
#include "net/simulation.h"
#include "net/socket.h"
#include "net/systemd.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* A process that died leaves its socket's file behind. Nobody answers there. */
static bool remove_if_stale(const belay__socket_address *address)
{
    struct stat status;
    const char *path = address->local.sun_path;
    bool is_stale = false;
    if (address->local.sun_family == AF_UNIX && *path && lstat(path, &status) == 0 &&
        S_ISSOCK(status.st_mode)) {
        int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        is_stale = connect(probe, &address->ip.any, address->size) != 0 && errno == ECONNREFUSED &&
                   unlink(path) == 0;
        belay__close(probe);
    }
    errno = EADDRINUSE;
    return is_stale;
}

static bool bind_and_listen(int fd, int type, const belay__socket_address *address)
{
    if (type == SOCK_STREAM)
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (address->ip.any.sa_family == AF_INET6) /* so "[::]" means the same on every machine */
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (bind(fd, &address->ip.any, address->size) != 0 &&
        (errno != EADDRINUSE || !remove_if_stale(address) ||
         bind(fd, &address->ip.any, address->size) != 0))
        return false;
    return type != SOCK_STREAM || listen(fd, INT32_MAX) == 0; /* the kernel has its own limit */
}

belay_err belay__socket_bind(const belay__net_address *address, int type, int *out)
{
    if (address->scheme == BELAY__SYSTEMD)
        return belay__systemd_socket(address->host, type, out);
    if (address->scheme == BELAY__EXEC)
        return belay__error(BELAY_EINVAL, "address: \"exec:\" is for the test kit");
    belay__socket_address own;
    belay_err err = belay__net_address_numeric(address, &own);
    if (err)
        return err;
    int fd = socket(own.ip.any.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && bind_and_listen(fd, type, &own)) {
        *out = fd;
        return BELAY_OK;
    }
    const char *why = strerror(errno);
    char text[BELAY__ADDRESS_BYTES];
    belay__close(fd);
    belay__net_address_print(address, text, sizeof text);
    return belay__error(BELAY_ESYSTEM, "cannot listen on %s: %s", text, why);
}

static belay_err bind_udp(belay__runner *r, uint64_t key, const char *text)
{
    belay__net_address address;
    belay_net_options options;
    belay__stream_settings settings;
    belay_err err;
    if ((err = belay__key_check(r, key)) || (err = belay__net_address_parse(text, &address)) ||
        (err = belay__net_options_read(NULL, 0, BELAY__BOUND, &options, &settings)))
        return err;
    if (address.scheme == BELAY__UNIX || address.scheme == BELAY__EXEC)
        return belay__error(BELAY_EINVAL, "address: \"%s\" is not for UDP", text);
    if (address.scheme == BELAY__TCP)
        address.scheme = BELAY__UDP;
    belay__stream_settings_for_udp(&settings);

    belay__transport *transport = NULL;
    int fd;
    if (belay__net_is_simulated(r))
        err = belay__simulated_bind(r, &address, &transport);
    else if (!(err = belay__socket_bind(&address, SOCK_DGRAM, &fd)))
        transport = belay__socket_create(r, fd, NULL, true);
    return err ? err : belay__stream_open(r, key, &settings, transport);
}

belay_err belay_net_bind(belay_ctx *ctx, uint64_t key, const char *address)
{
    belay_err err = belay__net_enter(ctx);
    if (!err) {
        err = bind_udp((belay__runner *)ctx, key, address);
        belay__net_leave(ctx);
    }
    return belay__net_result(ctx, err, "net.listen");
}
