/* The host's end of a process link: it moves records, and leaves the child's limits and exit to
 * child_monitor.c. */
#include "process/process.h"

#include "base/error.h"
#include "os/poller.h"
#include "process/child_monitor.h"

#include <errno.h>

enum { WINDOW_TURNS = 2048, WINDOW_BYTES = BELAY__RING_BYTES / 2 };

typedef struct process {
    belay__link link;
    belay__child_monitor monitor;
    char *memory;
    uint64_t done;                /* the latest call that the proxy was told of */
    uint64_t published, released; /* positions in the rings */
    uint64_t taken;               /* changes with each arrival */
    size_t wanted_room;
    belay__endpoint endpoint; /* last, as most of it need not be zeroed */
} process;

static bool is_dead(const process *p)
{
    return p->monitor.state == BELAY__CHILD_DEAD;
}

static belay__link_result report_exit(process *p, belay__loss *loss)
{
    belay__child_monitor_describe_exit(&p->monitor, loss);
    return BELAY__LOST;
}

static belay__sent process_send(belay__link *link, const belay__wire *wire)
{
    process *p = (process *)link;
    if (wire->head.kind == BELAY__WIRE_HALT && p->monitor.state == BELAY__CHILD_ALIVE)
        belay__store_relaxed(p->endpoint.own->host.halt, wire->head.turn);
    if (wire->head.turn)
        p->monitor.latest_call = wire->head.turn;
    belay__sent sent = belay__endpoint_put(&p->endpoint, wire, false);
    p->wanted_room = sent == BELAY__NO_ROOM ? belay__wire_size(wire) : 0;
    return sent;
}

/* The turn that the child has last stored in `plain_done`, or 0 if the proxy knows of it. */
static uint64_t plain_done_turn(const process *p)
{
    uint64_t turn = belay__unscramble(atomic_load(&p->endpoint.other->plain_done));
    return turn > p->done && turn <= p->monitor.latest_call ? turn : 0;
}

static belay__link_result take(process *p, belay__arrival *arrival)
{
    belay__link_result result = belay__endpoint_take(&p->endpoint, arrival);
    uint64_t turn = result == BELAY__NOTHING_YET ? plain_done_turn(p) : 0;
    /* The ring is read again because the turn's effects may have arrived since the first look. */
    if (!turn || (result = belay__endpoint_take(&p->endpoint, arrival)) != BELAY__NOTHING_YET)
        return result;
    arrival->wire = (belay__wire){.head = {.kind = BELAY__WIRE_DONE, .turn = turn}};
    return BELAY__ARRIVED;
}

static belay__link_result process_next(belay__link *link, belay__arrival *arrival,
                                       belay__loss *loss)
{
    process *p = (process *)link;
    const belay__wire_head *head = &arrival->wire.head;
    belay__link_result result = take(p, arrival);
    if (result == BELAY__ARRIVED && belay__wire_is_plain_done(head) && head->turn == p->done)
        result = take(p, arrival);
    if (result == BELAY__ARRIVED && head->kind == BELAY__WIRE_DONE) {
        p->done = head->turn;
        p->monitor.has_progressed = true;
    }
    if (result != BELAY__LOST)
        return result == BELAY__NOTHING_YET && is_dead(p) ? report_exit(p, loss) : result;
    if (errno == EPROTO) {
        belay__failure_set(&p->monitor.cause, "crash.corrupt",
                           "wrote over the memory that it shares");
        return report_exit(p, loss);
    }
    belay__failure_set(&p->monitor.cause, "memory",
                       "outcome unknown: sent more than the host can take (%s)", strerror(errno));
    report_exit(p, loss);
    loss->begun = BELAY__BEGUN_UNKNOWN;
    return BELAY__LOST;
}

