/* test-crasher DATABASE HOW: sends one message to the entity "victim" and one to each of 20 others,
 * every time that it runs, under the same ids. HOW is what ends the process: "turn", "start" and
 * "exit" in the victim, "plain" in an actor that is no entity, or "nothing". If it survives, it
 * prints how many of the messages have been handled. */
#include "../../../examples/check.h"

#include <belay/store.h>

#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { ENTITIES = 21, PATIENCE_MS = 60000 };
enum { VISIT, COUNT };

static const char *how;

static bool strikes(belay_ctx *ctx, const char *when)
{
    belay_address self;
    check(belay_address_of(ctx, belay_self(ctx), &self));
    return strcmp(how, when) == 0 && strcmp(self.key, "victim") == 0;
}

static void entity_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)state, (void)args;
    if (strikes(ctx, "start"))
        abort();
}

static void entity_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    int *visits = state;
    if (msg->type == VISIT && strikes(ctx, "turn"))
        raise(SIGSEGV);
    if (msg->type == VISIT && strikes(ctx, "exit"))
        _exit(9);
    *visits += msg->type == VISIT;
    belay_reply(ctx, COUNT, visits, sizeof *visits);
}

static void crash(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)ctx, (void)state, (void)msg;
    raise(SIGSEGV);
}

static belay_ref entity(belay_ctx *ctx, int number)
{
    char key[16] = "victim";
    belay_ref ref;
    if (number != ENTITIES / 2)
        sprintf(key, "%d", number);
    check(belay_entity(ctx, "test", key, strlen(key), &ref));
    return ref;
}

static void visit_all(belay_ctx *ctx)
{
    belay_ref plain, once;
    check(belay_spawn(ctx, &(belay_props){.receive = crash}, NULL, NULL, 0, &plain));
    for (int i = 0; i < ENTITIES; i++) {
        check(belay_entity_once(ctx, entity(ctx, i), "visit", 5, &once));
        check(belay_request(ctx, once, &(belay_msg){.type = VISIT}, PATIENCE_MS));
    }
    for (int i = 0; i < ENTITIES; i++) {
        const belay_msg *answer;
        check(belay_receive(ctx, BELAY_FOREVER, &answer));
        if (strcmp(how, "plain") == 0)
            check(belay_ask(ctx, plain, answer, BELAY_FOREVER, NULL));
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        die("usage: test-crasher DATABASE HOW");
    how = argv[2];
    belay_system *system;
    belay_ctx *ctx;
    belay_kind kind = {entity_receive, entity_start, .state_size = sizeof(int)};
    check(belay_system_create(NULL, &system));
    check(belay_ctx_open(system, &ctx));
    check(belay_store_open(system, &(belay_store_options){.database = argv[1]}, NULL));
    check(belay_kind_spawn(ctx, &kind, "test", NULL, 0, NULL));
    check(belay_system_settle(system, PATIENCE_MS));
    visit_all(ctx);
    int visits = 0;
    for (int i = 0; i < ENTITIES; i++) {
        const belay_msg *reply;
        if (!belay_ask(ctx, entity(ctx, i), &(belay_msg){.type = COUNT}, PATIENCE_MS, &reply))
            visits += *(const int *)reply->data;
    }
    printf("%d\n", visits);
    belay_system_destroy(system);
    return 0;
}
