/* Starting and stopping the monitor, and which requests it answers. */
#include "monitor/site.h"

#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static belay_err try_start(site *s, belay_monitor_options options)
{
    belay_monitor *monitor = NULL;
    belay_err err = belay_monitor_start(s->rig->system, &options, &monitor);
    assert_true(err ? !monitor : !!monitor);
    belay_monitor_stop(monitor);
    return err;
}

static void it_listens_on_loopback_unless_told_otherwise(void **state)
{
    site *s = *state;
    static const char *const addresses[] = {NULL, "0", ":0", "127.0.0.1:0", "localhost:0"};
    for (size_t i = 0; i < sizeof addresses / sizeof *addresses; i++) {
        site_serve(s, (belay_monitor_options){.address = addresses[i]});
        char url[64];
        snprintf(url, sizeof url, "http://127.0.0.1:%u/", belay_monitor_port(s->monitor));
        assert_string_equal(belay_monitor_url(s->monitor), url);
        assert_string_equal(site_get(s, "/healthz"), "ok\n");
    }
}

static void a_bad_address_is_named(void **state)
{
    static const char *const addresses[] = {"",    "localhost", "127.0.0.1:", "65536",  ":-1",
                                            ":8x", "::1:80",    "[::1",       "[::1]80"};
    for (size_t i = 0; i < sizeof addresses / sizeof *addresses; i++) {
        assert_int_equal(try_start(*state, (belay_monitor_options){.address = addresses[i]}),
                         BELAY_EINVAL);
        assert_contains(belay_last_error(), addresses[i]);
    }
}

static void a_port_is_taken_until_its_monitor_stops(void **state)
{
    site *s = *state;
    char port[8];
    snprintf(port, sizeof port, "%u", belay_monitor_port(s->monitor));
    assert_int_equal(try_start(s, (belay_monitor_options){.address = port}), BELAY_ESYSTEM);
    assert_contains(belay_last_error(), port);
    assert_contains(belay_last_error(), "in use");

    site_get(s, "/");
    site_serve(s, (belay_monitor_options){.address = port});
    assert_contains(site_get(s, "/"), "Supervision tree");
}

static int status_for_host(site *s, const char *host)
{
    return site_request(s, "GET /tree.json HTTP/1.0\r\nHost: %s\r\n\r\n", host);
}

static void only_its_own_names_are_answered(void **state)
{
    site *s = *state;
    site_serve(s, (belay_monitor_options){.hosts = "app, app.internal"});
    static const char *const ours[] = {"127.0.0.1:80", "LOCALHOST", "[::1]:9464", "app:1",
                                       "app.internal"};
    static const char *const theirs[] = {"site.example",
                                         "localhost.example",
                                         "127.0.0.1.example",
                                         "localhost:x.y",
                                         "app.inter",
                                         "app, app.internal",
                                         ":80"};
    for (size_t i = 0; i < sizeof ours / sizeof *ours; i++)
        assert_int_equal(status_for_host(s, ours[i]), 200);
    for (size_t i = 0; i < sizeof theirs / sizeof *theirs; i++) {
        assert_int_equal(status_for_host(s, theirs[i]), 403);
        assert_null(strstr(s->body, "actors"));
    }
}

static void it_is_read_only_and_knows_only_its_pages(void **state)
{
    site *s = *state;
    assert_int_equal(site_request(s, "POST /metrics HTTP/1.0\r\nContent-Length: 0\r\n\r\n"), 405);
    assert_int_equal(site_request(s, "HEAD /metrics HTTP/1.0\r\n\r\n"), 200);
    assert_string_equal(s->body, "");
    assert_int_equal(site_status(s, "/page.js"), 404);
    assert_int_equal(site_status(s, "/tree.json?top=12345"), 404);
    assert_int_equal(site_status(s, "/tree.json?children=-1"), 400);
    assert_contains(s->body, "children: must be a number");
    assert_int_equal(site_status(s, "/tree.json?actors=99999999999999999999999"), 400);
}

