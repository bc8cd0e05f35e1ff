/* The node: a system's channels and names, and the two parts that move frames for them. The
 * receiver (receiver.c) runs on the threads of nats.c; the sender thread (sender.c) has its own.
 *
 * Lock order: the broker's send lock, `lock`, `wake_lock`. `ctx_lock` is taken with none of them
 * held. No callback of the user's but the allocator runs under `lock`. */
#ifndef BELAY_NATS_NODE_H
#define BELAY_NATS_NODE_H

#include "nats/broker.h"
#include "nats/channel.h"
#include "os/thread.h"
#include "remote/carrier.h"
#include "supervise/executor.h"

/* Another node, for as long as a channel leads there. */
struct belay__peer {
    belay__map_node by_id;
    size_t channels;
};

typedef enum belay__sender_state {
    BELAY__SENDER_ASLEEP,
    BELAY__SENDER_POLLING, /* it looks at its queue within a millisecond */
    BELAY__SENDER_AWAKE,
} belay__sender_state;

struct belay_nats {
    /* Fixed. */
    belay__carrier carrier; /* first, which is how the store finds it */
    belay__executor_factory factory;
    belay_system *system;
    belay__allocator allocator;
    belay__broker *broker;
    belay__stream_rules rules;
    uint64_t lost_ns, find_ns;
    uint32_t max_guests;
    pthread_t sender;
    belay__parker sender_parker;
    belay__parker closer_parker; /* opens when a channel or a guest's thread is gone */

    pthread_mutex_t lock;
    size_t refcount; /* the system, and each guest's thread that it has abandoned */
    bool closing;    /* it takes no more guests */
    bool closed;     /* the sender thread is to end */
    uint64_t next_epoch;
    belay__map channels, peers, names;
    belay__list all_channels;
    belay__channel *queue, **queue_end;
    belay__sender_state sender_state;
    uint64_t tick_ns;
    uint32_t offered; /* ends that may still become guests */
    uint32_t names_to_prune_at;
    belay__list threads; /* of the guests */
    belay__last_thread ended_thread;
    belay_nats_counters counters;

    pthread_mutex_t wake_lock;
    belay__runner runner; /* to wake actors with */

    pthread_mutex_t ctx_lock;
    belay_ctx *ctx; /* to log and spawn with */

    pthread_mutex_t listener_lock;
    belay__packet_fn *listener;
    void *listener_user;
};

/* == For all of the node's threads (node_use.c) == */

void belay__node_log(belay_nats *node, belay_level level, const char *format, ...) BELAY_PRINTF(3);

/* Waits until a channel or a guest's thread has gone, or returns false at the deadline. The caller
 * holds `lock`, which is dropped meanwhile. */
bool belay__node_await(belay_nats *node, uint64_t deadline_ns);

/* Drops `lock` and one reference. The last one frees the node. */
void belay__node_release(belay_nats *node);

/* == The carrier (carrier.c) == */

void belay__carrier_init(belay_nats *node, uint64_t address);
void belay__carrier_receive(belay_nats *node, const belay__frame *frame);

/* == Names (names.c) == */

/* Copies the service and its props. Errors: BELAY_EEXIST; BELAY_ENOMEM. */
belay_err belay__names_add(belay_nats *node, const belay__name *name,
                           const belay__service *service);

/* Under `lock`; NULL if the node does not have the name. */
const belay__service *belay__names_find(belay_nats *node, const belay__name *name);

void belay__names_free(belay_nats *node);

bool belay__actor_lives(const belay_system *system, belay_ref actor);

/* == Channels, under `lock` (channel.c) == */

/* For a walk over the node's `all_channels`. Both return NULL at the end. */
static inline belay__channel *belay__channel_first(const belay_nats *node)
{
    return belay__list_item(node->all_channels.first, belay__channel, in_node);
}

static inline belay__channel *belay__channel_next(const belay__channel *channel)
{
    return belay__list_item(channel->in_node.next, belay__channel, in_node);
}

/* A new end without an owner. NULL when memory has run out. */
belay__channel *belay__channel_create(belay_nats *node, belay__channel_state state,
                                      const belay__name *name, uint64_t now_ns);
void belay__channel_free(belay__channel *channel);

/* How many channels lead to that node. */
size_t belay__peer_channels(belay_nats *node, uint64_t id);

/* Points the channel at the end that sent `frame`. False when memory has run out. */
bool belay__channel_join(belay__channel *channel, const belay__frame *frame);

/* Ends the channel and wakes its owner. With `tell`, the other end is sent a RESET. A second call
 * does nothing. */
void belay__channel_end(belay__channel *channel, bool tell, const char *format, ...)
    BELAY_PRINTF(3);

/* Ends the channel if the other end has been silent for too long. */
void belay__channel_check_timeout(belay__channel *channel, uint64_t now_ns);

/* Loads the channel's next frame, if one is due. The caller has the send lock. */
void belay__channel_load(belay__channel *channel, uint64_t now_ns);

/* Waking a channel's owner has two steps, so that the slow one can wait until `lock` is dropped.
 * The first returns what is left to do, and the second does that, with or without the lock. */
belay__channel_waker belay__channel_begin_wake(belay__channel *channel);
void belay__node_wake(belay_nats *node, belay__channel_waker waker);

/* == The sender thread (sender.c) == */

void *belay__sender_run(void *node);

/* Under `lock`. Has the sender thread see to the channel: at once, or within a millisecond. */
void belay__sender_queue(belay__channel *channel, bool at_once);

/* Under `lock`. Has the sender thread check the deadlines of all channels by `due_ns`. */
void belay__sender_schedule(belay_nats *node, uint64_t due_ns);

/* == The broker's hooks (receiver.c) == */

void belay__receiver_receive(void *node, const char *bytes, size_t size);
void belay__receiver_reconnected(void *node);

/* == The two sides of a placement (placement.c, guests.c, relay.c) == */

static inline bool belay__limits_process(const belay_props *props)
{
    return props->turn_timeout_ms || props->memory_limit_bytes || props->core_dumps;
}

belay_err belay__remote_check(belay__executor_factory *factory, belay_system *system,
                              const belay_props *props);
belay__executor *belay__remote_open(belay__executor_factory *factory, belay__runner *r);

/* Serves the channel, whose waker is `parker`, from a process of its own until one of them ends. */
belay_err belay__relay_run(belay__channel *channel, belay__parker *parker);

/* Under `lock`, once all channels have ended: joins the guests' threads, and abandons those that
 * are still in a callback at the deadline. */
void belay__guests_join(belay_nats *node, uint64_t deadline_ns);

#endif
