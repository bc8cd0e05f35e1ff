/* A frame is one word, with the record's size below and the checksum above, and the record. */
#include "isolate/ring.h"

enum { WORD = sizeof(uint64_t) };

static uint64_t mix(uint64_t sum, uint64_t word)
{
    sum = (sum ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return sum << 29 | sum >> 35;
}

static uint64_t frame_word(uint64_t sum, size_t size)
{
    return (mix(sum, size) ^ sum << 32) << 32 | size;
}

bool belay__ring_has_room(belay__ring_writer *writer, size_t size)
{
    uint64_t end = writer->at + WORD + size;
    if (end <= writer->room_until)
        return true;
    /* A reader that lies can only have its own records overwritten, or wait for ever. */
    uint64_t read = atomic_load(writer->read);
    writer->room_until = (read < writer->at ? read : writer->at) + BELAY__RING_BYTES;
    return end <= writer->room_until;
}

void belay__ring_put(belay__ring_writer *writer, const belay__wire *wire, size_t size)
{
    uint64_t *frame = &writer->ring->words[writer->at % BELAY__RING_BYTES / WORD];
    if (wire)
        belay__wire_write(wire, frame + 1);
    uint64_t sum = ~writer->at;
    for (size_t i = 1; i <= size / WORD; i++)
        sum = mix(sum, frame[i]);
    frame[0] = frame_word(sum, size);
    writer->at += WORD + size;
}

belay__ring_result belay__ring_take(belay__ring_reader *reader, belay__wire *wire)
{
    /* Acquire: pairs with belay__ring_publish. */
    if (reader->at == reader->written)
        reader->written = atomic_load_explicit(&reader->ring->written, memory_order_acquire);
    uint64_t ready = reader->written - reader->at;
    if (ready == 0)
        return BELAY__RING_EMPTY;

    /* Volatile: each word is read once, whatever the other side does to it meanwhile. */
    const volatile uint64_t *frame = &reader->ring->words[reader->at % BELAY__RING_BYTES / WORD];
    uint64_t first = frame[0], sum = ~reader->at;
    size_t size = (uint32_t)first;
    if (ready > BELAY__RING_BYTES || size > BELAY__RING_RECORD_MAX || size % WORD ||
        WORD + size > ready)
        return BELAY__RING_CORRUPT;
    for (size_t i = 0; i < size / WORD; i++)
        sum = mix(sum, reader->copy[i] = frame[i + 1]);
    if (first != frame_word(sum, size) || belay__wire_read(reader->copy, size, wire) != size)
        return BELAY__RING_CORRUPT;
    reader->at += WORD + size;
    return size ? BELAY__RING_RECORD : BELAY__RING_MARK;
}
