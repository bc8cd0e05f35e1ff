/* Descriptors that actors leave open. */
#include "rig.h"

#include <fcntl.h>
#include <unistd.h>

enum { LEAKS_MAX = 256 };

/* What the actors have open, so that the tests can close it. */
static int leaks[LEAKS_MAX];
static size_t leak_count;

static int open_file(void)
{
    return open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static void open_one(void)
{
    assert_true(leak_count < LEAKS_MAX);
    leaks[leak_count++] = open_file();
}

static void close_one(void)
{
    close(leaks[--leak_count]);
}

static int close_leaks(void **state)
{
    (void)state;
    while (leak_count)
        close_one();
    return 0;
}

/* Leaks if its call fails. */
static void careless(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state, (void)msg;
    open_one();
    belay_timer_cancel(ctx, 0);
    close_one();
}

static void close_deferred(void *arg)
{
    (void)arg;
    close_one();
}

static void careful(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state, (void)msg;
    open_one();
    belay_defer(ctx, BELAY_TURN, close_deferred, &leak_count);
    belay_timer_cancel(ctx, 0);
}

/* As a library does with its log. */
static void opens_once(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)ctx, (void)state, (void)msg;
    if (!leak_count)
        open_one();
}

static void count_twice(belay_kit *kit, void *props)
{
    belay_ref actor = belay_kit_spawn(kit, props, "clerk", NULL, 0);
    rig_tell(kit, actor, COUNT);
    rig_tell(kit, actor, COUNT);
}

static bool explore(belay_receive_fn *receive)
{
    return rig_explore(count_twice,
                       (belay_kit_options){.user = &(belay_props){.receive = receive}});
}

static void an_exploration_finds_a_leak_on_the_path_of_a_failure(void **state)
{
    (void)state;
    assert_true(explore(careful));
    assert_false(explore(careless));
    rig_assert_reported("fault: /clerk fails at call 1 of its message");
    rig_assert_reported("finding: /clerk leaked a descriptor that it opened on its message");
}

static void what_is_opened_once_for_all_runs_is_no_leak(void **state)
{
    (void)state;
    assert_true(explore(opens_once));
}

static belay_kit *fail_second_turn(belay_kit_options options, const char *kind)
{
    belay_kit *kit = rig_kit(options);
    belay_kit_inject(kit, &(belay_fault){.when = BELAY_AT_CALL, .nth = 2, .kind = kind});
    count_twice(kit, &(belay_props){.receive = careless});
    return kit;
}

static void a_kit_names_the_turn_that_leaked(void **state)
{
    (void)state;
    for (int i = 0; i < 150; i++) /* so that the leak has a high number */
        open_one();
    rig_assert_finds(fail_second_turn((belay_kit_options){0}, NULL),
                     "/clerk leaked a descriptor that it opened on its message 2, COUNT");
}

static void unaudited_and_crashed_actors_leak_nothing(void **state)
{
    (void)state;
    rig_assert_passes(fail_second_turn((belay_kit_options){.unaudited = "/clerk"}, NULL));
    rig_assert_passes(fail_second_turn((belay_kit_options){0}, "crash.segv"));
}

static void the_tests_own_descriptors_are_no_leak(void **state)
{
    (void)state;
    belay_kit *kit = rig_kit((belay_kit_options){0});
    count_twice(kit, &(belay_props){.receive = careful});
    belay_kit_advance(kit, 0);
    open_one();
    rig_tell(kit, belay_kit_find(kit, "/clerk"), COUNT);
    rig_assert_passes(kit);
}

int descriptor_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(an_exploration_finds_a_leak_on_the_path_of_a_failure,
                                  close_leaks),
        cmocka_unit_test_teardown(what_is_opened_once_for_all_runs_is_no_leak, close_leaks),
        cmocka_unit_test_teardown(a_kit_names_the_turn_that_leaked, close_leaks),
        cmocka_unit_test_teardown(unaudited_and_crashed_actors_leak_nothing, close_leaks),
        cmocka_unit_test_teardown(the_tests_own_descriptors_are_no_leak, close_leaks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
