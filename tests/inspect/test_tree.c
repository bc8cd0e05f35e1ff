/* Snapshots of the tree, and the notice of a restart loop. */
#include "inspect/rig.h"

#include <pthread.h>

#define ALL ((belay_tree_options){0})

static const char *paths_of(const belay_tree *tree)
{
    static char text[512];
    size_t size = 0;
    text[0] = '\0';
    for (const belay_actor_info *actor = tree->actors; actor; actor = actor->next)
        size += (size_t)snprintf(text + size, sizeof text - size, "%s ", actor->path);
    return text;
}

static uint64_t shown_or_folded(const belay_tree *tree)
{
    uint64_t count = 0;
    for (const belay_actor_info *actor = tree->actors; actor; actor = actor->next)
        count += 1 + actor->folded;
    return count;
}

static belay_ref supervise(rig *r, belay_rule rule)
{
    belay_strategy strategy = {.rules = &rule, .rule_count = 1};
    belay_ref parent = rig_spawn(r, RIG_TOP, "p", (belay_props){.strategy = &strategy});
    return rig_spawn(r, parent, "c", RIG_PLAIN);
}

static void actors_come_depth_first_and_by_name_without_outside_contexts(void **state)
{
    rig *r = *state;
    belay_ref b = rig_spawn(r, RIG_TOP, "b", RIG_PLAIN);
    belay_ref w10 = rig_spawn(r, b, "w10", RIG_PLAIN);
    rig_spawn(r, b, "w2", RIG_PLAIN);
    rig_spawn(r, RIG_TOP, "c", RIG_PLAIN);
    rig_spawn(r, RIG_TOP, "a", RIG_PLAIN);

    assert_string_equal(paths_of(rig_tree(r, ALL)), "/ /a /b /b/w2 /b/w10 /c ");
    assert_int_equal(r->tree->actor_count, 5);
    const belay_actor_info *actor = rig_find(r, "/b/w10");
    assert_string_equal(actor->name, "w10");
    assert_int_equal(actor->ref.id, w10.id);
    assert_int_equal(actor->parent->ref.id, b.id);
    assert_int_equal(actor->state, BELAY_STATE_RUNNING);
    assert_int_equal(actor->budget_left, BELAY_NO_BUDGET);
    assert_string_equal(paths_of(rig_tree(r, (belay_tree_options){.top = b})), "/b /b/w2 /b/w10 ");
}

static void what_has_stopped_is_not_shown(void **state)
{
    rig *r = *state;
    belay_ref a = rig_spawn(r, RIG_TOP, "a", RIG_PLAIN);
    rig_tell(r, a, BELAY_POISON);
    assert_string_equal(paths_of(rig_tree(r, ALL)), "/ ");

    const belay_tree *tree = NULL;
    assert_int_equal(belay_inspect_tree(r->system, &(belay_tree_options){.top = a}, &tree),
                     BELAY_ENOTFOUND);
    assert_null(tree);

    assert_ok(belay_stop(r->ctx, belay_system_root(r->system)));
    assert_ok(belay_system_wait(r->system, RIG_PATIENCE_MS));
    assert_null(rig_tree(r, ALL)->actors);
}

static void mail_is_counted_as_handled_or_waiting(void **state)
{
    rig *r = *state;
    belay_ref a = rig_spawn(r, RIG_TOP, "a", RIG_PLAIN);
    rig_tell(r, a, RIG_NOTHING);
    rig_tell(r, a, RIG_HOLD);
    for (int i = 0; i < 3; i++)
        assert_ok(belay_send(r->ctx, a, RIG_NOTHING, "1234", 4));
    rig_settle(r);

    const belay_actor_info *actor = rig_look(r, "/a");
    assert_int_equal(actor->handled, 2);
    assert_int_equal(actor->mailbox_messages, 3);
    assert_int_equal(actor->mailbox_bytes, 3 * (4 + 16));
    assert_int_equal(r->tree->mailbox_messages, 3);
    assert_int_equal(r->tree->mailbox_messages_max, 3);
}

