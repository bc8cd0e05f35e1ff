/* Cycles of pauses, asks, requests and supervision. A script of one letter counts as 18 bytes. */
#include "rig.h"

#define THREAD .props.placement = BELAY_OWN_THREAD
#define DEADLOCK "ask: waiting would never end"

STORY(an_ask_to_an_ancestor_that_waits_for_the_caller_to_end_is_a_deadlock)
{
    DEFINE("kid", THREAD);
    DEFINE("middle", .on_start = "spawn kid");
    SPAWN("p", .on_start = "spawn middle");
    settle();
    tell("kid", "send p {fail db}; ask p {reply hi} -1");
    expect("kid", DEADLOCK);
    tell("kid", "send p {stop self}; ask p {reply hi} -1");
    expect("kid", DEADLOCK);
}

STORY(a_parent_that_resumes_or_keeps_its_children_answers_their_asks)
{
    DEFINE("kid", THREAD);
    SPAWN("p", .props.keep_children = true,
          .props.wrapper = RULE(.kind = "db", .decision = BELAY_RESUME));
    tell("p", "spawn kid");
    tell("kid", "send p {fail db}; ask p {reply 1} -1; send p {fail bug}; ask p {reply 2} -1");
    expect("kid", "got 1, got 2");
}

STORY(an_ask_to_a_sibling_that_stops_only_after_the_caller_ends)
{
    DEFINE("old");
    DEFINE("young", THREAD, .on_stop = "ask old {reply hi} -1");
    SPAWN("p", .props.stop_in_order = true, .on_start = "spawn old; spawn young");
    tell("p", "fail db");
    expect("young", DEADLOCK);
}

STORY(a_cycle_of_asks_is_found_through_a_forward)
{
    SPAWN("a", THREAD);
    SPAWN("relay");
    tell("a", "ask relay {forward a {reply hi}} -1");
    expect("a", DEADLOCK);
}

STORY(an_ask_to_a_pool_is_a_deadlock_only_if_no_worker_can_ever_take_it)
{
    SPAWN("one", THREAD, .props.pool_size = 1);
    SPAWN("two", THREAD, .props.pool_size = 2);
    tell("one", "ask one x -1");
    tell("two", "ask two {reply hi} -1");
    tell("two", "ask two {ask two x -1; reply done} -1");
    expect("one", DEADLOCK);
    assert_like(heard("two"), "got hi, " DEADLOCK ", got done");
}

STORY(a_cycle_of_asks_is_found_through_a_pools_worker)
{
    SPAWN("pool", THREAD, .props.pool_size = 2);
    SPAWN("a", THREAD);
    tell("a", "ask pool {ask a x -1; reply done} -1");
    assert_like(heard("a|pool"), "*" DEADLOCK "*");
}

/* The consumer holds its mail until `request` is answered, and the producer pauses for it. */
static void consume_after(const char *request, uint32_t pool_size)
{
    char script[200];
    snprintf(script, sizeof script, "send consumer {hold; %s}; send consumer 1; send consumer 2",
             request);
    SPAWN("producer");
    SPAWN("consumer", .props.mailbox_mark_bytes = 20, .props.pool_size = pool_size,
          .on_runtime = "release");
    tell("producer", script);
    assert_like(heard("consumer"), "#1 *, 1, 2");
}

STORY(a_pause_is_lifted_for_the_request_of_an_actor_that_holds)
{
    consume_after("request producer {stop self} 1", 0);
}

STORY(a_pause_is_lifted_for_the_request_of_a_pools_worker)
{
    consume_after("request producer {stop self} 1", 1);
}

STORY(a_pause_is_lifted_for_a_request_that_was_forwarded)
{
    SPAWN("relay");
    consume_after("request relay {forward producer {stop self}} 1", 0);
}

STORY(a_pause_is_lifted_for_a_request_that_needs_another)
{
    SPAWN("relay", .on_runtime = "stop self");
    consume_after("request relay {request producer {stop self} 2} 1", 0);
}

STORY(a_pause_is_lifted_for_a_request_behind_another_hold)
{
    SPAWN("relay", .on_runtime = "release");
    consume_after("send relay {hold; request producer {stop self} 2}; request relay {stop self} 1",
                  0);
}

STORY(a_hold_for_a_request_to_somebody_else_keeps_its_senders_paused)
{
    SPAWN("mute");
    SPAWN("producer");
    SPAWN("consumer", .props.mailbox_mark_bytes = 20, .on_start = "hold; request mute keep 1",
          .on_runtime = "release");
    tell("producer", "send consumer 1; send consumer 2", "next");
    expect("producer", "");
    act("stop mute");
    expect("producer", "next");
}
