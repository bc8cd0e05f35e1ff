/* See address.h. */
#include "monitor/address.h"

#include "base/error.h"
#include "os/thread.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

typedef union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} socket_address;

static bool is_port(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    return digits > 0 && digits <= 5 && !text[digits] && strtol(text, NULL, 10) <= UINT16_MAX;
}

/* Copies the host out of "HOST", "[HOST]" or either with ":PORT". Returns the port, which is empty
 * if there is none, or NULL if `text` is none of these. */
static const char *split(const char *text, char host[BELAY__HOST_BYTES])
{
    bool bracketed = *text == '[';
    text += bracketed;
    size_t size = strcspn(text, bracketed ? "]" : ":");
    if (size >= BELAY__HOST_BYTES || (bracketed && !text[size]))
        return NULL;
    memcpy(host, text, size);
    host[size] = '\0';
    const char *rest = text + size + bracketed;
    if (!*rest)
        return rest;
    return *rest == ':' && is_port(rest + 1) ? rest + 1 : NULL;
}

/* Returns -1, with errno set, on failure. */
static int listen_at(const struct addrinfo *where)
{
    int fd = socket(where->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    int on = 1; /* a program that is restarted gets its port back at once */
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(fd, where->ai_addr, where->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

/* Browsers and scrapers fall back to IPv4, but not all of them to IPv6. */
static const struct addrinfo *choose(const struct addrinfo *found)
{
    for (const struct addrinfo *each = found; each; each = each->ai_next)
        if (each->ai_family == AF_INET)
            return each;
    return found;
}

static void describe(int fd, belay__address *address)
{
    socket_address bound = {.v6 = {0}};
    socklen_t size = sizeof bound;
    (void)getsockname(fd, &bound.any, &size); /* cannot fail on a socket that listens */

    bool v6 = bound.any.sa_family == AF_INET6;
    char ip[INET6_ADDRSTRLEN] = "";
    inet_ntop(bound.any.sa_family, v6 ? (void *)&bound.v6.sin6_addr : (void *)&bound.v4.sin_addr,
              ip, sizeof ip);
    address->port = ntohs(v6 ? bound.v6.sin6_port : bound.v4.sin_port);
    snprintf(address->url, sizeof address->url, v6 ? "http://[%s]:%u/" : "http://%s:%u/", ip,
             (unsigned)address->port);

    bool loopback = strcmp(ip, "::1") == 0 || strncmp(ip, "127.", 4) == 0;
    if (loopback || gethostname(address->machine, sizeof address->machine - 1) != 0)
        address->machine[0] = '\0';
}

belay_err belay__address_listen(const char *text, belay__address *address, int *fd)
{
    *address = (belay__address){0};
    const char *port = is_port(text) ? text : split(text, address->host);
    if (!port || !*port)
        return belay__error(BELAY_EINVAL,
                            "address: \"%s\" is not PORT, HOST:PORT or [IPV6]:PORT, with a port "
                            "from 0 to 65535",
                            text);

    const char *host = address->host[0] ? address->host : "127.0.0.1";
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    int fault = getaddrinfo(host, port, &hints, &found);
    if (fault)
        return belay__error(BELAY_ESYSTEM, "cannot listen on %s: %s", text, gai_strerror(fault));

    char what[BELAY__HOST_BYTES + 32];
    snprintf(what, sizeof what, "cannot listen on %s", text);
    *fd = listen_at(choose(found));
    belay_err err = *fd < 0 ? belay__system_error(what) : BELAY_OK;
    freeaddrinfo(found);
    if (!err)
        describe(*fd, address);
    return err;
}

static bool is_listed(const char *list, const char *host)
{
    for (size_t size; *list; list += size) {
        list += strspn(list, ", ");
        size = strcspn(list, ", ");
        if (size == strlen(host) && strncasecmp(list, host, size) == 0)
            return true;
    }
    return false;
}

bool belay__address_accepts(const belay__address *address, const char *hosts, const char *header)
{
    char host[BELAY__HOST_BYTES];
    if (!split(header, host) || !*host)
        return false;
    struct in6_addr ip;
    return inet_pton(AF_INET, host, &ip) == 1 || inet_pton(AF_INET6, host, &ip) == 1 ||
           is_listed("localhost", host) || is_listed(address->host, host) ||
           is_listed(address->machine, host) || is_listed(hosts, host);
}
