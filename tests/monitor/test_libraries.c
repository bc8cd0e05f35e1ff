/* What libbelay-net and libbelay-store publish. */
#include "monitor/service.h"

#include <belay/net.h>

#include <math.h>

static void a_library_that_is_not_used_publishes_nothing(void **state)
{
    site *s = *state;
    assert_null(strstr(site_get(s, "/metrics"), "belay_net"));
    assert_null(strstr(s->body, "belay_store"));
    site_get_json(s, "/stats.json");
    assert_string_equal(site_at(s, "/library_metrics/0"), "(missing)");
}

static void connections_are_counted_as_they_come_and_go(void **state)
{
    site *s = *state;
    service_listen(s);
    assert_true(site_metric(s, "belay_net_connections") == 0);
    service_connect(s, 1);
    site_await_metric(s, "belay_net_connections", 2, 2); /* both of its ends */
    assert_true(site_metric(s, "belay_net_accept_pauses_total") == 0);
    service_connect(s, 2);
    site_await_metric(s, "belay_net_accept_pauses_total", 1, INFINITY);

    assert_ok(belay_net_close(s->rig->ctx, 1));
    assert_ok(belay_net_close(s->rig->ctx, 2));
    const belay_msg *msg; /* The context's ends close while it waits. */
    while (site_metric(s, "belay_net_connections") > 0)
        assert_int_equal(belay_receive(s->rig->ctx, 20, &msg), BELAY_ETIMEOUT);
    assert_true(site_metric(s, "belay_net_accepted_total") == 2);
    assert_true(site_metric(s, "belay_net_dialed_total") == 2);
}

static void the_store_shows_commits_parked_entities_and_quarantine(void **state)
{
    site *s = *state;
    service_listen(s);
    service_store(s);
    site_await_metric(s, "belay_store_parked_entities", 1, 1);
    site_await_metric(s, "belay_store_quarantined_messages", 1, 1);
    site_await_metric(s, "belay_store_backlog_bytes", 0, 0);
    site_await_metric(s, "belay_store_commit_seconds_total", 1e-9, 600);
    assert_true(site_metric(s, "belay_store_commits_total") >= 1);
    assert_true(site_metric(s, "belay_store_available") == 1);
    assert_contains(s->body, "# TYPE belay_store_commits_total counter\n");
    assert_promtool_accepts(s->body);
    site_get_json(s, "/stats.json");
    assert_string_equal(site_at(s, "/library_metrics/0/name"), "belay_net_connections");

    assert_ok(belay_stop(s->rig->ctx, belay_system_root(s->rig->system)));
    site_await_metric(s, "belay_store_available", 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_SERVICE(a_library_that_is_not_used_publishes_nothing),
        WITH_SERVICE(connections_are_counted_as_they_come_and_go),
        WITH_SERVICE(the_store_shows_commits_parked_entities_and_quarantine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
