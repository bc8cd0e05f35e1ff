/* Runs random trees of actors with random faults, and checks Belay's promises in every run.
 *
 * usage: test-property [--steps N] [--seed N] [--threads N] [--starve] [--verbose]
 * It goes through the seeds from the one given until N steps are done; with no steps, one run. */
#include "actor.h"
#include "fairness.h"
#include "ledger.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { PATIENCE_MS = 20000, HOPS = 5 };

static struct {
    uint64_t steps, seed, threads;
    bool starve, verbose;
} options = {.seed = 1};

static _Atomic long blocks;
static _Atomic uint64_t allocations;
static _Atomic bool starving;

void broken(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: %s\nRepeat it with --seed %" PRIu64 " --threads %" PRIu64 "%s\n", file,
            line, condition, options.seed, options.threads, options.starve ? " --starve" : "");
    abort();
}

static void *allocate(void *user, void *block, size_t size)
{
    (void)user;
    if (!size) {
        blocks--;
        free(block);
        return NULL;
    }
    uint64_t random = options.seed * 1000003 + allocations++;
    if (starving && one_in(&random, 5 + (unsigned)(options.seed % 60)))
        return NULL;
    blocks += !block;
    return realloc(block, size);
}

static void on_log(void *user, belay_level level, const char *path, const char *text)
{
    (void)user;
    (void)level;
    if (options.verbose)
        fprintf(stderr, "%s: %s\n", path, text);
}

static void on_event(void *user, const belay_event *event)
{
    if (options.verbose)
        fprintf(stderr, "event %d: %#" PRIx64 " at n%d\n", event->type, event->actor.id,
                ledger_record(event->actor)->node - 1);
    ledger_on_event(user, event);
}

/* It is the quarantine too. */
static void stand_by(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    const belay_quarantined *failed = msg->data;
    if (msg->type == PING)
        belay_reply(ctx, PING, NULL, 0);
    else
        CHECK(msg->type == BELAY_QUARANTINED && msg->size == sizeof *failed + failed->size);
}

/* Promise 8: whatever the others are up to, it answers. */
static void check_bystander(belay_ctx *ctx, belay_ref bystander)
{
    belay_err err = belay_ask(ctx, bystander, &(belay_msg){.type = PING}, PATIENCE_MS, NULL);
    CHECK(err == BELAY_OK || (starving && (err == BELAY_ENOMEM || err == BELAY_EFAILED)));
}

static void read_mail(belay_ctx *ctx, uint64_t timeout_ms)
{
    for (const belay_msg *msg; belay_receive(ctx, timeout_ms, &msg) == BELAY_OK; timeout_ms = 0) {
        entry *message = ledger_entry_of(msg);
        if (message) {
            ledger_sight(message, belay_self(ctx));
            message->handled++;
        }
    }
}

static void send_work(belay_ctx *ctx, belay_ref to)
{
    payload data = {.hops_left = HOPS};
    if (to.id && ledger_open(belay_self(ctx), to, &data.id))
        ledger_entry(data.id)->accepted = belay_send(ctx, to, WORK, &data, sizeof data) == BELAY_OK;
}

static void stir(belay_ctx *ctx, belay_ref bystander, uint64_t *random)
{
    for (unsigned rounds = 1 + below(random, 12); rounds; rounds--) {
        spawn_children(ctx, -1);
        for (unsigned count = below(random, 12); count; count--)
            send_work(ctx, random_ref(random));
        if (one_in(random, 2))
            check_bystander(ctx, bystander);
        else
            read_mail(ctx, below(random, 2));
    }
}

/* Promises 3 and 8: once the faults are over, no mail is left waiting. */
static void wait_for_quiet(belay_ctx *ctx)
{
    world.calm = true;
    starving = false;
    for (uint64_t began_ns = belay_now_ns(ctx); !ledger_is_quiet(); read_mail(ctx, 1))
        CHECK(belay_now_ns(ctx) - began_ns < PATIENCE_MS * BELAY__NS_PER_MS);
}

static void finish(belay_system *system, belay_ctx *ctx, uint64_t *random)
{
    unsigned how = below(random, 8);
    if (how > 1)
        wait_for_quiet(ctx);
    if (how % 2 && belay_drain(ctx, belay_system_root(system), 50) == BELAY_OK) {
        belay_err err = belay_system_wait(system, PATIENCE_MS);
        CHECK(err == BELAY_OK || (starving && err == BELAY_ENOMEM));
    }
    belay_system_destroy(system);
}

static void run(void)
{
    static const belay_props bystander_props = {.receive = stand_by};
    uint64_t random = ~options.seed;
    belay_config config = {.seed = options.threads ? 0 : options.seed,
                           .workers = (uint32_t)options.threads,
                           .stuck_ms = PATIENCE_MS, /* the ledger cannot follow an abandoned turn */
                           .on_event = on_event,
                           .on_log = on_log,
                           .allocate = allocate};
    belay_system *system;
    belay_ctx *ctx;
    belay_ref bystander;
    ledger_clear();
    allocations = 0;
    CHECK(!belay_system_create(&config, &system) && !belay_ctx_open(system, &ctx));
    CHECK(!belay_spawn(ctx, &bystander_props, "bystander", NULL, 0, &bystander));
    check_bystander(ctx, bystander);
    world_create(options.seed, options.starve, bystander);
    starving = options.starve;
    stir(ctx, bystander, &random);
    finish(system, ctx, &random);
    starving = false;
    ledger_audit();
    CHECK(blocks == 0);
}

static void run_fairness(void)
{
    uint64_t random = options.seed;
    belay_config config = {.seed = options.seed, .on_log = on_log};
    belay_system *system;
    belay_ctx *ctx;
    CHECK(!belay_system_create(&config, &system) && !belay_ctx_open(system, &ctx));
    check_fairness(ctx, &random);
    belay_system_destroy(system);
}

static bool read_options(char **argv)
{
    for (; *argv; argv++) {
        uint64_t *number = strcmp(*argv, "--steps") == 0     ? &options.steps
                           : strcmp(*argv, "--seed") == 0    ? &options.seed
                           : strcmp(*argv, "--threads") == 0 ? &options.threads
                                                             : NULL;
        if (number && argv[1])
            *number = strtoull(*++argv, NULL, 10);
        else if (strcmp(*argv, "--starve") == 0)
            options.starve = true;
        else if (strcmp(*argv, "--verbose") == 0)
            options.verbose = true;
        else
            return false;
    }
    return options.seed != 0;
}

int main(int argc, char **argv)
{
    if (argc < 1 || !read_options(argv + 1)) {
        fputs("usage: test-property [--steps N] [--seed N] [--threads N] [--starve] [--verbose]\n",
              stderr);
        return 2;
    }
    uint64_t steps = 0, runs = 0;
    do {
        run();
        if (!options.threads && !options.starve && options.seed % 4 == 0)
            run_fairness();
        steps += world.steps;
        runs++;
        options.seed++;
    } while (steps < options.steps);
    printf("%" PRIu64 " steps in %" PRIu64 " runs\n", steps, runs);
    return 0;
}
