/* What isolation does to the host and leaves behind. Each test gets a host process of its own. */
#include "rig.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

static rig *open_rig(void)
{
    void *t;
    rig_open(&t);
    return t;
}

static rig *open_isolating_rig(void)
{
    assert_ok(belay_isolation_start());
    return open_rig();
}

typedef struct ending {
    int status;
    char output[8192];
} ending;

/* Runs `host` in a fresh process. Its output ends only when all that it started has. */
static ending run_host(void (*host)(void))
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    (void)fflush(NULL);
    /* After fork(), ThreadSanitizer would start a thread of its own. */
    pid_t pid = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (pid == 0) {
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        (void)signal(SIGSEGV, SIG_DFL);
        host();
        (void)fflush(NULL);
        _exit(0);
    }
    close(ends[1]);
    ending end = {0};
    FILE *output = fdopen(ends[0], "r");
    assert_true(fread(end.output, 1, sizeof end.output - 1, output) < sizeof end.output - 1);
    fclose(output);
    assert_int_equal(waitpid(pid, &end.status, 0), pid);
    /* This process is a subreaper, so any orphan would keep it waiting here. */
    while (waitpid(-1, NULL, __WALL) > 0) {
    }
    return end;
}

#define HOST_TEST(name)                                                                            \
    static void name##_host(void);                                                                 \
    static void name(void **state)                                                                 \
    {                                                                                              \
        (void)state;                                                                               \
        ending end = run_host(name##_host);                                                        \
        assert_string_equal(end.output, "");                                                       \
        assert_int_equal(end.status, 0);                                                           \
    }                                                                                              \
    static void name##_host(void)

HOST_TEST(forgetting_the_fork_server_is_an_error_that_names_the_call)
{
    rig *t = open_rig();
    belay_props props = rig_props(t, (belay_props){0});
    for (props.pool_size = 0; props.pool_size < 2; props.pool_size++) {
        assert_int_equal(belay_spawn(t->ctx, &props, NULL, NULL, 0, NULL), BELAY_EPLACEMENT);
        assert_contains(belay_last_error(), "belay_isolation_start()");
    }
    assert_int_equal(belay_isolation_start(), BELAY_EPLACEMENT);
    assert_contains(belay_last_error(), "threads");
}

HOST_TEST(code_that_was_loaded_later_is_refused_at_spawn)
{
    rig *t = open_isolating_rig();
    assert_ok(belay_isolation_start());
    belay_props props = rig_props(t, (belay_props){0});
    void *function = dlsym(dlopen(PLUGIN, RTLD_NOW), "plugin_receive");
    assert_non_null(function);
    memcpy(&props.receive, &function, sizeof function);
    assert_int_equal(belay_spawn(t->ctx, &props, NULL, NULL, 0, NULL), BELAY_EPLACEMENT);
    assert_contains(belay_last_error(), "props.receive");
}

HOST_TEST(a_child_cannot_keep_privileges_that_the_host_has_dropped)
{
    enum { NOBODY = 65534 };
    rig *t = open_isolating_rig();
    belay_props props = rig_props(t, (belay_props){0});
    /* Only root can, and for others nothing changes. */
    bool has_dropped = geteuid() != NOBODY && seteuid(NOBODY) == 0;
    assert_int_equal(belay_spawn(t->ctx, &props, NULL, &t->probe, sizeof t->probe, NULL),
                     has_dropped ? BELAY_EPLACEMENT : BELAY_OK);
}

static void start_grandchild(belay_ctx *ctx, puppet *self, int64_t arg)
{
    (void)arg;
    pid_t pid = fork();
    if (pid == 0)
        for (;;)
            pause();
    say(ctx, self, pid);
}

HOST_TEST(a_stopped_actor_leaves_no_process_or_descriptor)
{
    rig *t = open_isolating_rig();
    int descriptors = host_descriptor_count();
    belay_ref actor =
        rig_spawn(t, (belay_props){.turn_timeout_ms = 5000, .memory_limit_bytes = 1 << 30});
    int64_t grandchild = rig_call(t, actor, start_grandchild, 0);
    rig_do(t, actor, act_segfault, 0);
    rig_failure(t, "crash.segv");
    int64_t child = rig_call(t, actor, act_say_pid, 0);
    rig_stop(t, actor);
    assert_eventually(host_descriptor_count() == descriptors);
    assert_eventually(!process_exists(child) && !process_exists(grandchild));
}

static atomic_int sigchlds;

static void on_sigchld(int signo)
{
    (void)signo;
    sigchlds++;
}

HOST_TEST(the_hosts_own_children_and_sigchld_are_undisturbed)
{
    (void)signal(SIGCHLD, on_sigchld);
    rig *t = open_isolating_rig();
    belay_ref actor = rig_spawn(t, (belay_props){0});
    rig_do(t, actor, act_segfault, 0);
    rig_failure(t, "crash.segv");
    assert_int_equal(wait(NULL), -1);
    assert_int_equal(errno, ECHILD);
    assert_int_equal(sigchlds, IS_EMULATED); /* where the server is started by a double fork */
}

static void call_exit(belay_ctx *ctx, puppet *self, int64_t status)
{
    (void)ctx, (void)self;
    _exit((int)status);
}

HOST_TEST(a_host_that_ignores_sigchld_still_learns_how_a_child_ended)
{
    (void)signal(SIGCHLD, SIG_IGN);
    rig *t = open_isolating_rig();
    rig_do(t, rig_spawn(t, (belay_props){0}), call_exit, 9);
    assert_contains(rig_failure(t, "crash.exit").text, "status 9");
}

HOST_TEST(killing_either_fork_server_does_not_end_isolation)
{
    rig *t = open_isolating_rig();
    belay_ref elder = rig_spawn(t, (belay_props){0}), actor = rig_spawn(t, (belay_props){0});
    assert_int_equal(rig_call(t, elder, act_count, 1), 1);
    for (int round = 0; round < 3; round++) {
        long victim = process_status(rig_call(t, actor, act_say_pid, 0), "PPid:");
        kill((pid_t)victim, SIGKILL);
        /* Or one of its spares might take the next request, and be left to the standby. */
        assert_eventually(!process_exists(victim));
        rig_do(t, actor, act_segfault, 0);
        rig_failure(t, "crash.segv");
    }
    int64_t child = rig_call(t, actor, act_say_pid, 0);
    long server = process_status(child, "PPid:"), standby = process_status(server, "PPid:");
    if (IS_EMULATED) /* qemu-user has no subreapers, so the standby is nobody's parent by now */
        return;
    assert_int_equal(process_status(standby, "PPid:"), getpid());
    int descriptors = server_descriptor_count(server);
    kill((pid_t)standby, SIGKILL);
    assert_eventually(process_status(server, "PPid:") != standby);
    /* The server has a new peer by the time that its spares are used up and it has forked again. */
    for (int round = 0; round < 4; round++) {
        rig_do(t, actor, act_segfault, 0);
        rig_failure(t, "crash.segv");
        rig_call(t, actor, act_say_pid, 0);
    }
    assert_eventually(descriptor_count(server) == descriptors);
    assert_false(process_exists(standby));
    kill((pid_t)server, SIGKILL);
    rig_do(t, actor, call_exit, 0);
    rig_failure(t, "crash");
    assert_int_equal(rig_call(t, actor, act_say, 4), 4);
    assert_int_equal(rig_call(t, elder, act_count, 1), 2);
}

static pid_t frozen_server;

/* A failed assertion must not leave the server frozen, since the test waits for its end. */
static void thaw_server(int signo)
{
    (void)signo;
    kill(frozen_server, SIGCONT);
}

HOST_TEST(a_frozen_fork_server_holds_up_only_those_who_need_a_process)
{
    enum { WAITING = 320 }; /* more requests than the server's socket holds */
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    rig *t = open_isolating_rig();
    belay_ref elder = rig_spawn(t, (belay_props){0}), last = {0};
    frozen_server = (pid_t)process_status(rig_call(t, elder, act_say_pid, 0), "PPid:");
    (void)signal(SIGABRT, thaw_server);
    kill(frozen_server, SIGSTOP);
    for (int i = 0; i < WAITING; i++) {
        last = rig_spawn(t, (belay_props){0});
        assert_int_equal(rig_call(t, elder, act_count, 1), i + 1);
    }
    belay_ref unwanted = rig_spawn(t, (belay_props){0});
    assert_ok(belay_watch(t->ctx, unwanted, 0));
    assert_ok(belay_drain(t->ctx, unwanted, 0));
    rig_expect(t, BELAY_TERMINATED);
    int failures = t->failures;
    assert_in_range(failures, 0, 1);

    thaw_server(0);
    assert_int_equal(rig_call(t, last, act_say, 7), 7);
    rig_expect_silence(t);
    assert_int_equal(t->failures, failures);
}

enum { FREEZE_LIMIT_MS = 800 };

/* The pauses are this test's input: the host stands still for longer than the turn may take. */
static void freeze_the_host(belay_ctx *ctx, puppet *self, int64_t host)
{
    usleep(FREEZE_LIMIT_MS * 1000 / 8);
    kill((pid_t)host, SIGSTOP);
    usleep(FREEZE_LIMIT_MS * 1000);
    kill((pid_t)host, SIGCONT);
    usleep(FREEZE_LIMIT_MS * 1000 / 8);
    say(ctx, self, 1);
}

HOST_TEST(time_in_which_the_host_was_frozen_does_not_count_against_a_turn)
{
    rig *t = open_isolating_rig();
    belay_ref actor = rig_spawn(t, (belay_props){.turn_timeout_ms = FREEZE_LIMIT_MS});
    assert_int_equal(rig_call(t, actor, freeze_the_host, getpid()), 1);
    rig_call(t, actor, act_hang, 0);
    rig_failure(t, "timeout");
}

static void die_with_all_servers(void)
{
    rig *t = open_isolating_rig();
    rig_call(t, rig_spawn(t, (belay_props){0}), start_grandchild, 0);
    long server = process_status(rig_call(t, rig_spawn(t, (belay_props){0}), act_hang, 0), "PPid:");
    pid_t standby = (pid_t)process_status(server, "PPid:");
    if (getenv("ALSO_THE_SERVERS")) {
        kill(standby, SIGSTOP);
        kill((pid_t)server, SIGKILL);
        kill(standby, SIGKILL);
    }
    kill(getpid(), SIGKILL);
}

static void a_killed_host_leaves_no_orphan(void **state)
{
    (void)state;
    assert_int_equal(run_host(die_with_all_servers).status, SIGKILL);
    setenv("ALSO_THE_SERVERS", "1", 1);
    assert_int_equal(run_host(die_with_all_servers).status, SIGKILL);
}

HOST_TEST(a_signal_for_the_whole_service_is_left_to_the_host)
{
    rig *t = open_isolating_rig();
    belay_ref actor = rig_spawn(t, (belay_props){0});
    int64_t child = rig_call(t, actor, act_say_pid, 0);
    long server = process_status(child, "PPid:");
    kill((pid_t)child, SIGTERM);
    kill((pid_t)server, SIGTERM);
    assert_int_equal(rig_call(t, actor, act_say_pid, 0), child);
    assert_int_equal(process_status(child, "PPid:"), server);
}

static int64_t cpu_ns(int64_t pid)
{
    clockid_t clock;
    struct timespec time;
    assert_int_equal(clock_getcpuclockid((pid_t)pid, &clock), 0);
    assert_int_equal(clock_gettime(clock, &time), 0);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static bool rests(int64_t pid)
{
    int64_t before_ns = cpu_ns(pid);
    usleep(50000);
    return cpu_ns(pid) == before_ns;
}

HOST_TEST(an_idle_child_uses_no_cpu)
{
    if (IS_SANITIZED) /* ThreadSanitizer has a thread in each process that wakes every 100 ms */
        return;
    rig *t = open_isolating_rig();
    belay_props props = {.turn_timeout_ms = 1000, .memory_limit_bytes = 1 << 30};
    int64_t child = rig_call(t, rig_spawn(t, props), act_say_pid, 0);
    for (int tries = 0; !rests(child) || !rests(process_status(child, "PPid:")); tries++)
        assert_true(tries < 20);
}

static void print_at_exit(void)
{
    printf("exit handler;");
}

static void print_and_exit(belay_ctx *ctx, puppet *self, int64_t status)
{
    (void)ctx, (void)self;
    printf("child;");
    exit((int)status);
}

static void print_around_a_child(void)
{
    atexit(print_at_exit);
    printf("host;");
    rig *t = open_isolating_rig();
    rig_do(t, rig_spawn(t, (belay_props){0}), print_and_exit, 0);
    rig_failure(t, "crash.exit");
}

static void a_child_repeats_neither_output_nor_exit_handlers(void **state)
{
    (void)state;
    assert_string_equal(run_host(print_around_a_child).output, "host;child;");
}

HOST_TEST(running_out_of_descriptors_fails_the_start_and_loses_nothing)
{
    rig *t = open_isolating_rig();
    static const belay_rule patient[] = {
        {.decision = BELAY_RESTART, .backoff_min_ms = 1, .backoff_max_ms = 2}};
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max});
    belay_ref actor =
        rig_spawn(t, (belay_props){.wrapper = &(belay_strategy){BELAY_RULES(patient)}});
    rig_do(t, actor, act_say, 8);
    assert_eventually(t->failures > 0);
    setrlimit(RLIMIT_NOFILE, &limit);
    assert_int_equal(rig_number(t), 8);
    assert_contains(rig_settled_log(t), strerror(EMFILE));
}

