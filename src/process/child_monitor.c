#include "process/child_monitor.h"

#include "base/error.h"
#include "os/poller.h"
#include "os/process.h"
#include "os/thread.h"
#include "process/isolation.h"

#include <errno.h>

enum {
    RETRY_MAX_MS = 32,
    MEMORY_TICK_MS = 5,
    TICKS_PER_TIMEOUT = 16,
    EXIT_GRACE_MS = 100, /* for a backtrace, and for the exit status from the fork server */
};

enum { WAKEFD, LIFELINE, HANDLE, TIMER };

/* == Descriptors == */

static void on_ready(belay__runner *r, belay__poll *poll, unsigned events)
{
    (void)events;
    belay__monitored_fd *s = (belay__monitored_fd *)poll;
    belay__child_monitor *m = s->monitor;
    atomic_fetch_or(&m->fired, 1U << (s - m->fds));
    m->wake(r, m->wake_arg);
}

/* Takes the descriptor, which may be the -1 of a failed call. */
static bool add_fd(belay__child_monitor *m, int which, int fd)
{
    if (fd < 0) {
        belay__system_error("cannot watch a process");
        return false;
    }
    belay__monitored_fd *s = &m->fds[which];
    *s = (belay__monitored_fd){{.fd = fd, .fire = on_ready}, m};
    if (belay__poll_add_edges(m->system, &s->poll)) {
        belay__close(fd);
        *s = (belay__monitored_fd){.poll.fd = -1};
        return false;
    }

    return true;
}

static void remove_fd(belay__child_monitor *m, int which)
{
    belay__monitored_fd *s = &m->fds[which];
    if (s->poll.fd < 0)
        return;
    belay__poll_remove(m->system, &s->poll);
    belay__close(s->poll.fd);
    s->poll.fd = -1;
}

/* If no timer can be made, the limits cannot be enforced, so the child is given up at once. */
static void set_timer(belay__child_monitor *m, uint64_t delay_ms)
{
    m->is_ticking = m->fds[TIMER].poll.fd >= 0 || add_fd(m, TIMER, belay__timerfd_open());
    if (m->is_ticking)
        belay__timerfd_set(m->fds[TIMER].poll.fd,
                           belay__later(belay__clock_ns(), belay__ms_to_ns(delay_ms)));
    else
        m->state = BELAY__CHILD_DEAD;
}

bool belay__child_monitor_open(belay__child_monitor *m, const belay_props *props)
{
    m->timeout_ms = props->turn_timeout_ms;
    m->memory_limit = props->memory_limit_bytes;
    if (m->memory_limit)
        m->memory_ceiling = belay__later(belay__child_base_bytes(), m->memory_limit);
    m->has_progressed = true;
    m->rss_fd = -1;
    for (int which = 0; which < BELAY__MONITORED_FDS; which++)
        m->fds[which].poll.fd = -1;
    return add_fd(m, WAKEFD, belay__wakefd_open());
}

static void forget_request(belay__child_monitor *m)
{
    belay__close(m->request.fds[BELAY__FD_MEMORY]);
    belay__close(m->request.fds[BELAY__FD_SOCKET]);
    m->retry_ms = 0;
}

/* False is explained. */
static bool send_request(belay__child_monitor *m)
{
    int lifeline = belay__fork_server_request(&m->request);
    if (lifeline < 0 && errno == EAGAIN) {
        m->retry_ms = (uint32_t)belay__min(m->retry_ms * 2 + 1, RETRY_MAX_MS);
        set_timer(m, m->retry_ms);
        return m->is_ticking;
    }
    if (lifeline < 0)
        belay__system_error(errno == EPIPE ? "both fork servers are gone"
                                           : "cannot ask for a process");
    forget_request(m);
    return lifeline >= 0 && add_fd(m, LIFELINE, lifeline);
}

bool belay__child_monitor_spawn(belay__child_monitor *m, const belay__spawn_request *request)
{
    m->request = *request;
    m->request.fds[BELAY__FD_WAKE] = m->fds[WAKEFD].poll.fd;
    return send_request(m);
}

