/* The receiver: hands each frame that arrives to its channel, answers those who seek a name, and
 * counts what it refuses. It never waits for an owner, so nats.c has no reason to drop a frame. */
#include "nats/node.h"

#include "os/thread.h"

#include <inttypes.h>
#include <stdio.h>

/* How long the first offer to run an actor waits for better ones. */
enum { GATHER_NS = 40000000 };

/* What a frame leaves to be done after the node's lock is dropped. */
typedef struct follow_up {
    belay__channel_waker waker;
    belay__channel *accepted;
    belay__frame answer; /* if it has a kind */
    uint64_t answer_to;
} follow_up;

static void reset(follow_up *then, uint64_t node, uint64_t their_epoch, uint64_t our_epoch)
{
    static const char why[] = "it has given this instance up";
    then->answer_to = node;
    then->answer = (belay__frame){.kind = BELAY__FRAME_RESET,
                                  .from_epoch = our_epoch,
                                  .to_epoch = their_epoch,
                                  .payload = why,
                                  .size = sizeof why - 1};
}

static void reset_sender(follow_up *then, const belay__frame *frame)
{
    reset(then, frame->node, frame->from_epoch, frame->to_epoch);
}

static belay__frame_check take_seek(belay_nats *node, const belay__frame *frame, uint64_t now_ns,
                                    follow_up *then)
{
    belay__name name = {.size = frame->size};
    if (frame->size >= sizeof name.bytes)
        return BELAY__FRAME_OVERSIZED;
    memcpy(name.bytes, frame->payload, frame->size);
    const belay__service *service = belay__names_find(node, &name);
    if (!service || node->closing || node->counters.guests + node->offered >= node->max_guests)
        return BELAY__FRAME_OK;

    belay__channel *channel = belay__channel_create(node, BELAY__CHANNEL_OFFERED, &name, now_ns);
    if (!channel)
        return BELAY__FRAME_OK; /* the seeker will ask again */
    channel->service = *service;
    if (!belay__channel_join(channel, frame)) {
        belay__channel_end(channel, false, "out of memory");
        return BELAY__FRAME_OK;
    }
    belay__stream_next(&channel->stream, now_ns, 0, &then->answer);
    then->answer.kind = BELAY__FRAME_OFFER;
    then->answer.from_epoch = channel->by_epoch.key;
    then->answer.to_epoch = frame->from_epoch;
    then->answer.offset = node->counters.guests;
    then->answer_to = frame->node;
    return BELAY__FRAME_OK;
}

/* The node that has the fewest of our actors is best, which spreads a pool; then the least busy. */
static bool is_better(const belay__channel *channel, const belay__frame *offer)
{
    size_t here = channel->peer->channels - 1;
    size_t there = belay__peer_channels(channel->node, offer->node);
    return there != here ? there < here : offer->offset < channel->peer_load;
}

static void take_offer(belay__channel *channel, const belay__frame *frame, uint64_t now_ns,
                       follow_up *then)
{
    bool is_first = !channel->peer, is_export = channel->name.bytes[0] == BELAY__NAME_OF_EXPORT;
    uint64_t old_node = is_first ? 0 : channel->peer->by_id.key, old_epoch = channel->peer_epoch;
    if ((!is_first && (is_export || !is_better(channel, frame))) ||
        !belay__channel_join(channel, frame)) {
        reset_sender(then, frame);
        return;
    }
    channel->peer_load = frame->offset;
    if (is_first) {
        channel->owes_frame = false;
        channel->seek_ns = now_ns + (is_export ? 0 : GATHER_NS);
        belay__sender_schedule(channel->node, channel->seek_ns);
    } else {
        reset(then, old_node, old_epoch, frame->to_epoch);
    }
}

static belay__frame_check take_data(belay__channel *channel, const belay__frame *frame,
                                    uint64_t now_ns, follow_up *then)
{
    belay_nats *node = channel->node;
    belay__stream *stream = &channel->stream;
    belay__frame_check check = belay__stream_receive(stream, frame, now_ns);
    if (check)
        return check;
    channel->heard_ns = now_ns;
    node->counters.gaps += (frame->flags & BELAY__FRAME_GAP) != 0;
    if (frame->urgent > belay__load_relaxed(channel->urgent_in))
        belay__store_relaxed(channel->urgent_in, frame->urgent);

    if (channel->state == BELAY__CHANNEL_OFFERED) {
        channel->state = BELAY__CHANNEL_OPEN;
        channel->owned = true;
        node->offered--;
        node->counters.guests++;
        then->accepted = channel;
    }
    if (channel->lingers) {
        /* Nobody reads any more, and the other end must not wait for credit before it does. */
        channel->unread += stream->in.size;
        belay__buffer_drop(&stream->in, stream->in.size);
        if (!stream->out.size)
            belay__channel_end(channel, true, "it has finished");
    }
    /* What the owner has written since its last flush is in the queue already, and can wait. */
    if (belay__stream_has_output(stream) && (!channel->queued || stream->flags))
        belay__sender_queue(channel, true);
    if ((channel->wants_input && stream->in.size) ||
        (channel->wants_room && belay__stream_has_room(stream)))
        then->waker = belay__channel_begin_wake(channel);
    return BELAY__FRAME_OK;
}

