/* An actor in a process of its own, each time beside the plain way to do the same between two
 * processes. */
#include "harness.h"

#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CRASH = BENCH_TYPES, BATCH = 8 };

static void start_isolation(bench *b)
{
    b->config.log_level = BELAY_SILENT;
    bench_check(belay_isolation_start());
}

/* A fork costs more with each library that is loaded, and belay-bench has those of the monitor and
 * of NATS. So crashes are timed in a build of this file that, like their baseline, has only libc.
 */
static void start_isolation_alone(bench *b)
{
#ifdef BENCH_ALONE
    char threads[16], scale[32];
    (void)snprintf(threads, sizeof threads, "%u", b->config.workers);
    (void)snprintf(scale, sizeof scale, "%g", b->scale);
    execl(BENCH_ALONE, BENCH_ALONE, "isolated-crash", threads, "--scale", scale,
          b->once ? "--once" : NULL, (char *)NULL);
    bench_die("cannot run %s", BENCH_ALONE);
#else
    start_isolation(b);
#endif
}

static uint64_t triangle(uint64_t count)
{
    return count * (count + 1) / 2;
}

static __attribute__((no_sanitize("undefined"))) void segfault(void)
{
    static int *volatile nowhere;
    *nowhere = 1; /* NOLINT(clang-analyzer-core.NullDereference): it is meant to crash */
}

/* Spawns the actor, and waits until its process is up. */
static belay_ref isolate(bench *b, belay_props props, const void *args, size_t args_size)
{
    props.placement = BELAY_OWN_PROCESS;
    belay_ref actor = bench_spawn(b->ctx, &props, args, args_size);
    bench_settle(b);
    return actor;
}

/* == An actor in the host that drives the isolated one == */

typedef struct client {
    belay_ref to, driver;
    uint64_t left, sum;
} client;

static void client_start(belay_ctx *ctx, void *state, const void *args)
{
    *(client *)state = *(const client *)args;
    bench_check(belay_send(ctx, belay_self(ctx), BENCH_GO, NULL, 0));
}

/* Has `receive` work on `to` with the numbers from `count` down, and stops both. */
static double drive(bench *b, belay_receive_fn *receive, belay_ref to, uint64_t count)
{
    belay_props props = {.start = client_start, .receive = receive, .state_size = sizeof(client)};
    uint64_t start_ns = bench_now_ns();
    belay_ref actor =
        bench_spawn(b->ctx, &props, &(client){to, b->driver, count, 0}, sizeof(client));
    uint64_t sum = bench_collect(b, 1);
    double rate = bench_rate(count, start_ns);

    bench_verify(sum, triangle(count));
    bench_stop(b, actor);
    bench_stop(b, to);
    return rate;
}

static void stream_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)msg;
    client *self = state;
    for (int i = 0; i < BATCH && self->left > 0; i++)
        bench_send(ctx, self->to, self->left--);
    if (self->left > 0)
        bench_check(belay_send(ctx, belay_self(ctx), BENCH_GO, NULL, 0));
}

static double counting(bench *b, const void *arg)
{
    (void)arg;
    bench_sum sum = {b->driver, bench_scaled(b, 2000000)};
    return drive(b, stream_receive, isolate(b, bench_summer, &sum, sizeof sum), sum.left);
}

static void request_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    client *self = state;
    if (msg->type == BENCH_NUMBER)
        self->sum += bench_number(msg);
    uint64_t number = self->left--;
    belay_msg request = {.type = BENCH_NUMBER, .data = &number, .size = sizeof number};
    if (number > 0)
        bench_check(belay_request(ctx, self->to, &request, BELAY_FOREVER));
    else
        bench_send(ctx, self->driver, self->sum);
}

static double ask(bench *b, const void *arg)
{
    (void)arg;
    return drive(b, request_receive, isolate(b, bench_echo, NULL, 0), bench_scaled(b, 100000));
}

static double blocking_ask(bench *b, const void *arg)
{
    (void)arg;
    belay_ref echo = isolate(b, bench_echo, NULL, 0);
    double rate = bench_ask_rate(b, echo, bench_scaled(b, 20000));
    bench_stop(b, echo);
    return rate;
}

static void crasher_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    if (msg->type == CRASH)
        segfault();
    bench_echo.receive(ctx, state, msg);
}

static void provoke_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    const client *self = state;
    if (self->left > 0)
        bench_check(belay_send(ctx, self->to, CRASH, NULL, 0));
    request_receive(ctx, state, msg);
}