static void health_follows_a_failure_through_backoff_and_back_to_ok(void **state)
{
    rig *r = *state;
    belay_ref c = supervise(r, (belay_rule){.decision = BELAY_RESTART,
                                            .max_restarts = 5,
                                            .backoff_min_ms = 1000,
                                            .backoff_max_ms = 1000});
    assert_int_equal(rig_look(r, "/p/c")->health, BELAY_HEALTH_OK);
    rig_fail_times(r, c, "db", 1);
    rig_wait(r, 400);

    const belay_actor_info *actor = rig_look(r, "/p/c");
    assert_int_equal(actor->state, BELAY_STATE_BACKING_OFF);
    assert_int_equal(actor->health, BELAY_HEALTH_FAILING);
    assert_int_equal(actor->backoff_ms, 600);
    assert_int_equal(actor->budget_left, 4);
    assert_int_equal(actor->failures, 1);

    rig_wait(r, 1000);
    actor = rig_look(r, "/p/c");
    assert_int_equal(actor->health, BELAY_HEALTH_RECOVERED);
    assert_int_equal(actor->restarts, 1);
    assert_int_equal(actor->backoff_ms, 0);

    rig_wait(r, 60000);
    assert_int_equal(rig_look(r, "/p/c")->health, BELAY_HEALTH_OK);
}

static void a_restart_loop_is_reported_once_a_minute_without_any_budget(void **state)
{
    rig *r = *state;
    belay_ref a = rig_spawn(r, RIG_TOP, "a", RIG_PLAIN);
    rig_fail_times(r, a, "db", BELAY_LOOP_RESTARTS - 1);
    assert_int_equal(r->loop_events, 0);
    assert_int_equal(rig_look(r, "/a")->health, BELAY_HEALTH_RECOVERED);

    rig_fail_times(r, a, "db", 100);
    assert_int_equal(r->loop_events, 1);
    assert_int_equal(r->loop_lines, 1);
    assert_int_equal(rig_look(r, "/a")->health, BELAY_HEALTH_LOOPING);
    assert_int_equal(r->tree->health_counts[BELAY_HEALTH_LOOPING], 1);

    rig_wait(r, 60000);
    assert_int_equal(rig_look(r, "/a")->health, BELAY_HEALTH_OK);
    rig_fail_times(r, a, "db", BELAY_LOOP_RESTARTS);
    assert_int_equal(r->loop_events, 2);
    assert_int_equal(rig_counters(r).restart_loops, 2);
}

static void restarts_that_are_spread_out_or_of_different_actors_are_no_loop(void **state)
{
    rig *r = *state;
    belay_ref a = rig_spawn(r, RIG_TOP, "a", RIG_PLAIN);
    for (int i = 0; i < 3 * BELAY_LOOP_RESTARTS; i++) {
        rig_fail_times(r, a, "db", 1);
        rig_fail_times(r, rig_spawn(r, RIG_TOP, NULL, RIG_PLAIN), "db", 1);
        rig_wait(r, 7000);
    }
    assert_int_equal(r->loop_events, 0);
}

static void resumes_are_no_loop(void **state)
{
    rig *r = *state;
    rig_fail_times(r, supervise(r, (belay_rule){.decision = BELAY_RESUME}), "parse", 50);
    assert_int_equal(r->loop_events, 0);
    assert_int_equal(rig_look(r, "/p/c")->failures, 50);
    assert_int_equal(rig_look(r, "/p/c")->restarts, 0);
}

static void a_large_family_is_folded_but_its_sick_members_are_kept(void **state)
{
    rig *r = *state;
    belay_ref p = rig_spawn(r, RIG_TOP, "p", RIG_PLAIN);
    belay_ref last = rig_spawn_many(r, p, 5000);
    belay_ref sick = rig_spawn(r, last, NULL, RIG_PLAIN);
    rig_spawn_many(r, p, 5000);
    rig_fail_times(r, sick, "db", 1);

    const belay_tree *tree = rig_tree(r, ALL);
    assert_int_equal(rig_find(r, "/p")->folded, 10000 - 20);
    assert_int_equal(rig_find(r, "/p")->folded_health, BELAY_HEALTH_OK);
    assert_int_equal(shown_or_folded(tree), 1 + tree->actor_count);

    tree = rig_tree(r, (belay_tree_options){.max_actors = 4});
    assert_int_equal(tree->actors->next->next->next->ref.id, sick.id);
    assert_null(tree->actors->next->next->next->next);

    tree = rig_tree(r, (belay_tree_options){.max_actors = 1});
    assert_int_equal(tree->actors->folded, 10002);
    assert_int_equal(tree->actors->folded_health, BELAY_HEALTH_RECOVERED);
}

