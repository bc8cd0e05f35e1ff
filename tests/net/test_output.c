/* Writes as effects, the order of replies, and closing. */
#include "rig.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static const belay_net_options raw = {.framing = BELAY_RAW};
static const belay_rule resume_all[] = {{.kind = "test", .decision = BELAY_RESUME}};
static const belay_strategy resuming = {BELAY_RULES(resume_all)};

/* The linker sends the program's calls of these two here. */
static _Atomic int system_calls;
ssize_t __real_send(int fd, const void *data, size_t size, int flags);
ssize_t __wrap_send(int fd, const void *data, size_t size, int flags);
ssize_t __real_sendmsg(int fd, const struct msghdr *message, int flags);
ssize_t __wrap_sendmsg(int fd, const struct msghdr *message, int flags);

ssize_t __wrap_send(int fd, const void *data, size_t size, int flags)
{
    system_calls++;
    return __real_send(fd, data, size, flags);
}

ssize_t __wrap_sendmsg(int fd, const struct msghdr *message, int flags)
{
    system_calls++;
    return __real_sendmsg(fd, message, flags);
}

TEST_REAL(the_writes_of_a_turn_and_of_a_pipeline_leave_in_one_system_call)
{
    serve(0);
    int fd = raw_dial();
    char bytes[23000];
    raw_say(fd, "bulk 23000\n");
    assert_int_equal(recv(fd, bytes, sizeof bytes, MSG_WAITALL), sizeof bytes);
    system_calls = 0;
    raw_say(fd, "bulk 23000\n"); /* which is ten writes */
    assert_int_equal(recv(fd, bytes, sizeof bytes, MSG_WAITALL), sizeof bytes);
    raw_say(fd, "a\nb\nc\nd\n");
    raw_expect(fd, "a\nb\nc\nd\n");
    assert_int_equal(system_calls, 2 + 2);
    close(fd);
}

TEST_BOTH(a_failed_transactional_turn_writes_nothing)
{
    serve_at("0", NULL, &(belay_props){.transactional = true, .wrapper = &resuming});
    dial(KEY, NULL);
    say(KEY, "before\nfail never\nafter\n");
    expect(peer, BELAY_FRAME, "before");
    expect(peer, BELAY_FRAME, "after");
}

TEST_BOTH(a_failed_plain_turn_keeps_its_writes)
{
    serve(0);
    dial(KEY, NULL);
    say(KEY, "fail sorry\nnever\n");
    expect(peer, BELAY_FRAME, "sorry");
    expect(peer, BELAY_EOF, "");
    expect(observer, STOPPED, "test");
}

static void undone_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    if (msg->type != BELAY_FRAME)
        return;
    belay_net_connect(ctx, KEY, rig_address, NULL);
    belay_net_printf(ctx, KEY, "note %s\n", (const char *)msg->data);
    belay_net_close(ctx, KEY);
    if (strcmp(msg->data, "undone") == 0) {
        belay_net_close(ctx, BELAY_CLIENT);
        belay_fail(ctx, "test", "as asked");
    }
}

TEST_BOTH(a_failed_transactional_turn_neither_opens_nor_closes)
{
    serve_at(
        "0", NULL,
        &(belay_props){.receive = undone_receive, .transactional = true, .wrapper = &resuming});
    dial(KEY, NULL);
    serve(0);
    say(KEY, "undone\ndone\n");
    expect(observer, NOTE, "done");
    expect(observer, STOPPED, "");
    expect_nothing(observer);
}

static void answer(belay_ref asker, const char *text)
{
    assert_ok(belay_send(observer, asker, ANSWER, text, strlen(text)));
}

TEST_BOTH(replies_keep_the_order_of_their_requests)
{
    serve(0);
    dial(KEY, NULL);
    say(KEY, "0\nask 1\n2\nask 3\nask 4\n5\n");
    belay_ref first = expect(observer, QUESTION, "1")->sender;
    belay_ref second = expect(observer, QUESTION, "3")->sender;
    answer(expect(observer, QUESTION, "4")->sender, "4");
    answer(second, "3");
    expect(peer, BELAY_FRAME, "0");
    expect_nothing(peer);
    answer(first, "ask again"); /* which keeps the first place */
    answer(expect(observer, QUESTION, "again")->sender, "1");
    for (char text[] = "1"; *text <= '5'; ++*text)
        expect(peer, BELAY_FRAME, text);
}

TEST_BOTH(frames_wait_while_the_pipeline_is_full)
{
    serve(.pipeline_max = 2);
    dial(KEY, NULL);
    say(KEY, "ask 1\nask 2\nask 3\n");
    belay_ref first = expect(observer, QUESTION, "1")->sender;
    expect(observer, QUESTION, "2");
    expect_nothing(observer);
    answer(first, "1");
    expect(observer, QUESTION, "3");
}

