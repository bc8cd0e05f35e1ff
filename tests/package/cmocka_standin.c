/* As much of cmocka's library as the core's tests call, for the targets of scripts/reach, which
 * have no cmocka of their own. It is built against the real header. The first failure ends the
 * program. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <fnmatch.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *filter = "*";
static jmp_buf skipped;

__attribute__((format(printf, 4, 5))) static void require(bool holds, const char *file, int line,
                                                          const char *format, ...)
{
    if (holds)
        return;
    va_list values;
    va_start(values, format);
    fprintf(stderr, "%s:%d: FAILED: ", file, line);
    vfprintf(stderr, format, values);
    fputc('\n', stderr);
    va_end(values);
    _Exit(1);
}

#define PRINTER(name)                                                                              \
    void name(const char *format, ...)                                                             \
    {                                                                                              \
        va_list values;                                                                            \
        va_start(values, format);                                                                  \
        vfprintf(stderr, format, values);                                                          \
        va_end(values);                                                                            \
    }
PRINTER(print_message)
PRINTER(print_error)
PRINTER(cm_print_error)

void _assert_true(LargestIntegralType result, const char *expression, const char *file, int line)
{
    require(result, file, line, "%s", expression);
}

void _assert_int_equal(LargestIntegralType a, LargestIntegralType b, const char *file, int line)
{
    require(a == b, file, line, "%jd != %jd", (intmax_t)a, (intmax_t)b);
}

void _assert_int_not_equal(LargestIntegralType a, LargestIntegralType b, const char *file, int line)
{
    require(a != b, file, line, "both are %jd", (intmax_t)a);
}

void _assert_in_range(LargestIntegralType value, LargestIntegralType minimum,
                      LargestIntegralType maximum, const char *file, int line)
{
    require(value >= minimum && value <= maximum, file, line, "%jd is not within %jd to %jd",
            (intmax_t)value, (intmax_t)minimum, (intmax_t)maximum);
}

void _assert_return_code(LargestIntegralType result, size_t value_size, LargestIntegralType error,
                         const char *expression, const char *file, int line)
{
    bool negative = result >> (8 * value_size - 1) & 1;
    require(!negative, file, line, "%s: %s", expression, strerror((int)error));
}

void _assert_string_equal(const char *a, const char *b, const char *file, int line)
{
    require(strcmp(a, b) == 0, file, line, "\"%s\" != \"%s\"", a, b);
}

void _assert_string_not_equal(const char *a, const char *b, const char *file, int line)
{
    require(strcmp(a, b) != 0, file, line, "both are \"%s\"", a);
}

void _assert_memory_equal(const void *a, const void *b, size_t size, const char *file, int line)
{
    require(memcmp(a, b, size) == 0, file, line, "%zu bytes differ", size);
}

void _fail(const char *file, int line)
{
    require(false, file, line, "fail()");
}

void _skip(const char *file, int line)
{
    print_message("%s:%d: skipped\n", file, line);
    longjmp(skipped, 1);
}

void cmocka_set_test_filter(const char *pattern)
{
    filter = pattern ? pattern : "*";
}

static void run_fixture(CMFixtureFunction fixture, void **state, const char *name)
{
    require(!fixture || fixture(state) == 0, name, 0, "a fixture failed");
}

static void run_skippable(const struct CMUnitTest *test, void **state)
{
    if (setjmp(skipped) == 0)
        test->test_func(state);
}

int _cmocka_run_group_tests(const char *group_name, const struct CMUnitTest *tests,
                            size_t num_tests, CMFixtureFunction group_setup,
                            CMFixtureFunction group_teardown)
{
    void *shared = NULL;
    run_fixture(group_setup, &shared, group_name);
    for (const struct CMUnitTest *test = tests; test < tests + num_tests; test++) {
        if (fnmatch(filter, test->name, 0) != 0)
            continue;
        void *state = shared ? shared : test->initial_state;
        print_message("%s\n", test->name);
        run_fixture(test->setup_func, &state, test->name);
        run_skippable(test, &state);
        run_fixture(test->teardown_func, &state, test->name);
    }
    run_fixture(group_teardown, &shared, group_name);
    return 0;
}
