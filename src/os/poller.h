/* Waiting for descriptors, and descriptors that only serve to wake a waiter. Calls that return an
 * int give -1 and errno on failure. */
#ifndef BELAY_OS_POLLER_H
#define BELAY_OS_POLLER_H

#include "base/base.h"

/* When a descriptor is reported. Beside BELAY_READABLE and BELAY_WRITABLE: with neither of these,
 * for as long as it is ready. */
enum {
    BELAY__EDGES = 4, /* each time that it becomes ready, or more arrives */
    BELAY__ONCE = 8,  /* once, until its events are changed */
};

/* A further event: the input has ended or failed, so a short read does not empty it. */
enum { BELAY__HANGUP = 32 };

typedef struct belay__readiness {
    int fd;
    unsigned events;
} belay__readiness;

enum { BELAY__POLLER_BATCH = 64 };

int belay__poller_open(void);
int belay__poller_add(int poller, int fd, unsigned events);
int belay__poller_change(int poller, int fd, unsigned events);
int belay__poller_remove(int poller, int fd);

/* Makes `poller` stand for `other`, which it closes, and forgets what was added to it. */
void belay__poller_replace(int poller, int other);

/* Fills in up to BELAY__POLLER_BATCH entries, and returns their number. */
size_t belay__poller_wait(int poller, uint64_t timeout_ns, belay__readiness *ready);

/* A descriptor that is readable from a set until a clear. Setting is safe in a signal handler. */
BELAY_API int belay__wakefd_open(void);
BELAY_API void belay__wakefd_set(int fd);
BELAY_API void belay__wakefd_clear(int fd);

/* A descriptor that becomes readable each time that a deadline passes. */
int belay__timerfd_open(void);
void belay__timerfd_set(int fd, uint64_t deadline_ns);

/* Negative numbers are ignored. */
BELAY_API void belay__close(int fd);

#endif
