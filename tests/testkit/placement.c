/* Simulated processes, nodes and threads. */
#include "rig.h"

static belay_props placed(belay_placement placement)
{
    belay_props props = clerk_props;
    props.placement = placement;
    props.remote_name = placement == BELAY_OTHER_NODE ? "clerk" : NULL;
    return props;
}

static void check_loss(belay_placement placement, const char *kind)
{
    belay_kit *kit = rig_kit((belay_kit_options){.strategy = &resume_all});
    belay_props props = placed(placement);
    belay_ref actor = rig_clerk(kit, &props);
    belay_kit_inject(kit, &(belay_fault){.when = BELAY_AT_CALL, .nth = 2, .kind = kind});
    for (int i = 0; i < 3; i++)
        rig_tell(kit, actor, COUNT);
    assert_int_equal(rig_state(kit).first, 1);
    assert_int_equal(belay_kit_instance(kit, "/clerk"), 2);
    assert_int_equal(clerk_stops, 0);
    rig_assert_passes(kit);
    assert_int_equal(clerk_stops, 1);
}

static void a_loss_skips_stop_and_turns_resume_into_restart(void **state)
{
    (void)state;
    check_loss(BELAY_OWN_PROCESS, "crash.segv");
    check_loss(BELAY_OWN_PROCESS, "timeout");
    check_loss(BELAY_OTHER_NODE, "node.lost");
    check_loss(BELAY_SHARED, "crash.abort");
}

static void a_crashed_handler_that_cannot_be_left_sends_nothing_more(void **state)
{
    (void)state;
    belay_kit *kit = rig_kit((belay_kit_options){.no_throw = true});
    belay_props props = placed(BELAY_OWN_PROCESS);
    belay_kit_inject(kit, &(belay_fault){.when = BELAY_AT_CALL, .kind = "crash.segv"});
    rig_tell(kit, rig_clerk(kit, &props), COUNT);
    belay_expect_silence(belay_kit_probe(kit), 1000);
    rig_assert_passes(kit);
}

static void an_isolated_transaction_is_undone(void **state)
{
    (void)state;
    belay_kit *kit = rig_kit((belay_kit_options){.strategy = &resume_all});
    belay_props props = placed(BELAY_OWN_PROCESS);
    props.transactional = true;
    belay_ref actor = rig_clerk(kit, &props);
    belay_kit_inject(kit, &(belay_fault){.when = BELAY_AFTER_MESSAGE, .nth = 2, .times = 2});
    rig_tell(kit, actor, COUNT);
    rig_tell(kit, actor, COUNT);
    rig_tell(kit, actor, JOURNALED);
    assert_int_equal(rig_state(kit).first, 1);
    assert_int_equal(rig_state(kit).heap[1], 0);
    belay_expect(belay_kit_probe(kit), COUNT, NULL, 0);
    belay_expect_silence(belay_kit_probe(kit), 0);
    rig_assert_passes(kit);
}

static void an_isolated_actor_cannot_spawn_and_is_recycled(void **state)
{
    (void)state;
    belay_kit *kit = rig_kit((belay_kit_options){0});
    belay_props props = placed(BELAY_OWN_PROCESS);
    props.recycle_after = 2;
    belay_ref actor = rig_clerk(kit, &props);
    rig_tell(kit, actor, SPAWN);
    assert_int_equal(rig_state(kit).spawned, BELAY_EPLACEMENT);
    rig_tell(kit, actor, IGNORE);
    belay_expect_trace(kit, "/clerk", "restarting", "started");
    assert_int_equal(clerk_stops, 1);
    rig_assert_passes(kit);
}

static void an_offer_stands_in_for_a_node(void **state)
{
    (void)state;
    belay_props remote = {.placement = BELAY_OTHER_NODE, .remote_name = "clerk"};
    belay_kit *kit = rig_kit((belay_kit_options){0});
    belay_kit_offer(kit, "clerk", &clerk_props);
    rig_tell(kit, rig_clerk(kit, &remote), COUNT);
    assert_int_equal(rig_state(kit).second, 1);
    rig_assert_passes(kit);

    kit = rig_kit((belay_kit_options){0});
    belay_kit_spawn(kit, &remote, "clerk", NULL, 0);
    rig_assert_finds(kit, "\"clerk\" needs a belay_kit_offer()");
}

static void a_pool_outlives_a_crash_in_each_placement(void **state)
{
    (void)state;
    for (belay_placement where = BELAY_SHARED; where <= BELAY_OTHER_NODE; where++) {
        belay_kit *kit = rig_kit((belay_kit_options){0});
        belay_props props = placed(where);
        props.pool_size = 3;
        props.wrapper = &retry_all;
        belay_kit_inject(kit, &(belay_fault){"/pool/*", .nth = 4, .kind = "crash.segv"});
        belay_ref pool = belay_kit_spawn(kit, &props, "pool", NULL, 0);
        for (int i = 0; i < 8; i++)
            rig_tell(kit, pool, ECHO);
        for (int i = 0; i < 8; i++)
            belay_expect(belay_kit_probe(kit), ECHO, NULL, 0);
        belay_expect_silence(belay_kit_probe(kit), 1000);
        rig_assert_passes(kit);
    }
}

