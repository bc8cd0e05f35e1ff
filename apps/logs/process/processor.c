/* The processor turns chunks into parts. It runs in a process of its own, as it reads bytes that
 * anybody may have written, and it keeps no text between chunks, so a restart loses nothing. */
#include "pipeline.h"
#include "process/records.h"

typedef struct processor {
    belay_ref batcher;
    workspace space;
} processor;

static void free_parser(void *parser)
{
    logs_parser_free(parser);
}

static void start(belay_ctx *ctx, void *state, const void *args)
{
    processor *p = state;
    const stage_args *w = args;
    char error[LOGS_PARSE_ERROR_SIZE];
    p->batcher = w->next;
    p->space.parser = logs_parser_new(&w->options->parse, error);
    if (!p->space.parser)
        THROW(ctx, "parser", "%s", error);
    need(ctx, belay_defer(ctx, BELAY_INSTANCE, free_parser, p->space.parser));
}

static void receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    processor *p = state;
    if (msg->type != CHUNK) {
        must(ctx, belay_post(ctx, p->batcher, msg, 0));
        if (msg->type == PART)
            must(ctx, belay_reply(ctx, PASSED, NULL, 0));
        return;
    }
    const part *made = records_make_part(ctx, &p->space, msg);
    if (made->to.position > made->from)
        must(ctx, belay_send(ctx, p->batcher, PART, made, made->size));
    must(ctx, belay_reply(ctx, TAKEN, &made->to, sizeof made->to));
}

const belay_props processor_props = {
    .start = start,
    .receive = receive,
    .state_size = sizeof(processor),
};
