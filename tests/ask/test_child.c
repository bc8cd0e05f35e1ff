/* A parent that blocks in an ask to its own child cannot supervise that child meanwhile. */
#include <belay.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void fail_to_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    (void)msg;
    belay_fail(ctx, "test", "as planned");
}

static void fail_to_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)args;
    fail_to_receive(ctx, state, NULL);
}

/* Spawns the props in the message, asks the child, and replies with how that ended. */
static void ask_a_child(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    belay_ref child;
    const belay_msg *reply;
    belay_err err = belay_spawn(ctx, msg->data, NULL, NULL, 0, &child);
    if (!err)
        err = belay_ask(ctx, child, &(belay_msg){0}, BELAY_FOREVER, &reply);
    belay_reply(ctx, err, NULL, 0);
}

static uint32_t outcome_with(belay_props child)
{
    const belay_props parent_props = {.receive = ask_a_child, .placement = BELAY_OWN_THREAD};
    const belay_msg request = {.data = &child, .size = sizeof child};
    belay_system *system;
    belay_ctx *ctx;
    belay_ref parent;
    const belay_msg *reply;
    assert_int_equal(belay_system_create(&(belay_config){.log_level = BELAY_SILENT}, &system), 0);
    assert_int_equal(belay_ctx_open(system, &ctx), BELAY_OK);
    assert_int_equal(belay_spawn(ctx, &parent_props, NULL, NULL, 0, &parent), BELAY_OK);
    assert_int_equal(belay_ask(ctx, parent, &request, 20000, &reply), BELAY_OK);
    uint32_t outcome = reply->type;
    belay_system_destroy(system);
    return outcome;
}

static void ask_ends_when_the_child_needs_the_askers_verdict(void **state)
{
    (void)state;
    assert_int_equal(outcome_with((belay_props){.receive = fail_to_receive}), BELAY_EDEADLOCK);
    assert_int_equal(outcome_with((belay_props){.start = fail_to_start}), BELAY_EDEADLOCK);
}

static void ask_fails_as_usual_when_the_childs_wrapper_decides(void **state)
{
    (void)state;
    static const belay_rule resume[] = {{.decision = BELAY_RESUME}};
    const belay_strategy wrapper = {BELAY_RULES(resume)};
    assert_int_equal(outcome_with((belay_props){.receive = fail_to_receive, .wrapper = &wrapper}),
                     BELAY_EFAILED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ask_ends_when_the_child_needs_the_askers_verdict),
        cmocka_unit_test(ask_fails_as_usual_when_the_childs_wrapper_decides),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
