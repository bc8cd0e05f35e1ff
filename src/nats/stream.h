/* One end of a reliable stream of bytes, over frames that may be lost, repeated or reordered. It is
 * a pure state machine: time comes in as an argument, and frames go out as values.
 *
 * Bytes are numbered. A receiver takes only those that come next, and reports a gap, whereupon the
 * sender goes back. Heartbeats carry the sender's position, so they uncover a lost last frame, and
 * there is no other timer. Nothing is sent past the receiver's credit, which grows as it reads.
 *
 * Always: acked <= sent <= reached <= acked + out.size, and in.size <= window. */
#ifndef BELAY_NATS_STREAM_H
#define BELAY_NATS_STREAM_H

#include "base/buffer.h"
#include "nats/frame.h"

typedef struct belay__stream_rules {
    const belay__allocator *allocator;
    size_t window;
    uint64_t heartbeat_ns;
} belay__stream_rules;

/* Zero, with `rules` set, is a new end, which may send once it has heard from the other. */
typedef struct belay__stream {
    const belay__stream_rules *rules;

    belay__buffer out; /* from `acked` on; the user adds to it */
    uint64_t acked;
    uint64_t sent;
    uint64_t reached; /* the furthest that `sent` has been */
    uint64_t limit;
    uint64_t beat_ns; /* when the next heartbeat is due */

    belay__buffer in; /* up to `received`; the user takes from it */
    uint64_t received;
    uint64_t granted; /* the latest limit that was sent */
    bool has_gap;     /* at `received`, and last reported at `gap_ns` */
    uint64_t gap_ns;
    unsigned flags; /* for the next frame */
} belay__stream;

/* Takes in a BELAY__FRAME_DATA. One that contradicts the stream is malformed, and changes nothing.
 * If memory has run out, the payload counts as lost on the way. */
belay__frame_check belay__stream_receive(belay__stream *stream, const belay__frame *frame,
                                         uint64_t now_ns);

/* Whether the user should add to `out`. */
static inline bool belay__stream_has_room(const belay__stream *stream)
{
    return stream->out.size < 2 * stream->rules->window;
}

/* The position after the last byte that was added. */
static inline uint64_t belay__stream_end(const belay__stream *stream)
{
    return stream->acked + stream->out.size;
}

/* Takes back the last `size` bytes that were added, unless one of them has been sent. */
static inline void belay__stream_retract(belay__stream *stream, size_t size)
{
    if (belay__stream_end(stream) - stream->reached >= size)
        stream->out.size -= size;
}

/* Whether the user has taken enough from `in` for the other end to be told. */
bool belay__stream_owes_credit(const belay__stream *stream);

/* Whether there is more to send than a heartbeat. */
bool belay__stream_has_output(const belay__stream *stream);

/* Fills in the next frame, but for its addresses; false if none is due. Its payload, of at most
 * `payload_max` bytes, is valid until the stream is next touched. */
bool belay__stream_next(belay__stream *stream, uint64_t now_ns, size_t payload_max,
                        belay__frame *frame);

/* Has both ends tell each other where they stand, without waiting for their heartbeats. */
void belay__stream_probe(belay__stream *stream);

void belay__stream_free(belay__stream *stream);

#endif
