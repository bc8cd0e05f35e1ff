/* The child's end of a process link. It publishes each record at once, so that whatever it has
 * written is the host's to read even after a SIGKILL. It never learns that the host has let go:
 * the lifeline kills it. */
#include "os/poller.h"
#include "os/process.h"
#include "os/thread.h"
#include "process/port.h"
#include "remote/guest.h"

#include <errno.h>
#include <stdio.h>

typedef struct child {
    belay__guest_link link;
    int doorbell;
    int gauge;
    size_t memory_ceiling;
    uint64_t page_faults;
    unsigned call;  /* the kind of the record that began the latest */
    uint64_t quiet; /* the latest quiet turn, unless a record has told of it */
    belay__port port;
} child;

/* Static: it is zero without being touched, and out of the way of an overrun on the stack. */
static child self;

static void wake_host(child *c)
{
    if (belay__port_must_wake(&c->port))
        belay__wakefd_set(c->doorbell);
}

static bool is_ready(child *c, size_t room)
{
    return room ? belay__port_has_room(&c->port, room) : belay__ring_has_news(&c->port.reader);
}

/* Waits for room for a record of that size, or with 0 for a record. */
static BELAY__NOINLINE void wait_for(child *c, size_t room)
{
    belay__port *port = &c->port;
    /* This also orders the last store to `quiet` before the look at the host. */
    belay__ring_release(&port->reader);
    wake_host(c);
    while (!is_ready(c, room)) {
        if (belay__vigil_keep(&port->vigil))
            continue;
        /* What callbacks have printed should not wait for a full buffer, nor go with a kill. */
        if (!room)
            (void)fflush(NULL);
        uint32_t wakes = atomic_load(&port->other->host.wakes);
        belay__port_yawn(port);
        if (!is_ready(c, room))
            belay__word_wait(&port->other->host.wakes, wakes);
    }
    belay__vigil_end(&port->vigil);
}

/* The host looks only now and then; this blames the very turn that passed the limit. */
static BELAY__NOINLINE void check_memory(child *c)
{
    uint64_t page_faults = belay__process_page_faults();
    if (page_faults == c->page_faults)
        return;
    c->page_faults = page_faults;
    size_t size = belay__gauge_read(c->gauge);
    if (size > c->memory_ceiling) {
        c->port.own->child.excess = size;
        belay__process_end(BELAY__EXIT_NO_MEMORY);
    }
}

static BELAY__NOINLINE belay_err put(child *c, const belay__wire *wire)
{
    belay__sent sent;
    while ((sent = belay__port_put(&c->port, wire, true)) == BELAY__NO_ROOM)
        wait_for(c, belay__wire_size(wire));
    return sent == BELAY__SENT ? BELAY_OK : BELAY_ESYSTEM;
}

static BELAY__NOINLINE belay_err send_record(child *c, const belay__wire *wire)
{
    /* The host may let go as soon as it sees the end of a stop, or a failure. */
    if (wire->head.kind == BELAY__WIRE_DONE && (c->call == BELAY__WIRE_STOP || wire->head.size))
        (void)fflush(NULL);
    if (c->quiet)
        put(c, &(belay__wire){.head = {.kind = BELAY__WIRE_DONE, .turn = c->quiet}});
    c->quiet = 0;
    belay_err err = put(c, wire);
    belay__ring_publish(&c->port.writer);
    wake_host(c);
    return err;
}

static belay_err child_send(belay__guest_link *link, const belay__wire *wire)
{
    child *c = (child *)link;
    if (c->memory_ceiling && wire->head.kind == BELAY__WIRE_DONE)
        check_memory(c);
    if (c->call != BELAY__WIRE_TURN || !belay__wire_is_quiet(&wire->head))
        return send_record(c, wire);
    /* Release: pairs with quiet_turn() in process.c. A host that falls asleep just now may miss it
     * until the next record or wait, but it has no effect for anybody to wait for. */
    c->quiet = wire->head.turn;
    atomic_store_explicit(&c->port.own->quiet, belay__stamp(c->quiet), memory_order_release);
    wake_host(c);
    return BELAY_OK;
}

static bool child_next(belay__guest_link *link, belay__arrival *arrival)
{
    child *c = (child *)link;
    belay__ring_reader *reader = &c->port.reader;
    /* Room is made in steps, so that the host can refill the ring before it is empty. */
    if (reader->at - belay__load_relaxed(*reader->read) > BELAY__RING_BYTES / 8)
        belay__ring_release(reader);
    belay__news news;
    while ((news = belay__port_take(&c->port, arrival)) == BELAY__NO_NEWS)
        wait_for(c, 0);
    if (news == BELAY__LOST) {
        /* The record that it could not take must fail, or it would come again for ever. */
        c->port.own->begun++;
        belay__process_end(errno == EPROTO ? BELAY__EXIT_CORRUPT : BELAY__EXIT_NO_MEMORY);
    }
    if (arrival->wire.head.kind != BELAY__WIRE_ANSWER)
        c->call = arrival->wire.head.kind;
    return true;
}

static bool child_begin(belay__guest_link *link, uint64_t turn)
{
    child *c = (child *)link;
    /* Relaxed, both: a late halt costs one more turn, and `begun` counts only after a death. */
    if (turn <= belay__load_relaxed(c->port.other->host.halt))
        return false;
    belay__store_relaxed(c->port.own->begun, turn);
    return true;
}

/* The host need not wait while the kernel takes a dead child's memory apart. What the successor may
 * want, such as a port or a file's lock, is given up first. */
static void take_leave(void)
{
    if (!belay__process_close_all_but(self.doorbell))
        return;
    /* Sequentially consistent, as belay__ring_publish; pairs with belay__warden_has_news. */
    atomic_store(&self.port.own->child.left, BELAY__LEFT);
    wake_host(&self);
    belay__thread_yield(); /* the host may be waiting for this very core */
}

void belay__child_run(const belay__errand *errand)
{
    static const belay__guest_link_ops ops = {child_send, child_next, child_begin};
    static const belay__allocator allocator;
    child *c = &self;

    belay__brief brief;
    memcpy(&brief, errand->bytes, sizeof brief);
    char *memory = belay__memory_map(errand->fds[BELAY__FD_MEMORY], BELAY__SHARED_BYTES);
    if (!memory || belay__memory_protect(memory, BELAY__HALF_BYTES) < 0)
        belay__process_end(BELAY__EXIT_NO_MEMORY);
    belay__close(errand->fds[BELAY__FD_MEMORY]);

    c->link.ops = &ops;
    c->doorbell = errand->fds[BELAY__FD_DOORBELL];
    c->memory_ceiling = brief.memory_ceiling;
    c->gauge = brief.memory_ceiling ? belay__gauge_open(0) : -1;
    c->port.channel = errand->fds[BELAY__FD_CHANNEL];
    belay__channel_narrow(c->port.channel); /* each packet may pin a large buffer */
    c->port.allocator = &allocator;
    c->port.vigil.is_allowed = brief.spins;
    belay__port_attach(&c->port, memory, false);
    belay__faults_catch(&c->port.own->child.fault, brief.legacy, take_leave);

    belay_err err =
        belay__guest_run(&c->link, &(belay_props){.start = brief.start,
                                                  .receive = brief.receive,
                                                  .stop = brief.stop,
                                                  .state_size = brief.state_size,
                                                  .transactional = brief.transactional});
    belay__process_end(err == BELAY_ENOMEM ? BELAY__EXIT_NO_MEMORY : BELAY__EXIT_CORRUPT);
}