TEST_BOTH(a_close_or_a_bad_frame_or_the_end_of_input_waits_for_the_answers)
{
    serve(.frame_max_bytes = 8);
    const char *endings[] = {"close\nnever\n", "far too long\n", ""};
    for (uint64_t key = 0; key < COUNT(endings); key++) {
        dial(key, NULL);
        assert_ok(belay_net_printf(peer, key, "ask 1\n2\n%s", endings[key]));
        assert_ok(belay_net_shutdown(peer, key));
        belay_ref asker = expect(observer, QUESTION, "1")->sender;
        expect_nothing(peer);
        answer(asker, "1");
        expect(peer, BELAY_FRAME, "1");
        expect(peer, BELAY_FRAME, "2");
        expect(peer, BELAY_EOF, "");
        expect(observer, STOPPED, key == 1 ? "net.frame" : "");
    }
}

TEST_BOTH(a_request_that_gets_no_reply_keeps_its_place_too)
{
    serve(0);
    dial(KEY, NULL);
    say(KEY, "ask 1\n2\n");
    expect(observer, QUESTION, "1");
    belay_ctx_close(observer);
    expect(peer, BELAY_FRAME, "no reply");
    expect(peer, BELAY_FRAME, "2");
}

TEST_BOTH(all_output_is_sent_after_a_close_or_a_stop)
{
    serve(.output_mark_bytes = SIZE_MAX);
    const char *endings[] = {"close", "stop"};
    for (uint64_t key = 0; key < COUNT(endings); key++) {
        dial(key, &raw);
        assert_ok(belay_net_printf(peer, key, "bulk 12000000\n%s\n", endings[key]));
        assert_ok(belay_system_settle(rig_system, PATIENCE_MS));
        expect_bulk(12000000);
        expect(peer, BELAY_EOF, "");
    }
}

TEST_REAL(input_that_comes_after_a_close_does_not_destroy_the_last_output)
{
    enum { SIZE = 460000 };
    static char bytes[SIZE];
    serve(0);
    int fd = raw_dial();
    raw_say(fd, "bulk 460000\nclose\n");
    assert_int_equal(recv(fd, bytes, 1, 0), 1);
    for (size_t done = 1; done < SIZE;) {
        send(fd, "more\n", 5, MSG_NOSIGNAL);
        ssize_t size = recv(fd, bytes, 32 << 10, 0);
        assert_true(size > 0);
        done += (size_t)size;
    }
    close(fd);
}

TEST_BOTH(a_drain_sends_what_waits_and_leaves_idle_clients)
{
    serve(0);
    dial(1, &raw);
    dial(2, &raw);
    say(2, "note here\n");
    expect(observer, NOTE, "here");
    say(1, "note there\nbulk 11500000\n");
    expect(observer, NOTE, "there");
    expect_nothing(observer);
    say(1, "bulk 23\n"); /* which is still unread when the drain begins */
    assert_ok(belay_drain(observer, rig_server, BELAY_FOREVER));
    expect(observer, STOPPED, "");
    assert_ok(belay_net_close(peer, 2));
    expect_bulk(11500000 + 23);
    expect(peer, BELAY_EOF, "");
    expect(observer, STOPPED, "");
}

TEST_BOTH(after_a_shutdown_input_still_flows)
{
    serve(0);
    dial(KEY, NULL);
    say(KEY, "last\nshutdown\n");
    expect(peer, BELAY_FRAME, "last");
    expect(peer, BELAY_EOF, "");
    say(KEY, "dropped\nnote heard\n");
    expect(observer, NOTE, "heard");
    assert_ok(belay_net_close(peer, KEY));
    expect(observer, STOPPED, "");
}

static void say_goodbye(belay_ctx *ctx, void *state, belay_stop_reason why,
                        const belay_failure *cause)
{
    (void)state, (void)why;
    belay_net_printf(ctx, BELAY_CLIENT, "bye: %s\n", cause ? cause->kind : "");
}

TEST_BOTH(the_stop_hook_can_say_why)
{
    serve_at("0", &(belay_net_options){.frame_max_bytes = 2}, &(belay_props){.stop = say_goodbye});
    dial(KEY, NULL);
    say(KEY, "long\n");
    expect(peer, BELAY_FRAME, "bye: net.frame");
    expect(peer, BELAY_EOF, "");
}

TEST_REAL(an_actor_on_its_own_thread_serves_a_connection)
{
    serve_at("0", NULL, &(belay_props){.placement = BELAY_OWN_THREAD});
    dial(KEY, NULL);
    say(KEY, "a\nask b\nc\n");
    answer(expect(observer, QUESTION, "b")->sender, "b");
    for (char text[] = "a"; *text <= 'c'; ++*text)
        expect(peer, BELAY_FRAME, text);
}
