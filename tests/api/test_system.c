/* The system, outside contexts, events and the log. */
#include "rig.h"

#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

static void answer(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    belay_reply(ctx, msg->type, NULL, 0);
}

STORY(two_systems_share_a_process_and_nothing_else)
{
    belay_system *other;
    belay_ctx *ctx;
    belay_ref ref;
    SPAWN("a");
    assert_ok(belay_system_create(NULL, &other));
    assert_ok(belay_ctx_open(other, &ctx));
    assert_ok(belay_spawn(ctx, &(belay_props){.receive = answer}, "a", NULL, 0, &ref));
    act("stop root");
    assert_ok(belay_system_wait(the_system, PATIENCE_MS));
    destroy();
    assert_ok(belay_ask(ctx, ref, &(belay_msg){0}, PATIENCE_MS, NULL));
    belay_system_destroy(other);
}

static void misuse_the_system(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    int fd;
    belay_system_destroy(the_system);
    belay_ctx_close(ctx);
    bool refused = belay_system_wait(the_system, 0) == BELAY_EPLACEMENT &&
                   belay_system_settle(the_system, 0) == BELAY_EPLACEMENT &&
                   belay_receive(ctx, 0, &msg) == BELAY_EPLACEMENT &&
                   belay_ctx_fd(ctx, &fd) == BELAY_EPLACEMENT;
    note("a", refused ? "refused" : "allowed");
}

STORY(a_callback_cannot_wait_for_or_destroy_its_system)
{
    role *a = DEFINE("a");
    a->props.receive = misuse_the_system;
    spawn(a);
    tell("a", "", "");
    expect("a", "refused, refused");
    act("become");
    expect("me", "become: the call cannot work in this context");
}

SEEDED(virtual_time_stands_still_in_a_settle_and_jumps_in_a_wait)
{
    const belay_msg *msg = NULL;
    SPAWN("a", .on_start = "timer 1 3600000", .on_runtime = "send me late");
    act("clock");
    assert_error(belay_receive(me, 1000, &msg), BELAY_ETIMEOUT);
    assert_null(msg);
    act("clock");
    assert_ok(belay_receive(me, BELAY_FOREVER, &msg));
    act("clock");
    assert_error(belay_receive(me, BELAY_FOREVER, &msg), BELAY_EDEADLOCK);
    assert_error(belay_system_wait(the_system, BELAY_FOREVER), BELAY_EDEADLOCK);
    act("ask a {} -1");
    expect("me", "0 ms, 1000 ms, 3600000 ms, ask: waiting would never end");
}

static char order[64];

static void race(void)
{
    SPAWN("a");
    SPAWN("b");
    act("send a 1; send b 1; send a 2; send b 2; send a 3; send b 3");
    assert_string_equal(trace_take("a|b"), "");
    snprintf(order, sizeof order, "%s", heard("a|b"));
}

TEST(a_seed_fixes_the_order_and_seeds_differ)
{
    char first[sizeof order], previous[sizeof order] = "";
    int changes = 0;
    for (uint64_t seed = 1; seed <= 20; seed++) {
        play(race, seed, 0);
        memcpy(first, order, sizeof order);
        play(race, seed, 0);
        assert_string_equal(order, first);
        changes += strcmp(order, previous) != 0;
        memcpy(previous, order, sizeof order);
    }
    assert_true(changes > 5);
}

static bool is_readable(int fd, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms) == 1;
}

THREADED(a_foreign_loop_polls_an_outside_context)
{
    int fd, again;
    const belay_msg *msg;
    SPAWN("a");
    act("send me early");
    assert_ok(belay_ctx_fd(me, &fd));
    assert_ok(belay_ctx_fd(me, &again));
    assert_int_equal(fd, again);
    assert_true(is_readable(fd, 0));
    expect("me", "early");
    assert_false(is_readable(fd, 0));
    for (int round = 0; round < 200; round++) {
        act("request a {reply hi} 1");
        do
            assert_true(is_readable(fd, PATIENCE_MS));
        while (belay_receive(me, 0, &msg));
        assert_error(belay_receive(me, 0, &msg), BELAY_ETIMEOUT);
    }
    expect("me", "");
    act("stop root");
    do
        assert_true(is_readable(fd, PATIENCE_MS));
    while (belay_receive(me, 0, &msg) != BELAY_ESTOPPED);
}

