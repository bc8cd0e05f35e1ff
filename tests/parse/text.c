/* Bytes that are not text. */
#include "expect.h"

#define REPLACED "\xEF\xBF\xBD"

static void keep_raw(void *raw, logs_text record, const logs_row *row)
{
    (void)record;
    *(char **)raw = strndup(row->raw.data, row->raw.size);
}

static char *raw_of(logs_text line)
{
    char error[LOGS_PARSE_ERROR_SIZE];
    char *raw = NULL;
    logs_parser *parser = logs_parser_new(&(logs_parse_options){0}, error);
    rows_each(parser, line, ROWS_MODIFIED_S, keep_raw, (void *)&raw);
    logs_parser_free(parser);
    return raw;
}

#define EXPECT_RAW(line, raw) expect_printed(raw_of(LOGS_TEXT(line)), raw, __FILE__, __LINE__)

TEST(valid_text_is_stored_as_it_is)
{
    EXPECT_RAW("C:\\xff \xC3\xA9\xE2\x82\xAC\xF0\x9F\x98\x80\x1B\r",
               "C:\\xff \xC3\xA9\xE2\x82\xAC\xF0\x9F\x98\x80\x1B\r");
    EXPECT_PLAIN("C:\\xff");
}

TEST(invalid_bytes_are_escaped_in_raw_and_counted_in_the_fields)
{
    EXPECT_RAW("\\xff \xFF \0 \xC3\xA9", "\\\\xff \\xff \\x00 \xC3\xA9");
    EXPECT("\xFF \0", "<|||||" REPLACED " " REPLACED "|{\"_escaped\":2}>");
}

TEST(a_line_with_invalid_bytes_is_still_parsed)
{
    EXPECT("Mar  9 14:05:07 h a: caf\xE9", "<" T "||h|a||caf" REPLACED "|{\"_escaped\":1}>");
    EXPECT("{\"msg\":\"\0\",\"k\":\"\xFF\"}",
           "<|||||" REPLACED "|{\"k\":\"" REPLACED "\",\"_escaped\":2}>");
    EXPECT_WITH("a\xFF", "<|||||a" REPLACED "|{\"_escaped\":1}>", .pattern = "^(?<msg>.*)$");
}

TEST(a_reject_says_that_its_raw_is_escaped)
{
    EXPECT_AS("json", "\xFF", "<\\xff!not json: it is not an object (raw is escaped)>");
}

TEST(a_log_cannot_claim_to_be_escaped)
{
    EXPECT("{\"msg\":\"\",\"\\u005fescaped\":1}", "<||||||{\"__escaped\":1}>");
}

TEST(colour_codes_hide_neither_time_nor_level)
{
    EXPECT("\033[2m2024-03-09 14:05:07\033[0;39m \033[31mERROR\033[m down\n  because",
           "<" T "|error||||down\n  because|>");
    EXPECT("2024-03-09T14:05:07Z\t\033[34mINFO\033[0m\tup \033[K", "<" T "|info||||up \033[K|>");
    EXPECT_AS("syslog", "\033[32mMar  9 14:05:07 h a: up\033[0m", "<" T "||h|a||up|>");
}

TEST(colour_codes_that_hide_nothing_stay)
{
    EXPECT("Mar  9 14:05:07 h a: \033[1mup", "<" T "||h|a||\033[1mup|>");
    EXPECT_PLAIN("\033[1mbold\033[0m \033[1");
}

TEST(only_what_postgresql_takes_is_valid_wherever_it_stands)
{
    static const struct {
        const char *bytes;
        size_t invalid;
    } cases[] = {
        {"\xC2\x80", 0},     {"\xED\x9F\xBF", 0}, {"\xF4\x8F\xBF\xBF", 0}, {"\xC0\x80", 2},
        {"\xE0\x9F\xBF", 3}, {"\xED\xA0\x80", 3}, {"\xF0\x8F\xBF\xBF", 4}, {"\xF4\x90\x80\x80", 4},
        {"\xE2\x82", 2},     {"\x80", 1},
    };
    for (size_t i = 0; i < LOGS_COUNT(cases); i++) {
        size_t size = strlen(cases[i].bytes);
        for (size_t before = 0; before < 20; before++) {
            char line[48];
            memset(line, 'a', sizeof line);
            memcpy(line + before, cases[i].bytes, size);
            for (size_t after = 0; after < 20; after++)
                assert_int_equal(logs_text_count_invalid(line, before + size + after),
                                 cases[i].invalid);
        }
    }
}

int run_text_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(valid_text_is_stored_as_it_is),
        cmocka_unit_test(invalid_bytes_are_escaped_in_raw_and_counted_in_the_fields),
        cmocka_unit_test(a_line_with_invalid_bytes_is_still_parsed),
        cmocka_unit_test(a_reject_says_that_its_raw_is_escaped),
        cmocka_unit_test(a_log_cannot_claim_to_be_escaped),
        cmocka_unit_test(colour_codes_hide_neither_time_nor_level),
        cmocka_unit_test(colour_codes_that_hide_nothing_stay),
        cmocka_unit_test(only_what_postgresql_takes_is_valid_wherever_it_stands),
    };
    return cmocka_run_group_tests_name("text", tests, NULL, NULL);
}
