/* The host's end of a process link: it moves records, and watches over the child.
 *
 * Nothing that the child can write is needed to learn of its death or to bring that about. Limits
 * are checked at the ticks of a bell, in real time, and only while a call is unfinished. */
#include "isolate/process.h"

#include "core/error.h"
#include "isolate/autopsy.h"
#include "isolate/placer.h"
#include "isolate/port.h"
#include "os/poller.h"
#include "os/process.h"
#include "os/thread.h"

#include <errno.h>

enum {
    WINDOW_TURNS = 2048,
    WINDOW_BYTES = BELAY__RING_BYTES / 2,
    MEMORY_TICK_MS = 5,
    TICKS_PER_TIMEOUT = 16,
    LAST_WORDS_MS = 100, /* for a backtrace, and for the fork server's word of a death */
};

typedef enum health {
    ALIVE,
    INTERRUPTED, /* condemned, and asked for a backtrace */
    DYING,       /* killed, or ended with no word of how */
    DEAD,
} health;

enum { DOORBELL, LIFELINE, HANDLE, BELL, SENSES };

typedef struct process process;

typedef struct sense {
    belay__poll poll;
    process *process;
} sense;

struct process {
    belay__link link;
    belay_system *system;
    belay__process_wake_fn *wake;
    uint64_t wake_arg;
    sense senses[SENSES];
    _Atomic unsigned stirred; /* a bit for each sense that has fired; the poller's to set */
    char *memory;

    health health;
    belay__evidence evidence;
    belay_failure cause; /* if the host chose the end */

    uint64_t timeout_ms;
    size_t memory_limit, memory_ceiling;
    int gauge;
    bool is_hurried;
    bool is_ticking;
    bool has_progressed; /* since the latest tick */
    uint64_t progress_ns;
    uint64_t begun, done, latest_call;

    uint64_t published, released; /* positions in the rings */
    uint64_t taken;               /* changes with each arrival */
    size_t wanted_room;
    char trace[1000];
    belay__port port; /* last, as most of it need not be zeroed */
};

/* == Senses == */

static void on_sense(belay__runner *r, belay__poll *poll, unsigned events)
{
    (void)events;
    sense *s = (sense *)poll;
    process *p = s->process;
    atomic_fetch_or(&p->stirred, 1U << (s - p->senses));
    p->wake(r, p->wake_arg);
}

/* Takes the descriptor, which may be the -1 of a failed call. */
static bool add_sense(process *p, int which, int fd)
{
    if (fd < 0) {
        belay__system_error("cannot watch a process");
        return false;
    }
    sense *s = &p->senses[which];
    *s = (sense){{.fd = fd, .fire = on_sense}, p};
    if (p->system->ops->poll_add(p->system, &s->poll, NULL)) {
        belay__close(fd);
        *s = (sense){.poll.fd = -1};
        return false;
    }
    p->system->ops->poll_arm(p->system, &s->poll, BELAY_READABLE | BELAY__EDGES);
    return true;
}

static void drop_sense(process *p, int which)
{
    sense *s = &p->senses[which];
    if (s->poll.fd < 0)
        return;
    p->system->ops->poll_remove(p->system, &s->poll);
    belay__close(s->poll.fd);
    s->poll.fd = -1;
}

/* Without a descriptor for the bell, the only way to keep a deadline is to meet it now. */
static void ring_in(process *p, uint64_t delay_ms)
{
    p->is_ticking = p->senses[BELL].poll.fd >= 0 || add_sense(p, BELL, belay__bell_open());
    if (p->is_ticking)
        belay__bell_set(p->senses[BELL].poll.fd,
                        belay__later(belay__clock_ns(), belay__ms_to_ns(delay_ms)));
    else
        p->health = DEAD;
}

/* == Watching over the child == */

static void condemn(process *p)
{
    /* No other turn may begin, or it would be blamed. */
    atomic_store(&p->port.own->host.halt, UINT64_MAX);
    belay__process_interrupt(p->senses[HANDLE].poll.fd);
    p->health = INTERRUPTED;
    ring_in(p, LAST_WORDS_MS);
}

