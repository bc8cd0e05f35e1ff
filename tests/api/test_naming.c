/* Telling actors and messages apart: lists of children, tags on watches, and names of types. */
#include "rig.h"

#include <belay/inspect.h>

/* Spawns `type` more children, and replies with the list. */
static void spawn_and_list(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    for (uint32_t i = 0; i < msg->type; i++)
        belay_spawn(ctx, &(belay_props){0}, (char[]){(char)('a' + i), '\0'}, NULL, 0, NULL);
    const belay_ref *children = belay_children(ctx);
    belay_reply(ctx, 0, children, (belay_child_count(ctx) + 1) * sizeof *children);
}

static void expect_children(belay_ref parent, uint32_t to_spawn, const char *names)
{
    const belay_msg *reply;
    assert_ok(belay_ask(me, parent, &(belay_msg){.type = to_spawn}, PATIENCE_MS, &reply));
    const belay_ref *children = reply->data;
    assert_int_equal(reply->size, (strlen(names) + 1) * sizeof *children);
    for (belay_ref child; *names; names++) {
        assert_ok(belay_lookup(me, (char[]){'/', 'p', '/', *names, '\0'}, &child));
        assert_int_equal(children++->id, child.id);
    }
    assert_int_equal(children->id, 0);
}

STORY(children_are_listed_oldest_first_until_they_are_gone)
{
    belay_ref parent, child;
    assert_ok(belay_spawn(me, &(belay_props){.receive = spawn_and_list}, "p", NULL, 0, &parent));
    expect_children(parent, 0, "");
    expect_children(parent, 3, "abc");
    assert_ok(belay_lookup(me, "/p/a", &child));
    assert_ok(belay_stop(me, child));
    settle();
    expect_children(parent, 0, "bc");
    expect_children(parent, 1, "bca");
    assert_int_equal(belay_children(me)->id, 0);
}

static void expect_notice(uint32_t type, uint64_t tag)
{
    const belay_msg *msg;
    assert_ok(belay_receive(me, PATIENCE_MS, &msg));
    assert_int_equal(msg->type, type);
    assert_int_equal(msg->tag, tag);
}

STORY(each_notice_of_a_watch_has_its_latest_tag)
{
    SPAWN("a");
    belay_ref a = ref_of("a");
    assert_ok(belay_watch_tagged(me, a, BELAY_WATCH_START, 7));
    expect_notice(BELAY_STARTED, 7);
    assert_ok(belay_watch(me, a, BELAY_WATCH_RESTARTS));
    assert_ok(belay_replace(me, a, NULL, NULL, 0));
    expect_notice(BELAY_RESTARTED, 7);
    assert_ok(belay_watch_tagged(me, a, 0, UINT64_MAX));
    assert_ok(belay_stop(me, a));
    expect_notice(BELAY_TERMINATED, UINT64_MAX);
    assert_ok(belay_watch_tagged(me, a, 0, 9));
    expect_notice(BELAY_TERMINATED, 9);
    assert_ok(belay_watch(me, a, 0));
    expect_notice(BELAY_TERMINATED, 0);
}

static const char *const names[] = {[SCRIPT] = "RUN", [3] = "two\nlines"};

STORY(the_log_and_the_history_name_a_failed_message)
{
    CONFIGURE(BELAY_TYPE_NAMES(names));
    SPAWN("a");
    tell("a", "fail db");
    assert_like(heard("log"), "*failed on message RUN: db*");
    const belay_history *history;
    assert_ok(belay_inspect_history(the_system, 1, &history));
    assert_string_equal(history->incidents->msg_name, "RUN");
    belay_inspect_free(history);
    assert_ok(belay_send(me, ref_of("a"), BELAY_KILL, NULL, 0));
    assert_like(heard("log"), "*failed on message BELAY_KILL: kill*");
}

STORY(a_dead_letter_shows_its_escaped_name_or_else_its_number)
{
    CONFIGURE(BELAY_TYPE_NAMES(names));
    belay_ref deaf;
    assert_ok(belay_spawn(me, &(belay_props){0}, "deaf", NULL, 0, &deaf));
    for (uint32_t type = 1; type <= 4; type++)
        assert_ok(belay_send(me, deaf, type, NULL, 0));
    assert_like(heard("log"), "*type RUN and*type 2 and*type two\\*lines and*type 4 and*");

    belay_system *refused;
    assert_refused(belay_system_create(&(belay_config){.type_name_count = 1}, &refused),
                   "type_names");
}
