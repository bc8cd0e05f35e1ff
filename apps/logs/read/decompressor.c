#include "read/decompressor.h"

#include "pipeline.h"
#include "read/codec.h"

#include <stdio.h>

enum { PLAIN_MAX = 256 * KIB };

typedef struct decompressor {
    codec *codec; /* NULL between members */
    void *codec_cleanup;
    struct {
        decompressed head;
        unsigned char plain[PLAIN_MAX];
    } answer;
} decompressor;

static void close_codec(void *c)
{
    codec_close(c);
}

static void end_member(belay_ctx *ctx, decompressor *d)
{
    belay_free(ctx, d->codec_cleanup);
    d->codec = d->codec_cleanup = NULL;
}

/* A file may have several members, as after `cat a.gz b.gz`, and be padded with zeros. Returns
 * false if none begins in these bytes. */
static bool begin_member(belay_ctx *ctx, decompressor *d, codec_buffers *b, size_t request_size)
{
    for (; b->in_size > 0 && *b->in == 0; b->in_size--)
        b->in++;
    bool more_may_follow = b->in_size < request_size;
    if (b->in_size == 0 || (b->in_size < SIGNATURE_MAX && more_may_follow))
        return false;
    compression format = compression_of(b->in, b->in_size);
    d->answer.head.foreign = format == PLAIN;
    if (format == PLAIN)
        return false;
    codec *opened = need(ctx, codec_open(format));
    d->codec_cleanup = need(ctx, belay_defer(ctx, BELAY_INSTANCE, close_codec, opened));
    d->codec = opened;
    return true;
}

static void receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    decompressor *d = state;
    decompressed *head = &d->answer.head;
    *head = (decompressed){0};
    if (msg->type == DECOMPRESS_FIRST)
        end_member(ctx, d);
    codec_buffers b = {msg->data, msg->size, d->answer.plain, PLAIN_MAX};
    const char *damage = "";
    while ((d->codec || begin_member(ctx, d, &b, msg->size)) && codec_step(d->codec, &b, &damage))
        end_member(ctx, d);

    head->taken = msg->size - (uint32_t)b.in_size;
    head->complete = !d->codec;
    snprintf(head->damage, sizeof head->damage, "%s", damage);
    must(ctx, belay_reply(ctx, DECOMPRESS, &d->answer, sizeof *head + PLAIN_MAX - b.out_size));
}

/* Its parent waits for its answer, and so cannot decide. */
static const belay_rule rules[] = {
    {.kind = "start", .decision = BELAY_STOP},
    {.decision = BELAY_RESTART},
};

const belay_props decompressor_props = {
    .receive = receive,
    .state_size = sizeof(decompressor),
    .wrapper = &(const belay_strategy){BELAY_RULES(rules)},
};
