/* Counts primes on other nodes. Workers offer the counter by name; a host spawns a pool of them and
 * adds up the answers. When a worker is lost, one rule moves its jobs to the others.
 *
 *   example-cluster worker URL
 *   example-cluster host URL
 *
 * cluster.sh runs a server, three workers and a host, and kills a worker on the way. */
#include "check.h"

#include <belay/nats.h>

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { JOB, RESULT };
enum { JOBS = 1000, SPAN = 100000, PAUSE_US = 15000, PATIENCE_MS = 60000 };

typedef struct result {
    uint64_t primes;
    int64_t worker;
} result;

/* Sieves the SPAN numbers from the one in the message. */
static void count_primes(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    uint64_t from = *(const uint64_t *)msg->data, to = from + SPAN;
    bool *composite = belay_alloc(ctx, BELAY_TURN, SPAN);
    if (!composite)
        return;
    for (uint64_t d = 2; d * d < to; d++)
        for (uint64_t n = d * d > from ? d * d : (from + d - 1) / d * d; n < to; n += d)
            composite[n - from] = true;

    result found = {.worker = getpid()};
    for (uint64_t n = from < 2 ? 2 : from; n < to; n++)
        found.primes += !composite[n - from];
    usleep(PAUSE_US); /* an actor here may block; this leaves time to kill a worker by hand */
    belay_reply(ctx, RESULT, &found, sizeof found);
}

static void run_worker(belay_ctx *ctx, belay_nats *nats)
{
    /* Transactional: an answer counts only together with the news that its job is done. */
    belay_props counter = {.receive = count_primes, .transactional = true};
    check(belay_nats_offer(nats, "primes", &counter));

    const belay_msg *msg;
    check(belay_signal_watch(ctx, SIGTERM, true));
    check(belay_signal_watch(ctx, SIGINT, true));
    printf("worker %d is ready\n", (int)getpid());
    check(belay_receive(ctx, BELAY_FOREVER, &msg));
}

static const belay_rule rules[] = {
    {.kind = "node.lost", .decision = BELAY_RESTART, .retries = 5, .max_restarts = 10},
};
static const belay_strategy strategy = {BELAY_RULES(rules)};

/* Prints each worker's first answer. */
static void greet(int64_t worker)
{
    static int64_t known[16];
    for (size_t i = 0; i < sizeof known / sizeof known[0] && known[i] != worker; i++)
        if (!known[i]) {
            printf("worker %" PRId64 " answers\n", known[i] = worker);
            return;
        }
}

static void run_host(belay_ctx *ctx)
{
    belay_props props = {
        .placement = BELAY_OTHER_NODE,
        .remote_name = "primes",
        .pool_size = 6,
        .wrapper = &strategy,
    };
    belay_ref pool;
    check(belay_spawn(ctx, &props, "counters", NULL, 0, &pool));
    check(belay_watch(ctx, pool, 0));
    for (uint64_t from = 0; from < (uint64_t)JOBS * SPAN; from += SPAN)
        check(belay_send(ctx, pool, JOB, &from, sizeof from));

    uint64_t primes = 0;
    for (int done = 1; done <= JOBS; done++) {
        const belay_msg *msg;
        check(belay_receive(ctx, PATIENCE_MS, &msg));
        if (msg->type != RESULT) {
            fputs("example-cluster: no worker is left\n", stderr);
            exit(1);
        }
        const result *found = msg->data;
        greet(found->worker);
        primes += found->primes;
        if (done % (JOBS / 5) == 0)
            printf("%d of %d jobs\n", done, JOBS);
    }
    printf("finished: %" PRIu64 " primes below %d\n", primes, JOBS * SPAN);
}

int main(int argc, char **argv)
{
    bool is_worker = argc == 3 && strcmp(argv[1], "worker") == 0;
    if (!is_worker && (argc != 3 || strcmp(argv[1], "host") != 0)) {
        fputs("usage: example-cluster worker|host nats://HOST:PORT\n", stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);

    belay_system *system;
    belay_ctx *ctx;
    belay_nats *nats;
    check(belay_system_create(NULL, &system));
    check(belay_ctx_open(system, &ctx));
    check(belay_nats_attach(system, &(belay_nats_options){.url = argv[2], .lost_ms = 2000}, &nats));
    if (is_worker)
        run_worker(ctx, nats);
    else
        run_host(ctx);
    belay_system_destroy(system);
    return 0;
}
