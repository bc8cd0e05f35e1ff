/* Succeeds if libbelay-testkit runs an actor. */
#include <belay/testkit.h>

static void echo(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    belay_reply(ctx, msg->type, msg->data, msg->size);
}

int main(void)
{
    belay_kit *kit = belay_kit_create(NULL);
    belay_ref actor = belay_kit_spawn(kit, &(belay_props){.receive = echo}, "echo", NULL, 0);
    belay_kit_send(kit, actor, 1, "hello", sizeof "hello");
    belay_expect(belay_kit_probe(kit), 1, "hello", sizeof "hello");
    return !belay_kit_destroy(kit);
}
