/* A record is the size of its body in 4 bytes, its type in 1, its number in 8 and the size of its
 * name in 2, and then the name and the body. A sender that hears nothing goes back to the first
 * byte that was not acknowledged. */
#include "store/channel.h"

enum {
    WINDOW_BYTES = 1 << 20,
    UNREAD_MAX_BYTES = 32 << 20, /* above the largest record */
    KEEP_BYTES = 256 << 10,
    RESEND_MS = 100,
};

bool belay__peer_channel_write(belay__peer_channel *channel, const belay__channel_record *record,
                               bool is_urgent)
{
    size_t size = BELAY__RECORD_HEADER_BYTES + record->name.size + record->body.size;
    if (!belay__builder_reserve(&channel->out, size))
        return false;
    unsigned char *to = channel->out.data + channel->out.size;
    to = belay__put_number(to, record->body.size, 4);
    to = belay__put_number(to, record->type, 1);
    to = belay__put_number(to, record->number, 8);
    to = belay__put_number(to, record->name.size, 2);
    belay__put_slice(belay__put_slice(to, record->name), record->body);
    channel->out.size += size;
    channel->is_urgent |= is_urgent;
    return true;
}

bool belay__peer_channel_peek(const belay__peer_channel *channel, belay__channel_record *record)
{
    if (channel->in.size - channel->in_read < BELAY__RECORD_HEADER_BYTES)
        return false;
    belay__slice rest = {channel->in.data + channel->in_read, channel->in.size - channel->in_read};
    uint64_t body_size = belay__take_number(&rest, 4);
    record->type = (uint8_t)belay__take_number(&rest, 1);
    record->number = belay__take_number(&rest, 8);
    uint64_t name_size = belay__take_number(&rest, 2);
    if (name_size + body_size > rest.size)
        return false;
    record->name = belay__slice_take(&rest, name_size);
    record->body = belay__slice_take(&rest, body_size);
    return true;
}

void belay__peer_channel_skip(belay__peer_channel *channel, const belay__channel_record *record)
{
    channel->in_read += BELAY__RECORD_HEADER_BYTES + record->name.size + record->body.size;
}

/* Drops the first `used` bytes if they are at least half, so that copying stays linear. */
static bool compact(belay__builder *bytes, size_t used)
{
    if (!used || used < bytes->size - used)
        return false;
    memmove(bytes->data, bytes->data + used, bytes->size - used);
    bytes->size -= used;
    if (!bytes->size)
        belay__builder_clear(bytes, KEEP_BYTES);
    return true;
}

static void take_ack(belay__peer_channel *channel, uint64_t ack)
{
    if (ack <= channel->acked || ack > channel->out_offset + channel->out.size)
        return;
    channel->acked = ack;
    channel->sent = channel->sent > ack ? channel->sent : ack;
    channel->resend_ms = 0;
    if (compact(&channel->out, ack - channel->out_offset))
        channel->out_offset = ack;
}

void belay__peer_channel_take(belay__peer_channel *channel, const belay__packet *packet)
{
    take_ack(channel, packet->ack);
    if (compact(&channel->in, channel->in_read))
        channel->in_read = 0;
    channel->owes_ack |= packet->size > 0;
    uint64_t known = channel->received - packet->offset;
    if (packet->offset > channel->received || known >= packet->size ||
        channel->in.size - channel->in_read > UNREAD_MAX_BYTES)
        return;
    if (belay__builder_add(&channel->in, (const char *)packet->data + known, packet->size - known))
        channel->received += packet->size - known;
    channel->is_urgent |= channel->received - channel->confirmed >= WINDOW_BYTES / 4;
}

bool belay__peer_channel_next(belay__peer_channel *channel, uint64_t now_ms, size_t data_max,
                              belay__packet *packet)
{
    if (channel->resend_ms && now_ms >= channel->resend_ms) {
        channel->sent = channel->acked;
        channel->resend_ms = 0;
        channel->is_urgent = true;
    }
    if (channel->sent > channel->acked && !channel->resend_ms)
        channel->resend_ms = now_ms + RESEND_MS;
    uint64_t end = channel->out_offset + channel->out.size, limit = channel->acked + WINDOW_BYTES;
    uint64_t size = (end < limit ? end : limit) - channel->sent;
    if (!size && !channel->owes_ack) {
        channel->is_urgent = channel->sent < end;
        return false;
    }
    if (!channel->flush_ms)
        channel->flush_ms = now_ms + BELAY__CHANNEL_DELAY_MS;
    if (!channel->is_urgent && now_ms < channel->flush_ms)
        return false;
    packet->offset = channel->sent;
    packet->ack = channel->confirmed = channel->received;
    packet->size = size < data_max ? size : data_max;
    packet->data = size ? channel->out.data + (channel->sent - channel->out_offset) : NULL;
    channel->sent += packet->size;
    channel->is_urgent = channel->sent < end;
    channel->owes_ack = false;
    channel->flush_ms = 0;
    return true;
}

void belay__peer_channel_free(belay__peer_channel *channel)
{
    belay__builder_clear(&channel->out, 0);
    belay__builder_clear(&channel->in, 0);
}
