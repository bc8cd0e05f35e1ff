#include "testkit/text.h"

#include "base/escape.h"

static const belay__allocator c_library;

/* Adds `size` bytes for the caller to fill, with a NUL after them. NULL if memory has run out. */
static char *extend(belay__text *text, size_t size)
{
    char *added = belay__buffer_extend(&text->buffer, &c_library, size + 1);
    if (!added) {
        text->is_cut = true;
        return NULL;
    }
    text->buffer.size--;
    added[size] = '\0';
    return added;
}

void belay__text_add(belay__text *text, const void *bytes, size_t size)
{
    char *added = size ? extend(text, size) : NULL;
    if (added)
        memcpy(added, bytes, size);
}

void belay__text_vprint(belay__text *text, const char *format, va_list values)
{
    va_list again;
    va_copy(again, values);
    int size = vsnprintf(NULL, 0, format, values);
    char *added = size > 0 ? extend(text, (size_t)size) : NULL;
    if (added)
        (void)vsnprintf(added, (size_t)size + 1, format, again);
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
    size_t most = BELAY__ESCAPE_GROWTH * strlen(string);
    char *added = extend(text, most);
    if (added)
        text->buffer.size -= most - belay__escape_into(added, most + 1, string, BELAY__IN_LINE);
}

void belay__text_free(belay__text *text)
{
    belay__buffer_free(&text->buffer, &c_library);
    text->is_cut = false;
}
