/* Pools: sharing out mail, supervising the workers, and ending. */
#include "rig.h"

#define NAPPING .on_runtime = "release"
#define SLOW_RESTART RULE(.decision = BELAY_RESTART, .backoff_min_ms = 100, .backoff_max_ms = 100)

STORY(a_pool_is_the_parent_of_its_workers_and_has_started_once_they_have)
{
    DEFINE("pool", .hooks = true, .props.pool_size = 3);
    const belay_msg *msg;
    act("spawn pool; watch pool starts");
    assert_ok(belay_receive(me, PATIENCE_MS, &msg));
    assert_string_equal(trace_take("pool"), "start, start, start");
    act("ask pool {lookup ..; reply hi}; unwatch pool; stop pool");
    expect("me", "got hi");
    expect("pool", "found pool, stop, stop, stop");
}

SEEDED(mail_goes_to_whichever_worker_is_idle)
{
    SPAWN("pool", .props.pool_size = 2, NAPPING);
    tell("pool", "hold; timer 1 10", "clock", "clock", "hold; timer 2 20", "clock");
    expect("pool", "0 ms, 0 ms");
    advance(10);
    expect("pool", "tick 1, 10 ms");
}

SEEDED(work_routes_around_a_worker_that_backs_off)
{
    SPAWN("pool", .props.pool_size = 2, .props.wrapper = SLOW_RESTART);
    tell("pool", "fail db", "clock", "clock", "fail db", "clock");
    advance(500);
    expect("pool", "0 ms, 0 ms, 100 ms");
}

SEEDED(an_ask_that_has_expired_is_skipped)
{
    SPAWN("pool", .props.pool_size = 1, .props.wrapper = SLOW_RESTART);
    act("send pool {fail db}; request pool stale 1 50; request pool {reply fresh} 2 500");
    advance(200);
    expect("me", "#1 timed out, #2 fresh");
    expect("pool|dead", "dead pool {stale}");
}

static uint64_t key_by_length(const belay_msg *msg)
{
    return msg->size;
}

STORY(equal_keys_go_to_one_worker_in_order)
{
    SPAWN("pool", .props.pool_size = 4, .props.pool_key = key_by_length,
          .props.mailbox_mark_bytes = 40);
    tell("pool", "add; count", "add; count", "add; count", "add; count", "add; count");
    expect("pool", "1/1, 2/2, 3/3, 4/4, 5/5");
}

STORY(different_keys_spread_over_the_workers)
{
    SPAWN("pool", .props.pool_size = 2, .props.pool_key = key_by_length, .on_stop = "count");
    for (int i = 0; i < 20; i++)
        act("send pool {add;%*s}", i, "");
    act("drain pool -1");
    assert_null(strstr(heard("pool"), "20/20"));
}

STORY(a_pool_stops_with_its_last_worker_and_keys_move_on_until_then)
{
    SPAWN("pool", .props.pool_size = 2, .props.pool_key = key_by_length,
          .props.wrapper = RULE(.decision = BELAY_STOP));
    act("watch pool");
    tell("pool", "fail db");
    tell("pool", "working");
    expect("pool|me", "pool working");
    tell("pool", "fail db");
    assert_like(heard("me"), "pool terminated*");
    assert_like(heard("log"), "*E /pool: the pool stops*");
}

STORY(a_worker_retries_and_quarantines_like_any_actor)
{
    SPAWN("pool", .props.pool_size = 2, .props.quarantine = ref_of("me"),
          .props.wrapper = RULE(.decision = BELAY_RESTART, .retries = 1));
    act("ask pool {fail db}");
    expect("me", "ask: an actor failed, ? failed 2x with db on {fail db}");
}

SEEDED(a_keyed_pool_skips_an_ask_that_expired_in_its_workers_mailbox)
{
    SPAWN("pool", .props.pool_size = 1, .props.pool_key = key_by_length,
          .props.wrapper = SLOW_RESTART);
    act("send pool {fail db}; request pool stale 1 50; request pool {reply fresh} 2 500");
    advance(200);
    expect("me", "#1 timed out, #2 fresh");
    expect("pool|dead", "dead pool {stale}");
}

STORY(a_worker_keeps_a_stashed_message_whose_ask_it_has_answered)
{
    SPAWN("pool", .props.pool_size = 1, .props.pool_key = key_by_length);
    act("request pool {reply taken; later done} 1");
    tell("pool", "open");
    expect("pool", "done");
}

#define ONE_RESTART .max_restarts = 1, .when_spent = BELAY_ESCALATE

STORY(a_pool_without_a_strategy_passes_on_what_its_wrapper_escalates)
{
    DEFINE("pool", .props.pool_size = 1,
           .props.wrapper = RULE(.kind = "db", .decision = BELAY_RESTART, ONE_RESTART));
    SPAWN("p", .props.strategy = RULE(.decision = BELAY_STOP), .on_start = "spawn pool");
    settle();
    act("watch pool");
    tell("pool", "fail parse", "fail parse", "fail db", "alive");
    expect("pool|me", "pool alive");
    tell("pool", "fail db", "lost");
    expect("me", "pool terminated db");
    assert_like(heard("dead"), "* {lost}");
}

