/* usage: test-logs-simulation [HISTORIES [FIRST-SEED]]
 *
 * Runs random histories of a log against the code that decides identity, and fails if a line is
 * lost, or stored twice without a warning. With one history, it prints each step. */
#include "history.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { HISTORIES = 10000, FAILURES_SHOWN = 20 };

static world the_world;
static shipper the_shipper = {.world = &the_world};

/* Warnings are counted at once, on the thread that gives them. */
__typeof__(belay_log) __wrap_belay_log;
void __wrap_belay_log(belay_ctx *ctx, belay_level level, const char *format, ...)
{
    (void)ctx;
    the_shipper.warnings += level == BELAY_WARN;
    world_trace(&the_world, "  warning: %s", format);
}

int main(int argc, char **argv)
{
    uint64_t count = argc > 1 ? strtoull(argv[1], NULL, 10) : HISTORIES;
    uint64_t first_seed = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
    belay_system *system;
    if (belay_system_create(&(belay_config){.workers = 1}, &system) != BELAY_OK ||
        belay_ctx_open(system, &the_shipper.ctx) != BELAY_OK)
        return EXIT_FAILURE;

    uint64_t lines = 0, failed = 0, lost = 0, silent = 0, doubled = 0, ordinary = 0;
    for (uint64_t seed = first_seed; seed < first_seed + count; seed++) {
        the_world.tracing = count == 1;
        outcome o = history_run(&the_shipper, seed);
        lines += o.lines;
        lost += o.lost;
        silent += o.doubled_silently;
        doubled += o.doubled_with_warning > 0;
        ordinary += o.ordinary;
        bool needless = o.ordinary && o.doubled_with_warning > 0;
        if ((o.lost || o.doubled_silently || needless) && failed++ < FAILURES_SHOWN)
            printf("seed %" PRIu64 ": %u lines lost, %u doubled silently%s\n", seed, o.lost,
                   o.doubled_silently, needless ? ", and some doubled needlessly" : "");
    }
    printf("%" PRIu64 " histories, %" PRIu64 " failed; %" PRIu64 " lines, %" PRIu64
           " lost, %" PRIu64 " doubled silently\n%" PRIu64
           " histories doubled lines with a warning; %" PRIu64 " ordinary ones were allowed none\n",
           count, failed, lines, lost, silent, doubled, ordinary);
    belay_ctx_close(the_shipper.ctx);
    belay_system_destroy(system);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
