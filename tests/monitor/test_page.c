/* The page, in a real browser. */
#include "monitor/browser.h"
#include "monitor/site.h"

static void visit(const site *s)
{
    browser_open(belay_monitor_url(s->monitor));
    browser_expect("#status", "healthy");
}

static void a_restart_appears_without_a_reload(void **state)
{
    site *s = *state;
    belay_ref worker = rig_spawn(s->rig, RIG_TOP, "worker", RIG_PLAIN);
    visit(s);
    assert_string_equal(browser_texts(".node.ok b"), "/|worker");
    assert_string_equal(browser_texts("#failures"), "Nothing has failed.");

    rig_fail(s->rig, worker, "db.lost", 42, "the server went away");
    browser_expect(".node.recovered", "worker1 restart");
    browser_expect(".group", "db.lost× 1the server went away/worker · puppet.c:42");
    browser_expect("#rates:has(path.restarts:not([d='']))", "now");

    rig_fail_times(s->rig, worker, "db.lost", BELAY_LOOP_RESTARTS);
    browser_expect(".node.looping", "worker11 restarts");
    browser_expect("#status", "1 looping");
    browser_click(".node.looping");
    browser_expect("#actor", "Actor/workerStaterunning · loopingPlacementshared");
}

static void a_click_lights_an_escalation_through_three_levels(void **state)
{
    site *s = *state;
    rig_spawn(s->rig, RIG_TOP, "bystander", RIG_PLAIN);
    belay_ref leaf = rig_ladder(s->rig, "leaf");
    rig_fail_times(s->rig, leaf, "db.lost", 2);
    rig_tell(s->rig, leaf, BELAY_POISON);
    visit(s);
    assert_string_equal(browser_texts(".lit"), "");

    browser_click(".group > button");
    assert_string_equal(browser_texts(".node.lit b"), "a|b|c|leaf");
    assert_string_equal(browser_texts(".node.gone small"), "stopped");
    assert_string_equal(browser_texts(".marks .pill"),
                        "3 · restart|2 · escalate|1 · escalate|failed");
    assert_string_equal(browser_texts("path.lit"), "||");
    assert_string_equal(browser_texts(".story li:not(.origin)"),
                        "escalate by /a/b/crule 1 for “db” · budget spent|"
                        "escalate by /a/bno rule matched|"
                        "restart by /arule 1 for any kind");

    browser_click(".kept .restart");
    assert_string_equal(browser_texts(".node.lit b"), "c|leaf");
    browser_click(".group > button");
    assert_string_equal(browser_texts(".lit"), "");
}

static void html_in_a_name_or_a_failure_is_shown_as_text(void **state)
{
    site *s = *state;
    site_serve(s, (belay_monitor_options){.title = "<u>title</u>"});
    belay_ref actor = rig_spawn(s->rig, RIG_TOP, RIG_NASTY, RIG_PLAIN);
    rig_fail(s->rig, actor, "<u>kind", 1, "</script><script>alert(2)</script>");
    visit(s);
    browser_click(".group > button");
    browser_click(".node.recovered");

    const char *name = "<img src=x onerror=alert(1)>\"\\&amp;";
    assert_contains(browser_texts(".node b"), name);
    assert_contains(browser_texts(".story"), name);
    assert_contains(browser_texts("#actor"), name);
    assert_contains(browser_texts(".group"), "<u>kind× 1</script><script>alert(2)</script>");
    assert_string_equal(browser_texts("h1"), "<u>title</u>");
    assert_string_equal(browser_evaluate("document.querySelectorAll('img, u, main script').length"),
                        "0");
}

static void a_large_family_is_folded_until_it_is_clicked(void **state)
{
    site *s = *state;
    belay_ref p = rig_spawn(s->rig, RIG_TOP, "p", RIG_PLAIN);
    rig_spawn_many(s->rig, p, 2000);
    visit(s);
    browser_expect(".fold", "1,998 more");
    browser_click(".fold");
    browser_expect(".fold", "1,500 more");

    rig_tell(s->rig, p, BELAY_POISON);
    browser_expect("#tiles", "Actors0");
    assert_string_equal(browser_texts(".node b"), "/");
}

static void it_follows_the_colour_scheme_and_says_when_it_is_cut_off(void **state)
{
    site *s = *state;
    visit(s);
    const char *background = "getComputedStyle(document.body).backgroundColor";
    browser_prefer("dark");
    assert_string_equal(browser_evaluate(background), "rgb(13, 17, 24)");
    browser_prefer("light");
    assert_string_equal(browser_evaluate(background), "rgb(243, 245, 248)");

    belay_monitor_stop(s->monitor);
    s->monitor = NULL;
    browser_expect("#status", "no connection");
}

static int start(void **state)
{
    (void)state;
    browser_start();
    return 0;
}

static int stop(void **state)
{
    (void)state;
    browser_stop();
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SERVED(a_restart_appears_without_a_reload),
        SERVED(a_click_lights_an_escalation_through_three_levels),
        SERVED(html_in_a_name_or_a_failure_is_shown_as_text),
        SERVED(a_large_family_is_folded_until_it_is_clicked),
        SERVED(it_follows_the_colour_scheme_and_says_when_it_is_cut_off),
    };
    return cmocka_run_group_tests(tests, start, stop);
}
