/* A bank whose transfers fail at random points, under Resume. Its accounts are on the heap.
 *
 *     example-bank           each failed transfer is undone, so the total holds
 *     example-bank --plain   the same handler without transactions: the total drifts */
#include <belay.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ACCOUNTS = 1000, OPENING_BALANCE = 1000000, TRANSFERS = 1000000 };
enum { TRANSFER, AUDIT, REPORT };

typedef enum fault { BEFORE_DEBIT, AFTER_DEBIT, AFTER_CREDIT, FAULT_POINTS } fault;

typedef struct transfer {
    uint32_t from, to;
    int32_t amount;
    uint32_t fault; /* where it fails, if below FAULT_POINTS */
} transfer;

typedef struct report {
    int64_t total;
    int64_t completed;
} report;

BELAY_MESSAGE(transfer, TRANSFER, transfer);
BELAY_MESSAGE(report, REPORT, report);

typedef struct bank {
    int64_t *balances;
    int64_t completed;
} bank;

static void bank_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)args;
    bank *self = state;
    self->balances = belay_alloc(ctx, BELAY_INSTANCE, ACCOUNTS * sizeof *self->balances);
    for (int i = 0; self->balances && i < ACCOUNTS; i++)
        self->balances[i] = OPENING_BALANCE;
}

static void maybe_fail(belay_ctx *ctx, const transfer *t, fault point)
{
    if (t->fault == point)
        belay_throw(ctx, "transfer", "from %" PRIu32 " to %" PRIu32, t->from, t->to);
}

static void add(belay_ctx *ctx, int64_t *balance, int32_t amount)
{
    if (belay_journal(ctx, balance, sizeof *balance) == BELAY_OK)
        *balance += amount;
}

static void move_money(belay_ctx *ctx, bank *self, const transfer *t)
{
    maybe_fail(ctx, t, BEFORE_DEBIT);
    add(ctx, &self->balances[t->from], -t->amount);
    maybe_fail(ctx, t, AFTER_DEBIT);
    add(ctx, &self->balances[t->to], t->amount);
    maybe_fail(ctx, t, AFTER_CREDIT);
    self->completed++;
}

static void audit(belay_ctx *ctx, const bank *self, belay_ref auditor)
{
    report r = {.completed = self->completed};
    for (int i = 0; i < ACCOUNTS; i++)
        r.total += self->balances[i];
    report_send(ctx, auditor, &r);
}

static void bank_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    const transfer *t = transfer_of(msg);
    if (t)
        move_money(ctx, state, t);
    else if (msg->type == AUDIT)
        audit(ctx, state, msg->sender);
}

static uint32_t random_below(unsigned *seed, uint32_t limit)
{
    return (uint32_t)rand_r(seed) % limit;
}

static belay_err run_bank(belay_ctx *ctx, bool transactional, report *result)
{
    static const belay_rule rules[] = {{.kind = "transfer", .decision = BELAY_RESUME}};
    static const belay_strategy resume = {BELAY_RULES(rules)};
    belay_props props = {
        .start = bank_start,
        .receive = bank_receive,
        .state_size = sizeof(bank),
        .wrapper = &resume,
        .transactional = transactional,
        .mailbox_mark_bytes = 1 << 20, /* the sends below block while the bank is behind */
    };
    belay_ref ref;
    belay_err err = belay_spawn(ctx, &props, "bank", NULL, 0, &ref);

    unsigned seed = 1;
    for (int i = 0; i < TRANSFERS && !err; i++) {
        transfer t;
        t.from = random_below(&seed, ACCOUNTS);
        t.to = random_below(&seed, ACCOUNTS);
        t.amount = 1 + (int32_t)random_below(&seed, 100);
        t.fault = random_below(&seed, 100);
        err = transfer_send(ctx, ref, &t);
    }

    const belay_msg *reply;
    if (!err)
        err = belay_ask(ctx, ref, &(belay_msg){.type = AUDIT}, 60000, &reply);
    if (!err)
        *result = *report_of(reply);
    return err;
}

int main(int argc, char **argv)
{
    bool plain = argc == 2 && strcmp(argv[1], "--plain") == 0;
    if (argc > 1 && !plain) {
        fputs("usage: example-bank [--plain]\n", stderr);
        return 2;
    }

    belay_config config = {.log_level = BELAY_SILENT}; /* thousands of failures are planned */
    belay_system *system = NULL;
    belay_ctx *ctx;
    report r = {0};
    belay_err err = belay_system_create(&config, &system);
    if (!err)
        err = belay_ctx_open(system, &ctx);
    if (!err)
        err = run_bank(ctx, !plain, &r);
    if (err)
        fprintf(stderr, "example-bank: %s\n", belay_last_error());
    belay_system_destroy(system);
    if (err)
        return 1;

    int64_t opening = (int64_t)ACCOUNTS * OPENING_BALANCE;
    printf("%d transfers, %" PRId64 " failed\n", TRANSFERS, TRANSFERS - r.completed);
    printf("%" PRId64 " before, %" PRId64 " after\n", opening, r.total);
    puts(r.total == opening ? "total held" : "total drifted");
    return 0;
}
