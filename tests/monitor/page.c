/* See page.h. */
#include "monitor/page.h"

enum { SHOP_ITEMS = 40 };

int page_setup(void **state)
{
    (void)state;
    browser_start();
    return 0;
}

int page_teardown(void **state)
{
    (void)state;
    browser_stop();
    return 0;
}

void page_visit(const site *s)
{
    browser_open("about:blank");
    browser_resize(1400, 800);
    browser_open(belay_monitor_url(s->monitor));
    browser_expect(".node", "/");
}

/* The load that is under way may have begun too early, so this waits for the one after it. */
void page_await_refresh(void)
{
    browser_evaluate("window.awaitedLoad = latestLoad + 1");
    browser_await(
        "latestLoad > awaitedLoad || (latestLoad === awaitedLoad && !connection.askedAt)");
}

void page_await_on_screen(const char *selector)
{
    char expression[512];
    snprintf(expression, sizeof expression,
             "[...document.querySelectorAll(`%s`)].slice(0, 1).some(element => {"
             "  const { x, y, width, height } = element.getBoundingClientRect();"
             "  return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));"
             "})",
             selector);
    browser_await(expression);
}

static void fail_always(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state, (void)msg;
    belay_fail(ctx, "stock", "none left");
}

static void start_shop(belay_ctx *ctx, void *state, const void *args)
{
    (void)state, (void)args;
    for (int i = 1; i <= SHOP_ITEMS; i++) {
        char name[16];
        snprintf(name, sizeof name, "item-%d", i);
        belay_spawn(ctx, &(belay_props){.receive = fail_always}, name, NULL, 0, NULL);
    }
}

belay_ref page_spawn_shop(rig *r)
{
    static const belay_rule rules[] = {
        {.kind = "outage",
         .decision = BELAY_RESTART,
         .backoff_min_ms = 600000,
         .backoff_max_ms = 600000},
        {.decision = BELAY_RESTART},
    };
    belay_props props = {.start = start_shop, .wrapper = &(belay_strategy){BELAY_RULES(rules)}};
    return rig_spawn(r, RIG_TOP, "shop", props);
}
