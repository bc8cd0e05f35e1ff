/* The slow paths of logs_buffer. */
#include "buffer.h"

#include <stdlib.h>

enum { LEAST_CAPACITY = 256 };

bool logs_buffer_grow(logs_buffer *buffer, size_t more)
{
    size_t needed = buffer->size + more;
    size_t capacity = needed + needed / 2 + LEAST_CAPACITY;
    char *data = more < SIZE_MAX / 4 ? realloc(buffer->data, capacity) : NULL;
    if (!data) {
        buffer->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void logs_buffer_free(logs_buffer *buffer)
{
    free(buffer->data);
    *buffer = (logs_buffer){0};
}
