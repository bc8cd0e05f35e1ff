/* belay-bench: the command line, and the list of workloads. */
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WORKLOADS_MAX = 128 };

static const bench_workload *workloads[WORKLOADS_MAX];
static size_t workload_count;

void bench_register(const bench_workload *family, size_t count)
{
    if (workload_count + count > WORKLOADS_MAX)
        bench_die("more than %d workloads", WORKLOADS_MAX);
    for (size_t i = 0; i < count; i++)
        workloads[workload_count++] = &family[i];
}

static void print_usage(FILE *out)
{
    fputs("usage: belay-bench WORKLOAD THREADS [--scale FACTOR] [--once]\n"
          "       belay-bench --list\n"
          "Prints WORKLOAD VALUE UNIT: the median of a second of rounds, after a warm-up.\n"
          "  --scale FACTOR  multiplies the size of a round, by 0.001 to 10\n"
          "  --once          runs one round only\n"
          "Workloads:\n",
          out);
    for (size_t i = 0; i < workload_count; i++)
        fprintf(out, "  %-18s %s\n", workloads[i]->name, workloads[i]->about);
}

static const bench_workload *find_workload(const char *name)
{
    for (size_t i = 0; i < workload_count; i++)
        if (strcmp(workloads[i]->name, name) == 0)
            return workloads[i];
    bench_die("unknown workload \"%s\"; --help lists them", name);
}

static double parse_number(const char *what, const char *text, double min, double max)
{
    char *end;
    double number = strtod(text, &end);
    if (*end || !(number >= min && number <= max))
        bench_die("%s must be a number from %g to %g, not \"%s\"", what, min, max, text);
    return number;
}

static bench parse_settings(const char *threads, char **options)
{
    bench b = {.config.workers = (uint32_t)parse_number("THREADS", threads, 1, 512), .scale = 1};
    for (; *options; options++) {
        if (strcmp(*options, "--once") == 0)
            b.once = true;
        else if (strcmp(*options, "--scale") == 0)
            b.scale = parse_number("FACTOR", options[1] ? *++options : "", 0.001, 10);
        else
            bench_die("unexpected argument \"%s\"", *options);
    }
    return b;
}

static void run(const bench_workload *workload, bench *b)
{
    if (workload->prepare)
        workload->prepare(b);
    bench_check(belay_system_create(&b->config, &b->system));
    bench_check(belay_ctx_open(b->system, &b->ctx));
    b->driver = belay_self(b->ctx);
    if (workload->run)
        workload->run(b);
    else
        bench_print(workload->name, bench_median(b, workload->round, NULL), workload->unit);
    belay_system_destroy(b->system);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        for (size_t i = 0; i < workload_count; i++)
            puts(workloads[i]->name);
        return 0;
    }
    if (argc < 3) {
        bool asked = argc == 2 && strcmp(argv[1], "--help") == 0;
        print_usage(asked ? stdout : stderr);
        return asked ? 0 : 2;
    }
    const bench_workload *workload = find_workload(argv[1]);
    bench b = parse_settings(argv[2], argv + 3);
    run(workload, &b);
    return 0;
}
