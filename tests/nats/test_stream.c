/* Frames, records and the reliable stream, over a simulated network and on a simulated clock. */
#include "nats/records.h"
#include "nats/stream.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum { WINDOW = 4096, PAYLOAD = 300, BEAT = 100, FLIGHTS = 256 };

static const belay__allocator allocator;
static const belay__stream_rules rules = {&allocator, WINDOW, BEAT};

typedef struct flight {
    size_t size;
    char bytes[BELAY__FRAME_HEADER + PAYLOAD];
} flight;

static bool emit(belay__stream *from, uint64_t now, flight *f)
{
    belay__frame frame;
    if (!belay__stream_next(from, now, PAYLOAD, &frame))
        return false;
    frame.node = frame.from_epoch = frame.to_epoch = 1;
    f->size = belay__frame_write(&frame, f->bytes);
    return true;
}

static void deliver(const flight *f, belay__stream *to, uint64_t now)
{
    belay__frame frame;
    assert_int_equal(belay__frame_read(f->bytes, f->size, &frame), BELAY__FRAME_OK);
    assert_int_equal(belay__stream_receive(to, &frame, now), BELAY__FRAME_OK);
    assert_true(to->in.size <= WINDOW);
}

/* Passes frames without loss until neither end has any; returns their number. */
static int exchange(belay__stream *a, belay__stream *b, uint64_t now)
{
    int frames = 0;
    for (flight f;; frames++) {
        if (emit(a, now, &f))
            deliver(&f, b, now);
        else if (emit(b, now, &f))
            deliver(&f, a, now);
        else
            return frames;
    }
}

static char byte_at(uint64_t position)
{
    return (char)belay__random(&position);
}

static void write_bytes(belay__stream *stream, size_t size)
{
    uint64_t position = stream->acked + stream->out.size;
    char *at = belay__buffer_extend(&stream->out, &allocator, size);
    for (size_t i = 0; i < size; i++)
        at[i] = byte_at(position + i);
}

static void read_bytes(belay__stream *stream, size_t size)
{
    assert_true(size <= stream->in.size);
    uint64_t position = stream->received - stream->in.size;
    for (size_t i = 0; i < size; i++)
        assert_int_equal(belay__buffer_data(&stream->in)[i], byte_at(position + i));
    belay__buffer_drop(&stream->in, size);
}

static int connect_ends(void **state)
{
    static belay__stream ends[2];
    ends[0] = ends[1] = (belay__stream){.rules = &rules};
    exchange(&ends[0], &ends[1], 0);
    *state = ends;
    return 0;
}

static int free_ends(void **state)
{
    belay__stream *ends = *state;
    belay__stream_free(&ends[0]);
    belay__stream_free(&ends[1]);
    return 0;
}

static void small_writes_share_a_frame(void **state)
{
    belay__stream *a = *state, *b = a + 1;
    for (int i = 0; i < 10; i++)
        write_bytes(a, 8);
    assert_int_equal(exchange(a, b, 1), 1);
    read_bytes(b, 80);
}

static void an_idle_stream_sends_only_heartbeats(void **state)
{
    belay__stream *a = *state, *b = a + 1;
    assert_int_equal(exchange(a, b, BEAT - 1), 0);
    assert_int_equal(exchange(a, b, BEAT), 2);
}

static void a_sender_stops_at_its_credit_until_the_receiver_reads(void **state)
{
    belay__stream *a = *state, *b = a + 1;
    write_bytes(a, 3 * WINDOW);
    for (int round = 0; round < 3; round++) {
        exchange(a, b, 1);
        assert_int_equal(b->in.size, WINDOW);
        read_bytes(b, WINDOW);
    }
    exchange(a, b, 1);
    assert_int_equal(a->out.size, 0);
}

static void a_gap_is_reported_once_and_repaired_without_a_timer(void **state)
{
    belay__stream *a = *state, *b = a + 1;
    flight f;
    write_bytes(a, 4 * PAYLOAD);
    assert_true(emit(a, 1, &f));
    int reports = 0;
    for (flight report; emit(a, 1, &f);) {
        deliver(&f, b, 1);
        if (emit(b, 1, &report) && reports++ == 0)
            deliver(&report, a, 1);
    }
    assert_int_equal(reports, 1);
    read_bytes(b, 4 * PAYLOAD);
}

