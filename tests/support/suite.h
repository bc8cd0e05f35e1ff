/* A cmocka program whose tests list themselves. Its argument, if any, is a pattern for the names of
 * the tests to run. */
#ifndef SUPPORT_SUITE_H
#define SUPPORT_SUITE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <belay.h>

/* Slow builds do this many times less work. */
#ifndef SLOWDOWN
#define SLOWDOWN 1
#endif

#define COUNT(array) (sizeof(array) / sizeof *(array))

typedef void test_body(void);

void suite_add(const char *name, void (*runner)(test_body *), test_body *body);

/* Defines a test whose body is called by `runner`, or else once. */
#define TEST_WITH(runner, name)                                                                    \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        suite_add(#name, runner, name);                                                            \
    }                                                                                              \
    static void name(void)

#define TEST(name) TEST_WITH(NULL, name)

/* Asserts that a call of the library gives `error`, and on a mismatch shows its explanation. */
#define assert_error(call, error) suite_check(call, error, __FILE__, __LINE__)
#define assert_ok(call) assert_error(call, BELAY_OK)
void suite_check(belay_err actual, belay_err expected, const char *file, int line);

#endif
