/* Frames, and what a peer that misbehaves can and cannot do. */
#include "rig.h"

#include "support/gauge.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static const belay_net_options raw = {.framing = BELAY_RAW};

TEST_BOTH(lines_arrive_whole_however_they_are_cut)
{
    serve(0);
    dial(KEY, NULL);
    say(KEY, "one\r\ntwo\n\nth");
    expect(peer, BELAY_FRAME, "one");
    expect(peer, BELAY_FRAME, "two");
    expect(peer, BELAY_FRAME, "");
    say(KEY, "ree\r");
    say(KEY, "\nlast");
    assert_ok(belay_net_shutdown(peer, KEY));
    expect(peer, BELAY_FRAME, "three");
    assert_int_equal(expect(peer, BELAY_FRAME, "last")->tag, KEY);
    expect(peer, BELAY_EOF, "");
    expect(observer, STOPPED, "");
}

TEST_BOTH(a_prefix_has_the_width_and_byte_order_that_were_asked_for)
{
    serve(.framing = BELAY_PREFIXED, .prefix_bytes = 2, .prefix_little_endian = true);
    dial(KEY, &raw);
    assert_ok(belay_net_write(peer, KEY, "\7\0echo a\n", 9));
    const belay_msg *msg = expect(peer, BELAY_FRAME, NULL);
    assert_int_equal(msg->size, 4);
    assert_memory_equal(msg->data, "\2\0a\n", 4);

    serve(.framing = BELAY_PREFIXED);
    dial(KEY + 1, &(belay_net_options){.framing = BELAY_PREFIXED});
    assert_ok(belay_net_write(peer, KEY + 1, "\0\0\0\2hi\0\0\0\0", 10));
    expect(peer, BELAY_FRAME, "hi");
    expect(peer, BELAY_FRAME, "");
}

/* A digit gives the size of the rest. */
static size_t digit_frame_size(const char *bytes, size_t size)
{
    (void)size;
    return *bytes >= '0' && *bytes <= '9' ? (size_t)(*bytes - '0') + 1 : BELAY_BAD_FRAME;
}

TEST_BOTH(the_users_function_cuts_frames_and_may_refuse_them)
{
    serve(.frame_size = digit_frame_size);
    dial(KEY, &(belay_net_options){.frame_size = digit_frame_size});
    say(KEY, "2ab03x");
    expect(peer, BELAY_FRAME, "2ab");
    expect(peer, BELAY_FRAME, "0");
    say(KEY, "yz?");
    expect(peer, BELAY_FRAME, "3xyz");
    expect(observer, STOPPED, "net.frame");
}

TEST_BOTH(a_frame_past_the_limit_ends_only_its_connection)
{
    serve(.frame_max_bytes = 8);
    dial(1, NULL);
    dial(2, NULL);
    say(1, "12345678\r\n1234567890");
    expect(peer, BELAY_FRAME, "12345678");
    expect(observer, STOPPED, "net.frame");
    expect(peer, BELAY_EOF, "");
    say(2, "alive\n");
    expect(peer, BELAY_FRAME, "alive");
}

TEST_BOTH(an_oversized_prefix_is_refused_before_its_bytes_come)
{
    serve(.framing = BELAY_PREFIXED, .prefix_bytes = 8);
    dial(KEY, NULL);
    say(KEY, "\xff\xff\xff\xff\xff\xff\xff\xff");
    expect(observer, STOPPED, "net.frame");
}

TEST_BOTH(input_that_ends_inside_a_frame_is_a_failure)
{
    serve(.framing = BELAY_PREFIXED, .prefix_bytes = 1);
    dial(KEY, NULL);
    say(KEY, "\5abc");
    assert_ok(belay_net_shutdown(peer, KEY));
    expect(observer, STOPPED, "net.frame");
}

