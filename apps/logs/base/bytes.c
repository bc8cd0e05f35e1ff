#include "base/bytes.h"

#include "parse/parse.h"

#include <endian.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void must(belay_ctx *ctx, belay_err err)
{
    if (err != BELAY_OK)
        THROW(ctx, "runtime", "%s: %s", belay_strerror(err), belay_last_error());
}

void *need(belay_ctx *ctx, void *resource)
{
    if (!resource)
        THROW(ctx, "memory", "out of memory");
    return resource;
}

void text_set(belay_ctx *ctx, char **slot, const char *text)
{
    if (*slot && strcmp(*slot, text) == 0)
        return;
    size_t size = strlen(text) + 1;
    char *copy = memcpy(need(ctx, belay_alloc(ctx, BELAY_INSTANCE, size)), text, size);
    belay_free(ctx, *slot);
    *slot = copy;
}

static void *reallocate_in_instance(void *ctx, const bytes *b, size_t capacity)
{
    char *data = need(ctx, belay_alloc(ctx, BELAY_INSTANCE, capacity));
    if (b->data)
        memcpy(data, b->data, b->size);
    belay_free(ctx, b->data);
    return data;
}

char *bytes_reserve(belay_ctx *ctx, bytes *b, size_t more)
{
    if (!bytes_make_room(b, more, reallocate_in_instance, ctx))
        THROW(ctx, "memory", "out of memory");
    return b->data + b->size;
}

void bytes_append(belay_ctx *ctx, bytes *b, const void *data, size_t size)
{
    char *room = bytes_reserve(ctx, b, size);
    if (size > 0)
        memcpy(room, data, size);
    b->size += size;
}

void bytes_printf(belay_ctx *ctx, bytes *b, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, values);
    va_end(values);
    char *room = bytes_reserve(ctx, b, size + 1);
    va_start(values, format);
    vsnprintf(room, size + 1, format, values);
    va_end(values);
    b->size += size;
}

void bytes_append_storable(belay_ctx *ctx, bytes *b, const char *text)
{
    size_t size = strlen(text);
    if (logs_text_count_invalid(text, size) == 0)
        bytes_append(ctx, b, text, size);
    else
        b->size += logs_text_escape(text, size, bytes_reserve(ctx, b, 4 * size));
    *bytes_reserve(ctx, b, 1) = '\0';
}

void bytes_drop_front(bytes *b, size_t size)
{
    if (size == 0)
        return;
    b->size -= size;
    memmove(b->data, b->data + size, b->size);
}

void bytes_free(belay_ctx *ctx, bytes *b)
{
    belay_free(ctx, b->data);
    *b = (bytes){0};
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ le64toh(word)) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

uint64_t hash_bytes(uint64_t seed, const void *data, size_t size)
{
    const char *at = data;
    uint64_t hash = mix(mix(1, htole64(seed)), htole64(size));
    uint64_t word;
    for (; size >= sizeof word; at += sizeof word, size -= sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = mix(hash, word);
    }
    word = 0;
    if (size > 0)
        memcpy(&word, at, size);
    return mix(mix(hash, word), 0) >> 1;
}

uint64_t hash_text(uint64_t seed, const char *text)
{
    return hash_bytes(seed, text, strlen(text));
}
