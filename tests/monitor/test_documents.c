/* What the metrics and the JSON documents say. */
#include "monitor/site.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

static double read_double(void *user)
{
    return *(_Atomic double *)user;
}

static void metrics_count_restarts_failures_decisions_and_mail(void **state)
{
    site *s = *state;
    rig *r = s->rig;
    assert_contains(site_get(s, "/metrics"), "\nbelay_restarts_total 0\n");
    assert_promtool_accepts(s->body);

    belay_ref leaf = rig_ladder(r, "leaf"), gone = rig_spawn(r, RIG_TOP, "gone", RIG_PLAIN);
    rig_fail_times(r, leaf, "db.lost", 2);
    rig_fail_times(r, leaf, "parse", 3);
    rig_tell(r, gone, BELAY_POISON);
    rig_tell(r, gone, RIG_NOTHING);
    rig_tell(r, leaf, RIG_HOLD);
    rig_tell(r, leaf, RIG_NOTHING);

    static const char *const lines[] = {
        "\nbelay_restarts_total 4\n",
        "\nbelay_failures_total{kind=\"db.lost\"} 2\n",
        "\nbelay_failures_total{kind=\"parse\"} 3\n",
        "\nbelay_actor_failures_total{actor=\"/a/b/c/leaf\"} 5\n",
        "\nbelay_actor_restarts_total{actor=\"/a/b/c/leaf\"} 2\n",
        "\nbelay_decisions_total{decision=\"resume\"} 3\n",
        "\nbelay_decisions_total{decision=\"escalate\"} 2\n",
        "\nbelay_budgets_spent_total 1\n",
        "\nbelay_dead_letters_total 1\n",
        "\nbelay_mailbox_messages 1\n",
        "\nbelay_actors{health=\"recovered\"} 3\n",
    };
    site_get(s, "/metrics");
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++)
        assert_contains(s->body, lines[i]);
}

static void many_actors_and_kinds_make_few_series(void **state)
{
    site *s = *state;
    for (int i = 0; i < 300; i++) {
        char name[16];
        snprintf(name, sizeof name, "n%d", i);
        rig_fail_times(s->rig, rig_spawn(s->rig, RIG_TOP, name, RIG_PLAIN), name, 1);
    }
    assert_contains(site_get(s, "/metrics"), "\nbelay_failures_total{kind=\"(all others)\"} 236\n");
    size_t series = 0;
    for (const char *at = s->body; (at = strstr(at, "\nbelay_")); at++)
        series++;
    assert_in_range(series, 24 + 3 * 65, 24 + 3 * 65 + 2 * 10); /* what is sampled varies */
}

static void own_metrics_are_copied_grouped_and_read_afresh(void **state)
{
    site *s = *state;
    static _Atomic double stored = 9007199254740991, behind = 0.5, unknown = NAN;
    char name[] = "behind_bytes";
    belay_metric metrics[] = {
        {name, "A \"quoted\" \\ help.", BELAY_GAUGE, "file", "a\"b", read_double, &behind},
        {"lines_total", .type = BELAY_COUNTER, .read = read_double, .user = &stored},
        {name, NULL, BELAY_GAUGE, "file", "c", read_double, &unknown},
    };
    site_serve(s, (belay_monitor_options){BELAY_METRICS(metrics), .title = "mine"});
    name[0] = 'x';
    assert_contains(site_get(s, "/metrics"), "# HELP behind_bytes A \"quoted\" \\\\ help.\n"
                                             "# TYPE behind_bytes gauge\n"
                                             "behind_bytes{file=\"a\\\"b\"} 0.5\n"
                                             "behind_bytes{file=\"c\"} NaN\n"
                                             "# HELP lines_total lines_total\n"
                                             "# TYPE lines_total counter\n"
                                             "lines_total 9007199254740991\n");
    assert_promtool_accepts(s->body);

    behind = 2.5;
    site_get_json(s, "/stats.json");
    assert_string_equal(site_at(s, "/title"), "mine");
    assert_string_equal(site_at(s, "/metrics/0/value"), "2.5");
    assert_string_equal(site_at(s, "/metrics/1/value"), "null");
}