THREADED(mail_that_an_outside_context_releases_makes_its_descriptor_readable)
{
    int fd;
    assert_ok(belay_ctx_fd(me, &fd));
    act("hold; send me 1");
    expect("me", "");
    act("release");
    assert_true(is_readable(fd, 0));
    expect("me", "1");
}

TEST(a_lack_of_descriptors_is_an_error)
{
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    size_t descriptors = gauge_descriptors();
    belay_system *system = NULL;
    belay_err err = BELAY_ESYSTEM;
    int refusals = -1;
    for (rlim_t most = 0; err == BELAY_ESYSTEM; most++, refusals++) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, limit.rlim_max});
        err = belay_system_create(NULL, &system);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    assert_ok(err);
    assert_true(refusals >= 3);
    belay_system_destroy(system);
    assert_int_equal(gauge_descriptors(), descriptors);
}

static void note_in_full(void *user, const belay_event *event)
{
    static const char *const types[] = {"started", "failed", "decided",     "resumed", "restarting",
                                        "stopped", "dead",   "quarantined", "refused"};
    if (event->actor.id != ref_of("a").id)
        return;
    char text[128];
    snprintf(text, sizeof text, "%s %s{%s}", types[event->type],
             event->failure ? event->failure->kind : "",
             event->msg ? (const char *)event->msg->data : "");
    if (event->type == BELAY_EVENT_DECIDED)
        note(user, "%s by %s: rule %d, %s, %s in %d", text, name_of(event->supervisor), event->rule,
             belay_decision_name(event->chosen), belay_decision_name(event->decision),
             (int)event->delay_ms);
    else
        note(user, "%s %d%s", text, (int)event->count, event->reason ? event->reason : "");
}

SEEDED(events_tell_an_actors_whole_life)
{
    CONFIGURE(.on_event = note_in_full, .user = "events");
    SPAWN("a", .props.wrapper = STRATEGY(
                   RULES({.kind = "parse", .decision = BELAY_RESUME}, {.decision = BELAY_RESTART,
                                                                       .max_restarts = 1,
                                                                       .retries = 1,
                                                                       .backoff_min_ms = 7,
                                                                       .backoff_max_ms = 7})));
    tell("a", "fail parse");
    expect("events", "started {} 1, failed parse{fail parse} 0, "
                     "decided parse{} by a: rule 0, resume, resume in 0, resumed parse{} 0, "
                     "quarantined parse{fail parse} 1");
    tell("a", "fail db", "late");
    advance(7);
    expect("events", "failed db{fail db} 0, decided db{} by a: rule 1, restart, restart in 7, "
                     "restarting db{} 0, started {} 2, failed db{fail db} 0, "
                     "decided db{} by a: rule 1, restart, stop in 0, quarantined db{fail db} 2, "
                     "stopped db{} 0, dead {late} 0the actor has stopped");
}

STORY(a_failure_writes_one_entry_with_each_supervisor_that_it_passed)
{
    DEFINE("kid", .props.wrapper = RULE(.kind = "db", .decision = BELAY_ESCALATE));
    SPAWN("p", .on_start = "spawn kid", .props.strategy = STRATEGY(0));
    tell("kid", "fail db.connection");
    assert_like(heard("log"), "W /p/kid: failed on message 1: db.connection: on purpose "
                              "(*script.c:*) -> its wrapper: escalate (rule 0, for db) "
                              "-> /p: escalate (no rule matches) "
                              "-> /: restart (rule 2, for any kind)");
}

