#include "process/warden.h"

#include "base/error.h"
#include "os/poller.h"
#include "os/process.h"
#include "os/thread.h"
#include "process/placer.h"

#include <errno.h>

enum {
    MEMORY_TICK_MS = 5,
    TICKS_PER_TIMEOUT = 16,
    LAST_WORDS_MS = 100, /* for a backtrace, and for the fork server's word of a death */
};

enum { DOORBELL, LIFELINE, HANDLE, BELL };

/* == Senses == */

static void on_sense(belay__runner *r, belay__poll *poll, unsigned events)
{
    (void)events;
    belay__sense *s = (belay__sense *)poll;
    belay__warden *w = s->warden;
    atomic_fetch_or(&w->stirred, 1U << (s - w->senses));
    w->wake(r, w->wake_arg);
}

/* Takes the descriptor, which may be the -1 of a failed call. */
static bool add_sense(belay__warden *w, int which, int fd)
{
    if (fd < 0) {
        belay__system_error("cannot watch a process");
        return false;
    }
    belay__sense *s = &w->senses[which];
    *s = (belay__sense){{.fd = fd, .fire = on_sense}, w};
    if (belay__poll_add_edges(w->system, &s->poll)) {
        belay__close(fd);
        *s = (belay__sense){.poll.fd = -1};
        return false;
    }

    return true;
}

static void drop_sense(belay__warden *w, int which)
{
    belay__sense *s = &w->senses[which];
    if (s->poll.fd < 0)
        return;
    belay__poll_remove(w->system, &s->poll);
    belay__close(s->poll.fd);
    s->poll.fd = -1;
}

/* Without a descriptor for the bell, the only way to keep a deadline is to meet it now. */
static void ring_in(belay__warden *w, uint64_t delay_ms)
{
    w->is_ticking = w->senses[BELL].poll.fd >= 0 || add_sense(w, BELL, belay__timerfd_open());
    if (w->is_ticking)
        belay__timerfd_set(w->senses[BELL].poll.fd,
                           belay__later(belay__clock_ns(), belay__ms_to_ns(delay_ms)));
    else
        w->health = BELAY__CHILD_DEAD;
}

int belay__warden_open(belay__warden *w, const belay_props *props)
{
    w->timeout_ms = props->turn_timeout_ms;
    w->memory_limit = props->memory_limit_bytes;
    if (w->memory_limit)
        w->memory_ceiling = belay__later(belay__child_base_bytes(), w->memory_limit);
    w->has_progressed = true;
    w->gauge = -1;
    for (int which = 0; which < BELAY__SENSES; which++)
        w->senses[which].poll.fd = -1;
    add_sense(w, DOORBELL, belay__wakefd_open());
    return w->senses[DOORBELL].poll.fd;
}

bool belay__warden_adopt(belay__warden *w, int lifeline)
{
    return add_sense(w, LIFELINE, lifeline);
}

void belay__warden_close(belay__warden *w)
{
    /* If it only seems dead, the closing of its lifeline kills it. */
    if (w->health != BELAY__CHILD_DEAD || *w->cause.kind)
        belay__process_kill(w->senses[HANDLE].poll.fd);
    for (int which = 0; which < BELAY__SENSES; which++)
        drop_sense(w, which);
    belay__close(w->gauge);
}

/* == Watching over the child == */

static void condemn(belay__warden *w)
{
    /* No other turn may begin, or it would be blamed. */
    atomic_store(&w->port->own->host.halt, UINT64_MAX);
    belay__process_interrupt(w->senses[HANDLE].poll.fd);
    w->health = BELAY__CHILD_INTERRUPTED;
    ring_in(w, LAST_WORDS_MS);
}

static void blame_memory(belay__warden *w, uint64_t size)
{
    belay__failure_set(&w->cause, "memory", "used %llu bytes, past its limit of %zu,",
                       (unsigned long long)(size - (w->memory_ceiling - w->memory_limit)),
                       w->memory_limit);
}

static void check_limits(belay__warden *w)
{
    /* The host may be behind in reading DONEs. A child cannot stall by lying: this only rises. */
    uint64_t begun = belay__load_relaxed(w->port->other->begun), now_ns = belay__clock_ns();
    if (begun > w->begun && begun <= w->latest_call) {
        w->begun = begun;
        w->has_progressed = true;
    }
    if (w->has_progressed)
        w->progress_ns = now_ns;
    w->has_progressed = false;

    size_t size = w->gauge < 0 ? 0 : belay__gauge_read(w->gauge);
    if (size > w->memory_ceiling)
        blame_memory(w, size);
    else if (!w->timeout_ms || now_ns - w->progress_ns < belay__ms_to_ns(w->timeout_ms))
        return;
    else if (w->is_hurried)
        belay__failure_set(&w->cause, "kill", "stopped by force");
    else
        belay__failure_set(&w->cause, "timeout", "ran past its limit of %llu ms",
                           (unsigned long long)w->timeout_ms);
    condemn(w);
}

