/* Child processes for tests and benchmarks, among them NATS servers on loopback. A child dies with
 * the thread that started it. Any error ends the program with status 1. */
#ifndef NATS_SERVERS_H
#define NATS_SERVERS_H

#include <stddef.h>
#include <sys/types.h>

/* Runs `argv`, and gives its standard output as `*output` unless that is NULL. */
pid_t child_start(const char *const *argv, int *output);

/* Reads a line without its newline; an empty one at the end of the output. */
void child_read_line(int output, char *line, size_t size);

/* Sends a signal, unless it is 0, and gives the child's wait status. */
int child_end(pid_t child, int signo);

typedef struct server {
    pid_t pid;
    int log;
    int port;       /* 0 takes any that is free */
    int route_port; /* for other servers, if the settings make it part of a cluster */
    char url[64];
} server;

/* Starts nats-server with `settings`, in the syntax of its file, and waits until it listens. */
void server_start(server *s, const char *settings);

/* Reads on in its log, up to a line that has `text`. */
void server_await(const server *s, const char *text);

/* Kills it, if it runs. The port stays in `s`, for a restart. */
void server_kill(server *s);

/* A socket on a free port of loopback, which refuses connections until it is closed. */
int port_reserve(int *port);

#endif
