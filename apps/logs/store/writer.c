/* The writer commits batches to one database. In an outage it only fails; its supervisor then
 * starts a new instance, with a new connection, and gives it the same batch again.
 *
 * On a fallback it also keeps each batch in the outbox. On the first database it starts by storing
 * what the outboxes hold, as all of that comes before the mail that is waiting. */
#include "pipeline.h"
#include "store/alias.h"
#include "store/loader.h"
#include "store/outbox_reader.h"

#include <inttypes.h>
#include <string.h>

typedef struct writer {
    stage_args args;
    loader loader;
    aliases aliases;
    bool fallback; /* it stands in for the first database */
    bool reported; /* it has told its supervisor that this database works */
} writer;

static void tell_watcher_to_sync(belay_ctx *ctx)
{
    belay_ref watcher;
    if (belay_lookup(ctx, "../watcher", &watcher) == BELAY_OK)
        must(ctx, belay_send(ctx, watcher, STALE, NULL, 0));
}

/* What became of the batches in one pass over the outboxes. */
typedef struct outbox_counts {
    size_t delivered;
    size_t kept; /* left in their outbox, because something before them is missing */
} outbox_counts;

/* Reads the whole outbox, to learn which stored sources its parts belong to. Returns the number of
 * its last batch, or 0 if it is empty or cannot be read. */
static uint64_t find_aliases(belay_ctx *ctx, writer *w, belay_ref reader)
{
    fetch cursor = {0};
    const belay_msg request = {.type = FETCH, .data = &cursor, .size = sizeof cursor};
    const belay_msg *next;
    belay_err err;
    while ((err = belay_ask(ctx, reader, &request, BELAY_FOREVER, &next)) == BELAY_OK &&
           next->buffer) {
        if (cursor.after == 0) {
            bytes marks = {0};
            loader_list_marks(ctx, &w->loader, &marks);
            aliases_open(ctx, &w->aliases, &marks);
            bytes_free(ctx, &marks);
        }
        aliases_observe(ctx, &w->aliases, next->buffer);
        cursor.after = *(const uint64_t *)next->data;
    }
    if (err != BELAY_OK)
        return 0;
    aliases_resolve(ctx, &w->aliases);
    return cursor.after;
}

static void empty_outbox(belay_ctx *ctx, writer *w, size_t fallback, gap_policy gaps,
                         outbox_counts *h)
{
    stage_args there = w->args;
    there.database = fallback;
    belay_ref reader = spawn_stage(ctx, &outbox_reader_props, NULL, there);
    fetch cursor = {0};
    const belay_msg request = {.type = FETCH, .data = &cursor, .size = sizeof cursor};
    const belay_msg *next;
    uint64_t last = find_aliases(ctx, w, reader);
    while (cursor.after < last &&
           belay_ask(ctx, reader, &request, BELAY_FOREVER, &next) == BELAY_OK && next->buffer) {
        belay_buffer batch = aliases_apply(ctx, &w->aliases, next->buffer);
        load_result r = loader_store(ctx, &w->loader, &batch, gaps);
        w->args.counters->caught_up += r.stored;
        w->args.counters->rejected += r.refused;
        cursor.after = *(const uint64_t *)next->data;
        cursor.delivered = !r.gap;
        h->delivered += !r.gap;
        h->kept += r.gap;
    }
    if (cursor.delivered) /* The reader deletes a batch when it is asked for the next. */
        (void)belay_ask(ctx, reader, &request, BELAY_FOREVER, &next);
    aliases_free(ctx, &w->aliases);
    /* The watcher has not been told of these sources, so what it sent meanwhile may double them. */
    map_clear(&w->loader.plan.known);
    must(ctx, belay_stop(ctx, reader));
}

static outbox_counts empty_outboxes(belay_ctx *ctx, writer *w, gap_policy gaps)
{
    outbox_counts h = {0};
    for (size_t i = 1; i < w->args.options->database_count; i++)
        empty_outbox(ctx, w, i, gaps, &h);
    return h;
}

/* Batches may have gone to several fallbacks in turn, so one outbox may fill the gaps in another. A
 * gap in a stream is skipped only once no outbox fills it, since rows before a source's mark can
 * never be stored afterwards. */
static void catch_up(belay_ctx *ctx, writer *w)
{
    uint64_t before = w->args.counters->caught_up;
    outbox_counts h;
    do
        h = empty_outboxes(ctx, w, NO_GAPS);
    while (h.delivered > 0 && h.kept > 0);
    if (h.kept > 0)
        empty_outboxes(ctx, w, GAPS_IN_STREAMS);
    if (w->args.counters->caught_up > before)
        belay_log(ctx, BELAY_INFO, "%s caught up on %" PRIu64 " rows", w->loader.store->name,
                  w->args.counters->caught_up - before);
    w->args.counters->elsewhere = 0;
}

static void start(belay_ctx *ctx, void *state, const void *args)
{
    writer *w = state;
    keep_stage_args(ctx, state, args);
    const options *o = w->args.options;
    w->loader = (loader){
        .store = store_open(ctx, o, w->args.database),
        .machine = o->machine,
        .machine_id = hash_text(0, o->machine),
    };
    w->fallback = w->args.database > 0;
    if (!w->fallback) {
        catch_up(ctx, w);
        w->loader.rereadable = true;
        tell_watcher_to_sync(ctx); /* The database may have been restored or emptied. */
    }
}

static void commit(belay_ctx *ctx, writer *w, const belay_buffer *batch)
{
    if (w->fallback)
        loader_add_to_outbox(ctx, &w->loader, batch);
    load_result r = loader_store(ctx, &w->loader, batch, w->fallback ? ANY_GAPS : GAPS_IN_STREAMS);

    counters *t = w->args.counters;
    t->stored += r.stored;
    t->elsewhere += w->fallback ? r.stored : 0;
    t->rejected += r.rejected;
    t->escaped_bytes += r.escaped_bytes;
    t->skipped_nuls += r.skipped_nuls;
    for (const part *p = NULL; (p = batch_next(batch, p));)
        t->settled_bytes += p->to.position - p->from;
    if (r.stale)
        tell_watcher_to_sync(ctx);
}

static void answer_sync(belay_ctx *ctx, writer *w, belay_ref watcher)
{
    bytes marks = {0};
    loader_list_marks(ctx, &w->loader, &marks);
    belay_buffer *copy = need(ctx, belay_buffer_create(ctx, BELAY_TURN, marks.size));
    if (marks.size > 0)
        memcpy(copy->data, marks.data, marks.size);
    bytes_free(ctx, &marks);
    bool complete = !w->fallback;
    belay_msg answer = {.type = SYNCED, .data = &complete, .size = sizeof complete, .buffer = copy};
    must(ctx, belay_post(ctx, watcher, &answer, BELAY_NO_WAIT));
}

static void receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    writer *w = state;
    if (msg->type == SYNC)
        answer_sync(ctx, w, msg->sender);
    else
        commit(ctx, w, &(belay_buffer){msg->buffer->data, *(const uint64_t *)msg->data});
    if (!w->reported)
        must(ctx, belay_send(ctx, belay_parent(ctx), WORKING, NULL, 0));
    w->reported = true;
}

const belay_props writer_props = {
    .start = start,
    .receive = receive,
    .state_size = sizeof(writer),
};
