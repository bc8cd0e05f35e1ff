/* The page says nothing false, whatever happens to the program. In a real browser. */
#include "monitor/page.h"

#include <stdatomic.h>

static void after_a_restart_of_the_program_it_shows_the_new_runs_failure(void **state)
{
    site *s = *state;
    rig_fail(s->rig, rig_spawn(s->rig, RIG_TOP, "a", RIG_PLAIN), "db", 1, "old text");
    rig_fail(s->rig, rig_look(s->rig, "/a")->ref, "db", 1, "old text");
    page_visit(s);
    browser_click(".group h3 button");
    browser_click(".kept button");

    char port[8];
    snprintf(port, sizeof port, "%u", belay_monitor_port(s->monitor));
    belay_monitor_stop(s->monitor);
    s->monitor = NULL;
    void *run = s->rig;
    rig_close(&run);
    assert_int_equal(rig_threaded(&run), 0);
    s->rig = run;
    belay_ref actor = rig_spawn(s->rig, RIG_TOP, "a", RIG_PLAIN);
    rig_fail(s->rig, actor, "net", 2, "another kind");
    rig_fail(s->rig, actor, "db", 1, "new text");
    site_serve(s, (belay_monitor_options){.address = port});

    browser_expect(".open .failure", "new text");
    browser_expect(".group:not(.open)", "another kind");
    assert_null(strstr(browser_texts("main"), "old text"));
}

static void expect_lasting_notice(void)
{
    browser_expect("#notice", "The program does not answer. What you see is ");
    browser_click(".node");
    assert_string_equal(browser_texts("#status"), "no answer");
    assert_contains(browser_texts("#notice"), " s old, from ");
    assert_contains(browser_evaluate("document.title"), "No answer for ");
    assert_null(strstr(browser_texts(".group"), "just now"));
    browser_evaluate("window.firstTitle = document.title");
    browser_await("document.title !== firstTitle && document.title.startsWith('No answer for ')");
}

static atomic_bool frozen;

static double freeze_on_request(void *thaw)
{
    if (atomic_exchange(&frozen, false))
        sem_wait(thaw);
    return 0;
}

static void a_frozen_or_stopped_program_gives_a_lasting_notice_with_the_age(void **state)
{
    site *s = *state;
    belay_metric metrics[] = {{"x", "X.", .read = freeze_on_request, .user = &s->rig->release}};
    site_serve(s, (belay_monitor_options){BELAY_METRICS(metrics)});
    page_visit(s);
    rig_fail_times(s->rig, rig_spawn(s->rig, RIG_TOP, "a", RIG_PLAIN), "db", 1);
    browser_expect(".group", "db");

    frozen = true;
    expect_lasting_notice();
    sem_post(&s->rig->release);
    browser_expect("#status", "1 recovered");
    assert_string_equal(browser_texts("#notice"), "");

    belay_monitor_stop(s->monitor);
    s->monitor = NULL;
    expect_lasting_notice();
}

static struct {
    sem_t entered, timed_out;
    atomic_bool locked;
} database;

/* Like the writer of belay-logs, it waits for a locked database and then fails, to try again. */
static void write_to_database(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state, (void)msg;
    sem_post(&database.entered);
    sem_wait(&database.timed_out);
    if (database.locked)
        belay_fail(ctx, "db.outage", "database is locked");
}

static void an_actor_that_retries_is_failing_until_it_succeeds(void **state)
{
    static const belay_rule retry[] = {{.decision = BELAY_RESTART,
                                        .retries = UINT32_MAX,
                                        .backoff_min_ms = 10,
                                        .backoff_max_ms = 10}};
    site *s = *state;
    sem_init(&database.entered, 0, 0);
    sem_init(&database.timed_out, 0, 0);
    database.locked = true;
    page_visit(s);
    belay_props props = {.receive = write_to_database,
                         .placement = BELAY_OWN_THREAD,
                         .wrapper = &(belay_strategy){BELAY_RULES(retry)}};
    belay_ref writer;
    assert_ok(belay_spawn(s->rig->ctx, &props, "writer", NULL, 0, &writer));
    assert_ok(belay_send(s->rig->ctx, writer, 1, NULL, 0));
    sem_wait(&database.entered);
    for (int attempt = 1; attempt <= 2; attempt++) {
        sem_post(&database.timed_out);
        sem_wait(&database.entered);
        page_await_refresh();
        assert_string_equal(browser_texts("#status"), "1 failing");
        assert_contains(browser_evaluate("document.title"), "1 failing");
    }
    database.locked = false;
    sem_post(&database.timed_out);
    browser_expect("#status", "1 recovered");
}

static void a_group_shows_its_latest_text_also_after_a_spent_budget(void **state)
{
    site *s = *state;
    belay_ref leaf = rig_ladder(s->rig, "leaf");
    rig_fail(s->rig, leaf, "db", 1, "the first");
    rig_fail(s->rig, leaf, "db", 1, "spends the budget");
    rig_fail(s->rig, leaf, "db", 1, "the latest");
    page_visit(s);
    assert_string_equal(browser_texts(".group > .text"), "the latest");
    browser_click(".group h3 button");
    assert_string_equal(browser_texts(".group > .text"), "the latest");
}

static void a_child_that_is_made_anew_stays_looping_with_its_full_count(void **state)
{
    site *s = *state;
    belay_ref shop = page_spawn_shop(s->rig), item;
    page_visit(s);
    for (int made = 0; made < 4; made++) {
        assert_ok(belay_lookup(s->rig->ctx, "/shop/item-33", &item));
        for (int i = 0; i < 3; i++)
            rig_tell(s->rig, item, RIG_NOTHING);
        rig_fail_times(s->rig, shop, "db", 1);
    }
    browser_expect(".node.looping", "item-3312 restarts");
    browser_expect("#status", "1 looping");

    assert_ok(belay_lookup(s->rig->ctx, "/shop/item-33", &item));
    rig_tell(s->rig, item, RIG_NOTHING);
    browser_expect(".node.looping", "item-3313 restarts");
}

static void a_looping_child_stays_looping_while_its_parent_backs_off(void **state)
{
    site *s = *state;
    belay_ref shop = page_spawn_shop(s->rig), item;
    assert_ok(belay_lookup(s->rig->ctx, "/shop/item-33", &item));
    for (int i = 0; i < BELAY_LOOP_RESTARTS; i++)
        rig_tell(s->rig, item, RIG_NOTHING);
    rig_fail_times(s->rig, shop, "outage", 1);
    page_visit(s);
    assert_string_equal(browser_texts(".node.looping"), "item-3310 restarts · awaits its parent");
    assert_string_equal(browser_texts("#status button"), "1 looping|1 failing");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SERVED(after_a_restart_of_the_program_it_shows_the_new_runs_failure),
        SERVED(a_frozen_or_stopped_program_gives_a_lasting_notice_with_the_age),
        SERVED(an_actor_that_retries_is_failing_until_it_succeeds),
        SERVED(a_group_shows_its_latest_text_also_after_a_spent_budget),
        SERVED(a_child_that_is_made_anew_stays_looping_with_its_full_count),
        SERVED(a_looping_child_stays_looping_while_its_parent_backs_off),
    };
    return cmocka_run_group_tests(tests, page_setup, page_teardown);
}
