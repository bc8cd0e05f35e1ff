/* The monitor beside a million actors. */
#include "monitor/site.h"

#include <time.h>

static void answers_stay_small_and_take_under_a_second(void **state)
{
    site *s = *state;
    rig *r = s->rig;
    belay_ref p = rig_spawn(r, RIG_TOP, "p", RIG_PLAIN);
    belay_ref sick = rig_spawn_many(r, p, 1000000);
    rig_fail_times(r, sick, "db", BELAY_LOOP_RESTARTS);

    static const char *const targets[] = {"/", "/stats.json", "/failures.json", "/tree.json",
                                          "/metrics"};
    for (size_t i = 0; i < sizeof targets / sizeof *targets; i++) {
        site_serve(s, (belay_monitor_options){0}); /* which has kept no snapshot */
        clock_t began = clock(); /* processor time, which other programs do not stretch */
        assert_true(strlen(site_get(s, targets[i])) < 50000);
        assert_in_range(clock() - began, 0, CLOCKS_PER_SEC - 1);
    }
    assert_contains(s->body, "\nbelay_actors{health=\"ok\"} 1000000\n");
    assert_contains(site_get(s, "/tree.txt"), " looping ");

    /* The snapshot is kept for a while now, but counters never are. */
    rig_fail_times(r, sick, "db", 1);
    assert_contains(site_get(s, "/metrics"), "\nbelay_restarts_total 11\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {SERVED(answers_stay_small_and_take_under_a_second)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
