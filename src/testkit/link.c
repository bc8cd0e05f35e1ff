/* Another process or node, simulated. The runtime's own proxy and guest talk over this link, which
 * keeps their records in memory and has no thread.
 *
 * The guest runs at the end of the pump that sent it a call, and the proxy reads the result in its
 * next pump, so other actors may run in between. When the guest waits for the answer to a question,
 * the link pumps the proxy from within that wait. */
#include "testkit/kit.h"

#include "actor/turn.h"
#include "remote/guest.h"
#include "remote/in_flight.h"

#include <stdlib.h>

typedef struct record {
    struct record *next;
    size_t size;
    _Alignas(max_align_t) char bytes[];
} record;

/* The records on their way in one direction. */
typedef struct queue {
    record *first, *last;
    record *taken; /* the latest, which its reader may still be using */
} queue;

typedef struct memory_link {
    belay__link host_end;
    belay__guest_link guest_end;
    queue to_guest, to_host;
    belay__guest guest;
    belay__inner_interceptor interceptor;

    bool is_lost;
    belay__loss loss;
    bool is_guest_running;
    bool is_closed; /* by the proxy, while the guest was running */
} memory_link;

/* == Queues == */

static bool put(queue *q, const belay__wire *wire)
{
    size_t size = belay__wire_size(wire);
    record *added = malloc(sizeof *added + size);
    if (!added)
        return false;
    *added = (record){.size = size};
    belay__wire_write(wire, added->bytes);
    *(q->first ? &q->last->next : &q->first) = added;
    q->last = added;
    return true;
}

static bool take(queue *q, belay__arrival *arrival)
{
    free(q->taken);
    q->taken = q->first;
    if (!q->taken)
        return false;
    q->first = q->taken->next;
    *arrival = (belay__arrival){0};
    return belay__wire_read(q->taken->bytes, q->taken->size, &arrival->wire);
}

static void clear(queue *q)
{
    while (q->first || q->taken)
        take(q, &(belay__arrival){0});
}

/* == The guest's end == */

static memory_link *link_of(belay__guest_link *end)
{
    return belay__container(end, memory_link, guest_end);
}

static void lose(memory_link *link, const belay_failure *failure)
{
    if (!link->is_lost)
        link->loss.failure = *failure;
    link->is_lost = true;
}

static void send_or_lose(memory_link *link, queue *q, const belay__wire *wire)
{
    if (link->is_lost || put(q, wire))
        return;
    belay__finding_no_memory(link->interceptor.kit);
    lose(link, &(belay_failure){.kind = "memory"});
}

/* After a fault that stands for the death of its process, nothing more comes from the guest. */
static belay_err guest_send(belay__guest_link *end, const belay__wire *wire)
{
    memory_link *link = link_of(end);
    if (link->interceptor.actor->is_lost)
        lose(link, &link->guest.ctx.failure);
    send_or_lose(link, &link->to_host, wire);
    return link->is_lost || link->is_closed ? BELAY_ESTOPPED : BELAY_OK;
}

/* Only a guest that has asked a question calls this. */
static bool guest_next(belay__guest_link *end, belay__arrival *arrival)
{
    memory_link *link = link_of(end);
    belay__executor *proxy = link->interceptor.cell->extra->placing.executor;
    while (!link->to_guest.first && link->to_host.first && !link->is_closed)
        proxy->ops->pump(proxy, belay__runner_current(), BELAY__HALT);
    return !link->is_closed && take(&link->to_guest, arrival);
}

static bool guest_begin(belay__guest_link *end, uint64_t turn)
{
    link_of(end)->loss.begun = turn;
    return true;
}

/* == The host's end == */

static belay__sent host_send(belay__link *end, const belay__wire *wire)
{
    memory_link *link = (memory_link *)end;
    send_or_lose(link, &link->to_guest, wire);
    return BELAY__SENT;
}

static belay__link_result host_next(belay__link *end, belay__arrival *arrival, belay__loss *loss)
{
    memory_link *link = (memory_link *)end;
    if (take(&link->to_host, arrival))
        return BELAY__ARRIVED;
    if (!link->is_lost)
        return BELAY__NOTHING_YET;
    *loss = link->loss;
    return BELAY__LOST;
}

/* A real loss would run no cleanup, but here nothing else would give the resources back. */
static void host_close(belay__link *end)
{
    memory_link *link = (memory_link *)end;
    link->is_closed = true;
    if (link->is_guest_running)
        return;
    belay__guest_close(&link->guest);
    clear(&link->to_guest);
    clear(&link->to_host);
    free(link);
}

static bool host_prepare_wait(belay__link *end, bool expecting)
{
    memory_link *link = (memory_link *)end;
    if (!expecting || link->is_guest_running)
        return true;
    link->is_guest_running = true;
    for (belay__arrival arrival;
         !link->is_lost && !link->is_closed && take(&link->to_guest, &arrival);)
        if (belay__guest_step(&link->guest, &arrival))
            lose(link, &(belay_failure){.kind = "crash.corrupt"});
    link->is_guest_running = false;
    if (link->is_closed)
        host_close(end);
    return false;
}

static void host_force_stop(belay__link *end, uint64_t grace_ms)
{
    (void)end, (void)grace_ms; /* each call has ended by the next pump */
}

/* == For the rest of the kit == */

belay__link *belay__memory_link_open(belay_kit *kit, const belay__cell *cell,
                                     const belay_props *props)
{
    static const belay__link_ops host_ops = {host_send, host_next, host_prepare_wait,
                                             host_force_stop, host_close};
    static const belay__guest_link_ops guest_ops = {guest_send, guest_next, guest_begin};
    memory_link *link = calloc(1, sizeof *link);
    if (!link)
        return NULL;
    /* One turn at a time, so that all mail that has not begun is in the mailbox for tests to see.
     */
    link->host_end = (belay__link){.ops = &host_ops, .window_turns = 1, .window_bytes = SIZE_MAX};
    link->guest_end.ops = &guest_ops;
    link->interceptor = belay__inner_interceptor_for(kit, belay__cell_ref(cell), cell);
    belay__guest_open(&link->guest, &link->guest_end, props);
    link->guest.ctx.interceptor = &link->interceptor.interceptor;
    return &link->host_end;
}

static const belay__proxy *proxy_of(const belay__cell *cell)
{
    return cell->extra ? (const belay__proxy *)cell->extra->placing.executor : NULL;
}

belay__instance_view belay__instance_view_of(const belay__cell *cell)
{
    const belay__proxy *proxy = proxy_of(cell);
    if (!proxy)
        return (belay__instance_view){cell->state, cell->spec->state_bytes, cell->instance,
                                      belay__behaviour_of(cell)};
    if (!proxy->link)
        return (belay__instance_view){0};
    belay__guest *guest = &((memory_link *)proxy->link)->guest;
    /* A guest hears of a Resume only with its next call, but a test must see the result now. */
    if (proxy->next_flags & BELAY__WIRE_ROLL_BACK && !proxy->hook)
        belay__instance_roll_back(&guest->ctx, &guest->instance);
    return (belay__instance_view){guest->state, guest->state ? guest->props->state_size : 0,
                                  &guest->instance, guest->instance.receive};
}

const belay__envelope *belay__running_envelope(const belay__cell *cell)
{
    const belay__proxy *proxy = proxy_of(cell);
    return proxy ? belay__envelopes_first(proxy->in_flight) : belay__runner_current()->envelope;
}