static void await_word(belay__warden *w)
{
    w->health = BELAY__CHILD_DYING;
    ring_in(w, LAST_WORDS_MS);
}

static void on_tick(belay__warden *w, bool expecting)
{
    w->is_ticking = false;
    if (w->health == BELAY__CHILD_ALIVE && expecting) {
        check_limits(w);
    } else if (w->health == BELAY__CHILD_INTERRUPTED) {
        belay__process_kill(w->senses[HANDLE].poll.fd);
        await_word(w);
    } else if (w->health == BELAY__CHILD_DYING) {
        w->health = BELAY__CHILD_DEAD;
    }
}

static void keep_ticking(belay__warden *w)
{
    /* The time that a fork takes is not the callback's. */
    if (w->is_ticking || w->health != BELAY__CHILD_ALIVE || !(w->evidence.pid || w->is_hurried))
        return;
    uint64_t tick_ms = w->timeout_ms ? w->timeout_ms / TICKS_PER_TIMEOUT + 1 : BELAY_FOREVER;
    if (w->memory_limit && tick_ms > MEMORY_TICK_MS)
        tick_ms = MEMORY_TICK_MS;
    if (tick_ms != BELAY_FOREVER)
        ring_in(w, tick_ms);
}

static void on_birth(belay__warden *w, int pid, belay__packet *packet)
{
    w->evidence.pid = pid;
    if (packet->fd_count)
        add_sense(w, HANDLE, packet->fds[--packet->fd_count]);
    if (w->memory_limit)
        w->gauge = belay__gauge_open(pid);
}

static void read_lifeline(belay__warden *w)
{
    /* The child holds the other end too, so the number of packets is bounded here. */
    for (int packets = 0; packets < 2 && w->health != BELAY__CHILD_DEAD; packets++) {
        belay__tidings tidings;
        belay__packet packet = {.bytes = &tidings, .size = sizeof tidings};
        /* A birth without room for its handle is still a birth. */
        if (belay__channel_receive(w->senses[LIFELINE].poll.fd, &packet) < 0 && errno != EMFILE) {
            if (errno == EPROTO)
                belay__failure_set(&w->cause, "crash.corrupt", "wrote to the runtime's socket");
            if (errno != EAGAIN)
                w->health = BELAY__CHILD_DEAD;
            return;
        }
        if (tidings.what == BELAY__BORN && !w->evidence.pid) {
            on_birth(w, tidings.number, &packet);
        } else {
            w->evidence.tidings = tidings;
            w->health = BELAY__CHILD_DEAD;
        }
        belay__packet_close(&packet);
    }
}

bool belay__warden_has_news(const belay__warden *w)
{
    return w->health == BELAY__CHILD_DEAD ||
           atomic_load(&w->port->other->child.left) == BELAY__LEFT;
}

void belay__warden_examine(belay__warden *w, bool expecting)
{
    unsigned stirred = belay__load_relaxed(w->stirred) ? atomic_exchange(&w->stirred, 0) : 0;
    bool has_left = belay__warden_has_news(w);
    if (stirred & (1U << LIFELINE | 1U << HANDLE) || (has_left && !w->evidence.pid))
        read_lifeline(w);
    if (has_left)
        w->health = BELAY__CHILD_DEAD;
    if (stirred & 1U << BELL)
        on_tick(w, expecting);
    if (stirred & 1U << HANDLE && w->health != BELAY__CHILD_DEAD) {
        /* With its last words there is no need to wait for the fork server's. */
        if (w->port->other->child.fault.is_set)
            w->health = BELAY__CHILD_DEAD;
        else if (w->health != BELAY__CHILD_DYING)
            await_word(w);
    }
    if (expecting)
        keep_ticking(w);
    else
        w->has_progressed = true;
}

void belay__warden_mourn(belay__warden *w, belay__loss *loss)
{
    const belay__half *half = w->port->other;
    w->evidence.fault = half->child.fault;
    uint64_t excess = half->child.excess;
    if (!*w->cause.kind && w->memory_limit && excess > w->memory_ceiling)
        blame_memory(w, excess);
    *loss = (belay__loss){.failure = w->cause, .begun = belay__load_relaxed(half->begun)};
    if (loss->begun == BELAY__BEGUN_UNKNOWN)
        loss->begun--;
    belay__autopsy(&w->evidence, &loss->failure, w->trace, sizeof w->trace);
    loss->detail = *w->trace ? w->trace : NULL;
}

void belay__warden_hurry(belay__warden *w, uint64_t grace_ms)
{
    if (w->health != BELAY__CHILD_ALIVE)
        return;
    w->is_hurried = w->has_progressed = true;
    w->timeout_ms = grace_ms ? grace_ms : 1;
    w->is_ticking = false;
}
