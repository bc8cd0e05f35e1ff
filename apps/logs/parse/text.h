/* Bytes into text that a database takes, and text into JSON strings. */
#ifndef LOGS_TEXT_H
#define LOGS_TEXT_H

#include "buffer.h"

/* Adds `bytes` with U+FFFD in place of each invalid byte and NUL. */
void logs_text_add_repaired(logs_buffer *out, logs_text bytes);

/* Adds `text` without a terminal's colour codes: ESC, '[', digits and semicolons, and 'm'. */
void logs_text_add_uncoloured(logs_buffer *out, logs_text text);

/* Adds valid text as a JSON string. */
void logs_text_add_json(logs_buffer *out, logs_text text);

/* Takes what a JSON string holds as it is: up to a quote, a backslash or a control character. */
logs_text logs_take_json_plain(logs_text *text);

#endif
