/* Records (core/wire.h) in a stream of bytes. Each follows its size, so that a reader can tell one
 * that is incomplete from one that is malformed. */
#ifndef BELAY_NATS_RECORDS_H
#define BELAY_NATS_RECORDS_H

#include "core/wire.h"
#include "nats/bytes.h"

/* Of one record, with its data and buffer. */
#define BELAY__RECORD_MAX ((size_t)BELAY_SIZE_MAX + 4096)

typedef enum belay__reading {
    BELAY__READ_NOTHING, /* yet */
    BELAY__READ_RECORD,
    BELAY__READ_END, /* nothing more will come, or what came is no record */
} belay__reading;

static inline bool belay__records_fit(const belay__wire *wire)
{
    return wire->buffer_size <= BELAY__RECORD_MAX && belay__wire_size(wire) <= BELAY__RECORD_MAX;
}

/* Adds a record that fits. False when memory has run out. */
static inline bool belay__records_add(belay__bytes *bytes, const belay__allocator *allocator,
                                      const belay__wire *wire)
{
    uint64_t size = belay__wire_size(wire);
    char *at = belay__bytes_extend(bytes, allocator, sizeof size + (size_t)size);
    if (!at)
        return false;
    memcpy(at, &size, sizeof size);
    belay__wire_write(wire, at + sizeof size);
    return true;
}

/* Whether belay__records_take would give more than BELAY__READ_NOTHING. */
static inline bool belay__records_ready(const belay__bytes *bytes)
{
    uint64_t size;
    if (bytes->size < sizeof size)
        return false;
    memcpy(&size, belay__bytes_data(bytes), sizeof size);
    return size > BELAY__RECORD_MAX || size <= bytes->size - sizeof size;
}

/* Drops the first record from `bytes`; `wire` is valid until they are next added to. */
static inline belay__reading belay__records_take(belay__bytes *bytes, belay__wire *wire)
{
    if (!belay__records_ready(bytes))
        return BELAY__READ_NOTHING;
    uint64_t size;
    const char *at = belay__bytes_data(bytes);
    memcpy(&size, at, sizeof size);
    if (!size || size > BELAY__RECORD_MAX ||
        belay__wire_read(at + sizeof size, (size_t)size, wire) != size)
        return BELAY__READ_END;
    belay__bytes_drop(bytes, sizeof size + (size_t)size);
    return BELAY__READ_RECORD;
}

#endif
