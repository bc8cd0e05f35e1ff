/* Endpoints as the engine sees them. This file and engine.c are all that the library knows of
 * cells, mailboxes, pollers and alarms.
 *
 * An endpoint belongs to one instance, and only the thread that runs that actor touches it. Every
 * other party (a poller, an alarm, a connection that frees a listener's slot) pokes its waker: a
 * message that passes holds and that no handler sees. When the actor takes that from its mailbox,
 * the endpoint is served. An endpoint that has work left when its instance ends, such as output to
 * send or a process to reap, lingers: it is handed to the root actor, and is served there. */
#ifndef BELAY_NET_ENGINE_H
#define BELAY_NET_ENGINE_H

#include "base/error.h"
#include "mailbox/batch.h"
#include "mailbox/deliver.h"
#include "mailbox/source.h"
#include "worker/poll.h"

#include <belay/net.h>

typedef struct belay__endpoint belay__endpoint;
typedef struct belay__net_waker belay__net_waker;

/* Beside the poller's events. */
enum { BELAY__TIME_IS_UP = 1 << 8, BELAY__PROCESS_ENDED = 1 << 9 };

typedef struct belay__endpoint_ops {
    size_t size;
    /* Does whatever can be done now. It may free the endpoint, and may fail the actor. */
    void (*serve)(belay__runner *r, belay__endpoint *endpoint, unsigned events);
    /* Its key has been closed, or its instance is over. False if it must be served further. */
    bool (*close)(belay__runner *r, belay__endpoint *endpoint, bool is_orphan);
    /* Whether a drain must wait for it. May be NULL. */
    bool (*is_busy)(const belay__endpoint *endpoint);
    /* Writes its own address or its peer's, if it has one. */
    void (*name)(const belay__endpoint *endpoint, bool local, char *text, size_t room);
    /* Releases all that it holds, at once. */
    void (*destroy)(belay__runner *r, belay__endpoint *endpoint);
} belay__endpoint_ops;

/* The endpoints of one instance. */
typedef struct belay__endpoints {
    belay__attachment attachment;
    belay__map by_key;
    belay__endpoint *first;
    uint32_t congested;    /* how many have more output than their mark */
    bool serves_client;    /* a listener spawned the actor */
    bool client_congested; /* ... and its client is among the congested */
} belay__endpoints;

/* A descriptor whose edges poke an endpoint. */
typedef struct belay__descriptor {
    belay__poll poll;
    belay__net_waker *waker; /* while it is registered */
    unsigned events;         /* that it is polled for */
    unsigned meaning;        /* further events that each edge reports */
    struct belay__descriptor *next;
} belay__descriptor;

/* The first member of an endpoint's own struct. */
struct belay__endpoint {
    const belay__endpoint_ops *ops;
    belay__endpoints *table; /* NULL on its way to the root */
    belay__endpoint *next, **link;
    belay__map_node node; /* by key, if `has_key` */
    bool has_key;
    bool is_closed; /* its key may be opened again */
    bool is_orphan; /* it lingers */
    belay__net_waker *waker;
    belay__descriptor *descriptors;
    belay__alarm alarm;
    uint64_t due_ns; /* of the alarm */
};

/* -- Public calls -- */

/* Begins a public call: checks the context, and goes from the user's code to the runtime's. Unless
 * it fails, belay__net_leave must follow. Either way belay__net_result comes last. */
belay_err belay__net_enter(belay_ctx *ctx);

static inline void belay__net_leave(belay_ctx *ctx)
{
    belay__ctx_leave(ctx);
}

/* Fails the turn for `err`, which has been explained, and returns it. `kind` is for a refusal by
 * the operating system. */
belay_err belay__net_refuse(belay_ctx *ctx, belay_err err, const char *kind);

static inline belay_err belay__net_result(belay_ctx *ctx, belay_err err, const char *kind)
{
    return belay__likely(!err) ? BELAY_OK : belay__net_refuse(ctx, err, kind);
}

/* Has the effect on `object` committed when the turn ends, or at once in an outside context.
 * Errors: BELAY_ENOMEM, after aborting it. */
static inline belay_err belay__net_stage(belay__runner *r, const belay__effect_ops *ops,
                                         void *object)
{
    belay__prepared effect = {ops, .object = object};
    if (!r->ctx.outside)
        return belay__batch_add(r, &r->batch, &effect);
    ops->commit(r, &effect);
    return BELAY_OK;
}

/* belay_request(), from within a public call. `filter` sees the answer before the handler does. */
belay_err belay__net_request(belay__runner *r, belay_ref to, const belay_msg *request,
                             uint64_t timeout_ms, belay__filter *filter, belay__source **answer);

/* -- Endpoints -- */

/* A zeroed endpoint of the instance in `cell`, with no key yet; NULL when memory has run out. */
void *belay__endpoint_create(belay__runner *r, belay__cell *cell, const belay__endpoint_ops *ops);

/* Gives the endpoint its key, for good or only as the tag of its messages. */
void belay__endpoint_name(belay__runner *r, belay__endpoint *endpoint, uint64_t key, bool findable);

/* Errors: BELAY_EEXIST if the running actor has opened `key`; BELAY_EINVAL. */
belay_err belay__key_check(belay__runner *r, uint64_t key);

/* Gives a new endpoint its key, and has it served once the turn commits, or freed if it does not.
 * It is also freed if this fails. Errors: BELAY_ENOMEM. */
