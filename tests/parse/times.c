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
    EXPECT_WITH("2024-10-27 02:30:00 x", ROW("2024-10-27T00:30:00.000000Z") "?repeated",
                .timezone = "Europe/Berlin");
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

#define EXPECT_UTC(zone, timestamp) EXPECT_IN(zone, timestamp, "2024-03-09T14:05:07")
#define EXPECT_DOUBT(zone, timestamp, doubt)                                                       \
    EXPECT_WITH(timestamp " x", ROW("") "?" #doubt, .timezone = (zone))

TEST(a_zone_is_read_as_an_offset_however_it_is_written)
{
    EXPECT_UTC("UTC", "2024-03-09 22:05:07 UTC+8");
    EXPECT_UTC("UTC", "2024-03-09 19:35:07 GMT+5:30");
    EXPECT_UTC("UTC", "2024-03-09 11:05:07 -03");
    EXPECT_UTC("UTC", "2024-03-09 22:05:07 GMT +08:00");
    EXPECT_UTC("UTC", "2024-03-09 22:05:07 (UTC+8)");
    EXPECT_UTC("+09:00", "2024-03-09 2:05:07 p.m. [UTC]");
    EXPECT_UTC("UTC", "2024-03-09 09:05:07 EST5EDT");
    EXPECT_UTC("UTC", "[09-Mar-2024 23:05:07 Japan]");
    EXPECT_UTC("UTC", "Mar  9 15:05:07 CET 2024");
    EXPECT("Mar  9 15:05:07 +0100 h a: x\nMar  9 15:05:07 CET: a: x\nMar  9 14:05:07 CET a: x",
           "<" T "||h|a||x|><" T "|||a||x|><" T "||CET|a||x|>");
    EXPECT_UTC("UTC", "2024-03-09 15:05:07:000 +0100 CET");
    EXPECT_UTC("UTC", "2024-03-09T15:05:07+01:00[Europe/Berlin]");
    EXPECT_UTC("+09:00", "2024-03-09 2:05:07 pm Z");
    EXPECT_TIME("\"2024-03-09 11:05:07 -0300 -03 m=+0.25\"", T);
    EXPECT("2024-03-09 14:05:07 -1234 points", "<" T "|||||-1234 points|>");
}

TEST(a_zone_is_read_by_name_and_leaves_the_local_one_alone)
{
    EXPECT_WITH("[09-Mar-2024 09:05:07 America/New_York] x\n[09-Mar-2024 19:35:07 Asia/Kolkata] x\n"
                "2024-03-10 15:05:07 x",
                ROW(T) ROW(T) ROW("2024-03-10T14:05:07.000000Z"), .timezone = "Europe/Berlin");
    EXPECT_TIME("\"2024-03-09 15:05:07 Europe\\/Berlin\"", T);
    EXPECT_DOUBT("UTC", "2024-03-09 14:05:07 Europe/Atlantis", zone);
}

TEST(an_abbreviation_is_read_if_it_has_one_meaning_or_is_the_local_one)
{
    EXPECT_UTC("UTC", "2024-03-09 15:05:07 CET");
    EXPECT_UTC("UTC", "Sat Mar  9 23:05:07 JST 2024");
    EXPECT_UTC("Asia/Shanghai", "2024-03-09 22:05:07 CST");
    EXPECT_UTC("America/Chicago", "2024-03-09 08:05:07 CST");
    EXPECT_UTC("+05:30", "2024-03-09 19:35:07 IST");
    EXPECT_IN("America/Chicago", "2024-11-03 01:30:00 CDT", "2024-11-03T06:30:00");
    EXPECT_IN("America/Chicago", "2024-11-03 01:30:00 CST", "2024-11-03T07:30:00");
    EXPECT_IN("Europe/Dublin", "2024-10-27 01:30:00 IST", "2024-10-27T00:30:00");
    EXPECT("2024-03-09 14:05:07 LINT [7] LOG:  x", "<|info|||7|x|>?zone");
    EXPECT_DOUBT("Europe/Berlin", "2024-03-09 14:05:07 CST", zone);
    EXPECT_DOUBT("Europe/Berlin", "2024-03-09 14:05:07 IST", zone);
}

TEST(a_short_date_that_fits_better_in_another_order_gives_no_time)
{
    EXPECT_DOUBT("UTC", "03/09/24 14:05:07", order);
    EXPECT_DOUBT("UTC", "09/03/24 14:05:07", order);
    EXPECT_IN("UTC", "17/06/09 14:05:07", "2017-06-09T14:05:07");
}

#define EXPECT_FORMAT(format, timestamp, time)                                                     \
    EXPECT_WITH(timestamp " x\nmsg=x time=\"" timestamp "\"", ROW(time) ROW(time),                 \
                .time_format = (format))

TEST(a_time_format_reads_the_start_of_a_line_and_a_time_key)
{
    EXPECT_FORMAT("%d.%m.%Y %H:%M:%S", "09.03.2024 14:05:07", T);
    EXPECT_FORMAT("%d.%m.%Y %T", "09.03.2024 15:05:07,25 +0100", "2024-03-09T14:05:07.250000Z");
    EXPECT_FORMAT("%m/%d/%y %I:%M:%S.%f %p %Z", "03/09/24 3:05:07.5 PM CET",
                  "2024-03-09T14:05:07.500000Z");
    EXPECT_FORMAT("%Y%m%dT%H%M%S%z", "20240309T160507+0200", T);
    EXPECT_FORMAT("%d %B %T", "9 March 14:05:07", T);
    EXPECT_FORMAT("%Y.%j %T", "2024.069 14:05:07", T);
    EXPECT_FORMAT("%s", "1709993107", T);
    EXPECT_FORMAT("%d.%m.%Y %T", "2024-03-09T14:05:07Z", T);
    EXPECT_WITH("30.02.2024;x", "<|||||x|{\"time\":\"30.02.2024\"}>?form",
                .time_format = "%d.%m.%Y", .pattern = "(?<time>.*);(?<msg>.*)");
}

TEST(a_time_format_that_gives_no_time_is_refused)
{
    EXPECT_WITH("", "--time-format: it has an unknown directive", .time_format = "%F %");
    EXPECT_WITH("", "--time-format: an hour from 1 to 12 needs %p", .time_format = "%F %I");
    EXPECT_WITH("", "--time-format: it needs a month and a day, as in '%d.%m.%Y %H:%M:%S'",
                .time_format = "DD.MM.YYYY");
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
        cmocka_unit_test(a_zone_is_read_as_an_offset_however_it_is_written),
        cmocka_unit_test(a_zone_is_read_by_name_and_leaves_the_local_one_alone),
        cmocka_unit_test(an_abbreviation_is_read_if_it_has_one_meaning_or_is_the_local_one),
        cmocka_unit_test(a_short_date_that_fits_better_in_another_order_gives_no_time),
        cmocka_unit_test(a_time_format_reads_the_start_of_a_line_and_a_time_key),
        cmocka_unit_test(a_time_format_that_gives_no_time_is_refused),
    };
    return cmocka_run_group_tests_name("times", tests, NULL, NULL);
}
