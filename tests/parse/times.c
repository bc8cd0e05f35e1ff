/* Timestamps, missing years and time zones. */
#include "expect.h"

#define ROW(time) "<" time "|||||x|>"
#define EXPECT_TIME(timestamp, time) EXPECT("{\"msg\":\"x\",\"time\":" timestamp "}", ROW(time))
#define EXPECT_IN(zone, timestamp, time)                                                           \
    EXPECT_WITH(timestamp " x", ROW(time ".000000Z"), .timezone = (zone))
#define EXPECT_NEAR(modified_s, timestamp, time)                                                   \
    expect_printed(                                                                                \
        rows_print((logs_parse_options){0}, LOGS_TEXT(timestamp " h a: x"), modified_s),           \
        "<" time ".000000Z||h|a||x|>", __FILE__, __LINE__)

TEST(every_form_of_timestamp_gives_the_same_utc)
{
    EXPECT_TIME("\"2024-03-09T19:35:07+05:30\"", T);
    EXPECT_TIME("\"2024-03-10T00:05:07+10\"", T);
    EXPECT_TIME("\"2024-03-09 06:05:07 -0800 PST\"", T);
    EXPECT_TIME("\"2024-03-09 14:05:07 UTC\"", T);
    EXPECT_TIME("\"Sat, 09 Mar 2024 14:05:07 GMT\"", T);
    EXPECT_TIME("\"Sat Mar  9 14:05:07 UTC 2024\"", T);
    EXPECT_TIME("\"Mar 09, 2024 2:05:07 PM\"", T);
    EXPECT_TIME("1709993107", T);
    EXPECT_TIME("\"1709993107000000\"", T);
    EXPECT_TIME("1709993107000000999", T);
}

TEST(fractions_are_kept_to_the_microsecond)
{
    EXPECT_TIME("\"2024-03-09 14:05:07,12\"", "2024-03-09T14:05:07.120000Z");
    EXPECT_TIME("\"1969-12-31T23:59:59.999999999Z\"", "1969-12-31T23:59:59.999999Z");
    EXPECT_TIME("1709993107.123456", "2024-03-09T14:05:07.123456Z");
    EXPECT_TIME("1.7099931075e+09", "2024-03-09T14:05:07.500000Z");
}

TEST(a_date_that_does_not_exist_is_no_timestamp)
{
    EXPECT_PLAIN("2023-02-29 14:05:07 x");
    EXPECT_PLAIN("2024-13-01 14:05:07 x");
    EXPECT_PLAIN("2024-03-09 24:05:07 x");
    EXPECT_PLAIN("0000-03-09 14:05:07 x");
    EXPECT("9999-12-31T23:59:59-01:00 x", ROW(""));
    EXPECT("2016-12-31T23:59:60Z x", ROW("2017-01-01T00:00:00.000000Z"));
}

TEST(a_missing_year_is_the_latest_not_well_after_the_modification_time)
{
    const int64_t new_year_2025_s = 1735689600;
    EXPECT_NEAR(new_year_2025_s + 60, "Dec 31 23:59:59", "2024-12-31T23:59:59");
    EXPECT_NEAR(new_year_2025_s + 60, "Jan  1 00:00:01", "2025-01-01T00:00:01");
    EXPECT_NEAR(new_year_2025_s - 60, "Jan  1 00:00:01", "2025-01-01T00:00:01");
    EXPECT_NEAR(new_year_2025_s, "Feb 29 12:00:00", "2024-02-29T12:00:00");
    EXPECT_NEAR(new_year_2025_s, "Feb  1 00:00:00", "2025-02-01T00:00:00");
    EXPECT_NEAR(new_year_2025_s, "Feb  2 00:00:00", "2024-02-02T00:00:00");
    EXPECT_NEAR(new_year_2025_s, "Jun 14 12:00:00", "2024-06-14T12:00:00");
    EXPECT_NEAR(new_year_2025_s, "Jul 27 12:00:00", "2024-07-27T12:00:00");
}

TEST(one_parser_gives_each_file_its_own_year)
{
    char error[LOGS_PARSE_ERROR_SIZE];
    logs_parser *parser = logs_parser_new(&(logs_parse_options){.timezone = "UTC"}, error);
    logs_text line = LOGS_TEXT("Jan  1 00:00:00 h a: x");
    logs_row row;
    logs_parser_parse(parser, line.data, line.size, 1735689600, &row);
    assert_int_equal(row.time_us, INT64_C(1735689600000000));
    logs_parser_parse(parser, line.data, line.size, 946684800, &row);
    assert_int_equal(row.time_us, INT64_C(946684800000000));
    logs_parser_free(parser);
}

TEST(the_zone_applies_only_to_timestamps_without_one)
{
    EXPECT_IN("-03:30", "2024-03-09 22:00:00", "2024-03-10T01:30:00");
    EXPECT_IN("Asia/Kolkata", "2024-03-09 05:00:00", "2024-03-08T23:30:00");
    EXPECT_IN("Asia/Kolkata", "2024-03-09T05:00:00Z", "2024-03-09T05:00:00");
}

TEST(a_named_zone_follows_its_changes_of_clock)
{
    EXPECT_IN("Europe/Berlin", "2024-03-31 01:59:59", "2024-03-31T00:59:59");
    EXPECT_IN("Europe/Berlin", "2024-03-31 02:30:00", "2024-03-31T01:30:00"); /* Skipped. */
    EXPECT_IN("Europe/Berlin", "2024-03-31 03:00:00", "2024-03-31T01:00:00");
    EXPECT_IN("Europe/Berlin", "2024-10-27 02:30:00", "2024-10-27T00:30:00"); /* Repeated. */
    EXPECT_IN("Europe/Berlin", "2024-10-27 03:00:00", "2024-10-27T02:00:00");
}

TEST(the_local_zone_is_the_one_of_the_process)
{
    setenv("TZ", "EST5", 1);
    EXPECT_IN("local", "2024-03-09 09:05:07", "2024-03-09T14:05:07");
}

TEST(an_unknown_zone_is_refused)
{
    static const char *const zones[] = {"Mars/Olympus", "Europe", "", "+25:00", "+01:00x"};
    for (size_t i = 0; i < LOGS_COUNT(zones); i++) {
        char error[LOGS_PARSE_ERROR_SIZE];
        assert_null(logs_parser_new(&(logs_parse_options){.timezone = zones[i]}, error));
        assert_non_null(strstr(error, "--timezone"));
    }
}

int run_time_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_of_timestamp_gives_the_same_utc),
        cmocka_unit_test(fractions_are_kept_to_the_microsecond),
        cmocka_unit_test(a_date_that_does_not_exist_is_no_timestamp),
        cmocka_unit_test(a_missing_year_is_the_latest_not_well_after_the_modification_time),
        cmocka_unit_test(one_parser_gives_each_file_its_own_year),
        cmocka_unit_test(the_zone_applies_only_to_timestamps_without_one),
        cmocka_unit_test(a_named_zone_follows_its_changes_of_clock),
        cmocka_unit_test(the_local_zone_is_the_one_of_the_process),
        cmocka_unit_test(an_unknown_zone_is_refused),
    };
    return cmocka_run_group_tests_name("times", tests, NULL, NULL);
}
