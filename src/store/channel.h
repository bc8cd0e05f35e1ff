/* One end of the channel between two processes of a cluster: a stream of records each way, made
 * reliable over a carrier that loses and repeats packets. It does no input or output itself.
 *
 * A channel lasts as long as both processes, and their ids are never used again, so each record is
 * read once at most, and in order. */
#ifndef BELAY_STORE_CHANNEL_H
#define BELAY_STORE_CHANNEL_H

#include "remote/carrier.h"
#include "store/bytes.h"

typedef struct belay__channel_record {
    uint8_t type;
    uint64_t number;
    belay__slice name, body;
} belay__channel_record;

enum {
    BELAY__RECORD_HEADER_BYTES = 15,
    BELAY__CHANNEL_DELAY_MS = 10, /* what is not urgent waits this long for company */
};

/* Zero is a new one. */
typedef struct belay__peer_channel {
    belay__builder out;
    uint64_t out_offset; /* of the first byte of `out` */
    uint64_t acked, sent;
    uint64_t resend_ms; /* when to go back to `acked`; 0 if that is not fixed yet */
    uint64_t flush_ms;  /* when to send what is not urgent; likewise */
    bool is_urgent, owes_ack;

    belay__builder in;
    size_t in_read;
    uint64_t received, confirmed; /* bytes that have come, and that were acknowledged */
} belay__peer_channel;

/* False when memory has run out, which cannot happen after a reservation in `out`. */
bool belay__peer_channel_write(belay__peer_channel *channel, const belay__channel_record *record,
                               bool is_urgent);

/* Gives the next record if all of it has come. It is valid until the next packet is taken. */
bool belay__peer_channel_peek(const belay__peer_channel *channel, belay__channel_record *record);
void belay__peer_channel_skip(belay__peer_channel *channel, const belay__channel_record *record);

/* Takes a packet from the other end. */
void belay__peer_channel_take(belay__peer_channel *channel, const belay__packet *packet);

/* Fills in the stream's part of the next packet, if one is due. Its data is valid until the next
 * call on the channel. */
bool belay__peer_channel_next(belay__peer_channel *channel, uint64_t now_ms, size_t data_max,
                              belay__packet *packet);

/* Whether the other end has all that was written, and is owed nothing. */
static inline bool belay__peer_channel_is_flushed(const belay__peer_channel *channel)
{
    return channel->acked == channel->out_offset + channel->out.size && !channel->owes_ack;
}

void belay__peer_channel_free(belay__peer_channel *channel);

#endif