static void the_tree_can_be_cut_and_entered(void **state)
{
    site *s = *state;
    belay_ref p = rig_spawn(s->rig, RIG_TOP, "p", RIG_PLAIN);
    rig_fail_times(s->rig, rig_spawn(s->rig, p, "c", RIG_PLAIN), "db", 2);
    rig_spawn_many(s->rig, p, 99);

    site_get_json(s, "/tree.json");
    assert_string_equal(site_at(s, "/actor_count"), "101");
    assert_string_equal(site_at(s, "/actors/1/folded"), "80");
    assert_string_equal(site_at(s, "/actors/2/path"), "/p/c");
    assert_string_equal(site_at(s, "/actors/2/parent"), site_at(s, "/actors/1/id"));
    assert_string_equal(site_at(s, "/actors/2/health"), "recovered");
    assert_string_equal(site_at(s, "/actors/2/restarts"), "2");
    assert_string_equal(site_at(s, "/actors/2/budget_left"), "null");

    char target[64];
    snprintf(target, sizeof target, "/tree.json?top=%s&children=90", site_at(s, "/actors/1/id"));
    site_get_json(s, target);
    assert_string_equal(site_at(s, "/actors/0/path"), "/p");
    assert_string_equal(site_at(s, "/actors/0/folded"), "10");
    assert_contains(site_get(s, "/tree.dot"), "digraph");
}

static void failures_come_with_their_steps_and_the_time_of_day(void **state)
{
    site *s = *state;
    rig_fail_times(s->rig, rig_ladder(s->rig, "leaf"), "db.lost", 2);
    site_get_json(s, "/failures.json?limit=1");
    assert_string_equal(site_at(s, "/groups/0/count"), "2");
    assert_string_equal(site_at(s, "/failures/0/group"), site_at(s, "/groups/0/id"));
    assert_string_equal(site_at(s, "/failures/0/steps/0/rule_kind"), "db");
    assert_string_equal(site_at(s, "/failures/0/steps/0/spent"), "true");
    assert_string_equal(site_at(s, "/failures/0/steps/1/rule"), "null");
    assert_string_equal(site_at(s, "/failures/0/steps/2/path"), "/a");
    assert_string_equal(site_at(s, "/failures/1"), "(missing)");
    long long seconds = strtoll(site_at(s, "/failures/0/time_ms"), NULL, 10) / 1000;
    assert_true(llabs(time(NULL) - seconds) < 60);
    assert_contains(site_get(s, "/failures.txt"), "-> /a: restart (rule 1, for any kind)");
}

static void names_and_texts_stay_text(void **state)
{
    site *s = *state;
    char cut[258]; /* a failure's text ends within the last character */
    snprintf(cut, sizeof cut, "%254sé", "");
    rig_fail(s->rig, rig_spawn(s->rig, RIG_TOP, RIG_NASTY, RIG_PLAIN), "k\"} 1\n\\", 1, cut);

    site_get_json(s, "/tree.json");
    assert_string_equal(site_at(s, "/actors/1/name"),
                        "<img src=x onerror=alert(1)>\"\\&amp;\n\x1b\xef\xbf\xbd");
    site_get_json(s, "/failures.json");
    assert_string_equal(site_at(s, "/failures/0/text") + 254, "\xef\xbf\xbd");
    assert_contains(site_get(s, "/metrics"), "{kind=\"k\\\"} 1\\\\x0a\\\\\"} 1\n");
    assert_promtool_accepts(s->body);
}

static void no_page_shows_what_is_in_a_message(void **state)
{
    site *s = *state;
    rig *r = s->rig;
    belay_ref a = rig_spawn(r, RIG_TOP, "a", RIG_PLAIN);
    assert_ok(belay_send(r->ctx, a, BELAY_KILL, "swordfish", 10));
    assert_ok(belay_send(r->ctx, a, RIG_NOTHING, "swordfish", 10));
    belay_ref b = rig_spawn(r, RIG_TOP, "b", RIG_PLAIN);
    rig_tell(r, b, RIG_HOLD);
    assert_ok(belay_send(r->ctx, b, RIG_NOTHING, "swordfish", 10));

    static const char *const targets[] = {"/metrics",      "/tree.json",  "/tree.txt",
                                          "/tree.dot",     "/stats.json", "/failures.txt",
                                          "/failures.json"};
    for (size_t i = 0; i < sizeof targets / sizeof *targets; i++)
        assert_null(strstr(site_get(s, targets[i]), "swordfish"));
    assert_contains(s->body, "\"kill\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SERVED(metrics_count_restarts_failures_decisions_and_mail),
        SERVED(many_actors_and_kinds_make_few_series),
        SERVED(own_metrics_are_copied_grouped_and_read_afresh),
        SERVED(the_tree_can_be_cut_and_entered),
        SERVED(failures_come_with_their_steps_and_the_time_of_day),
        SERVED(names_and_texts_stay_text),
        SERVED(no_page_shows_what_is_in_a_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
