/* Pools and their circuit breaker. */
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

SEEDED(the_breaker_fails_asks_at_once_until_a_worker_handles_a_message)
{
    SPAWN("pool", .props.pool_size = 2, .props.pool_breaker = 2, .props.wrapper = SLOW_RESTART);
    tell("pool", "fail db", "fail db", "1", "2");
    act("ask pool {reply hi}; clock");
    expect("me", "ask: the circuit breaker is open, 0 ms");
    advance(100);
    assert_int_equal(strlen(heard("pool")), strlen("1, 2"));
    tell("pool", "hold; timer 1 10", "fail db");
    act("ask pool {reply hi}; clock");
    expect("me", "got hi, 200 ms");
}

SEEDED(an_open_breaker_lets_an_idle_worker_try_and_ends_the_asks_that_wait)
{
    SPAWN("pool", .props.pool_size = 1, .props.pool_breaker = 2, .props.wrapper = SLOW_RESTART);
    act("send pool {fail db}; send pool {fail db}; request pool {reply hi} 1");
    advance(99);
    expect("me", "");
    advance(1);
    expect("me", "#1 the circuit breaker is open");
    advance(100);
    act("ask pool {reply hi}");
    expect("me", "got hi");
}

SEEDED(a_keyed_pool_has_a_breaker_too)
{
    SPAWN("pool", .props.pool_size = 1, .props.pool_breaker = 1, .props.pool_key = key_by_length,
          .props.wrapper = SLOW_RESTART);
    tell("pool", "fail db");
    act("ask pool {reply hi}");
    expect("me", "ask: the circuit breaker is open");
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
