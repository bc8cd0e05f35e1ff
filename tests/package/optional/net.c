/* Succeeds if libbelay-net gets OpenSSL to refuse a file that is not there. */
#include <belay/net.h>

int main(void)
{
    belay_system *system;
    belay_ctx *ctx;
    if (belay_system_create(NULL, &system) || belay_ctx_open(system, &ctx))
        return 1;
    belay_err err = belay_net_connect(ctx, 0, "1", &(belay_net_options){.tls_ca = "/no/such/file"});
    belay_system_destroy(system);
    return err != BELAY_ESYSTEM;
}