static void a_heartbeat_uncovers_a_lost_last_frame(void **state)
{
    belay__stream *a = *state, *b = a + 1;
    write_bytes(a, 8);
    assert_true(emit(a, 1, &(flight){0}));
    exchange(a, b, BEAT);
    assert_int_equal(b->in.size, 0);
    exchange(a, b, 1 + BEAT);
    read_bytes(b, 8);
}

static void a_frame_that_contradicts_the_stream_changes_nothing(void **state)
{
    belay__stream *a = *state;
    belay__frame unsent = {.kind = BELAY__FRAME_DATA, .ack = 1, .limit = 2 * WINDOW};
    assert_int_equal(belay__stream_receive(a, &unsent, 1), BELAY__FRAME_MALFORMED);
    belay__frame greedy = {.kind = BELAY__FRAME_DATA, .offset = WINDOW, .payload = "x", .size = 1};
    assert_int_equal(belay__stream_receive(a, &greedy, 1), BELAY__FRAME_OVERSIZED);
    assert_int_equal(a->limit, WINDOW);
    assert_false(belay__stream_has_output(a));
}

/* Frames on their way to one end. */
typedef struct path {
    flight flights[FLIGHTS];
    size_t count;
} path;

static bool chance(uint64_t *random, uint64_t percent)
{
    return belay__random(random) % 100 < percent;
}

/* Loses, repeats and reorders about `trouble` percent of the frames each. */
static void carry(path *p, belay__stream *from, belay__stream *to, uint64_t now, uint64_t *random,
                  uint64_t trouble)
{
    while (p->count < FLIGHTS && emit(from, now, &p->flights[p->count]))
        p->count += !chance(random, trouble);
    while (p->count && chance(random, 80)) {
        size_t i = chance(random, trouble) ? belay__random(random) % p->count : 0;
        deliver(&p->flights[i], to, now);
        if (!chance(random, trouble))
            memmove(&p->flights[i], &p->flights[i + 1], (--p->count - i) * sizeof(flight));
    }
}

static void run_trial(belay__stream *ends, uint64_t seed)
{
    enum { TOTAL = 20000, PATIENCE = 1000000 };
    static path paths[2];
    paths[0].count = paths[1].count = 0;
    uint64_t random = seed, trouble = seed % 40;
    for (uint64_t now = 1; ends[0].acked < TOTAL || ends[1].acked < TOTAL; now++) {
        if (now == PATIENCE)
            fail_msg("no end to it with seed %d", (int)seed);
        for (int i = 0; i < 2; i++) {
            belay__stream *end = &ends[i];
            if (end->acked + end->out.size < TOTAL && belay__stream_has_room(end))
                write_bytes(end, 1 + belay__random(&random) % 1000);
            carry(&paths[i], end, &ends[!i], now, &random, trouble);
            if (chance(&random, 30))
                read_bytes(end, belay__random(&random) % (end->in.size + 1));
        }
    }
    for (int i = 0; i < 2; i++) {
        assert_true(ends[i].received >= TOTAL);
        read_bytes(&ends[i], ends[i].in.size);
    }
}

static void bytes_arrive_once_and_in_order_whatever_the_network_does(void **state)
{
    for (uint64_t seed = 0; seed < 120; seed++) {
        connect_ends(state);
        run_trial(*state, seed);
        free_ends(state);
    }
}

static void the_reader_tells_malformed_oversized_and_foreign_frames_apart(void **state)
{
    (void)state;
    static char bytes[BELAY__FRAME_HEADER + BELAY__FRAME_PAYLOAD_MAX + 1];
    belay__frame frame = {.kind = BELAY__FRAME_DATA, .node = 1, .from_epoch = 2, .to_epoch = 3};
    belay__frame_write(&frame, bytes);
    assert_int_equal(belay__frame_read(bytes, sizeof bytes - 1, &frame), BELAY__FRAME_OK);
    assert_int_equal(frame.to_epoch, 3);
    assert_int_equal(belay__frame_read(bytes, sizeof bytes, &frame), BELAY__FRAME_OVERSIZED);
    for (size_t size = 0; size < BELAY__FRAME_HEADER; size++)
        assert_int_equal(belay__frame_read(bytes, size, &frame), BELAY__FRAME_MALFORMED);
    bytes[4] = 99;
    assert_int_equal(belay__frame_read(bytes, BELAY__FRAME_HEADER, &frame), BELAY__FRAME_MALFORMED);
    bytes[3]++;
    assert_int_equal(belay__frame_read(bytes, 4, &frame), BELAY__FRAME_WRONG_VERSION);
}

