#include "net/framer.h"

/* A frame is moved down by up to this much, over bytes that are used up. That aligns it, and makes
 * room for the zero byte without touching the next frame. */
enum { HEADROOM = 8 };

bool belay__input_add(belay__input *input, belay__cache *cache, const void *bytes, size_t size)
{
    size_t kept = belay__input_size(input), wanted = HEADROOM + kept + size;
    if (!input->bytes || input->end + size > input->capacity) {
        /* Doubling, and moving only what is half of the block at most, keep the work linear. */
        bool fits = wanted + kept <= input->capacity;
        size_t capacity = fits ? input->capacity : wanted + kept;
        char *block = fits ? input->bytes : belay__cache_alloc(cache, capacity);
        if (!block)
            return false;
        if (input->bytes)
            memmove(block + HEADROOM, input->bytes + input->start, kept);
        if (!fits && input->bytes)
            belay__cache_free(cache, input->bytes, input->capacity);
        *input = (belay__input){block, capacity, HEADROOM, HEADROOM + kept, input->needed};
    }
    memcpy(input->bytes + input->end, bytes, size);
    input->end += size;
    return true;
}

void belay__input_free(belay__input *input, belay__cache *cache)
{
    if (input->bytes)
        belay__cache_free(cache, input->bytes, input->capacity);
    *input = (belay__input){0};
}

/* Uses up `whole` bytes, of which the frame is `size`, from `offset`. */
static belay__cut take(belay__input *input, const belay__framer *framer, size_t offset, size_t size,
                       size_t whole, belay__frame_view *frame)
{
    if (size > framer->max_bytes)
        return BELAY__CUT_OVERSIZED;
    size_t from = input->start + offset;
    char *data = input->bytes + ((from - 1) & ~(size_t)(HEADROOM - 1));
    memmove(data, input->bytes + from, size);
    data[size] = '\0';
    *frame = (belay__frame_view){data, size};
    input->start += whole;
    input->needed = 0;
    return BELAY__CUT_FRAME;
}

static belay__cut wait_for(belay__input *input, size_t needed, size_t limit)
{
    input->needed = needed;
    return needed > limit ? BELAY__CUT_OVERSIZED : BELAY__CUT_PARTIAL;
}

static belay__cut cut_line(belay__input *input, const belay__framer *framer,
                           belay__frame_view *frame)
{
    const char *bytes = input->bytes + input->start;
    size_t size = belay__input_size(input), searched = input->needed ? input->needed - 1 : 0;
    const char *end = memchr(bytes + searched, '\n', size - searched);
    if (!end)
        return wait_for(input, size + 1, framer->max_bytes + strlen("\r\n"));
    size_t length = (size_t)(end - bytes);
    return take(input, framer, 0, length - (length && end[-1] == '\r'), length + 1, frame);
}

static belay__cut cut_prefixed(belay__input *input, const belay__framer *framer,
                               belay__frame_view *frame)
{
    const unsigned char *bytes = (const unsigned char *)input->bytes + input->start;
    size_t width = framer->prefix_bytes;
    if (belay__input_size(input) < width)
        return wait_for(input, width, width);
    uint64_t size = 0;
    for (size_t i = 0; i < width; i++)
        size = size << 8 | bytes[framer->little_endian ? width - 1 - i : i];
    if (size > framer->max_bytes)
        return BELAY__CUT_OVERSIZED;
    size_t whole = width + (size_t)size;
    if (belay__input_size(input) < whole)
        return wait_for(input, whole, whole);
    return take(input, framer, width, (size_t)size, whole, frame);
}

belay__cut belay__input_cut(belay__input *input, const belay__framer *framer, size_t verdict,
                            belay__frame_view *frame)
{
    size_t size = belay__input_size(input);
    switch (framer->framing) {
    case BELAY_LINES:
        return cut_line(input, framer, frame);
    case BELAY_PREFIXED:
        return cut_prefixed(input, framer, frame);
    case BELAY_RAW:
        size = size < framer->max_bytes ? size : framer->max_bytes;
        return take(input, framer, 0, size, size, frame);
    default:
        if (verdict == BELAY_BAD_FRAME)
            return BELAY__CUT_BAD;
        if (verdict == 0 || verdict > size)
            return wait_for(input, verdict ? verdict : size + 1, framer->max_bytes);
        return take(input, framer, 0, verdict, verdict, frame);
    }
}

belay__cut belay__input_cut_last(belay__input *input, const belay__framer *framer,
                                 belay__frame_view *frame)
{
    size_t size = belay__input_size(input);
    if (framer->framing != BELAY_LINES)
        return BELAY__CUT_BAD;
    return take(input, framer, 0, size - (input->bytes[input->end - 1] == '\r'), size, frame);
}

const char *belay__framer_wrap(const belay__framer *framer, const void *data, size_t size,
                               belay__wrapping *wrapping)
{
    *wrapping = (belay__wrapping){.newline = framer->framing == BELAY_LINES};
    if (wrapping->newline && size && memchr(data, '\n', size))
        return "data: holds a newline, so it is not one line";
    if (framer->framing != BELAY_PREFIXED)
        return NULL;
    size_t width = wrapping->prefix_size = framer->prefix_bytes;
    for (size_t i = 0; i < width; i++, size >>= 8)
        wrapping->prefix[framer->little_endian ? i : width - 1 - i] = (char)(size & 0xff);
    return size ? "size: does not fit in prefix_bytes" : NULL;
}
