/* The page as someone on call uses it: by mouse, keyboard, address and phone. In a real browser. */
#include "monitor/page.h"

#define SELECTION "getSelection().toString().trim()"

static void an_error_text_can_be_selected_and_stays_selected(void **state)
{
    site *s = *state;
    belay_ref actor = rig_spawn(s->rig, RIG_TOP, "a", RIG_PLAIN);
    rig_fail(s->rig, actor, "db", 1, "connection refused");
    page_visit(s);
    browser_double_click(".text");
    assert_string_equal(browser_evaluate(SELECTION), "connection");
    browser_click("h1");
    browser_drag(".text");
    assert_string_equal(browser_evaluate(SELECTION), "connection refused");

    /* The text changes, and another group takes its place in the list. */
    rig_fail(s->rig, actor, "db", 1, "timed out");
    rig_fail(s->rig, actor, "net", 2, "newer");
    browser_expect(".group:first-child", "newer");
    assert_string_equal(browser_evaluate(SELECTION), "connection refused");
    browser_click("h1");
    browser_expect(".text", "timed out");
}

static void expect_item_in_place(void)
{
    assert_contains(browser_texts("#actor"), "Actor/shop/item-15State");
    assert_string_equal(browser_evaluate("document.activeElement.dataset.actor"), "/shop/item-15");
    assert_string_equal(
        browser_evaluate("document.activeElement.getBoundingClientRect().y - itemY"), "0");
}

static void details_scroll_and_focus_stay_while_the_parent_restarts(void **state)
{
    site *s = *state;
    belay_ref shop = page_spawn_shop(s->rig);
    page_visit(s);
    browser_click(".fold");
    browser_expect(".node b", "item-40");
    browser_click("[data-actor='/shop/item-15']");
    browser_evaluate("window.itemY = document.activeElement.getBoundingClientRect().y");
    browser_await("document.querySelector('#tree').scrollTop > 0");

    /* The children are made anew, and a row appears above them. */
    rig_fail_times(s->rig, shop, "db", 1);
    rig_spawn(s->rig, shop, "another", RIG_PLAIN);
    browser_expect(".node b", "another");
    expect_item_in_place();

    rig_fail_times(s->rig, shop, "outage", 1);
    browser_expect("#actor", "awaits its parent");
    expect_item_in_place();
}

/* 136 actors, of which 128 have routine failures, and one near the end of the alphabet loops. */
static void make_crowd_with_a_loop(rig *r)
{
    static const belay_rule rules[] = {{.kind = "input", .decision = BELAY_RESUME},
                                       {.decision = BELAY_RESTART}};
    belay_props supervisor = {.strategy = &(belay_strategy){BELAY_RULES(rules)}};
    belay_ref parent = RIG_TOP;
    for (int i = 0; i < 7; i++) {
        char name[16];
        snprintf(name, sizeof name, "team-%d", i);
        parent = rig_spawn(r, RIG_TOP, name, supervisor);
    }
    belay_ref culprit = rig_spawn(r, parent, "zebra", RIG_PLAIN);
    for (int i = 0; i < BELAY_LOOP_RESTARTS; i++)
        rig_fail(r, culprit, "bug", 1, "the cause");
    for (int i = 0; i < 128; i++) {
        char name[24];
        snprintf(name, sizeof name, "/team-%d", i % 7);
        assert_ok(belay_lookup(r->ctx, name, &parent));
        snprintf(name, sizeof name, "parser-%d", i);
        rig_fail_times(r, rig_spawn(r, parent, name, RIG_PLAIN), "input", i ? 1 : 100);
    }
}

static void the_loop_and_its_cause_come_first_and_the_badge_leads_there(void **state)
{
    site *s = *state;
    make_crowd_with_a_loop(s->rig);
    page_visit(s);
    assert_contains(browser_texts("#tiles"), "Actors136");
    assert_contains(browser_texts(".group:first-child"), "the cause");
    page_await_on_screen(".group .text");
    page_await_on_screen(".node.looping");

    browser_evaluate("for (const id of ['tree', 'failures']) byId(id).scrollTop = 1e6");
    browser_click("#status .looping");
    assert_contains(browser_texts("#actor"), "/team-6/zebra");
    assert_contains(browser_texts(".open"), "the cause");
    page_await_on_screen(".open .text");
    page_await_on_screen(".node.looping");
}

