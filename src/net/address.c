#include "net/address.h"

#include "base/error.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>

static const char *const scheme_names[] = {
    [BELAY__TCP] = "",       [BELAY__UDP] = "udp:",
    [BELAY__UNIX] = "unix:", [BELAY__SYSTEMD] = "systemd:",
    [BELAY__EXEC] = "exec:",
};

static const char *set_host(belay__net_address *address, const char *host, size_t size)
{
    if (size >= sizeof address->host)
        return "is too long";
    memcpy(address->host, host, size);
    return NULL;
}

static const char *parse_host_and_port(const char *text, belay__net_address *address)
{
    const char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : text;
    size_t digits = strspn(port, "0123456789"), size = colon ? (size_t)(colon - text) : 0;
    unsigned long number = strtoul(port, NULL, 10);
    if (!digits || port[digits] || number > UINT16_MAX)
        return "does not end in a port from 0 to 65535";
    address->port = (uint16_t)number;
    if (size > 2 && text[0] == '[' && text[size - 1] == ']')
        return set_host(address, text + 1, size - 2);
    if (strcspn(text, ":/[] ") < size)
        return "is not HOST:PORT, [IPV6]:PORT or unix:PATH";
    return set_host(address, text, size);
}

static const char *parse(const char *text, belay__net_address *address)
{
    for (belay__scheme scheme = BELAY__UDP; scheme <= BELAY__EXEC; scheme++)
        if (strncmp(text, scheme_names[scheme], strlen(scheme_names[scheme])) == 0)
            address->scheme = scheme;
    text += strlen(scheme_names[address->scheme]);
    size_t size = strlen(text);
    if (address->scheme <= BELAY__UDP)
        return parse_host_and_port(text, address);
    if (address->scheme == BELAY__UNIX &&
        (!size || size >= sizeof(((struct sockaddr_un *)0)->sun_path)))
        return "needs a path of 1 to 107 bytes";
    return set_host(address, text, size);
}

belay_err belay__net_address_parse(const char *text, belay__net_address *address)
{
    if (!text)
        return belay__error(BELAY_EINVAL, "address: is NULL");
    *address = (belay__net_address){0};
    const char *fault = parse(text, address);
    return fault ? belay__error(BELAY_EINVAL, "address: \"%.120s\" %s", text, fault) : BELAY_OK;
}

static void print_host_and_port(const char *scheme, const char *host, unsigned port, char *text,
                                size_t room)
{
    bool is_v6 = strchr(host, ':');
    snprintf(text, room, "%s%s%s%s:%u", scheme, is_v6 ? "[" : "", host, is_v6 ? "]" : "", port);
}

void belay__net_address_print(const belay__net_address *address, char *text, size_t room)
{
    const char *scheme = scheme_names[address->scheme];
    if (address->scheme <= BELAY__UDP)
        print_host_and_port(scheme, *address->host ? address->host : "127.0.0.1", address->port,
                            text, room);
    else
        snprintf(text, room, "%s%s", scheme, address->host);
}

bool belay__net_address_convert(const belay__net_address *address, belay__socket_address *out)
{
    *out = (belay__socket_address){0};
    if (address->scheme == BELAY__UNIX) {
        size_t size = strlen(address->host);
        out->local.sun_family = AF_UNIX;
        memcpy(out->local.sun_path, address->host, size);
        if (address->host[0] == '@')
            out->local.sun_path[0] = '\0';
        out->size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + size);
        return true;
    }
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM}, *found;
    if (getaddrinfo(*address->host ? address->host : "127.0.0.1", NULL, &hints, &found) != 0)
        return false;
    out->size = found->ai_addrlen;
    memcpy(&out->ip, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    out->ip.v4.sin_port = htons(address->port); /* it lies where an IPv6 address has its port */
    return true;
}

belay_err belay__net_address_numeric(const belay__net_address *address, belay__socket_address *out)
{
    belay__net_address numeric = *address;
    if (address->scheme <= BELAY__UDP && strcmp(address->host, "localhost") == 0)
        numeric.host[0] = '\0';
    if (belay__net_address_convert(&numeric, out))
        return BELAY_OK;
    return belay__error(BELAY_EINVAL,
                        "address: \"%s\" must be numeric here, such as 0.0.0.0 or [::] for all",
                        address->host);
}

void belay__ip_address_print(const belay__ip_address *address, char *text, size_t room)
{
    char host[BELAY__HOST_BYTES];
    if (getnameinfo(&address->any, sizeof *address, host, sizeof host, NULL, 0, NI_NUMERICHOST) ==
        0)
        print_host_and_port("", host, ntohs(address->v4.sin_port), text, room);
}

void belay__socket_name_print(int fd, bool of_peer, char *text, size_t room)
{
    belay__socket_address own = {.size = sizeof own.local};
    if (of_peer ? getpeername(fd, &own.ip.any, &own.size) : getsockname(fd, &own.ip.any, &own.size))
        return;
    const char *path = own.local.sun_path;
    int size = (int)own.size - (int)offsetof(struct sockaddr_un, sun_path);
    if (own.ip.any.sa_family != AF_UNIX)
        belay__ip_address_print(&own.ip, text, room);
    else if (size > 0)
        snprintf(text, room, "unix:%s%.*s", *path ? "" : "@", size - !*path, path + !*path);
}