STORY(a_workers_failure_goes_to_the_pools_strategy_and_then_to_its_parent)
{
    DEFINE("pool", .props.pool_size = 2, .hooks = true,
           .props.strategy = STRATEGY(RULES({.kind = "db", .decision = BELAY_RESTART}),
                                      .scope = BELAY_ALL_FOR_ONE));
    SPAWN("p", .props.strategy = RULE(.kind = "parse", .decision = BELAY_RESUME),
          .on_start = "spawn pool");
    heard("pool|decided");
    tell("pool", "fail db");
    assert_like(heard("pool"), "restart db*restart db*start");
    tell("pool", "fail parse", "alive");
    expect("pool", "alive");
    expect("decided", "pool: restart ?, pool: escalate ?, p: resume pool");
}

static void resume_once(belay_ctx *ctx, void *state, const belay_case *c, belay_rule *rule)
{
    (void)ctx;
    (void)c;
    rule->decision = ((puppet *)state)->count++ ? BELAY_STOP : BELAY_RESUME;
}

STORY(a_pools_decider_has_state_of_its_own)
{
    SPAWN("pool", .props.pool_size = 1, .props.strategy = STRATEGY(.decide = resume_once));
    tell("pool", "add; fail db", "count", "fail db");
    expect("pool", "1/1");
    expect("decided", "pool: resume ?, pool: stop ?");
}

static void note_index(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    char channel[16];
    snprintf(channel, sizeof channel, "worker%u", belay_pool_index(ctx));
    note(channel, "%s", (const char *)msg->data);
    puppet_receive(ctx, state, msg);
}

static void send_to_all(const char *name, const char *script)
{
    belay_msg msg = message(script);
    assert_ok(belay_post(me, ref_of(name), &msg, BELAY_TO_ALL));
}

STORY(each_worker_gets_a_message_for_all_and_keeps_its_index)
{
    role *pool = DEFINE("pool", .props.pool_size = 3);
    pool->props.receive = note_index;
    spawn(pool);
    send_to_all("pool", "fail db");
    send_to_all("pool", "hi");
    expect("worker0", "fail db, hi");
    expect("worker1", "fail db, hi");
    expect("worker2", "fail db, hi");
    assert_int_equal(belay_pool_index(me), 0);
}

STORY(a_message_for_all_keeps_its_place_and_a_plain_actor_gets_it_once)
{
    SPAWN("pool", .props.pool_size = 1);
    SPAWN("a");
    act("send pool 1; send pool 2; send pool 3");
    send_to_all("pool", "all");
    send_to_all("a", "once");
    act("send pool 4; send pool 5");
    expect("pool", "1, 2, 3, all, 4, 5");
    expect("a", "once");
}

STORY(mail_that_waits_for_a_worker_becomes_dead_letters_in_order)
{
    SPAWN("pool", .props.pool_size = 2, .on_start = "hold");
    tell("pool", "1", "2");
    act("request pool 3 1; stop pool");
    expect("dead", "pool {1}, pool {2}, pool {3}");
    expect("me", "#1 the actor or system has stopped");
}

STORY(poison_lets_a_pool_finish_the_mail_before_it)
{
    SPAWN("pool", .props.pool_size = 2);
    act("watch pool; send pool x; send pool x; send pool x; poison pool; send pool late");
    expect("pool|me", "pool x, pool x, pool x, me pool terminated");
    expect("dead", "pool {late}");
}

STORY(draining_a_pool_finishes_all_its_mail)
{
    SPAWN("pool", .props.pool_size = 2);
    act("watch pool; send pool x; send pool {fail db}; send pool x; send pool x; drain pool -1");
    expect("pool|dead|me", "pool x, pool x, pool x, me pool terminated");
}

STORY(replacing_a_pool_replaces_each_worker)
{
    DEFINE("next", .hooks = true, .props.pool_size = 2);
    SPAWN("pool", .props.pool_size = 2);
    act("replace pool next");
    expect("next", "start, start");
    tell("pool", "hello");
    expect("pool|next", "next hello");
}

STORY(a_temporary_pool_can_be_replaced_like_any_temporary_actor)
{
    DEFINE("next", .props.pool_size = 2, .props.temporary = true);
    SPAWN("pool", .props.pool_size = 2, .props.temporary = true);
    act("replace pool next");
    tell("pool", "hello");
    expect("next|dead", "next hello");
}

STORY(a_pool_pushes_back_and_has_a_ceiling)
{
    SPAWN("pool", .props.pool_size = 2, .props.mailbox_mark_bytes = 20,
          .props.mailbox_max_bytes = 40, .on_start = "hold");
    SPAWN("a");
    tell("a", "send pool 1; send pool 2; send pool 3", "next");
    expect("a", "send: a limit is reached");
    act("stop pool");
    expect("a", "next");
}

THREADED(workers_on_their_own_threads_block_side_by_side)
{
    SPAWN("pool", .props.pool_size = 2, .props.placement = BELAY_OWN_THREAD);
    act("send pool {first; block}; send pool {second; block}");
    await("pool", "first");
    await("pool", "second");
    unblock();
    unblock();
    settle();
}
