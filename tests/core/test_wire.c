/* The records between a host and a guest. tests/isolate fuzzes the reader. */
#include "remote/wire.h"
#include "support/suite.h"

static const char text[] = "some bytes that fill a few words";
static uint64_t encoded[128];

static bool is_taken(belay__wire wire)
{
    belay__wire_write(&wire, encoded);
    return belay__wire_read(encoded, sizeof encoded, &wire);
}

#define TAKEN(bytes, ...) is_taken((belay__wire){.head = {__VA_ARGS__}, .data = (bytes)})

static void check_round_trip(belay__wire sent)
{
    belay__wire got;
    size_t size = belay__wire_size(&sent);
    memset(encoded, 0xff, sizeof encoded);
    belay__wire_write(&sent, encoded);
    assert_null(memchr(encoded, 0xff, size));
    assert_int_equal(encoded[size / 8], UINT64_MAX);

    for (size_t cut = 0; cut < size; cut++)
        assert_int_equal(belay__wire_read(encoded, cut, &got), 0);
    assert_int_equal(belay__wire_read(encoded, sizeof encoded, &got), size);
    assert_memory_equal(&got.head, &sent.head, sizeof got.head);
    assert_memory_equal(got.data, text, sent.head.size);
    assert_int_equal(got.buffer_size, sent.buffer_size);
    assert_memory_equal(got.buffer, text + 1, sent.buffer_size);
}

TEST(a_record_comes_back_whole_with_zeroed_padding_or_not_at_all)
{
    for (uint32_t size = 0; size < 18; size++) {
        for (size_t shared = 0; shared < 18; shared++) {
            belay_buffer buffer = {(char *)text + 1, shared - 1};
            belay_msg msg = {3, size, {4}, text, shared ? &buffer : NULL, 5};
            belay__wire turn = {.head = {.kind = BELAY__WIRE_TURN, .turn = 1, .options = 2}};
            belay__wire effect = {
                .head = {
                    .kind = BELAY__WIRE_EFFECT, .op = 6, .ref = {7}, .time_ms = 8, .period_ms = 9}};
            belay__wire_carry(&turn, &msg);
            belay__wire_carry(&effect, &msg);
            check_round_trip(turn);
            check_round_trip(effect);
        }
    }
    check_round_trip((belay__wire){.head = {.kind = BELAY__WIRE_DONE, .turn = 1}});
}

TEST(each_kind_takes_only_the_data_that_it_should_have)
{
    assert_false(TAKEN(NULL, .kind = 0) || TAKEN(NULL, .kind = 200));
    assert_true(TAKEN(text, .kind = BELAY__WIRE_START, .size = 3));
    assert_false(TAKEN(NULL, .kind = BELAY__WIRE_START, .flags = BELAY__WIRE_BUFFER));
    assert_true(TAKEN(NULL, .kind = BELAY__WIRE_STOP, .options = BELAY_RESTARTING));
    assert_false(TAKEN(NULL, .kind = BELAY__WIRE_STOP, .options = BELAY_RESTARTING + 1));
    assert_true(TAKEN(NULL, .kind = BELAY__WIRE_HALT));
    assert_false(TAKEN(text, .kind = BELAY__WIRE_HALT, .size = 1));
    assert_false(TAKEN(NULL, .kind = BELAY__WIRE_LOST));
    assert_true(TAKEN(text, .kind = BELAY__WIRE_ANSWER, .size = sizeof text));
    assert_false(TAKEN(text, .kind = BELAY__WIRE_ANSWER, .size = sizeof text - 1));
    assert_false(TAKEN(text, .kind = BELAY__WIRE_ANSWER, .size = sizeof text, .options = 99));
}

TEST(a_failure_must_have_ended_texts_and_true_booleans)
{
    static const size_t weak_spots[] = {
        offsetof(belay_failure, text) - 1, offsetof(belay_failure, file) - 1,
        offsetof(belay_failure, line) - 1, offsetof(belay_failure, at_start),
        offsetof(belay_failure, state_lost)};
    char failure[sizeof(belay_failure)] = "";
    assert_false(TAKEN(failure, .kind = BELAY__WIRE_DONE, .size = sizeof failure));
    failure[0] = 'k';
    assert_true(TAKEN(failure, .kind = BELAY__WIRE_DONE, .size = sizeof failure));
    for (size_t i = 0; i < COUNT(weak_spots); i++) {
        failure[weak_spots[i]] = 2;
        assert_false(TAKEN(failure, .kind = BELAY__WIRE_DONE, .size = sizeof failure));
        failure[weak_spots[i]] = 0;
    }
}