static void a_stuck_actor_is_shown_with_its_mail(void **state)
{
    rig *r = *state;
    belay_ref a = rig_spawn(r, RIG_TOP, "a", RIG_PLAIN);
    rig_spawn(r, RIG_TOP, "t", (belay_props){.placement = BELAY_OWN_THREAD});
    sem_t *release = &r->release;
    assert_ok(belay_send(r->ctx, a, RIG_BLOCK, &release, sizeof release));
    for (int ms = 0; rig_look(r, "/a")->health != BELAY_HEALTH_STUCK; ms += 10) {
        assert_true(ms < RIG_PATIENCE_MS);
        rig_wait(r, 10);
    }
    assert_ok(belay_send(r->ctx, a, RIG_NOTHING, NULL, 0));
    assert_int_equal(rig_look(r, "/a")->mailbox_messages, 1);
    assert_int_equal(rig_find(r, "/t")->placement, BELAY_OWN_THREAD);
    assert_int_equal(rig_find(r, "/t")->health, BELAY_HEALTH_OK);

    sem_post(release);
    rig_settle(r);
    assert_int_equal(rig_look(r, "/a")->health, BELAY_HEALTH_OK);
}

typedef struct onlooker {
    belay_system *system;
    _Atomic bool done;
    _Atomic unsigned looks, faults;
} onlooker;

static unsigned count_faults(const belay_tree *tree, const belay_history *history)
{
    unsigned faults = shown_or_folded(tree) > 1 + tree->actor_count;
    for (const belay_actor_info *actor = tree->actors->next; actor; actor = actor->next)
        faults += strncmp(actor->path, actor->parent->path, strlen(actor->parent->path)) != 0;
    for (const belay_incident *each = history->incidents; each; each = each->next)
        faults += strcmp(each->failure->kind, each->group->kind) != 0 || !each->steps;
    return faults;
}

static void *look_on(void *arg)
{
    for (onlooker *o = arg; !o->done; o->looks++) {
        const belay_tree *tree = NULL;
        const belay_history *history = NULL;
        if (belay_inspect_tree(o->system, NULL, &tree) ||
            belay_inspect_history(o->system, SIZE_MAX, &history))
            o->faults++;
        else
            o->faults += count_faults(tree, history);
        belay_inspect_free(tree);
        belay_inspect_free(history);
    }
    return NULL;
}

static void results_hold_together_while_actors_come_fail_and_go(void **state)
{
    rig *r = *state;
    onlooker o = {.system = r->system};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, look_on, &o), 0);
    for (int round = 0; round < 40 || o.looks < 40; round++) {
        char name[16];
        snprintf(name, sizeof name, "p%d", round);
        belay_ref p = rig_spawn(r, RIG_TOP, name, RIG_PLAIN);
        rig_fail_times(r, rig_spawn_many(r, rig_spawn(r, p, "q", RIG_PLAIN), 50), name, 2);
        rig_fail_times(r, p, "db", 1);
        assert_ok(belay_stop(r->ctx, p));
        rig_wait(r, 1);
    }
    o.done = true;
    pthread_join(thread, NULL);
    assert_int_equal(o.faults, 0);
}

static void lack_of_memory_at_any_point_is_an_error(void **state)
{
    rig *r = *state;
    rig_fail_times(r, rig_ladder(r, "leaf"), "db", 2);
    rig_spawn_many(r, RIG_TOP, 500);
    belay_err err = BELAY_ENOMEM;
    for (long granted = 0; err; granted++) {
        assert_int_equal(err, BELAY_ENOMEM);
        assert_null(r->history);
        belay_inspect_free(r->tree);
        r->tree = NULL;
        r->allocations_left = granted;
        err = belay_inspect_tree(r->system, &(belay_tree_options){.max_children = 999}, &r->tree);
        if (!err)
            err = belay_inspect_history(r->system, SIZE_MAX, &r->history);
    }
    assert_int_equal(shown_or_folded(r->tree), 505);
    assert_string_equal(r->history->incidents->path, "/a/b/c/leaf");
}

