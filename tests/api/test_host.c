/* Sharing a process with the host: signals across restarts, and fork(). */
#include "rig.h"

#include <belay/inspect.h>

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_caught(int signo)
{
    struct sigaction action;
    sigaction(signo, NULL, &action);
    return action.sa_handler != SIG_IGN;
}

SEEDED(a_signal_during_a_backoff_reaches_the_fresh_instance)
{
    (void)signal(SIGHUP, SIG_IGN);
    for (int transactional = 0; transactional < 2; transactional++) {
        CONFIGURE(0);
        SPAWN("a", .hooks = true, .on_start = "catch 1", .props.transactional = transactional,
              .props.wrapper = RULE(.decision = BELAY_RESTART, .backoff_min_ms = 100));
        tell("a", "fail db");
        expect("a", "start, restart db");
        assert_true(is_caught(SIGHUP));
        (void)raise(SIGHUP);
        advance(200);
        await("a", "signal 1");
        expect("a", "start, signal 1");
        act("stop a");
        settle();
        assert_false(is_caught(SIGHUP));
    }
}

THREADED(a_signal_during_the_stop_hook_reaches_the_fresh_instance_once)
{
    (void)signal(SIGHUP, SIG_IGN);
    SPAWN("a", .on_start = "catch 1", .on_stop = "block", .props.placement = BELAY_OWN_THREAD);
    act("send a {fail db}");
    await("a", "blocked");
    (void)raise(SIGHUP);
    unblock();
    await("a", "signal 1");
    expect("a", "blocked, signal 1");
    role_named("a")->on_stop = NULL;
}

SEEDED(a_fresh_instance_that_does_not_ask_for_the_signal_ends_the_watch)
{
    (void)signal(SIGHUP, SIG_IGN);
    SPAWN("a", .props.wrapper = RULE(.decision = BELAY_RESTART, .backoff_min_ms = 100));
    tell("a", "catch 1", "fail db");
    (void)raise(SIGHUP);
    advance(200);
    expect("a", "");
    assert_false(is_caught(SIGHUP));
}

static bool is_refused(belay_err err)
{
    return err == BELAY_EPLACEMENT && strstr(belay_last_error(), "fork()");
}

static bool child_succeeded(pid_t child)
{
    int status;
    return waitpid(child, &status, 0) == child && status == 0;
}

STORY(a_forked_child_cannot_use_the_system_and_the_parent_goes_on)
{
    SPAWN("a");
    settle();
    pid_t child = fork();
    if (child == 0) {
        belay_ctx *ctx;
        const belay_msg *msg;
        const belay_tree *tree;
        alarm(PATIENCE_MS / 1000);
        bool right = is_refused(belay_spawn(me, &(belay_props){0}, NULL, NULL, 0, NULL)) &&
                     is_refused(belay_send(me, ref_of("a"), 0, NULL, 0)) &&
                     is_refused(belay_receive(me, BELAY_FOREVER, &msg)) &&
                     is_refused(belay_ctx_open(the_system, &ctx)) &&
                     is_refused(belay_inspect_tree(the_system, NULL, &tree)) &&
                     is_refused(belay_system_settle(the_system, BELAY_FOREVER)) &&
                     is_refused(belay_system_wait(the_system, BELAY_FOREVER));
        belay_ctx_close(me);
        belay_system_destroy(the_system);
        _exit(!right);
    }
    assert_true(child_succeeded(child));
    tell("a", "alive");
    expect("a", "alive");
}

static void send_from_a_fork(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state, (void)msg;
    pid_t child = fork();
    if (child == 0)
        _exit(!is_refused(belay_send(ctx, belay_self(ctx), 0, NULL, 0)));
    belay_reply(ctx, child_succeeded(child), NULL, 0);
}

STORY(a_child_that_a_handler_forked_cannot_send)
{
    belay_ref actor;
    const belay_msg *reply;
    assert_ok(belay_spawn(me, &(belay_props){.receive = send_from_a_fork}, NULL, NULL, 0, &actor));
    assert_ok(belay_ask(me, actor, &(belay_msg){0}, PATIENCE_MS, &reply));
    assert_true(reply->type);
}

static void crash(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)ctx, (void)state, (void)msg;
    abort();
}

static _Noreturn void crash_in_a_system_of_its_own(void)
{
    static const char *const names[] = {"BOOM"};
    belay_system *system;
    belay_ctx *ctx;
    belay_ref actor;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    if (!belay_crash_handler_install() &&
        !belay_system_create(&(belay_config){.seed = 1, BELAY_TYPE_NAMES(names)}, &system) &&
        !belay_ctx_open(system, &ctx) &&
        !belay_spawn(ctx, &(belay_props){.receive = crash}, "a", NULL, 0, &actor))
        belay_ask(ctx, actor, &(belay_msg){0}, PATIENCE_MS, NULL);
    _exit(0);
}

TEST(a_child_may_have_its_own_system_whose_crash_names_the_message)
{
    FILE *said = tmpfile();
    assert_non_null(said);
    pid_t child = fork();
    if (child == 0) {
        dup2(fileno(said), STDERR_FILENO);
        crash_in_a_system_of_its_own();
    }
    assert_false(child_succeeded(child));
    char text[512] = "";
    assert_true(pread(fileno(said), text, sizeof text - 1, 0) > 0);
    assert_int_equal(fclose(said), 0);
    assert_like(text, "*in actor /a, on a message of type BOOM *");
}
