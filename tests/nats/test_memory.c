/* Each allocation of a node fails in turn, while it serves itself a placed actor and a lookup. */
#include "rig.h"

#include <stdlib.h>

typedef struct budget {
    _Atomic long countdown; /* the allocation that takes it to zero fails */
    _Atomic long blocks;
} budget;

static void *allocate(void *user, void *block, size_t size)
{
    budget *b = user;
    if (!size) {
        b->blocks -= block != NULL;
        free(block);
        return NULL;
    }
    if (--b->countdown == 0)
        return NULL;
    b->blocks += block == NULL;
    return realloc(block, size);
}

/* Whatever fails, the ask must end by itself, and an answer must be right. */
static bool echoes(belay_ctx *ctx, belay_ref actor)
{
    const belay_msg *reply;
    belay_msg request = {.type = ECHO, .data = "echo", .size = 5};
    belay_err err = belay_ask(ctx, actor, &request, PATIENCE_MS, &reply);
    assert_int_not_equal(err, BELAY_ETIMEOUT);
    if (!err)
        assert_string_equal(reply->data, "echo");
    return !err;
}

static bool serves_itself(belay_system *system, belay_ctx *ctx, const char *url)
{
    belay_nats *nats;
    belay_nats_options options = {.url = url, .lost_ms = SOON_LOST_MS};
    belay_props props = {.placement = BELAY_OTHER_NODE, .remote_name = "plain"};
    belay_ref placed, far;
    return !belay_nats_attach(system, &options, &nats) &&
           !belay_nats_offer(nats, "plain", &subject_props) &&
           !belay_spawn(ctx, &props, NULL, NULL, 0, &placed) && echoes(ctx, placed) &&
           !belay_nats_export(nats, "named", placed) &&
           !belay_nats_lookup(nats, ctx, "named", &far) && echoes(ctx, far);
}

static void no_failed_allocation_hangs_a_node_or_leaks(void **state)
{
    const char *url = rig_url(*state);
    for (long failing = 1;; failing++) {
        budget b = {0};
        belay_config config = {
            .workers = 1, .log_level = BELAY_SILENT, .allocate = allocate, .user = &b};
        belay_system *system;
        belay_ctx *ctx;
        assert_ok(belay_system_create(&config, &system));
        assert_ok(belay_ctx_open(system, &ctx));
        b.countdown = failing;
        bool has_served = serves_itself(system, ctx, url);
        belay_system_destroy(system);
        assert_int_equal(b.blocks, 0);
        if (b.countdown > 0) {
            assert_true(has_served);
            return;
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {RIG_TEST(no_failed_allocation_hangs_a_node_or_leaks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
