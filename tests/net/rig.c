#include "rig.h"

#include "net/address.h"
#include "support/gauge.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

belay_system *rig_system;
belay_ctx *peer, *observer;
belay_ref rig_server;
char rig_address[128];

static belay_ref observer_ref;
static char folder[64];

/* == Running a test == */

void rig_open(belay_system *system)
{
    rig_system = system;
    assert_ok(belay_ctx_open(rig_system, &peer));
    assert_ok(belay_ctx_open(rig_system, &observer));
    observer_ref = belay_self(observer);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

void on_threads(test_body *body)
{
    size_t descriptors = gauge_descriptors(), bytes = gauge_bytes();
    belay_config config = {.workers = 2, .allocate = gauge_allocate, .log_level = BELAY_SILENT};
    strcpy(folder, "/tmp/belay-net-XXXXXX");
    assert_non_null(mkdtemp(folder));
    assert_ok(belay_system_create(&config, &rig_system));
    rig_open(rig_system);
    body();
    belay_system_destroy(rig_system);
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    assert_int_equal(gauge_bytes(), bytes);
    /* A resolver's thread may still be closing its pipe. */
    for (int i = 0; i < PATIENCE_MS && gauge_descriptors() != descriptors; i++)
        usleep(1000);
    assert_int_equal(gauge_descriptors(), descriptors);
}

void on_threads_and_in_the_kit(test_body *body)
{
    on_threads(body);
    for (uint64_t seed = 1; seed <= 4; seed++) {
        belay_kit *kit = belay_kit_create(&(belay_kit_options){.seed = seed});
        rig_open(belay_kit_system(kit));
        body();
        assert_true(belay_kit_destroy(kit));
    }
}

const char *scratch(const char *name)
{
    static char paths[8][128];
    static unsigned count;
    char *path = paths[count++ % COUNT(paths)];
    snprintf(path, sizeof *paths, "%s/%s", folder, name);
    return path;
}

/* == The server == */

void tell(belay_ctx *ctx, uint32_t type, const char *text)
{
    belay_send(ctx, observer_ref, type, text, strlen(text));
}

void tell_stopped(belay_ctx *ctx, void *state, belay_stop_reason why, const belay_failure *cause)
{
    (void)state, (void)why;
    tell(ctx, STOPPED, cause ? cause->kind : "");
}

static char pattern_at(size_t offset)
{
    return (char)('a' + offset % 23);
}

static void write_bulk(belay_ctx *ctx, size_t size)
{
    char block[23 * 100];
    for (size_t i = 0; i < sizeof block; i++)
        block[i] = pattern_at(i);
    for (size_t done = 0; done < size; done += sizeof block)
        belay_net_write(ctx, BELAY_CLIENT, block,
                        size - done < sizeof block ? size - done : sizeof block);
}

static bool is(const char *frame, const char *command)
{
    return strncmp(frame, command, strlen(command)) == 0;
}

static void obey(belay_ctx *ctx, const char *frame, size_t size)
{
    size_t skipped = is(frame, "echo ") || is(frame, "fail ") ? 5 : 0;
    if (is(frame, "ask ")) {
        belay_msg question = {.type = QUESTION, .data = frame + 4, .size = (uint32_t)size - 4};
        belay_net_request(ctx, BELAY_CLIENT, observer_ref, &question, BELAY_FOREVER);
    } else if (is(frame, "bulk ")) {
        write_bulk(ctx, strtoul(frame + 5, NULL, 10));
    } else if (is(frame, "note ")) {
        tell(ctx, NOTE, frame + 5);
    } else if (is(frame, "peer")) {
        belay_net_printf(ctx, BELAY_CLIENT, "%s\n", belay_net_peer(ctx, BELAY_CLIENT));
    } else if (is(frame, "close")) {
        belay_net_close(ctx, BELAY_CLIENT);
    } else if (is(frame, "shutdown")) {
        belay_net_shutdown(ctx, BELAY_CLIENT);
    } else if (is(frame, "stop")) {
        belay_stop(ctx, belay_self(ctx));
    } else if (is(frame, "hold")) {
        belay_hold(ctx, true);
        belay_request(ctx, observer_ref, &(belay_msg){.type = QUESTION}, BELAY_FOREVER);
    } else {
        belay_net_write_frame(ctx, BELAY_CLIENT, frame + skipped, size - skipped);
    }
    if (is(frame, "fail "))
        belay_fail(ctx, "test", "as asked");
}

static void connection_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    const char *text = msg->data;
    if (msg->type == BELAY_FRAME && ((uintptr_t)text % 8 || text[msg->size]))
        belay_fail(ctx, "test.frame", "it is not aligned, or no zero follows it");
    else if (msg->type == BELAY_FRAME)
        obey(ctx, text, msg->size);
    else if (msg->type == ANSWER && msg->size > 4 && memcmp(text, "ask ", 4) == 0)
        obey(ctx, text, msg->size);
    else if (msg->type == ANSWER)
        belay_net_write_frame(ctx, BELAY_CLIENT, text, msg->size);
    else if (msg->type == BELAY_NO_REPLY)
        belay_net_printf(ctx, BELAY_CLIENT, "no reply\n");
    else if (msg->type == RELEASE)
        belay_hold(ctx, false);
}

