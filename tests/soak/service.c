/* A service that keeps counters in entities. Each connection has an actor, which reads lines:
 *
 *   add KEY    adds one, and answers with the new count
 *   fail KEY   the same, but the first attempt fails after adding, and is undone
 *   kill       has the connection's actor killed
 *
 * No message fails for good, since the quarantine is data that would rightly grow. */
#include "soak.h"

#include <belay/net.h>
#include <belay/store.h>

#include <inttypes.h>
#include <string.h>

enum { ADD = DONE + 1, ADD_AND_FAIL, FILL, TOTAL };

static void counter_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    uint64_t *count = state;
    ++*count;
    static _Atomic unsigned attempts;
    if (msg->type == FILL)
        belay_row_put(ctx, "filler", strlen("filler"), msg->data, msg->size);
    if (msg->type == ADD_AND_FAIL && attempts++ % 2 == 0)
        belay_throw(ctx, "input", "as told");
    belay_reply(ctx, TOTAL, count, sizeof *count);
}

static void obey(belay_ctx *ctx, const char *line)
{
    const char *key = strchr(line, ' ');
    if (!key) {
        CHECK(belay_send(ctx, belay_self(ctx), BELAY_KILL, NULL, 0));
        return;
    }
    belay_ref counter;
    CHECK(belay_entity(ctx, "counter", key + 1, strlen(key + 1), &counter));
    belay_msg request = {.type = *line == 'a' ? ADD : ADD_AND_FAIL};
    belay_net_request(ctx, BELAY_CLIENT, counter, &request, PATIENCE_MS);
}

static void connection_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    REQUIRE(msg->type != BELAY_NO_REPLY, "an entity gave no reply\n");
    if (msg->type == BELAY_FRAME)
        obey(ctx, msg->data);
    else if (msg->type == TOTAL)
        belay_net_printf(ctx, BELAY_CLIENT, "%" PRIu64 "\n", *(const uint64_t *)msg->data);
}

static void server_start(belay_ctx *ctx, void *state, const void *address)
{
    (void)state;
    CHECK(belay_net_listen(ctx, 1, address, &(belay_props){.receive = connection_receive}, NULL, 0,
                           NULL));
}

static void server_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)ctx, (void)state, (void)msg;
}

void service_start(belay_system *system, belay_ctx *ctx, const char *stem)
{
    static const belay_rule retry[] = {{.decision = BELAY_RESTART, .retries = 1}};
    static const belay_rule stop[] = {{.decision = BELAY_STOP}};
    char text[TEXT_BYTES];

    /* Entities go to sleep between their rounds. */
    snprintf(text, sizeof text, "%s.db", stem);
    belay_store_options options = {.database = text, .idle_ms = 150, .unsynced = 1};
    CHECK(belay_store_open(system, &options, NULL));
    belay_kind kind = {.receive = counter_receive,
                       .state_size = sizeof(uint64_t),
                       .strategy = &(belay_strategy){BELAY_RULES(retry)}};
    CHECK(belay_kind_spawn(ctx, &kind, "counter", NULL, 0, NULL));

    snprintf(text, sizeof text, "unix:@%s", stem);
    belay_props props = {.start = server_start,
                         .receive = server_receive,
                         .strategy = &(belay_strategy){BELAY_RULES(stop)}};
    CHECK(belay_spawn(ctx, &props, "server", text, sizeof text, &(belay_ref){0}));
}

void service_fill_cache(belay_ctx *ctx)
{
    static char bytes[64 << 10];
    belay_ref filler;
    const belay_msg *reply;
    belay_msg request = {.type = FILL, .data = bytes, .size = sizeof bytes};
    CHECK(belay_entity(ctx, "counter", "filler", strlen("filler"), &filler));
    for (size_t written = 0; written < 12 << 20; written += sizeof bytes, bytes[0]++)
        CHECK(belay_ask(ctx, filler, &request, PATIENCE_MS, &reply));
}
