#include "store/outbox_reader.h"

#include "pipeline.h"
#include "store/store.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

typedef struct outbox_reader {
    stage_args args;
    store *store;
} outbox_reader;

typedef struct outbox_row {
    uint64_t number;
    belay_buffer *batch;
} outbox_row;

/* Layout 1 had a shorter mark in each part, and was otherwise the same. */
enum {
    LAYOUT_1_MARK_END = offsetof(part, to) + offsetof(mark, birth_ns),
    LAYOUT_1_SHORTFALL = sizeof(mark) - offsetof(mark, birth_ns),
};

/* Appends the batch to `out` in the present layout. Returns false if it is damaged. */
static bool convert_layout_1(belay_ctx *ctx, const char *batch, size_t size, bytes *out)
{
    static const char zeros[LAYOUT_1_SHORTFALL];
    for (uint64_t part_size; size > 0; batch += part_size, size -= (size_t)part_size) {
        if (size < LAYOUT_1_MARK_END)
            return false;
        memcpy(&part_size, batch, sizeof part_size);
        if (part_size < LAYOUT_1_MARK_END || part_size > size)
            return false;
        bytes_append(ctx, out, &(uint64_t){part_size + sizeof zeros}, sizeof part_size);
        bytes_append(ctx, out, batch + sizeof part_size, LAYOUT_1_MARK_END - sizeof part_size);
        bytes_append(ctx, out, zeros, sizeof zeros);
        bytes_append(ctx, out, batch + LAYOUT_1_MARK_END, (size_t)part_size - LAYOUT_1_MARK_END);
    }
    return true;
}

static void take_outbox_row(belay_ctx *ctx, void *arg, const value *values)
{
    outbox_row *p = arg;
    p->number = (uint64_t)values[0].integer;
    const char *data = values[1].data;
    size_t size = values[1].size;
    bytes converted = {0};
    bool sound = values[2].integer == BATCH_LAYOUT;
    if (values[2].integer == 0) { /* Schema 1 had no such column. */
        sound = convert_layout_1(ctx, data, size, &converted);
        data = converted.data;
        size = converted.size;
    }
    p->batch = need(ctx, belay_buffer_create(ctx, BELAY_TURN, size));
    if (size > 0)
        memcpy(p->batch->data, data, size);
    bytes_free(ctx, &converted);
    if (!sound || !batch_is_sound(p->batch->data, p->batch->size))
        THROW(ctx, "db.unusable", "batch %" PRIu64 " of the outbox is damaged", p->number);
}

static void receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    outbox_reader *r = state;
    const fetch *cursor = msg->data;
    char sql[160];
    if (!r->store)
        r->store = store_open(ctx, r->args.options, r->args.database);
    if (cursor->delivered) {
        snprintf(sql, sizeof sql, "DELETE FROM outbox WHERE id = %" PRIu64, cursor->after);
        store_run(ctx, r->store, sql, NULL, NULL);
    }
    snprintf(sql, sizeof sql,
             "SELECT id, batch, layout FROM outbox WHERE machine_id = %" PRIu64 " AND id > %" PRIu64
             " ORDER BY id LIMIT 1",
             hash_text(0, r->args.options->machine), cursor->after);
    outbox_row next = {0};
    store_run(ctx, r->store, sql, take_outbox_row, &next);
    belay_msg answer = {
        .type = BATCH, .data = &next.number, .size = sizeof next.number, .buffer = next.batch};
    must(ctx, belay_post(ctx, msg->sender, &answer, BELAY_NO_WAIT));
}

/* The writer is blocked waiting for an answer, so it cannot be asked to handle a failure. */
static const belay_rule rules[] = {{.decision = BELAY_STOP}};

const belay_props outbox_reader_props = {
    .start = keep_stage_args,
    .receive = receive,
    .state_size = sizeof(outbox_reader),
    .placement = BELAY_OWN_THREAD,
    .wrapper = &(const belay_strategy){BELAY_RULES(rules)},
};
