#include "remote/wire.h"

/* Copies the bytes and zeroes their padding. Returns where the next ones go. */
BELAY__INLINE char *put(char *out, const void *bytes, size_t size)
{
    size_t padded = belay__wire_pad(size);
    if (size) {
        memset(out + padded - 8, 0, 8);
        belay__copy(out, bytes, size);
    }
    return out + padded;
}

/* Copies as much of a head as a record of that kind has, and returns its size. */
BELAY__INLINE size_t copy_head(void *to, const void *from, unsigned kind)
{
    size_t size = belay__wire_head_size(kind);
    if (kind == BELAY__WIRE_DONE)
        memcpy(to, from, belay__wire_head_size(BELAY__WIRE_DONE));
    else if (kind == BELAY__WIRE_TURN)
        memcpy(to, from, belay__wire_head_size(BELAY__WIRE_TURN));
    else
        memcpy(to, from, sizeof(belay__wire_head));
    return size;
}

void belay__wire_write(const belay__wire *wire, void *out)
{
    char *at = (char *)out + copy_head(out, &wire->head, wire->head.kind);
    if (wire->head.flags & BELAY__WIRE_BUFFER) {
        memcpy(at, &(uint64_t){wire->buffer_size}, sizeof(uint64_t));
        at += sizeof(uint64_t);
        put(put(at, wire->data, wire->head.size), wire->buffer, wire->buffer_size);
    } else {
        put(at, wire->data, wire->head.size);
    }
}

static bool is_failure(const belay__wire *wire)
{
    const unsigned char *bytes = wire->data;
    return wire->head.size == sizeof(belay_failure) && bytes[offsetof(belay_failure, kind)] &&
           !bytes[offsetof(belay_failure, text) - 1] && !bytes[offsetof(belay_failure, file) - 1] &&
           !bytes[offsetof(belay_failure, line) - 1] &&
           bytes[offsetof(belay_failure, at_start)] <= 1 &&
           bytes[offsetof(belay_failure, state_lost)] <= 1;
}

static bool is_sound(const belay__wire *wire)
{
    const belay__wire_head *head = &wire->head;
    if (head->kind == BELAY__WIRE_TURN || head->kind == BELAY__WIRE_EFFECT)
        return true;
    if (head->flags & BELAY__WIRE_BUFFER)
        return false;
    switch (head->kind) {
    case BELAY__WIRE_START:
        return true;
    case BELAY__WIRE_STOP:
        return head->options <= BELAY_RESTARTING && (!head->size || is_failure(wire));
    case BELAY__WIRE_DONE:
        return !head->size || is_failure(wire);
    case BELAY__WIRE_LOST:
        return is_failure(wire);
    case BELAY__WIRE_ANSWER:
        return head->options <= BELAY_ESYSTEM && belay__wire_text(wire);
    case BELAY__WIRE_HALT:
    case BELAY__WIRE_HALTED:
    case BELAY__WIRE_CLOCK:
        return !head->size;
    default:
        return false;
    }
}

size_t belay__wire_read(const void *bytes, size_t size, belay__wire *wire)
{
    const char *at = bytes, *end = at + (size & ~(size_t)7);
    if (at == end || (size_t)(end - at) < belay__wire_head_size((uint8_t)*at))
        return 0;
    wire->head = (belay__wire_head){0};
    at += copy_head(&wire->head, at, (uint8_t)*at);

    uint64_t buffer_size = 0;
    if (wire->head.flags & BELAY__WIRE_BUFFER) {
        if (at == end)
            return 0;
        memcpy(&buffer_size, at, sizeof buffer_size);
        at += sizeof buffer_size;
    }
    if (wire->head.size > BELAY_SIZE_MAX || wire->head.size > (size_t)(end - at))
        return 0;
    wire->data = at;
    at += belay__wire_pad(wire->head.size);
    if (buffer_size > (size_t)(end - at))
        return 0;
    wire->buffer = at;
    wire->buffer_size = (size_t)buffer_size;
    at += belay__wire_pad(wire->buffer_size);
    return is_sound(wire) ? (size_t)(at - (const char *)bytes) : 0;
}

const char *belay__wire_text(const belay__wire *wire)
{
    const char *text = wire->data;
    uint32_t size = wire->head.size;
    return size > 0 && size <= BELAY__WIRE_TEXT_MAX && !text[size - 1] ? text : NULL;
}
