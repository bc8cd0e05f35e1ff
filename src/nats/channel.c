/* See channel.h, and node.h for the calls that are made under the node's lock. */
#include "nats/node.h"

#include "base/error.h"
#include "mailbox/deliver.h"
#include "os/poller.h"
#include "os/thread.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    /* With no more than this unacknowledged, the socket has room, and an owner sends for itself. */
    DIRECT_BYTES = 32 << 10,
    /* This much is worth a frame without waiting for more. */
    BATCH_BYTES = 64 << 10,
};

/* == Under the node's lock == */

belay__channel *belay__channel_create(belay_nats *node, belay__channel_state state,
                                      const belay__name *name, uint64_t now_ns)
{
    belay__channel *channel = belay__zalloc(&node->allocator, sizeof *channel);
    if (!channel)
        return NULL;
    channel->node = node;
    channel->name = *name;
    channel->state = state;
    channel->stream.rules = &node->rules;
    channel->heard_ns = now_ns;
    channel->deadline_ns = BELAY__NEVER;
    channel->by_epoch.key = ++node->next_epoch;
    belay__map_add(&node->channels, &node->allocator, &channel->by_epoch);
    belay__list_add(&node->all_channels, &channel->in_node);
    node->offered += state == BELAY__CHANNEL_OFFERED;
    belay__sender_schedule(node, now_ns + node->rules.heartbeat_ns);
    return channel;
}

static void leave_peer(belay__channel *channel)
{
    belay__peer *peer = channel->peer;
    if (peer && --peer->channels == 0) {
        belay__map_remove(&channel->node->peers, &peer->by_id);
        belay__free(&channel->node->allocator, peer);
    }
}

void belay__channel_free(belay__channel *channel)
{
    belay_nats *node = channel->node;
    leave_peer(channel);
    belay__map_remove(&node->channels, &channel->by_epoch);
    belay__list_remove(&channel->in_node);
    belay__stream_free(&channel->stream);
    belay__buffer_free(&channel->reading, &node->allocator);
    belay__free(&node->allocator, channel);
    belay__parker_wake(belay__parker_unpark(&node->closer_parker));
}

static belay__peer *find_peer(belay_nats *node, uint64_t id)
{
    return (belay__peer *)belay__map_find(&node->peers, id);
}

size_t belay__peer_channels(belay_nats *node, uint64_t id)
{
    const belay__peer *peer = find_peer(node, id);
    return peer ? peer->channels : 0;
}

bool belay__channel_join(belay__channel *channel, const belay__frame *frame)
{
    belay_nats *node = channel->node;
    belay__peer *peer = find_peer(node, frame->node);
    if (!peer) {
        if (!(peer = belay__zalloc(&node->allocator, sizeof *peer)))
            return false;
        peer->by_id.key = frame->node;
        belay__map_add(&node->peers, &node->allocator, &peer->by_id);
    }
    peer->channels++;
    leave_peer(channel);
    channel->peer = peer;
    channel->peer_epoch = frame->from_epoch;
    channel->stream.limit = frame->limit;
    return true;
}

belay__channel_waker belay__channel_begin_wake(belay__channel *channel)
{
    const belay__channel_waker *waker = &channel->waker;
    channel->wants_input = channel->wants_room = false;
    if (waker->wakefd)
        belay__wakefd_set(*waker->wakefd);
    return (belay__channel_waker){.parker =
                                      waker->parker ? belay__parker_unpark(waker->parker) : NULL,
                                  .actor = waker->actor};
}

void belay__node_wake(belay_nats *node, belay__channel_waker waker)
{
    belay__parker_wake(waker.parker);
    if (waker.actor.id) {
        pthread_mutex_lock(&node->wake_lock);
        belay__actor_wake(&node->runner, waker.actor);
        pthread_mutex_unlock(&node->wake_lock);
    }
}

void belay__channel_end(belay__channel *channel, bool tell, const char *format, ...)
{
    if (channel->state == BELAY__CHANNEL_ENDED)
        return;
    va_list values;
    va_start(values, format);
    vsnprintf(channel->why, sizeof channel->why, format, values);
    va_end(values);

    channel->node->offered -= channel->state == BELAY__CHANNEL_OFFERED;
    channel->state = BELAY__CHANNEL_ENDED;
    belay__store_relaxed(channel->over, true);
    channel->owes_frame = tell && channel->peer;
    belay__sender_queue(channel, true);
    belay__node_wake(channel->node, belay__channel_begin_wake(channel));
}

void belay__channel_check_timeout(belay__channel *channel, uint64_t now_ns)
{
    belay_nats *node = channel->node;
    bool listens =
        channel->state == BELAY__CHANNEL_OPEN || channel->state == BELAY__CHANNEL_OFFERED;
    if (!listens || now_ns < belay__later(channel->heard_ns, node->lost_ns))
        return;
    node->counters.lost += channel->state == BELAY__CHANNEL_OPEN;
    belay__channel_end(channel, true, "node %016" PRIx64 " was silent for %" PRIu64 " ms%s",
                       channel->peer->by_id.key, node->lost_ns / BELAY__NS_PER_MS,
                       belay__broker_is_online(node->broker) ? "" : ", as NATS is out of reach");
}

