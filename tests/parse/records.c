/* Which lines make one record: stack traces, and container lines in pieces. */
#include "expect.h"

#define FAILED "2024-03-09 14:05:07 ERROR failed"
#define NEXT "\n2024-03-09 14:05:07 INFO next"
#define NEXT_ROW "<" T "|info||||next|>"
#define EXPECT_JOINED(trace) EXPECT(FAILED trace NEXT, "<" T "|error||||failed" trace "|>" NEXT_ROW)

#define JAVA                                                                                       \
    "java.lang.IllegalStateException: no\n\tat a.B.c(B.java:1)\nCaused by: a.b.NotFound\n\tat "    \
    "a.B.d(B.java:2)\n\t... 3 more"
#define PYTHON                                                                                     \
    "Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\n    "               \
    "f()\nKeyError: 'k'"
#define GO                                                                                         \
    "goroutine 1 [running]:\nnet/http.(*conn).serve(0xc0, {0x1, 0x2})\n\t/src/server.go:9 "        \
    "+0x1d\ncreated by main.main\n\t/src/main.go:3"

#define DOCKER(stream, log)                                                                        \
    "{\"log\":\"" log "\",\"stream\":\"" stream "\",\"time\":\"2024-03-09T14:05:07.000000001Z\"}"  \
    "\n"
#define CRI(rest) "2024-03-09T14:05:07.000000001Z " rest "\n"
#define OUT_ROW(message) "<" T "|||||" message "|{\"stream\":\"stdout\"}>"

TEST(a_java_trace_joins_its_record)
{
    EXPECT_JOINED("\n" JAVA);
    EXPECT_JOINED("\n\n" JAVA);
    EXPECT_JOINED("\njava.lang.AssertionError: expected\nsomething else\n\tat a.B.c(B.java:1)");
}

TEST(a_python_traceback_joins_its_record_with_its_chain)
{
    EXPECT_JOINED("\n" PYTHON);
    EXPECT_JOINED(
        "\n" PYTHON
        "\n\nDuring handling of the above exception, another exception occurred:\n\n" PYTHON);
    EXPECT("ERROR:root:failed\n" PYTHON, "<|error||||failed\n" PYTHON "|{\"logger\":\"root\"}>");
}

TEST(a_go_trace_joins_its_record)
{
    EXPECT_JOINED("\n" GO);
    EXPECT("2024-03-09T14:05:07Z\tERROR\tfailed\nmain.run\n\t/src/main.go:3" NEXT,
           "<" T "|error||||failed\nmain.run\n\t/src/main.go:3|>" NEXT_ROW);
}

TEST(a_crash_is_a_record_of_its_own)
{
    EXPECT_AS("go", FAILED "\npanic: nil map\n\n" GO "\nexit status 2" NEXT,
              "<" T "|error||||failed|><|fatal||||panic: nil map\n\n" GO
              "\nexit status 2|>" NEXT_ROW);
    EXPECT("Exception in thread \"main\" " JAVA,
           "<|error||||Exception in thread \"main\" " JAVA "|>");
    EXPECT(PYTHON "\n" PYTHON, "<|error||||" PYTHON "|><|error||||" PYTHON "|>");
}

TEST(a_stray_line_is_not_hidden_in_the_record_before_it)
{
    EXPECT(FAILED "\nstray", "<" T "|error||||failed|><|||||stray|>");
    EXPECT(FAILED "\n" JAVA "\nstray", "<" T "|error||||failed\n" JAVA "|><|||||stray|>");
    EXPECT(FAILED "\n" PYTHON "\nstray", "<" T "|error||||failed\n" PYTHON "|><|||||stray|>");
    EXPECT(FAILED "\n  2024-03-09 14:05:07 x",
           "<" T "|error||||failed|><|||||  2024-03-09 14:05:07 x|>");
    EXPECT("list\n  at noon\n\nend", "<|||||list|><|||||  at noon|><||||||><|||||end|>");
}

TEST(line_ends_do_not_change_the_message)
{
    EXPECT(FAILED "\r\n\tat a.B.c(B.java:1)\r\n\r\n" NEXT,
           "<" T "|error||||failed\n\tat a.B.c(B.java:1)|>" NEXT_ROW);
}

