/* Ordinary mistakes in a handler, for memory-tools.sh.
 * usage: memory_bugs shared|process [BUG]. Without a bug's number the program is correct. */
#include <belay.h>

#include <stdlib.h>
#include <string.h>

enum {
    PAST_TURN_MEMORY,
    PAST_INSTANCE_MEMORY,
    AFTER_FREE,
    TURN_MEMORY_KEPT,
    MESSAGE_KEPT,
    PAST_MESSAGE,
    PAST_SMALL_STATE,
    PAST_LARGE_STATE,
    PAST_GROWN_MEMORY,
    AFTER_REALLOC,
    NO_BUG,
};
enum { FIRST = 1, SECOND, SIZE = 24, SMALL_STATE = 4, LARGE_STATE = 64, PATIENCE_MS = 60000 };

static long bug = NO_BUG;
static const volatile char *kept;
static volatile char sink;

static void first_turn(belay_ctx *ctx, volatile char *state, const belay_msg *msg)
{
    volatile char *of_turn = belay_alloc(ctx, BELAY_TURN, SIZE);
    volatile char *of_instance = belay_alloc(ctx, BELAY_INSTANCE, SIZE);
    volatile char *before = belay_realloc(ctx, BELAY_INSTANCE, NULL, 1);
    volatile char *grown = belay_realloc(ctx, BELAY_INSTANCE, (void *)before, SIZE);
    const char *data = msg->data;
    of_turn[SIZE - 1] = of_instance[SIZE - 1] = grown[SIZE - 1] = state[3] = data[SIZE - 1];
    if (bug == AFTER_FREE)
        belay_free(ctx, (void *)of_instance);

    const volatile char *const reads[NO_BUG + 1] = {
        [PAST_TURN_MEMORY] = of_turn + SIZE,
        [PAST_INSTANCE_MEMORY] = of_instance + SIZE,
        [AFTER_FREE] = of_instance,
        [PAST_MESSAGE] = data + SIZE,
        [PAST_SMALL_STATE] = state + SMALL_STATE,
        [PAST_LARGE_STATE] = state + LARGE_STATE,
        [PAST_GROWN_MEMORY] = grown + SIZE,
        [AFTER_REALLOC] = before,
    };
    if (reads[bug])
        sink = *reads[bug];
    kept = bug == TURN_MEMORY_KEPT ? of_turn : bug == MESSAGE_KEPT ? data : NULL;
}

static void careless(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    if (msg->type == FIRST) {
        first_turn(ctx, state, msg);
        return;
    }
    if (kept)
        sink = *kept;
    belay_reply(ctx, 0, NULL, 0);
    belay_throw(ctx, "planned", "so that the tools also see a restart");
}

/* So that both messages go from actor to actor. */
static void feed(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    static const char data[SIZE];
    belay_send(ctx, *(belay_ref *)state, FIRST, data, SIZE);
    belay_post(ctx, *(belay_ref *)state, msg, 0);
}

int main(int argc, char **argv)
{
    bool isolated = argc > 1 && strcmp(argv[1], "process") == 0;
    if (argc > 2)
        bug = strtol(argv[2], NULL, 10);
    belay_props target_props = {.receive = careless,
                                .state_size = bug == PAST_SMALL_STATE ? SMALL_STATE : LARGE_STATE,
                                .placement = isolated ? BELAY_OWN_PROCESS : BELAY_SHARED};
    belay_props feeder_props = {
        .start = belay_copy_args, .receive = feed, .state_size = sizeof(belay_ref)};
    belay_system *system = NULL;
    belay_ctx *ctx;
    belay_ref target, feeder;
    const belay_msg *reply;
    bool failed =
        (isolated && belay_isolation_start()) ||
        belay_system_create(&(belay_config){.workers = 1, .stuck_ms = PATIENCE_MS}, &system) ||
        belay_ctx_open(system, &ctx) || belay_spawn(ctx, &target_props, NULL, NULL, 0, &target) ||
        belay_spawn(ctx, &feeder_props, NULL, &target, sizeof target, &feeder) ||
        belay_ask(ctx, feeder, &(belay_msg){.type = SECOND}, PATIENCE_MS, &reply) ||
        belay_system_settle(system, PATIENCE_MS);
    belay_system_destroy(system);
    return failed;
}
