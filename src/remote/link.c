#include "remote/link.h"

/* A smaller buffer is copied, which is cheaper than keeping the mapping that backs it alive. */
enum { KEEP_FROM_BYTES = 1 << 20 };

static void release_backing(void *backing)
{
    belay__shared_release(backing);
}

belay__shared *belay__arrival_buffer(const belay__arrival *arrival,
                                     const belay__allocator *allocator)
{
    const belay__wire *wire = &arrival->wire;
    belay__shared *shared;
    if (arrival->backing && wire->buffer_size >= KEEP_FROM_BYTES) {
        shared = belay__shared_create(allocator, (void *)wire->buffer, wire->buffer_size,
                                      release_backing, arrival->backing);
        if (shared)
            belay__shared_retain(arrival->backing);
    } else {
        shared = belay__shared_create(allocator, NULL, wire->buffer_size, NULL, NULL);
        if (shared && wire->buffer_size)
            memcpy(shared->view.buffer.data, wire->buffer, wire->buffer_size);
    }
    return shared;
}
