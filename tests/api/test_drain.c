/* What a drain waits for, and the notice that it has begun. */
#include "rig.h"

SEEDED(a_drain_waits_for_the_reply_or_the_timeout_of_each_request)
{
    SPAWN("slow", .on_runtime = "send kept hi");
    SPAWN("mute");
    SPAWN("a", .on_stop = "clock");
    act("send a {request slow {keep; timer 1 30} 1; request mute keep 2 50}; drain a 1000");
    advance(100);
    expect("a|dead", "a #1 hi, a #2 timed out, a 50 ms");
}

SEEDED(children_drain_only_after_their_parent_has_had_its_replies)
{
    SPAWN("slow", .on_runtime = "send kept hi");
    DEFINE("kid");
    SPAWN("p", .on_start = "spawn kid", .on_runtime = "send kid last");
    act("send p {request slow {keep; timer 1 30} 1}; drain p 1000");
    advance(100);
    expect("kid|dead", "kid last");
}

SEEDED(a_request_that_is_never_answered_ends_at_the_deadline)
{
    SPAWN("mute");
    SPAWN("a", .on_stop = "clock");
    act("send a {request mute keep 1}; drain a 40");
    advance(100);
    expect("a", "40 ms");
}

STORY(a_stashed_reply_does_not_keep_a_drain_waiting)
{
    SPAWN("b");
    SPAWN("a", .on_runtime = "later");
    act("watch a; send a {request b {stop self} 1}; drain a -1");
    expect("me", "a terminated");
}

STORY(only_an_actor_that_asks_is_told_of_its_drain_and_only_once)
{
    DEFINE("kid", .props.notify_drain = true, .hooks = true);
    SPAWN("p", .on_start = "spawn kid");
    heard("kid");
    act("drain p -1; drain p -1");
    expect("p|kid", "kid draining, kid stop");
}

STORY(the_notice_passes_a_hold_and_the_mail_that_waits)
{
    SPAWN("a", .props.notify_drain = true, .on_start = "hold", .on_runtime = "release");
    tell("a", "1");
    act("watch a; drain a -1");
    expect("a|me", "a draining, a 1, me a terminated");
}

STORY(a_fresh_instance_is_told_again_unless_the_notice_was_what_failed)
{
    SPAWN("a", .props.notify_drain = true, .on_start = "hold", .on_runtime = "release");
    tell("a", "fail db");
    act("drain a -1");
    expect("a", "draining, draining");
    SPAWN("b", .props.notify_drain = true, .on_runtime = "fail db");
    act("watch b; drain b -1");
    expect("b|me", "b draining, me b terminated");
}

STORY(each_worker_of_a_pool_is_told)
{
    SPAWN("pool", .props.notify_drain = true, .props.pool_size = 2);
    act("drain pool -1");
    expect("pool", "draining, draining");
}
