/* A counter that fails on its fourth increment, under a parent that decides what follows.
 *
 *     example-counter restart         prints 0: the counter starts afresh
 *     example-counter resume          prints 4: it keeps what the failed turn wrote
 *     example-counter transactional   prints 3: the failed turn is undone
 *
 * Built with libbelay-store and -DWITH_STORE, the same handler also runs as an entity:
 *
 *     example-counter durable FILE    adds one, prints the count, and kills itself */
#include <belay.h>
#ifdef WITH_STORE
#include <belay/store.h>
#endif

#include <signal.h>
#include <stdio.h>
#include <string.h>

enum { INCREMENT, GET, VALUE };

static void counter(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    int *count = state;
    if (msg->type == GET)
        belay_reply(ctx, VALUE, count, sizeof *count);
    else if (++*count > 3)
        belay_throw(ctx, "state.illegal", "threshold reached at %d", *count);
}

static void parent_start(belay_ctx *ctx, void *state, const void *args)
{
    belay_ref *child = state;
    const bool *transactional = args;
    belay_props props = {.receive = counter, .state_size = sizeof(int)};
    props.transactional = *transactional;
    belay_spawn(ctx, &props, "counter", NULL, 0, child);
}

static void parent_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    const belay_ref *child = state;
    belay_post(ctx, *child, msg, 0); /* keeps the sender, so the child answers it directly */
}

static belay_err count_to_four(belay_ctx *ctx, belay_decision decision, bool transactional,
                               int *value)
{
    belay_rule rules[] = {
        {.kind = "state", .decision = decision, .max_restarts = 10, .within_ms = 60000},
    };
    belay_strategy strategy = {BELAY_RULES(rules)};
    belay_props props = {
        .start = parent_start,
        .receive = parent_receive,
        .state_size = sizeof(belay_ref),
        .strategy = &strategy,
    };
    belay_ref parent;
    belay_err err = belay_spawn(ctx, &props, "parent", &transactional, sizeof(bool), &parent);

    for (int i = 0; i < 4 && !err; i++)
        err = belay_send(ctx, parent, INCREMENT, NULL, 0);

    const belay_msg *reply;
    if (!err)
        err = belay_ask(ctx, parent, &(belay_msg){.type = GET}, 5000, &reply);
    if (!err)
        *value = *(const int *)reply->data;
    return err;
}

#ifdef WITH_STORE
static belay_err count_durably(belay_system *system, belay_ctx *ctx, const char *file)
{
    belay_kind kind = {.receive = counter, .state_size = sizeof(int)};
    belay_ref visits;
    const belay_msg *reply;
    belay_err err = belay_store_open(system, &(belay_store_options){.database = file}, NULL);
    if (!err)
        err = belay_kind_spawn(ctx, &kind, "counter", NULL, 0, NULL);
    if (!err)
        err = belay_entity(ctx, "counter", "visits", 6, &visits);
    if (!err)
        err = belay_send(ctx, visits, INCREMENT, NULL, 0);
    if (!err)
        err = belay_ask(ctx, visits, &(belay_msg){.type = GET}, 5000, &reply);
    if (!err)
        printf("%d\n", *(const int *)reply->data); /* It has been told, so it is stored. */
    return err;
}

static int run_durably(const char *file)
{
    belay_system *system = NULL;
    belay_ctx *ctx;
    if (!belay_system_create(NULL, &system) && !belay_ctx_open(system, &ctx) &&
        !count_durably(system, ctx, file)) {
        fflush(stdout);
        raise(SIGKILL);
    }
    fprintf(stderr, "example-counter: %s\n", belay_last_error());
    belay_system_destroy(system);
    return 1;
}
#endif

int main(int argc, char **argv)
{
#ifdef WITH_STORE
    if (argc == 3 && strcmp(argv[1], "durable") == 0)
        return run_durably(argv[2]);
#endif
    const char *mode = argc == 2 ? argv[1] : "";
    bool restart = strcmp(mode, "restart") == 0;
    bool transactional = strcmp(mode, "transactional") == 0;
    if (!restart && !transactional && strcmp(mode, "resume") != 0) {
        fputs("usage: example-counter restart|resume|transactional|durable FILE\n", stderr);
        return 2;
    }

    belay_system *system = NULL;
    belay_ctx *ctx;
    int value = 0;
    belay_err err = belay_system_create(NULL, &system);
    if (!err)
        err = belay_ctx_open(system, &ctx);
    if (!err)
        err = count_to_four(ctx, restart ? BELAY_RESTART : BELAY_RESUME, transactional, &value);
    if (err)
        fprintf(stderr, "example-counter: %s\n", belay_last_error());
    belay_system_destroy(system);

    if (!err)
        printf("%d\n", value);
    return err ? 1 : 0;
}
