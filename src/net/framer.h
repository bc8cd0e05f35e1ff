/* Cutting input into frames, and making frames of output. Nothing here knows of sockets or actors.
 */
#ifndef BELAY_NET_FRAMER_H
#define BELAY_NET_FRAMER_H

#include "memory/cache.h"

#include <belay/net.h>

/* Beside belay_framing: the user's function finds the end. */
enum { BELAY__FRAMED_BY_USER = BELAY_RAW + 1, BELAY__PREFIX_MAX = 8 };

typedef struct belay__framer {
    belay_frame_size_fn *frame_size;
    uint32_t max_bytes;
    uint8_t framing;
    uint8_t prefix_bytes;
    bool little_endian;
} belay__framer;

/* Bytes that have arrived, from `start` to `end`. Zero is empty, and holds no memory. */
typedef struct belay__input {
    char *bytes;
    size_t capacity, start, end;
    size_t needed; /* with fewer bytes than this, no frame is whole */
} belay__input;

typedef enum belay__cut {
    BELAY__CUT_FRAME,
    BELAY__CUT_PARTIAL, /* more input is needed */
    BELAY__CUT_BAD,
    BELAY__CUT_OVERSIZED,
} belay__cut;

/* Aligned to 8 bytes and followed by a zero byte. It lasts until the input is next changed. */
typedef struct belay__frame_view {
    char *data;
    size_t size;
} belay__frame_view;

static inline size_t belay__input_size(const belay__input *input)
{
    return input->end - input->start;
}

/* False when memory has run out. */
bool belay__input_add(belay__input *input, belay__cache *cache, const void *bytes, size_t size);
void belay__input_free(belay__input *input, belay__cache *cache);

/* Whether it is worth looking for a frame. */
static inline bool belay__input_may_hold_frame(const belay__input *input)
{
    return input->end > input->start && belay__input_size(input) >= input->needed;
}

/* Takes the first frame from an input that may hold one. For BELAY__FRAMED_BY_USER, `verdict` is
 * what the user's function has said of the input. */
belay__cut belay__input_cut(belay__input *input, const belay__framer *framer, size_t verdict,
                            belay__frame_view *frame);

/* At the end of the input, takes the bytes that are left: a last line, or else a bad frame. */
belay__cut belay__input_cut_last(belay__input *input, const belay__framer *framer,
                                 belay__frame_view *frame);

/* What goes before and after some bytes to make them one frame. */
typedef struct belay__wrapping {
    char prefix[BELAY__PREFIX_MAX];
    size_t prefix_size;
    bool newline;
} belay__wrapping;

/* Returns NULL, or why the bytes cannot be a frame. */
const char *belay__framer_wrap(const belay__framer *framer, const void *data, size_t size,
                               belay__wrapping *wrapping);

#endif
