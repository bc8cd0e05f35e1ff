/* What an entity has told the world survives. Each explored run has kills before and after commits,
 * outages, commits in doubt, failed turns, and sleep between turns.
 *
 * Accounts pay each other, at once, by a timer, or after a request under a hold. The client repeats
 * each order under its id until it has an answer. Every account checks that the payments from each
 * other account come in order, with none missing or repeated. */
#include "rig.h"

#include <stdlib.h>
#include <string.h>

enum { ACCOUNTS = 3, ORDERS = 6, OPENING = 100, PATIENCE_MS = 20000 };
enum { PAY, PAY_LATER, PAY_IF_ASKED, CREDIT, QUESTION, ANSWER, DONE, REPORT, STORED };

typedef struct payment {
    uint32_t from, to, number, amount;
} payment;

typedef struct account {
    uint32_t balance, orders, starts;
    uint32_t sent[ACCOUNTS], received[ACCOUNTS];
    uint32_t is_busy; /* with a payment that waits for a timer or an answer */
    payment pending;
} account;

static belay_kit *kit;

static belay_ref account_ref(belay_ctx *ctx, uint32_t number)
{
    belay_ref ref = {0};
    belay_entity(ctx, "account", &(char){(char)('0' + number)}, 1, &ref);
    return ref;
}

static void account_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)ctx, (void)args;
    account *self = state;
    self->balance = OPENING;
    self->starts++;
}

static void pay(belay_ctx *ctx, account *self, payment order, belay_ref asker)
{
    self->balance -= order.amount;
    order.number = ++self->sent[order.to];
    belay_post(ctx, account_ref(ctx, order.to),
               &(belay_msg){.type = CREDIT, .data = &order, .size = sizeof order, .sender = asker},
               0);
}

static void put_off(belay_ctx *ctx, account *self, const belay_msg *msg)
{
    belay_address asker;
    self->is_busy = true;
    self->pending = *(const payment *)msg->data;
    belay_address_of(ctx, msg->sender, &asker);
    belay_row_put(ctx, "asker", 5, &asker, sizeof asker);
    if (msg->type == PAY_LATER) {
        belay_timer_start(ctx, 1, 30, 0);
        return;
    }
    belay_ref asked = account_ref(ctx, (self->pending.from + 1) % ACCOUNTS);
    if (self->pending.amount % 2)
        belay_lookup(ctx, "/plain", &asked);
    belay_hold(ctx, true);
    belay_request(ctx, asked, &(belay_msg){.type = QUESTION}, 50);
}

static void go_on(belay_ctx *ctx, account *self)
{
    belay_row row = {0};
    belay_ref asker;
    if (!belay_kit_check(kit, self->is_busy && !belay_row_get(ctx, "asker", 5, &row),
                         "a tick or an answer came twice") ||
        belay_address_ref(ctx, row.value, &asker))
        return;
    self->is_busy = false;
    pay(ctx, self, self->pending, asker);
    belay_row_delete(ctx, "asker", 5);
    belay_hold(ctx, false);
    belay_unstash(ctx);
}

static void account_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    account *self = state;
    const payment *order = msg->data;
    if (msg->type <= PAY_IF_ASKED && self->is_busy) {
        belay_stash(ctx);
    } else if (msg->type <= PAY_IF_ASKED) {
        self->orders++;
        belay_ref plain;
        if (!belay_lookup(ctx, "/plain", &plain))
            belay_send(ctx, plain, STORED, (uint32_t[]){order->from, self->orders}, 8);
        if (msg->type == PAY)
            pay(ctx, self, *order, msg->sender);
        else
            put_off(ctx, self, msg);
    } else if (msg->type == CREDIT) {
        belay_kit_check(kit, order->number == ++self->received[order->from],
                        "payment %u came out of order", order->number);
        self->balance += order->amount;
        belay_reply(ctx, DONE, order, sizeof *order);
    } else if (msg->type == QUESTION || msg->type == REPORT) {
        belay_reply(ctx, ANSWER, self, sizeof *self);
    } else {
        go_on(ctx, self);
    }
}

/* It is the world: no number that it has been told may be told again, as it would after a loss. */
static void plain_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    uint32_t *highest = state;
    const uint32_t *told = msg->data;
    if (msg->type == QUESTION) {
        belay_reply(ctx, ANSWER, NULL, 0);
        return;
    }
    belay_kit_check(kit, told[1] > highest[told[0]], "account %u told of order %u twice", told[0],
                    told[1]);
    highest[told[0]] = told[1];
}

static void place(belay_ctx *probe, uint32_t index, const payment *order, uint32_t type)
{
    belay_ref once = {0};
    belay_entity_once(probe, account_ref(probe, order->from), &index, sizeof index, &once);
    belay_msg request = {.type = type, .data = order, .size = sizeof *order, .tag = index};
    belay_kit_check(kit, !belay_request(probe, once, &request, PATIENCE_MS), "cannot request");
}

