/* What becomes of a fault in an isolated actor. example-crashes covers the kinds one by one. */
#include "rig.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>

/* Shared with the children, as it is mapped before the fork server starts. */
static _Atomic int64_t *shared_sum;
static int lock_file;

TEST(only_the_running_message_fails_and_the_rest_keep_their_order)
{
    enum { COUNT = 6000, EVERY = 1500 };
    belay_ref actor = rig_spawn(t, (belay_props){0});
    for (int i = 1; i <= COUNT; i++)
        rig_do(t, actor, i % EVERY == 700 ? act_segfault : act_say, i);
    for (int i = 1; i <= COUNT; i++) {
        if (i % EVERY == 700)
            rig_failure(t, "crash.segv");
        else
            assert_int_equal(rig_number(t), i);
    }
    rig_expect_silence(t);
    assert_int_equal(t->failures, COUNT / EVERY);
}

static void add_quietly(belay_ctx *ctx, puppet *self, int64_t arg)
{
    (void)ctx, (void)self;
    *shared_sum += arg;
}

TEST(turns_without_effects_are_not_run_again_after_a_crash)
{
    enum { COUNT = 5000 };
    belay_ref actor = rig_spawn(t, (belay_props){0});
    for (int i = 1; i <= COUNT; i++) {
        rig_do(t, actor, add_quietly, i);
        if (i % 1000 == 0)
            rig_do(t, actor, act_segfault, i);
    }
    for (int i = 1000; i <= COUNT; i += 1000) {
        const belay_quarantined *record = rig_expect(t, BELAY_QUARANTINED)->data;
        assert_int_equal(((const int64_t *)(record + 1))[1], i);
    }
    rig_expect_silence(t);
    assert_int_equal(*shared_sum, COUNT * (COUNT + 1) / 2);
}

TEST(a_retry_rule_runs_the_message_again_in_a_fresh_process)
{
    static const belay_rule rules[] = {{.kind = "crash", .decision = BELAY_RESTART, .retries = 2}};
    belay_ref actor = rig_spawn(t, (belay_props){.wrapper = &(belay_strategy){BELAY_RULES(rules)}});
    rig_do(t, actor, act_segfault, 0);
    rig_do(t, actor, act_say, 1);
    assert_int_equal(((const belay_quarantined *)rig_expect(t, BELAY_QUARANTINED)->data)->attempts,
                     3);
    assert_int_equal(rig_number(t), 1);
}

static void lock_and_crash(belay_ctx *ctx, puppet *self, int64_t size)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", lock_file);
    say(ctx, self, flock(open(path, O_RDONLY), LOCK_EX | LOCK_NB));
    /* The kernel takes long over this memory, and closes descriptors only afterwards. */
    self->heap = memset(malloc((size_t)size), 1, (size_t)size);
    act_segfault(ctx, self, 0);
}

TEST(a_successor_finds_the_locks_of_a_crashed_process_free)
{
    enum { CRASHES = 5 };
    belay_ref actor = rig_spawn(t, (belay_props){0});
    for (int i = 0; i < CRASHES; i++)
        rig_do(t, actor, lock_and_crash, 32 << 20);
    for (int i = 0; i < CRASHES; i++) {
        assert_int_equal(rig_number(t), 0);
        rig_failure(t, "crash.segv");
    }
}

TEST(the_report_names_message_signal_address_and_function)
{
    rig_do(t, rig_spawn(t, (belay_props){0}), act_segfault, 0x18);
    belay_failure failure = rig_failure(t, "crash.segv");
    assert_true(failure.state_lost);
    assert_contains(failure.text, "(SIGSEGV) at address 0x18 ");
    assert_contains(rig_settled_log(t), "message 1:");
#ifdef __GLIBC__
    assert_contains(rig_settled_log(t), "act_segfault (");
#endif
}

TEST(resume_after_a_crash_restarts)
{
    belay_ref actor = rig_spawn(t, (belay_props){.wrapper = &rig_resume});
    assert_int_equal(rig_call(t, actor, act_count, 5), 5);
    rig_do(t, actor, act_segfault, 0);
    rig_failure(t, "crash.segv");
    assert_int_equal(rig_call(t, actor, act_count, 1), 1);
}

