/* A pool's circuit breaker. */
#include "rig.h"

#include <belay/inspect.h>

#define BREAKER(failures) .props.pool_breaker = (failures), .props.pool_breaker_ms = 100

static const char *breaker_state(void)
{
    const belay_tree *tree;
    settle();
    assert_ok(belay_inspect_tree(the_system, &(belay_tree_options){.top = ref_of("pool")}, &tree));
    belay_breaker state = tree->actors->breaker;
    assert_int_equal(tree->actors->health == BELAY_HEALTH_FAILING, state > BELAY_BREAKER_CLOSED);
    belay_inspect_free(tree);
    return belay_breaker_name(state);
}

SEEDED(the_breaker_opens_for_a_time_and_a_good_trial_closes_it)
{
    SPAWN("pool", .props.pool_size = 2, BREAKER(2));
    assert_string_equal(breaker_state(), "closed");
    act("ask pool {fail db}; ask pool {fail db}; ask pool {reply hi}");
    expect("me", "ask: an actor failed, ask: an actor failed, ask: the circuit breaker is open");
    assert_string_equal(breaker_state(), "open");
    advance(99);
    expect("breaker", "open for 100 after 2");
    advance(1);
    assert_string_equal(breaker_state(), "half-open");
    act("ask pool {reply 1}; ask pool {reply 2}");
    expect("me", "got 1, got 2");
    expect("breaker", "half-open, closed");
}

STORY(the_ask_after_the_last_failure_is_refused_by_the_breaker_however_soon_it_comes)
{
    SPAWN("pool", .props.pool_size = 4, .props.pool_breaker = 1, .props.pool_breaker_ms = 600000);
    act("ask pool {fail db}; ask pool called");
    expect("me|pool", "me ask: an actor failed, me ask: the circuit breaker is open");
}

STORY(resumed_failures_do_not_open_the_breaker_and_a_success_ends_a_run)
{
    SPAWN("pool", .props.pool_size = 1, BREAKER(2),
          .props.wrapper = RULE(.kind = "parse", .decision = BELAY_RESUME));
    tell("pool", "fail parse", "fail parse", "fail db", "fail parse", "fine", "fail db", "fine");
    expect("pool|breaker", "pool fine, pool fine");
}

SEEDED(timeouts_open_the_breaker_in_a_worker_or_in_the_queue)
{
    SPAWN("pool", .props.pool_size = 1, BREAKER(3));
    act("ask pool keep 10; ask pool hold 10; ask pool queued 10; ask pool {reply hi}");
    expect("me", "ask: timed out, ask: timed out, ask: timed out, "
                 "ask: the circuit breaker is open");
}

SEEDED(the_breaker_admits_one_trial_and_opens_again_if_that_fails)
{
    SPAWN("pool", .props.pool_size = 3, BREAKER(1));
    tell("pool", "fail db");
    advance(100);
    act("request pool trial 1 10; request pool other 2; send pool waits");
    advance(10);
    expect("pool", "trial");
    expect("me", "#2 the circuit breaker is open, #1 timed out");
    advance(100);
    expect("pool", "waits");
    expect("breaker", "open for 100 after 1, half-open, open for 100 after 2, half-open, closed");
}

SEEDED(a_trial_that_is_resumed_leaves_the_breaker_to_the_next)
{
    SPAWN("pool", .props.pool_size = 1, BREAKER(1),
          .props.wrapper = RULE(.kind = "parse", .decision = BELAY_RESUME));
    tell("pool", "fail db", "fail parse");
    advance(100);
    act("ask pool {fail parse}; ask pool {reply hi}");
    expect("me", "ask: an actor failed, got hi");
    expect("breaker", "open for 100 after 1, half-open, closed");
}

SEEDED(an_open_breaker_keeps_sends_in_order_and_ends_the_asks_among_them)
{
    SPAWN("pool", .props.pool_size = 1, BREAKER(1));
    act("send pool {fail db}; send pool 1; request pool x 1; send pool 2; drain pool -1");
    expect("pool|me", "me #1 the circuit breaker is open");
    advance(100);
    expect("pool", "1, 2");
}

static uint64_t one_key(const belay_msg *msg)
{
    (void)msg;
    return 1;
}

SEEDED(a_keyed_pools_breaker_ends_the_asks_that_a_worker_already_has)
{
    SPAWN("pool", .props.pool_size = 2, BREAKER(1), .props.pool_key = one_key);
    act("send pool {fail db}; request pool called 1");
    expect("pool|me", "me #1 the circuit breaker is open");
}

SEEDED(the_breaker_outlasts_a_restart_of_its_pool_but_not_a_replacement)
{
    SPAWN("pool", .props.pool_size = 1, BREAKER(1),
          .props.wrapper = RULE(.decision = BELAY_ESCALATE));
    tell("pool", "fail db");
    assert_string_equal(breaker_state(), "open");
    act("replace pool pool");
    assert_string_equal(breaker_state(), "closed");
    expect("breaker", "open for 100 after 1, closed");
}
