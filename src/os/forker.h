/* The fork server, which makes children from the program as it was when it had one thread.
 *
 * It is two processes, each of which replaces the other if that dies: one serves, one stands by.
 * The first keeps spare children, which take the next orders, so that nobody waits for a fork.
 * They end when the last holder of the request socket has. Neither they nor the children are seen
 * by the host's wait() or SIGCHLD. There is one server per process, so this state is global.
 *
 * Each child has a lifeline: a channel on which its birth and death are announced, and whose
 * closing makes the kernel kill it and its process group, whatever it and the server are doing. */
#ifndef BELAY_OS_FORKER_H
#define BELAY_OS_FORKER_H

#include "os/channel.h"

enum { BELAY__ERRAND_BYTES = 64, BELAY__ERRAND_FDS = BELAY__PACKET_FDS - 1 };

/* What a child is given. */
typedef struct belay__errand {
    char bytes[BELAY__ERRAND_BYTES];
    int fds[BELAY__ERRAND_FDS];
} belay__errand;

/* `prepare` runs once, and children inherit what it sets up. `run` is a child's whole life.
 * Call it once, while there is one thread. Errors: BELAY_ESYSTEM. */
belay_err belay__forker_start(void (*prepare)(void), void (*run)(const belay__errand *errand));

bool belay__forker_is_started(void);

/* Asks for a child. Gives the host's end of its lifeline, or -1 and errno. Never write to it. The
 * errand's descriptors stay the caller's. */
int belay__forker_order(const belay__errand *errand);

/* A packet on a lifeline. If the server that forked the child is gone, only BORN is sure. */
typedef struct belay__tidings {
    enum {
        BELAY__BORN,     /* `number` is the pid; a pidfd comes along if the kernel has them */
        BELAY__UNBORN,   /* `number` is an errno */
        BELAY__EXITED,   /* `number` is the status */
        BELAY__SIGNALED, /* `number` is the signal */
    } what;
    int number;
} belay__tidings;

#endif
