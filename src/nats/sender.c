/* The node's sender thread. It sends the frames that owners do not send themselves, one
 * for each queued channel in turn, checks the channels' deadlines, and frees those that are over.
 *
 * While there is traffic it wakes every millisecond by itself, so that writing a record costs no
 * wake-up.
 */
#include "nats/node.h"

#include "os/thread.h"

#include <inttypes.h>

enum {
    POLL_NS = 1000000,
    TICK_MIN_NS = 2000000,
    SEEK_AGAIN_NS = 200000000,
    RECONNECT_NS = 1000000000,
};

static void wake(belay_nats *node)
{
    node->sender_state = BELAY__SENDER_AWAKE;
    belay__parker_wake(belay__parker_unpark(&node->sender_parker));
}

void belay__sender_queue(belay__channel *channel, bool at_once)
{
    belay_nats *node = channel->node;
    if (!channel->queued) {
        channel->queued = true;
        channel->next_queued = NULL;
        *node->queue_end = channel;
        node->queue_end = &channel->next_queued;
    }
    if (node->sender_state == BELAY__SENDER_ASLEEP ||
        (at_once && node->sender_state == BELAY__SENDER_POLLING))
        wake(node);
}

void belay__sender_schedule(belay_nats *node, uint64_t due_ns)
{
    if (due_ns >= node->tick_ns)
        return;
    node->tick_ns = due_ns;
    if (node->sender_state == BELAY__SENDER_ASLEEP)
        wake(node);
}

/* == Deadlines == */

static void give_up_seeking(belay__channel *channel)
{
    belay_nats *node = channel->node;
    belay__channel_end(channel, false, "no node %s \"%.100s\" within %" PRIu64 " ms%s",
                       channel->name.bytes[0] == BELAY__NAME_OF_OFFER ? "offered" : "exported",
                       channel->name.bytes + 1, node->find_ns / BELAY__NS_PER_MS,
                       belay__broker_is_online(node->broker) ? "" : ", as NATS is out of reach");
}

static uint64_t tick_seeking(belay__channel *channel, uint64_t now_ns)
{
    uint64_t end_ns = belay__later(channel->heard_ns, channel->node->find_ns);
    if (now_ns < channel->seek_ns)
        return channel->seek_ns;
    if (channel->peer) {
        channel->state = BELAY__CHANNEL_OPEN;
        channel->heard_ns = now_ns;
        belay__stream_probe(&channel->stream);
    } else if (now_ns >= end_ns) {
        give_up_seeking(channel);
    } else {
        channel->owes_frame = true;
        channel->seek_ns = end_ns - now_ns < SEEK_AGAIN_NS ? end_ns : now_ns + SEEK_AGAIN_NS;
    }
    belay__sender_queue(channel, true);
    return channel->seek_ns > now_ns ? channel->seek_ns : BELAY__NEVER;
}

static void tick_open(belay__channel *channel, uint64_t now_ns)
{
    /* Ask for an answer: the other node may send heartbeats less often than this one expects, or
     * may have missed the last frame of a closed end. */
    if (now_ns >= channel->heard_ns + 2 * channel->node->rules.heartbeat_ns || channel->lingers)
        belay__stream_probe(&channel->stream);
    if (now_ns >= channel->stream.beat_ns || belay__stream_has_output(&channel->stream))
        belay__sender_queue(channel, true);
}

/* Returns when the channel needs a tick ahead of the regular one. */
static uint64_t tick_channel(belay__channel *channel, uint64_t now_ns)
{
    if (now_ns >= channel->deadline_ns)
        belay__channel_end(channel, true, "it was stopped by force");
    belay__channel_check_timeout(channel, now_ns);
    uint64_t due_ns = channel->deadline_ns;
    switch (channel->state) {
    case BELAY__CHANNEL_SEEKING: {
        uint64_t seek_ns = tick_seeking(channel, now_ns);
        return seek_ns < due_ns ? seek_ns : due_ns;
    }
    case BELAY__CHANNEL_OPEN:
        tick_open(channel, now_ns);
        return due_ns;
    case BELAY__CHANNEL_OFFERED:
    case BELAY__CHANNEL_ENDED:
        break;
    }
    return BELAY__NEVER;
}

static void tick(belay_nats *node, uint64_t now_ns)
{
    uint64_t next_ns =
        now_ns + (belay__channel_first(node) ? node->rules.heartbeat_ns / 2 : RECONNECT_NS);
    for (belay__channel *channel = belay__channel_first(node); channel;
         channel = belay__channel_next(channel)) {
        uint64_t due_ns = tick_channel(channel, now_ns);
        next_ns = due_ns < next_ns ? due_ns : next_ns;
    }
    node->tick_ns = next_ns > now_ns + TICK_MIN_NS ? next_ns : now_ns + TICK_MIN_NS;
}

/* == Sending == */

/* Mail of a lookup that its bridge, having stopped, cannot account for. */
typedef struct undelivered {
    size_t unacknowledged, unread;
    belay__name name;
} undelivered;

static void report(belay_nats *node, const undelivered *left)
{
    if (left->unacknowledged || left->unread)
        belay__node_log(
            node, BELAY_WARN,
            "a lookup of \"%s\" ended with %zu bytes of mail unacknowledged and %zu unread",
            left->name.bytes + 1, left->unacknowledged, left->unread);
}

static void serve_first(belay_nats *node, uint64_t now_ns, undelivered *left)
{
    belay__channel *channel = node->queue;
    if (!(node->queue = channel->next_queued))
        node->queue_end = &node->queue;
    channel->queued = false;

    belay__channel_load(channel, now_ns);
    if (channel->state == BELAY__CHANNEL_OPEN && belay__stream_has_output(&channel->stream))
        belay__sender_queue(channel, true);
    if (channel->state != BELAY__CHANNEL_ENDED || channel->owned)
        return;
    if (channel->lingers && channel->name.bytes[0] == BELAY__NAME_OF_EXPORT)
        *left = (undelivered){channel->stream.out.size, channel->unread, channel->name};
    belay__channel_free(channel);
}

/* Sends one frame at most. Returns when it should be called again, or 0 for at once. */
static uint64_t step(belay_nats *node, bool *active)
{
    belay__broker_lock(node->broker);
    pthread_mutex_lock(&node->lock);
    uint64_t now_ns = belay__clock_ns(), due_ns = 0;
    node->sender_state = BELAY__SENDER_AWAKE;
    if (now_ns >= node->tick_ns)
        tick(node, now_ns);

    undelivered left = {0};
    if (node->queue) {
        serve_first(node, now_ns, &left);
        *active = true;
    } else if (node->closed) {
        due_ns = BELAY__NEVER;
    } else {
        node->sender_state = *active ? BELAY__SENDER_POLLING : BELAY__SENDER_ASLEEP;
        due_ns = *active ? now_ns + POLL_NS : node->tick_ns;
        *active = false;
    }
    pthread_mutex_unlock(&node->lock);
    belay__broker_send_and_unlock(node->broker);
    report(node, &left);
    return due_ns;
}

void *belay__sender_run(void *arg)
{
    belay_nats *node = arg;
    belay__thread_name("belay-nats");
    bool active = false;
    for (uint64_t due_ns; (due_ns = step(node, &active)) != BELAY__NEVER;) {
        if (due_ns && !belay__parker_park(&node->sender_parker, due_ns))
            belay__broker_reconnect(node->broker);
    }
    return NULL;
}
