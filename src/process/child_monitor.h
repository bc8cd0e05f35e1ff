/* The child monitor: watches over one child process, keeps it within its limits, and tells how it
 * ended.
 *
 * Nothing that the child can write is needed to learn of its death or to bring that about. Limits
 * are checked at the ticks of a timer, in real time, and only while a call is unfinished. */
#ifndef BELAY_PROCESS_CHILD_MONITOR_H
#define BELAY_PROCESS_CHILD_MONITOR_H

#include "process/endpoint.h"
#include "process/exit_reason.h"
#include "process/process.h"
#include "worker/poll.h"

typedef enum belay__child_state {
    BELAY__CHILD_ALIVE,       /* or asked for, and still to be forked */
    BELAY__CHILD_INTERRUPTED, /* past a limit, and signalled to write a backtrace and exit */
    BELAY__CHILD_DYING,       /* killed, or ended, but its status has not come */
    BELAY__CHILD_DEAD,
} belay__child_state;

enum { BELAY__MONITORED_FDS = 4 };

typedef struct belay__child_monitor belay__child_monitor;

/* A descriptor whose readiness wakes the monitor. */
typedef struct belay__monitored_fd {
    belay__poll poll;
    belay__child_monitor *monitor;
} belay__monitored_fd;

struct belay__child_monitor {
    /* The link writes these. */
    belay_failure cause; /* if the host chose the end */
    uint64_t latest_call;
    bool has_progressed; /* since the latest tick */

    belay_system *system;
    belay__endpoint *endpoint;
    belay__process_wake_fn *wake;
    uint64_t wake_arg;
    belay__monitored_fd fds[BELAY__MONITORED_FDS];
    _Atomic unsigned fired; /* a bit for each descriptor that has fired; the poller sets them */

    belay__spawn_request request; /* while `retry_ms` is not 0 */
    uint32_t retry_ms;            /* until the fork server is asked again */

    belay__child_state state;
    belay__exit_info exit_info;
    char trace[1000];

    uint64_t timeout_ms;
    size_t memory_limit, memory_ceiling;
    int rss_fd;
    bool is_forced;
    bool is_ticking;
    uint64_t tick_ns;    /* when the limits were last checked */
    uint64_t running_ns; /* how long the latest call has run, as far as the ticks have seen */
    uint64_t begun;
};

/* Completes a monitor that is zero but for `system`, `endpoint`, `wake` and `wake_arg`. False is
 * explained. Close it either way. */
bool belay__child_monitor_open(belay__child_monitor *m, const belay_props *props);

/* Asks the fork server for the child, now or, if the server is busy, in a later update. It takes
 * the request's memory and socket, and adds the wake-up descriptor. False is explained. */
bool belay__child_monitor_spawn(belay__child_monitor *m, const belay__spawn_request *request);

/* Whether the child has ended, or has announced that it is exiting. */
bool belay__child_monitor_has_exited(const belay__child_monitor *m);

/* Handles the descriptors that have fired. `expecting` says whether a call is unfinished. */
void belay__child_monitor_update(belay__child_monitor *m, bool expecting);

/* As the link's `force_stop`. */
void belay__child_monitor_force_stop(belay__child_monitor *m, uint64_t grace_ms);

/* Says how the child ended, or why it must. */
void belay__child_monitor_describe_exit(belay__child_monitor *m, belay__loss *loss);

/* Ends the child in whatever state it is. */
void belay__child_monitor_close(belay__child_monitor *m);

#endif
