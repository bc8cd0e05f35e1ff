/* Writes to a cluster: one node, and then three, each a process that asks for random keys. */
#include "../tests/nats/servers.h"
#include "durable.h"

#include <belay/nats.h>
#include <belay/store.h>

#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NODES = 3 };

/* In memory that the nodes share. */
typedef struct round {
    pthread_barrier_t barrier;
    unsigned nodes;
    uint64_t keys, writes; /* the latter for each node */
    double rate;
} round;

static const char *database;
static server broker;
static double rates[2];

static void run_node(bench *b, round *shared, unsigned index)
{
    belay_store_options options = {.database = database};
    bench_check(belay_system_create(&b->config, &b->system));
    bench_check(belay_ctx_open(b->system, &b->ctx));
    b->driver = belay_self(b->ctx);
    bench_check(
        belay_nats_attach(b->system, &(belay_nats_options){.url = broker.url}, &options.nats));
    bench_check(belay_store_open(b->system, &options, NULL));
    durable_spawn_records(b, DURABLE_VALUE_BYTES);
    pthread_barrier_wait(&shared->barrier);
    durable_write(b, shared->keys, shared->keys, 0);
    pthread_barrier_wait(&shared->barrier);
    uint64_t before = index == 0 ? durable_count_writes(b, shared->keys) : 0;

    pthread_barrier_wait(&shared->barrier);
    uint64_t began_ns = bench_now_ns(), writes = shared->nodes * shared->writes;
    durable_write(b, shared->writes, shared->keys, (index + UINT64_C(1)) * 1000003);
    pthread_barrier_wait(&shared->barrier);
    if (index == 0) {
        shared->rate = bench_rate(writes, began_ns);
        bench_verify(durable_count_writes(b, shared->keys), before + writes);
    }
    pthread_barrier_wait(&shared->barrier);
    belay_system_destroy(b->system);
}

static double time_nodes(bench *b, unsigned nodes)
{
    round *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        bench_die("there is no shared memory");
    *shared = (round){
        .nodes = nodes, .keys = bench_scaled(b, 60000), .writes = bench_scaled(b, 600000 / nodes)};
    pthread_barrierattr_t attributes;
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&shared->barrier, &attributes, nodes);
    for (unsigned index = 0; index < nodes; index++) {
        pid_t pid = fork();
        if (pid < 0)
            bench_die("a node could not be started");
        if (pid == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            run_node(b, shared, index);
            _exit(0);
        }
    }
    for (int status; nodes > 0; nodes--)
        if (wait(&status) < 0 || status != 0)
            bench_die("a node has failed");
    double rate = shared->rate;
    munmap(shared, sizeof *shared);
    return rate;
}

/* The nodes are forked, so this has to run before the driver has threads. */
static void run_nodes(bench *b)
{
    database = durable_postgres();
    server_start(&broker, "");
    fflush(stdout);
    rates[0] = time_nodes(b, 1);
    rates[1] = time_nodes(b, NODES);
    server_kill(&broker);
}

static void report(bench *b)
{
    durable_plain plain =
        durable_plain_postgres(database, bench_scaled(b, 60000), bench_scaled(b, 3000000000));
    bench_print("durable-cluster", rates[1], "writes/s");
    bench_print("durable-cluster-one", rates[0], "writes/s");
    bench_print("durable-cluster-plain", plain.rate, "writes/s");
    bench_print("durable-cluster-ratio-one", rates[1] / rates[0], "times");
    bench_print("durable-cluster-ratio-plain", rates[1] / plain.rate, "times");
}

static const bench_workload workloads[] = {
    {"durable-cluster", "writes on three nodes, against one node and a transaction for each",
     .run = report, .prepare = run_nodes},
};
BENCH_FAMILY(workloads);
