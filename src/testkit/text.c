#include "testkit/text.h"

#include <stdio.h>
#include <stdlib.h>

/* Makes room for `size` more bytes and a NUL. */
static bool reserve(belay__text *text, size_t size)
{
    enum { ROOM_MIN = 256 };
    if (size < text->room - text->size)
        return true;
    size_t room = 2 * text->size + size + ROOM_MIN;
    char *bytes = realloc(text->bytes, room);
    if (!bytes) {
        text->is_cut = true;
        return false;
    }
    text->bytes = bytes;
    text->room = room;
    return true;
}

void belay__text_add(belay__text *text, const void *bytes, size_t size)
{
    if (!size || !reserve(text, size))
        return;
    memcpy(text->bytes + text->size, bytes, size);
    text->size += size;
    text->bytes[text->size] = '\0';
}

void belay__text_vprint(belay__text *text, const char *format, va_list values)
{
    va_list again;
    va_copy(again, values);
    int size = vsnprintf(NULL, 0, format, values);
    if (size > 0 && reserve(text, (size_t)size))
        text->size += (size_t)vsnprintf(text->bytes + text->size, (size_t)size + 1, format, again);
    va_end(again);
}

void belay__text_print(belay__text *text, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    belay__text_vprint(text, format, values);
    va_end(values);
}

void belay__text_quote(belay__text *text, const char *string)
{
    for (const unsigned char *at = (const unsigned char *)string; *at; at++) {
        if (*at < ' ' || *at == 0x7f)
            belay__text_print(text, "\\x%02x", *at);
        else
            belay__text_add(text, at, 1);
    }
}

void belay__text_free(belay__text *text)
{
    free(text->bytes);
    *text = (belay__text){0};
}
