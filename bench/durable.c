/* Entities: writes that are counted when they are acknowledged, and a very large store. */
#include "durable.h"

#include <belay/store.h>

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WRITE = BENCH_TYPES, WRITE_AND_WAIT, READ, WRITTEN };
enum { IN_FLIGHT = 4000, HOUR_MS = 3600 * 1000 };

/* == The entity, and its client == */

/* Its state is the number of writes, and then the latest value. */
static void record_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    uint64_t *writes = state;
    if (msg->type == WRITE || msg->type == WRITE_AND_WAIT) {
        ++*writes;
        memcpy(writes + 1, msg->data, msg->size);
    }
    if (msg->type == WRITE_AND_WAIT)
        bench_check(belay_timer_start(ctx, 0, HOUR_MS, 0));
    if (msg->type < BELAY_RESERVED)
        bench_check(belay_reply(ctx, WRITTEN, writes, sizeof *writes));
}

void durable_spawn_records(bench *b, size_t value_size)
{
    belay_kind kind = {.receive = record_receive, .state_size = sizeof(uint64_t) + value_size};
    bench_check(belay_kind_spawn(b->ctx, &kind, "record", NULL, 0, NULL));
}

static void open_records(bench *b, const char *database, size_t value_size)
{
    bench_check(belay_store_open(b->system, &(belay_store_options){.database = database}, NULL));
    durable_spawn_records(b, value_size);
}

static belay_ref record(belay_ctx *ctx, uint64_t key)
{
    char digits[12];
    for (size_t i = sizeof digits; i-- > 0; key /= 10)
        digits[i] = (char)('0' + key % 10);
    belay_ref ref = {0};
    bench_check(belay_entity(ctx, "record", digits, sizeof digits, &ref));
    return ref;
}

/* Requests for a client to make. When all are answered, it sends the driver the sum of the answers.
 */
typedef struct plan {
    uint32_t type, value_size;
    uint64_t count;
    uint64_t first, keys;
    bool is_random; /* or else the keys come in order, over and over */
} plan;

typedef struct client {
    plan plan;
    belay_ref driver;
    uint64_t sent, answered, sum, random;
    unsigned char value[DURABLE_VALUE_BYTES];
} client;

static void request_more(belay_ctx *ctx, client *self)
{
    const plan *job = &self->plan;
    for (; self->sent < job->count && self->sent - self->answered < IN_FLIGHT; self->sent++) {
        uint64_t key =
            job->is_random ? durable_random_key(&self->random, job->keys) : self->sent % job->keys;
        memcpy(self->value, &self->sent, sizeof self->sent);
        belay_msg request = {.type = job->type, .data = self->value, .size = job->value_size};
        bench_check(belay_request(ctx, record(ctx, job->first + key), &request, BELAY_FOREVER));
    }
}

static void client_start(belay_ctx *ctx, void *state, const void *args)
{
    client *self = memcpy(state, args, sizeof *self);
    durable_fill(self->value, &self->random);
    request_more(ctx, self);
}

static void client_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    client *self = state;
    if (msg->type != WRITTEN)
        bench_die("a request has failed");
    self->sum += bench_number(msg);
    if (++self->answered == self->plan.count)
        bench_send(ctx, self->driver, self->sum);
    request_more(ctx, self);
}

static uint64_t carry_out_from(bench *b, plan job, uint64_t seed)
{
    belay_props props = {client_receive, client_start, .state_size = sizeof(client)};
    client start = {.plan = job, .driver = b->driver, .random = seed};
    belay_ref ref = bench_spawn(b->ctx, &props, &start, sizeof start);
    const belay_msg *sum;
    bench_check(belay_receive(b->ctx, BELAY_FOREVER, &sum));
    uint64_t number = bench_number(sum);
    bench_stop(b, ref);
    return number;
}

static uint64_t carry_out(bench *b, plan job)
{
    return carry_out_from(b, job, 0);
}

/* == Writes == */

void durable_write(bench *b, uint64_t count, uint64_t keys, uint64_t seed)
{
    carry_out_from(b, (plan){WRITE, DURABLE_VALUE_BYTES, count, 0, keys, seed != 0}, seed);
}

uint64_t durable_count_writes(bench *b, uint64_t keys)
{
    return carry_out(b, (plan){READ, 0, keys, 0, keys, false});
}

static double time_lone_requests(bench *b, uint64_t count, uint64_t keys)
{
    unsigned char value[DURABLE_VALUE_BYTES];
    uint64_t random = 1;
    durable_fill(value, &random);
    belay_msg request = {.type = WRITE, .data = value, .size = sizeof value};
    double *times_us = bench_calloc(count, sizeof *times_us);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t began_ns = bench_now_ns();
        bench_check(belay_ask(b->ctx, record(b->ctx, durable_random_key(&random, keys)), &request,
                              BENCH_PATIENCE_MS, NULL));
        times_us[i] = (double)(bench_now_ns() - began_ns) / 1000;
    }
    double median_us = bench_quantile(times_us, count, 0.5);
    free(times_us);
    return median_us;
}