/* == The crash handler for the host == */

static act_fn *host_fault;

static __attribute__((noinline)) void overflow(belay_ctx *ctx, puppet *self, int64_t depth)
{
    if (depth >= 0)
        host_fault(ctx, self, depth + 1);
    say(ctx, self, depth);
}

static void crash_in_the_host(void)
{
    assert_ok(belay_crash_handler_install());
    assert_ok(belay_crash_handler_install());
    rig *t = open_rig();
    belay_props props = rig_props(t, (belay_props){0});
    props.placement = BELAY_SHARED;
    belay_ref actor = {0};
    assert_ok(belay_spawn(t->ctx, &props, "culprit", &t->probe, sizeof t->probe, &actor));
    rig_call(t, actor, host_fault, 0x20);
}

static void a_crash_in_the_host_is_named_and_then_ends_it(void **state)
{
    (void)state;
    host_fault = act_segfault;
    ending end = run_host(crash_in_the_host);
    assert_true(WIFSIGNALED(end.status) && WTERMSIG(end.status) == SIGSEGV);
    assert_contains(end.output, "(SIGSEGV) at address 0x20 in actor /culprit");
    assert_contains(end.output, "message of type 1");

    host_fault = overflow;
    if (!IS_SANITIZED)
        assert_contains(run_host(crash_in_the_host).output, "in actor /culprit");
}

