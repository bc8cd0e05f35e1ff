/* Addresses, listeners, connecting and UDP. */
#include "rig.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/un.h>
#include <unistd.h>

static void expect_echo(uint64_t key)
{
    say(key, "ping\n");
    expect(peer, BELAY_FRAME, "ping");
}

static const char *port_of(const char *address)
{
    return strrchr(address, ':') + 1;
}

TEST_BOTH(an_address_without_a_host_is_loopback)
{
    serve_at(":0", NULL, NULL);
    assert_memory_equal(rig_address, "127.0.0.1:", 10);
    assert_ok(belay_net_connect(peer, KEY, port_of(rig_address), NULL));
    say(KEY, "peer\n"); /* before it is connected */
    expect(peer, BELAY_CONNECTED, "");
    char own[128];
    snprintf(own, sizeof own, "%s", belay_net_local(peer, KEY));
    assert_string_equal(belay_net_peer(peer, KEY), rig_address);
    expect(peer, BELAY_FRAME, own);
}

TEST_REAL(each_address_is_tried_until_one_answers)
{
    serve_at("[::1]:0", NULL, NULL);
    if (rig_address[0] != '[')
        return; /* the machine has no IPv6 */
    assert_ok(belay_net_connect(peer, KEY, port_of(rig_address), NULL));
    expect(peer, BELAY_CONNECTED, "");
    assert_string_equal(belay_net_peer(peer, KEY), rig_address);
    expect_echo(KEY);
}

TEST_BOTH(a_name_is_looked_up)
{
    char address[160];
    serve_at("localhost:0", NULL, NULL);
    snprintf(address, sizeof address, "localhost:%s", port_of(rig_address));
    assert_ok(belay_net_connect(peer, KEY, address, NULL));
    expect(peer, BELAY_CONNECTED, "");
    expect_echo(KEY);
}

TEST_REAL(a_name_that_cannot_exist_is_a_failure)
{
    /* An empty label is refused by the C library, without a query. */
    assert_ok(belay_net_connect(peer, KEY, "a..b:1", NULL));
    expect_failure("net.resolve", "a..b:1");
}

TEST_REAL(a_unix_socket_replaces_a_stale_file_and_removes_its_own)
{
    struct sockaddr_un stale = {.sun_family = AF_UNIX};
    char address[160];
    snprintf(stale.sun_path, sizeof stale.sun_path, "%s", scratch("socket"));
    snprintf(address, sizeof address, "unix:%s", stale.sun_path);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    assert_int_equal(bind(fd, (struct sockaddr *)&stale, sizeof stale), 0);
    close(fd);

    serve_at(address, NULL, NULL);
    assert_string_equal(rig_address, address);
    belay_ref first = rig_server;
    dial(KEY, NULL);
    expect_echo(KEY);
    assert_ok(belay_watch(peer, first, 0));
    assert_ok(belay_net_close(peer, KEY));
    assert_ok(belay_stop(peer, first));
    expect(peer, BELAY_TERMINATED, NULL);
    assert_int_equal(access(stale.sun_path, F_OK), -1);
}

TEST_REAL(a_file_that_is_no_socket_is_left_alone)
{
    char address[160];
    snprintf(address, sizeof address, "unix:%s", scratch("file"));
    close(creat(scratch("file"), 0600));
    serve_at(address, NULL, NULL);
    assert_non_null(strstr(rig_address, "in use"));
    assert_int_equal(access(scratch("file"), F_OK), 0);
}

TEST_BOTH(an_abstract_unix_socket_works)
{
    char address[64];
    snprintf(address, sizeof address, "unix:@belay-test-%d", getpid());
    serve_at(address, NULL, NULL);
    assert_string_equal(rig_address, address);
    dial(KEY, NULL);
    expect_echo(KEY);
}

