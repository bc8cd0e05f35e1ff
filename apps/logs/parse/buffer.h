/* A growing run of bytes that is reused from record to record, so that an ordinary line allocates
 * nothing. Running out of memory is remembered in `failed` and checked once per record. */
#ifndef LOGS_BUFFER_H
#define LOGS_BUFFER_H

#include "scan.h"

/* All zero is an empty buffer. */
typedef struct logs_buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
} logs_buffer;

bool logs_buffer_grow(logs_buffer *buffer, size_t more);
void logs_buffer_free(logs_buffer *buffer);

/* Makes room for `more` bytes after `size`. */
static inline bool logs_buffer_reserve(logs_buffer *buffer, size_t more)
{
    return more < buffer->capacity - buffer->size || logs_buffer_grow(buffer, more);
}

static inline void logs_buffer_add(logs_buffer *buffer, logs_text text)
{
    if (!logs_buffer_reserve(buffer, text.size))
        return;
    memcpy(buffer->data + buffer->size, text.data, text.size);
    buffer->size += text.size;
}

/* Valid until the buffer next changes. Never has NULL for `data`. */
static inline logs_text logs_buffer_text(const logs_buffer *buffer)
{
    return buffer->data ? (logs_text){buffer->data, buffer->size} : LOGS_TEXT("");
}

#endif
