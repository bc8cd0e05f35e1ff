/* The log on real threads: a sink that blocks, the allowances, and the ends of a process. */
#include "support/suite.h"

#include <belay/inspect.h>

#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { PATIENCE_MS = 60000, LAST_ENTRIES = 20 };
enum { LOG_WARNING = 1, LOG_ERROR, FAIL, ECHO };

static belay_system *the_system;
static belay_ctx *me;

static struct {
    _Atomic bool blocks; /* the next call, until `release` is posted */
    sem_t entered, release, left, reported;
    _Atomic unsigned long calls, errors, left_out, from_quiet;
} sink;

static void await(sem_t *semaphore)
{
    struct timespec deadline = {.tv_sec = time(NULL) + PATIENCE_MS / 1000};
    assert_int_equal(sem_timedwait(semaphore, &deadline), 0);
}

static void on_log(void *user, belay_level level, const char *path, const char *text)
{
    (void)user;
    if (strstr(text, "left out")) {
        sink.left_out += strtoul(text, NULL, 10);
        sem_post(&sink.reported);
        return;
    }
    sink.calls++;
    sink.errors += level == BELAY_ERROR;
    sink.from_quiet += strcmp(path, "/quiet") == 0;
    if (atomic_exchange(&sink.blocks, false)) {
        sem_post(&sink.entered);
        sem_wait(&sink.release);
        sem_post(&sink.left);
    }
}

static void open_system(belay_config config)
{
    sink.calls = sink.errors = sink.left_out = sink.from_quiet = 0;
    sem_init(&sink.entered, 0, 0);
    sem_init(&sink.release, 0, 0);
    sem_init(&sink.left, 0, 0);
    sem_init(&sink.reported, 0, 0);
    config.workers = config.seed ? 0 : 1;
    config.on_log = on_log;
    assert_ok(belay_system_create(&config, &the_system));
    assert_ok(belay_ctx_open(the_system, &me));
}

static void block_sink(void)
{
    sink.blocks = true;
    belay_log(me, BELAY_INFO, "this one blocks");
    await(&sink.entered);
}

static void receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    if (msg->type == FAIL)
        belay_fail(ctx, "input", "routine");
    else if (msg->type == ECHO)
        belay_reply(ctx, ECHO, NULL, 0);
    else
        belay_log(ctx, msg->type == LOG_ERROR ? BELAY_ERROR : BELAY_WARN, "something");
}

static belay_ref spawn(const char *name, belay_placement placement)
{
    static const belay_rule resume[] = {{.kind = "input", .decision = BELAY_RESUME}};
    belay_props props = {.receive = receive,
                         .placement = placement,
                         .wrapper = &(belay_strategy){BELAY_RULES(resume)}};
    belay_ref actor;
    assert_ok(belay_spawn(me, &props, name, NULL, 0, &actor));
    return actor;
}

static void tell(belay_ref actor, uint32_t type, unsigned times)
{
    while (times--)
        assert_ok(belay_send(me, actor, type, NULL, 0));
}

static uint64_t dropped(void)
{
    belay_counters counters;
    assert_ok(belay_inspect_counters(the_system, &counters));
    return counters.log_entries_dropped;
}

TEST(a_blocked_sink_holds_up_no_actor)
{
    open_system((belay_config){.stuck_ms = PATIENCE_MS});
    block_sink();
    for (belay_placement placement = BELAY_SHARED; placement <= BELAY_OWN_THREAD; placement++) {
        belay_ref actor = spawn(NULL, placement);
        const belay_msg *reply;
        tell(actor, FAIL, 1);
        tell(actor, LOG_ERROR, 1);
        assert_ok(belay_ask(me, actor, &(belay_msg){.type = ECHO}, PATIENCE_MS, &reply));
    }
    assert_int_equal(sink.calls, 1);
    sem_post(&sink.release);
    assert_ok(belay_system_settle(the_system, PATIENCE_MS));
    assert_int_equal(sink.calls, 5);
    belay_system_destroy(the_system);
}

TEST(a_full_queue_keeps_room_for_errors_and_reports_what_it_drops)
{
    enum { ENTRIES = 5000 };
    open_system((belay_config){.stuck_ms = PATIENCE_MS, .log_per_second = UINT32_MAX});
    for (int round = 1; round <= 2; round++) {
        block_sink();
        for (int i = 0; i < ENTRIES; i++)
            belay_log(me, BELAY_WARN, "%1000d", i);
        belay_log(me, BELAY_ERROR, "%1000d", 0);
        sem_post(&sink.release);
        assert_ok(belay_system_settle(the_system, PATIENCE_MS));
        assert_int_equal(sink.errors, round);
    }
    uint64_t count = dropped();
    belay_system_destroy(the_system);
    assert_true(count > 0);
    assert_int_equal(sink.left_out, count);
    assert_int_equal(sink.calls + count, 2 * (ENTRIES + 2));
}

