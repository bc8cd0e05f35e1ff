/* See escape.h. */
#include "base/escape.h"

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

static void quote(FILE *out, const char *bytes, size_t size, belay__quoting quoting)
{
    for (const char *c = bytes; c < bytes + size; c++) {
        if ((*c == '\\' && quoting >= BELAY__IN_HELP) || (*c == '"' && quoting >= BELAY__IN_LABEL))
            putc('\\', out);
        putc(*c, out);
        if (*c == '&' && quoting == BELAY__IN_DOT) /* Graphviz expands HTML entities */
            fputs("amp;", out);
    }
}

size_t belay__escape(FILE *out, const char *text, belay__quoting quoting)
{
    size_t seen = 0;
    while (*text) {
        size_t size = is_control(text) ? 0 : belay__utf8_size(text);
        if (size) {
            quote(out, text, size, quoting);
            text += size;
            seen++;
        } else {
            char code[sizeof "\\xff"];
            snprintf(code, sizeof code, "\\x%02x", (unsigned char)*text++);
            quote(out, code, sizeof code - 1, quoting);
            seen += sizeof code - 1;
        }
    }
    return seen;
}
