/* Which actors take the time, how long mail waits, and breakers. */
#include "monitor/site.h"

#include <math.h>
#include <poll.h>
#include <time.h>

#define BUSY(path) "belay_actor_busy_threads{actor=\"" path "\"}"
#define WAIT(path) "belay_actor_mail_wait_seconds{actor=\"" path "\"}"

static double now_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void the_time_goes_to_the_actor_that_runs(void **state)
{
    site *s = *state;
    rig_spawn(s->rig, RIG_TOP, "idle", RIG_PLAIN);
    belay_ref slow = rig_spawn(s->rig, RIG_TOP, "slow", RIG_PLAIN);
    site_serve(s, (belay_monitor_options){0});
    site_block(s, slow, 0);
    site_await_metric(s, BUSY("/slow"), 0.8, 1);
    site_await_metric(s, "belay_workers_busy_seconds_total", 0.01, INFINITY);
    assert_true(isnan(site_metric(s, BUSY("/idle"))));
    assert_promtool_accepts(s->body);
    site_get_json(s, "/stats.json");
    assert_string_equal(site_at(s, "/load/busy/0/path"), "/slow");

    sem_post(&s->rig->release);
    site_await_metric(s, BUSY("/slow"), 0, 0.7);
}

static void actors_without_a_name_add_up_also_on_their_own_threads(void **state)
{
    site *s = *state;
    belay_props own = {.placement = BELAY_OWN_THREAD};
    belay_ref parent = rig_spawn(s->rig, RIG_TOP, "p", RIG_PLAIN);
    belay_ref actors[] = {rig_spawn(s->rig, parent, NULL, own),
                          rig_spawn(s->rig, parent, NULL, own),
                          rig_spawn(s->rig, parent, "one", own)};
    for (size_t i = 0; i < 3; i++)
        site_block(s, actors[i], 0);
    site_serve(s, (belay_monitor_options){0});
    site_await_metric(s, BUSY("/p/$*"), 1.5, 2);
    site_await_metric(s, BUSY("/p/one"), 0.5, 1);
    assert_true(site_metric(s, "belay_workers_busy_seconds_total") == 0);
    site_get_json(s, "/stats.json");
    assert_string_equal(site_at(s, "/load/busy/0/path"), "/p/$*");
    for (size_t i = 0; i < 3; i++)
        sem_post(&s->rig->release);
    rig_settle(s->rig);
}

static void a_wait_grows_until_the_message_is_taken(void **state)
{
    site *s = *state;
    belay_ref slow = rig_spawn(s->rig, RIG_TOP, "slow", RIG_PLAIN);
    belay_ref clock = rig_spawn(s->rig, RIG_TOP, "clock", RIG_PLAIN);
    double began = now_seconds();
    site_block(s, slow, 3);
    site_await_metric(s, WAIT("/slow"), 0.3, INFINITY);
    sem_post(&s->rig->release);
    rig_settle(s->rig);
    double lasted = now_seconds() - began;

    /* The other actor's mail shows that the sampler has gone on looking. */
    rig_tell(s->rig, clock, RIG_HOLD);
    rig_tell(s->rig, clock, RIG_NOTHING);
    site_await_metric(s, WAIT("/clock"), 0.3, INFINITY);
    assert_true(site_metric(s, WAIT("/slow")) <= lasted);
}

static _Atomic double longest_round_seconds;

/* Each message takes 10 ms, and then goes to the back of the mailbox with the time. */
static void circulate(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    poll(NULL, 0, 10);
    double now = now_seconds(), round = now - *(const double *)msg->data;
    if (round > longest_round_seconds)
        longest_round_seconds = round;
    belay_send(ctx, belay_self(ctx), msg->type, &now, sizeof now);
}

static void the_wait_in_a_mailbox_that_never_empties_is_that_of_one_message(void **state)
{
    site *s = *state;
    belay_ref actor;
    belay_props props = {.receive = circulate};
    assert_ok(belay_spawn(s->rig->ctx, &props, "round", NULL, 0, &actor));
    double now = now_seconds();
    for (int i = 0; i < 20; i++)
        assert_ok(belay_send(s->rig->ctx, actor, 1, &now, sizeof now));
    site_await_metric(s, "belay_workers_busy_seconds_total", 1, INFINITY);
    site_await_metric(s, WAIT("/round"), 0.1, INFINITY);
    assert_ok(belay_stop(s->rig->ctx, actor));
    rig_settle(s->rig);
    /* The last messages never had their turns, so they may have waited somewhat longer. */
    assert_true(site_metric(s, WAIT("/round")) <= 2 * longest_round_seconds);
}

static void held_mail_is_found_among_many_actors_and_makes_ten_series(void **state)
{
    site *s = *state;
    rig_spawn_many(s->rig, rig_spawn(s->rig, RIG_TOP, "crowd", RIG_PLAIN), 1000);
    for (int i = 0; i < 200; i++) {
        char name[16];
        snprintf(name, sizeof name, "n%d", i);
        belay_ref actor = rig_spawn(s->rig, RIG_TOP, i ? name : RIG_NASTY, RIG_PLAIN);
        rig_tell(s->rig, actor, RIG_HOLD);
        rig_tell(s->rig, actor, RIG_NOTHING);
        while (i == 0 && !strstr(site_get(s, "/metrics"), "wait_seconds{actor=\"/<img"))
            rig_wait(s->rig, 20);
    }
    for (site_get_json(s, "/stats.json"); strcmp(site_at(s, "/load/waits/9"), "(missing)") == 0;
         site_get_json(s, "/stats.json"))
        rig_wait(s->rig, 20);
    assert_contains(site_at(s, "/load/waits/0/path"), "/<img");
    assert_string_equal(site_at(s, "/load/waits/10"), "(missing)");
    assert_promtool_accepts(site_get(s, "/metrics"));
}

static void breakers_are_counted_by_state(void **state)
{
    site *s = *state;
    belay_props props = {.pool_size = 1, .pool_breaker = 1, .pool_breaker_ms = 600000};
    rig_spawn(s->rig, RIG_TOP, "well", props);
    rig_fail_times(s->rig, rig_spawn(s->rig, RIG_TOP, "sick", props), "db", 1);
    site_await_metric(s, "belay_breakers{state=\"open\"}", 1, 1);
    assert_true(site_metric(s, "belay_breakers{state=\"closed\"}") == 1);
    site_get_json(s, "/tree.json");
    assert_string_equal(site_at(s, "/breakers/open"), "1");
    assert_string_equal(site_at(s, "/actors/0/breaker"), "null");
    assert_string_equal(site_at(s, "/actors/1/breaker"), "open");
}

static double read_seven(void *user)
{
    (void)user;
    return 7;
}

static void a_program_keeps_its_own_metric_of_the_same_name(void **state)
{
    site *s = *state;
    belay_metric metrics[] = {{"belay_workers", "Mine.", BELAY_GAUGE, .read = read_seven}};
    site_serve(s, (belay_monitor_options){BELAY_METRICS(metrics)});
    assert_true(site_metric(s, "belay_workers") == 7);
    assert_promtool_accepts(s->body);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SERVED(the_time_goes_to_the_actor_that_runs),
        SERVED(actors_without_a_name_add_up_also_on_their_own_threads),
        SERVED(a_wait_grows_until_the_message_is_taken),
        SERVED(the_wait_in_a_mailbox_that_never_empties_is_that_of_one_message),
        SERVED(held_mail_is_found_among_many_actors_and_makes_ten_series),
        SERVED(breakers_are_counted_by_state),
        SERVED(a_program_keeps_its_own_metric_of_the_same_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