static void blame_memory(process *p, uint64_t size)
{
    belay__failure_set(&p->cause, "memory", "used %llu bytes, past its limit of %zu,",
                       (unsigned long long)(size - (p->memory_ceiling - p->memory_limit)),
                       p->memory_limit);
}

static void check_limits(process *p)
{
    /* The host may be behind in reading DONEs. A child cannot stall by lying: this only rises. */
    uint64_t begun = belay__peek(p->port.other->begun), now_ns = belay__clock_ns();
    if (begun > p->begun && begun <= p->latest_call) {
        p->begun = begun;
        p->has_progressed = true;
    }
    if (p->has_progressed)
        p->progress_ns = now_ns;
    p->has_progressed = false;

    size_t size = p->gauge < 0 ? 0 : belay__gauge_read(p->gauge);
    if (size > p->memory_ceiling)
        blame_memory(p, size);
    else if (!p->timeout_ms || now_ns - p->progress_ns < belay__ms_to_ns(p->timeout_ms))
        return;
    else if (p->is_hurried)
        belay__failure_set(&p->cause, "kill", "stopped by force");
    else
        belay__failure_set(&p->cause, "timeout", "ran past its limit of %llu ms",
                           (unsigned long long)p->timeout_ms);
    condemn(p);
}

static void await_word(process *p)
{
    p->health = DYING;
    ring_in(p, LAST_WORDS_MS);
}

static void on_tick(process *p, bool expecting)
{
    p->is_ticking = false;
    if (p->health == ALIVE && expecting) {
        check_limits(p);
    } else if (p->health == INTERRUPTED) {
        belay__process_kill(p->senses[HANDLE].poll.fd);
        await_word(p);
    } else if (p->health == DYING) {
        p->health = DEAD;
    }
}

static void keep_ticking(process *p)
{
    /* The time that a fork takes is not the callback's. */
    if (p->is_ticking || p->health != ALIVE || !(p->evidence.pid || p->is_hurried))
        return;
    uint64_t tick_ms = p->timeout_ms ? p->timeout_ms / TICKS_PER_TIMEOUT + 1 : BELAY_FOREVER;
    if (p->memory_limit && tick_ms > MEMORY_TICK_MS)
        tick_ms = MEMORY_TICK_MS;
    if (tick_ms != BELAY_FOREVER)
        ring_in(p, tick_ms);
}

static void on_birth(process *p, int pid, belay__packet *packet)
{
    p->evidence.pid = pid;
    if (packet->fd_count)
        add_sense(p, HANDLE, packet->fds[--packet->fd_count]);
    if (p->memory_limit)
        p->gauge = belay__gauge_open(pid);
}

static void read_lifeline(process *p)
{
    /* The child holds the other end too, so the number of packets is bounded here. */
    for (int packets = 0; packets < 2 && p->health != DEAD; packets++) {
        belay__tidings tidings;
        belay__packet packet = {.bytes = &tidings, .size = sizeof tidings};
        /* A birth without room for its handle is still a birth. */
        if (belay__channel_receive(p->senses[LIFELINE].poll.fd, &packet) < 0 && errno != EMFILE) {
            if (errno == EPROTO)
                belay__failure_set(&p->cause, "crash.corrupt", "wrote to the runtime's socket");
            if (errno != EAGAIN)
                p->health = DEAD;
            return;
        }
        if (tidings.what == BELAY__BORN && !p->evidence.pid) {
            on_birth(p, tidings.number, &packet);
        } else {
            p->evidence.tidings = tidings;
            p->health = DEAD;
        }
        belay__packet_close(&packet);
    }
}

static void examine(process *p, bool expecting)
{
    unsigned stirred = belay__peek(p->stirred) ? atomic_exchange(&p->stirred, 0) : 0;
    if (stirred & (1U << LIFELINE | 1U << HANDLE))
        read_lifeline(p);
    if (stirred & 1U << BELL)
        on_tick(p, expecting);
    if (stirred & 1U << HANDLE && p->health != DEAD) {
        /* With its last words there is no need to wait for the fork server's. */
        if (p->port.other->child.fault.is_set)
            p->health = DEAD;
        else if (p->health != DYING)
            await_word(p);
    }
    if (expecting)
        keep_ticking(p);
    else
        p->has_progressed = true;
}

