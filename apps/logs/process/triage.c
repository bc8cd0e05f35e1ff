/* The processor's quarantine: gets each chunk that crashed or hung it, and feeds that chunk to the
 * fresh processor a few lines at a time, and one at a time where it fails. A line that fails by
 * itself goes to `rejects` with the failure as its cause. The watcher then gets its answer as if
 * nothing had happened. */
#include "pipeline.h"

#include <stdio.h>
#include <string.h>

enum { GROUP_LINES = 64 };

typedef struct triage {
    wiring wiring;
    belay_ref processor;
    bytes request; /* the chunk and its names */
} triage;

/* Asks the processor for the window's bytes up to `end`. False if it failed on them. */
static bool offer(belay_ctx *ctx, triage *t, const belay_msg *failed, const char *end)
{
    const chunk *whole = failed->data;
    const char *window = (const char *)failed->buffer->data + whole->prelude_size;
    chunk *piece = (chunk *)t->request.data;
    piece->base = proof_start(piece->from.last);
    piece->prelude_size = piece->from.last == 0 ? whole->prelude_size : 0;
    piece->final = whole->final && end == (char *)failed->buffer->data + failed->buffer->size;
    char *start = (char *)window + (piece->base - whole->base) - piece->prelude_size;

    belay_buffer *view =
        need(ctx, belay_buffer_wrap(ctx, BELAY_TURN, start, (size_t)(end - start), NULL));
    belay_msg request = {.type = CHUNK, .data = piece, .size = failed->size, .buffer = view};
    const belay_msg *reply;
    belay_err err = belay_ask(ctx, t->processor, &request, BELAY_FOREVER, &reply);
    if (err == BELAY_EFAILED)
        return false;
    must(ctx, err);
    belay_free(ctx, view);
    piece->from = *(const mark *)reply->data;
    return true;
}

/* Past the `count` lines from `at` on, or the end of the window. */
static const char *past_lines(const belay_msg *failed, const char *at, int count)
{
    const chunk *whole = failed->data;
    const char *end = (const char *)failed->buffer->data + failed->buffer->size;
    while (at && count-- > 0)
        at = encoding_line_end(&whole->encoding, at, end);
    return at ? at : end;
}

static void offer_or_blame(belay_ctx *ctx, triage *t, const belay_msg *failed, const char *end)
{
    chunk *piece = (chunk *)t->request.data;
    if (offer(ctx, t, failed, end))
        return;
    snprintf(piece->blame, sizeof piece->blame, "the parser failed on it: %s", belay_last_error());
    if (!offer(ctx, t, failed, end))
        THROW(ctx, "triage", "the processor fails even without parsing");
    *piece->blame = '\0';
}

/* It stops where the processor takes less than it is offered; the watcher sends the rest again. */
static void sift(belay_ctx *ctx, triage *t, const belay_msg *failed, int group_lines)
{
    const chunk *whole = failed->data;
    const char *window = (const char *)failed->buffer->data + whole->prelude_size;
    const char *end = (const char *)failed->buffer->data + failed->buffer->size;
    const char *at = window + (whole->from.position - whole->base);
    t->request.size = 0;
    bytes_append(ctx, &t->request, failed->data, failed->size);
    chunk *piece = (chunk *)t->request.data;
    piece->piece = true;
    const char *suspect_to = at; /* the end of the latest group that failed */
    do {
        bool singly = at < suspect_to || group_lines == 1;
        const char *next = past_lines(failed, at, singly ? 1 : group_lines);
        if (singly)
            offer_or_blame(ctx, t, failed, next);
        if (singly || offer(ctx, t, failed, next))
            at = next;
        else
            suspect_to = next;
    } while (at < end && at == window + (piece->from.position - whole->base));
    must(ctx, belay_send(ctx, failed->sender, TAKEN, &piece->from, sizeof piece->from));
}

static void receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    triage *t = state;
    const belay_quarantined *q = msg->data;
    belay_msg failed = {.type = q->type,
                        .size = q->size,
                        .sender = q->sender,
                        .data = q + 1,
                        .buffer = msg->buffer};
    t->processor = q->actor;
    if (q->type == SYNC)
        must(ctx, belay_post(ctx, t->processor, &failed, 0));
    else if (!((const chunk *)failed.data)->piece) /* A hang takes too long to have it once more. */
        sift(ctx, t, &failed, belay_failure_is(&q->cause, "timeout") ? 1 : GROUP_LINES);
}

const belay_props triage_props = {
    .start = keep_wiring,
    .receive = receive,
    .state_size = sizeof(triage),
};
