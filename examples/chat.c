/* A line-based TCP chat server on 127.0.0.1: a room, with one child for each connection.
 *
 *     example-chat PORT
 *
 * Each line goes to every other client. The line "/fail" fails its own connection and no other.
 * A connection's mailbox is its only output queue. SIGTERM and SIGINT drain the server. */
#include "check.h"

#include <belay.h>

#include <arpa/inet.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { LINE_BYTES = 32 << 10, BACKLOG_BYTES = 8 << 20, STALL_MS = 5000, DRAIN_MS = 2000 };
enum { LINES };                  /* message types */
enum { RESTED, STALLED, RETRY }; /* timer keys */

static void require(belay_ctx *ctx, belay_err err)
{
    if (err)
        belay_throw(ctx, "io", "%s", belay_last_error());
}

/* == A connection == */

typedef struct connection {
    int fd;
    bool resting;         /* after a full read, so that no client can outrun the others' readers */
    belay_buffer *unread; /* the beginning of a line, or NULL */
    belay_buffer *unsent; /* lines of which the socket has taken `sent` bytes, or NULL */
    size_t sent;
} connection;

static belay_buffer *copy(belay_ctx *ctx, belay_owner owner, const char *text, size_t size)
{
    belay_buffer *buffer = size ? belay_buffer_create(ctx, owner, size) : NULL;
    if (buffer)
        memcpy(buffer->data, text, size);
    return buffer;
}

/* Gives the room the whole lines of `text`, up to any "/fail", and keeps the rest. */
static void take_lines(belay_ctx *ctx, connection *self, const char *text, size_t size)
{
    const char *line = text, *end;
    while ((end = memchr(line, '\n', size - (size_t)(line - text))) &&
           strncmp(line, "/fail\n", 6) != 0 && strncmp(line, "/fail\r\n", 7) != 0)
        line = end + 1;
    size_t whole = (size_t)(line - text);
    belay_msg lines = {.type = LINES, .buffer = copy(ctx, BELAY_TURN, text, whole)};
    if (lines.buffer)
        require(ctx, belay_post(ctx, belay_parent(ctx), &lines, 0));
    if (end)
        belay_throw(ctx, "client.request", "the client sent /fail");
    if (size - whole == LINE_BYTES)
        belay_throw(ctx, "client.line", "a line is longer than %d bytes", LINE_BYTES);
    belay_free(ctx, self->unread);
    self->unread = copy(ctx, BELAY_INSTANCE, line, size - whole);
}

static void read_some(belay_ctx *ctx, connection *self)
{
    char text[LINE_BYTES];
    size_t kept = self->unread ? self->unread->size : 0;
    if (kept)
        memcpy(text, self->unread->data, kept);
    ssize_t got = read(self->fd, text + kept, sizeof text - kept);
    if (got > 0) {
        take_lines(ctx, self, text, kept + (size_t)got);
        self->resting = kept + (size_t)got == sizeof text;
        if (self->resting)
            belay_timer_start(ctx, RESTED, 1, 0);
    } else if (got == 0 || errno != EAGAIN) {
        text[kept] = '\n'; /* the client has left, perhaps without ending its last line */
        take_lines(ctx, self, text, kept ? kept + 1 : 0);
        belay_stop(ctx, belay_self(ctx));
    }
}

/* While the socket is full, later lines wait in the mailbox, and a timer runs. */
static void write_some(belay_ctx *ctx, connection *self)
{
    const char *text = self->unsent->data;
    ssize_t taken =
        send(self->fd, text + self->sent, self->unsent->size - self->sent, MSG_NOSIGNAL);
    if (taken < 0 && errno != EAGAIN)
        belay_stop(ctx, belay_self(ctx));
    self->sent += taken > 0 ? (size_t)taken : 0;

    bool blocked = self->sent < self->unsent->size;
    belay_hold(ctx, blocked);
    if (blocked) {
        belay_timer_start(ctx, STALLED, STALL_MS, 0);
    } else {
        belay_timer_cancel(ctx, STALLED);
        belay_free(ctx, self->unsent);
        self->unsent = NULL;
        self->sent = 0;
    }
}

static void await_socket(belay_ctx *ctx, const connection *self)
{
    unsigned events = (self->resting ? 0U : BELAY_READABLE) | (self->unsent ? BELAY_WRITABLE : 0U);
    require(ctx, belay_fd_watch(ctx, self->fd, events));
}

static void connection_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    connection *self = state;
    unsigned ready = msg->type == BELAY_READY ? ((const belay_ready *)msg->data)->events : 0;
    if (msg->type == BELAY_TICK && msg->tag == STALLED)
        belay_throw(ctx, "client.slow", "it has not read for %d ms", STALL_MS);
    if (msg->type == BELAY_TICK && msg->tag == RESTED)
        self->resting = false;
    if (msg->type == LINES)
        self->unsent = belay_buffer_keep(ctx, BELAY_INSTANCE, msg->buffer);
    if (ready & BELAY_READABLE)
        read_some(ctx, self);
    if (self->unsent && (msg->type == LINES || ready & BELAY_WRITABLE))
        write_some(ctx, self);
    await_socket(ctx, self);
}

