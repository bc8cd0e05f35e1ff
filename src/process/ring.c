#include "process/ring.h"

enum { WORD = sizeof(uint64_t), LINE_BYTES = 64, CLAIM_BYTES = 2048 };

static uint64_t mix(uint64_t sum, uint64_t word)
{
    sum = (sum ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return sum << 29 | sum >> 35;
}

uint64_t belay__ring_seal(uint64_t at, const uint64_t *record, size_t size)
{
    uint64_t sum = ~at;
    for (size_t i = 0; i < size / WORD; i++)
        sum = mix(sum, record[i]);
    return (mix(sum, size) ^ sum >> 32) << 32 | size;
}

/* The reader's core has these cache lines from the lap before. Stores in a burst wait for them all
 * at once; those of a record would wait for each in turn, and a prefetch does not take them. */
static void claim(belay__ring_writer *writer, uint64_t from)
{
    uint64_t until =
        from + CLAIM_BYTES < writer->room_until ? from + CLAIM_BYTES : writer->room_until;
    for (uint64_t at = from; at < until; at += LINE_BYTES)
        writer->ring->words[at % BELAY__RING_BYTES / WORD] = 0;
    writer->claimed_until = until;
}

bool belay__ring_find_room(belay__ring_writer *writer, uint64_t end)
{
    if (end > writer->room_until) {
        /* A reader that lies can only have its own records overwritten, or wait for ever. */
        uint64_t read = atomic_load(writer->read);
        writer->room_until = (read < writer->at ? read : writer->at) + BELAY__RING_BYTES;
    }
    if (end > writer->room_until)
        return false;
    claim(writer, end);
    return true;
}

belay__ring_result belay__ring_take(belay__ring_reader *reader, belay__wire *wire)
{
    /* Acquire: pairs with belay__ring_publish. */
    if (reader->at == reader->written)
        reader->written = atomic_load_explicit(&reader->ring->written, memory_order_acquire);
    uint64_t ready = reader->written - reader->at;
    if (ready == 0)
        return BELAY__RING_EMPTY;

    const uint64_t *frame = &reader->ring->words[reader->at % BELAY__RING_BYTES / WORD];
    /* Volatile: it is read once, whatever the other side does to it meanwhile. */
    uint64_t first = *(const volatile uint64_t *)frame;
    size_t size = (uint32_t)first;
    if (ready > BELAY__RING_BYTES || size > BELAY__RING_RECORD_MAX || size % WORD ||
        WORD + size > ready)
        return BELAY__RING_CORRUPT;
    const uint64_t *record = reader->is_checked ? memcpy(reader->copy, frame + 1, size) : frame + 1;
    if ((reader->is_checked && first != belay__ring_seal(reader->at, record, size)) ||
        belay__wire_read(record, size, wire) != size)
        return BELAY__RING_CORRUPT;
    reader->at += WORD + size;
    return size ? BELAY__RING_RECORD : BELAY__RING_MARK;
}
