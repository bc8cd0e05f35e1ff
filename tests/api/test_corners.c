/* Where two features meet: asks and supervision, transactions and limits, the end and watches. */
#include "rig.h"

#include <pthread.h>

STORY(an_ask_that_failed_ends_with_its_actor_although_the_parent_is_busy)
{
    DEFINE("kid");
    SPAWN("a", .on_start = "spawn kid", .props.placement = BELAY_OWN_THREAD);
    tell("a", "ask kid {stop self; fail db} 1000");
    /* On threads the parent may look between the failure and the stop. */
    const char *line = heard("a");
    if (strcmp(line, "ask: waiting would never end") != 0)
        assert_string_equal(line, "ask: an actor failed");
}

STORY(a_kill_for_the_root_is_settled)
{
    assert_error(belay_ask(me, ref_of("root"), &(belay_msg){.type = BELAY_KILL}, 1000, NULL),
                 BELAY_EFAILED);
    assert_error(belay_system_wait(the_system, PATIENCE_MS), BELAY_EFAILED);
}

STORY(a_hook_cannot_wait_for_a_child_that_its_restart_holds)
{
    DEFINE("kid");
    role *a = SPAWN("a", .on_start = "spawn kid", .props.placement = BELAY_OWN_THREAD,
                    .on_stop = "ask kid {reply hi} 1000");
    tell("a", "fail db");
    expect("a", "ask: waiting would never end");
    a->on_stop = NULL;
}

STORY(an_ask_cannot_wait_for_a_failure_that_escalates_to_the_asker)
{
    DEFINE("leaf");
    DEFINE("kid", .on_start = "spawn leaf", .props.strategy = RULE(.decision = BELAY_ESCALATE));
    SPAWN("a", .on_start = "spawn kid", .props.placement = BELAY_OWN_THREAD);
    tell("a", "ask leaf {reply hi}; ask leaf {fail db} 10000");
    expect("a", "got hi, ask: waiting would never end");
}

static void ask_the_accused(belay_ctx *ctx, void *state, const belay_case *c, belay_rule *rule)
{
    (void)c;
    script_run(ctx, state, NULL, "ask kid {reply hi} 1000");
    rule->decision = BELAY_RESUME;
}

STORY(a_decider_cannot_wait_for_the_child_that_it_judges)
{
    DEFINE("kid");
    SPAWN("a", .on_start = "spawn kid", .props.placement = BELAY_OWN_THREAD,
          .props.strategy = STRATEGY(.decide = ask_the_accused));
    tell("kid", "fail db");
    expect("a", "ask: waiting would never end");
}

STORY(a_transaction_whose_sends_were_all_refused_leaves_nothing_behind)
{
    static const char *const names[] = {"b", "c", "d", "e", "f", "g"};
    SPAWN("a", .props.transactional = true);
    for (size_t i = 0; i < COUNT(names); i++) {
        SPAWN(names[i], .props.mailbox_max_bytes = 1);
        act("send a {send %s 1}", names[i]);
        expect("a", "send: a limit is reached");
    }
}

static void free_and_resume(belay_ctx *ctx, void *state, const belay_case *c, belay_rule *rule)
{
    (void)c;
    puppet *self = state;
    belay_free(ctx, self->on_heap);
    self->on_heap = NULL;
    rule->decision = BELAY_RESUME;
}

STORY(what_a_wrapper_frees_comes_back_with_the_state_that_points_to_it)
{
    SPAWN("a", .props.transactional = true, .props.wrapper = STRATEGY(.decide = free_and_resume));
    tell("a", "add", "add; fail db", "count");
    expect("a", "1/1");
}

THREADED(every_notice_arrives_before_the_system_has_stopped)
{
    enum { WATCHERS = 500, ROUNDS = 10 };
    for (int round = 0; round < ROUNDS; round++) {
        CONFIGURE(.log_level = BELAY_SILENT);
        SPAWN("a", .props.placement = BELAY_OWN_THREAD);
        act("watch a");
        /* The latest watchers are told first. */
        for (int i = 0; i < WATCHERS; i++) {
            belay_ctx *other;
            assert_ok(belay_ctx_open(the_system, &other));
            assert_ok(belay_watch(other, ref_of("a"), 0));
        }
        act("stop root");
        const belay_msg *msg;
        assert_ok(belay_receive(me, PATIENCE_MS, &msg));
        assert_int_equal(msg->type, BELAY_TERMINATED);
    }
}

static pthread_mutex_t users_mutex = PTHREAD_MUTEX_INITIALIZER;

static void report_under_mutex(void *user, const belay_event *event)
{
    (void)user;
    if (event->type != BELAY_EVENT_STUCK || event->actor.id != ref_of("a").id)
        return;
    note("stuck", "waiting");
    pthread_mutex_lock(&users_mutex);
    note("stuck", "reported");
    pthread_mutex_unlock(&users_mutex);
}

static void receive_under_mutex(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    pthread_mutex_lock(&users_mutex);
    puppet_receive(ctx, state, msg);
    pthread_mutex_unlock(&users_mutex);
}

THREADED(a_stuck_handler_goes_on_while_its_report_waits_for_it)
{
    CONFIGURE(.stuck_ms = 20, .on_event = report_under_mutex);
    role *a = DEFINE("a");
    a->props.receive = receive_under_mutex;
    spawn(a);
    act("send a {block; children}");
    await("stuck", "waiting");
    unblock();
    await("stuck", "reported");
    expect("a", "blocked, 0 children");
}

static void wait_for_mutex(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    note("c", "waiting");
    receive_under_mutex(ctx, state, msg);
}

THREADED(a_sender_is_released_although_a_replacement_has_taken_the_mark_away)
{
    SPAWN("b", .props.mailbox_mark_bytes = 1);
    DEFINE("plain");
    SPAWN("a", .props.placement = BELAY_OWN_THREAD);
    role *c = DEFINE("c");
    c->props.receive = wait_for_mutex;
    spawn(c);
    act("send a {borrow turn; send b 1; block; send b 2}");
    await("a", "blocked");
    act("replace b plain; ask b {reply hi}");

    /* While the worker is busy, the letter and the news of the pause become one wake-up. */
    pthread_mutex_lock(&users_mutex);
    act("send c 1");
    await("c", "waiting");
    unblock();
    await("a", "freed turn");
    pthread_mutex_unlock(&users_mutex);
    tell("a", "next");
    expect("a", "blocked, freed turn, next");
}

STORY(held_mail_counts_towards_the_default_ceiling_of_an_idle_actor)
{
    static char never_read;
    DEFINE("b", .on_start = "hold");
    SPAWN("a", .on_start = "spawn b");
    belay_msg large = {.type = SCRIPT};
    large.buffer = belay_buffer_wrap(me, BELAY_TURN, &never_read, ((size_t)256 << 20) - 16, NULL);
    assert_ok(belay_post(me, ref_of("b"), &large, 0));
    settle();
    tell("a", "send b 1");
    expect("a", "send: a limit is reached");
}