static bool next_frame(belay__channel *channel, uint64_t now_ns, belay__frame *frame)
{
    if (channel->state == BELAY__CHANNEL_OPEN) {
        size_t max = belay__broker_payload_max(channel->node->broker);
        return belay__stream_next(&channel->stream, now_ns, max, frame);
    }
    if (!channel->owes_frame)
        return false;
    channel->owes_frame = false;
    if (channel->state == BELAY__CHANNEL_SEEKING)
        *frame = (belay__frame){
            .kind = BELAY__FRAME_SEEK, .payload = channel->name.bytes, .size = channel->name.size};
    else
        *frame = (belay__frame){
            .kind = BELAY__FRAME_RESET, .payload = channel->why, .size = strlen(channel->why)};
    return true;
}

void belay__channel_load(belay__channel *channel, uint64_t now_ns)
{
    belay__frame frame;
    if (!next_frame(channel, now_ns, &frame))
        return;
    bool to_all = frame.kind == BELAY__FRAME_SEEK;
    frame.from_epoch = channel->by_epoch.key;
    frame.to_epoch = to_all ? 0 : channel->peer_epoch;
    frame.urgent = channel->urgent_out;
    belay__broker_load(channel->node->broker, to_all ? BELAY__ALL_NODES : channel->peer->by_id.key,
                       &frame);
    channel->node->counters.frames_sent++;
}

static bool has_output(const belay__channel *channel)
{
    return channel->state == BELAY__CHANNEL_OPEN && belay__stream_has_output(&channel->stream);
}

/* Drops the lock. Sending from here spares a request the time that it takes to wake the sender
 * thread. */
static void flush_and_unlock(belay__channel *channel)
{
    belay_nats *node = channel->node;
    const belay__stream *stream = &channel->stream;
    bool direct = has_output(channel) && stream->out.size <= DIRECT_BYTES &&
                  belay__broker_try_lock(node->broker);
    if (direct)
        belay__channel_load(channel, belay__clock_ns());
    if (has_output(channel))
        belay__sender_queue(channel, true);
    pthread_mutex_unlock(&node->lock);
    if (direct)
        belay__broker_send_and_unlock(node->broker);
}

/* == The owner's calls == */

belay_err belay__name_make(belay__name *name, char space, const char *field, const char *text)
{
    size_t size = text ? strnlen(text, BELAY__NAME_MAX + 1) : 0;
    if (!size || size > BELAY__NAME_MAX)
        return belay__error(BELAY_EINVAL, "%s: must have 1 to %d bytes", field, BELAY__NAME_MAX);
    name->size = 1 + size;
    name->bytes[0] = space;
    memcpy(name->bytes + 1, text, size + 1);
    return BELAY_OK;
}

belay__channel *belay__channel_dial(belay_nats *node, const belay__name *name)
{
    pthread_mutex_lock(&node->lock);
    uint64_t now_ns = belay__clock_ns();
    belay__channel *channel = belay__channel_create(node, BELAY__CHANNEL_SEEKING, name, now_ns);
    if (channel) {
        channel->owned = channel->may_be_full = true;
        belay__sender_schedule(node, now_ns);
    }
    pthread_mutex_unlock(&node->lock);
    return channel;
}

void belay__channel_listen(belay__channel *channel, belay__channel_waker waker)
{
    pthread_mutex_lock(&channel->node->lock);
    channel->waker = waker;
    pthread_mutex_unlock(&channel->node->lock);
}

static belay_err append(belay__channel *channel, const belay__wire *wire)
{
    belay_nats *node = channel->node;
    belay__stream *stream = &channel->stream;
    if (channel->state == BELAY__CHANNEL_ENDED)
        return belay__error(BELAY_ESTOPPED, "the other node is lost");
    if (!belay__records_add(&stream->out, &node->allocator, &channel->expected_out, wire))
        return belay__no_memory();
    channel->may_be_full |= !belay__stream_has_room(stream);
    if (stream->sent < stream->limit)
        belay__sender_queue(channel, belay__stream_end(stream) - stream->sent >= BATCH_BYTES);
    return BELAY_OK;
}

belay_err belay__channel_write(belay__channel *channel, const belay__wire *wire)
{
    if (!belay__records_fit(wire))
        return belay__error(BELAY_EINVAL, "a message of more than 1 GiB, with its buffer, cannot "
                                          "go to another node");
    pthread_mutex_lock(&channel->node->lock);
    belay_err err = append(channel, wire);
    pthread_mutex_unlock(&channel->node->lock);
    return err;
}

