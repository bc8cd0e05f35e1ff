#include "mailbox/local_queue.h"

#include "mailbox/mailbox.h"

void belay__local_queue_divert(belay__run_queue *queue)
{
    belay__envelope **slot = belay__local_slot(queue, queue->out++), *envelope = *slot;
    belay__cell *cell = belay__local_cell(envelope);
    *slot = NULL;
    cell->mailbox = belay__envelopes_join(belay__envelopes_of(envelope), cell->mailbox);
    belay__mailbox_count(cell, belay__usage_of(envelope->size));
    belay__run_queue_push(queue, cell);
}

void belay__local_queue_spill(belay__run_queue *queue)
{
    while (queue->out != queue->in)
        belay__local_queue_divert(queue);
}

void belay__local_queue_free(belay__runner *r)
{
    for (uint32_t position = 0; position < BELAY__LOCAL_QUEUE_SIZE; position++) {
        belay__envelope **slot = belay__local_slot(&r->queue, position);
        if (*slot)
            belay__cache_free(&r->ctx.cache, *slot, BELAY__LINE_BYTES);
        *slot = NULL;
    }
}
