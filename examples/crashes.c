/* Let it crash, really: one actor in a process of its own goes through every way that C code has to
 * die. Each becomes an ordinary failure, and the messages that were queued behind it are handled.
 * The reports, with their backtraces, go to standard error. */
#include "check.h"

#include <belay.h>

#undef NDEBUG
#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* So that the faults are real in a build with sanitizers too. */
#define UNCHECKED __attribute__((no_sanitize("undefined"), noinline))

static int *volatile nowhere;
static volatile int zero, sink;
static void *volatile leaked;

static UNCHECKED void write_through_null(void)
{
    *nowhere = 1;
}

static void read_past_a_file(void)
{
    FILE *empty = tmpfile();
    const char *page = mmap(NULL, 1, PROT_READ, MAP_SHARED, empty ? fileno(empty) : -1, 0);
    sink = *(const unsigned char *)page;
}

static UNCHECKED void divide_by_zero(void)
{
    sink = 7 / zero;
    (void)raise(SIGFPE); /* ARM processors give 0 and carry on */
}

static void run_illegal_instruction(void)
{
#if defined(__x86_64__)
    __asm__ volatile("ud2");
#elif defined(__aarch64__)
    __asm__ volatile(".word 0");
#endif
    (void)raise(SIGILL);
}

static void fail_assertion(void)
{
    assert(zero == 1);
}

static UNCHECKED void recurse(void)
{
    if (!zero)
        recurse();
    sink++;
}

static void call_exit(void)
{
    exit(3);
}

static void get_killed(void)
{
    kill(getpid(), SIGKILL);
}

static void loop_for_ever(void)
{
    while (!zero)
        sink = 0;
}

static void leak(void)
{
    enum { BLOCK_BYTES = 1 << 20 };
    while ((leaked = malloc(BLOCK_BYTES)))
        memset(leaked, 1, BLOCK_BYTES);
}

static const struct fault {
    const char *name;
    void (*commit)(void);
    const char *kind;
} faults[] = {
    {"segfault", write_through_null, "crash.segv"},
    {"bus error", read_past_a_file, "crash.bus"},
    {"division by zero", divide_by_zero, "crash.fpe"},
    {"illegal instruction", run_illegal_instruction, "crash.ill"},
    {"abort", abort, "crash.abort"},
    {"failed assert", fail_assertion, "crash.abort"},
    {"stack overflow", recurse, "crash.stack"},
    {"exit", call_exit, "crash.exit"},
    {"kill -9", get_killed, "crash.killed"},
    {"endless loop", loop_for_ever, "timeout"},
    {"leak", leak, "memory"},
};
enum { FAULTS = sizeof faults / sizeof *faults, QUEUED = 3, PATIENCE_MS = 30000 };

enum { FAULT = 1, ECHO };

static void worker(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    if (msg->type == FAULT)
        faults[*(const int *)msg->data].commit();
    else
        belay_reply(ctx, ECHO, msg->data, msg->size);
}

static const belay_props worker_props = {
    .receive = worker,
    .placement = BELAY_OWN_PROCESS,
    .turn_timeout_ms = 1000,
    .memory_limit_bytes = 16 << 20,
};

/* The latest verdict. The replies that follow it tell main() that it is there. */
typedef struct verdict {
    belay_failure failure;
    belay_decision decision;
} verdict;

static void on_event(void *user, const belay_event *event)
{
    if (event->type == BELAY_EVENT_DECIDED)
        *(verdict *)user = (verdict){*event->failure, event->decision};
}

/* Sends a fault with messages behind it, and counts those that come back in order. */
static int provoke(belay_ctx *ctx, belay_ref actor, int fault)
{
    check(belay_send(ctx, actor, FAULT, &fault, sizeof fault));
    for (int i = 0; i < QUEUED; i++)
        check(belay_send(ctx, actor, ECHO, &i, sizeof i));
    int handled = 0;
    for (int i = 0; i < QUEUED; i++) {
        const belay_msg *reply;
        check(belay_receive(ctx, PATIENCE_MS, &reply));
        handled += *(const int *)reply->data == i;
    }
    return handled;
}

int main(void)
{
    check(belay_isolation_start());

    verdict latest = {0};
    belay_system *system;
    belay_ctx *ctx;
    belay_ref actor;
    check(belay_system_create(&(belay_config){.on_event = on_event, .user = &latest}, &system));
    check(belay_ctx_open(system, &ctx));
    check(belay_spawn(ctx, &worker_props, "worker", NULL, 0, &actor));

    int survived = 0;
    for (int i = 0; i < FAULTS; i++) {
        int handled = provoke(ctx, actor, i);
        printf("%-20s %-13s %s, then %d of %d queued messages handled\n", faults[i].name,
               latest.failure.kind, belay_decision_name(latest.decision), handled, QUEUED);
        (void)fflush(stdout);
        survived += handled == QUEUED && belay_failure_is(&latest.failure, faults[i].kind);
    }
    belay_system_destroy(system);
    printf("survived %d of %d\n", survived, FAULTS);
    return survived != FAULTS;
}