belay_err belay__channel_report(belay__channel *channel, const belay__wire *wire)
{
    if (!belay__wire_is_plain_done(&wire->head))
        return belay__channel_write(channel, wire);
    pthread_mutex_lock(&channel->node->lock);
    if (channel->report_end == belay__stream_end(&channel->stream))
        belay__stream_retract(&channel->stream, sizeof(uint64_t) + belay__wire_size(wire));
    belay_err err = append(channel, wire);
    channel->report_end = err ? 0 : belay__stream_end(&channel->stream);
    pthread_mutex_unlock(&channel->node->lock);
    return err;
}

bool belay__channel_has_room(belay__channel *channel)
{
    if (!channel->may_be_full)
        return true;
    pthread_mutex_lock(&channel->node->lock);
    channel->wants_room = channel->may_be_full =
        channel->state == BELAY__CHANNEL_SEEKING ||
        (channel->state == BELAY__CHANNEL_OPEN && !belay__stream_has_room(&channel->stream));
    pthread_mutex_unlock(&channel->node->lock);
    return !channel->may_be_full;
}

void belay__channel_set_urgent(belay__channel *channel, uint64_t number)
{
    pthread_mutex_lock(&channel->node->lock);
    if (number > channel->urgent_out) {
        channel->urgent_out = number;
        belay__stream_probe(&channel->stream);
    }
    pthread_mutex_unlock(&channel->node->lock);
}

/* Takes over what has arrived, which renews the sender's credit. Returns whether the channel
 * has ended. */
static bool pull(belay__channel *channel)
{
    belay_nats *node = channel->node;
    belay__buffer_trim(&channel->reading, &node->allocator);
    pthread_mutex_lock(&node->lock);
    if (!belay__buffer_move(&channel->reading, &channel->stream.in, &node->allocator)) {
        belay__channel_end(channel, true, "out of memory for a message");
        belay__buffer_free(&channel->stream.in, &node->allocator);
    }
    if (belay__stream_owes_credit(&channel->stream))
        belay__sender_queue(channel, true);
    bool ended = channel->state == BELAY__CHANNEL_ENDED;
    pthread_mutex_unlock(&node->lock);
    return ended;
}

belay__reading belay__channel_read(belay__channel *channel, belay__wire *wire)
{
    bool ended = !belay__records_ready(&channel->reading) && pull(channel);
    belay__reading reading = belay__records_take(&channel->reading, &channel->expected_in, wire);
    if (reading == BELAY__READ_END)
        belay__channel_refuse(channel);
    return ended && reading == BELAY__READ_NOTHING ? BELAY__READ_END : reading;
}

void belay__channel_flush(belay__channel *channel)
{
    pthread_mutex_lock(&channel->node->lock);
    flush_and_unlock(channel);
}

bool belay__channel_prepare_wait(belay__channel *channel)
{
    pthread_mutex_lock(&channel->node->lock);
    bool idle = channel->state != BELAY__CHANNEL_ENDED && !channel->stream.in.size &&
                !belay__records_ready(&channel->reading);
    channel->wants_input = idle;
    flush_and_unlock(channel);
    return idle;
}

void belay__channel_set_deadline(belay__channel *channel, uint64_t deadline_ns)
{
    pthread_mutex_lock(&channel->node->lock);
    channel->deadline_ns = deadline_ns;
    belay__sender_schedule(channel->node, deadline_ns);
    pthread_mutex_unlock(&channel->node->lock);
}

void belay__channel_refuse(belay__channel *channel)
{
    belay_nats *node = channel->node;
    pthread_mutex_lock(&node->lock);
    node->counters.malformed++;
    belay__channel_end(channel, true, "a malformed record arrived");
    belay__buffer_drop(&channel->stream.in, channel->stream.in.size);
    belay__buffer_drop(&channel->reading, channel->reading.size);
    pthread_mutex_unlock(&node->lock);
}

void belay__channel_failure(const belay__channel *channel, bool unanswered, belay_failure *failure)
{
    *failure = (belay_failure){.kind = "node.lost", .state_lost = true};
    snprintf(failure->text, sizeof failure->text, "%s%s", channel->why,
             unanswered && channel->stream.reached ? "; outcome unknown" : "");
}

void belay__channel_close(belay__channel *channel, const char *why)
{
    belay_nats *node = channel->node;
    pthread_mutex_lock(&node->lock);
    channel->owned = false;
    channel->lingers = !why && channel->state != BELAY__CHANNEL_ENDED;
    channel->waker = (belay__channel_waker){0};
    channel->unread = channel->reading.size + channel->stream.in.size;
    belay__buffer_free(&channel->stream.in, &node->allocator);
    node->counters.guests -= channel->service.accept != NULL;
    if (why || !channel->stream.out.size)
        belay__channel_end(channel, true, "%s", why ? why : "it has finished");
    belay__stream_probe(&channel->stream);
    belay__sender_queue(channel, true);
    pthread_mutex_unlock(&node->lock);
}
