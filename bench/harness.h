/* What the workloads of belay-bench share: registration, timing, checksums and a parent actor.
 * Any error or wrong checksum ends the program with status 1.
 *
 * To add a family, write a file that ends in BENCH_FAMILY() and name it in CMakeLists.txt. */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include <belay.h>

/* The driver: the main thread, as an outside context. */
typedef struct bench {
    belay_config config; /* the defaults, but for `workers` */
    belay_system *system;
    belay_ctx *ctx;
    belay_ref driver; /* where actors send their results */
    double scale;
    bool once; /* one round, with no warm-up */
} bench;

/* Does a fixed amount of work, and returns its rate per second. */
typedef double bench_round_fn(bench *b, const void *arg);

typedef struct bench_workload {
    const char *name;
    const char *about;

    /* Either a round, whose median rate is printed in `unit`, or `run`, which prints for itself. */
    bench_round_fn *round;
    const char *unit;
    void (*run)(bench *b);

    /* Optional. It runs before the system and any thread exist, and may change `b->config`. */
    void (*prepare)(bench *b);
} bench_workload;

/* Registers an array of workloads before main() runs. */
#define BENCH_FAMILY(array)                                                                        \
    __attribute__((constructor)) static void register_family(void)                                 \
    {                                                                                              \
        bench_register(array, sizeof(array) / sizeof((array)[0]));                                 \
    }                                                                                              \
    struct bench_workload
void bench_register(const bench_workload *workloads, size_t count);

/* == Errors; from any thread == */

_Noreturn void bench_die(const char *format, ...) BELAY_PRINTF(1);

static inline void bench_check(belay_err err)
{
    if (err)
        bench_die("%s: %s", belay_strerror(err), belay_last_error());
}

void bench_verify(uint64_t sum, uint64_t checksum);

/* Zeroed; release it with free(). */
void *bench_calloc(size_t count, size_t size);

/* == Measuring == */

/* `count` times the scale, and at least 1. */
uint64_t bench_scaled(const bench *b, uint64_t count);

uint64_t bench_now_ns(void);

/* The rate of `count` things done since `start_ns`. */
double bench_rate(uint64_t count, uint64_t start_ns);

/* After one round to warm up, the median of the rounds that start within a second. */
double bench_median(bench *b, bench_round_fn *round, const void *arg);

/* Sorts `values`, and returns the one that has `fraction` of them before it. */
double bench_quantile(double *values, size_t count, double fraction);

/* Prints the line NAME VALUE UNIT. */
void bench_print(const char *name, double value, const char *unit);

/* == Actors == */

/* A workload's own message types start at BENCH_TYPES. */
enum { BENCH_NUMBER, BENCH_GO, BENCH_TYPES };

enum { BENCH_PATIENCE_MS = 120000 };

static inline void bench_send(belay_ctx *ctx, belay_ref to, uint64_t number)
{
    bench_check(belay_send(ctx, to, BENCH_NUMBER, &number, sizeof number));
}

static inline uint64_t bench_number(const belay_msg *msg)
{
    return *(const uint64_t *)msg->data;
}

/* A blocking request of one number for another. */
static inline uint64_t bench_ask(belay_ctx *ctx, belay_ref to, uint64_t number)
{
    belay_msg request = {.type = BENCH_NUMBER, .data = &number, .size = sizeof number};
    const belay_msg *reply;
    bench_check(belay_ask(ctx, to, &request, BENCH_PATIENCE_MS, &reply));
    return bench_number(reply);
}

/* Spawns a child without a name. */
static inline belay_ref bench_spawn(belay_ctx *ctx, const belay_props *props, const void *args,
                                    size_t args_size)
{
    belay_ref ref = {0};
    bench_check(belay_spawn(ctx, props, NULL, args, args_size, &ref));
    return ref;
}

/* Replies to each message with the same. */
extern const belay_props bench_echo;

/* Adds up the numbers that it gets, and sends the driver their sum after `left` of them. */
typedef struct bench_sum {
    belay_ref driver;
    uint64_t left;
} bench_sum;
extern const belay_props bench_summer; /* its arguments are a bench_sum */

/* Spawns the parent of one round's actors, and waits until it has called `build(ctx, plan)`. It
 * passes on to the driver the numbers that it gets. `strategy` may be NULL. */
belay_ref bench_parent(bench *b, const belay_strategy *strategy,
                       void (*build)(belay_ctx *ctx, void *plan), void *plan);

/* Waits for `count` numbers, and returns their sum. */
uint64_t bench_collect(bench *b, uint64_t count);

/* Waits until no actor can run. */
void bench_settle(bench *b);

/* Stops `actor`, and waits until it is gone. */
void bench_stop(bench *b, belay_ref actor);

/* Asks an echo `count` times from the driver, verifies the answers, and returns their rate. */
double bench_ask_rate(bench *b, belay_ref echo, uint64_t count);

#endif
