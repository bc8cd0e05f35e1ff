/* A line-based TCP chat server: a room, with one child for each connection.
 *
 *     example-chat PORT
 *
 * Each line goes to every other client. The line "/fail" fails its own connection and no other.
 * SIGTERM and SIGINT drain the server. */
#include "daemon.h"

#include <belay/net.h>

#include <string.h>

enum { LINE_BYTES = 32 << 10, BACKLOG_BYTES = 8 << 20, STALL_MS = 5000, DRAIN_MS = 2000 };
enum { LINE };     /* message types */
enum { LISTENER }; /* endpoint keys */

/* == A member == */

static void member_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    if (msg->type == BELAY_FRAME && strcmp(msg->data, "/fail") == 0)
        belay_fail(ctx, "client.request", "the client sent /fail");
    else if (msg->type == BELAY_FRAME)
        belay_send(ctx, belay_parent(ctx), LINE, msg->data, msg->size);
    else if (msg->type == LINE)
        belay_net_write_frame(ctx, BELAY_CLIENT, msg->data, msg->size);
}

static const belay_props member_props = {
    .receive = member_receive,
    .mailbox_max_bytes = BACKLOG_BYTES, /* lines wait here while its client is behind */
};

/* == The room == */

static void room_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    if (msg->type != LINE)
        return;
    for (const belay_ref *member = belay_children(ctx); member->id; member++)
        if (member->id != msg->sender.id && belay_post(ctx, *member, msg, 0) == BELAY_EFULL)
            belay_stop(ctx, *member);
}

static void room_start(belay_ctx *ctx, void *state, const void *address)
{
    (void)state;
    belay_net_options options = {
        .frame_max_bytes = LINE_BYTES, .stall_ms = STALL_MS, .idle_ms = BELAY_FOREVER};
    belay_net_listen(ctx, LISTENER, address, &member_props, NULL, 0, &options);
}

static const belay_props room_props = {
    .start = room_start,
    .receive = room_receive,
    .mailbox_mark_bytes = 1 << 20, /* past this, members stop reading until it catches up */
};

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: example-chat PORT\n", stderr);
        return 2;
    }
    return run_daemon(&(belay_daemon){.props = &room_props,
                                      .name = "room",
                                      .args = argv[1],
                                      .args_size = strlen(argv[1]) + 1,
                                      .drain_ms = DRAIN_MS,
                                      .on_ready = say_listening});
}
