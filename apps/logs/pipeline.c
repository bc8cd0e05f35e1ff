#include "pipeline.h"

#include <sys/resource.h>

enum { MESSAGE_MAX = 32 * MIB }; /* a part with the longest records, every byte escaped */

/* Written once, before there is any thread. */
static bool isolating;

const char *start_isolation(void)
{
    /* Messages pass between processes in memory that counts as a file. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < MESSAGE_MAX)
        return "the limit on file size is too low";
    isolating = belay_isolation_start() == BELAY_OK;
    return isolating ? NULL : belay_last_error();
}

belay_props isolated(belay_props props, uint64_t timeout_ms)
{
    props.placement = isolating ? BELAY_OWN_PROCESS : BELAY_OWN_THREAD;
    props.turn_timeout_ms = isolating ? timeout_ms : 0;
    return props;
}

void keep_stage_args(belay_ctx *ctx, void *state, const void *args)
{
    (void)ctx;
    *(stage_args *)state = *(const stage_args *)args;
}

belay_ref spawn_stage(belay_ctx *ctx, const belay_props *props, const char *name, stage_args w)
{
    belay_ref child;
    must(ctx, belay_spawn(ctx, props, name, &w, sizeof w, &child));
    return child;
}