typedef struct plan {
    const char *address;
    belay_net_options options;
    belay_props props;
} plan;

static void server_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)state;
    const plan *self = args;
    belay_err err =
        belay_net_listen(ctx, KEY, self->address, &self->props, NULL, 0, &self->options);
    tell(ctx, NOTE, err ? belay_last_error() : belay_net_local(ctx, KEY));
}

void serve_at(const char *address, const belay_net_options *options, const belay_props *props)
{
    plan self = {address, options ? *options : (belay_net_options){0},
                 props ? *props : (belay_props){0}};
    self.props.receive = self.props.receive ? self.props.receive : connection_receive;
    self.props.stop = self.props.stop ? self.props.stop : tell_stopped;
    belay_props server = {.start = server_start};
    assert_ok(belay_spawn(observer, &server, NULL, &self, sizeof self, &rig_server));
    const belay_msg *msg = expect(observer, NOTE, NULL);
    snprintf(rig_address, sizeof rig_address, "%.*s", (int)msg->size, (const char *)msg->data);
}

/* == The test's side == */

void dial(uint64_t key, const belay_net_options *given)
{
    belay_net_options options = given ? *given : (belay_net_options){0};
    options.half_open = true;
    assert_ok(belay_net_connect(peer, key, rig_address, &options));
    assert_int_equal(expect(peer, BELAY_CONNECTED, NULL)->tag, key);
}

void say(uint64_t key, const char *text)
{
    assert_ok(belay_net_write(peer, key, text, strlen(text)));
}

const belay_msg *expect_at(belay_ctx *ctx, uint32_t type, const char *text, const char *file,
                           int line)
{
    const belay_msg *msg;
    suite_check(belay_receive(ctx, PATIENCE_MS, &msg), BELAY_OK, file, line);
    if (msg->type == type &&
        (!text || (msg->size == strlen(text) && (!*text || !memcmp(msg->data, text, msg->size)))))
        return msg;
    const belay_failure *failure = msg->type == BELAY_DISCONNECTED ? msg->data : NULL;
    print_error("expected %#x \"%s\", got %#x \"%.*s\" %s\n", type, text ? text : "", msg->type,
                (int)(msg->size < 80 ? msg->size : 80), (const char *)msg->data,
                failure ? failure->text : "");
    _fail(file, line);
    abort();
}

void expect_failure(const char *kind, const char *words)
{
    const belay_failure *failure = expect(peer, BELAY_DISCONNECTED, NULL)->data;
    if (strcmp(failure->kind, kind) != 0 || !strstr(failure->text, words))
        fail_msg("expected %s with \"%s\", got %s: %s", kind, words, failure->kind, failure->text);
}

void expect_bulk(size_t size)
{
    for (size_t done = 0; done < size;) {
        const belay_msg *msg = expect(peer, BELAY_FRAME, NULL);
        assert_true(msg->size <= size - done);
        for (size_t i = 0; i < msg->size; i++, done++)
            if (((const char *)msg->data)[i] != pattern_at(done))
                fail_msg("byte %zu is wrong", done);
    }
}

void expect_nothing(belay_ctx *ctx)
{
    const belay_msg *msg;
    assert_ok(belay_system_settle(rig_system, PATIENCE_MS));
    assert_error(belay_receive(ctx, 20, &msg), BELAY_ETIMEOUT);
}

int raw_dial(void)
{
    belay__net_address address;
    belay__socket_address to;
    assert_ok(belay__net_address_parse(rig_address, &address));
    assert_ok(belay__net_address_numeric(&address, &to));
    int fd = socket(to.ip.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct timeval limit = {.tv_sec = PATIENCE_MS / 1000};
    assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit), 0);
    assert_int_equal(connect(fd, &to.ip.any, to.size), 0);
    return fd;
}

void raw_say(int fd, const char *text)
{
    assert_int_equal(send(fd, text, strlen(text), MSG_NOSIGNAL), strlen(text));
}

void raw_expect(int fd, const char *text)
{
    char got[256] = "";
    assert_int_equal(recv(fd, got, strlen(text), MSG_WAITALL), strlen(text));
    assert_string_equal(got, text);
}
