/* See log_queue.h. An entry is stored as its fixed fields, its path and its text. */
#include "observe/log_queue.h"

#define FIXED_BYTES offsetof(belay__log_entry, path)

/* How many of `size` bytes at `offset` come before the ring wraps around. */
static size_t before_wrap(size_t offset, size_t size)
{
    size_t left = BELAY__LOG_QUEUE_BYTES - offset;
    return size < left ? size : left;
}

static void put(belay__log_queue *queue, const void *bytes, size_t size)
{
    size_t tail = (queue->head + queue->size) % BELAY__LOG_QUEUE_BYTES;
    size_t first = before_wrap(tail, size);
    memcpy(queue->ring + tail, bytes, first);
    memcpy(queue->ring, (const char *)bytes + first, size - first);
    queue->size += size;
}

static void take(belay__log_queue *queue, void *bytes, size_t size)
{
    size_t first = before_wrap(queue->head, size);
    memcpy(bytes, queue->ring + queue->head, first);
    memcpy((char *)bytes + first, queue->ring, size - first);
    queue->size -= size;
    /* An empty queue starts over, so a log that keeps up touches only the ring's first pages. */
    queue->head = queue->size ? (queue->head + size) % BELAY__LOG_QUEUE_BYTES : 0;
}

bool belay__log_queue_push(belay__log_queue *queue, const belay__log_entry *entry, size_t spare)
{
    size_t size = FIXED_BYTES + entry->path_size + 1 + entry->text_size + 1;
    if (queue->size + size + spare > BELAY__LOG_QUEUE_BYTES)
        return false;
    put(queue, entry, FIXED_BYTES);
    put(queue, entry->path, entry->path_size + 1);
    put(queue, entry->text, entry->text_size + 1);
    return true;
}

bool belay__log_queue_pop(belay__log_queue *queue, belay__log_entry *entry)
{
    if (!queue->size)
        return false;
    take(queue, entry, FIXED_BYTES);
    take(queue, entry->path, entry->path_size + 1);
    take(queue, entry->text, entry->text_size + 1);
    return true;
}
