/* The page shows time taken, waiting mail, breakers, connections and the store. In a real browser.
 */
#include "monitor/page.h"
#include "monitor/service.h"

static void a_slow_actor_leads_both_lists_and_a_click_finds_it(void **state)
{
    site *s = *state;
    rig_spawn(s->rig, RIG_TOP, "idle", RIG_PLAIN);
    belay_ref slow = rig_spawn(s->rig, RIG_TOP, "slow", RIG_PLAIN);
    page_visit(s);
    site_block(s, slow, 1);
    browser_expect(".busy li:first-child", "/slow");
    browser_await("/^\\/slow\\d+ s$/.test(document.querySelector('.waits li')?.textContent)");
    sem_post(&s->rig->release);
    browser_click(".waits button");
    browser_await("!document.querySelector('.node[data-actor=\"/idle\"]')");
    assert_string_equal(browser_texts(".node b"), "/|slow");
}

static void a_name_in_the_lists_stays_text(void **state)
{
    site *s = *state;
    belay_ref actor = rig_spawn(s->rig, RIG_TOP, RIG_NASTY, RIG_PLAIN);
    rig_tell(s->rig, actor, RIG_HOLD);
    rig_tell(s->rig, actor, RIG_NOTHING);
    page_visit(s);
    browser_expect(".waits li", "/<img src=x onerror=alert(1)>");
    assert_string_equal(browser_evaluate("document.images.length"), "0");
}

static void an_open_breaker_stands_out(void **state)
{
    site *s = *state;
    belay_props props = {.pool_size = 1, .pool_breaker = 1, .pool_breaker_ms = 600000};
    belay_ref pool = rig_spawn(s->rig, RIG_TOP, "pool", props);
    page_visit(s);
    browser_expect("#tiles > :not(.failing)", "Open breakers0 of 1");
    rig_fail_times(s->rig, pool, "db", 1);
    browser_expect("#tiles .failing", "Open breakers1 of 1");
    browser_expect("[data-actor='/pool']", "breaker open");
    browser_click("[data-actor='/pool']");
    browser_expect("#actor", "Breakeropen");
}

static void connections_and_the_store_appear_once_they_are_used(void **state)
{
    site *s = *state;
    rig_spawn(s->rig, RIG_TOP, "a", RIG_PLAIN);
    page_visit(s);
    assert_null(strstr(browser_texts("#tiles"), "Connections"));
    service_listen(s);
    service_connect(s, 1);
    service_store(s);
    browser_expect("#tiles > div", "Connections2|Accepted1");
    browser_expect("#tiles .failing", "Parked1|Quarantined1");
    browser_expect("#tiles > div", "Store backlog0 B");
    browser_await("/Commit time[\\d.]+ m?s/.test(document.querySelector('#tiles').textContent)");
}

static void the_commit_time_is_that_of_the_latest_commits(void **state)
{
    site *s = *state;
    rig_spawn(s->rig, RIG_TOP, "a", RIG_PLAIN);
    page_visit(s);
    assert_string_equal(
        browser_evaluate("[[0, 0], [10, 10], [16, 12], [16, 12], [2, 1]]"
                         ".map(([sum, count]) => recentMean('x', sum, count)).join()"),
        ",1,3,3,2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SERVED(a_slow_actor_leads_both_lists_and_a_click_finds_it),
        SERVED(a_name_in_the_lists_stays_text),
        SERVED(an_open_breaker_stands_out),
        WITH_SERVICE(connections_and_the_store_appear_once_they_are_used),
        SERVED(the_commit_time_is_that_of_the_latest_commits),
    };
    return cmocka_run_group_tests(tests, page_setup, page_teardown);
}
