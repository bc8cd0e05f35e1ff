/* test-store-node DATABASE NATS LEASE_MS VERSION: one node for cluster.py. It runs the kind "cell"
 * at that version, or no kind if that is 0. If NATS is empty, it is a single process.
 *
 * It prints the URL of its monitor. Then it reads lines of "TAG ORDER KEY ARGUMENT ID", where the
 * id 0 is none, and makes a request of each. It prints "TAG NUMBER" or "TAG error KIND". At the end
 * of its input it drains. */
#include "../../../examples/check.h"

#include <belay/monitor.h>
#include <belay/nats.h>
#include <belay/store.h>

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { ACCOUNTS = 32, SINGLETON = 9999 };

typedef struct order {
    uint64_t tag, id;
    uint32_t key, argument;
} order;

typedef struct cell {
    int64_t count, balance, ticks, disorders;
    uint64_t epoch; /* of the singleton */
    uint32_t sent[ACCOUNTS], seen[ACCOUNTS];
} cell;

static belay_ref cell_of(belay_ctx *ctx, uint32_t key)
{
    belay_ref ref = {0};
    belay_entity(ctx, "cell", &key, key == SINGLETON ? 0 : sizeof key, &ref);
    return ref;
}

/* The receiver answers, and checks that each sender's credits come once and in order. */
static void debit(belay_ctx *ctx, cell *self, const belay_msg *msg)
{
    const order *given = msg->data;
    order credit = {.key = given->key, .argument = ++self->sent[given->argument % ACCOUNTS]};
    self->balance--;
    belay_post(
        ctx, cell_of(ctx, given->argument),
        &(belay_msg){.type = 'c', .size = sizeof credit, .sender = msg->sender, .data = &credit},
        0);
}

static int64_t carry_out(belay_ctx *ctx, cell *self, uint32_t type, const order *given)
{
    switch (type) {
    case 'a':
        return ++self->count;
    case 'c':
        self->disorders += ++self->seen[given->key % ACCOUNTS] != given->argument;
        return ++self->balance;
    case 'b':
        return self->balance;
    case 'd':
        return self->disorders;
    case 'w':
        return belay_timer_start(ctx, 0, given->argument, 0);
    case 'k':
        return self->ticks;
    case 'e':
        return (int64_t)self->epoch;
    case 'f':
        usleep(2000); /* It is to be slower than its sender. */
        return ++self->count;
    case 'x':
        return raise(SIGSEGV);
    default:
        return self->count;
    }
}

static void cell_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    cell *self = state;
    if (msg->type == BELAY_TICK && msg->tag == BELAY_NEW_OWNER) {
        uint64_t before = self->epoch;
        belay_entity_epoch(ctx, &self->epoch);
        self->disorders += self->epoch < before;
    } else if (msg->type == BELAY_TICK) {
        self->ticks++;
    } else if (msg->type == 't') {
        debit(ctx, self, msg);
    } else if (msg->type == 's') {
        belay_stash(ctx);
    } else {
        int64_t answer = carry_out(ctx, self, msg->type, msg->data);
        if (msg->type != 'f')
            belay_reply(ctx, 0, &answer, sizeof answer);
    }
}

static void upgrade(belay_ctx *ctx, void *state, uint32_t version, const void *old, size_t old_size)
{
    (void)ctx, (void)version;
    memcpy(state, old, old_size);
}

static void upgrade_msg(belay_ctx *ctx, uint32_t version, belay_msg *msg)
{
    (void)ctx, (void)version, (void)msg;
}

/* One large message in each turn, and then a request for the count. */
static void flood(belay_ctx *ctx, order rest)
{
    static const char filler[128 << 10];
    check(belay_send(ctx, cell_of(ctx, rest.key), 'f', filler, sizeof filler));
    rest.argument--;
    check(belay_send(ctx, belay_self(ctx), rest.argument ? 'f' : 'g', &rest, sizeof rest));
}

static void client_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    if (msg->type == BELAY_NO_REPLY) {
        const belay_no_reply *failed = msg->data;
        printf("%" PRIu64 " error %s\n", msg->tag,
               failed->cause.kind[0] ? failed->cause.kind : belay_strerror(failed->error));
    } else if (msg->type == 0) {
        printf("%" PRIu64 " %" PRId64 "\n", msg->tag, *(const int64_t *)msg->data);
    } else if (msg->type == 'f') {
        flood(ctx, *(const order *)msg->data);
    } else if (msg->type == 'p') {
        const order *given = msg->data;
        check(belay_send(ctx, cell_of(ctx, given->key), BELAY_POISON, NULL, 0));
        printf("%" PRIu64 " 0\n", given->tag);
    } else if (msg->type < BELAY_RESERVED) {
        const order *given = msg->data;
        belay_ref to = cell_of(ctx, given->key);
        if (given->id)
            check(belay_entity_once(ctx, to, &given->id, sizeof given->id, &to));
        order plain = {.key = given->key, .argument = given->argument};
        belay_msg request = {msg->type, sizeof plain, .data = &plain, .tag = given->tag};
        check(belay_request(ctx, to, &request, BELAY_FOREVER));
    }
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    belay_store_options options = {.database = argv[1], .lease_ms = strtoull(argv[3], NULL, 10)};
    belay_kind kind = {.receive = cell_receive,
                       .state_size = sizeof(cell),
                       .version = (uint32_t)strtoul(argv[4], NULL, 10),
                       .upgrade = upgrade,
                       .upgrade_msg = upgrade_msg,
                       .mailbox_max_bytes = 64 << 20,
                       .singleton = true};
    belay_system *system;
    belay_ctx *ctx;
    belay_ref client;
    setvbuf(stdout, NULL, _IOLBF, 0);
    check(belay_system_create(&(belay_config){.log_level = BELAY_WARN}, &system));
    check(belay_ctx_open(system, &ctx));
    if (argv[2][0])
        check(belay_nats_attach(system, &(belay_nats_options){.url = argv[2]}, &options.nats));
    check(belay_store_open(system, &options, NULL));
    if (kind.version)
        check(belay_kind_spawn(ctx, &kind, "cell", NULL, 0, NULL));
    check(belay_spawn(ctx, &(belay_props){.receive = client_receive}, "client", NULL, 0, &client));
    belay_monitor *monitor;
    check(belay_monitor_start(system, &(belay_monitor_options){.address = "0"}, &monitor));
    puts(belay_monitor_url(monitor));
    for (char line[128], *at; (at = fgets(line, sizeof line, stdin));) {
        order given = {.tag = strtoull(at, &at, 10)};
        uint32_t type = (unsigned char)at[1];
        given.key = (uint32_t)strtoul(at + 2, &at, 10);
        given.argument = (uint32_t)strtoul(at, &at, 10);
        given.id = strtoull(at, NULL, 10);
        check(belay_send(ctx, client, type, &given, sizeof given));
    }
    check(belay_drain(ctx, belay_system_root(system), 20000));
    check(belay_system_wait(system, BELAY_FOREVER));
    belay_monitor_stop(monitor);
    belay_system_destroy(system);
    return 0;
}