belay_err belay__endpoint_open(belay__runner *r, belay__endpoint *endpoint, uint64_t key);

/* The running actor's endpoints, or NULL. */
static inline belay__endpoints *belay__endpoints_of(const belay__runner *r)
{
    return r->cell->instance ? (belay__endpoints *)r->cell->instance->attachment : NULL;
}

/* The running actor's open endpoint with `key`; else one that is closing; else NULL. */
belay__endpoint *belay__endpoint_find(belay__runner *r, uint64_t key);

void belay__endpoint_free(belay__runner *r, belay__endpoint *endpoint);

/* Has the endpoint served with BELAY__TIME_IS_UP no later than `due_ns`. */
void belay__endpoint_wake_by(belay__runner *r, belay__endpoint *endpoint, uint64_t due_ns);

/* Polls `fd` for the endpoint, which then owns it, even if this fails. Errors: BELAY_ESYSTEM. */
belay_err belay__descriptor_open(belay__runner *r, belay__endpoint *endpoint,
                                 belay__descriptor *descriptor, int fd, unsigned events);

/* Closes it, if it is open. */
void belay__descriptor_close(belay__runner *r, belay__endpoint *endpoint,
                             belay__descriptor *descriptor);

/* The descriptor's number, or -1. */
static inline int belay__descriptor_fd(const belay__descriptor *descriptor)
{
    return descriptor->events ? descriptor->poll.fd : -1;
}

/* -- Wakers -- */

/* Has the waker's endpoint served soon, if it still exists. Any thread. */
void belay__poke(belay__runner *r, belay__net_waker *waker, unsigned events);

/* A listener's connections each hold one of its slots, and so keep its waker. Giving back the slot
 * that was number `limit` pokes it. Any thread. */
belay__net_waker *belay__slot_take(belay__net_waker *waker);
void belay__slot_return(belay__runner *r, belay__net_waker *waker, uint32_t limit);
uint32_t belay__slots_taken(const belay__net_waker *waker);

/* -- The running actor -- */

static inline uint64_t belay__net_now(const belay__runner *r)
{
    return belay__now(r->system);
}

/* Tells the scheduler of a read or write. Its time does not make the turn a heavy one. */
static inline void belay__net_count_system_call(belay__runner *r)
{
    enum { ITEMS = 20 };
    r->items += ITEMS;
    r->has_served_socket = true;
}

static inline bool belay__net_is_transaction(const belay__runner *r)
{
    return r->ctx.transaction;
}

static inline bool belay__net_is_simulated(const belay__runner *r)
{
    return r->system->interceptor;
}

static inline bool belay__owner_is_draining(const belay__runner *r)
{
    return r->cell->flags & BELAY__IS_DRAINING;
}

/* Whether its next turn is sure to come soon, so that output may wait for more. */
static inline bool belay__owner_goes_on(const belay__runner *r)
{
    return !r->ctx.outside && !r->turn.pause_for.id &&
           r->cell->spec->props.placement == BELAY_SHARED;
}

static inline bool belay__owner_has_mail(const belay__runner *r)
{
    return r->cell->mailbox.last;
}

/* Fails it between turns. Only while an endpoint is being served, or a filter asked. */
void belay__owner_fail(belay__runner *r, const belay_failure *failure);

/* Has it finish its work and stop. */
void belay__owner_drain(belay__runner *r);

/* Makes its ordinary mail wait, or ends that. */
void belay__owner_hold(belay__runner *r, bool hold);

/* Put a source at the front or the back of its mailbox, and pass one reference there. */
void belay__owner_take_next(belay__runner *r, belay__source *source);

static inline void belay__owner_take_later(belay__runner *r, belay__source *source)
{
    belay__source_post(r, source);
}

/* Whether the running turn is that of `source`. */
static inline bool belay__owner_handles(const belay__runner *r, const belay__source *source)
{
    return r->envelope == &source->envelope;
}

/* Calls a user's function between turns, where a watchdog can see that it is stuck. */
size_t belay__owner_call(belay__runner *r, belay_frame_size_fn *frame_size, const char *bytes,
                         size_t size);

/* Logs a warning under its path. */
void belay__owner_warn(belay__runner *r, const char *what, const char *why);

/* In the test kit: a random number while it explores, and otherwise 0. */
static inline uint64_t belay__owner_draw(belay__runner *r)
{
    return r->system->interceptor->draw(&r->ctx);
}

/* In the test kit: passes a point where `what` may happen to it, and says whether that does. */
static inline bool belay__owner_is_struck(belay__runner *r, const char *what)
{
    return r->system->interceptor->draws_network_fault(&r->ctx, what);
}

/* -- A listener's children -- */

/* A checked copy of `props`, made fit for an actor that serves one connection. */
belay_err belay__client_spec(belay__runner *r, uint64_t layout, const belay_props *props,
                             belay__spec **spec);

/* Spawning in two steps, so that the child has its connection before it starts. The second tells
 * the running actor; it gives the child up if it fails, as does passing no endpoint. */
belay_err belay__client_prepare(belay__runner *r, belay__spec *spec, const void *args,
                                size_t args_size, belay__cell **child);
belay_err belay__client_launch(belay__runner *r, belay__cell *child, belay__endpoint *connection,
                               uint64_t listener_key);

#endif
