/* A small shop with a fault to find. It serves the monitor until it is interrupted.
 *
 *     example-monitor [ADDRESS]     such as 9464; it prints the page's address
 *
 * The card gateway's token has expired, so the gateway is in a restart loop. Each time its budget
 * is spent, the failure climbs through three supervisors, and all of checkout restarts. */
#include "check.h"

#include <belay.h>
#include <belay/inspect.h>
#include <belay/monitor.h>

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>

enum { SHOPPERS = 2000 };

static _Atomic uint64_t pages_served;

/* == Workers. Each is busy at the pace in its arguments. == */

static void keep_busy(belay_ctx *ctx, void *state, const void *args)
{
    (void)state;
    const uint64_t *period_ms = args;
    belay_timer_start(ctx, 0, *period_ms, *period_ms);
}

static void serve_page(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)ctx, (void)state, (void)msg;
    pages_served++;
}

static void charge_card(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state, (void)msg;
    belay_throw(ctx, "gateway.auth", "401 Unauthorized: the API token has expired");
}

static void import_price(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)msg;
    int *row = state;
    if (++*row % 9 == 0)
        belay_throw(ctx, "parse.price", "row %d: \"12,50\" is not a price", *row);
}

static void send_receipt(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)msg;
    int *sent = state;
    if (++*sent == 4)
        belay_throw(ctx, "smtp.closed", "the server closed the connection");
}

static void hire(belay_ctx *ctx, const char *name, belay_receive_fn *work, uint64_t period_ms)
{
    belay_props props = {.start = keep_busy, .receive = work, .state_size = sizeof(int)};
    belay_spawn(ctx, &props, name, &period_ms, sizeof period_ms, NULL);
}

/* == Supervisors == */

static const belay_rule payments_rules[] = {
    {.kind = "gateway",
     .decision = BELAY_RESTART,
     .max_restarts = 30,
     .within_ms = 60000,
     .when_spent = BELAY_ESCALATE},
};
static const belay_rule checkout_rules[] = {{.kind = "db", .decision = BELAY_RESTART}};
static const belay_rule shop_rules[] = {
    {.kind = "smtp", .decision = BELAY_RESTART, .backoff_min_ms = 2000, .backoff_max_ms = 8000},
    {.kind = "parse", .decision = BELAY_RESUME},
    {.decision = BELAY_RESTART, .backoff_min_ms = 1000, .backoff_max_ms = 3000},
};

static void payments_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)state, (void)args;
    hire(ctx, "gateway", charge_card, 120);
    hire(ctx, "ledger", serve_page, 50);
}

static void checkout_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)state, (void)args;
    belay_strategy strategy = {BELAY_RULES(payments_rules)};
    belay_props payments = {.start = payments_start, .strategy = &strategy};
    belay_spawn(ctx, &payments, "payments", NULL, 0, NULL);
    hire(ctx, "carts", serve_page, 20);
}

static void sessions_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)state, (void)args;
    for (uint64_t i = 0; i < SHOPPERS; i++)
        hire(ctx, NULL, serve_page, 4000 + i);
}

static void shop_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)state, (void)args;
    belay_strategy strategy = {BELAY_RULES(checkout_rules)};
    belay_props checkout = {.start = checkout_start, .strategy = &strategy};
    belay_spawn(ctx, &checkout, "checkout", NULL, 0, NULL);
    belay_spawn(ctx, &(belay_props){.start = sessions_start}, "sessions", NULL, 0, NULL);
    hire(ctx, "prices", import_price, 300);
    hire(ctx, "mailer", send_receipt, 700);
}

/* == The program == */

static double read_pages_served(void *user)
{
    (void)user;
    return (double)pages_served;
}

static const belay_metric metrics[] = {
    {"pages_served_total", "Pages sent to shoppers.", BELAY_COUNTER, .read = read_pages_served},
};

static void print_report(belay_system *system)
{
    const belay_tree *tree;
    check(belay_inspect_tree(system, &(belay_tree_options){.max_children = 4}, &tree));
    belay_tree_print(tree, stdout);
    belay_inspect_free(tree);

    const belay_history *history;
    check(belay_inspect_history(system, 5, &history));
    belay_history_print(history, stdout);
    belay_inspect_free(history);
}

int main(int argc, char **argv)
{
    belay_system *system;
    belay_ctx *ctx;
    check(belay_system_create(NULL, &system));
    check(belay_ctx_open(system, &ctx));
    check(belay_signal_watch(ctx, SIGINT, true));
    check(belay_signal_watch(ctx, SIGTERM, true));

    belay_monitor *monitor;
    belay_monitor_options options = {
        .address = argc > 1 ? argv[1] : "9464", .title = "shop", BELAY_METRICS(metrics)};
    check(belay_monitor_start(system, &options, &monitor));
    puts(belay_monitor_url(monitor));
    fflush(stdout);

    belay_strategy strategy = {BELAY_RULES(shop_rules)};
    belay_props shop = {.start = shop_start, .strategy = &strategy};
    check(belay_spawn(ctx, &shop, "shop", NULL, 0, NULL));

    const belay_msg *interrupt;
    check(belay_receive(ctx, BELAY_FOREVER, &interrupt));
    print_report(system);
    belay_monitor_stop(monitor);
    belay_system_destroy(system);
    return 0;
}
