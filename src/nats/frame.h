/* The frame: one NATS message between two nodes. Anybody may have written what the reader gets.
 *
 *   0  "BLY", version      16  from_epoch    40  ack      64  payload
 *   4  kind, flags, 0, 0   24  to_epoch      48  limit
 *   8  node                32  offset        56  urgent
 *
 * Numbers have 64 bits, the lowest byte first. An epoch names one end of one channel, and is never
 * used again, which is what shuts out the frames of an old instance. */
#ifndef BELAY_NATS_FRAME_H
#define BELAY_NATS_FRAME_H

#include "remote/wire.h"

enum {
    /* It covers the records inside too, which are in the machine's byte order. */
    BELAY__FRAME_REVISION = 0,
    BELAY__FRAME_VERSION = BELAY__FRAME_REVISION + BELAY__WIRE_VERSION +
                           (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 64 : 0),
    BELAY__FRAME_HEADER = 64,
    BELAY__FRAME_PAYLOAD_MAX = 128 << 10,
};

typedef enum belay__frame_kind {
    BELAY__FRAME_SEEK = 1, /* to all nodes, for the name in its payload; no `to_epoch` */
    BELAY__FRAME_OFFER,    /* answers it with a new end; `offset` is how busy the node is */
    BELAY__FRAME_DATA,     /* without a payload, a heartbeat */
    BELAY__FRAME_RESET,    /* the sender's end is gone; the payload says why */
    BELAY__FRAME_PACKET,   /* for a clustered store; the epochs are its processes */
} belay__frame_kind;

enum {
    BELAY__FRAME_GAP = 1,    /* send again from `ack` */
    BELAY__FRAME_ANSWER = 2, /* acknowledge this at once */
};

typedef struct belay__frame {
    belay__frame_kind kind;
    unsigned flags;
    uint64_t node; /* the sender */
    uint64_t from_epoch;
    uint64_t to_epoch;
    uint64_t offset; /* of the payload in the sender's stream */
    uint64_t ack;    /* the sender has this much of the other stream */
    uint64_t limit;  /* ... and room up to here: its credit */
    uint64_t urgent; /* a number that only grows, and overtakes the stream */
    const char *payload;
    size_t size;
} belay__frame;

typedef enum belay__frame_check {
    BELAY__FRAME_OK,
    BELAY__FRAME_MALFORMED,
    BELAY__FRAME_OVERSIZED,
    BELAY__FRAME_WRONG_VERSION,
} belay__frame_check;

/* Fills in `frame`, whose payload then points into `bytes`, or says why not. */
belay__frame_check belay__frame_read(const char *bytes, size_t size, belay__frame *frame);

/* Writes BELAY__FRAME_HEADER bytes and the payload, and returns their number. */
size_t belay__frame_write(const belay__frame *frame, char *bytes);

#endif
