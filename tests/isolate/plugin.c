/* A library that a test loads after the fork server has started. */
#include <belay.h>

BELAY_API belay_receive_fn plugin_receive;

void plugin_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)ctx, (void)state, (void)msg;
}