void belay__child_monitor_close(belay__child_monitor *m)
{
    if (m->retry_ms)
        forget_request(m);
    /* A child that was wrongly taken for dead is killed by the closing of its lifeline. */
    if (m->state != BELAY__CHILD_DEAD || *m->cause.kind)
        belay__process_kill(m->fds[HANDLE].poll.fd);
    for (int which = 0; which < BELAY__MONITORED_FDS; which++)
        remove_fd(m, which);
    belay__close(m->rss_fd);
}

/* == Watching over the child == */

static void interrupt(belay__child_monitor *m)
{
    /* No other turn may begin, or it would be blamed. */
    atomic_store(&m->endpoint->own->host.halt, UINT64_MAX);
    belay__process_interrupt(m->fds[HANDLE].poll.fd);
    m->state = m->exit_info.pid ? BELAY__CHILD_INTERRUPTED : BELAY__CHILD_DEAD;
    if (m->exit_info.pid)
        set_timer(m, EXIT_GRACE_MS);
}

static void blame_memory(belay__child_monitor *m, uint64_t size)
{
    belay__failure_set(&m->cause, "memory", "used %llu bytes, past its limit of %zu,",
                       (unsigned long long)(size - (m->memory_ceiling - m->memory_limit)),
                       m->memory_limit);
}

static uint64_t timeout_tick_ms(const belay__child_monitor *m)
{
    return m->timeout_ms ? m->timeout_ms / TICKS_PER_TIMEOUT + 1 : BELAY_FOREVER;
}

/* A tick that is very late means that the host was frozen, as in a paused container or at a
 * debugger's breakpoint. The child was then frozen too, or had nobody to answer it. So the time
 * between two ticks counts for two periods at most. */
static void count_running_time(belay__child_monitor *m)
{
    uint64_t now_ns = belay__clock_ns(), period_ns = belay__ms_to_ns(timeout_tick_ms(m));
    uint64_t passed_ns = belay__min(now_ns - m->tick_ns, belay__later(period_ns, period_ns));
    m->running_ns = m->has_progressed ? 0 : m->running_ns + passed_ns;
    m->tick_ns = now_ns;
    m->has_progressed = false;
}

static void check_limits(belay__child_monitor *m)
{
    /* The host may be behind in reading DONEs, so it also looks at what the child has begun. Only a
     * rise within the calls that were sent counts, so a damaged number cannot put off the limit. */
    uint64_t begun = belay__load_relaxed(m->endpoint->other->begun);
    if (begun > m->begun && begun <= m->latest_call) {
        m->begun = begun;
        m->has_progressed = true;
    }
    count_running_time(m);

    size_t size = m->rss_fd < 0 ? 0 : belay__rss_read(m->rss_fd);
    if (size > m->memory_ceiling)
        blame_memory(m, size);
    else if (!m->timeout_ms || m->running_ns < belay__ms_to_ns(m->timeout_ms))
        return;
    else if (m->is_forced)
        belay__failure_set(&m->cause, "kill", "stopped by force");
    else
        belay__failure_set(&m->cause, "timeout", "ran past its limit of %llu ms",
                           (unsigned long long)m->timeout_ms);
    interrupt(m);
}

static void await_status(belay__child_monitor *m)
{
    m->state = BELAY__CHILD_DYING;
    set_timer(m, EXIT_GRACE_MS);
}

static void on_tick(belay__child_monitor *m, bool expecting)
{
    m->is_ticking = false;
    if (m->retry_ms && !m->is_forced) {
        if (send_request(m))
            return;
        belay__failure_set(&m->cause, "crash.spawn", "%s", belay_last_error());
        m->state = BELAY__CHILD_DEAD;
    } else if (m->state == BELAY__CHILD_ALIVE && expecting) {
        check_limits(m);
    } else if (m->state == BELAY__CHILD_INTERRUPTED) {
        belay__process_kill(m->fds[HANDLE].poll.fd);
        await_status(m);
    } else if (m->state == BELAY__CHILD_DYING) {
        m->state = BELAY__CHILD_DEAD;
    }
}