static bool is_from_peer(const belay__channel *channel, const belay__frame *frame)
{
    return channel->peer && channel->peer->by_id.key == frame->node &&
           channel->peer_epoch == frame->from_epoch;
}

static belay__frame_check take(belay_nats *node, const belay__frame *frame, follow_up *then)
{
    uint64_t now_ns = belay__clock_ns();
    if (frame->kind == BELAY__FRAME_SEEK)
        return take_seek(node, frame, now_ns, then);

    belay__map_node *found = belay__map_find(&node->channels, frame->to_epoch);
    belay__channel *channel = found ? belay__container(found, belay__channel, by_epoch) : NULL;
    /* After this process has been frozen, what waited in its socket is no sign of life. */
    if (channel)
        belay__channel_check_timeout(channel, now_ns);
    bool is_current =
        channel && channel->state != BELAY__CHANNEL_ENDED && is_from_peer(channel, frame);
    bool is_seeking = channel && channel->state == BELAY__CHANNEL_SEEKING;

    if (frame->kind == BELAY__FRAME_RESET) {
        if (is_current)
            belay__channel_end(channel, false, "node %016" PRIx64 " says: %.*s", frame->node,
                               (int)frame->size, frame->payload);
    } else if (frame->kind == BELAY__FRAME_OFFER) {
        if (is_seeking && !is_current)
            take_offer(channel, frame, now_ns, then);
        else if (!is_current)
            reset_sender(then, frame);
    } else if (is_current && !is_seeking) {
        return take_data(channel, frame, now_ns, then);
    } else {
        node->counters.stale++;
        /* An end that is about to send its own RESET will give the true reason in that. */
        if (!channel || !channel->owes_frame)
            reset_sender(then, frame);
    }
    return BELAY__FRAME_OK;
}

/* Returns how many of the kind there have been. */
static uint64_t count_refusal(belay_nats_counters *counters, belay__frame_check check,
                              const char **why)
{
    switch (check) {
    case BELAY__FRAME_OK:
        break;
    case BELAY__FRAME_MALFORMED:
        *why = "is malformed";
        return ++counters->malformed;
    case BELAY__FRAME_OVERSIZED:
        *why = "is too large";
        return ++counters->oversized;
    case BELAY__FRAME_WRONG_VERSION:
        *why = "is from another version of Belay's protocol";
        return ++counters->wrong_version;
    }
    return 0;
}

static void accept_channel(belay__channel *channel)
{
    belay_nats *node = channel->node;
    if (channel->service.accept(channel) == BELAY_OK)
        return;
    belay__name name = channel->name;
    char why[sizeof channel->why];
    snprintf(why, sizeof why, "%s", belay_last_error());
    belay__channel_close(channel, why);
    belay__node_log(node, BELAY_WARN, "cannot serve \"%s\": %s", name.bytes + 1, why);
}

void belay__receiver_receive(void *arg, const char *bytes, size_t size)
{
    belay_nats *node = arg;
    belay__frame frame;
    follow_up then = {0};
    belay__frame_check check = belay__frame_read(bytes, size, &frame);
    if (!check && frame.kind == BELAY__FRAME_PACKET) {
        belay__carrier_receive(node, &frame);
        return;
    }

    pthread_mutex_lock(&node->lock);
    node->counters.frames_received++;
    if (!check && !node->closed)
        check = take(node, &frame, &then);
    const char *why = NULL;
    uint64_t refused = count_refusal(&node->counters, check, &why);
    node->counters.frames_sent += then.answer.kind != 0;
    pthread_mutex_unlock(&node->lock);

    belay__node_wake(node, then.waker);
    if (then.answer.kind) {
        belay__broker_lock(node->broker);
        belay__broker_load(node->broker, then.answer_to, &then.answer);
        belay__broker_send_and_unlock(node->broker);
    }
    if (then.accepted)
        accept_channel(then.accepted);
    /* Logged at each power of two, as a misconfigured node keeps on sending. */
    if (refused && !(refused & (refused - 1)))
        belay__node_log(node, BELAY_WARN,
                        "refused a frame of %zu bytes that %s (%" PRIu64 " so far)", size, why,
                        refused);
}

void belay__receiver_reconnected(void *arg)
{
    belay_nats *node = arg;
    pthread_mutex_lock(&node->lock);
    node->counters.reconnects++;
    for (belay__channel *channel = belay__channel_first(node); channel;
         channel = belay__channel_next(channel)) {
        if (channel->state == BELAY__CHANNEL_OPEN) {
            belay__stream_probe(&channel->stream);
            belay__sender_queue(channel, true);
        }
    }
    pthread_mutex_unlock(&node->lock);
    belay__node_log(node, BELAY_INFO, "connected to NATS again");
}
