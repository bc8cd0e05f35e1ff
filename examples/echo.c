/* The smallest server: it sends each line back, with its number.
 *
 *     example-echo ADDRESS [CERTIFICATE]
 *
 * With a file that holds a certificate and its key, it speaks TLS. */
#include <belay/net.h>

#include <stdio.h>

static void client_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    int *count = state;
    if (msg->type == BELAY_FRAME)
        belay_net_printf(ctx, BELAY_CLIENT, "%d %s\n", ++*count, (const char *)msg->data);
}

static void server_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)state;
    char **argv = *(char **const *)args;
    belay_props client = {.receive = client_receive, .state_size = sizeof(int)};
    belay_net_options options = {.tls_certificate = argv[2]};
    if (belay_net_listen(ctx, 0, argv[1], &client, NULL, 0, &options) == BELAY_OK)
        belay_log(ctx, BELAY_INFO, "listening on %s", belay_net_local(ctx, 0));
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: example-echo ADDRESS [CERTIFICATE]\n", stderr);
        return 2;
    }
    belay_props server = {.start = server_start};
    belay_daemon daemon = {
        .props = &server, .name = "echo", .args = &argv, .args_size = sizeof argv};
    belay_system *system = NULL;
    belay_err err = belay_system_create(NULL, &system);
    if (err || (err = belay_daemon_run(system, &daemon)))
        fprintf(stderr, "error: %s\n", belay_last_error());
    belay_system_destroy(system);
    return err ? 1 : 0;
}
