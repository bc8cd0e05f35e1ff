/* A shop that now and then charges a card twice, and the search that finds out how.
 *
 *     example-explore            finds the bug, and prints its seed, its fault and its trace
 *     example-explore --seed N   replays that run
 *     example-explore --fixed    searches again with transactional tills, and finds nothing
 *
 * A till that fails tries its order again, so it may repeat a charge. The gateway allows for that,
 * and drops a charge that is the same as the one before. That holds with any one till, and with
 * any number that do not fail. It takes a failure just after a charge, and the other till's charge
 * before the retry, to break it. */
#include <belay/testkit.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* == The shop == */

enum { ORDER, CHARGE, RECEIPT };

typedef struct order {
    int number;
    int cents;
} order;

typedef struct gateway {
    int latest_number;
    int cents_taken;
} gateway;

static void gateway_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)ctx;
    gateway *self = state;
    const order *charge = msg->data;
    if (charge->number != self->latest_number)
        self->cents_taken += charge->cents;
    self->latest_number = charge->number;
}

static const belay_props gateway_props = {.receive = gateway_receive,
                                          .state_size = sizeof(gateway)};

static void till_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    const belay_ref *payments = state;
    belay_send(ctx, *payments, CHARGE, msg->data, msg->size);
    belay_reply(ctx, RECEIPT, NULL, 0);
}

static const belay_rule till_rules[] = {{.decision = BELAY_RESTART, .retries = 3}};
static const belay_strategy till_strategy = {BELAY_RULES(till_rules)};

static belay_props till_props = {
    .start = belay_copy_args,
    .receive = till_receive,
    .state_size = sizeof(belay_ref),
    .wrapper = &till_strategy,
};

/* == The test == */

static void each_order_is_charged_once(belay_kit *kit, void *user)
{
    (void)user;
    belay_ref payments = belay_kit_spawn(kit, &gateway_props, "gateway", NULL, 0);
    belay_ref web = belay_kit_spawn(kit, &till_props, "till-web", &payments, sizeof payments);
    belay_ref app = belay_kit_spawn(kit, &till_props, "till-app", &payments, sizeof payments);
    belay_kit_send(kit, web, ORDER, &(order){.number = 1, .cents = 1200}, sizeof(order));
    belay_kit_send(kit, app, ORDER, &(order){.number = 2, .cents = 500}, sizeof(order));

    gateway books;
    if (belay_kit_state(kit, "/gateway", &books, sizeof books))
        belay_kit_check(kit, books.cents_taken == 1700, "%d cents were taken for orders of 1700",
                        books.cents_taken);
}

static void print_report(void *user, const char *text)
{
    (void)user;
    fputs(text, stdout);
}

static bool explore(uint64_t seed)
{
    static const char *const names[] = {"ORDER", "CHARGE", "RECEIPT"};
    belay_kit_options options = {
        .seed = seed, /* 0 searches */
        .fault_at = "/till-*",
        BELAY_TYPE_NAMES(names),
        .on_report = print_report,
    };
    return belay_explore(each_order_is_charged_once, &options, NULL);
}

static bool parse_seed(const char *text, uint64_t *seed)
{
    errno = 0;
    *seed = strtoull(text, NULL, 10);
    return *seed && !errno && !text[strspn(text, "0123456789")];
}

int main(int argc, char **argv)
{
    uint64_t seed = 0;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--fixed") == 0) {
            till_props.transactional = true;
        } else if (strcmp(argv[i], "--seed") != 0 || ++i == argc || !parse_seed(argv[i], &seed)) {
            fputs("usage: example-explore [--fixed] [--seed N], where N is above 0\n", stderr);
            return 2;
        }
    }
    puts(explore(seed) ? "no bug found" : "bug found");
    return 0;
}
