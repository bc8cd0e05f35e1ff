#include "base/part.h"

#include <string.h>

/* An ending is the hash of the last lines, with the low bits taken from that of the very last. */
#define LAST_LINE_BITS UINT64_C(0x7fffffff)

const part *batch_next(const belay_buffer *batch, const part *previous)
{
    const char *start = batch->data;
    size_t at = previous ? (size_t)((const char *)previous - start) + previous->size : 0;
    return at < batch->size ? (const part *)(start + at) : NULL;
}

const mark *mark_list_next(const belay_buffer *list, const mark *previous)
{
    const char *start = list->data;
    size_t at = 0;
    if (previous) {
        const char *path = (const char *)(previous + 1);
        at = (size_t)(path - start) + (strlen(path) / 8 + 1) * 8;
    }
    return at < list->size ? (const mark *)(start + at) : NULL;
}

static bool is_inside(slice s, uint64_t text_size)
{
    return (uint64_t)s.at + s.size <= text_size;
}

static bool is_name(const part *p, slice s, uint64_t text_size)
{
    return text_size > 0 && is_inside(s, text_size - 1) && part_text(p)[s.at + s.size] == '\0';
}

static bool row_is_sound(const part *p, const row *r, uint64_t text_size)
{
    for (int i = 0; i < ROW_TEXTS; i++)
        if (r->texts[i].at != SLICE_NULL && !is_inside(r->texts[i], text_size))
            return false;
    return r->start <= p->to.position && r->texts[ROW_RAW].at != SLICE_NULL;
}

static bool part_is_sound(const part *p, size_t room)
{
    if (room < sizeof *p || p->size > room || p->size % 8 != 0 ||
        p->size < sizeof *p + (uint64_t)p->row_count * sizeof(row))
        return false;
    uint64_t text_size = p->size - sizeof *p - p->row_count * sizeof(row);
    if ((part_is_bare(p) ? p->row_count > 0 : p->base > tail_start(p->from)) ||
        p->from > p->to.position || p->to.position - p->base > text_size ||
        p->to.last > p->to.position || !is_name(p, p->file, text_size) ||
        !is_name(p, p->real_path, text_size))
        return false;
    for (uint32_t i = 0; i < p->row_count; i++)
        if (!row_is_sound(p, &part_rows(p)[i], text_size))
            return false;
    return true;
}

bool batch_is_sound(const void *data, size_t size)
{
    for (size_t at = 0; at < size;) {
        const part *p = (const part *)((const char *)data + at);
        if (!part_is_sound(p, size - at))
            return false;
        at += p->size;
    }
    return true;
}

size_t first_line_size(const char *head, size_t size)
{
    const char *newline = memchr(head, '\n', size);
    return newline ? (size_t)(newline - head) : size;
}

size_t ending_start(const char *text, size_t size, int count)
{
    size_t limit = size - LESSER(size, ENDING_SIZE_MAX);
    size_t start = size;
    for (int lines = 0; lines < count && start > limit; lines++) {
        const char *newline = memrchr(text + limit, '\n', start - 1 - limit);
        start = newline ? (size_t)(newline + 1 - text) : limit;
    }
    return start;
}

static uint64_t hash_last_lines(const char *text, size_t size, int count)
{
    size_t start = ending_start(text, size, count);
    return hash_bytes(0, text + start, size - start);
}

bool ending_has_last_line(uint64_t ending, const char *text, size_t size)
{
    return ((ending ^ hash_last_lines(text, size, 1)) & LAST_LINE_BITS) == 0;
}

uint64_t ending_hash(const char *text, size_t size)
{
    const char *newline = memrchr(text, '\n', size);
    if (!newline)
        return 0;
    size = (size_t)(newline + 1 - text);
    return (hash_last_lines(text, size, ENDING_LINES) & ~LAST_LINE_BITS) |
           (hash_last_lines(text, size, 1) & LAST_LINE_BITS);
}

void mark_advance(mark *m, uint64_t position, const char *window, uint64_t base)
{
    uint64_t start = tail_start(position);
    m->position = position;
    m->tail = hash_bytes(0, window + (start - base), position - start);
    m->ending = ending_hash(window + (start - base), position - start);
    if (base > 0)
        return;
    size_t head_size = (size_t)LESSER(position, SAMPLE_SIZE);
    m->head = hash_bytes(0, window, head_size);
    m->first = hash_bytes(0, window, first_line_size(window, head_size));
}

mark part_mark_at(const part *p, uint64_t position)
{
    mark m = p->to;
    mark_advance(&m, position, part_text(p), p->base);
    m.last = position;
    m.skipping = 0;
    return m;
}
