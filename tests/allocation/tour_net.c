/* allocation-net CERTIFICATES: takes one line through most of libbelay-net. A client sends it over
 * TLS to a name, the server asks its parent in order, the client passes the reply through a
 * subprocess, and that comes back as a datagram. Any failure ends the tour. */
#include <belay/net.h>

#include <stdio.h>
#include <string.h>

enum { LISTENER, CONNECTION, FILTER, SOCKET };
enum { QUESTION, ANSWER };

static char certificate[512], authority[512];

static void server_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    belay_msg question = {.type = QUESTION, .data = msg->data, .size = msg->size};
    if (msg->type == BELAY_FRAME)
        belay_net_request(ctx, BELAY_CLIENT, belay_parent(ctx), &question, 10000);
    else if (msg->type == ANSWER)
        belay_net_write_frame(ctx, BELAY_CLIENT, msg->data, msg->size);
    else if (msg->type == BELAY_NO_REPLY)
        belay_net_close(ctx, BELAY_CLIENT);
}

static void tour_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)state, (void)args;
    belay_net_listen(ctx, LISTENER, "0", &(belay_props){.receive = server_receive}, "", 1,
                     &(belay_net_options){.tls_certificate = certificate});
    char address[64];
    const char *port = strrchr(belay_net_local(ctx, LISTENER), ':');
    snprintf(address, sizeof address, "localhost%s", port ? port : "");
    belay_net_connect(ctx, CONNECTION, address, &(belay_net_options){.tls_ca = authority});
    belay_net_printf(ctx, CONNECTION, "%2000s\n", "a long line");
    belay_net_bind(ctx, SOCKET, "0");
}

static void tour_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    if (msg->type == QUESTION) {
        belay_reply(ctx, ANSWER, msg->data, msg->size);
    } else if (msg->type == BELAY_FRAME && msg->tag == CONNECTION) {
        belay_net_exec(ctx, FILTER, (const char *[]){"sh", "-c", "cat >&2", NULL},
                       &(belay_net_options){.stderr_frames = true});
        belay_net_write_frame(ctx, FILTER, msg->data, msg->size);
        belay_net_shutdown(ctx, FILTER);
    } else if (msg->type == BELAY_EXITED) {
        belay_net_write_to(ctx, SOCKET, belay_net_local(ctx, SOCKET), "done", 4);
    } else if (msg->type == BELAY_FRAME && msg->tag == SOCKET) {
        belay_net_exec(ctx, FILTER, (const char *[]){"cat", NULL}, NULL);
        belay_net_close(ctx, CONNECTION);
        belay_send(ctx, belay_self(ctx), ANSWER, NULL, 0);
    } else if (msg->type == ANSWER) {
        belay_stop(ctx, belay_self(ctx));
    }
}

int main(int argc, char **argv)
{
    belay_system *system;
    if (argc != 2 || belay_system_create(NULL, &system))
        return 1;
    snprintf(certificate, sizeof certificate, "%s/good.pem", argv[1]);
    snprintf(authority, sizeof authority, "%s/ca.pem", argv[1]);
    belay_props tour = {.start = tour_start, .receive = tour_receive, .temporary = true};
    belay_err err = belay_daemon_run(system, &(belay_daemon){.props = &tour, .drain_ms = 100});
    belay_system_destroy(system);
    return err != BELAY_OK;
}
