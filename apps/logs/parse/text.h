/* Bytes into text that a database takes, and text into JSON strings. */
#ifndef LOGS_TEXT_H
#define LOGS_TEXT_H

#include "base/byte_array.h"
#include "scan.h"

/* Appends to a buffer on the heap. */
static inline void logs_buffer_add(bytes *buffer, logs_text text)
{
    if (!bytes_heap_reserve(buffer, text.size))
        return;
    memcpy(buffer->data + buffer->size, text.data, text.size);
    buffer->size += text.size;
}

/* Valid until the buffer next changes. Never has NULL for `data`. */
static inline logs_text logs_buffer_text(const bytes *buffer)
{
    return buffer->data ? (logs_text){buffer->data, buffer->size} : LOGS_TEXT("");
}

/* Adds `raw` with U+FFFD in place of each invalid byte and NUL. */
void logs_text_add_repaired(bytes *out, logs_text raw);

/* Adds `text` without a terminal's colour codes: ESC, '[', digits and semicolons, and 'm'. */
void logs_text_add_uncoloured(bytes *out, logs_text text);

/* Adds a Unicode scalar value as UTF-8. */
void logs_text_add_character(bytes *out, uint32_t code_point);

/* Adds valid text as a JSON string. */
void logs_text_add_json(bytes *out, logs_text text);

/* Takes what a JSON string holds as it is: up to a quote, a backslash or a control character. */
logs_text logs_take_json_plain(logs_text *text);

#endif
