/* Accounts as entities. Money moves between them by messages, and there is no recovery code: kill
 * the program at any moment, and run it again.
 *
 *     example-ledger DATABASE transfer FIRST LAST [POISON]
 *     example-ledger DATABASE audit
 *
 * DATABASE is a SQLite file or a PostgreSQL URL. A transfer's number decides its accounts and its
 * amount, and is its request id, so it happens once however often it is asked for. The transfer
 * numbered POISON crashes the program when its money arrives. At the third start it is put in
 * quarantine, where `belay-store DATABASE quarantine` shows it. */
#include "check.h"

#include <belay/store.h>

#include <inttypes.h>
#include <signal.h>
#include <string.h>

enum { ACCOUNTS = 500, OPENING_BALANCE = 1000000, IN_FLIGHT = 16, PATIENCE_MS = 60000 };
enum { DEBIT, CREDIT, DONE, DECLINED, STATEMENT, ENTRY, BALANCE };

typedef struct transfer {
    uint64_t number;
    int64_t amount;
    uint32_t to;
    uint32_t is_poison;
} transfer;

static belay_ref account(belay_ctx *ctx, uint32_t number)
{
    char key[16];
    belay_ref ref = {0};
    belay_entity(ctx, "account", key, (size_t)sprintf(key, "%" PRIu32, number), &ref);
    return ref;
}

/* == The account == */

/* Its state is the balance. It also has a row for each transfer, which counts the postings. */
typedef struct entry {
    uint64_t number;
    uint32_t debits, credits;
} entry;

static void post(belay_ctx *ctx, uint64_t number, uint32_t type)
{
    belay_row row;
    entry posted = {.number = number};
    if (belay_row_get(ctx, &number, sizeof number, &row) == BELAY_OK)
        posted = *(const entry *)row.value;
    ++*(type == DEBIT ? &posted.debits : &posted.credits);
    belay_row_put(ctx, &number, sizeof number, &posted, sizeof posted);
}

static void account_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)ctx, (void)args;
    *(int64_t *)state = OPENING_BALANCE;
}

static void account_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    int64_t *balance = state;
    const transfer *order = msg->data;
    if (msg->type == DEBIT && order->amount > *balance) {
        belay_reply(ctx, DECLINED, NULL, 0);
    } else if (msg->type == DEBIT) {
        *balance -= order->amount;
        post(ctx, order->number, DEBIT);
        belay_msg credit = *msg; /* keeps the sender, so the other account answers it */
        credit.type = CREDIT;
        belay_post(ctx, account(ctx, order->to), &credit, 0);
    } else if (msg->type == CREDIT) {
        if (order->is_poison)
            raise(SIGSEGV);
        *balance += order->amount;
        post(ctx, order->number, CREDIT);
        belay_reply(ctx, DONE, NULL, 0);
    } else if (msg->type == STATEMENT) {
        for (belay_row row = {0}; belay_row_next(ctx, &row) == BELAY_OK;)
            belay_reply(ctx, ENTRY, row.value, row.value_size);
        belay_reply(ctx, BALANCE, balance, sizeof *balance);
    }
}

/* == The client == */

static void order_transfer(belay_ctx *ctx, uint64_t number, uint64_t poison)
{
    uint64_t mixed = number * UINT64_C(0x9e3779b97f4a7c15) >> 16;
    transfer order = {number, (int64_t)(number % 100) + 1, (uint32_t)(mixed / ACCOUNTS % ACCOUNTS),
                      number == poison};
    belay_msg request = {.type = DEBIT, .data = &order, .size = sizeof order, .tag = number};
    belay_ref once;
    check(belay_entity_once(ctx, account(ctx, (uint32_t)(mixed % ACCOUNTS)), &number, sizeof number,
                            &once));
    check(belay_request(ctx, once, &request, PATIENCE_MS));
}

static void run_transfers(belay_ctx *ctx, uint64_t next, uint64_t last, uint64_t poison)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (unsigned open = 0; open || next <= last; open--) {
        for (; open < IN_FLIGHT && next <= last; open++)
            order_transfer(ctx, next++, poison);
        const belay_msg *reply;
        check(belay_receive(ctx, BELAY_FOREVER, &reply));
        const belay_no_reply *failed = reply->type == BELAY_NO_REPLY ? reply->data : NULL;
        if (failed)
            printf("%" PRIu64 " failed: %s %s\n", reply->tag, belay_strerror(failed->error),
                   failed->cause.kind);
        else
            printf("%" PRIu64 " %s\n", reply->tag, reply->type == DONE ? "done" : "declined");
    }
}

static void audit(belay_ctx *ctx)
{
    int64_t total = 0;
    for (uint32_t number = 0; number < ACCOUNTS; number++) {
        check(belay_send(ctx, account(ctx, number), STATEMENT, NULL, 0));
        const belay_msg *reply;
        for (;;) {
            check(belay_receive(ctx, PATIENCE_MS, &reply));
            if (reply->type != ENTRY)
                break;
            const entry *posted = reply->data;
            printf("%" PRIu64 " debits %" PRIu32 " credits %" PRIu32 "\n", posted->number,
                   posted->debits, posted->credits);
        }
        total += *(const int64_t *)reply->data;
    }
    printf("total %" PRId64 " of %" PRId64 "\n", total, (int64_t)ACCOUNTS * OPENING_BALANCE);
}

int main(int argc, char **argv)
{
    bool is_audit = argc == 3 && strcmp(argv[2], "audit") == 0;
    if (!is_audit && (argc < 5 || argc > 6 || strcmp(argv[2], "transfer") != 0)) {
        fputs("usage: example-ledger DATABASE transfer FIRST LAST [POISON]\n"
              "       example-ledger DATABASE audit\n",
              stderr);
        return 2;
    }
    belay_system *system;
    belay_ctx *ctx;
    belay_kind accounts = {
        .start = account_start, .receive = account_receive, .state_size = sizeof(int64_t)};
    check(belay_system_create(&(belay_config){.log_level = BELAY_WARN}, &system));
    check(belay_ctx_open(system, &ctx));
    check(belay_store_open(system, &(belay_store_options){.database = argv[1]}, NULL));
    check(belay_kind_spawn(ctx, &accounts, "account", NULL, 0, NULL));
    if (is_audit) {
        check(belay_system_settle(system, PATIENCE_MS)); /* Money that was on its way arrives. */
        audit(ctx);
    } else {
        run_transfers(ctx, strtoull(argv[3], NULL, 10), strtoull(argv[4], NULL, 10),
                      argc == 6 ? strtoull(argv[5], NULL, 10) : UINT64_MAX);
    }
    belay_system_destroy(system);
    return 0;
}