TEST_BOTH(a_port_that_is_taken_is_named)
{
    char taken[128];
    serve(0);
    memcpy(taken, rig_address, sizeof taken);
    serve_at(taken, NULL, NULL);
    assert_non_null(strstr(rig_address, taken));
    assert_non_null(strstr(rig_address, "in use"));
}

TEST_BOTH(bad_arguments_are_refused_by_name)
{
    const char *addresses[] = {"",       "host",        "host:", "host:65536",  "host:-1",
                               "::1:80", "http://a:80", "unix:", "systemd:web", NULL};
    for (size_t i = 0; i < COUNT(addresses); i++) {
        assert_error(belay_net_connect(peer, KEY, addresses[i], NULL), BELAY_EINVAL);
        assert_memory_equal(belay_last_error(), "address: ", 9);
    }
    const belay_net_options options[] = {
        {.prefix_bytes = 2},           {.framing = BELAY_PREFIXED, .prefix_bytes = 9},
        {.frame_max_bytes = SIZE_MAX}, {.tls_key = "key"},
        {.connections_max = 1},        {.stderr_frames = true}};
    for (size_t i = 0; i < COUNT(options); i++)
        assert_error(belay_net_connect(peer, KEY, "1", &options[i]), BELAY_EINVAL);
    assert_error(belay_net_write(peer, KEY, "", 0), BELAY_ENOTFOUND);
    assert_error(belay_net_write(NULL, KEY, "", 0), BELAY_EINVAL);
    assert_error(belay_net_exec(peer, KEY, (const char *[]){NULL}, NULL), BELAY_EINVAL);
    assert_error(belay_net_listen(peer, KEY, "0", &(belay_props){0}, NULL, 0, NULL),
                 BELAY_EPLACEMENT);
    assert_ok(belay_net_close(peer, KEY));
    assert_ok(belay_net_bind(peer, KEY, "0"));
    assert_error(belay_net_bind(peer, KEY, "0"), BELAY_EEXIST);
}

TEST_BOTH(clients_past_the_limit_wait_for_a_free_slot)
{
    serve(.connections_max = 1);
    dial(1, NULL);
    expect_echo(1);
    dial(2, NULL);
    say(2, "at last\n");
    expect_nothing(peer);
    assert_ok(belay_net_close(peer, 1));
    expect(peer, BELAY_FRAME, "at last");
}

static uint64_t cpu_us(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (uint64_t)((usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 +
                      usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

TEST_REAL(a_listener_without_descriptors_neither_spins_nor_dies)
{
    serve(0);
    dial(KEY, NULL);
    expect_echo(KEY);
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    int lowest_free = dup(0);
    close(lowest_free);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)lowest_free + 1, before.rlim_max});
    int fd = raw_dial();
    raw_say(fd, "at last\n");
    const belay_msg *msg;
    uint64_t began_us = cpu_us();
    belay_err waited = belay_receive(observer, 300, &msg);
    uint64_t used_us = cpu_us() - began_us;
    setrlimit(RLIMIT_NOFILE, &before);
    assert_error(waited, BELAY_ETIMEOUT);
    assert_true(used_us < 100000);
    raw_expect(fd, "at last\n");
    close(fd);
}

TEST_REAL(a_refusal_and_a_silence_are_failures)
{
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(fd, (struct sockaddr *)&own, sizeof own), 0);
    assert_int_equal(getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof own}), 0);
    snprintf(rig_address, sizeof rig_address, "127.0.0.1:%u", ntohs(own.sin_port));
    assert_ok(belay_net_connect(peer, KEY, rig_address, NULL));
    expect_failure("net.connect", "refused");

    assert_int_equal(listen(fd, 0), 0);
    int filler = raw_dial(); /* the kernel ignores whoever comes after this one */
    assert_ok(belay_net_connect(peer, KEY, rig_address, &(belay_net_options){.connect_ms = 30}));
    expect_failure("net.connect", "after 30 ms");
    close(filler);
    close(fd);
}

