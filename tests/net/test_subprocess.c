/* Subprocesses. */
#include "rig.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHELL(script) ((const char *[]){"sh", "-c", script, NULL})

static void expect_exit(int status, int signal)
{
    const belay_exit *exit = expect(peer, BELAY_EXITED, NULL)->data;
    assert_int_equal(exit->status, status);
    assert_int_equal(exit->signal, signal);
}

/* The message holds a process's number. */
static int watch_process(const belay_msg *msg)
{
    char number[16] = "";
    memcpy(number, msg->data, msg->size);
    int handle = (int)syscall(SYS_pidfd_open, strtol(number, NULL, 10), 0);
    assert_true(handle >= 0);
    return handle;
}

static void expect_death(int handle)
{
    assert_int_equal(poll(&(struct pollfd){handle, POLLIN, 0}, 1, PATIENCE_MS), 1);
    close(handle);
}

static void expect_no_children(void)
{
    assert_ok(belay_drain(peer, belay_system_root(rig_system), BELAY_FOREVER));
    assert_ok(belay_system_wait(rig_system, PATIENCE_MS));
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    assert_int_equal(errno, ECHILD);
}

TEST_REAL(pipes_are_frames_and_the_exit_comes_last)
{
    assert_ok(belay_net_exec(peer, KEY, SHELL("tr a-z A-Z; printf end; exit 3"), NULL));
    say(KEY, "one\ntwo\n");
    assert_ok(belay_net_shutdown(peer, KEY));
    expect(peer, BELAY_FRAME, "ONE");
    expect(peer, BELAY_FRAME, "TWO");
    expect(peer, BELAY_FRAME, "end");
    expect_exit(3, 0);

    assert_ok(belay_net_exec(peer, KEY, SHELL("kill -TERM $$; sleep 600"), NULL));
    expect_exit(-1, SIGTERM); /* so the signal was neither blocked nor ignored */
    expect_no_children();
}

TEST_REAL(standard_error_comes_apart_and_before_the_exit)
{
    for (int i = 0; i < 10; i++) {
        assert_ok(belay_net_exec(peer, KEY, SHELL("echo one >&2; printf two >&2"),
                                 &(belay_net_options){.stderr_frames = true}));
        assert_int_equal(expect(peer, BELAY_STDERR, "one")->tag, KEY);
        expect(peer, BELAY_STDERR, "two");
        expect_exit(0, 0);
    }
}

TEST_REAL(more_than_the_pipes_hold_goes_through_a_filter)
{
    char block[23 * 1000];
    for (size_t i = 0; i < sizeof block; i++)
        block[i] = (char)('a' + i % 23);
    assert_ok(belay_net_exec(peer, KEY, (const char *[]){"cat", NULL},
                             &(belay_net_options){.framing = BELAY_RAW}));
    for (int i = 0; i < 200; i++)
        assert_ok(belay_net_write(peer, KEY, block, sizeof block));
    assert_ok(belay_net_shutdown(peer, KEY));
    expect_bulk(200 * sizeof block);
    expect_exit(0, 0);
}

TEST_REAL(writing_to_a_process_that_does_not_read_raises_no_signal)
{
    assert_ok(belay_net_exec(peer, KEY, SHELL("exec <&-; echo closed"), NULL));
    expect(peer, BELAY_FRAME, "closed");
    say(KEY, "anyone?\n");
    expect_exit(0, 0);
}

TEST_BOTH(a_missing_program_is_a_failure)
{
    assert_ok(belay_net_exec(peer, KEY, (const char *[]){"/no/such/program", NULL}, NULL));
    expect_failure("net.exec", "/no/such/program: No such file");
}

TEST_REAL(a_deadline_kills_the_process)
{
    assert_ok(
        belay_net_exec(peer, KEY, SHELL("sleep 600"), &(belay_net_options){.deadline_ms = 20}));
    expect_failure("net.deadline", "20 ms");
    belay_ctx_close(peer);
    peer = observer;
    expect_no_children();
}

TEST_REAL(what_a_process_leaves_behind_is_killed_at_its_exit)
{
    assert_ok(belay_net_exec(peer, KEY, SHELL("sleep 600 & echo $!; read -r line"), NULL));
    int orphan = watch_process(expect(peer, BELAY_FRAME, NULL));
    say(KEY, "\n");
    expect_exit(0, 0);
    expect_death(orphan);
}

static void runner_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)state, (void)args;
    belay_net_exec(ctx, KEY, SHELL("sleep 600 & echo $$; echo $!; wait"),
                   &(belay_net_options){.stderr_frames = true});
}

static void runner_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    if (msg->type == BELAY_FRAME)
        tell(ctx, NOTE, msg->data);
    else if (msg->type == QUESTION)
        belay_fail(ctx, "test", "as asked");
}

TEST_REAL(a_restart_leaves_no_orphan_or_zombie)
{
    belay_ref runner;
    assert_ok(belay_spawn(peer, &(belay_props){runner_receive, .start = runner_start}, NULL, NULL,
                          0, &runner));
    for (int i = 0; i < 3; i++) {
        int child = watch_process(expect(observer, NOTE, NULL));
        int grandchild = watch_process(expect(observer, NOTE, NULL));
        assert_ok(belay_send(peer, runner, QUESTION, NULL, 0));
        expect_death(child);
        expect_death(grandchild);
    }
    expect_no_children();
}
