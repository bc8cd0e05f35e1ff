/* What the order of lines says about their years, and about the hour that is repeated. */
#include "parse/order.h"
#include "expect.h"

#include <stdio.h>
#include <time.h>

static void print_year(void *out, const char *end, int64_t modified_s)
{
    (void)end;
    struct tm date;
    gmtime_r(&(time_t){modified_s}, &date);
    fprintf(out, "%d ", date.tm_year % 100);
}

/* The year of each date, from the last to the first, in a file modified on 2024-03-10. */
static char *years_of(logs_text lines)
{
    char *printed;
    size_t size;
    FILE *out = open_memstream(&printed, &size);
    logs_years years = logs_years_start(ROWS_MODIFIED_S);
    logs_years_walk_back(&years, lines, print_year, out);
    fclose(out);
    return printed;
}

#define ON(date, host) date " 10:00:00 " host " cron: x\n"
#define EXPECT_YEARS(lines, years)                                                                 \
    expect_printed(years_of(LOGS_TEXT(lines)), years, __FILE__, __LINE__)

TEST(years_follow_the_lines_back_from_the_modification_time)
{
    EXPECT_YEARS(ON("Nov 20", "a") ON("Feb 20", "a") "stray\n" ON("Jun  1", "a") ON("Mar  3", "a"),
                 "24 23 23 22 ");
    EXPECT_YEARS(
        "<13>" ON("Feb  1", "a") "I0801 10:00:00.1 1 a.go:1] x\n03-09 10:00:00.1 1 1 I a: x",
        "24 23 23 ");
#define QUARTERS ON("Jun  9", "a") ON("Sep  9", "a") ON("Dec  9", "a") ON("Mar  9", "a")
    EXPECT_YEARS(QUARTERS QUARTERS, "24 23 23 23 23 22 22 22 ");
}

TEST(a_wrong_clock_does_not_move_the_lines_before_it)
{
    EXPECT_YEARS(ON("Mar  8", "a") ON("Mar  7", "a") ON("Mar  9", "a"), "24 24 24 ");
    EXPECT_YEARS(ON("Feb 20", "a") ON("Jan  1", "a") ON("Mar  9", "a"), "24 24 24 ");
    EXPECT_YEARS(ON("Mar  9", "a") ON("Aug  2", "a"), "23 24 ");
#define HOSTS ON("Aug  2", "b") ON("May  5", "c") ON("Mar  9", "a")
    EXPECT_YEARS(HOSTS HOSTS HOSTS, "24 23 22 24 23 22 24 23 22 ");
}

/* Takes times as minutes on the wall clock, in which 120 to 179 are repeated. Prints them as
 * minutes since midnight, or ? where that is not certain. `modified` is since midnight too. */
static char *resolve(const int *wall, size_t count, int modified)
{
    logs_instant times[16];
    for (size_t i = 0; i < count; i++)
        times[i] = (logs_instant){(wall[i] + (wall[i] >= 180 ? 60 : 0)) * INT64_C(60000000),
                                  wall[i] >= 120 && wall[i] < 180 ? 3600 : 0};
    logs_resolve_repeated_hour(times, count, modified * 60);
    char *printed;
    size_t size;
    FILE *out = open_memstream(&printed, &size);
    for (size_t i = 0; i < count; i++)
        if (times[i].repeat_s != 0)
            fputs("? ", out);
        else
            fprintf(out, "%d ", (int)(times[i].time_us / 60000000));
    fclose(out);
    return printed;
}

#define EXPECT_MINUTES(modified, minutes, ...)                                                     \
    expect_printed(resolve((int[]){__VA_ARGS__}, LOGS_COUNT(((int[]){__VA_ARGS__})), modified),    \
                   minutes, __FILE__, __LINE__)

TEST(a_step_back_divides_the_repeated_hour)
{
    EXPECT_MINUTES(999, "90 150 179 180 210 239 240 ", 90, 150, 179, 120, 150, 179, 180);
    EXPECT_MINUTES(999, "130 170 190 ", 130, 170, 130);
}

TEST(close_neighbours_and_the_modification_time_settle_the_repeated_hour)
{
    EXPECT_MINUTES(999, "119 121 120 125 ", 119, 121, 120, 125);
    EXPECT_MINUTES(999, "232 238 241 ", 172, 178, 181);
    EXPECT_MINUTES(150, "130 150 ", 130, 150);
    EXPECT_MINUTES(210, "205 210 ", 145, 150);
}

TEST(a_time_that_nothing_settles_stays_uncertain)
{
    EXPECT_MINUTES(999, "? ", 150);
    EXPECT_MINUTES(999, "90 ? ? 270 ", 90, 150, 150, 210);
}

int run_order_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(years_follow_the_lines_back_from_the_modification_time),
        cmocka_unit_test(a_wrong_clock_does_not_move_the_lines_before_it),
        cmocka_unit_test(a_step_back_divides_the_repeated_hour),
        cmocka_unit_test(close_neighbours_and_the_modification_time_settle_the_repeated_hour),
        cmocka_unit_test(a_time_that_nothing_settles_stays_uncertain),
    };
    return cmocka_run_group_tests_name("order", tests, NULL, NULL);
}
