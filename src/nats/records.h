/* Records (remote/wire.h) in a stream of bytes. Each follows its size, so that a reader can tell
 * one that is incomplete from one that is malformed.
 *
 * The server's work grows with the bytes, and most of a small message is its head. So writer and
 * reader each keep the head that they expect of the next message: that of the last, one turn on.
 * A record that has it is a predicted record, and only its data is sent. */
#ifndef BELAY_NATS_RECORDS_H
#define BELAY_NATS_RECORDS_H

#include "base/buffer.h"
#include "remote/wire.h"

/* Of one record, with its data and buffer. */
#define BELAY__RECORD_MAX ((size_t)BELAY_SIZE_MAX + 4096)

/* In the size that comes before a record. */
#define BELAY__RECORD_PREDICTED (UINT64_C(1) << 63)

typedef enum belay__reading {
    BELAY__READ_NOTHING, /* yet */
    BELAY__READ_RECORD,
    BELAY__READ_END, /* nothing more will come, or what came is no record */
} belay__reading;

static inline bool belay__records_fit(const belay__wire *wire)
{
    return wire->buffer_size <= BELAY__RECORD_MAX && belay__wire_size(wire) <= BELAY__RECORD_MAX;
}

/* Whether it is one of those that the host numbers. */
static inline bool belay__records_is_call(const belay__wire *wire)
{
    return wire->head.kind <= BELAY__WIRE_STOP;
}

/* Adds a record that fits. `expected` starts as zero. False when memory has run out. */
bool belay__records_add(belay__buffer *bytes, const belay__allocator *allocator,
                        belay__wire_head *expected, const belay__wire *wire);

/* Whether belay__records_take would give more than BELAY__READ_NOTHING. */
static inline bool belay__records_ready(const belay__buffer *bytes)
{
    uint64_t size;
    if (bytes->size < sizeof size)
        return false;
    memcpy(&size, belay__buffer_data(bytes), sizeof size);
    size &= ~BELAY__RECORD_PREDICTED;
    return size > BELAY__RECORD_MAX || size <= bytes->size - sizeof size;
}

/* Drops the first record from `bytes`; `wire` is valid until they are next added to. */
belay__reading belay__records_take(belay__buffer *bytes, belay__wire_head *expected,
                                   belay__wire *wire);

#endif
