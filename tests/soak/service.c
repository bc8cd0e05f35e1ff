/* A service that keeps counters in entities. Each connection has an actor, which reads lines:
 *
 *   add KEY    adds one, and answers with the new count
 *   fail KEY   adds one and fails, which undoes that; the answer is "failed"
 *   kill       has the connection's actor killed */
#include "soak.h"

#include <belay/net.h>
#include <belay/store.h>

#include <inttypes.h>
#include <string.h>

enum { ADD = DONE + 1, ADD_AND_FAIL, TOTAL };

static void counter_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    uint64_t *count = state;
    ++*count;
    if (msg->type == ADD_AND_FAIL)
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
    if (msg->type == BELAY_FRAME)
        obey(ctx, msg->data);
    else if (msg->type == TOTAL)
        belay_net_printf(ctx, BELAY_CLIENT, "%" PRIu64 "\n", *(const uint64_t *)msg->data);
    else if (msg->type == BELAY_NO_REPLY)
        belay_net_printf(ctx, BELAY_CLIENT, "failed\n");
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
    static const belay_rule resume[] = {{.decision = BELAY_RESUME}};
    static const belay_rule stop[] = {{.decision = BELAY_STOP}};
    char text[TEXT_BYTES];

    /* Entities go to sleep between their rounds. */
    snprintf(text, sizeof text, "%s.db", stem);
    belay_store_options options = {.database = text, .idle_ms = 150, .unsynced = 1};
    CHECK(belay_store_open(system, &options, NULL));
    belay_kind kind = {.receive = counter_receive,
                       .state_size = sizeof(uint64_t),
                       .strategy = &(belay_strategy){BELAY_RULES(resume)}};
    CHECK(belay_kind_spawn(ctx, &kind, "counter", NULL, 0, NULL));

    snprintf(text, sizeof text, "unix:@%s", stem);
    belay_props props = {.start = server_start,
                         .receive = server_receive,
                         .strategy = &(belay_strategy){BELAY_RULES(stop)}};
    CHECK(belay_spawn(ctx, &props, "server", text, sizeof text, &(belay_ref){0}));
}