TEST(a_throw_keeps_the_process)
{
    for (int resumes = 0; resumes < 2; resumes++) {
        belay_ref actor = rig_spawn(t, (belay_props){.wrapper = resumes ? &rig_resume : NULL});
        int64_t pid = rig_call(t, actor, act_say_pid, 0);
        rig_do(t, actor, act_fail, 7);
        rig_do(t, actor, act_count, 1);
        belay_failure failure = rig_failure(t, "test.thrown");
        assert_string_equal(failure.text, "at 7");
        assert_contains(failure.file, "rig.c");
        assert_false(failure.state_lost);
        assert_int_equal(rig_number(t), resumes ? 8 : 1);
        assert_int_equal(rig_call(t, actor, act_say_pid, 0), pid);
    }
}

TEST(a_death_while_idle_blames_no_message)
{
    belay_ref actor = rig_spawn(t, (belay_props){0});
    int64_t pid = rig_call(t, actor, act_say_pid, 0);
    rig_expect_silence(t);
    kill((pid_t)pid, SIGKILL);
    assert_eventually(!process_exists(pid));
    assert_int_equal(rig_call(t, actor, act_say, 1), 1);
    rig_expect_silence(t);
    assert_int_equal(t->failures, 1);
}

static void speak_and_crash(belay_ctx *ctx, puppet *self, int64_t arg)
{
    say(ctx, self, arg);
    belay_log(ctx, BELAY_WARN, "last words");
    kill(getpid(), SIGKILL);
}

TEST(sends_and_logs_before_a_crash_happen)
{
    assert_int_equal(rig_call(t, rig_spawn(t, (belay_props){0}), speak_and_crash, 4), 4);
    rig_failure(t, "crash.killed");
    assert_contains(rig_settled_log(t), "last words");
}

TEST(of_a_transaction_that_crashes_only_the_logs_happen)
{
    rig_do(t, rig_spawn(t, (belay_props){.transactional = true}), speak_and_crash, 4);
    rig_failure(t, "crash.killed");
    assert_contains(rig_settled_log(t), "last words");
    rig_expect_silence(t);
}

static void crash_in_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)args;
    act_segfault(ctx, state, 0);
}

TEST(a_crash_in_start_is_a_failure_at_start)
{
    belay_ref actor = {0};
    belay_props props = rig_props(t, (belay_props){.start = crash_in_start});
    static const belay_rule once[] = {
        {.kind = "start", .decision = BELAY_RESTART, .max_restarts = 1, .backoff_min_ms = 200}};
    props.wrapper = &(belay_strategy){BELAY_RULES(once)};
    assert_ok(belay_spawn(t->ctx, &props, NULL, NULL, 0, &actor));
    assert_ok(belay_watch(t->ctx, actor, 0));
    const belay_failure *cause = rig_expect(t, BELAY_TERMINATED)->data;
    assert_string_equal(cause->kind, "crash.segv");
    assert_true(cause->at_start);
    assert_int_equal(t->failures, 2);
}

static void crash_in_stop(belay_ctx *ctx, void *state, belay_stop_reason why,
                          const belay_failure *cause)
{
    (void)why, (void)cause;
    act_segfault(ctx, state, 0);
}

TEST(a_crash_in_stop_changes_nothing)
{
    belay_ref actor = rig_spawn(t, (belay_props){.stop = crash_in_stop});
    rig_do(t, actor, act_fail, 0);
    rig_failure(t, "test.thrown");
    assert_int_equal(rig_call(t, actor, act_count, 1), 1);
    rig_stop(t, actor);
    assert_int_equal(t->failures, 1);
}

static void take_a_while(belay_ctx *ctx, puppet *self, int64_t arg)
{
    usleep(20000);
    say(ctx, self, arg);
}