static void keep_ticking(belay__child_monitor *m)
{
    /* The time that a fork takes is not the callback's. */
    if (m->is_ticking || m->state != BELAY__CHILD_ALIVE || !(m->exit_info.pid || m->is_forced))
        return;
    uint64_t tick_ms = timeout_tick_ms(m);
    if (m->memory_limit && tick_ms > MEMORY_TICK_MS)
        tick_ms = MEMORY_TICK_MS;
    if (tick_ms != BELAY_FOREVER)
        set_timer(m, tick_ms);
}

static void on_started(belay__child_monitor *m, int pid, belay__packet *packet)
{
    m->exit_info.pid = pid;
    if (packet->fd_count)
        add_fd(m, HANDLE, packet->fds[--packet->fd_count]);
    if (m->memory_limit)
        m->rss_fd = belay__rss_open(pid);
}

static void read_lifeline(belay__child_monitor *m)
{
    /* The child holds the other end too, so the number of packets is bounded here. */
    for (int packets = 0; packets < 2 && m->state != BELAY__CHILD_DEAD; packets++) {
        belay__child_status status;
        belay__packet packet = {.bytes = &status, .size = sizeof status};
        /* With EMFILE the status is still valid, and only its handle is lost. */
        if (belay__packet_receive(m->fds[LIFELINE].poll.fd, &packet) < 0 && errno != EMFILE) {
            if (errno == EPROTO)
                belay__failure_set(&m->cause, "crash.corrupt", "wrote to the runtime's socket");
            if (errno != EAGAIN)
                m->state = BELAY__CHILD_DEAD;
            return;
        }
        if (status.what == BELAY__CHILD_STARTED && !m->exit_info.pid) {
            on_started(m, status.number, &packet);
        } else {
            m->exit_info.status = status;
            m->state = BELAY__CHILD_DEAD;
        }
        belay__packet_close(&packet);
    }
}

bool belay__child_monitor_has_exited(const belay__child_monitor *m)
{
    return m->state == BELAY__CHILD_DEAD ||
           atomic_load(&m->endpoint->other->child.exiting) == BELAY__EXITING;
}

void belay__child_monitor_update(belay__child_monitor *m, bool expecting)
{
    unsigned fired = belay__load_relaxed(m->fired) ? atomic_exchange(&m->fired, 0) : 0;
    bool is_exiting = belay__child_monitor_has_exited(m);
    if (fired & (1U << LIFELINE | 1U << HANDLE) || (is_exiting && !m->exit_info.pid))
        read_lifeline(m);
    if (is_exiting)
        m->state = BELAY__CHILD_DEAD;
    if (fired & 1U << TIMER)
        on_tick(m, expecting);
    if (fired & 1U << HANDLE && m->state != BELAY__CHILD_DEAD) {
        /* If the child has left a fault report, its exit status would add nothing. */
        if (m->endpoint->other->child.fault.is_set)
            m->state = BELAY__CHILD_DEAD;
        else if (m->state != BELAY__CHILD_DYING)
            await_status(m);
    }
    if (expecting)
        keep_ticking(m);
    else
        m->has_progressed = true;
}

void belay__child_monitor_describe_exit(belay__child_monitor *m, belay__loss *loss)
{
    const belay__half *half = m->endpoint->other;
    m->exit_info.fault = half->child.fault;
    uint64_t excess = half->child.excess;
    if (!*m->cause.kind && m->memory_limit && excess > m->memory_ceiling)
        blame_memory(m, excess);
    *loss = (belay__loss){.failure = m->cause, .begun = belay__load_relaxed(half->begun)};
    if (loss->begun == BELAY__BEGUN_UNKNOWN)
        loss->begun--;
    belay__exit_reason(&m->exit_info, &loss->failure, m->trace, sizeof m->trace);
    loss->detail = *m->trace ? m->trace : NULL;
}

void belay__child_monitor_force_stop(belay__child_monitor *m, uint64_t grace_ms)
{
    if (m->state != BELAY__CHILD_ALIVE)
        return;
    m->is_forced = m->has_progressed = true;
    m->timeout_ms = grace_ms ? grace_ms : 1;
    m->is_ticking = false;
}
