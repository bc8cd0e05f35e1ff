/* Bad arguments are refused with an explanation that names the field. */
#include "rig.h"

#include <signal.h>

static void once(test_body *body)
{
    play(body, 1, 0);
    play(body, 0, 1);
}

static uint64_t no_key(const belay_msg *msg)
{
    return msg->type;
}

static void no_decision(belay_ctx *ctx, void *state, const belay_case *c, belay_rule *rule)
{
    (void)ctx;
    (void)state;
    (void)c;
    (void)rule;
}

#define REFUSE_PROPS(field, ...)                                                                   \
    assert_refused(belay_spawn(me, &(belay_props){__VA_ARGS__}, "a", NULL, 0, NULL), field)

TEST_WITH(once, bad_props_are_refused)
{
    REFUSE_PROPS("placement", .placement = (belay_placement)9);
    REFUSE_PROPS("state_size", .state_size = SIZE_MAX);
    REFUSE_PROPS("mailbox_max_bytes", .mailbox_max_bytes = SIZE_MAX);
    REFUSE_PROPS("mailbox_mark_bytes", .mailbox_max_bytes = 9, .mailbox_mark_bytes = 9);
    REFUSE_PROPS("pool_size", .pool_size = UINT32_MAX);
    REFUSE_PROPS("pool_size", .pool_key = no_key);
    REFUSE_PROPS("pool_size", .pool_breaker = 1);
    REFUSE_PROPS("strategy", .placement = BELAY_OWN_PROCESS, .strategy = RESUME);
    REFUSE_PROPS("placement: turn_timeout_ms", .turn_timeout_ms = 1);
    REFUSE_PROPS("remote_name", .remote_name = "far");
    REFUSE_PROPS("remote_name", .placement = BELAY_OTHER_NODE);
    REFUSE_PROPS("wrapper.decide", .placement = BELAY_OWN_PROCESS,
                 .wrapper = STRATEGY(.decide = no_decision));
    assert_ok(belay_spawn(me, &(belay_props){0}, "a", NULL, 0, NULL));
}

TEST_WITH(once, other_placements_need_their_set_up)
{
    belay_props props = {.placement = BELAY_OWN_PROCESS};
    assert_error(belay_spawn(me, &props, NULL, NULL, 0, NULL), BELAY_EPLACEMENT);
    assert_like(belay_last_error(), "*belay_isolation_start*");
    props = (belay_props){.placement = BELAY_OTHER_NODE, .remote_name = "far"};
    assert_error(belay_spawn(me, &props, NULL, NULL, 0, NULL), BELAY_EPLACEMENT);
}

TEST_WITH(once, bad_strategies_are_refused)
{
    REFUSE_PROPS("strategy.rules", .strategy = STRATEGY(.rule_count = 1));
    REFUSE_PROPS("strategy.rule_count", .strategy = STRATEGY(.rule_count = SIZE_MAX));
    REFUSE_PROPS("strategy.rule_count",
                 .strategy = STRATEGY(.rules = &(belay_rule){.decision = BELAY_STOP}));
    REFUSE_PROPS("wrapper.rules[0].when_spent",
                 .wrapper = RULE(.decision = BELAY_RESTART, .when_spent = BELAY_ESCALATE));
    REFUSE_PROPS("strategy.scope", .strategy = STRATEGY(.scope = (belay_scope)3));
    REFUSE_PROPS("wrapper.scope", .wrapper = STRATEGY(.scope = BELAY_ALL_FOR_ONE));
    REFUSE_PROPS("strategy.decide",
                 .strategy = STRATEGY(RULES({.decision = BELAY_STOP}), .decide = no_decision));
    REFUSE_PROPS("wrapper.rules[1].decision", .pool_size = 2,
                 .wrapper = STRATEGY(RULES({.kind = "db", .decision = BELAY_STOP}, {0})));
    REFUSE_PROPS("wrapper.rules[0].pool_size",
                 .wrapper =
                     RULE(.decision = BELAY_REPLACE, .props = &(belay_props){.pool_breaker = 1}));
}

TEST_WITH(once, replacements_that_form_a_cycle_are_refused)
{
    belay_props props = {0};
    props.wrapper = RULE(.decision = BELAY_REPLACE, .props = &props);
    assert_refused(belay_spawn(me, &props, NULL, NULL, 0, NULL),
                   "wrapper.rules[0].*a cycle needs a decider");
}

