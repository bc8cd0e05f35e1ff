/* What the parser's tests share: each gives a file's text and the rows that it must become, printed
 * as rows.h describes. */
#ifndef TESTS_PARSE_EXPECT_H
#define TESTS_PARSE_EXPECT_H

#include "rows.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

/* The instant that most cases are timestamped with. */
#define T "2024-03-09T14:05:07.000000Z"

#define EXPECT_WITH(file, rows, ...)                                                               \
    expect_printed(                                                                                \
        rows_print((logs_parse_options){__VA_ARGS__}, LOGS_TEXT(file), ROWS_MODIFIED_S), rows,     \
        __FILE__, __LINE__)
#define EXPECT_AS(name, file, rows) EXPECT_WITH(file, rows, .format = (name))
#define EXPECT(file, rows) EXPECT_AS(NULL, file, rows)
#define EXPECT_PLAIN(file) EXPECT(file, "<|||||" file "|>")

/* Frees `printed`. */
void expect_printed(char *printed, const char *rows, const char *file, int line);

int run_format_tests(void);
int run_layout_tests(void);
int run_order_tests(void);
int run_program_tests(void);
int run_record_tests(void);
int run_text_tests(void);
int run_time_tests(void);

#endif