static void close_fd(void *fd)
{
    close(*(int *)fd);
}

static void connection_start(belay_ctx *ctx, void *state, const void *args)
{
    connection *self = state;
    self->fd = *(const int *)args;
    if (belay_defer(ctx, BELAY_INSTANCE, close_fd, &self->fd))
        await_socket(ctx, self);
}

static const belay_props connection_props = {
    .start = connection_start,
    .receive = connection_receive,
    .state_size = sizeof(connection),
    .temporary = true, /* there is nothing to restart into */
    .mailbox_max_bytes = BACKLOG_BYTES,
};

/* == The room == */

typedef struct room {
    int listener;
    belay_ref *members;
    size_t count, capacity;
} room;

static bool make_room(belay_ctx *ctx, room *self)
{
    if (self->count < self->capacity)
        return true;
    belay_ref *members = belay_alloc(ctx, BELAY_INSTANCE, (2 * self->count + 16) * sizeof *members);
    if (!members)
        return false;
    if (self->count)
        memcpy(members, self->members, self->count * sizeof *members);
    belay_free(ctx, self->members);
    self->members = members;
    self->capacity = 2 * self->count + 16;
    return true;
}

static void accept_all(belay_ctx *ctx, room *self)
{
    int fd;
    while (make_room(ctx, self) && (fd = accept4(self->listener, NULL, NULL, SOCK_NONBLOCK)) >= 0) {
        belay_ref *member = &self->members[self->count];
        if (belay_spawn(ctx, &connection_props, NULL, &fd, sizeof fd, member) != BELAY_OK)
            close(fd);
        else if (belay_watch(ctx, *member, 0) == BELAY_OK)
            self->count++;
    }
    if (errno == EAGAIN)
        require(ctx, belay_fd_watch(ctx, self->listener, BELAY_READABLE));
    else /* out of descriptors: the listener stays readable, so watching it would spin */
        belay_timer_start(ctx, RETRY, 100, 0);
}

static void broadcast(belay_ctx *ctx, const room *self, const belay_msg *lines)
{
    for (size_t i = 0; i < self->count; i++) {
        belay_ref member = self->members[i];
        if (member.id != lines->sender.id && belay_post(ctx, member, lines, 0) == BELAY_EFULL)
            belay_stop(ctx, member);
    }
}

static void room_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    room *self = state;
    if (msg->type == BELAY_TERMINATED) {
        for (size_t i = 0; i < self->count; i++)
            if (self->members[i].id == msg->sender.id)
                self->members[i] = self->members[--self->count];
        return;
    }
    accept_all(ctx, self); /* before lines too, so that whoever has connected hears them */
    if (msg->type == LINES)
        broadcast(ctx, self, msg);
}

static void room_start(belay_ctx *ctx, void *state, const void *args)
{
    room *self = state;
    self->listener = *(const int *)args;
    accept_all(ctx, self);
}

static const belay_props room_props = {
    .start = room_start,
    .receive = room_receive,
    .state_size = sizeof(room),
    .mailbox_mark_bytes = 1 << 20, /* past this, connections stop reading until it catches up */
};

/* == The program == */

static int listen_on(uint16_t port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){256 << 10}, sizeof(int)) != 0 ||
        bind(fd, (struct sockaddr *)&address, sizeof address) != 0 || listen(fd, SOMAXCONN) != 0) {
        fprintf(stderr, "example-chat: cannot listen on port %u: %s\n", port, strerror(errno));
        exit(1);
    }
    return fd;
}

int main(int argc, char **argv)
{
    char *end = NULL;
    long port = argc == 2 ? strtol(argv[1], &end, 10) : 0;
    if (port < 1 || port > UINT16_MAX || *end) {
        fputs("usage: example-chat PORT (1 to 65535)\n", stderr);
        return 2;
    }
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    int listener = listen_on((uint16_t)port);

    belay_system *system;
    belay_ctx *ctx;
    belay_ref chat;
    const belay_msg *msg;
    check(belay_system_create(NULL, &system));
    check(belay_ctx_open(system, &ctx));
    check(belay_signal_watch(ctx, SIGTERM, true));
    check(belay_signal_watch(ctx, SIGINT, true));
    check(belay_spawn(ctx, &room_props, "room", &listener, sizeof listener, &chat));
    check(belay_watch(ctx, chat, BELAY_WATCH_START));

    check(belay_receive(ctx, BELAY_FOREVER, &msg));
    if (msg->type == BELAY_STARTED) {
        puts("listening");
        fflush(stdout);
        check(belay_receive(ctx, BELAY_FOREVER, &msg));
    }
    bool signalled = msg->type == BELAY_SIGNAL; /* and not the end of the room */
    check(belay_drain(ctx, belay_system_root(system), DRAIN_MS));
    check(belay_system_wait(system, BELAY_FOREVER));
    belay_system_destroy(system);
    close(listener);
    return signalled ? 0 : 1;
}