static double crash(bench *b, const void *arg)
{
    (void)arg;
    belay_ref crasher = isolate(b, (belay_props){.receive = crasher_receive}, NULL, 0);
    return drive(b, provoke_receive, crasher, bench_scaled(b, 500));
}

/* == The baselines == */

static void put(int fd, uint64_t number)
{
    if (write(fd, &number, sizeof number) != sizeof number)
        _exit(1);
}

static uint64_t get(int fd)
{
    uint64_t number = 0;
    return read(fd, &number, sizeof number) == sizeof number ? number : 0;
}

/* Reads in bulk, as a careful receiver would. */
static void sum_pipe(int in, int out)
{
    uint64_t numbers[4096], sum = 0;
    for (ssize_t size; (size = read(in, numbers, sizeof numbers)) > 0;)
        for (size_t i = 0; i < (size_t)size / sizeof *numbers; i++)
            sum += numbers[i];
    put(out, sum);
}

static void echo_pipe(int in, int out)
{
    for (uint64_t number; (number = get(in));)
        put(out, number);
}

static double through_pipes(uint64_t count, bool echoes)
{
    int there[2], back[2];
    pid_t pid = pipe(there) == 0 && pipe(back) == 0 ? fork() : -1;
    if (pid < 0)
        bench_die("cannot start the process at the pipe's other end");
    if (pid == 0) {
        close(there[1]);
        (echoes ? echo_pipe : sum_pipe)(there[0], back[1]);
        _exit(0);
    }
    close(there[0]);
    close(back[1]);

    uint64_t start_ns = bench_now_ns(), sum = 0;
    for (uint64_t n = count; n > 0; n--) {
        put(there[1], n);
        sum += echoes ? get(back[0]) : 0;
    }
    close(there[1]);
    sum += get(back[0]);
    double rate = bench_rate(count, start_ns);

    bench_verify(sum, triangle(count));
    close(back[0]);
    waitpid(pid, NULL, 0);
    return rate;
}

static double pipe_writes(bench *b, const void *arg)
{
    (void)arg;
    return through_pipes(bench_scaled(b, 200000), false);
}

static double pipe_round_trips(bench *b, const void *arg)
{
    (void)arg;
    return through_pipes(bench_scaled(b, 10000), true);
}

/* Runs the smallest program that segfaults, which is built beside this one. */
static double spawn_crashes(bench *b, const void *arg)
{
    (void)arg;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    char *argv[] = {BENCH_SEGFAULT, NULL};
    uint64_t count = bench_scaled(b, 200), start_ns = bench_now_ns();
    for (uint64_t i = 0; i < count; i++) {
        pid_t pid;
        int status;
        if (posix_spawn(&pid, argv[0], NULL, NULL, argv, environ) != 0 ||
            waitpid(pid, &status, 0) < 0 || !WIFSIGNALED(status) || WTERMSIG(status) != SIGSEGV)
            bench_die("%s did not run and segfault", argv[0]);
    }
    return bench_rate(count, start_ns);
}

/* == The workloads == */

static void run_counting(bench *b)
{
    bench_print("isolated-counting", bench_median(b, counting, NULL), "messages/s");
    bench_print("isolated-counting-baseline", bench_median(b, pipe_writes, NULL), "messages/s");
}

static void run_ask(bench *b)
{
    bench_print("isolated-ask", bench_median(b, ask, NULL), "round-trips/s");
    bench_print("isolated-ask-baseline", bench_median(b, pipe_round_trips, NULL), "round-trips/s");
}

static void run_crash(bench *b)
{
    bench_print("isolated-crash", bench_median(b, crash, NULL), "crashes/s");
    bench_print("isolated-crash-baseline", bench_median(b, spawn_crashes, NULL), "crashes/s");
}

static const bench_workload workloads[] = {
    {"isolated-counting", "messages to an isolated actor, and pipe writes", .run = run_counting,
     .prepare = start_isolation},
    {"isolated-ask", "an actor's requests to an isolated one, and pipe round trips", .run = run_ask,
     .prepare = start_isolation},
    {"isolated-blocking", "blocking requests from the driver to an isolated actor",
     .round = blocking_ask, .unit = "round-trips/s", .prepare = start_isolation},
    {"isolated-crash", "a segfault and the next message, and posix_spawn() of a segfault",
     .run = run_crash, .prepare = start_isolation_alone},
};
BENCH_FAMILY(workloads);