TEST(the_deadline_is_for_each_turn)
{
    enum { SLOW_TURNS = 30 };
    belay_ref actor = rig_spawn(t, (belay_props){.turn_timeout_ms = 400});
    for (int i = 0; i < SLOW_TURNS; i++)
        rig_do(t, actor, take_a_while, i);
    rig_do(t, actor, act_hang, 0);
    rig_do(t, actor, act_say, -1);
    for (int i = 0; i < SLOW_TURNS; i++)
        assert_int_equal(rig_number(t), i);
    int64_t pid = rig_number(t);
    rig_failure(t, "timeout");
    assert_int_equal(rig_number(t), -1);
    assert_eventually(!process_exists(pid));
}

static void freeze(belay_ctx *ctx, puppet *self, int64_t arg)
{
    (void)ctx, (void)self, (void)arg;
    kill(getpid(), SIGSTOP);
}

static void chatter_for_ever(belay_ctx *ctx, puppet *self, int64_t arg)
{
    (void)self, (void)arg;
    for (;;)
        belay_log(ctx, BELAY_DEBUG, "still here");
}

TEST(the_deadline_also_ends_a_frozen_or_a_chattering_child)
{
    belay_ref actor = rig_spawn(t, (belay_props){.turn_timeout_ms = 150, .wrapper = &rig_restart});
    rig_do(t, actor, freeze, 0);
    rig_failure(t, "timeout");
    rig_do(t, actor, chatter_for_ever, 0);
    rig_failure(t, "timeout");
}

static void leak_mib(belay_ctx *ctx, puppet *self, int64_t mib)
{
    memset(belay_alloc(ctx, BELAY_INSTANCE, (size_t)mib << 20), 1, (size_t)mib << 20);
    say(ctx, self, mib);
}

TEST(the_turn_that_passes_the_memory_limit_is_the_one_that_fails)
{
    belay_props props = {.memory_limit_bytes = 32 << 20, .transactional = true};
    belay_ref actor = rig_spawn(t, props);
    rig_do(t, actor, leak_mib, 1);
    rig_do(t, actor, leak_mib, 33);
    rig_do(t, actor, leak_mib, 2);
    assert_int_equal(rig_number(t), 1);
    assert_contains(rig_failure(t, "memory").text, "limit of 33554432");
    assert_int_equal(rig_number(t), 2);
}

TEST(a_forced_stop_kills_a_hung_process)
{
    belay_ref actor = rig_spawn(t, (belay_props){0});
    int64_t pid = rig_call(t, actor, act_hang, 0);
    rig_do(t, actor, act_say, 1);
    assert_ok(belay_drain(t->ctx, actor, 0));
    rig_failure(t, "kill");
    rig_expect_silence(t);
    assert_int_equal(t->dead_letters, 1);
    assert_eventually(!process_exists(pid));
}

/* Overwrites every shared mapping that it can, in a way that depends on `how`. */
static __attribute__((no_sanitize("address", "thread"))) void scribble(belay_ctx *ctx, puppet *self,
                                                                       int64_t how)
{
    (void)ctx, (void)self;
    uint64_t random = (uint64_t)how;
    FILE *maps = fopen("/proc/self/maps", "re");
    for (char line[512], *at; maps && fgets(line, sizeof line, maps);) {
        volatile uint64_t *word = (uint64_t *)strtoul(line, &at, 16);
        const uint64_t *end = (uint64_t *)strtoul(at + 1, &at, 16);
        for (; strncmp(at, " rw-s", 5) == 0 && word < end; word++) {
            random = random * 6364136223846793005U + 1442695040888963407U;
            uint64_t values[] = {0, UINT64_MAX, random, random >> 58, *word + 8, *word ^ 1};
            *word = values[how % 6];
        }
    }
    if (how % 12 < 6)
        kill(getpid(), SIGKILL);
    if (maps)
        fclose(maps);
}