static void a_connection_can_be_used_again(void **state)
{
    site *s = *state;
    site_request(s, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
                    "GET /tree.txt HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n");
    assert_contains(s->body, "ok\nHTTP/1.1 200");
    assert_contains(s->body, "ACTOR");
}

static void a_client_that_stalls_or_leaves_holds_up_nobody(void **state)
{
    site *s = *state;
    int stalled = site_connect(s, site_socket()), leaving = site_connect(s, site_socket());
    dprintf(stalled, "GET /metr");
    dprintf(leaving, "GET / HTTP/1.0\r\n\r\n");
    close(leaving);
    assert_string_equal(site_get(s, "/healthz"), "ok\n");
    site_serve(s, (belay_monitor_options){0});
    close(stalled);
}

static void out_of_descriptors_it_waits_without_spinning(void **state)
{
    site *s = *state;
    int fd = site_socket();
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max}), 0);
    dprintf(site_connect(s, fd), "GET /healthz HTTP/1.0\r\n\r\n");
    clock_t began = clock();
    rig_wait(s->rig, 300);
    clock_t used = clock() - began;
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);

    char answer[16] = "";
    assert_true(read(fd, answer, sizeof answer - 1) > 0);
    close(fd);
    assert_contains(answer, " 200 ");
    assert_in_range(used, 0, CLOCKS_PER_SEC / 20);
}

static void health_fails_only_once_the_system_has_stopped(void **state)
{
    site *s = *state;
    rig *r = s->rig;
    rig_fail_times(r, rig_spawn(r, RIG_TOP, "a", RIG_PLAIN), "db", BELAY_LOOP_RESTARTS);
    assert_int_equal(site_status(s, "/healthz"), 200);

    assert_ok(belay_stop(r->ctx, belay_system_root(r->system)));
    assert_ok(belay_system_wait(r->system, RIG_PATIENCE_MS));
    assert_int_equal(site_status(s, "/healthz"), 503);
    assert_string_equal(s->body, "the system has stopped\n");
    assert_contains(site_get(s, "/metrics"), "\nbelay_restarts_total 10\n");
}

static void start_slowly(belay_ctx *ctx, void *state, const void *args)
{
    (void)ctx, (void)state;
    sem_wait(*(sem_t *const *)args);
}

static void readiness_lasts_from_the_start_of_the_tree_until_it_drains(void **state)
{
    site *s = *state;
    rig *r = s->rig;
    assert_int_equal(site_status(s, "/readyz"), 503);
    belay_ref app = rig_spawn(r, RIG_TOP, "app", RIG_PLAIN);
    sem_t *release = &r->release;
    belay_props slow = {.start = start_slowly};
    assert_ok(belay_spawn(r->ctx, &slow, "slow", &release, sizeof(sem_t *), NULL));
    assert_int_equal(site_status(s, "/readyz"), 503);
    assert_string_equal(s->body, "the tree has not started yet\n");
    sem_post(release);
    rig_settle(r);
    assert_int_equal(site_status(s, "/readyz"), 200);

    assert_ok(belay_spawn(r->ctx, &slow, "later", &release, sizeof(sem_t *), NULL));
    assert_int_equal(site_status(s, "/readyz"), 200);
    sem_post(release);

    rig_tell(r, app, RIG_HOLD);
    assert_ok(belay_drain(r->ctx, belay_system_root(r->system), BELAY_FOREVER));
    assert_int_equal(site_status(s, "/readyz"), 503);
    assert_string_equal(s->body, "the tree is draining or stopping\n");
    assert_int_equal(site_status(s, "/healthz"), 200);
}

static void fail_to_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)state, (void)args;
    belay_fail(ctx, "config", "on purpose");
}

static void start_a_failing_child(belay_ctx *ctx, void *state, const void *args)
{
    (void)state, (void)args;
    belay_spawn(ctx, &(belay_props){.start = fail_to_start}, "child", NULL, 0, NULL);
}

