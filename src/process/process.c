/* The host's end of a process link: it moves records, and leaves the child's health to a warden. */
#include "process/process.h"

#include "base/error.h"
#include "os/poller.h"
#include "process/warden.h"

#include <errno.h>

enum { WINDOW_TURNS = 2048, WINDOW_BYTES = BELAY__RING_BYTES / 2 };

typedef struct process {
    belay__link link;
    belay__warden warden;
    char *memory;
    uint64_t done;                /* the latest call that the proxy was told of */
    uint64_t published, released; /* positions in the rings */
    uint64_t taken;               /* changes with each arrival */
    size_t wanted_room;
    belay__port port; /* last, as most of it need not be zeroed */
} process;

static bool is_dead(const process *p)
{
    return p->warden.health == BELAY__CHILD_DEAD;
}

static belay__news mourn(process *p, belay__loss *loss)
{
    belay__warden_mourn(&p->warden, loss);
    return BELAY__LOST;
}

static belay__sent process_send(belay__link *link, const belay__wire *wire)
{
    process *p = (process *)link;
    if (wire->head.kind == BELAY__WIRE_HALT && p->warden.health == BELAY__CHILD_ALIVE)
        belay__store_relaxed(p->port.own->host.halt, wire->head.turn);
    if (wire->head.turn)
        p->warden.latest_call = wire->head.turn;
    belay__sent sent = belay__port_put(&p->port, wire, false);
    p->wanted_room = sent == BELAY__NO_ROOM ? belay__wire_size(wire) : 0;
    return sent;
}

/* The latest quiet turn if that is news, else 0. */
static uint64_t quiet_turn(const process *p)
{
    uint64_t turn = belay__unstamp(atomic_load(&p->port.other->quiet));
    return turn > p->done && turn <= p->warden.latest_call ? turn : 0;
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
        p->warden.has_progressed = true;
    }
    if (news != BELAY__LOST)
        return news == BELAY__NO_NEWS && is_dead(p) ? mourn(p, loss) : news;
    if (errno == EPROTO) {
        belay__failure_set(&p->warden.cause, "crash.corrupt",
                           "wrote over the memory that it shares");
        return mourn(p, loss);
    }
    belay__failure_set(&p->warden.cause, "memory",
                       "outcome unknown: sent more than the host can take (%s)", strerror(errno));
    mourn(p, loss);
    loss->begun = BELAY__BEGUN_UNKNOWN;
    return BELAY__LOST;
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
    return belay__warden_has_news(&p->warden) || belay__ring_has_news(&p->port.reader) ||
           quiet_turn(p) || (p->wanted_room && belay__port_has_room(&p->port, p->wanted_room));
}

static bool process_rest(belay__link *link, bool expecting)
{
    process *p = (process *)link;
    if (flush(p))
        belay__vigil_end(&p->port.vigil);
    belay__warden_examine(&p->warden, expecting);
    if (!expecting)
        return !is_dead(p);
    /* A child that is not born yet will take longer than a spin. */
    if (has_news(p) || (p->port.reader.at && belay__vigil_keep(&p->port.vigil)))
        return false;
    belay__port_yawn(&p->port);
    return !has_news(p);
}

static void process_hurry(belay__link *link, uint64_t grace_ms)
{
    belay__warden_hurry(&((process *)link)->warden, grace_ms);
}

static void process_close(belay__link *link)
{
    process *p = (process *)link;
    belay__warden_close(&p->warden);
    belay__close(p->port.channel);
    belay__shared_release(p->port.keeper);
    belay__memory_unmap(p->memory, BELAY__SHARED_BYTES);
    belay__free(p->port.allocator, p);
}

static bool order_child(process *p, const belay_props *props, int doorbell)
{
    belay__brief brief = {.start = props->start,
                          .receive = props->receive,
                          .stop = props->stop,
                          .state_size = props->state_size,
                          .memory_ceiling = p->warden.memory_ceiling,
                          .transactional = props->transactional,
                          .legacy = {.backtrace = p->warden.system->config.log_level <= BELAY_ERROR,
                                     .core = props->core_dumps},
                          .spins = p->port.vigil.is_allowed};
    belay__errand errand = {.fds[BELAY__FD_DOORBELL] = doorbell};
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
    return lifeline >= 0 && belay__warden_adopt(&p->warden, lifeline);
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
    p->warden.system = system;
    p->warden.port = &p->port;
    p->warden.wake = wake;
    p->warden.wake_arg = arg;
    p->port.channel = -1;
    p->port.allocator = belay__allocator_of(system);
    p->port.vigil.is_allowed = !system->config.seed;

    int doorbell = belay__warden_open(&p->warden, props);
    if (doorbell >= 0 && order_child(p, props, doorbell))
        return &p->link;
    process_close(&p->link);
    return NULL;
}
