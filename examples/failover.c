/* A writer whose database is down. The handler only reports what went wrong; backing off, trying
 * again, moving to the standby and setting a bad row aside all come from its strategy.
 * The system is seeded, so its five minutes of backoff are virtual and pass at once. */
#include "check.h"

#include <belay.h>

#include <stdio.h>
#include <string.h>

enum { ROW, STORED };

static const char primary[] = "primary", standby[] = "standby";

static void writer_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)ctx;
    *(const char **)state = args;
}

static void writer_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    const char *database = *(const char **)state, *row = msg->data;
    if (strcmp(database, primary) == 0)
        belay_throw(ctx, "db.connection", "%s does not answer", database);
    if (!strchr(row, '='))
        belay_throw(ctx, "db.constraint", "the row has no value");
    printf("%s stored %s\n", database, row);
    belay_reply(ctx, STORED, NULL, 0);
}

static const belay_rule rules[] = {
    {.kind = "db.constraint", .decision = BELAY_RESUME},
    {
        .kind = "db",
        .decision = BELAY_RESTART,
        .retries = UINT32_MAX,
        .backoff_min_ms = 1000,
        .backoff_max_ms = 60000,
        .give_up_ms = 300000,
        .when_spent = BELAY_REPLACE,
        .args = standby,
        .args_size = sizeof standby,
    },
};
static const belay_strategy strategy = {BELAY_RULES(rules)};

int main(void)
{
    belay_system *system;
    belay_ctx *ctx;
    check(belay_system_create(&(belay_config){.seed = 1}, &system));
    check(belay_ctx_open(system, &ctx));

    belay_props props = {
        .start = writer_start,
        .receive = writer_receive,
        .state_size = sizeof(const char *),
        .wrapper = &strategy,
        .quarantine = belay_self(ctx),
    };
    belay_ref writer;
    check(belay_spawn(ctx, &props, "writer", primary, sizeof primary, &writer));

    static const char *const rows[] = {"a=1", "b", "c=3"};
    enum { ROWS = sizeof rows / sizeof *rows };
    for (int i = 0; i < ROWS; i++)
        check(belay_send(ctx, writer, ROW, rows[i], strlen(rows[i]) + 1));

    int stored = 0;
    for (int i = 0; i < ROWS; i++) {
        const belay_msg *msg;
        check(belay_receive(ctx, BELAY_FOREVER, &msg));
        stored += msg->type == STORED;
        if (msg->type == BELAY_QUARANTINED) {
            const belay_quarantined *failed = msg->data;
            printf("set aside %s: %s\n", (const char *)(failed + 1), failed->cause.text);
        }
    }
    belay_system_destroy(system);
    printf("%d of %d stored\n", stored, ROWS);
    return 0;
}