TEST(container_lines_are_unwrapped)
{
    EXPECT(DOCKER("stdout", "a \\\"b\\\"\\r\\n") CRI("stdout F c") CRI("stdout F"),
           OUT_ROW("a \"b\"") OUT_ROW("c") OUT_ROW(""));
    EXPECT("{\"time\": \"2024-03-09T14:05:07Z\", \"attrs\": {\"a\": 1}, \"stream\": \"stderr\", "
           "\"log\": \"x\\n\"}",
           "<" T "|||||x|{\"stream\":\"stderr\",\"attrs\":{\"a\": 1}}>");
}

TEST(what_a_container_wrote_gives_the_level_and_the_fields)
{
    EXPECT(CRI("stdout F {\"level\":\"warn\",\"msg\":\"slow\",\"ms\":9}"),
           "<" T "|warn||||slow|{\"ms\":9,\"stream\":\"stdout\"}>");
    EXPECT(DOCKER("stdout", "2020-01-01 00:00:00 INFO up\\n"),
           "<" T "|info||||2020-01-01 00:00:00 INFO up|{\"stream\":\"stdout\"}>");
}

TEST(pieces_of_a_container_line_make_one_row)
{
    EXPECT(DOCKER("stdout", "a") DOCKER("stdout", "b\\\\n") DOCKER("stdout", "c\\n")
               DOCKER("stdout", "d\\n"),
           OUT_ROW("ab\\nc") OUT_ROW("d"));
    EXPECT(CRI("stdout P a ") CRI("stdout P b") CRI("stdout F c") CRI("stdout F d"),
           OUT_ROW("a bc") OUT_ROW("d"));
}

TEST(a_piece_does_not_continue_the_other_stream)
{
    EXPECT(CRI("stdout P a") CRI("stderr F b") CRI("stdout F c"),
           OUT_ROW("a") "<" T "|||||b|{\"stream\":\"stderr\"}>" OUT_ROW("c"));
}

TEST(a_trace_in_a_container_log_joins_its_record)
{
    EXPECT(DOCKER("stdout", "failed\\n") DOCKER("stdout", "a.BadException\\n")
               DOCKER("stdout", "\\u0009at a.B.c(B.java:1)\\n") DOCKER("stdout", "next\\n"),
           OUT_ROW("failed\na.BadException\n\tat a.B.c(B.java:1)") OUT_ROW("next"));
}

TEST(a_character_that_the_runtime_cut_in_two_is_whole)
{
    EXPECT(CRI("stdout P caf\xC3") CRI("stdout F \xA9\xFF"),
           "<" T "|||||caf\xC3\xA9\xEF\xBF\xBD|{\"stream\":\"stdout\",\"_escaped\":3}>");
}

TEST(a_pattern_can_say_where_records_start)
{
    EXPECT_WITH("before\nit\n" FAILED "\nstray\n\npanic: no" NEXT,
                "<|||||before\nit|><" T "|error||||failed\nstray\n\npanic: no|>" NEXT_ROW,
                .record_start = "^\\d{4}-");
    EXPECT_WITH("{\n  \"msg\": \"a\"\n}\n{\"msg\":\"b\"}", "<|||||a|><|||||b|>",
                .record_start = "^\\{", .format = "json");
    EXPECT_WITH(CRI("stdout F > a") CRI("stdout F b") CRI("stdout F > c"),
                OUT_ROW("> a\nb") OUT_ROW("> c"), .record_start = "^>");
    EXPECT_WITH("", "--record-start: missing closing parenthesis at offset 1", .record_start = "(");
}

int run_record_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_java_trace_joins_its_record),
        cmocka_unit_test(a_python_traceback_joins_its_record_with_its_chain),
        cmocka_unit_test(a_go_trace_joins_its_record),
        cmocka_unit_test(a_crash_is_a_record_of_its_own),
        cmocka_unit_test(a_stray_line_is_not_hidden_in_the_record_before_it),
        cmocka_unit_test(line_ends_do_not_change_the_message),
        cmocka_unit_test(container_lines_are_unwrapped),
        cmocka_unit_test(what_a_container_wrote_gives_the_level_and_the_fields),
        cmocka_unit_test(pieces_of_a_container_line_make_one_row),
        cmocka_unit_test(a_piece_does_not_continue_the_other_stream),
        cmocka_unit_test(a_trace_in_a_container_log_joins_its_record),
        cmocka_unit_test(a_character_that_the_runtime_cut_in_two_is_whole),
        cmocka_unit_test(a_pattern_can_say_where_records_start),
    };
    return cmocka_run_group_tests_name("records", tests, NULL, NULL);
}
