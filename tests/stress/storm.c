/* A restart storm: trees of every scope fail at every level at once, under mail from several
 * threads, and each message must end exactly once. */
#include "stress.h"

#include "base/base.h"

#include <pthread.h>

enum { WORK };
enum { TREES = 6, BRANCHES = 2, LEAVES = 3, SENDERS = 3 };
enum { TARGETS = TREES * BRANCHES * LEAVES, MESSAGES = 120000 / SLOWDOWN };

typedef struct place {
    unsigned depth;
    unsigned index; /* among the places of its depth */
} place;

static _Atomic uint64_t leaves[TARGETS];
static _Atomic unsigned char endings[MESSAGES];
static _Atomic unsigned ended, restarts, instances;

static void end_message(belay_ctx *ctx, const belay_msg *msg)
{
    uint32_t id = *(const uint32_t *)msg->data;
    REQUIRE(atomic_fetch_add_explicit(&endings[id], 1, memory_order_relaxed) == 0);
    atomic_fetch_add_explicit(&ended, 1, memory_order_relaxed);
    if (ctx && id % 7 == 0)
        REQUIRE(!belay_timer_start(ctx, 0, id % 2, 0));
}

static void on_event(void *user, const belay_event *event)
{
    (void)user;
    bool lost = event->type == BELAY_EVENT_DEAD_LETTER || event->type == BELAY_EVENT_QUARANTINED;
    if (lost && event->msg->type == WORK)
        end_message(NULL, event->msg);
    if (event->type == BELAY_EVENT_RESTARTING)
        atomic_fetch_add_explicit(&restarts, 1, memory_order_relaxed);
}

static void receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    static const char *const kinds[] = {"resume", "restart", "restart", "slow", "up", "up.twice"};
    ++*(unsigned *)state; /* ThreadSanitizer checks that each turn sees the one before */
    if (msg->type != WORK)
        return;
    uint64_t random = *(const uint32_t *)msg->data;
    uint64_t chance = belay__random(&random) % 300;
    if (chance < 60)
        belay_throw(ctx, kinds[chance < 54 ? chance % 3 : chance % COUNT(kinds)], "on purpose");
    end_message(ctx, msg);
}

static void count_out(void *arg)
{
    (void)arg;
    atomic_fetch_sub_explicit(&instances, 1, memory_order_relaxed);
}

static belay_err spawn_at(belay_ctx *ctx, place at, belay_ref *ref);

static void start(belay_ctx *ctx, void *state, const void *args)
{
    const place *self = args;
    REQUIRE(*(unsigned *)state == 0);
    atomic_fetch_add_explicit(&instances, 1, memory_order_relaxed);
    REQUIRE(belay_defer(ctx, BELAY_INSTANCE, count_out, NULL));
    unsigned children = self->depth == 0 ? BRANCHES : self->depth == 1 ? LEAVES : 0;
    for (unsigned i = (unsigned)belay_child_count(ctx); i < children; i++)
        REQUIRE(!spawn_at(ctx, (place){self->depth + 1, self->index * children + i}, NULL));
    /* Relaxed: a ref is a plain value. */
    if (!children)
        atomic_store_explicit(&leaves[self->index], belay_self(ctx).id, memory_order_relaxed);
}

static belay_err spawn_at(belay_ctx *ctx, place at, belay_ref *ref)
{
    const belay_rule rules[] = {
        {.kind = "resume", .decision = BELAY_RESUME},
        {.kind = "slow", .decision = BELAY_RESTART, .backoff_min_ms = 1, .backoff_max_ms = 1},
        {.kind = at.depth ? "up" : "up.twice", .decision = BELAY_ESCALATE},
        {.decision = BELAY_RESTART, .retries = at.index % 2},
    };
    belay_strategy strategy = {BELAY_RULES(rules), .scope = (belay_scope)(at.index % 3)};
    belay_props props = {.start = start,
                         .receive = receive,
                         .state_size = sizeof(unsigned),
                         .strategy = &strategy,
                         .transactional = at.index % 4 == 1,
                         .keep_children = at.index / (at.depth ? BRANCHES : 1) != 0,
                         .placement = at.index % 17 == 16 ? BELAY_OWN_THREAD : BELAY_SHARED,
                         .mailbox_mark_bytes = at.index % 2 ? 2000 : 0};
    return belay_spawn(ctx, &props, NULL, &at, sizeof at, ref);
}

static void *send_share(void *first)
{
    belay_ctx *ctx;
    REQUIRE(!belay_ctx_open(the_system, &ctx));
    for (uint32_t id = (uint32_t)(uintptr_t)first; id < MESSAGES; id += SENDERS) {
        belay_ref to = {
            atomic_load_explicit(&leaves[id / SENDERS % TARGETS], memory_order_relaxed)};
        REQUIRE(!belay_send(ctx, to, WORK, &id, sizeof id));
    }
    belay_ctx_close(ctx);
    return NULL;
}

TEST(a_restart_storm_ends_each_message_once)
{
    begin((belay_config){.workers = 4, .on_event = on_event});
    for (unsigned i = 0; i < TREES; i++) {
        belay_ref tree;
        assert_ok(spawn_at(me, (place){0, i}, &tree));
        assert_ok(belay_watch(me, tree, BELAY_WATCH_START));
        await(BELAY_STARTED);
    }
    pthread_t senders[SENDERS];
    for (uintptr_t i = 0; i < SENDERS; i++)
        assert_int_equal(pthread_create(&senders[i], NULL, send_share, (void *)i), 0);
    for (size_t i = 0; i < SENDERS; i++)
        pthread_join(senders[i], NULL);

    assert_ok(belay_drain(me, belay_system_root(the_system), BELAY_FOREVER));
    assert_ok(belay_system_wait(the_system, PATIENCE_MS));
    end();
    assert_int_equal(ended, MESSAGES);
    assert_int_equal(instances, 0);
    assert_true(restarts > MESSAGES / 20);
}
