/* usage: allocation-PROGRAM RUNS|FIRST-LAST [ARGUMENT...]
 *
 * After a run in which nothing fails, each allocation fails in two runs: alone, and together with
 * all later ones. If that makes more than RUNS, they are spread evenly; 0 means no limit. A range
 * fails only those allocations. */
#include "sweep.h"

#include <dirent.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

int REAL(main)(int argc, char **argv);

static struct {
    uint64_t first, last; /* of the allocations that fail */
    pid_t host, self;
    int *descriptors_kept; /* for good, by a run in which nothing fails; shared */
} run;

/* == One run == */

void sweep_fail(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    vfprintf(stderr, format, values);
    va_end(values);
    fputc('\n', stderr);
    _exit(1);
}

void *sweep_share(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        sweep_fail("cannot map shared memory");
    return memory;
}

static int count_descriptors(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        sweep_fail("cannot list the descriptors");
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void audit(void)
{
    if (getpid() != run.self)
        return;
    if (stage_close)
        stage_close();
    ledger_close();
    heap_audit();
    if (run.self == run.host)
        ledger_audit(!run.first);
    _exit(SWEEP_PASSED);
}

void sweep_run_program(char **argv)
{
    int argc = 0;
    while (argv[argc])
        argc++;
    run.self = getpid();
    alarm(2 * PATIENCE_MS / 1000);
    atexit(audit);
    int descriptors = count_descriptors();
    int status = REAL(main)(argc, argv);
    if (status && !heap_has_failed())
        sweep_fail("it gave up with status %d, although nothing failed", status);
    int kept = count_descriptors() - descriptors;
    if (!run.first && kept > *run.descriptors_kept)
        *run.descriptors_kept = kept;
    if (kept > *run.descriptors_kept)
        sweep_fail("%d descriptors have leaked", kept - *run.descriptors_kept);
    exit(status);
}

/* == All runs == */

static void explain(int status, FILE *output)
{
    enum { SHOWN_BYTES = 16384 };
    printf("with allocation %" PRIu64 "%s failing, ", run.first,
           run.last > run.first ? " and all later ones" : "");
    if (WIFSIGNALED(status))
        printf("it died of signal %d:\n", WTERMSIG(status));
    else
        printf("it failed:\n");
    if (fseek(output, -SHOWN_BYTES, SEEK_END) != 0)
        rewind(output);
    for (int c; (c = getc(output)) != EOF;)
        putchar(c);
}

static bool survives(char **argv, uint64_t first, uint64_t last)
{
    run.first = first;
    run.last = last;
    FILE *output = tmpfile();
    fflush(stdout);
    pid_t child = output ? fork() : -1;
    if (child == 0) {
        run.host = getpid();
        dup2(fileno(output), STDOUT_FILENO);
        dup2(fileno(output), STDERR_FILENO);
        ledger_open();
        heap_arm(first, last);
        if (stage_open)
            stage_open(argv);
        sweep_run_program(argv);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child)
        sweep_fail("cannot run the program");
    bool passed = WIFEXITED(status) && WEXITSTATUS(status) == SWEEP_PASSED;
    if (!passed)
        explain(status, output);
    fclose(output);
    return passed;
}

WRAP(int, main, int argc, char **argv)
{
    enum { FAILURES_MAX = 3 };
    if (argc < 2)
        sweep_fail("usage: %s RUNS|FIRST-LAST [ARGUMENT...]", argv[0]);
    char *dash;
    uint64_t number = strtoull(argv[1], &dash, 10), runs = 0, failures = 0;
    bool is_range = *dash == '-';
    uint64_t last = is_range ? strtoull(dash + 1, NULL, 10) : UINT64_MAX;
    argv[1] = argv[0];
    argv++;

    heap_init();
    run.descriptors_kept = sweep_share(sizeof(int));
    if (!survives(argv, 0, 0))
        return 1;
    uint64_t count = heap_count(), stride = number && !is_range ? 2 * count / number + 1 : 1;
    /* With threads the count varies a little, so it goes on for as long as something fails. */
    for (uint64_t n = is_range ? number : 1;
         n <= last && (n <= count || heap_has_failed()) && failures < FAILURES_MAX; n += stride) {
        failures += !survives(argv, n, UINT64_MAX);
        failures += !survives(argv, n, n);
        runs += 2;
    }
    printf("%" PRIu64 " allocations, %" PRIu64 " runs, %" PRIu64 " failed\n", count, runs,
           failures);
    return failures || !count;
}