/* Lets the child see what has been put and taken. Returns whether there was anything. */
static bool flush(process *p)
{
    belay__endpoint *endpoint = &p->endpoint;
    bool has_put = p->published != endpoint->writer.at,
         has_taken = p->taken != endpoint->reader.at + p->done;
    if (has_put)
        belay__ring_publish(&endpoint->writer);
    /* The child lacks room only if the ring is nearly full. */
    bool makes_room = endpoint->reader.at - p->released > BELAY__RING_BYTES / 8;
    if (makes_room) {
        belay__ring_release(&endpoint->reader);
        p->released = endpoint->reader.at;
    }
    p->published = endpoint->writer.at;
    if ((has_put || makes_room) && belay__endpoint_must_wake(endpoint)) {
        atomic_fetch_add(&endpoint->own->host.wakes, 1);
        belay__word_wake(&endpoint->own->host.wakes);
    }
    p->taken = endpoint->reader.at + p->done;
    return has_put || has_taken;
}

static bool can_progress(process *p)
{
    return belay__child_monitor_has_exited(&p->monitor) ||
           belay__ring_has_input(&p->endpoint.reader) || plain_done_turn(p) ||
           (p->wanted_room && belay__endpoint_has_room(&p->endpoint, p->wanted_room));
}

static bool process_prepare_wait(belay__link *link, bool expecting)
{
    process *p = (process *)link;
    if (flush(p))
        belay__spinner_end(&p->endpoint.spinner);
    belay__child_monitor_update(&p->monitor, expecting);
    if (!expecting)
        return !is_dead(p);
    /* A child that has sent nothing yet is still starting, which takes longer than a spin. */
    if (can_progress(p) || (p->endpoint.reader.at && belay__endpoint_spin(&p->endpoint)))
        return false;
    belay__endpoint_announce_sleep(&p->endpoint);
    return !can_progress(p);
}

static void process_force_stop(belay__link *link, uint64_t grace_ms)
{
    belay__child_monitor_force_stop(&((process *)link)->monitor, grace_ms);
}

static void process_close(belay__link *link)
{
    process *p = (process *)link;
    belay__child_monitor_close(&p->monitor);
    belay__close(p->endpoint.socket);
    belay__shared_release(p->endpoint.backing);
    belay__memory_unmap(p->memory, BELAY__SHARED_BYTES);
    belay__free(p->endpoint.allocator, p);
}

static bool request_child(process *p, const belay_props *props)
{
    belay__child_config config = {
        .start = props->start,
        .receive = props->receive,
        .stop = props->stop,
        .state_size = props->state_size,
        .memory_ceiling = p->monitor.memory_ceiling,
        .transactional = props->transactional,
        .crash_options = {.backtrace = p->monitor.system->config.log_level <= BELAY_ERROR,
                          .core = props->core_dumps},
        .spins = p->endpoint.may_spin};
    belay__spawn_request request = {0};
    memcpy(request.bytes, &config, sizeof config);

    int ends[2], memory = belay__memory_open(BELAY__SHARED_BYTES);
    p->memory = memory < 0 ? NULL : belay__memory_map(memory, BELAY__SHARED_BYTES);
    if (!p->memory || belay__packet_socketpair(ends) < 0) {
        belay__system_error("cannot ask for a process");
        belay__close(memory);
        return false;
    }
    belay__endpoint_attach(&p->endpoint, p->memory, true);
    p->endpoint.socket = ends[0];
    request.fds[BELAY__FD_MEMORY] = memory;
    request.fds[BELAY__FD_SOCKET] = ends[1];
    return belay__child_monitor_spawn(&p->monitor, &request);
}

belay__link *belay__process_open(belay_system *system, const belay_props *props,
                                 belay__process_wake_fn *wake, uint64_t arg)
{
    static const belay__link_ops ops = {process_send, process_next, process_prepare_wait,
                                        process_force_stop, process_close};
    process *p = belay__malloc(belay__allocator_of(system), sizeof *p);
    if (!p) {
        (void)belay__no_memory();
        return NULL;
    }
    memset(p, 0, offsetof(process, endpoint.reader.copy));
    p->link = (belay__link){&ops, WINDOW_TURNS, WINDOW_BYTES};
    p->monitor.system = system;
    p->monitor.endpoint = &p->endpoint;
    p->monitor.wake = wake;
    p->monitor.wake_arg = arg;
    p->endpoint.socket = -1;
    p->endpoint.allocator = belay__allocator_of(system);
    p->endpoint.may_spin = !system->config.seed;

    if (belay__child_monitor_open(&p->monitor, props) && request_child(p, props))
        return &p->link;
    process_close(&p->link);
    return NULL;
}
