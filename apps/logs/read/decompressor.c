#include "read/decompressor.h"

#include "pipeline.h"

#include <stdio.h>
#define ZLIB_CONST
#include <zlib.h>

enum { PLAIN_MAX = 256 * KIB, GZIP_ONLY = 16 + MAX_WBITS };

typedef struct decompressor {
    z_stream stream;
    bool between_members;
    struct {
        decompressed head;
        unsigned char plain[PLAIN_MAX];
    } answer;
} decompressor;

static void end_stream(void *stream)
{
    inflateEnd(stream);
}

static void start(belay_ctx *ctx, void *state, const void *args)
{
    (void)args;
    decompressor *f = state;
    if (inflateInit2(&f->stream, GZIP_ONLY) != Z_OK)
        THROW(ctx, "memory", "out of memory");
    need(ctx, belay_defer(ctx, BELAY_INSTANCE, end_stream, &f->stream));
}

/* A file may have several members, as after `cat a.gz b.gz`, and be padded with zeros. */
static bool find_member(decompressor *f)
{
    z_stream *z = &f->stream;
    for (; f->between_members && z->avail_in > 0 && *z->next_in == 0; z->avail_in--)
        z->next_in++;
    if (f->between_members && z->avail_in > 0)
        f->between_members = inflateReset(z) != Z_OK;
    return !f->between_members;
}

static void receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    decompressor *f = state;
    z_stream *z = &f->stream;
    if (msg->type == DECOMPRESS_FIRST)
        f->between_members = inflateReset(z) != Z_OK;
    z->next_in = msg->data;
    z->avail_in = msg->size;
    z->next_out = f->answer.plain;
    z->avail_out = PLAIN_MAX;
    int code = Z_STREAM_END;
    while (code == Z_STREAM_END && find_member(f)) {
        code = inflate(z, Z_NO_FLUSH);
        f->between_members = code == Z_STREAM_END;
    }

    decompressed *head = &f->answer.head;
    *head = (decompressed){.taken = msg->size - z->avail_in, .complete = f->between_members};
    if (code < 0 && code != Z_BUF_ERROR)
        snprintf(head->damage, sizeof head->damage, "%s", z->msg ? z->msg : zError(code));
    must(ctx, belay_reply(ctx, DECOMPRESS, &f->answer, sizeof *head + PLAIN_MAX - z->avail_out));
}

/* Its parent waits for its answer, and so cannot decide. */
static const belay_rule rules[] = {
    {.kind = "start", .decision = BELAY_STOP},
    {.decision = BELAY_RESTART},
};

const belay_props decompressor_props = {
    .start = start,
    .receive = receive,
    .state_size = sizeof(decompressor),
    .wrapper = &(const belay_strategy){BELAY_RULES(rules)},
};