TEST_WITH(once, bad_names_and_arguments_are_refused)
{
    static const belay_props props;
    char longest[257] = "";
    memset(longest, 'x', 256);
    const char *names[] = {"", "a/b", ".", "..", "$1", longest};
    belay_ref ref = {7};
    for (size_t i = 0; i < COUNT(names); i++)
        assert_refused(belay_spawn(me, &props, names[i], NULL, 0, &ref), "name");
    assert_refused(belay_spawn(me, NULL, NULL, NULL, 0, &ref), "props");
    assert_refused(belay_spawn(me, &props, NULL, NULL, 1, &ref), "args");
    assert_refused(belay_spawn(me, &props, NULL, "", SIZE_MAX, &ref), "args_size");
    assert_refused(belay_spawn(NULL, &props, NULL, NULL, 0, &ref), "ctx");
    assert_refused(belay_replace(me, ref, NULL, NULL, 1), "args");
    assert_int_equal(ref.id, 7);
    assert_ok(belay_spawn(me, &props, longest + 1, NULL, 0, &ref));
    assert_ok(belay_lookup(me, longest + 1, &ref));
    assert_refused(belay_replace(me, ref, &(belay_props){.pool_breaker = 1}, NULL, 0), "pool_size");
}

TEST_WITH(once, bad_calls_are_refused)
{
    belay_ref self = belay_self(me), nobody = {0};
    assert_refused(belay_send(me, nobody, 0, NULL, 0), "ref");
    assert_refused(belay_send(NULL, self, 0, NULL, 0), "ctx");
    assert_refused(belay_send(me, self, BELAY_RESERVED, NULL, 0), "type");
    assert_refused(belay_send(me, self, UINT32_MAX, NULL, 0), "type");
    assert_refused(belay_send(me, self, 0, NULL, 1), "data");
    assert_refused(belay_send(me, self, 0, "", SIZE_MAX), "size");
    assert_refused(belay_post(me, self, NULL, 0), "msg");
    assert_refused(belay_post(me, self, &(belay_msg){0}, 2), "flags");
    assert_refused(belay_watch(me, self, 4), "flags");
    assert_refused(belay_stop(me, nobody), "ref");
    assert_refused(belay_lookup(me, NULL, &self), "path");
    assert_refused(belay_lookup(me, "/", NULL), "ref");
    assert_refused(belay_fd_watch(me, -1, BELAY_READABLE), "fd");
    assert_refused(belay_fd_watch(me, 0, 4), "events");
    assert_refused(belay_signal_watch(me, SIGKILL, true), "signo");
    assert_refused(belay_signal_watch(me, -1, true), "signo");
    assert_refused(belay_become(me, NULL), "receive");
    assert_refused(belay_journal(me, NULL, 1), "memory");
    assert_refused(belay_receive(me, 0, NULL), "*NULL");
    assert_refused(belay_ctx_fd(NULL, NULL), "ctx");
    assert_refused(belay_ctx_open(NULL, NULL), "system");
    assert_refused(belay_system_wait(NULL, 0), "system");
    assert_refused(belay_system_settle(NULL, 0), "system");
    assert_null(belay_defer(me, BELAY_TURN, NULL, NULL));
    assert_null(belay_buffer_keep(me, BELAY_TURN, NULL));
    assert_null(belay_alloc(NULL, BELAY_TURN, 1));
    assert_int_equal(belay_self(NULL).id | belay_system_root(NULL).id, 0);
}

static void send_astray(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    (void)msg;
    uint64_t self = belay_self(ctx).id;
    const uint64_t ids[] = {self ^ UINT64_C(1) << 63, self ^ UINT64_C(1) << 50, self + 1000000,
                            self ^ UINT64_C(1) << 49, UINT64_MAX};
    for (size_t i = 0; i < COUNT(ids); i++)
        if (belay_send(ctx, (belay_ref){ids[i]}, SCRIPT, "x", 2) ||
            belay_stop(ctx, (belay_ref){ids[i]}))
            note("a", "%s", belay_last_error());
}

TEST_WITH(once, a_ref_that_is_nobodys_leads_to_dead_letters)
{
    role *a = DEFINE("a", .hooks = true);
    a->props.receive = send_astray;
    spawn(a);
    tell("a", "");
    expect("a|dead", "a start, dead ? {x}, dead ? {x}, dead ? {x}, dead ? {x}, dead ? {x}");
}

TEST(bad_settings_are_refused)
{
    belay_system *system = NULL;
    assert_refused(belay_system_create(&(belay_config){.workers = 256}, &system), "workers");
    assert_refused(belay_system_create(&(belay_config){.log_level = (belay_level)9}, &system),
                   "log_level");
    assert_refused(belay_system_create(&(belay_config){.strategy = RULE(0)}, &system),
                   "strategy.rules[0].decision");
    assert_refused(belay_system_create(NULL, NULL), "system");
    assert_null(system);
}

TEST(every_error_and_decision_has_its_words)
{
#define CHECK_TEXT(name, text) assert_string_equal(belay_strerror(name), text);
    BELAY_ERRORS(CHECK_TEXT)
    assert_string_equal(belay_strerror((belay_err)99), "unknown error");
    assert_string_equal(belay_decision_name(BELAY_UNDECIDED), "undecided");
    assert_string_equal(belay_decision_name((belay_decision)99), "invalid");
}
