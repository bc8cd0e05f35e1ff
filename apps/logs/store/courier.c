#include "store/courier.h"

#include "pipeline.h"
#include "store/store.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef struct courier {
    wiring wiring;
    store *store;
} courier;

typedef struct parcel {
    uint64_t number;
    belay_buffer *batch;
} parcel;

static void take_parcel(belay_ctx *ctx, void *arg, const value *values)
{
    parcel *p = arg;
    p->number = (uint64_t)values[0].integer;
    p->batch = need(ctx, belay_buffer_create(ctx, BELAY_TURN, values[1].size));
    if (values[1].size > 0)
        memcpy(p->batch->data, values[1].data, values[1].size);
    if (!batch_is_sound(p->batch->data, p->batch->size))
        THROW(ctx, "db.unusable", "batch %" PRIu64 " of the outbox is damaged", p->number);
}

static void receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    courier *c = state;
    const fetch *wish = msg->data;
    char sql[160];
    if (!c->store)
        c->store = store_open(ctx, c->wiring.options, c->wiring.database);
    if (wish->delivered) {
        snprintf(sql, sizeof sql, "DELETE FROM outbox WHERE id = %" PRIu64, wish->after);
        store_run(ctx, c->store, sql, NULL, NULL);
    }
    snprintf(sql, sizeof sql,
             "SELECT id, batch FROM outbox WHERE machine_id = %" PRIu64 " AND id > %" PRIu64
             " ORDER BY id LIMIT 1",
             hash_text(0, c->wiring.options->machine), wish->after);
    parcel next = {0};
    store_run(ctx, c->store, sql, take_parcel, &next);
    belay_msg answer = {
        .type = BATCH, .data = &next.number, .size = sizeof next.number, .buffer = next.batch};
    must(ctx, belay_post(ctx, msg->sender, &answer, BELAY_NO_WAIT));
}

/* Its parent waits for its answer, and so cannot decide. */
static const belay_rule rules[] = {{.decision = BELAY_STOP}};

const belay_props courier_props = {
    .start = keep_wiring,
    .receive = receive,
    .state_size = sizeof(courier),
    .placement = BELAY_OWN_THREAD,
    .wrapper = &(const belay_strategy){BELAY_RULES(rules)},
};
