/* Gathers parts into batches, each of which is one transaction. The writer cannot do that itself:
 * a retry brings back one message, so all that a lost transaction held must be in that message. */
#include "pipeline.h"

#include <string.h>

enum {
    BATCH_SIZE = 3 * MIB,
    LINGER_MS = 50, /* how long a part waits for others to share its transaction */
};

typedef struct batcher {
    stage_args args;
    belay_buffer *batch; /* NULL while there are no parts */
    size_t filled;
} batcher;

static void flush(belay_ctx *ctx, batcher *b)
{
    if (!b->batch)
        return;
    uint64_t filled = b->filled;
    belay_msg msg = {.type = BATCH, .data = &filled, .size = sizeof filled, .buffer = b->batch};
    must(ctx, belay_post(ctx, b->args.next, &msg, 0));
    must(ctx, belay_timer_cancel(ctx, 0));
    belay_free(ctx, b->batch);
    b->batch = NULL;
}

static void add(belay_ctx *ctx, batcher *b, const void *data, size_t size)
{
    if (!batch_is_sound(data, size))
        THROW(ctx, "part", "the processor sent a damaged part");
    if (b->batch && size > b->batch->size - b->filled)
        flush(ctx, b);
    if (!b->batch) {
        b->batch = need(ctx, belay_buffer_create(ctx, BELAY_INSTANCE, GREATER(size, BATCH_SIZE)));
        b->filled = 0;
        must(ctx, belay_timer_start(ctx, 0, LINGER_MS, 0));
    }
    memcpy((char *)b->batch->data + b->filled, data, size);
    b->filled += size;
}

static void receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    batcher *b = state;
    if (msg->type == PART)
        add(ctx, b, msg->data, msg->size);
    else
        flush(ctx, b);
    if (msg->type == SYNC)
        must(ctx, belay_post(ctx, b->args.next, msg, 0));
}

const belay_props batcher_props = {
    .start = keep_stage_args,
    .receive = receive,
    .state_size = sizeof(batcher),
};
