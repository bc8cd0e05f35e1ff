/* Addresses, as text and as the kernel has them. */
#ifndef BELAY_NET_ADDRESS_H
#define BELAY_NET_ADDRESS_H

#include "base/base.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { BELAY__HOST_BYTES = 256, BELAY__ADDRESS_BYTES = BELAY__HOST_BYTES + 16 };

typedef enum belay__scheme {
    BELAY__TCP,
    BELAY__UDP,
    BELAY__UNIX,
    BELAY__SYSTEMD,
    BELAY__EXEC, /* in the test kit */
} belay__scheme;

typedef struct belay__net_address {
    belay__scheme scheme;
    uint16_t port;
    char host[BELAY__HOST_BYTES]; /* or the path or name; empty for loopback */
} belay__net_address;

typedef union belay__ip_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} belay__ip_address;

typedef struct belay__socket_address {
    union {
        belay__ip_address ip;
        struct sockaddr_un local;
    };
    socklen_t size;
} belay__socket_address;

/* Errors: BELAY_EINVAL. */
belay_err belay__net_address_parse(const char *text, belay__net_address *address);
void belay__net_address_print(const belay__net_address *address, char *text, size_t room);

/* False if the host is a name that must be looked up. No host means 127.0.0.1. */
bool belay__net_address_convert(const belay__net_address *address, belay__socket_address *out);

/* The same, but "localhost" is 127.0.0.1 too. Errors: BELAY_EINVAL for any other name. */
belay_err belay__net_address_numeric(const belay__net_address *address, belay__socket_address *out);

void belay__ip_address_print(const belay__ip_address *address, char *text, size_t room);

/* Writes the address of `fd`, or that of its peer, if there is one. */
void belay__socket_name_print(int fd, bool of_peer, char *text, size_t room);

#endif
