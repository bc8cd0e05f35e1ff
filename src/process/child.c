/* The child's end of a process link. It publishes each record at once, so that whatever it has
 * written is the host's to read even after a SIGKILL. It never learns that the host has let go:
 * the lifeline kills it. */
#include "os/poller.h"
#include "os/process.h"
#include "os/thread.h"
#include "process/endpoint.h"
#include "remote/guest.h"

#include <errno.h>
#include <stdio.h>

typedef struct child {
    belay__guest_link link;
    int wakefd;
    int rss_fd;
    size_t memory_ceiling;
    uint64_t page_faults;
    unsigned call;       /* the kind of record that began the latest call */
    uint64_t plain_done; /* the latest turn whose plain DONE is not in the ring; or 0 */
    belay__endpoint endpoint;
} child;

/* Static: it is zero without being touched, and out of the way of an overrun on the stack. */
static child self;

static void wake_host(child *c)
{
    if (belay__endpoint_must_wake(&c->endpoint))
        belay__wakefd_set(c->wakefd);
}

static bool is_ready(child *c, size_t room)
{
    return room ? belay__endpoint_has_room(&c->endpoint, room)
                : belay__ring_has_input(&c->endpoint.reader);
}

/* Waits for room for a record of that size, or with 0 for a record. */
static BELAY__NOINLINE void wait_for(child *c, size_t room)
{
    belay__endpoint *endpoint = &c->endpoint;
    /* This also orders the last store to `plain_done` before the look at the host. */
    belay__ring_release(&endpoint->reader);
    wake_host(c);
    while (!is_ready(c, room)) {
        if (belay__endpoint_spin(endpoint))
            continue;
        /* What callbacks have printed should not wait for a full buffer, nor go with a kill. */
        if (!room)
            (void)fflush(NULL);
        uint32_t wakes = atomic_load(&endpoint->other->host.wakes);
        belay__endpoint_announce_sleep(endpoint);
        if (!is_ready(c, room))
            belay__word_wait(&endpoint->other->host.wakes, wakes);
    }
    belay__spinner_end(&endpoint->spinner);
}

/* The host checks the limit only every few milliseconds. Checking after each callback as well
 * makes the turn that passed it the one that fails. */
static BELAY__NOINLINE void check_memory(child *c)
{
    uint64_t page_faults = belay__process_page_faults();
    if (page_faults && page_faults == c->page_faults)
        return;
    c->page_faults = page_faults;
    size_t size = belay__rss_read(c->rss_fd);
    if (size > c->memory_ceiling) {
        c->endpoint.own->child.excess = size;
        belay__process_end(BELAY__EXIT_NO_MEMORY);
    }
}

static BELAY__NOINLINE belay_err put(child *c, const belay__wire *wire)
{
    belay__sent sent;
    while ((sent = belay__endpoint_put(&c->endpoint, wire, true)) == BELAY__NO_ROOM)
        wait_for(c, belay__wire_size(wire));
    return sent == BELAY__SENT ? BELAY_OK : BELAY_ESYSTEM;
}

static BELAY__NOINLINE belay_err send_record(child *c, const belay__wire *wire)
{
    /* The host may kill the child as soon as it sees a failure or the end of a stop hook. */
    if (wire->head.kind == BELAY__WIRE_DONE && (c->call == BELAY__WIRE_STOP || wire->head.size))
        (void)fflush(NULL);
    if (c->plain_done)
        put(c, &(belay__wire){.head = {.kind = BELAY__WIRE_DONE, .turn = c->plain_done}});
    c->plain_done = 0;
    belay_err err = put(c, wire);
    belay__ring_publish(&c->endpoint.writer);
    wake_host(c);
    return err;
}

static belay_err child_send(belay__guest_link *link, const belay__wire *wire)
{
    child *c = (child *)link;
    if (c->memory_ceiling && wire->head.kind == BELAY__WIRE_DONE)
        check_memory(c);
    if (c->call != BELAY__WIRE_TURN || !belay__wire_is_plain_done(&wire->head))
        return send_record(c, wire);
    /* Release: pairs with plain_done_turn() in process.c. A host that falls asleep just now may
     * miss it until the next record or wait, but it has no effect for anybody to wait for. */
    c->plain_done = wire->head.turn;
    atomic_store_explicit(&c->endpoint.own->plain_done, belay__scramble(c->plain_done),
                          memory_order_release);
    wake_host(c);
    return BELAY_OK;
}

static bool child_next(belay__guest_link *link, belay__arrival *arrival)
{
    child *c = (child *)link;
    belay__ring_reader *reader = &c->endpoint.reader;
    /* Room is made in steps, so that the host can refill the ring before it is empty. */
    if (reader->at - belay__load_relaxed(*reader->read) > BELAY__RING_BYTES / 8)
        belay__ring_release(reader);
    belay__link_result result;
    while ((result = belay__endpoint_take(&c->endpoint, arrival)) == BELAY__NOTHING_YET)
        wait_for(c, 0);
    if (result == BELAY__LOST) {
        /* The record that it could not take must fail, or it would come again for ever. */
        c->endpoint.own->begun++;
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
    if (turn <= belay__load_relaxed(c->endpoint.other->host.halt))
        return false;
    belay__store_relaxed(c->endpoint.own->begun, turn);
    return true;
}

/* The host need not wait while the kernel takes a dead child's memory apart. What the successor may
 * want, such as a port or a file's lock, is given up first. */
static void announce_exit(void)
{
    if (!belay__process_close_all_but(self.wakefd))
        return;
    /* Sequentially consistent, as belay__ring_publish; pairs with belay__child_monitor_has_exited.
     */
    atomic_store(&self.endpoint.own->child.exiting, BELAY__EXITING);
    wake_host(&self);
    belay__thread_yield(); /* the host may be waiting for this very core */
}

void belay__child_run(const belay__spawn_request *request)
{
    static const belay__guest_link_ops ops = {child_send, child_next, child_begin};
    static const belay__allocator allocator;
    child *c = &self;

    belay__child_config config;
    memcpy(&config, request->bytes, sizeof config);
    char *memory = belay__memory_map(request->fds[BELAY__FD_MEMORY], BELAY__SHARED_BYTES);
    if (!memory || belay__memory_protect(memory, BELAY__HALF_BYTES) < 0)
        belay__process_end(BELAY__EXIT_NO_MEMORY);
    belay__close(request->fds[BELAY__FD_MEMORY]);

    c->link.ops = &ops;
    c->wakefd = request->fds[BELAY__FD_WAKE];
    c->memory_ceiling = config.memory_ceiling;
    c->rss_fd = config.memory_ceiling ? belay__rss_open(0) : -1;
    c->endpoint.socket = request->fds[BELAY__FD_SOCKET];
    belay__packet_limit_queue(c->endpoint.socket); /* each packet may pin a large buffer */
    c->endpoint.allocator = &allocator;
    c->endpoint.may_spin = config.spins;
    belay__endpoint_attach(&c->endpoint, memory, false);
    belay__faults_catch(&c->endpoint.own->child.fault, config.crash_options, announce_exit);

    belay_err err =
        belay__guest_run(&c->link, &(belay_props){.start = config.start,
                                                  .receive = config.receive,
                                                  .stop = config.stop,
                                                  .state_size = config.state_size,
                                                  .transactional = config.transactional});
    belay__process_end(err == BELAY_ENOMEM ? BELAY__EXIT_NO_MEMORY : BELAY__EXIT_CORRUPT);
}
