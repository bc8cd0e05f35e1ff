#include "client.h"

#include "sweep.h"

#include <arpa/inet.h>
#include <poll.h>
#include <string.h>

int client_open(uint16_t port, const char *text)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        sweep_fail("cannot connect to the program");
    client_say(fd, text);
    return fd;
}

void client_say(int fd, const char *text)
{
    send(fd, text, strlen(text), MSG_NOSIGNAL);
}

void client_await(int fd)
{
    enum { GLANCE_MS = 2 };
    struct pollfd readable = {.fd = fd, .events = POLLIN};
    while (poll(&readable, 1, GLANCE_MS) != 1 && !heap_has_failed())
        continue;
}