static void exit_with_42(int signo)
{
    (void)signo;
    _exit(42);
}

static void crash_under_a_handler(void)
{
    (void)signal(SIGSEGV, exit_with_42);
    assert_ok(belay_crash_handler_install());
    act_segfault(NULL, NULL, 0);
}

static void the_programs_own_handler_still_runs(void **state)
{
    (void)state;
    ending end = run_host(crash_under_a_handler);
    assert_int_equal(WEXITSTATUS(end.status), 42);
    assert_contains(end.output, "outside any actor");
}

int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(forgetting_the_fork_server_is_an_error_that_names_the_call),
        cmocka_unit_test(code_that_was_loaded_later_is_refused_at_spawn),
        cmocka_unit_test(a_child_cannot_keep_privileges_that_the_host_has_dropped),
        cmocka_unit_test(a_stopped_actor_leaves_no_process_or_descriptor),
        cmocka_unit_test(the_hosts_own_children_and_sigchld_are_undisturbed),
        cmocka_unit_test(a_host_that_ignores_sigchld_still_learns_how_a_child_ended),
        cmocka_unit_test(killing_either_fork_server_does_not_end_isolation),
        cmocka_unit_test(a_frozen_fork_server_holds_up_only_those_who_need_a_process),
        cmocka_unit_test(time_in_which_the_host_was_frozen_does_not_count_against_a_turn),
        cmocka_unit_test(a_killed_host_leaves_no_orphan),
        cmocka_unit_test(a_signal_for_the_whole_service_is_left_to_the_host),
        cmocka_unit_test(an_idle_child_uses_no_cpu),
        cmocka_unit_test(a_child_repeats_neither_output_nor_exit_handlers),
        cmocka_unit_test(running_out_of_descriptors_fails_the_start_and_loses_nothing),
        cmocka_unit_test(a_crash_in_the_host_is_named_and_then_ends_it),
        cmocka_unit_test(the_programs_own_handler_still_runs),
    };
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
