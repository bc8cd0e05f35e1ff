/* Bytes into text that a database takes, and text into JSON strings. */
#ifndef LOGS_TEXT_H
#define LOGS_TEXT_H

#include "base/byte_array.h"
#include "scan.h"

#include <endian.h>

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

typedef unsigned char logs_byte_block __attribute__((vector_size(16)));

static inline bool logs_is_json_plain(char c)
{
    return (unsigned char)c >= ' ' && c != '"' && c != '\\';
}

/* How many bytes at the start of a block are plain. */
static inline size_t logs_count_json_plain(const char *text)
{
    logs_byte_block block;
    memcpy(&block, text, sizeof block);
    block = (logs_byte_block)((block < ' ') | (block == '"') | (block == '\\'));
    uint64_t words[2];
    memcpy(words, &block, sizeof words);
    if (words[0])
        return (size_t)__builtin_ctzll(le64toh(words[0])) / 8;
    return words[1] ? 8 + (size_t)__builtin_ctzll(le64toh(words[1])) / 8 : sizeof block;
}

/* Takes what a JSON string holds as it is: up to a quote, a backslash or a control character. */
static inline logs_text logs_take_json_plain(logs_text *text)
{
    if (text->size < sizeof(logs_byte_block))
        return logs_take_while(text, logs_is_json_plain);
    size_t last = text->size - sizeof(logs_byte_block);
    for (size_t at = 0; at < last; at += sizeof(logs_byte_block)) {
        size_t plain = logs_count_json_plain(text->data + at);
        if (plain < sizeof(logs_byte_block))
            return logs_take_size(text, at + plain);
    }
    /* The last block may overlap the one before, which is all plain. */
    return logs_take_size(text, last + logs_count_json_plain(text->data + last));
}

#endif
