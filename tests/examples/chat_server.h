/* Runs example-chat for a cmocka test, and plays its clients. Every wait has a deadline. */
#ifndef CHAT_SERVER_H
#define CHAT_SERVER_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include <cmocka.h>

typedef struct server {
    pid_t pid; /* 0 once it has been waited for */
    uint16_t port;
} server;

/* A test's setup and teardown. Its state is a server that is listening. */
int server_setup(void **state);
int server_teardown(void **state);

/* Waits for the server to end, and checks that its status is 0. */
void server_expect_success(server *s);

size_t server_sockets(const server *s);
void server_await_sockets(const server *s, size_t count);

/* The RLIMIT_NOFILE under which it can open just `spare` more. That bounds a descriptor's number,
 * and the server may have inherited some high ones. */
size_t server_limit_leaving(const server *s, size_t spare);

/* Resident memory that no file backs. */
long server_memory_kib(const server *s);

int client_connect(const server *s);
void client_say(int fd, const char *text);
void client_expect(int fd, const char *text);

/* Reads until the server closes the connection, and returns how many bytes came. */
size_t client_read_to_end(int fd);

#endif
