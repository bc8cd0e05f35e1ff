/* A ring of records in shared memory, with one writer and one reader.
 *
 * Each side keeps its position to itself and only publishes copies. In a ring that the child
 * writes, a frame carries a checksum of its bytes and its position, so that neither a wild write
 * nor a stale frame passes for a record, and the reader copies it out before it looks at it. A
 * frame never wraps: one that begins near the end runs on into spare room behind the ring.
 *
 * A frame is one word, with the record's size below and the checksum above, and the record. */
#ifndef BELAY_PROCESS_RING_H
#define BELAY_PROCESS_RING_H

#include "remote/wire.h"

#include <stdatomic.h>

enum { BELAY__RING_BYTES = 256 << 10, BELAY__RING_RECORD_MAX = 32 << 10 };

typedef struct belay__ring {
    _Alignas(128) _Atomic uint64_t written;
    _Alignas(128) uint64_t words[(BELAY__RING_BYTES + BELAY__RING_RECORD_MAX) / 8];
} belay__ring;

/* Zero all but the first three. */
typedef struct belay__ring_writer {
    bool is_checked;
    belay__ring *ring;
    const _Atomic uint64_t *read; /* as the reader publishes it */
    uint64_t at, room_until, claimed_until;
} belay__ring_writer;

/* Zero all but the first three. */
typedef struct belay__ring_reader {
    bool is_checked;
    const belay__ring *ring;
    _Atomic uint64_t *read;
    uint64_t at, written;
    uint64_t copy[BELAY__RING_RECORD_MAX / 8];
} belay__ring_reader;

/* Makes room up to `end`, if the reader has left that much. */
BELAY_API bool belay__ring_find_room(belay__ring_writer *writer, uint64_t end);

/* Whether a record of `size` bytes can be put now; size 0 stands for a mark. */
static inline bool belay__ring_has_room(belay__ring_writer *writer, size_t size)
{
    uint64_t end = writer->at + sizeof(uint64_t) + size;
    return end <= writer->claimed_until || belay__ring_find_room(writer, end);
}

/* The first word of a checked frame at position `at`. */
BELAY_API uint64_t belay__ring_seal(uint64_t at, const uint64_t *record, size_t size);

/* Puts a record of `size` bytes, for which there is room, or with NULL and 0 a mark: it stands for
 * a record that goes another way. The reader sees neither until they are published. */
static inline void belay__ring_put(belay__ring_writer *writer, const belay__wire *wire, size_t size)
{
    uint64_t *frame = &writer->ring->words[writer->at % BELAY__RING_BYTES / sizeof *frame];
    if (wire)
        belay__wire_write(wire, frame + 1);
    frame[0] = writer->is_checked ? belay__ring_seal(writer->at, frame + 1, size) : size;
    writer->at += sizeof *frame + size;
}

/* Sequentially consistent, as are the two below: a side that publishes and then looks whether the
 * other sleeps cannot miss one that says it will sleep and then looks at the ring. */
static inline void belay__ring_publish(belay__ring_writer *writer)
{
    atomic_store(&writer->ring->written, writer->at);
}

static inline void belay__ring_release(belay__ring_reader *reader)
{
    atomic_store(reader->read, reader->at);
}

static inline bool belay__ring_has_input(const belay__ring_reader *reader)
{
    return reader->at != reader->written || reader->at != atomic_load(&reader->ring->written);
}

typedef enum belay__ring_result {
    BELAY__RING_EMPTY,
    BELAY__RING_RECORD,
    BELAY__RING_MARK,
    BELAY__RING_CORRUPT,
} belay__ring_result;

/* Takes the next frame. A record is valid until the next call or release. */
BELAY_API belay__ring_result belay__ring_take(belay__ring_reader *reader, belay__wire *wire);

#endif
