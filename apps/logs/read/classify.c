#include "read/classify.h"

#include "base/part.h"

#include <string.h>

enum {
    CONTROL_KINDS_MIN = 8, /* text may be full of one or two, as FIX messages are */
    CLEAN_LINE_MIN = 16,
    WIDE_MIN = 8,
};

/* Counts over a sample, with its holes left out. */
typedef struct census {
    size_t size, newlines, nuls, controls;
    size_t inner_holes;
    uint32_t control_kinds; /* a bit for each */
    bool ends_in_hole;
    char last;
} census;

static bool is_control(unsigned char byte)
{
    return byte < ' ' && (byte < '\a' || byte > '\r') && byte != '\033';
}

static census count_bytes(const char *sample, size_t size)
{
    census c = {0};
    for (size_t at = 0; at < size;) {
        size_t run = 0;
        while (at + run < size && sample[at + run] == '\0')
            run++;
        at += run;
        if (run >= HOLE_MIN) {
            c.inner_holes += at < size;
            c.ends_in_hole = at == size;
        } else if (run > 0) {
            c.nuls += run;
            c.size += run;
        } else {
            c.last = sample[at++];
            c.size++;
            c.newlines += c.last == '\n';
            c.controls += is_control((unsigned char)c.last);
            c.control_kinds |= is_control((unsigned char)c.last) ? 1U << c.last : 0;
        }
    }
    return c;
}

/* Whether the sample starts with printable ASCII in units of two or four bytes. */
static bool is_wide(const char *sample, size_t size)
{
    for (size_t width = 2; width <= 4 && size >= WIDE_MIN * width; width *= 2) {
        size_t low = sample[0] ? 0 : width - 1, at = 0;
        while (at < WIDE_MIN * width &&
               (at % width == low ? sample[at] > 0 && !is_control((unsigned char)sample[at])
                                  : sample[at] == '\0'))
            at++;
        if (at == WIDE_MIN * width)
            return true;
    }
    return false;
}

bool classify_is_clean(const char *sample, size_t size)
{
    census c = count_bytes(sample, size);
    return size >= CLEAN_LINE_MIN && c.size == size && c.nuls + c.controls == 0 && c.last == '\n';
}

text_class classify_sample(const char *sample, size_t size, bool after_hole)
{
    /* A log may have some binary data in it, as after a crash. */
    if (classify_is_clean(sample, LESSER(first_line_size(sample, size) + 1, size)))
        return CLASS_TEXT;
    if (is_wide(sample, size))
        return CLASS_WIDE;
    census c = count_bytes(sample, size);
    /* Random bytes have about one control character in ten, and structs have many NULs. */
    if (c.nuls * 4 > c.size ||
        (__builtin_popcount(c.control_kinds) >= CONTROL_KINDS_MIN && c.controls * 25 > c.size))
        return CLASS_BINARY;
    /* Fields of a fixed width, such as those of lastlog, are short texts between holes. */
    if (c.inner_holes > 0 && c.newlines + (c.last == '\n') <= c.inner_holes)
        return CLASS_BINARY;
    bool ends_a_line = c.newlines + c.nuls > 0 || c.size == SAMPLE_SIZE;
    return (after_hole || c.ends_in_hole) && !ends_a_line ? CLASS_FRAGMENT : CLASS_TEXT;
}

bool classify_ends_lines_with_cr(const char *sample, size_t size)
{
    return !memchr(sample, '\n', size) && memchr(sample, '\r', size) != memrchr(sample, '\r', size);
}

const char *classify_container(const char *head, size_t size)
{
    static const struct {
        size_t offset;
        const char *signature, *name;
    } containers[] = {
        {0, "\x04\x22\x4d\x18", "an lz4 file"}, {0, "\x1f\x9d", "a .Z file"},
        {0, "PK\x03\x04", "a zip file"},        {0, "7z\xbc\xaf\x27\x1c", "a 7z file"},
        {0, "LPKSHHRH", "a journald file"},     {257, "ustar", "a tar file"},
    };
    for (size_t i = 0; i < COUNT_OF(containers); i++) {
        size_t offset = containers[i].offset, length = strlen(containers[i].signature);
        if (size >= offset + length &&
            memcmp(head + offset, containers[i].signature, length) == 0 &&
            (offset == 0 || head[offset - 1] == '\0'))
            return containers[i].name;
    }
    return NULL;
}