static belay__news mourn(process *p, belay__loss *loss)
{
    const belay__half *half = p->port.other;
    p->evidence.fault = half->child.fault;
    uint64_t excess = half->child.excess;
    if (!*p->cause.kind && p->memory_limit && excess > p->memory_ceiling)
        blame_memory(p, excess);
    *loss = (belay__loss){.failure = p->cause, .begun = belay__peek(half->begun)};
    if (loss->begun == BELAY__BEGUN_UNKNOWN)
        loss->begun--;
    belay__autopsy(&p->evidence, &loss->failure, p->trace, sizeof p->trace);
    loss->detail = *p->trace ? p->trace : NULL;
    return BELAY__LOST;
}

/* == The link == */

static belay__sent process_send(belay__link *link, const belay__wire *wire)
{
    process *p = (process *)link;
    if (wire->head.kind == BELAY__WIRE_HALT && p->health == ALIVE)
        belay__poke(p->port.own->host.halt, wire->head.turn);
    if (wire->head.turn)
        p->latest_call = wire->head.turn;
    belay__sent sent = belay__port_put(&p->port, wire, false);
    p->wanted_room = sent == BELAY__NO_ROOM ? belay__wire_size(wire) : 0;
    return sent;
}

/* The latest quiet turn if that is news, else 0. */
static uint64_t quiet_turn(const process *p)
{
    uint64_t turn = belay__unstamp(atomic_load(&p->port.other->quiet));
    return turn > p->done && turn <= p->latest_call ? turn : 0;
}

static belay__news take(process *p, belay__arrival *arrival)
{
    belay__news news = belay__port_take(&p->port, arrival);
    uint64_t turn = news == BELAY__NO_NEWS ? quiet_turn(p) : 0;
    /* The turn's effects may have come in between. */
    if (!turn || (news = belay__port_take(&p->port, arrival)) != BELAY__NO_NEWS)
        return news;
    arrival->wire = (belay__wire){.head = {.kind = BELAY__WIRE_DONE, .turn = turn}};
    return BELAY__ARRIVED;
}

static belay__news process_next(belay__link *link, belay__arrival *arrival, belay__loss *loss)
{
    process *p = (process *)link;
    const belay__wire_head *head = &arrival->wire.head;
    belay__news news = take(p, arrival);
    if (news == BELAY__ARRIVED && belay__wire_is_quiet(head) && head->turn == p->done)
        news = take(p, arrival);
    if (news == BELAY__ARRIVED && head->kind == BELAY__WIRE_DONE) {
        p->done = head->turn;
        p->has_progressed = true;
    }
    if (news != BELAY__LOST)
        return news == BELAY__NO_NEWS && p->health == DEAD ? mourn(p, loss) : news;
    if (errno == EPROTO)
        belay__failure_set(&p->cause, "crash.corrupt", "wrote over the memory that it shares");
    else
        belay__failure_set(&p->cause, "memory", "sent more than the host can take (%s)",
                           strerror(errno));
    return mourn(p, loss);
}

/* Lets the child see what has been put and taken. Returns whether there was anything. */
static bool flush(process *p)
{
    belay__port *port = &p->port;
    bool has_put = p->published != port->writer.at,
         has_taken = p->taken != port->reader.at + p->done;
    if (has_put)
        belay__ring_publish(&port->writer);
    /* The child lacks room only if the ring is nearly full. */
    bool makes_room = port->reader.at - p->released > BELAY__RING_BYTES / 8;
    if (makes_room) {
        belay__ring_release(&port->reader);
        p->released = port->reader.at;
    }
    p->published = port->writer.at;
    if ((has_put || makes_room) && belay__port_must_wake(port)) {
        atomic_fetch_add(&port->own->host.wakes, 1);
        belay__word_wake(&port->own->host.wakes);
    }
    p->taken = port->reader.at + p->done;
    return has_put || has_taken;
}

static bool has_news(process *p)
{
    return p->health == DEAD || belay__ring_has_news(&p->port.reader) || quiet_turn(p) ||
           (p->wanted_room && belay__port_has_room(&p->port, p->wanted_room));
}

