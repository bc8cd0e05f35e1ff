#include "pipeline.h"

void keep_wiring(belay_ctx *ctx, void *state, const void *args)
{
    (void)ctx;
    *(wiring *)state = *(const wiring *)args;
}

belay_ref spawn_wired(belay_ctx *ctx, const belay_props *props, const char *name, wiring w)
{
    belay_ref child;
    must(ctx, belay_spawn(ctx, props, name, &w, sizeof w, &child));
    return child;
}
