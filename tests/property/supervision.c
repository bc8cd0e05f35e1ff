/* Where the features of supervision meet. Each seed draws a parent, its rules and its children, and
 * then failures, failing starts and replacements in quick succession. Throughout:
 * - in a group with an order, nobody starts while a younger sibling still has its old instance;
 * - BELAY_STARTED comes only if every child has started;
 * - a bad replacement never costs a child, and neither does an outage;
 * - in the end no child is left waiting, and each message was handled or has failed. */
#include "support/suite.h"

#include <belay.h>

#include <inttypes.h>

enum { SEEDS = 1500, CHILDREN = 5, ROUNDS = 30, LONG_MS = 600000 };
enum { WORK, FAIL, RELOAD, BAD_RELOAD, PING };

typedef struct settings {
    int index;
    bool is_bad;
} settings;

static struct world {
    uint64_t seed, random;
    belay_ref children[CHILDREN];
    int outages[CHILDREN]; /* how many more starts fail */
    bool is_up[CHILDREN], has_started[CHILDREN];
    bool is_owed[CHILDREN]; /* its group has been told to restart, and it has not ended yet */
    bool is_ordered, has_reloads;
    belay_scope scope;
    unsigned sent, handled;
} world;

static void check(bool holds, const char *condition)
{
    if (!holds)
        fail_msg("seed %" PRIu64 ": not so: %s", world.seed, condition);
}

#define CHECK(condition) check(condition, #condition)

static unsigned below(unsigned limit)
{
    world.random = world.random * UINT64_C(6364136223846793005) + 1;
    return (unsigned)(world.random >> 33) % limit;
}

static void child_start(belay_ctx *ctx, void *state, const void *args)
{
    const settings *given = args;
    *(settings *)state = *given;
    for (int i = 0; i < CHILDREN && world.is_ordered && !world.has_reloads; i++)
        CHECK(!world.has_started[given->index] || !world.is_owed[i] || i < given->index ||
              world.is_owed[given->index]);
    if (given->is_bad)
        belay_fail(ctx, "settings", "they are bad");
    else if (world.outages[given->index]-- > 0)
        belay_fail_at(ctx, NULL, 0, "node.lost", "as the runtime would");
    else
        world.is_up[given->index] = world.has_started[given->index] = true;
}

static void child_stop(belay_ctx *ctx, void *state, belay_stop_reason why,
                       const belay_failure *cause)
{
    (void)ctx, (void)why, (void)cause;
    int index = ((const settings *)state)->index;
    world.is_up[index] = world.is_owed[index] = false;
}

static void child_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    CHECK(!((const settings *)state)->is_bad);
    world.handled += msg->type != PING;
    if (msg->type == FAIL)
        belay_fail(ctx, below(2) ? "db" : "parse", "on purpose");
    else if (msg->type == PING)
        belay_reply(ctx, PING, NULL, 0);
}

static void parent_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)state, (void)args;
    for (int i = 0; i < CHILDREN; i++) {
        belay_props props = {.start = child_start,
                             .receive = child_receive,
                             .stop = child_stop,
                             .state_size = sizeof(settings),
                             .placement = below(4) ? BELAY_SHARED : BELAY_OWN_THREAD};
        CHECK(!belay_spawn(ctx, &props, NULL, &(settings){.index = i}, sizeof(settings),
                           &world.children[i]));
    }
}

static void parent_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    settings next = {.index = *(const int *)msg->data, .is_bad = msg->type == BAD_RELOAD};
    CHECK(!belay_replace(ctx, world.children[next.index], NULL, &next, sizeof next));
}

/* A restart that is decided is owed by the instances of the group that are up. */
static void on_event(void *user, const belay_event *event)
{
    (void)user;
    if (event->type != BELAY_EVENT_DECIDED || event->decision != BELAY_RESTART)
        return;
    bool in_group = world.scope == BELAY_ALL_FOR_ONE;
    for (int i = 0; i < CHILDREN; i++) {
        in_group |= world.children[i].id == event->actor.id;
        world.is_owed[i] |= in_group && world.is_up[i];
    }
}

static void pass(belay_ctx *ctx, uint64_t ms)
{
    const belay_msg *msg;
    while (belay_receive(ctx, ms, &msg) == BELAY_OK) {
        CHECK(msg->type == BELAY_STARTED);
        for (int i = 0; i < CHILDREN; i++)
            CHECK(world.has_started[i]);
    }
}

static belay_ref spawn_parent(belay_ctx *ctx)
{
    const belay_rule rules[] = {
        {.kind = "settings", .decision = BELAY_STOP},
        {.kind = "parse", .decision = below(2) ? BELAY_RESUME : BELAY_RESTART},
        {.decision = BELAY_RESTART, .backoff_min_ms = below(3), .within_ms = below(10)},
    };
    world.scope = (belay_scope)below(3);
    belay_strategy strategy = {BELAY_RULES(rules), .scope = world.scope};
    belay_props props = {.start = parent_start,
                         .receive = parent_receive,
                         .strategy = world.scope || below(2) ? &strategy : NULL,
                         .stop_in_order = below(2)};
    world.is_ordered = world.scope == BELAY_REST_FOR_ONE || (world.scope && props.stop_in_order);
    belay_ref parent;
    CHECK(!belay_spawn(ctx, &props, "parent", NULL, 0, &parent));
    CHECK(!belay_watch(ctx, parent, BELAY_WATCH_START));
    return parent;
}

static void disturb(belay_ctx *ctx, belay_ref parent)
{
    int index = (int)below(CHILDREN);
    uint32_t type = below(world.has_reloads ? PING : RELOAD);
    if (!below(4))
        world.outages[index] = (int)below(3);
    world.sent += type < RELOAD;
    CHECK(!belay_send(ctx, type < RELOAD ? world.children[index] : parent, type, &index,
                      sizeof index));
    if (!below(3))
        pass(ctx, below(4));
}

static void run(uint64_t seed)
{
    world = (struct world){.seed = seed, .random = seed};
    belay_config config = {.seed = seed, .on_event = on_event, .log_level = BELAY_SILENT};
    belay_system *system;
    belay_ctx *ctx = NULL;
    CHECK(!belay_system_create(&config, &system) && !belay_ctx_open(system, &ctx));
    world.has_reloads = below(2);
    world.outages[below(CHILDREN)] = (int)below(3);
    belay_ref parent = spawn_parent(ctx);
    pass(ctx, LONG_MS);

    for (int round = 0; round < ROUNDS; round++)
        disturb(ctx, parent);
    pass(ctx, LONG_MS);
    for (int i = 0; i < CHILDREN; i++)
        CHECK(!belay_ask(ctx, world.children[i], &(belay_msg){.type = PING}, 1, NULL));
    CHECK(world.handled == world.sent);
    belay_system_destroy(system);
}

TEST(groups_backoff_failed_starts_and_replacements_work_together)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++)
        run(seed);
}
