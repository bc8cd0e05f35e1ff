/* The records that pass between a host and a guest, which runs one actor's callbacks in another
 * process or on another node.
 *
 * The host numbers its calls (START, TURN, STOP) upwards from 1, and may have many TURNs on the
 * way. The guest runs them in order, and answers each with its effects and then DONE. After a DONE
 * with HALTS, or after a HALT, it skips TURNs until one has FIRST; the host takes those back. A
 * link may merge plain DONEs of turns that follow each other into the last of them.
 *
 * Encoded, a record is a prefix of belay__wire_head that depends on its kind, the buffer's size if
 * it has one, the data and the buffer, each padded to 8 bytes, in the machine's byte order. */
#ifndef BELAY_REMOTE_WIRE_H
#define BELAY_REMOTE_WIRE_H

#include "base/base.h"

/* Changes whenever the encoding or its meaning does. */
enum { BELAY__WIRE_VERSION = 2 };

/* The most bytes of text in a record: more than the longest path. */
enum { BELAY__WIRE_TEXT_MAX = 1 << 17 };

typedef enum belay__wire_kind {
    /* From the host. */
    /* turn, ref (the actor), sender (its parent), options (its pool index); data: the arguments */
    BELAY__WIRE_START = 1,
    BELAY__WIRE_TURN,   /* turn, type, sender, key (the tag); data and buffer: the message's */
    BELAY__WIRE_STOP,   /* turn, options (why); data: the cause, if any */
    BELAY__WIRE_HALT,   /* start no call up to `turn`, and say HALTED */
    BELAY__WIRE_ANSWER, /* to a QUESTION: options (a belay_err), key (the value); data: text */
    /* From the guest. */
    BELAY__WIRE_EFFECT, /* op and the fields of a belay__effect; data: its message's, or text */
    BELAY__WIRE_CLOCK,  /* a question for the host's time */
    BELAY__WIRE_DONE,   /* turn; data: the failure, if it failed */
    BELAY__WIRE_HALTED, /* turn, as in the HALT */
    BELAY__WIRE_LOST,   /* from a relay whose process died: turn (the last begun); data: failure */
} belay__wire_kind;

enum {
    BELAY__WIRE_BUFFER = 1 << 0,    /* TURN, EFFECT: it has a buffer, which may be empty */
    BELAY__WIRE_FIRST = 1 << 1,     /* TURN: the first since a halt */
    BELAY__WIRE_ROLL_BACK = 1 << 2, /* TURN, STOP: undo the failed turn before it */
    BELAY__WIRE_VIRTUAL = 1 << 3,   /* START: time is virtual, so ask the host for it */
    BELAY__WIRE_STAGED = 1 << 4,    /* EFFECT: it happens only if the turn succeeds */
    BELAY__WIRE_QUESTION = 1 << 5,  /* EFFECT: the guest waits for an ANSWER, and will halt */
    BELAY__WIRE_HALTS = 1 << 6,     /* DONE: the guest has halted, as it does after any failure */
    BELAY__WIRE_STASHED = 1 << 7,   /* DONE: the message goes to the stash */
};

typedef struct belay__wire_head {
    uint8_t kind;
    uint8_t flags;
    uint16_t op;
    uint32_t size; /* of the data */
    uint64_t turn;

    uint32_t type;
    uint32_t options;
    belay_ref sender;
    uint64_t key;

    belay_ref ref;
    uint64_t time_ms;
    uint64_t period_ms;
} belay__wire_head;

/* A record. It borrows what it points to. Fields that its kind does not list are zero. */
typedef struct belay__wire {
    belay__wire_head head;
    const void *data;
    const void *buffer;
    size_t buffer_size;
} belay__wire;

static inline size_t belay__wire_pad(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

static inline size_t belay__wire_head_size(unsigned kind)
{
    if (kind == BELAY__WIRE_DONE)
        return offsetof(belay__wire_head, type);
    return kind == BELAY__WIRE_TURN ? offsetof(belay__wire_head, ref) : sizeof(belay__wire_head);
}

/* How many bytes the record takes when it is encoded: a multiple of 8. */
static inline size_t belay__wire_size(const belay__wire *wire)
{
    size_t size = belay__wire_head_size(wire->head.kind) + belay__wire_pad(wire->head.size);
    if (wire->head.flags & BELAY__WIRE_BUFFER)
        size += sizeof(uint64_t) + belay__wire_pad(wire->buffer_size);
    return size;
}

/* Makes a TURN or an EFFECT carry `msg`. */
static inline void belay__wire_carry(belay__wire *wire, const belay_msg *msg)
{
    wire->head.size = msg->size;
    wire->head.type = msg->type;
    wire->head.sender = msg->sender;
    wire->head.key = msg->tag;
    wire->data = msg->data;
    wire->buffer = msg->buffer ? msg->buffer->data : NULL;
    wire->buffer_size = msg->buffer ? msg->buffer->size : 0;
    if (msg->buffer)
        wire->head.flags |= BELAY__WIRE_BUFFER;
}

/* Whether it is a plain DONE: the turn succeeded, and the guest goes on with the next. */
static inline bool belay__wire_is_plain_done(const belay__wire_head *head)
{
    return head->kind == BELAY__WIRE_DONE && !head->flags && !head->size;
}

/* Encodes the record into belay__wire_size() bytes at `out`. */
BELAY_API void belay__wire_write(const belay__wire *wire, void *out);

/* Decodes the first record in `size` bytes, which nobody may change meanwhile or while `wire`
 * points into them. Returns how many it took, or 0 if they do not begin with a whole, well-formed
 * record. A failure in it is sound, and so is the text of an ANSWER. Whether the record is in
 * order is for the receiver to judge. */
BELAY_API size_t belay__wire_read(const void *bytes, size_t size, belay__wire *wire);

/* The data as a string; NULL if it is not one. */
BELAY_API const char *belay__wire_text(const belay__wire *wire);

#endif