static void print_as(const char *workload, const char *figure, double value, const char *unit)
{
    char name[64];
    snprintf(name, sizeof name, "%s-%s", workload, figure);
    bench_print(name, value, unit);
}

/* A million writes fill SQLite's log six times, so folding is in the rate. */
static void run_writes(bench *b, const char *workload, const char *database, durable_plain plain)
{
    uint64_t keys = bench_scaled(b, 60000), writes = bench_scaled(b, 1000000);
    uint64_t lone = bench_scaled(b, 3000);
    open_records(b, database, DURABLE_VALUE_BYTES);
    durable_write(b, keys, keys, 0);
    uint64_t began_ns = bench_now_ns();
    durable_write(b, writes, keys, 1);
    double rate = bench_rate(writes, began_ns), lone_us = time_lone_requests(b, lone, keys);
    bench_verify(durable_count_writes(b, keys), keys + writes + lone);
    bench_print(workload, rate, "writes/s");
    print_as(workload, "plain", plain.rate, "writes/s");
    print_as(workload, "ratio", rate / plain.rate, "times");
    print_as(workload, "lone", lone_us, "us");
    print_as(workload, "lone-plain", plain.lone_us, "us");
    belay_system_destroy(b->system); /* before the server goes */
    b->system = NULL;
}

static void run_sqlite(bench *b)
{
    durable_plain plain = durable_plain_sqlite(durable_path("plain.db"), bench_scaled(b, 60000),
                                               bench_scaled(b, 2000000000));
    run_writes(b, "durable-sqlite", durable_path("store.db"), plain);
}

static const char *postgres_url;

static void start_postgres(bench *b)
{
    (void)b;
    postgres_url = durable_postgres();
}

static void run_postgres(bench *b)
{
    run_writes(
        b, "durable-postgres", postgres_url,
        durable_plain_postgres(postgres_url, bench_scaled(b, 60000), bench_scaled(b, 3000000000)));
}

/* == Ten million entities == */

static double filler_mib;

static double peak_mib(const struct rusage *usage)
{
    return (double)usage->ru_maxrss / 1024;
}

/* Stores the entities, a tenth of them with a timer, lets the log be folded, fills it to just below
 * its limits, and dies. */
static void fill_and_die(bench *b)
{
    uint64_t count = bench_scaled(b, 10000000), timers = count / 10;
    bench_check(belay_system_create(&b->config, &b->system));
    bench_check(belay_ctx_open(b->system, &b->ctx));
    b->driver = belay_self(b->ctx);
    open_records(b, durable_path("store.db"), 0);
    carry_out(b, (plan){WRITE_AND_WAIT, 0, timers, 0, timers, false});
    carry_out(b, (plan){WRITE, 0, count - timers, timers, count - timers, false});
    const belay_msg *none;
    belay_receive(b->ctx, bench_scaled(b, 4000), &none);
    carry_out(b, (plan){WRITE, 0, bench_scaled(b, 1000000), 0, bench_scaled(b, 250000), false});
    raise(SIGKILL);
}

static void fill_in_a_child(bench *b)
{
    durable_path("");
    int status;
    struct rusage usage;
    pid_t pid = fork();
    if (pid == 0)
        fill_and_die(b);
    if (pid < 0 || wait4(pid, &status, 0, &usage) != pid || !WIFSIGNALED(status) ||
        WTERMSIG(status) != SIGKILL)
        bench_die("the store could not be filled");
    filler_mib = peak_mib(&usage);
}

static void run_many(bench *b)
{
    uint64_t count = bench_scaled(b, 10000000), reads = count / 10, began_ns = bench_now_ns();
    open_records(b, durable_path("store.db"), 0);
    bench_verify(carry_out(b, (plan){WRITE, 0, 1, count - 1, 1, false}), 2);
    double first_ms = (double)(bench_now_ns() - began_ns) / 1e6;
    began_ns = bench_now_ns();
    bench_verify(carry_out(b, (plan){READ, 0, reads, count / 2, count / 2 - 1, true}), reads);
    double rate = bench_rate(reads, began_ns);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    bench_print("durable-many-first-reply", first_ms, "ms");
    bench_print("durable-many-wakes", rate, "reads/s");
    bench_print("durable-many-memory-writing", filler_mib, "MiB");
    bench_print("durable-many-memory-reading", peak_mib(&usage), "MiB");
}

static const bench_workload workloads[] = {
    {"durable-sqlite", "writes to 60,000 entities on SQLite, against a transaction for each",
     .run = run_sqlite},
    {"durable-postgres", "the same on PostgreSQL, against 64 clients", .run = run_postgres,
     .prepare = start_postgres},
    {"durable-many", "ten million entities: memory, and the first reply after a kill",
     .run = run_many, .prepare = fill_in_a_child},
};
BENCH_FAMILY(workloads);
