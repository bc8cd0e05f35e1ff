/* See stream.h. */
#include "nats/stream.h"

/* In `flags` only: a frame is owed, with or without other flags. */
enum { OWED = 0x100 };

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* The limit that the other end can have now. */
static uint64_t grant(const belay__stream *stream)
{
    return stream->received - stream->in.size + stream->rules->window;
}

static uint64_t sendable(const belay__stream *stream)
{
    return least(belay__stream_end(stream), stream->limit) - stream->sent;
}

static void take_acknowledgement(belay__stream *stream, const belay__frame *frame)
{
    if (frame->limit > stream->limit)
        stream->limit = frame->limit;
    if (frame->ack < stream->acked)
        return;
    belay__buffer_drop(&stream->out, (size_t)(frame->ack - stream->acked));
    belay__buffer_trim(&stream->out, stream->rules->allocator);
    stream->acked = frame->ack;
    if (stream->sent < frame->ack || frame->flags & BELAY__FRAME_GAP)
        stream->sent = frame->ack;
}

/* Every frame that was in flight behind a lost one shows the same gap, and one report will do. */
static void note_gap(belay__stream *stream, uint64_t now_ns)
{
    if (stream->has_gap && now_ns - stream->gap_ns < stream->rules->heartbeat_ns / 2)
        return;
    stream->has_gap = true;
    stream->gap_ns = now_ns;
    stream->flags |= BELAY__FRAME_GAP;
}

static void take_payload(belay__stream *stream, const belay__frame *frame)
{
    uint64_t known = stream->received - frame->offset;
    if (known >= frame->size)
        return;
    size_t fresh = frame->size - (size_t)known;
    if (belay__buffer_add(&stream->in, stream->rules->allocator, frame->payload + known, fresh)) {
        stream->received += fresh;
        stream->has_gap = false;
    }
}

belay__frame_check belay__stream_receive(belay__stream *stream, const belay__frame *frame,
                                         uint64_t now_ns)
{
    if (frame->ack > stream->reached)
        return BELAY__FRAME_MALFORMED;
    if (frame->offset + frame->size > stream->granted)
        return BELAY__FRAME_OVERSIZED;
    take_acknowledgement(stream, frame);
    if (frame->offset > stream->received)
        note_gap(stream, now_ns);
    else
        take_payload(stream, frame);
    if (frame->flags & BELAY__FRAME_ANSWER)
        stream->flags |= OWED;
    return BELAY__FRAME_OK;
}

bool belay__stream_owes_credit(const belay__stream *stream)
{
    return grant(stream) - stream->granted > stream->rules->window / 4;
}

bool belay__stream_has_output(const belay__stream *stream)
{
    return stream->flags || sendable(stream) || belay__stream_owes_credit(stream);
}

bool belay__stream_next(belay__stream *stream, uint64_t now_ns, size_t payload_max,
                        belay__frame *frame)
{
    if (!belay__stream_has_output(stream) && now_ns < stream->beat_ns)
        return false;
    size_t size = (size_t)least(sendable(stream), payload_max);
    *frame = (belay__frame){
        .kind = BELAY__FRAME_DATA,
        .flags = stream->flags & ~(unsigned)OWED,
        .offset = stream->sent,
        .ack = stream->received,
        .limit = grant(stream),
        .payload = size ? belay__buffer_data(&stream->out) + (stream->sent - stream->acked) : NULL,
        .size = size,
    };
    stream->sent += size;
    if (stream->sent > stream->reached)
        stream->reached = stream->sent;
    stream->granted = frame->limit;
    stream->flags = 0;
    stream->beat_ns = belay__later(now_ns, stream->rules->heartbeat_ns);
    return true;
}

void belay__stream_probe(belay__stream *stream)
{
    stream->flags |= BELAY__FRAME_ANSWER;
    stream->has_gap = false;
}

void belay__stream_free(belay__stream *stream)
{
    belay__buffer_free(&stream->out, stream->rules->allocator);
    belay__buffer_free(&stream->in, stream->rules->allocator);
}