TEST(waiting_gives_up_on_a_blocked_sink_and_no_call_begins_after_destroy)
{
    open_system((belay_config){.stuck_ms = 20});
    block_sink();
    belay_log(me, BELAY_ERROR, "never written");
    assert_ok(belay_system_settle(the_system, BELAY_FOREVER));
    belay_system_destroy(the_system);
    sem_post(&sink.release);
    await(&sink.left);
    assert_int_equal(sink.calls, 1);
}

TEST(drops_are_reported_although_nothing_more_is_logged)
{
    open_system((belay_config){.log_per_second = 1});
    while (!dropped())
        belay_log(me, BELAY_INFO, "again");
    await(&sink.reported);
    assert_int_equal(sink.left_out, 1);
    belay_system_destroy(the_system);
}

TEST(warnings_use_up_neither_the_allowance_for_errors_nor_that_of_others)
{
    open_system((belay_config){.seed = 1});
    belay_ref noisy = spawn("noisy", BELAY_SHARED), quiet = spawn("quiet", BELAY_SHARED);
    tell(noisy, FAIL, 1000);
    tell(noisy, LOG_ERROR, 1);
    assert_ok(belay_system_settle(the_system, PATIENCE_MS));
    tell(quiet, FAIL, 1);
    tell(quiet, LOG_WARNING, 1);
    assert_ok(belay_system_settle(the_system, PATIENCE_MS));
    assert_int_equal(sink.errors, 1);
    assert_int_equal(sink.from_quiet, 2);
    assert_int_equal(dropped(), 950);
    belay_system_destroy(the_system);
}

TEST(a_crowd_that_fails_alike_neither_floods_the_log_nor_hides_others)
{
    open_system((belay_config){.seed = 1});
    for (int i = 0; i < 3000; i++)
        tell(spawn(NULL, BELAY_SHARED), FAIL, 1);
    assert_ok(belay_system_settle(the_system, PATIENCE_MS));
    assert_int_equal(sink.calls, 500);
    tell(spawn("quiet", BELAY_SHARED), LOG_WARNING, 1);
    assert_ok(belay_system_settle(the_system, PATIENCE_MS));
    assert_int_equal(sink.from_quiet, 1);
    belay_system_destroy(the_system);
}

/* == The end of a process == */

static void write_slowly(void *user, belay_level level, const char *path, const char *text)
{
    (void)level, (void)path, (void)text;
    nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
    if (write(*(int *)user, "x", 1) != 1)
        _exit(1);
}

/* Logs in a child process, which then exits or aborts. Returns its wait status. */
static int log_and_end(belay_config config, int stderr_fd, bool crash)
{
    (void)fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE_MS / 1000);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        dup2(stderr_fd, STDERR_FILENO);
        if (belay_crash_handler_install() || belay_system_create(&config, &the_system) ||
            belay_ctx_open(the_system, &me))
            _exit(1);
        for (int i = 0; i < LAST_ENTRIES; i++)
            belay_log(me, BELAY_ERROR, "last words");
        if (crash)
            abort();
        exit(7);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

static void assert_ended(int status, bool crash)
{
    assert_int_equal(crash ? WTERMSIG(status) : WEXITSTATUS(status), crash ? SIGABRT : 7);
}

TEST(exit_and_a_crash_flush_the_log)
{
    for (int crash = 0; crash <= 1; crash++) {
        int ends[2], nowhere = open("/dev/null", O_WRONLY);
        assert_int_equal(pipe(ends), 0);
        belay_config config = {.on_log = write_slowly, .user = &ends[1], .stuck_ms = PATIENCE_MS};
        assert_ended(log_and_end(config, nowhere, crash), crash);
        close(ends[1]);
        char bytes[2 * LAST_ENTRIES];
        assert_int_equal(read(ends[0], bytes, sizeof bytes), LAST_ENTRIES);
        close(ends[0]);
        close(nowhere);
    }
}

TEST(a_process_ends_although_nobody_reads_its_standard_error)
{
    int ends[2];
    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    while (write(ends[1], "x", 1) == 1)
        continue;
    assert_int_equal(fcntl(ends[1], F_SETFL, 0), 0);
    /* qemu-user reports a crash on standard error, and would block there itself. */
    for (int crash = 0; crash <= !IS_EMULATED; crash++)
        assert_ended(log_and_end((belay_config){.stuck_ms = 20}, ends[1], crash), crash);
    close(ends[0]);
    close(ends[1]);
}
