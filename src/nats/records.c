/* See records.h. */
#include "nats/records.h"

/* Field by field: wider loads would stall on the narrow stores that have just made the record. */
static bool is_predicted(const belay__wire_head *head, const belay__wire_head *expected)
{
    return head->kind == expected->kind && head->turn == expected->turn &&
           head->flags == expected->flags && head->type == expected->type &&
           head->size == expected->size && head->sender.id == expected->sender.id &&
           head->op == expected->op && head->key == expected->key &&
           head->options == expected->options && head->ref.id == expected->ref.id &&
           head->time_ms == expected->time_ms && head->period_ms == expected->period_ms;
}

static void advance(belay__wire_head *expected)
{
    expected->turn += expected->kind == BELAY__WIRE_TURN;
}

/* Only these are sound whatever their data is. */
static void expect_more_like(belay__wire_head *expected, const belay__wire_head *head)
{
    if ((head->kind == BELAY__WIRE_TURN || head->kind == BELAY__WIRE_EFFECT) &&
        !(head->flags & BELAY__WIRE_BUFFER)) {
        *expected = *head;
        advance(expected);
    }
}

/* Gives the place for `size` bytes, or NULL. */
static char *add_sized(belay__buffer *bytes, const belay__allocator *allocator, size_t size,
                       uint64_t flags)
{
    uint64_t prefix = size | flags;
    char *at = belay__buffer_extend(bytes, allocator, sizeof prefix + size);
    return at ? (char *)memcpy(at, &prefix, sizeof prefix) + sizeof prefix : NULL;
}

bool belay__records_add(belay__buffer *bytes, const belay__allocator *allocator,
                        belay__wire_head *expected, const belay__wire *wire)
{
    char *at;
    if (is_predicted(&wire->head, expected)) {
        size_t size = belay__wire_pad(wire->head.size);
        if (!(at = add_sized(bytes, allocator, size, BELAY__RECORD_PREDICTED)))
            return false;
        if (size) {
            memset(at + size - 8, 0, 8);
            memcpy(at, wire->data, wire->head.size);
        }
        advance(expected);
    } else {
        if (!(at = add_sized(bytes, allocator, belay__wire_size(wire), 0)))
            return false;
        belay__wire_write(wire, at);
        expect_more_like(expected, &wire->head);
    }
    return true;
}

belay__reading belay__records_take(belay__buffer *bytes, belay__wire_head *expected,
                                   belay__wire *wire)
{
    if (!belay__records_ready(bytes))
        return BELAY__READ_NOTHING;
    uint64_t size;
    memcpy(&size, belay__buffer_data(bytes), sizeof size);
    const char *at = belay__buffer_data(bytes) + sizeof size;
    if (size & BELAY__RECORD_PREDICTED) {
        size &= ~BELAY__RECORD_PREDICTED;
        if (!expected->kind || size != belay__wire_pad(expected->size))
            return BELAY__READ_END;
        *wire = (belay__wire){.head = *expected, .data = at};
        advance(expected);
    } else {
        if (!size || size > BELAY__RECORD_MAX || belay__wire_read(at, (size_t)size, wire) != size)
            return BELAY__READ_END;
        expect_more_like(expected, &wire->head);
    }
    belay__buffer_drop(bytes, sizeof size + (size_t)size);
    return BELAY__READ_RECORD;
}