static void a_search_shows_the_matches_and_their_ancestors(void **state)
{
    rig *r = *state;
    belay_ref p = rig_spawn(r, RIG_TOP, "p", RIG_PLAIN);
    rig_fail_times(r, rig_spawn(r, p, "job-10", RIG_PLAIN), "db", 1);
    rig_spawn(r, p, "job-1", RIG_PLAIN);
    rig_spawn(r, p, "job-2", RIG_PLAIN);
    assert_int_equal(rig_tree(r, (belay_tree_options){.path_contains = "JOB-1"})->match_count, 2);
    assert_non_null(rig_find(r, "/p/job-10"));
    assert_null(rig_find(r, "/p/job-2"));

    rig_tree(r, (belay_tree_options){.path_contains = "job-1", .max_children = 1});
    assert_non_null(rig_find(r, "/p/job-1"));
    assert_int_equal(rig_find(r, "/p")->folded_health, BELAY_HEALTH_RECOVERED);
    assert_null(rig_tree(r, (belay_tree_options){.path_contains = "nothing"})->actors->next);
}

static void a_loop_outlasts_its_actors_and_a_flood_of_resumed_failures(void **state)
{
    static const belay_rule resume[] = {{.decision = BELAY_RESUME}};
    rig *r = *state;
    belay_ref noisy = rig_spawn(r, RIG_TOP, "noisy",
                                (belay_props){.wrapper = &(belay_strategy){BELAY_RULES(resume)}});
    for (int round = 0; round < BELAY_LOOP_RESTARTS; round++) {
        belay_ref child = rig_spawn(r, RIG_TOP, "child", RIG_PLAIN);
        assert_int_equal(rig_look(r, "/child")->health, BELAY_HEALTH_OK);
        rig_fail_times(r, child, "db", 1);
        rig_tell(r, child, BELAY_POISON);
        for (int line = 1; line <= 200; line++)
            rig_fail(r, noisy, "input", line, "routine");
    }
    rig_spawn(r, RIG_TOP, "child", RIG_PLAIN);
    rig_spawn(r, noisy, "child", RIG_PLAIN);
    assert_int_equal(rig_look(r, "/child")->health, BELAY_HEALTH_LOOPING);
    assert_int_equal(rig_look(r, "/noisy/child")->health, BELAY_HEALTH_OK);
    rig_wait(r, 60000);
    assert_int_equal(rig_look(r, "/child")->health, BELAY_HEALTH_OK);
}

enum { CHAIN_LENGTH = 20000 };

static void extend_chain(belay_ctx *ctx, void *state, const void *args)
{
    (void)state;
    int left = *(const int *)args - 1;
    if (left)
        belay_spawn(ctx, &(belay_props){.start = extend_chain}, "link-with-a-name-that-fills-paths",
                    &left, sizeof left, NULL);
}

static void *inspect_all(void *state)
{
    rig *r = state;
    belay_inspect_tree(r->system, &(belay_tree_options){.max_actors = UINT32_MAX}, &r->tree);
    return NULL;
}

static void a_very_deep_tree_needs_no_deep_stack(void **state)
{
    rig *r = *state;
    assert_ok(belay_spawn(r->ctx, &(belay_props){.start = extend_chain}, "chain",
                          &(int){CHAIN_LENGTH}, sizeof(int), NULL));
    rig_settle(r);
    pthread_attr_t small;
    pthread_t thread;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    assert_int_equal(pthread_create(&thread, &small, inspect_all, r), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&small);

    assert_non_null(r->tree);
    size_t depth = 0;
    for (const belay_actor_info *actor = r->tree->actors; actor->next; actor = actor->next, depth++)
        assert_ptr_equal(actor->next->parent, actor);
    assert_int_equal(depth, CHAIN_LENGTH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(a_search_shows_the_matches_and_their_ancestors),
        SEEDED(a_loop_outlasts_its_actors_and_a_flood_of_resumed_failures),

        THREADED(a_very_deep_tree_needs_no_deep_stack),

        SEEDED(actors_come_depth_first_and_by_name_without_outside_contexts),
        SEEDED(what_has_stopped_is_not_shown),
        SEEDED(mail_is_counted_as_handled_or_waiting),
        THREADED(mail_is_counted_as_handled_or_waiting),
        SEEDED(health_follows_a_failure_through_backoff_and_back_to_ok),
        SEEDED(a_restart_loop_is_reported_once_a_minute_without_any_budget),
        SEEDED(restarts_that_are_spread_out_or_of_different_actors_are_no_loop),
        SEEDED(resumes_are_no_loop),
        SEEDED(a_large_family_is_folded_but_its_sick_members_are_kept),
        THREADED(a_stuck_actor_is_shown_with_its_mail),
        SEEDED(results_hold_together_while_actors_come_fail_and_go),
        THREADED(results_hold_together_while_actors_come_fail_and_go),
        SEEDED(lack_of_memory_at_any_point_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