static void caller_start(belay_ctx *ctx, void *state, const void *args)
{
    *(belay_ref *)state = *(const belay_ref *)args;
    belay_net_connect(ctx, KEY, rig_address, NULL);
    belay_net_printf(ctx, KEY, "hello\nclose\n");
}

static void caller_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    if (msg->type == BELAY_FRAME)
        belay_send(ctx, *(const belay_ref *)state, NOTE, msg->data, msg->size);
}

TEST_BOTH(reconnecting_is_a_rule)
{
    static const belay_rule rules[] = {
        {.kind = "net.closed", .decision = BELAY_RESTART, .max_restarts = 2, .backoff_min_ms = 1}};
    static const belay_strategy wrapper = {BELAY_RULES(rules)};
    serve(0);
    belay_props props = {caller_receive, caller_start, .state_size = sizeof(belay_ref),
                         .wrapper = &wrapper};
    belay_ref caller, self = belay_self(peer);
    assert_ok(belay_spawn(peer, &props, NULL, &self, sizeof self, &caller));
    assert_ok(belay_watch(peer, caller, 0));
    for (int i = 0; i < 3; i++)
        expect(peer, NOTE, "hello");
    expect(peer, BELAY_TERMINATED, NULL);
}

static void udp_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    if (msg->type != BELAY_FRAME)
        return;
    belay_net_write(ctx, msg->tag, msg->data, msg->size);
    belay_net_write_to(ctx, msg->tag, belay_net_peer(ctx, msg->tag), "again", 5);
}

static void udp_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)state, (void)args;
    belay_net_bind(ctx, KEY, "0");
    tell(ctx, NOTE, belay_net_local(ctx, KEY));
}

TEST_BOTH(each_datagram_is_a_frame_and_each_write_a_datagram)
{
    static char largest[65507 + 1];
    memset(largest, 'x', sizeof largest - 1);
    assert_ok(
        belay_spawn(peer, &(belay_props){udp_receive, .start = udp_start}, NULL, NULL, 0, NULL));
    const belay_msg *msg = expect(observer, NOTE, NULL);
    snprintf(rig_address, sizeof rig_address, "udp:%.*s", (int)msg->size, (const char *)msg->data);
    dial(KEY, NULL);
    const char *datagrams[] = {"two\nlines", "", largest};
    for (size_t i = 0; i < COUNT(datagrams); i++) {
        say(KEY, datagrams[i]);
        expect(peer, BELAY_FRAME, datagrams[i]);
        expect(peer, BELAY_FRAME, "again");
    }
    assert_error(belay_net_write(peer, KEY, largest, sizeof largest), BELAY_EINVAL);
}

TEST_REAL(a_socket_from_systemd_is_found_by_name_and_outlives_its_listener)
{
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(fd, (struct sockaddr *)&own, sizeof own), 0);
    assert_int_equal(listen(fd, 8), 0);
    char number[16], names[256] = "";
    for (int i = 3; i < fd; i++)
        names[i - 3] = ':';
    memcpy(names + fd - 3, "web", 4);
    snprintf(number, sizeof number, "%d", fd - 2);
    setenv("LISTEN_FDS", number, 1);
    setenv("LISTEN_FDNAMES", names, 1);
    setenv("LISTEN_PID", "1", 1);
    serve_at("systemd:web", NULL, NULL);
    assert_non_null(strstr(rig_address, "no such stream socket"));

    snprintf(number, sizeof number, "%d", getpid());
    setenv("LISTEN_PID", number, 1);
    serve_at("systemd:web", NULL, NULL);
    assert_ok(belay_watch(peer, rig_server, 0));
    assert_ok(belay_stop(peer, rig_server));
    expect(peer, BELAY_TERMINATED, NULL);
    dial(KEY, NULL);
    serve_at("systemd:web", NULL, NULL);
    expect_echo(KEY);
    unsetenv("LISTEN_PID");
    close(fd);
}