TEST(a_child_that_scribbles_on_its_rings_harms_nobody_else)
{
    belay_ref bystander = rig_spawn(t, (belay_props){0});
    belay_ref vandal = rig_spawn(t, (belay_props){.turn_timeout_ms = 2000});
    for (int how = 0; how < 24; how++) {
        assert_int_equal(rig_call(t, vandal, act_say, how), how);
        rig_expect_silence(t);
        rig_do(t, vandal, scribble, how);
        assert_ok(belay_system_settle(t->system, PATIENCE_MS));
        const belay_msg *msg;
        if (belay_receive(t->ctx, 0, &msg) == BELAY_OK)
            assert_int_equal(msg->type, BELAY_QUARANTINED);
        else /* Its next records have mended what the host reads. */
            assert_true(how % 12 >= 6);
        assert_int_equal(rig_call(t, bystander, act_count, 1), how + 1);
    }
    assert_int_equal(t->dead_letters, 0);
}

static void close_everything(belay_ctx *ctx, puppet *self, int64_t arg)
{
    for (int fd = 3; fd < 256; fd++)
        close(fd);
    act_hang(ctx, self, arg);
}

TEST(a_child_that_closes_its_descriptors_is_still_ended)
{
    belay_ref actor = rig_spawn(t, (belay_props){.turn_timeout_ms = 150, .transactional = true});
    rig_do(t, actor, close_everything, 0);
    rig_failure(t, "timeout");
}

static void send_too_much(belay_ctx *ctx, puppet *self, int64_t is_staged)
{
    static const char bytes[UNAFFORDABLE_BYTES];
    if (is_staged)
        say(ctx, self, -1); /* which must not be committed alone */
    belay_send(ctx, self->probe, NUMBER, bytes, sizeof bytes);
}

/* Seeded, so that all four messages are sent to the child before the host reads the effect. */
TEST(turns_after_an_effect_that_the_host_cannot_afford_are_not_run_again)
{
    const belay_strategy *wrappers[] = {NULL, &rig_restart, &rig_resume};
    for (int round = 0; round < 6; round++) {
        belay_ref actor =
            rig_spawn(t, (belay_props){.wrapper = wrappers[round / 2], .transactional = round % 2});
        for (int i = 0; i < 8; i++)
            assert_int_equal(rig_call(t, actor, act_say, i), i);
        rig_do(t, actor, send_too_much, round % 2);
        for (int i = 0; i < 3; i++)
            rig_do(t, actor, act_say, i);
        for (int i = 0; i < 4; i++) {
            belay_failure failure = rig_failure(t, "memory");
            assert_contains(failure.text, "outcome unknown");
        }
        assert_int_equal(rig_call(t, actor, act_say, 7), 7);
    }
}

int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        THREADED(only_the_running_message_fails_and_the_rest_keep_their_order),
        SEEDED(only_the_running_message_fails_and_the_rest_keep_their_order),
        THREADED(turns_without_effects_are_not_run_again_after_a_crash),
        SEEDED(turns_after_an_effect_that_the_host_cannot_afford_are_not_run_again),
        THREADED(a_retry_rule_runs_the_message_again_in_a_fresh_process),
        THREADED(a_successor_finds_the_locks_of_a_crashed_process_free),
        THREADED(the_report_names_message_signal_address_and_function),
        THREADED(resume_after_a_crash_restarts),
        THREADED(a_throw_keeps_the_process),
        THREADED(a_death_while_idle_blames_no_message),
        THREADED(sends_and_logs_before_a_crash_happen),
        THREADED(of_a_transaction_that_crashes_only_the_logs_happen),
        THREADED(a_crash_in_start_is_a_failure_at_start),
        THREADED(a_crash_in_stop_changes_nothing),
        THREADED(the_deadline_is_for_each_turn),
        THREADED(the_deadline_also_ends_a_frozen_or_a_chattering_child),
        SEEDED(the_deadline_also_ends_a_frozen_or_a_chattering_child),
        THREADED(the_turn_that_passes_the_memory_limit_is_the_one_that_fails),
        THREADED(a_forced_stop_kills_a_hung_process),
        THREADED(a_child_that_scribbles_on_its_rings_harms_nobody_else),
        THREADED(a_child_that_closes_its_descriptors_is_still_ended),
    };
    lock_file = memfd_create("lock", 0);
    shared_sum =
        mmap(NULL, sizeof *shared_sum, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return shared_sum == MAP_FAILED || belay_isolation_start()
               ? 1
               : cmocka_run_group_tests(tests, NULL, NULL);
}
