/* See frame.h. */
#include "nats/frame.h"

#include <endian.h>

enum { AT_VERSION = 3, AT_KIND, AT_FLAGS, AT_ZEROS, AT_NUMBERS = 8 };

static const char magic[AT_VERSION] = {'B', 'L', 'Y'};

/* No stream gets this long, and below it positions can be added without a check. */
#define POSITION_MAX (UINT64_C(1) << 62)

static uint64_t number_at(const char *bytes, size_t index)
{
    uint64_t number;
    memcpy(&number, bytes + AT_NUMBERS + index * sizeof number, sizeof number);
    return le64toh(number);
}

static bool makes_sense(const belay__frame *frame)
{
    if (!frame->node || !frame->from_epoch ||
        (frame->offset | frame->ack | frame->limit) >= POSITION_MAX)
        return false;
    switch (frame->kind) {
    case BELAY__FRAME_SEEK:
        return !frame->to_epoch && !frame->flags && frame->size;
    case BELAY__FRAME_OFFER:
        return frame->to_epoch && !frame->flags && !frame->size;
    case BELAY__FRAME_DATA:
        return frame->to_epoch && frame->ack <= frame->limit &&
               frame->flags <= (BELAY__FRAME_GAP | BELAY__FRAME_ANSWER);
    case BELAY__FRAME_RESET:
    case BELAY__FRAME_PACKET:
        return frame->to_epoch && !frame->flags;
    }
    return false;
}

belay__frame_check belay__frame_read(const char *bytes, size_t size, belay__frame *frame)
{
    if (size <= AT_VERSION || memcmp(bytes, magic, sizeof magic) != 0)
        return BELAY__FRAME_MALFORMED;
    /* Before all else, as another version may have another header. */
    if (bytes[AT_VERSION] != BELAY__FRAME_VERSION)
        return BELAY__FRAME_WRONG_VERSION;
    if (size < BELAY__FRAME_HEADER || bytes[AT_ZEROS] || bytes[AT_ZEROS + 1])
        return BELAY__FRAME_MALFORMED;
    if (size - BELAY__FRAME_HEADER > BELAY__FRAME_PAYLOAD_MAX)
        return BELAY__FRAME_OVERSIZED;

    belay__frame read = {
        .kind = (belay__frame_kind)(unsigned char)bytes[AT_KIND],
        .flags = (unsigned char)bytes[AT_FLAGS],
        .node = number_at(bytes, 0),
        .from_epoch = number_at(bytes, 1),
        .to_epoch = number_at(bytes, 2),
        .offset = number_at(bytes, 3),
        .ack = number_at(bytes, 4),
        .limit = number_at(bytes, 5),
        .urgent = number_at(bytes, 6),
        .payload = bytes + BELAY__FRAME_HEADER,
        .size = size - BELAY__FRAME_HEADER,
    };
    if (!makes_sense(&read))
        return BELAY__FRAME_MALFORMED;
    *frame = read;
    return BELAY__FRAME_OK;
}

size_t belay__frame_write(const belay__frame *frame, char *bytes)
{
    const uint64_t numbers[] = {htole64(frame->node),     htole64(frame->from_epoch),
                                htole64(frame->to_epoch), htole64(frame->offset),
                                htole64(frame->ack),      htole64(frame->limit),
                                htole64(frame->urgent)};
    memcpy(bytes, magic, sizeof magic);
    bytes[AT_VERSION] = BELAY__FRAME_VERSION;
    bytes[AT_KIND] = (char)frame->kind;
    bytes[AT_FLAGS] = (char)frame->flags;
    bytes[AT_ZEROS] = bytes[AT_ZEROS + 1] = 0;
    memcpy(bytes + AT_NUMBERS, numbers, sizeof numbers);
    if (frame->size)
        memcpy(bytes + BELAY__FRAME_HEADER, frame->payload, frame->size);
    return BELAY__FRAME_HEADER + frame->size;
}
