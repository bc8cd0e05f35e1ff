/* The fork server, which makes children from the program as it was when it had one thread.
 *
 * It is two processes, each of which replaces the other if that dies: one serves, one stands by.
 * The first keeps spare children, which take the next requests, so that nobody waits for a fork.
 * They end when the last holder of the request socket has. Neither they nor the children are seen
 * by the host's wait() or SIGCHLD. There is one server per process, so this state is global.
 *
 * Each child has a lifeline: a socket on which its start and its exit are reported, and whose
 * closing makes the kernel kill it and its process group, whatever it and the server are doing. */
#ifndef BELAY_OS_FORK_SERVER_H
#define BELAY_OS_FORK_SERVER_H

#include "os/packet.h"

enum { BELAY__SPAWN_REQUEST_BYTES = 64, BELAY__SPAWN_REQUEST_FDS = BELAY__PACKET_FDS - 1 };

/* What a child is given. */
typedef struct belay__spawn_request {
    char bytes[BELAY__SPAWN_REQUEST_BYTES];
    int fds[BELAY__SPAWN_REQUEST_FDS];
} belay__spawn_request;

/* `prepare` runs once, and children inherit what it sets up. `run` is a child's main function.
 * Call it once, while there is one thread. Errors: BELAY_ESYSTEM. */
belay_err belay__fork_server_start(void (*prepare)(void),
                                   void (*run)(const belay__spawn_request *request));

bool belay__fork_server_is_started(void);

/* Asks for a child, without waiting. Returns the host's end of its lifeline, which must never be
 * written to; or -1 with errno set, to EAGAIN if the server has too many requests to take this one
 * now. The request's descriptors stay the caller's. */
int belay__fork_server_request(const belay__spawn_request *request);

/* A packet on a lifeline. If the server that forked the child is gone, only STARTED is sure to
 * come. */
typedef struct belay__child_status {
    enum {
        BELAY__CHILD_STARTED, /* `number` is the pid; a pidfd comes along if the kernel has them */
        BELAY__CHILD_NOT_STARTED, /* `number` is an errno */
        BELAY__CHILD_EXITED,      /* `number` is the status */
        BELAY__CHILD_SIGNALED,    /* `number` is the signal */
    } what;
    int number;
} belay__child_status;

#endif
