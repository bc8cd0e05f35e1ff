#include "support/suite.h"

#include <stdlib.h>

enum { TESTS_MAX = 512 };

typedef struct test {
    void (*runner)(test_body *);
    test_body *body;
} test;

static test tests[TESTS_MAX];
static struct CMUnitTest units[TESTS_MAX];
static size_t test_count;

static void run(void **state)
{
    const test *self = *state;
    if (self->runner)
        self->runner(self->body);
    else
        self->body();
}

void suite_add(const char *name, void (*runner)(test_body *), test_body *body)
{
    if (test_count == TESTS_MAX)
        abort();
    tests[test_count] = (test){runner, body};
    units[test_count] =
        (struct CMUnitTest){.name = name, .test_func = run, .initial_state = &tests[test_count]};
    test_count++;
}

void suite_check(belay_err actual, belay_err expected, const char *file, int line)
{
    if (actual == expected)
        return;
    print_error("expected \"%s\", got \"%s\" (%s)\n", belay_strerror(expected),
                belay_strerror(actual), actual ? belay_last_error() : "no error");
    _fail(file, line);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return _cmocka_run_group_tests(argv[0], units, test_count, NULL, NULL) != 0;
}