static void check_books(belay_ctx *probe, const payment *orders)
{
    for (uint32_t number = 0; number < ACCOUNTS; number++) {
        account expected = {.balance = OPENING};
        for (const payment *order = orders; order < orders + ORDERS; order++) {
            expected.orders += order->from == number;
            expected.balance += order->amount * (order->to == number);
            expected.balance -= order->amount * (order->from == number);
        }
        const belay_msg *reply;
        belay_msg request = {.type = REPORT};
        if (!belay_kit_check(kit,
                             !belay_ask(probe, account_ref(probe, number), &request, 9999, &reply),
                             "no report: %s", belay_last_error()))
            return;
        const account *found = reply->data;
        belay_kit_check(kit,
                        found->balance == expected.balance && found->orders == expected.orders &&
                            found->starts == 1 && !found->is_busy,
                        "account %u has %u after %u orders, and not %u after %u", number,
                        found->balance, found->orders, expected.balance, expected.orders);
    }
}

static void scenario(belay_kit *given, void *user)
{
    static const belay_rule retry[] = {
        {.decision = BELAY_RESTART, .retries = 8, .backoff_min_ms = 1}};
    static const belay_strategy strategy = {BELAY_RULES(retry)};
    kit = given;
    belay_ctx *probe = belay_kit_probe(kit);
    belay_kind accounts = {.start = account_start,
                           .receive = account_receive,
                           .state_size = sizeof(account),
                           .strategy = &strategy};
    belay_kit_check(kit,
                    !belay_store_open(belay_kit_system(kit), NULL, NULL) &&
                        !belay_kind_spawn(probe, &accounts, "account", NULL, 0, NULL),
                    "cannot begin: %s", belay_last_error());
    belay_kit_spawn(kit,
                    &(belay_props){.receive = plain_receive, .state_size = 4 * (size_t)ACCOUNTS},
                    "plain", NULL, 0);
    payment orders[ORDERS];
    uint32_t types[ORDERS], random = *(const uint32_t *)user;
    for (uint32_t i = 0; i < ORDERS; i++) {
        random = random * 1664525 + 1013904223;
        orders[i] = (payment){(random >> 8) % ACCOUNTS, (random >> 14) % ACCOUNTS, 0, i + 1};
        types[i] = (random >> 22) % 3;
        place(probe, i, &orders[i], types[i]);
    }
    for (int done = 0, tries = 0; done < ORDERS; tries++) {
        const belay_msg *reply;
        if (!belay_kit_check(
                kit, tries < 100 && !belay_receive(probe, 2 * (uint64_t)PATIENCE_MS, &reply),
                "an order is never answered"))
            return;
        if (reply->type == DONE)
            done++;
        else
            place(probe, (uint32_t)reply->tag, &orders[reply->tag], types[reply->tag]);
    }
    belay_kit_calm(kit);
    check_books(probe, orders);
    belay_store_stats stats = {0};
    belay_store_read_stats(belay_kit_system(kit), &stats);
    belay_kit_check(kit, !stats.quarantined && !stats.waiting && !stats.parked,
                    "something is left");
}

/* STORE_RUNS in the environment makes it longer. */
TEST(what_an_entity_has_told_the_world_survives_every_fault)
{
    const char *wanted = getenv("STORE_RUNS");
    uint32_t runs = wanted ? (uint32_t)strtoul(wanted, NULL, 10) : 8000 / SLOWDOWN;
    for (uint32_t plan = 1; plan <= 20; plan++) {
        belay_kit_options options = {
            .runs = runs / 20, .max_faults = 6, .fault_starts = true, .user = &plan};
        assert_true(belay_explore(scenario, &options, NULL));
    }
}

/* A client that takes a send for an acknowledgement is wrong, and exploration has to say so. */
static void trust_a_send(belay_kit *given, void *user)
{
    (void)user;
    rig r = {.kit = given, .system = belay_kit_system(given), .ctx = belay_kit_probe(given)};
    belay_store_open(r.system, NULL, NULL);
    rig_spawn_kind(&r, NULL);
    tell(&r, "a", "+1");
    belay_kit_advance(given, 10000);
    belay_kit_calm(given);
    belay_kit_check(given, strcmp(ask(&r, "a", "?"), "1") == 0, "the increment is lost");
}

static void keep_report(void *report, const char *text)
{
    *(char **)report = strdup(text);
}

TEST(exploration_finds_a_client_that_does_not_wait_for_a_reply)
{
    char *report = NULL;
    belay_kit_options options = {.fault_at = "/store", .on_report = keep_report, .user = &report};
    assert_false(belay_explore(trust_a_send, &options, NULL));
    assert_non_null(strstr(report, "fault: the process dies"));
    free(report);
}

static void nothing_is_parked(belay_kit *given, void *kind)
{
    rig r = {.kit = given, .system = belay_kit_system(given), .ctx = belay_kit_probe(given)};
    belay_store_open(r.system, NULL, NULL);
    rig_spawn_kind(&r, kind);
    tell(&r, "a", "+1");
    belay_kit_advance(given, 10000);
    belay_kit_check(given, !stats_of(&r).parked, "it is parked");
}

static void ignore_report(void *user, const char *text)
{
    (void)user, (void)text;
}

TEST(exploration_draws_kinds_from_an_entitys_rules)
{
    static const belay_rule rules[] = {{.kind = "db", .decision = BELAY_STOP}};
    belay_kind kind = puppet_kind;
    belay_kit_options options = {.runs = 100, .on_report = ignore_report, .user = &kind};
    assert_true(belay_explore(nothing_is_parked, &options, NULL));
    kind.strategy = &(belay_strategy){BELAY_RULES(rules)};
    assert_false(belay_explore(nothing_is_parked, &options, NULL));
}
