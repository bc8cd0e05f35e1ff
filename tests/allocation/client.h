/* A client of the program's own server, on loopback. */
#ifndef ALLOCATION_CLIENT_H
#define ALLOCATION_CLIENT_H

#include <stdint.h>

/* Connects, and sends `text`. */
int client_open(uint16_t port, const char *text);

void client_say(int fd, const char *text);

/* Waits for bytes or the end, or, since then neither need come, for a failed allocation. */
void client_await(int fd);

#endif