static bool process_rest(belay__link *link, bool expecting)
{
    process *p = (process *)link;
    if (flush(p))
        belay__vigil_end(&p->port.vigil);
    examine(p, expecting);
    if (!expecting)
        return p->health != DEAD;
    /* A child that is not born yet will take longer than a spin. */
    if (has_news(p) || (p->port.reader.at && belay__vigil_keep(&p->port.vigil)))
        return false;
    belay__port_yawn(&p->port);
    return !has_news(p);
}

static void process_hurry(belay__link *link, uint64_t grace_ms)
{
    process *p = (process *)link;
    if (p->health != ALIVE)
        return;
    p->is_hurried = p->has_progressed = true;
    p->timeout_ms = grace_ms ? grace_ms : 1;
    p->is_ticking = false;
}

static void process_close(belay__link *link)
{
    process *p = (process *)link;
    if (p->health != DEAD || *p->cause.kind)
        belay__process_kill(p->senses[HANDLE].poll.fd);
    for (int which = 0; which < SENSES; which++)
        drop_sense(p, which);
    belay__close(p->gauge);
    belay__close(p->port.channel);
    belay__shared_release(p->port.keeper);
    belay__memory_unmap(p->memory, BELAY__SHARED_BYTES);
    belay__free(belay__allocator_of(p->system), p);
}

static bool order_child(process *p, const belay_props *props)
{
    belay__brief brief = {.start = props->start,
                          .receive = props->receive,
                          .stop = props->stop,
                          .state_size = props->state_size,
                          .memory_ceiling = p->memory_ceiling,
                          .transactional = props->transactional,
                          .core_dumps = props->core_dumps,
                          .spins = p->port.vigil.is_allowed};
    belay__errand errand = {.fds[BELAY__FD_DOORBELL] = p->senses[DOORBELL].poll.fd};
    memcpy(errand.bytes, &brief, sizeof brief);

    int ends[2] = {-1, -1}, lifeline = -1, memory = belay__memory_open(BELAY__SHARED_BYTES);
    p->memory = memory < 0 ? NULL : belay__memory_map(memory, BELAY__SHARED_BYTES);
    if (p->memory && belay__channel_open(ends) == 0) {
        belay__port_attach(&p->port, p->memory, true);
        p->port.channel = ends[0];
        errand.fds[BELAY__FD_MEMORY] = memory;
        errand.fds[BELAY__FD_CHANNEL] = ends[1];
        lifeline = belay__forker_order(&errand);
    }
    if (lifeline < 0)
        belay__system_error(errno == EPIPE ? "both fork servers are gone"
                                           : "cannot order a process");
    belay__close(memory);
    belay__close(ends[1]);
    return lifeline >= 0 && add_sense(p, LIFELINE, lifeline);
}

belay__link *belay__process_open(belay_system *system, const belay_props *props,
                                 belay__process_wake_fn *wake, uint64_t arg)
{
    static const belay__link_ops ops = {process_send, process_next, process_rest, process_hurry,
                                        process_close};
    process *p = belay__malloc(belay__allocator_of(system), sizeof *p);
    if (!p) {
        (void)belay__no_memory();
        return NULL;
    }
    memset(p, 0, offsetof(process, port.reader.copy));
    p->link = (belay__link){&ops, WINDOW_TURNS, WINDOW_BYTES};
    p->system = system;
    p->wake = wake;
    p->wake_arg = arg;
    p->timeout_ms = props->turn_timeout_ms;
    p->memory_limit = props->memory_limit_bytes;
    if (p->memory_limit)
        p->memory_ceiling = belay__later(belay__child_base_bytes(), p->memory_limit);
    p->has_progressed = true;
    p->gauge = p->port.channel = -1;
    p->port.allocator = belay__allocator_of(system);
    p->port.vigil.is_allowed = !system->config.seed;
    for (int which = 0; which < SENSES; which++)
        p->senses[which].poll.fd = -1;

    if (add_sense(p, DOORBELL, belay__flag_open()) && order_child(p, props))
        return &p->link;
    process_close(&p->link);
    return NULL;
}
