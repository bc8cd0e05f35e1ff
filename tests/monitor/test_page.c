/* The page, in a real browser. */
#include "monitor/page.h"

static void a_restart_appears_without_a_reload(void **state)
{
    site *s = *state;
    belay_ref worker = rig_spawn(s->rig, RIG_TOP, "worker", RIG_PLAIN);
    page_visit(s);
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
    page_visit(s);
    assert_string_equal(browser_texts(".lit"), "");

    browser_click(".group h3 button");
    assert_string_equal(browser_texts(".node.lit b"), "a|b|c|leaf");
    assert_string_equal(browser_texts(".node.gone small"), "2 restarts · stopped");
    assert_string_equal(browser_texts(".marks .pill"),
                        "3 · restart|2 · escalate|1 · escalate|failed");
    assert_string_equal(browser_texts("path.lit"), "||");
    assert_string_equal(browser_texts(".steps li:not(.origin)"),
                        "escalate by /a/b/crule 1 for “db” · budget spent|"
                        "escalate by /a/bno rule matched|"
                        "restart by /arule 1 for any kind");

    browser_click(".kept .restart");
    assert_string_equal(browser_texts(".node.lit b"), "c|leaf");
    browser_click(".group h3 button");
    assert_string_equal(browser_texts(".lit"), "");
}

static void html_in_a_name_or_a_failure_is_shown_as_text(void **state)
{
    site *s = *state;
    site_serve(s, (belay_monitor_options){.title = "<u>title</u>"});
    belay_ref actor = rig_spawn(s->rig, RIG_TOP, RIG_NASTY, RIG_PLAIN);
    rig_fail(s->rig, actor, "<u>kind", 1, "</script><script>alert(2)</script>");
    page_visit(s);
    browser_click(".group h3 button");
    browser_click(".node.recovered");

    const char *name = "<img src=x onerror=alert(1)>\"\\&amp;";
    assert_contains(browser_texts(".node b"), name);
    assert_contains(browser_texts(".steps"), name);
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
    page_visit(s);
    browser_expect(".fold", "1,998 more");
    browser_click(".fold");
    browser_expect(".fold", "1,500 more");

    rig_tell(s->rig, p, BELAY_POISON);
    browser_expect("#tiles", "Actors0");
    assert_string_equal(browser_texts(".node b"), "/");
}

static void long_names_keep_the_part_where_they_differ(void **state)
{
    site *s = *state;
    for (int i = 1; i <= 3; i++) {
        char name[128];
        snprintf(
            name, sizeof name,
            "connection-to-the-payment-gateway-in-the-region-of-zone%d-that-is-reached-through-"
            "the-outbound-proxy",
            i);
        rig_spawn(s->rig, RIG_TOP, name, RIG_PLAIN);
    }
    page_visit(s);
    for (int i = 1; i <= 3; i++)
        assert_contains(browser_texts(".node b"), ((char[]){'n', 'e', (char)('0' + i), '\0'}));
    browser_await("[...document.querySelectorAll('.node b')]"
                  ".every(name => name.scrollWidth <= name.clientWidth)");
}

static void line_breaks_in_a_text_are_kept(void **state)
{
    site *s = *state;
    rig_fail(s->rig, rig_spawn(s->rig, RIG_TOP, "a", RIG_PLAIN), "db", 1, "syntax error\n  at 1");
    page_visit(s);
    assert_string_equal(browser_evaluate("document.querySelector('.text').innerText"),
                        "syntax error\n  at 1");
}

/* The classes of the elements whose text has less than the 4.5 : 1 that WCAG asks for. */
static const char faint_elements[] =
    "(() => {"
    "  const pen = document.createElement('canvas').getContext('2d');"
    "  const luminance = colour => {"
    "    pen.fillStyle = colour;"
    "    pen.fillRect(0, 0, 1, 1);"
    "    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(byte => byte / 255)"
    "      .map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);"
    "    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;"
    "  };"
    "  const styles = e => e ? [getComputedStyle(e), ...styles(e.parentElement)] : [];"
    "  return [...document.querySelectorAll('body *')].filter(element => {"
    "    if (![...element.childNodes].some(node => node.nodeValue?.trim())) return false;"
    "    const all = styles(element), ink = luminance(all[0].color);"
    "    const paper = luminance(all.map(style => style.backgroundColor)"
    "      .find(colour => colour !== 'rgba(0, 0, 0, 0)'));"
    "    return all.some(style => style.opacity < 1) || Math.max(ink / paper, paper / ink) < 4.5;"
    "  }).map(element => `${element.tagName}.${element.className}`).join(' ');"
    "})()";

static void it_follows_the_colour_scheme_and_all_text_has_enough_contrast(void **state)
{
    site *s = *state;
    rig_fail_times(s->rig, rig_ladder(s->rig, "leaf"), "db.lost", 2);
    rig_fail_times(s->rig, rig_spawn(s->rig, RIG_TOP, "loop", RIG_PLAIN), "io",
                   BELAY_LOOP_RESTARTS);
    page_visit(s);
    browser_click("[data-group*='db.lost']");
    const char *background = "getComputedStyle(document.body).backgroundColor";
    for (int stale = 0; stale <= 1; stale++) {
        browser_prefer("dark");
        assert_string_equal(browser_evaluate(background), "rgb(13, 17, 24)");
        assert_string_equal(browser_evaluate(faint_elements), "");
        browser_prefer("light");
        assert_string_equal(browser_evaluate(background), "rgb(243, 245, 248)");
        assert_string_equal(browser_evaluate(faint_elements), "");

        belay_monitor_stop(s->monitor);
        s->monitor = NULL;
        browser_expect("#status", "no answer");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SERVED(a_restart_appears_without_a_reload),
        SERVED(a_click_lights_an_escalation_through_three_levels),
        SERVED(html_in_a_name_or_a_failure_is_shown_as_text),
        SERVED(a_large_family_is_folded_until_it_is_clicked),
        SERVED(long_names_keep_the_part_where_they_differ),
        SERVED(line_breaks_in_a_text_are_kept),
        SERVED(it_follows_the_colour_scheme_and_all_text_has_enough_contrast),

    };
    return cmocka_run_group_tests(tests, page_setup, page_teardown);
}