static void nest(belay_ctx *ctx, void *state, const void *args)
{
    (void)state;
    int left = *(const int *)args - 1;
    belay_props props = {.start = nest, .strategy = STRATEGY(0)};
    if (left)
        belay_spawn(ctx, &props, left % 2 ? NULL : "a-level-with-a-long-name", &left, sizeof left,
                    NULL);
    else
        belay_fail(ctx, "db", "deep down");
}

STORY(a_long_way_up_is_told_in_short)
{
    belay_props props = {.start = nest, .strategy = STRATEGY(0)};
    assert_ok(belay_spawn(me, &props, "top", &(int){30}, sizeof(int), NULL));
    assert_like(heard("log"), "E .../*: failed to start: db: deep down * -> 18 more -> *: stop "
                              "(rule 0, for start)");
}

SEEDED(a_flood_of_entries_is_counted_and_giving_up_is_always_logged)
{
    CONFIGURE(.log_per_second = 2);
    SPAWN("a", .props.wrapper = RULE(.decision = BELAY_RESTART, .max_restarts = 1));
    tell("a", "log 1; log 2; log 3; log 4; fail db", "fail db");
    assert_like(heard("log"), "I /a: 1, I /a: 2, E /a: failed*giving up, as the budget to restart "
                              "is spent)");
    advance(1000);
    expect("log", "W /: 3 log entries were left out, past 2 a second");
    act("log 5; log 6; log 7");
    destroy();
    assert_like(heard("log"), "I *: 5, I *: 6, W /: 1 log entries were left out, past 2 a second");
}

SEEDED(fifty_entries_a_second_is_the_default)
{
    for (int i = 0; i < 60; i++)
        act("log x");
    destroy();
    assert_like(heard("log"), "*: 10 log entries were left out, past 50 a second");
}

STORY(the_level_is_a_threshold)
{
    belay_log(me, BELAY_DEBUG, "hidden");
    expect("log", "");
    CONFIGURE(.log_level = BELAY_WARN);
    belay_log(me, BELAY_INFO, "hidden");
    belay_log(me, BELAY_WARN, "%d%%", 5);
    belay_log(me, BELAY_SILENT, "no level");
    assert_like(heard("log"), "W *: 5%");
    CONFIGURE(.log_level = BELAY_SILENT);
    SPAWN("a", .on_start = "fail db");
    expect("log", "");
}

STORY(an_entry_is_one_line_of_at_most_a_kibibyte)
{
    belay_log(me, BELAY_INFO, "a\nb\x1b[0m \xc2\x9b caf\xc3\xa9");
    assert_like(heard("log"), "I *: a\\nb\\x1b[0m \\xc2\\x9b caf\xc3\xa9");
    SPAWN("x\ny", .on_start = "log hi");
    expect("log", "I /x\\ny: hi");
    belay_log(me, BELAY_INFO, "%2000s", "");
    assert_int_equal(strlen(strstr(heard("log"), ": ") + 2), 1023);
}

static void fail_at_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)state;
    (void)args;
    belay_fail(ctx, "db", "no %s", "luck");
}

TEST(by_default_a_failure_is_one_line_on_stderr)
{
    FILE *file = tmpfile();
    int saved = dup(STDERR_FILENO);
    belay_system *system;
    belay_ctx *ctx;
    assert_ok(belay_system_create(NULL, &system));
    assert_ok(belay_ctx_open(system, &ctx));
    dup2(fileno(file), STDERR_FILENO);
    belay_spawn(ctx, &(belay_props){.start = fail_at_start}, "a", NULL, 0, NULL);
    belay_system_settle(system, PATIENCE_MS);
    belay_system_destroy(system);
    dup2(saved, STDERR_FILENO);
    close(saved);

    char text[512] = "";
    rewind(file);
    assert_true(fread(text, 1, sizeof text - 1, file));
    fclose(file);
    assert_like(text, "2*-*-*T*:*:*.*Z error /a: failed to start: db: no luck (*test_system.c:*) "
                      "-> /: stop (rule 0, for start)\n");
    assert_ptr_equal(strchr(text, '\n'), text + strlen(text) - 1);
}