static void a_record_is_given_only_when_it_is_whole_and_sound(void **state)
{
    (void)state;
    belay__buffer whole = {0}, part = {0};
    belay__wire wire = {.head = {.kind = BELAY__WIRE_TURN, .turn = 7, .size = 3}, .data = "hi"};
    belay__wire_head written = {0}, read = {0};
    assert_true(belay__records_add(&whole, &allocator, &written, &wire));
    for (size_t i = 0; i < whole.size; i++) {
        assert_int_equal(belay__records_take(&part, &read, &wire), BELAY__READ_NOTHING);
        assert_true(belay__buffer_add(&part, &allocator, belay__buffer_data(&whole) + i, 1));
    }
    assert_int_equal(belay__records_take(&part, &read, &wire), BELAY__READ_RECORD);
    assert_string_equal(wire.data, "hi");

    /* An absurd size is refused at once, not waited for. */
    assert_true(belay__buffer_add(&part, &allocator, &(uint64_t){UINT64_MAX}, sizeof(uint64_t)));
    assert_int_equal(belay__records_take(&part, &read, &wire), BELAY__READ_END);
    belay__buffer_free(&whole, &allocator);
    belay__buffer_free(&part, &allocator);
}

static void a_message_like_the_last_is_sent_without_its_head(void **state)
{
    (void)state;
    const belay__wire_head heads[] = {
        {.kind = BELAY__WIRE_TURN, .turn = 1, .size = 8, .type = 5},
        {.kind = BELAY__WIRE_TURN, .turn = 2, .size = 8, .type = 5},
        {.kind = BELAY__WIRE_DONE, .turn = 2},
        {.kind = BELAY__WIRE_TURN, .turn = 3, .size = 8, .type = 5},
        {.kind = BELAY__WIRE_TURN, .turn = 4, .size = 8, .type = 6},
    };
    const size_t sizes[] = {56, 16, 24, 16, 56};
    belay__buffer bytes = {0};
    belay__wire_head written = {0}, read = {0};
    belay__wire wire;
    for (uint64_t i = 0; i < sizeof heads / sizeof heads[0]; i++) {
        wire = (belay__wire){.head = heads[i], .data = &i};
        assert_true(belay__records_add(&bytes, &allocator, &written, &wire));
        assert_int_equal(bytes.size, sizes[i]);
        assert_int_equal(belay__records_take(&bytes, &read, &wire), BELAY__READ_RECORD);
        assert_memory_equal(&wire.head, &heads[i], sizeof wire.head);
        assert_memory_equal(wire.data, &i, wire.head.size);
    }

    /* A predicted record must follow a message, and be of its size. */
    assert_true(belay__buffer_add(&bytes, &allocator, &(uint64_t){BELAY__RECORD_PREDICTED}, 8));
    assert_int_equal(belay__records_take(&bytes, &read, &wire), BELAY__READ_END);
    assert_int_equal(belay__records_take(&bytes, &(belay__wire_head){0}, &wire), BELAY__READ_END);
    belay__buffer_free(&bytes, &allocator);
}

#define STREAM_TEST(name) cmocka_unit_test_setup_teardown(name, connect_ends, free_ends)

int main(void)
{
    const struct CMUnitTest tests[] = {
        STREAM_TEST(small_writes_share_a_frame),
        STREAM_TEST(an_idle_stream_sends_only_heartbeats),
        STREAM_TEST(a_sender_stops_at_its_credit_until_the_receiver_reads),
        STREAM_TEST(a_gap_is_reported_once_and_repaired_without_a_timer),
        STREAM_TEST(a_heartbeat_uncovers_a_lost_last_frame),
        STREAM_TEST(a_frame_that_contradicts_the_stream_changes_nothing),
        cmocka_unit_test(bytes_arrive_once_and_in_order_whatever_the_network_does),
        cmocka_unit_test(the_reader_tells_malformed_oversized_and_foreign_frames_apart),
        cmocka_unit_test(a_record_is_given_only_when_it_is_whole_and_sound),
        cmocka_unit_test(a_message_like_the_last_is_sent_without_its_head),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
