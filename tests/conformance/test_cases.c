/* Every case gives the trace that Pekko gave. An argument selects tests by name, as a pattern. */
#include "replay.h"

#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { CASES = 183 };

static char *read_expected(const char *scenario_path)
{
    char path[PATH_MAX];
    int stem = (int)(strlen(scenario_path) - strlen(".scn"));
    snprintf(path, sizeof path, "%.*s.out", stem, scenario_path);
    FILE *file = fopen(path, "re");
    assert_non_null(file);
    char *text = NULL;
    size_t capacity = 0;
    assert_true(getdelim(&text, &capacity, '\0', file) > 0);
    fclose(file);
    return text;
}

/* Takes the lines that a stop hook traces out of `text`. */
static void drop_stop_hook_lines(char *text)
{
    char *kept = text;
    for (const char *line = text; *line;) {
        size_t size = strcspn(line, "\n");
        size += line[size] == '\n';
        const char *event = line + strcspn(line, " ");
        if (strncmp(event, " stopped ", 9) != 0 && strncmp(event, " prerestart ", 12) != 0)
            kept = (char *)memmove(kept, line, size) + size;
        line += size;
    }
    *kept = '\0';
}

static void print_command(const char *path, replay_options options)
{
    print_error("belay-replay %s", path);
    if (options.seed)
        print_error(" --seed %" PRIu64, options.seed);
    if (options.threads)
        print_error(" --%s %" PRIu32, options.seed ? "workers" : "threads", options.threads);
    print_error("%s%s%s", options.isolate ? " --isolate" : "",
                options.small_messages ? " --small" : "",
                options.no_stop_hook ? " --no-stop-hook" : "");
}

static bool same_trace(const char *actual, const char *expected, scenario_error *error)
{
    for (unsigned line = 1; *actual || *expected; line++) {
        int got = (int)strcspn(actual, "\n"), wanted = (int)strcspn(expected, "\n");
        if (strncmp(actual, expected, (size_t)wanted + 1) != 0)
            return scenario_refuse(error, "line %u of the trace is \"%.*s\", not \"%.*s\"", line,
                                   got, actual, wanted, expected);
        actual += got + (actual[got] == '\n');
        expected += wanted + (expected[wanted] == '\n');
    }
    return true;
}

/* On a difference, prints the command that shows it. */
static bool conforms(const char *path, const scenario *scn, const char *expected,
                     replay_options options)
{
    char *actual;
    size_t size;
    FILE *out = open_memstream(&actual, &size);
    assert_non_null(out);
    scenario_error error;
    bool ok = replay(scn, &options, out, &error);
    assert_int_equal(fclose(out), 0);
    char *wanted = strdup(expected);
    assert_non_null(wanted);
    if (options.no_stop_hook) { /* a node that pokes still has one */
        drop_stop_hook_lines(wanted);
        drop_stop_hook_lines(actual);
    }
    ok = ok && same_trace(actual, wanted, &error);
    if (!ok) {
        print_command(path, options);
        print_error(": %s\n", error.text);
    }
    free(wanted);
    free(actual);
    return ok;
}

/* Replays each case that suits them with options(1) to options(runs). */
static void check_cases(replay_options (*options)(uint32_t run), uint32_t runs, size_t stride)
{
    glob_t cases;
    assert_int_equal(glob(CASES_DIR "/*.scn", 0, NULL, &cases), 0);
    assert_true(cases.gl_pathc >= CASES);
    size_t wrong = 0;
    for (size_t i = 0; i < cases.gl_pathc; i += stride) {
        const char *path = cases.gl_pathv[i];
        scenario scn;
        scenario_error error;
        if (!scenario_load(path, &scn, &error))
            fail_msg("%s: %s", path, error.text);
        char *expected = read_expected(path);
        bool ok = true;
        for (uint32_t run = 1; ok && run <= runs; run++)
            if (!scn.atomic || options(run).seed)
                ok = conforms(path, &scn, expected, options(run));
        wrong += !ok;
        free(expected);
        scenario_free(&scn);
    }
    globfree(&cases);
    assert_int_equal(wrong, 0);
}

static replay_options seeded(uint32_t run)
{
    return (replay_options){.seed = run};
}

/* Goes through each of three numbers of workers with small messages, no stop hook, and both. */
static replay_options on_fast_paths(uint32_t run)
{
    static const uint32_t workers[] = {1, 2, 8};
    uint32_t variant = run / 3 % 3;
    return (replay_options){.seed = run,
                            .threads = workers[run % 3],
                            .small_messages = variant != 0,
                            .no_stop_hook = variant != 1};
}

static replay_options threaded_on_fast_paths(uint32_t run)
{
    return (replay_options){.threads = run, .small_messages = true, .no_stop_hook = true};
}

static replay_options threaded(uint32_t run)
{
    return (replay_options){.threads = run};
}

static replay_options isolated(uint32_t run)
{
    replay_options options = run == 1 ? seeded(run) : threaded(run);
    options.isolate = true;
    return options;
}

static void cases_match_under_every_seed(void **state)
{
    (void)state;
    check_cases(seeded, SEEDS, 1);
}

static void cases_match_with_small_messages_and_no_stop_hook(void **state)
{
    (void)state;
    check_cases(on_fast_paths, SEEDS > 9 ? SEEDS : 9, 1);
    check_cases(threaded_on_fast_paths, 2, 1);
}

static void cases_match_on_real_threads(void **state)
{
    (void)state;
    check_cases(threaded, THREADS_MAX, 1);
}

static void cases_match_with_leaves_in_processes(void **state)
{
    (void)state;
    if (EMULATED) /* The emulator has a thread of its own, so the fork server cannot start. */
        skip();
    check_cases(isolated, 2, ISOLATED_STRIDE);
}

int main(int argc, char **argv)
{
    scenario_error error;
    if (!EMULATED && !replay_isolation_start(&error)) {
        print_error("%s\n", error.text);
        return 1;
    }
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cases_match_under_every_seed),
        cmocka_unit_test(cases_match_with_small_messages_and_no_stop_hook),
        cmocka_unit_test(cases_match_on_real_threads),
        cmocka_unit_test(cases_match_with_leaves_in_processes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
