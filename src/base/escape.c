/* See escape.h. */
#include "base/escape.h"

#include <string.h>

size_t belay__utf8_size(const char *text)
{
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t size = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t point = bytes[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3fU);
    }
    static const uint32_t least[] = {[2] = 0x80, 0x800, 0x10000};
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point >= least[size] && point <= 0x10ffff && !surrogate ? size : 0;
}

static bool is_control(const char *text)
{
    const unsigned char *bytes = (const unsigned char *)text;
    return bytes[0] < 0x20 || bytes[0] == 0x7f || (bytes[0] == 0xc2 && bytes[1] < 0xa0);
}

/* What stands for one character of the text, or for one byte that is not a character. */
typedef struct escaped {
    char bytes[BELAY__ESCAPE_GROWTH];
    size_t size;
    size_t seen; /* how many characters the reader sees */
} escaped;

static void add(escaped *out, const char *bytes, size_t size, belay__quoting quoting)
{
    for (const char *c = bytes; c < bytes + size; c++) {
        if ((*c == '\\' && quoting >= BELAY__IN_HELP) || (*c == '"' && quoting >= BELAY__IN_LABEL))
            out->bytes[out->size++] = '\\';
        out->bytes[out->size++] = *c;
    }
}

/* Escapes the first character of `*text`, and moves past it. */
static escaped escape_next(const char **text, belay__quoting quoting)
{
    static const char hex[] = "0123456789abcdef";
    const char *at = *text;
    unsigned char byte = (unsigned char)*at;
    size_t size = is_control(at) ? 0 : belay__utf8_size(at);
    *text += size ? size : 1;

    escaped out = {.seen = 1};
    if (byte == '&' && quoting == BELAY__IN_DOT) /* Graphviz expands HTML entities. */
        add(&out, "&amp;", 5, quoting);
    else if (size)
        add(&out, at, size, quoting);
    else if (byte == '\n' && quoting == BELAY__IN_LOG)
        add(&out, "\\n", out.seen = 2, quoting);
    else
        add(&out, (char[]){'\\', 'x', hex[byte >> 4], hex[byte & 15]}, out.seen = 4, quoting);
    return out;
}

size_t belay__escape_into(char *out, size_t room, const char *text, belay__quoting quoting)
{
    size_t size = 0;
    while (*text) {
        escaped next = escape_next(&text, quoting);
        if (next.size >= room - size)
            break;
        memcpy(out + size, next.bytes, next.size);
        size += next.size;
    }
    out[size] = '\0';
    return size;
}

size_t belay__escape(FILE *out, const char *text, belay__quoting quoting)
{
    size_t seen = 0;
    while (*text) {
        escaped next = escape_next(&text, quoting);
        fwrite(next.bytes, 1, next.size, out);
        seen += next.seen;
    }
    return seen;
}