TEST_BOTH(a_large_frame_goes_there_and_back)
{
    static char frame[8 << 20];
    memset(frame, 'x', sizeof frame);
    belay_net_options options = {.framing = BELAY_PREFIXED, .frame_max_bytes = sizeof frame};
    serve_at("0", &options, NULL);
    dial(KEY, &options);
    assert_ok(belay_net_write_frame(peer, KEY, frame, sizeof frame));
    const belay_msg *msg = expect(peer, BELAY_FRAME, NULL);
    assert_int_equal(msg->size, sizeof frame);
    assert_true(memcmp(msg->data, frame, sizeof frame) == 0);
}

TEST_BOTH(text_cannot_smuggle_a_second_frame)
{
    serve(0);
    dial(1, NULL);
    dial(2, &(belay_net_options){.framing = BELAY_PREFIXED, .prefix_bytes = 1});
    assert_error(belay_net_write_frame(peer, 1, "a\nb", 3), BELAY_EINVAL);
    assert_error(belay_net_write_frame(peer, 2, (char[256]){0}, 256), BELAY_EINVAL);
}

TEST_BOTH(an_idle_peer_is_dropped_even_if_it_has_begun_a_frame)
{
    serve(.idle_ms = 30);
    dial(KEY, NULL);
    assert_error(belay_net_write(peer, KEY, "never fin", 9), BELAY_OK);
    expect(observer, STOPPED, "net.idle");
}

TEST_BOTH(a_peer_that_never_reads_is_dropped_in_bounded_memory)
{
    serve(.stall_ms = 50);
    dial(KEY, NULL);
    gauge_peak_bytes();
    for (int i = 0; i < 200; i++)
        say(KEY, "bulk 1000000\n");
    expect(observer, STOPPED, "net.stalled");
    assert_true(gauge_peak_bytes() < 16 << 20);
}

TEST_BOTH(output_past_its_ceiling_fails_the_writer)
{
    serve(.output_mark_bytes = SIZE_MAX, .output_max_bytes = 1 << 20);
    dial(KEY, NULL);
    for (int i = 0; i < 200; i++)
        say(KEY, "bulk 1000000\n");
    expect(observer, STOPPED, "net.overflow");
}

TEST_BOTH(a_slow_reader_gets_every_byte)
{
    serve(0);
    dial(KEY, &raw);
    for (int i = 0; i < 8; i++)
        say(KEY, "bulk 2300000\n");
    expect_bulk(8 * 2300000);
}

TEST(a_reader_that_takes_a_little_in_each_period_is_not_stalled)
{
    belay_kit *kit = belay_kit_create(NULL);
    rig_open(belay_kit_system(kit));
    serve(.stall_ms = 1000);
    dial(KEY, &raw);
    say(KEY, "bulk 2300000\n");
    for (int i = 0; i < 5; i++) {
        belay_kit_advance(kit, 900);
        expect(peer, BELAY_FRAME, NULL);
    }
    expect_nothing(observer);
    belay_kit_advance(kit, 1000);
    expect(observer, STOPPED, "net.stalled");
    assert_true(belay_kit_destroy(kit));
}

TEST_BOTH(a_clients_frames_wait_during_a_hold)
{
    serve(0);
    dial(KEY, NULL);
    say(KEY, "before\nhold\nafter\n");
    expect(peer, BELAY_FRAME, "before");
    expect(observer, QUESTION, NULL);
    expect_nothing(peer);
    assert_ok(belay_reply(observer, RELEASE, NULL, 0));
    expect(peer, BELAY_FRAME, "after");
}

TEST_REAL(a_reset_is_a_failure_of_that_connection)
{
    serve(0);
    int fd = raw_dial();
    raw_say(fd, "hello\ncut");
    raw_expect(fd, "hello\n");
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close(fd);
    expect(observer, STOPPED, "net.reset");
}

TEST_REAL(an_end_that_comes_with_the_last_bytes_is_seen)
{
    serve(0);
    for (int i = 0; i < 100; i++) {
        int fd = raw_dial();
        raw_say(fd, "note bye\n");
        close(fd);
        expect(observer, NOTE, "bye");
        expect(observer, STOPPED, "");
    }
}