/* Each of its calls but the last waits for an answer from the host. */
static void inquire(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    clerk *self = state;
    belay_ref target;
    if (msg->type == COUNT && !belay_lookup(ctx, "/echo", &target)) {
        self->first = (int)(belay_now_ns(ctx) / 1000000);
        self->spawned = belay_lookup(ctx, "/nobody", &(belay_ref){0});
        belay_request(ctx, target, &(belay_msg){.type = ECHO}, 1000);
    }
    self->second += msg->type == ECHO;
}

static void inquire_twice(belay_kit *kit, void *placement)
{
    belay_props props = placed(*(belay_placement *)placement);
    props.receive = inquire;
    props.transactional = true;
    belay_kit_spawn(kit, &clerk_props, "echo", NULL, 0);
    belay_ref actor = belay_kit_spawn(kit, &props, "clerk", NULL, 0);
    belay_kit_advance(kit, 7);
    rig_tell(kit, actor, COUNT);
    belay_kit_advance(kit, 0);
    belay_kit_calm(kit);
    int before = rig_state(kit).second;
    rig_tell(kit, actor, COUNT);
    clerk after = rig_state(kit);
    belay_kit_check(kit, after.first == 7, "the time was %d", after.first);
    belay_kit_check(kit, after.spawned == BELAY_ENOTFOUND, "it found nobody");
    belay_kit_check(kit, after.second == before + 1, "no reply came");
}

static void a_guest_gets_answers_from_the_host_whatever_has_failed(void **state)
{
    (void)state;
    for (belay_placement where = BELAY_OWN_PROCESS; where <= BELAY_OTHER_NODE; where++) {
        belay_kit_options options = {.strategy = &retry_all, .user = &where};
        assert_true(rig_explore(inquire_twice, options));
        options.no_throw = true;
        assert_true(rig_explore(inquire_twice, options));
    }
}

static void send_twice(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    static const char large[600];
    for (int i = 0; i < 2; i++)
        ((clerk *)state)->spawned =
            belay_send(ctx, *(const belay_ref *)msg->data, IGNORE, large, sizeof large);
}

/* In the host, the second send would return BELAY_EFULL. */
static void a_guests_send_past_a_ceiling_is_a_dead_letter_as_in_production(void **state)
{
    (void)state;
    belay_kit *kit = rig_kit((belay_kit_options){0});
    belay_props full = clerk_props, props = placed(BELAY_OWN_PROCESS);
    full.mailbox_max_bytes = 1000;
    props.receive = send_twice;
    belay_ref target = belay_kit_spawn(kit, &full, "full", NULL, 0);
    rig_tell(kit, target, HOLD);
    belay_kit_send(kit, rig_clerk(kit, &props), ECHO, &target, sizeof target);
    assert_int_equal(rig_state(kit).spawned, BELAY_OK);
    belay_expect_trace(kit, "/full", "started", "refused IGNORE", "dead letter IGNORE");
    rig_assert_passes(kit);
}

static void relay(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    belay_ref target;
    const belay_msg *reply;
    if (!belay_lookup(ctx, "/clerk", &target) &&
        !belay_ask(ctx, target, &(belay_msg){.type = msg->type}, 1000, &reply))
        belay_reply(ctx, reply->type, NULL, 0);
}

static void block_in_any_order(belay_kit *kit, void *user)
{
    (void)user;
    rig_clerk(kit, &clerk_props);
    belay_props props = {.receive = relay, .placement = BELAY_OWN_THREAD};
    for (char path[] = "/a"; path[1] <= 'd'; path[1]++) {
        belay_kit_inject(kit, &(belay_fault){path, BELAY_AT_CALL, .call = 3});
        rig_tell(kit, belay_kit_spawn(kit, &props, path + 1, NULL, 0), COUNT);
    }
    belay_expect_silence(belay_kit_probe(kit), 5000);
    assert_int_equal(rig_state(kit).second, 4);
}

static void calls_are_counted_apart_while_actors_block(void **state)
{
    (void)state;
    belay_kit_options options =
        rig_options((belay_kit_options){.runs = 50, .max_faults = BELAY_NO_FAULTS});
    assert_true(belay_explore(block_in_any_order, &options, NULL));
}

int placement_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loss_skips_stop_and_turns_resume_into_restart),
        cmocka_unit_test(a_crashed_handler_that_cannot_be_left_sends_nothing_more),
        cmocka_unit_test(an_isolated_transaction_is_undone),
        cmocka_unit_test(an_isolated_actor_cannot_spawn_and_is_recycled),
        cmocka_unit_test(an_offer_stands_in_for_a_node),
        cmocka_unit_test(a_pool_outlives_a_crash_in_each_placement),
        cmocka_unit_test(a_guest_gets_answers_from_the_host_whatever_has_failed),
        cmocka_unit_test(a_guests_send_past_a_ceiling_is_a_dead_letter_as_in_production),
        cmocka_unit_test(calls_are_counted_apart_while_actors_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
