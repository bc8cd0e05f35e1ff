/* However bytes are cut into reads, each framer finds the frames that it finds in one read, keeps
 * to its limit, and wraps a frame so that it comes out the same. example-kv's parser is the user's
 * function. The first four bytes choose the framer and the cuts. */
#include "../../examples/kv/protocol.h"
#include "net/framer.h"

#include <stdlib.h>

#define CHECK(condition) ((condition) ? (void)0 : abort())

static belay__heap heap = {.mode = BELAY__HEAP_CHECKED};
static belay__cache cache = {.heap = &heap};

static belay__cut cut(belay__input *input, const belay__framer *framer, belay__frame_view *frame)
{
    if (!belay__input_may_hold_frame(input))
        return BELAY__CUT_PARTIAL;
    size_t verdict = framer->frame_size
                         ? framer->frame_size(input->bytes + input->start, belay__input_size(input))
                         : 0;
    return belay__input_cut(input, framer, verdict, frame);
}

static void check_round_trip(const belay__framer *framer, belay__frame_view frame)
{
    belay__wrapping wrapping;
    belay__input input = {0};
    belay__frame_view again;
    CHECK(!belay__framer_wrap(framer, frame.data, frame.size, &wrapping));
    if (wrapping.newline && frame.size && frame.data[frame.size - 1] == '\r')
        return; /* that would be read as part of the line's end */
    CHECK(belay__input_add(&input, &cache, wrapping.prefix, wrapping.prefix_size) &&
          belay__input_add(&input, &cache, frame.data, frame.size) &&
          belay__input_add(&input, &cache, "\n", wrapping.newline));
    CHECK(cut(&input, framer, &again) == BELAY__CUT_FRAME && !belay__input_size(&input));
    CHECK(again.size == frame.size && memcmp(again.data, frame.data, frame.size) == 0);
    belay__input_free(&input, &cache);
}

static uint64_t take_frame(uint64_t digest, const belay__framer *framer, belay__frame_view frame)
{
    CHECK(frame.size <= framer->max_bytes && (uintptr_t)frame.data % 8 == 0 &&
          !frame.data[frame.size]);
    check_round_trip(framer, frame);
    if (framer->frame_size) {
        request words = request_open(frame.data, frame.size);
        for (size_t i = 0; i < words.count; i++) {
            text word = request_word(&words);
            CHECK(word.bytes >= frame.data && word.bytes + word.size < frame.data + frame.size);
            word_to_integer(word, &(int64_t){0});
        }
    }
    for (size_t i = 0; i < frame.size; i++)
        digest = digest * 257 + (unsigned char)frame.data[i] + 1;
    return framer->framing == BELAY_RAW ? digest
                                        : digest * 257 + 300; /* raw frames are the reads */
}

/* A digest of the frames, and of whether the input was good to its end. */
static uint64_t read_all(const belay__framer *framer, const uint8_t *bytes, size_t size,
                         uint64_t seed, size_t read_max)
{
    belay__input input = {0};
    belay__frame_view frame;
    belay__cut result = BELAY__CUT_PARTIAL;
    uint64_t digest = 0;
    for (size_t part; size && result == BELAY__CUT_PARTIAL; bytes += part, size -= part) {
        part = read_max ? belay__random(&seed) % read_max + 1 : size;
        part = part < size ? part : size;
        CHECK(belay__input_add(&input, &cache, bytes, part));
        while ((result = cut(&input, framer, &frame)) == BELAY__CUT_FRAME)
            digest = take_frame(digest, framer, frame);
        CHECK(result != BELAY__CUT_PARTIAL ||
              belay__input_size(&input) <= framer->max_bytes + BELAY__PREFIX_MAX);
    }
    if (result == BELAY__CUT_PARTIAL && belay__input_size(&input) &&
        (result = belay__input_cut_last(&input, framer, &frame)) == BELAY__CUT_FRAME)
        digest = take_frame(digest, framer, frame);
    belay__input_free(&input, &cache);
    return digest + (result == BELAY__CUT_BAD || result == BELAY__CUT_OVERSIZED);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 4)
        return 0;
    belay__framer framer = {.framing = data[0] % 4,
                            .prefix_bytes = (uint8_t)(data[0] / 4 % 8 + 1),
                            .little_endian = data[0] & 32,
                            .max_bytes = 1U + data[1]};
    if (framer.framing == BELAY__FRAMED_BY_USER)
        framer.frame_size = request_size;
    CHECK(read_all(&framer, data + 4, size - 4, 0, 0) ==
          read_all(&framer, data + 4, size - 4, data[2], 1U + data[3] % 32));
    return 0;
}
