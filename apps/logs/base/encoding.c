#include "base/encoding.h"

#include "base/bytes.h"

#include <iconv.h>
#include <string.h>

static const struct {
    const char *mark;
    size_t size;
    encoding encoding;
} marked[] = {
    {"\xef\xbb\xbf", 3, {"", {'\n'}, 1}},
    {"\xff\xfe\0\0", 4, {"UTF-32LE", {'\n', 0, 0, 0}, 4}}, /* before UTF-16LE, its prefix */
    {"\0\0\xfe\xff", 4, {"UTF-32BE", {0, 0, 0, '\n'}, 4}},
    {"\xff\xfe", 2, {"UTF-16LE", {'\n', 0}, 2}},
    {"\xfe\xff", 2, {"UTF-16BE", {0, '\n'}, 2}},
};

/* Encodes a newline into `out`, and returns its size. */
static size_t encode_newline(iconv_t encoder, char out[16])
{
    char newline = '\n';
    char *in = &newline;
    size_t in_left = 1;
    size_t out_left = 16;
    return iconv(encoder, &in, &in_left, &out, &out_left) == (size_t)-1 ? 0 : 16 - out_left;
}

bool encoding_named(const char *name, encoding *found)
{
    *found = marked[0].encoding;
    if (!name)
        return true;
    if (!*name || strlen(name) >= sizeof found->name)
        return false;
    iconv_t encoder = iconv_open(name, "UTF-8");
    if ((intptr_t)encoder == -1)
        return false;
    char newline[16];
    encode_newline(encoder, newline); /* The first may come with a byte-order mark. */
    size_t width = encode_newline(encoder, newline);
    iconv_close(encoder);
    if (width != 1 && width != 2 && width != 4)
        return false;
    memcpy(found->name, name, strlen(name) + 1);
    memcpy(found->newline, newline, width);
    found->width = (uint32_t)width;
    return true;
}

const encoding *encoding_of(const char *head, size_t size, const encoding *otherwise)
{
    for (size_t i = 0; i < COUNT_OF(marked); i++)
        if (size >= marked[i].size && memcmp(head, marked[i].mark, marked[i].size) == 0)
            return &marked[i].encoding;
    return otherwise;
}

const char *encoding_line_end(const encoding *e, const char *at, const char *end)
{
    if (e->width == 1) {
        const char *newline = memchr(at, e->newline[0], (size_t)(end - at));
        return newline ? newline + 1 : NULL;
    }
    for (; (size_t)(end - at) >= e->width; at += e->width)
        if (at[0] == e->newline[0] && memcmp(at, e->newline, e->width) == 0)
            return at + e->width;
    return NULL;
}
