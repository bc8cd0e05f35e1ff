/* Finds the line that crashed or hung the processor. As the processor's quarantine, this actor gets
 * each chunk that failed, and sends it to the restarted processor in groups of lines. A group that
 * fails is sent one line at a time, and a line that fails alone goes to `rejects` with the failure
 * as its cause. The watcher then gets the answer that the processor would have given. */
#include "pipeline.h"

#include <stdio.h>
#include <string.h>

enum { GROUP_LINES = 64 };

typedef struct bisector {
    stage_args args;
    belay_ref processor;
    bytes request; /* the data of the next CHUNK message: a `chunk` and the file's names */
} bisector;

/* Has the processor handle the failed chunk from where the request stands up to `end`, and moves
 * the request on. Returns false if the processor failed on those bytes. */
static bool process(belay_ctx *ctx, bisector *b, const belay_msg *failed, const char *end)
{
    const chunk *whole = failed->data;
    const char *window = (const char *)failed->buffer->data + whole->prelude_size;
    chunk *piece = (chunk *)b->request.data;
    piece->base = tail_start(piece->from.last);
    piece->prelude_size = piece->from.last == 0 ? whole->prelude_size : 0;
    piece->final = whole->final && end == (char *)failed->buffer->data + failed->buffer->size;
    char *start = (char *)window + (piece->base - whole->base) - piece->prelude_size;

    belay_buffer *view =
        need(ctx, belay_buffer_wrap(ctx, BELAY_TURN, start, (size_t)(end - start), NULL));
    belay_msg request = {.type = CHUNK, .data = piece, .size = failed->size, .buffer = view};
    const belay_msg *reply;
    belay_err err = belay_ask(ctx, b->processor, &request, BELAY_FOREVER, &reply);
    if (err == BELAY_EFAILED)
        return false;
    must(ctx, err);
    belay_free(ctx, view);
    piece->from = *(const mark *)reply->data;
    return true;
}

/* Returns the end of the `count` lines that start at `at`, or of the chunk if it has fewer. */
static const char *past_lines(const belay_msg *failed, const char *at, int count)
{
    const chunk *whole = failed->data;
    const char *end = (const char *)failed->buffer->data + failed->buffer->size;
    while (at && count-- > 0)
        at = encoding_line_end(&whole->encoding, at, end);
    return at ? at : end;
}

static void process_or_reject(belay_ctx *ctx, bisector *b, const belay_msg *failed, const char *end)
{
    chunk *piece = (chunk *)b->request.data;
    if (process(ctx, b, failed, end))
        return;
    snprintf(piece->blame, sizeof piece->blame, "the parser failed on it: %s", belay_last_error());
    if (!process(ctx, b, failed, end))
        THROW(ctx, "bisector", "the processor fails even without parsing");
    *piece->blame = '\0';
}

/* Works through the failed chunk. If the processor takes less than it is sent, as with a last line
 * that is incomplete, this stops there, and the watcher sends the rest again. */
static void bisect(belay_ctx *ctx, bisector *b, const belay_msg *failed, int group_lines)
{
    const chunk *whole = failed->data;
    const char *window = (const char *)failed->buffer->data + whole->prelude_size;
    const char *end = (const char *)failed->buffer->data + failed->buffer->size;
    const char *at = window + (whole->from.position - whole->base);
    b->request.size = 0;
    bytes_append(ctx, &b->request, failed->data, failed->size);
    chunk *piece = (chunk *)b->request.data;
    piece->piece = true;
    const char *failed_to = at; /* the end of the latest group that failed */
    do {
        bool singly = at < failed_to || group_lines == 1;
        const char *next = past_lines(failed, at, singly ? 1 : group_lines);
        if (singly)
            process_or_reject(ctx, b, failed, next);
        if (singly || process(ctx, b, failed, next))
            at = next;
        else
            failed_to = next;
    } while (at < end && at == window + (piece->from.position - whole->base));
    must(ctx, belay_send(ctx, failed->sender, TAKEN, &piece->from, sizeof piece->from));
}

static void receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    bisector *b = state;
    const belay_quarantined *q = msg->data;
    belay_msg failed = {.type = q->type,
                        .size = q->size,
                        .sender = q->sender,
                        .data = q + 1,
                        .buffer = msg->buffer};
    b->processor = q->actor;
    /* A piece is one of our own requests, whose failure process() has seen already. After a hang,
     * lines go singly from the start, since each failure costs a whole timeout. */
    if (q->type != CHUNK)
        must(ctx, belay_post(ctx, b->processor, &failed, 0));
    else if (!((const chunk *)failed.data)->piece)
        bisect(ctx, b, &failed, belay_failure_is(&q->cause, "timeout") ? 1 : GROUP_LINES);
}

const belay_props bisector_props = {
    .start = keep_stage_args,
    .receive = receive,
    .state_size = sizeof(bisector),
};
