/* Feeds frames to all that reads them: the frame reader, a stream, and the reader of records.
 *
 * The input is a series of steps: a control byte, a length byte, and that many bytes. These are a
 * whole frame or, so that the fuzzer gets past the header, the payload of one that fits. */
#include "nats/records.h"
#include "nats/stream.h"

#include <stdlib.h>

enum { WINDOW = 1024, WRAP = 1, WRITE = 2, READ = 4, SEND = 8, TIME_SHIFT = 4 };

static const belay__allocator allocator;
static const belay__stream_rules rules = {&allocator, WINDOW, 16};

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void take_frame(belay__stream *stream, const uint8_t *data, size_t size, uint64_t now)
{
    /* In a block of its own, so that the sanitizer sees any read past it. */
    char *bytes = malloc(size ? size : 1), again[256];
    memcpy(bytes, data, size);
    belay__frame frame;
    if (belay__frame_read(bytes, size, &frame) == BELAY__FRAME_OK) {
        require(belay__frame_write(&frame, again) == size && memcmp(again, bytes, size) == 0);
        if (frame.kind == BELAY__FRAME_DATA)
            belay__stream_receive(stream, &frame, now);
    }
    free(bytes);
}

typedef struct reader {
    belay__buffer bytes;
    belay__wire_head expected, copy_written, copy_read;
} reader;

/* Each record that is taken must survive being written and read again. */
static void take_records(belay__stream *stream, reader *r)
{
    require(belay__buffer_move(&r->bytes, &stream->in, &allocator));
    belay__wire wire, again;
    while (belay__records_take(&r->bytes, &r->expected, &wire) == BELAY__READ_RECORD) {
        require((uintptr_t)wire.data % 8 == 0);
        belay__buffer copy = {0};
        require(belay__records_add(&copy, &allocator, &r->copy_written, &wire));
        require(belay__records_take(&copy, &r->copy_read, &again) == BELAY__READ_RECORD);
        require(memcmp(&again.head, &wire.head, sizeof wire.head) == 0 &&
                memcmp(again.data, wire.data, wire.head.size) == 0 &&
                again.buffer_size == wire.buffer_size);
        belay__buffer_free(&copy, &allocator);
    }
}

static void send_frames(belay__stream *stream, uint64_t now)
{
    char bytes[BELAY__FRAME_HEADER + 100];
    for (belay__frame frame; belay__stream_next(stream, now, 100, &frame);) {
        require(frame.offset + frame.size <= stream->limit);
        belay__frame_write(&frame, bytes);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    belay__stream stream = {.rules = &rules};
    reader reading = {0};
    uint64_t now = 0;
    send_frames(&stream, now);
    for (size_t at = 0; size - at >= 2 && data[at + 1] <= size - at - 2; at += 2u + data[at + 1]) {
        const uint8_t control = data[at], length = data[at + 1], *bytes = data + at + 2;
        now += control >> TIME_SHIFT;
        belay__frame next = {.kind = BELAY__FRAME_DATA,
                             .offset = stream.received,
                             .payload = (const char *)bytes,
                             .size = length};
        if (control & WRAP)
            belay__stream_receive(&stream, &next, now);
        else
            take_frame(&stream, bytes, length, now);
        if (control & WRITE)
            require(belay__buffer_add(&stream.out, &allocator, bytes, length));
        if (control & READ)
            take_records(&stream, &reading);
        if (control & SEND)
            send_frames(&stream, now);
        require(stream.acked <= stream.sent && stream.sent <= stream.reached &&
                stream.reached <= stream.acked + stream.out.size && stream.in.size <= WINDOW);
    }
    belay__stream_free(&stream);
    belay__buffer_free(&reading.bytes, &allocator);
    return 0;
}