static void a_tree_that_has_lost_a_child_at_its_start_is_not_ready(void **state)
{
    site *s = *state;
    belay_props app = {.start = start_a_failing_child};
    assert_ok(belay_spawn(s->rig->ctx, &app, "app", NULL, 0, NULL));
    rig_settle(s->rig);
    assert_int_equal(site_status(s, "/readyz"), 503);
}

static void readiness_ends_when_the_last_top_level_actor_drains(void **state)
{
    site *s = *state;
    belay_ref actors[] = {rig_spawn(s->rig, RIG_TOP, "a", RIG_PLAIN),
                          rig_spawn(s->rig, RIG_TOP, "b", RIG_PLAIN)};
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(site_status(s, "/readyz"), 200);
        rig_tell(s->rig, actors[i], RIG_HOLD);
        assert_ok(belay_drain(s->rig->ctx, actors[i], BELAY_FOREVER));
    }
    assert_int_equal(site_status(s, "/readyz"), 503);
}

static double zero(void *user)
{
    (void)user;
    return 0;
}

static void a_metric_that_would_spoil_a_scrape_is_refused(void **state)
{
    static const struct {
        belay_metric metric;
        const char *fault;
    } cases[] = {
        {{"9lives", .read = zero}, "metrics[1].name"},
        {{"a b", .read = zero}, "metrics[1].name"},
        {{"belay_actors", .read = zero}, "built-in"},
        {{"lines", .type = BELAY_COUNTER, .read = zero}, "_total"},
        {{"good", .read = zero}, "is shared"},
        {{"good", .label = "l", .label_value = "v", .read = zero}, "is shared"},
        {{"a", .label = "l-", .label_value = "v", .read = zero}, "metrics[1].label"},
        {{"a", .label = "l", .read = zero}, "metrics[1].label_value"},
        {{"a", .read = NULL}, "metrics[1].read"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        belay_metric metrics[] = {{"good", .label = "l", .label_value = "v", .read = zero},
                                  cases[i].metric};
        assert_int_equal(try_start(*state, (belay_monitor_options){BELAY_METRICS(metrics)}),
                         BELAY_EINVAL);
        assert_contains(belay_last_error(), cases[i].fault);
    }
}

static void options_from_a_later_header_work_unless_they_use_it(void **state)
{
    site *s = *state;
    struct {
        belay_monitor_options options;
        uint64_t added;
    } later = {.added = 1};
    uint64_t layout = sizeof later | sizeof(belay_metric) << 16;
    belay_monitor *monitor;
    assert_int_equal(belay_monitor_start_sized(layout, s->rig->system, &later.options, &monitor),
                     BELAY_EINVAL);
    later.added = 0;
    assert_ok(belay_monitor_start_sized(layout, s->rig->system, &later.options, &monitor));
    belay_monitor_stop(monitor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SERVED(readiness_lasts_from_the_start_of_the_tree_until_it_drains),
        SERVED(readiness_ends_when_the_last_top_level_actor_drains),
        SERVED(a_tree_that_has_lost_a_child_at_its_start_is_not_ready),

        SERVED(it_listens_on_loopback_unless_told_otherwise),
        SERVED(a_bad_address_is_named),
        SERVED(a_port_is_taken_until_its_monitor_stops),
        SERVED(only_its_own_names_are_answered),
        SERVED(it_is_read_only_and_knows_only_its_pages),
        SERVED(a_connection_can_be_used_again),
        SERVED(a_client_that_stalls_or_leaves_holds_up_nobody),
        SERVED(out_of_descriptors_it_waits_without_spinning),
        SERVED(health_fails_only_once_the_system_has_stopped),
        SERVED(a_metric_that_would_spoil_a_scrape_is_refused),
        SERVED(options_from_a_later_header_work_unless_they_use_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