static void a_phone_shows_trouble_at_once_and_few_keys_reach_the_failures(void **state)
{
    site *s = *state;
    make_crowd_with_a_loop(s->rig);
    page_visit(s);
    browser_resize(375, 667);
    page_await_on_screen("#status .looping");
    page_await_on_screen(".group .text");
    browser_await("document.documentElement.scrollWidth <= innerWidth");

    /* Past the two badges and the link that skips to the tree. */
    for (int i = 0; i < 4; i++)
        browser_press("Tab");
    browser_press("Enter");
    assert_contains(browser_texts(".open"), "the cause");

    static const char *const keys[] = {"/",          "Tab",       "ArrowRight",
                                       "ArrowRight", "ArrowDown", "Enter"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        browser_press(keys[i]);
    assert_contains(browser_texts("#actor"), "/team-6/parser-6");
    assert_string_equal(browser_texts(".node[tabindex='0'] b"), "parser-6");
}

static void expect_first_failure_of_leaf(void)
{
    browser_expect("#actor", "Actor/a/b/c/leaf");
    browser_expect(".kept [aria-pressed='true']", "first");
    assert_string_equal(browser_texts(".node.lit b"), "c|leaf");
}

static void a_reload_the_back_button_and_the_address_give_the_same_view(void **state)
{
    site *s = *state;
    rig_fail_times(s->rig, rig_ladder(s->rig, "leaf"), "db", 2);
    page_visit(s);
    browser_click(".group h3 button");
    browser_click(".kept button");
    browser_click("[data-actor='/a/b/c/leaf']");
    char address[512];
    snprintf(address, sizeof address, "%s", browser_evaluate("location.href"));

    browser_reload();
    expect_first_failure_of_leaf();

    browser_click("[data-actor='/a']");
    browser_click(".group h3 button");
    browser_evaluate("history.go(-2)");
    expect_first_failure_of_leaf();

    browser_open("about:blank");
    browser_open(address);
    expect_first_failure_of_leaf();
}

static void a_search_finds_any_of_two_thousand_children(void **state)
{
    site *s = *state;
    belay_ref parent = rig_spawn(s->rig, RIG_TOP, "p", RIG_PLAIN);
    rig_spawn_many(s->rig, parent, 1999);
    rig_spawn(s->rig, parent, "last", RIG_PLAIN);
    page_visit(s);
    for (const char *key = "/$1987"; *key; key++)
        browser_press((char[]){*key, '\0'});
    browser_await("latest.find === '$1987'");
    assert_string_equal(browser_texts("#scope span"), "1 found");
    assert_string_equal(browser_texts(".node b"), "/|p|$1987");

    /* Once picked, it stays in view although the snapshot of the whole tree folds it away. */
    browser_click("[data-actor='/p/$1987']");
    browser_click("#scope button");
    browser_expect(".node b", "last");
    assert_contains(browser_texts(".node b"), "$1987");
    assert_contains(browser_texts("#actor"), "Actor/p/$1987Staterunning");
}

static void the_first_and_the_latest_failure_are_labelled_with_date_and_zone(void **state)
{
    site *s = *state;
    belay_ref actor = rig_spawn(s->rig, RIG_TOP, "a", RIG_PLAIN);
    rig_fail(s->rig, actor, "db", 1, "the cause");
    for (int i = 0; i < 20; i++)
        rig_fail(s->rig, actor, "db", 1, "an effect");
    page_visit(s);
    browser_click(".group h3 button");
    assert_string_equal(browser_texts(".failure .text"), "the cause|an effect");
    browser_await(
        "['First', 'Latest'].every((label, i) => new RegExp("
        "`^${label} failure \\\\d+ \\\\w+ \\\\d{4}.* \\\\d\\\\d:\\\\d\\\\d:\\\\d\\\\d UTC$`)"
        ".test(document.querySelectorAll('.failure h4')[i].textContent))");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SERVED(an_error_text_can_be_selected_and_stays_selected),
        SERVED(details_scroll_and_focus_stay_while_the_parent_restarts),
        SERVED(the_loop_and_its_cause_come_first_and_the_badge_leads_there),
        SERVED(a_phone_shows_trouble_at_once_and_few_keys_reach_the_failures),
        SERVED(a_reload_the_back_button_and_the_address_give_the_same_view),
        SERVED(a_search_finds_any_of_two_thousand_children),
        SERVED(the_first_and_the_latest_failure_are_labelled_with_date_and_zone),
    };
    return cmocka_run_group_tests(tests, page_setup, page_teardown);
}
