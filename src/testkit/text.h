/* A buffer for text. Adding cannot fail: what there is no memory for is left out, and noted. */
#ifndef BELAY_TESTKIT_TEXT_H
#define BELAY_TESTKIT_TEXT_H

#include "base/buffer.h"

#include <stdarg.h>
#include <string.h>

/* Zero is empty. */
typedef struct belay__text {
    belay__buffer buffer; /* from the C library; a NUL follows what was added last */

    bool is_cut;
} belay__text;

void belay__text_add(belay__text *text, const void *bytes, size_t size);
void belay__text_print(belay__text *text, const char *format, ...) BELAY_PRINTF(2);
void belay__text_vprint(belay__text *text, const char *format, va_list values)
    __attribute__((format(printf, 2, 0)));

static inline void belay__text_put(belay__text *text, const char *string)
{
    belay__text_add(text, string, strlen(string));
}

/* Adds a user's string, with control characters escaped so that it stays on its line. */
void belay__text_quote(belay__text *text, const char *string);

void belay__text_free(belay__text *text);

static inline const char *belay__text_string(const belay__text *text)
{
    return text->buffer.size ? text->buffer.block : "";
}

#endif
