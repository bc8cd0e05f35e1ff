/* belay-replay: prints the trace of one scenario. */
#include "replay.h"

#include <errno.h>
#include <string.h>

static const char usage[] =
    "usage: belay-replay FILE.scn [--seed N | --threads N] [OPTION]...\n"
    "  --seed N        one thread, in an order drawn from N (the default, with 1)\n"
    "  --threads N     N worker threads\n"
    "  --workers N     with a seed: N simulated workers\n"
    "  --isolate       each leaf in a process of its own\n"
    "  --small         messages that are small enough for the fast paths\n"
    "  --no-stop-hook  no stop hook, except in nodes that poke\n";

static bool parse_arguments(char **args, const char **path, replay_options *options,
                            scenario_error *error)
{
    uint64_t workers = 0;
    for (uint64_t number; *args; args++) {
        if (strcmp(*args, "--isolate") == 0) {
            options->isolate = true;
        } else if (strcmp(*args, "--small") == 0) {
            options->small_messages = true;
        } else if (strcmp(*args, "--no-stop-hook") == 0) {
            options->no_stop_hook = true;
        } else if (strcmp(*args, "--workers") == 0) {
            if (!*++args || !scenario_number(*args, UINT32_MAX, &workers) || workers == 0)
                return scenario_refuse(error, "--workers needs a number above 0");
        } else if (strcmp(*args, "--seed") == 0) {
            if (!*++args || !scenario_number(*args, UINT64_MAX, &number))
                return scenario_refuse(error, "--seed needs a number");
            options->seed = number ? number : UINT64_MAX; /* to the runtime, 0 is no seed */
        } else if (strcmp(*args, "--threads") == 0) {
            if (!*++args || !scenario_number(*args, UINT32_MAX, &number) || number == 0)
                return scenario_refuse(error, "--threads needs a number above 0");
            options->threads = (uint32_t)number;
        } else if (**args == '-' || *path) {
            return scenario_refuse(error, "unexpected argument \"%s\"", *args);
        } else {
            *path = *args;
        }
    }
    if (options->seed && options->threads)
        return scenario_refuse(error, "--seed and --threads exclude each other");
    if (workers && options->threads)
        return scenario_refuse(error, "--workers and --threads exclude each other");
    if (!options->seed && !options->threads)
        options->seed = 1;
    if (workers)
        options->threads = (uint32_t)workers;
    return *path || scenario_refuse(error, "no scenario is named");
}

static bool replay_file(const char *path, const replay_options *options, scenario_error *error)
{
    scenario scn;
    if ((options->isolate && !replay_isolation_start(error)) || !scenario_load(path, &scn, error))
        return false;
    bool ok = replay(&scn, options, stdout, error);
    scenario_free(&scn);
    if (ok && (fflush(stdout) != 0 || ferror(stdout)))
        return scenario_refuse(error, "cannot write the trace: %s", strerror(errno));
    return ok;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--help") == 0) {
        fputs(usage, stdout);
        return 0;
    }
    const char *path = NULL;
    replay_options options = {0};
    scenario_error error;
    if (!parse_arguments(argv + 1, &path, &options, &error)) {
        fprintf(stderr, "belay-replay: %s\n%s", error.text, usage);
        return 2;
    }
    if (!replay_file(path, &options, &error)) {
        fprintf(stderr, "belay-replay: %s: %s\n", path, error.text);
        return 1;
    }
    return 0;
}
