/* A cache in front of a source that blocks. It asks the source without blocking, stashes queries
 * until the first answer is in, and then refreshes on a timer. */
#include "check.h"

#include <belay.h>

#include <stdio.h>
#include <time.h>

enum { QUERY, VERSION };
enum { REFRESH }; /* a timer's key */

static void source_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)msg;
    int *version = state;
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL); /* stands for a slow database */
    ++*version;
    belay_reply(ctx, VERSION, version, sizeof *version);
}

static const belay_props source_props = {
    .receive = source_receive,
    .state_size = sizeof(int),
    .placement = BELAY_OWN_THREAD,
};

typedef struct cache {
    belay_ref source;
    int version;
} cache;

static void ask_source(belay_ctx *ctx, const cache *self)
{
    if (belay_request(ctx, self->source, &(belay_msg){.type = QUERY}, 5000) != BELAY_OK)
        belay_throw(ctx, "source", "%s", belay_last_error());
}

static void take_answer(belay_ctx *ctx, cache *self, const belay_msg *msg)
{
    if (msg->type == BELAY_NO_REPLY) {
        const belay_no_reply *why = msg->data;
        belay_throw(ctx, "source", "%s", belay_strerror(why->error));
    }
    self->version = *(const int *)msg->data;
    belay_timer_start(ctx, REFRESH, 60000, 0);
}

static void serving(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    cache *self = state;
    if (msg->type == QUERY)
        belay_reply(ctx, VERSION, &self->version, sizeof self->version);
    else if (msg->type == BELAY_TICK)
        ask_source(ctx, self);
    else
        take_answer(ctx, self, msg);
}

static void loading(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    if (msg->type == QUERY) {
        if (belay_stash(ctx) != BELAY_OK)
            belay_throw(ctx, "overload", "%s", belay_last_error());
        return;
    }
    take_answer(ctx, state, msg);
    belay_become(ctx, serving);
    belay_unstash(ctx);
}

static void cache_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)args;
    cache *self = state;
    if (belay_spawn(ctx, &source_props, "source", NULL, 0, &self->source) != BELAY_OK)
        belay_throw(ctx, "source", "%s", belay_last_error());
    ask_source(ctx, self);
}

int main(void)
{
    belay_system *system;
    belay_ctx *ctx;
    check(belay_system_create(NULL, &system));
    check(belay_ctx_open(system, &ctx));

    belay_props props = {.start = cache_start, .receive = loading, .state_size = sizeof(cache)};
    belay_ref ref;
    const belay_msg *reply;
    check(belay_spawn(ctx, &props, "cache", NULL, 0, &ref));
    check(belay_ask(ctx, ref, &(belay_msg){.type = QUERY}, 5000, &reply));
    printf("version %d\n", *(const int *)reply->data);

    belay_system_destroy(system);
    return 0;
}
