/* TLS, against itself, the openssl command and curl. */
#include "rig.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define GOOD scratch("good.pem")
#define CA scratch("ca.pem")

enum { TOOL = 100 };

/* Runs a shell command in the scratch folder, with the server's port as $1. Returns its status, and
 * checks that a line of its output holds `words`. */
static int run(const char *command, const char *words)
{
    char script[512];
    snprintf(script, sizeof script, "cd '%s' && { %s; } 2>&1", scratch(""), command);
    const char *port = strrchr(rig_address, ':');
    const char *argv[] = {"sh", "-c", script, "sh", port ? port + 1 : "", NULL};
    belay_ctx *ctx;
    const belay_msg *msg;
    bool is_found = !*words;
    assert_ok(belay_ctx_open(rig_system, &ctx));
    assert_ok(belay_net_exec(ctx, TOOL, argv, NULL));
    do {
        assert_ok(belay_receive(ctx, PATIENCE_MS, &msg));
        is_found |= msg->type == BELAY_FRAME && strstr(msg->data, words);
    } while (msg->type == BELAY_FRAME);
    assert_int_equal(msg->type, BELAY_EXITED);
    int status = ((const belay_exit *)msg->data)->status;
    belay_ctx_close(ctx);
    if (!is_found)
        fail_msg("%s did not print \"%s\"", command, words);
    return status;
}

static void get_certificates(void)
{
    assert_int_equal(run("cp '" CERTIFICATES "'/* .", ""), 0);
}

static void expect_echo(uint64_t key)
{
    say(key, "ping\n");
    expect(peer, BELAY_FRAME, "ping");
}

TEST_REAL(frames_bulk_and_half_close_work_over_tls)
{
    get_certificates();
    serve(.tls_certificate = scratch("good.crt"), .tls_key = scratch("good.key"));
    dial(KEY, &(belay_net_options){.tls_ca = CA, .framing = BELAY_RAW});
    expect_nothing(peer);
    say(KEY, "bulk 6900000\nbulk 2300000\n");
    assert_ok(belay_net_shutdown(peer, KEY));
    expect_bulk(9200000);
    expect(peer, BELAY_EOF, "");
    expect(observer, STOPPED, "");
}

/* Starts `openssl s_server`, which writes each line back reversed. */
static void start_openssl_server(const char *certificate)
{
    const char *argv[] = {"openssl", "s_server",           "-rev", "-accept", "127.0.0.1:0",
                          "-cert",   scratch(certificate), NULL};
    assert_ok(belay_net_close(observer, TOOL));
    assert_ok(belay_net_exec(observer, TOOL, argv, &(belay_net_options){.stderr_frames = true}));
    const belay_msg *msg;
    do
        assert_ok(belay_receive(observer, PATIENCE_MS, &msg));
    while (msg->type != BELAY_FRAME || strncmp(msg->data, "ACCEPT ", 7) != 0);
    snprintf(rig_address, sizeof rig_address, "localhost%s", strrchr(msg->data, ':'));
}

TEST_REAL(a_client_refuses_wrong_expired_and_untrusted_certificates)
{
    static const char *const cases[][2] = {{"wrong.pem", "hostname mismatch"},
                                           {"expired.pem", "certificate has expired"},
                                           {"untrusted.pem", "unable to get local issuer"}};
    get_certificates();
    for (size_t i = 0; i < COUNT(cases); i++) {
        start_openssl_server(cases[i][0]);
        assert_ok(belay_net_connect(peer, KEY, rig_address, &(belay_net_options){.tls_ca = CA}));
        say(KEY, "secret\n");
        expect_failure("net.tls", cases[i][1]);
    }
    dial(KEY, &(belay_net_options){.tls_unverified = true});
}

TEST_REAL(a_client_verifies_by_default_and_talks_to_openssl)
{
    get_certificates();
    start_openssl_server("good.pem");
    assert_ok(belay_net_connect(peer, KEY, rig_address, &(belay_net_options){.tls = true}));
    expect_failure("net.tls", "unable to get local issuer");
    assert_ok(belay_net_connect(peer, KEY, rig_address,
                                &(belay_net_options){.tls_ca = CA, .tls_name = "127.0.0.2"}));
    expect_failure("net.tls", "IP address mismatch");
    dial(KEY, &(belay_net_options){.tls_ca = CA});
    say(KEY, "olleh\n");
    expect(peer, BELAY_FRAME, "hello");
}

static void answer_http(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    if (msg->type == BELAY_FRAME && msg->size == 0) {
        belay_net_printf(ctx, BELAY_CLIENT, "HTTP/1.0 200 OK\r\n\r\nit works\n");
        belay_net_close(ctx, BELAY_CLIENT);
    }
}

static void serve_https(const char *certificate, const char *authority)
{
    belay_net_options options = {.tls_certificate = scratch(certificate),
                                 .tls_ca = authority ? scratch(authority) : NULL};
    serve_at("0", &options, &(belay_props){.receive = answer_http});
}

#define CURL "curl -sS --noproxy '*' --cacert ca.pem https://localhost:$1/"
#define S_CLIENT                                                                                   \
    "echo | openssl s_client -ign_eof -verify_return_error -verify_hostname localhost "            \
    "-CAfile ca.pem -connect 127.0.0.1:$1"

TEST_REAL(curl_and_openssl_accept_a_good_server_and_no_other)
{
    get_certificates();
    serve_https("good.pem", NULL);
    assert_int_equal(run(CURL, "it works"), 0);
    expect(observer, STOPPED, "");
    assert_int_equal(run(S_CLIENT " -tls1_2", "it works"), 0);
    expect(observer, STOPPED, "");
    assert_int_not_equal(run(S_CLIENT " -tls1_1 -cipher DEFAULT@SECLEVEL=0", "protocol version"),
                         0);
    expect(observer, STOPPED, "net.tls");

    static const char *const cases[][2] = {{"wrong.pem", "hostname mismatch"},
                                           {"expired.pem", "certificate has expired"},
                                           {"untrusted.pem", "unable to get local issuer"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        serve_https(cases[i][0], NULL);
        assert_int_equal(run(CURL, "SSL"), 60);
        expect(observer, STOPPED, NULL);
        assert_int_not_equal(run(S_CLIENT, cases[i][1]), 0);
        expect(observer, STOPPED, NULL);
    }
}

TEST_REAL(a_listener_with_an_authority_wants_a_certificate_from_it)
{
    get_certificates();
    serve_https("good.pem", "ca.pem");
    assert_int_equal(run(CURL " --cert client.pem", "it works"), 0);
    expect(observer, STOPPED, "");
    assert_int_not_equal(run(CURL, ""), 0);
    expect(observer, STOPPED, "net.tls");
    assert_int_not_equal(run(CURL " --cert untrusted.pem", ""), 0);
    expect(observer, STOPPED, "net.tls");
}

TEST_REAL(certificates_reload_without_dropping_connections)
{
    static const char show[] = "echo close | openssl s_client -ign_eof -connect 127.0.0.1:$1";
    get_certificates();
    serve(.tls_certificate = GOOD);
    dial(KEY, &(belay_net_options){.tls_ca = CA});
    run("cp renewed.pem next && mv next good.pem", "");
    run(show, "renewed");
    run("cat wrong.crt good.key >good.pem", ""); /* they do not belong together */
    run(show, "renewed");
    expect_echo(KEY);
}

TEST_REAL(bad_files_are_named_at_once)
{
    get_certificates();
    serve(.tls_certificate = scratch("missing.pem"));
    assert_non_null(strstr(rig_address, "missing.pem: No such file"));
    serve(.tls_certificate = scratch("good.crt"), .tls_key = scratch("wrong.key"));
    assert_non_null(strstr(rig_address, "tls_key: cannot use"));
    assert_error(
        belay_net_connect(peer, KEY, "1", &(belay_net_options){.tls_ca = scratch("good.key")}),
        BELAY_ESYSTEM);
    assert_non_null(strstr(belay_last_error(), "tls_ca: cannot use"));
}

TEST_REAL(a_client_that_speaks_no_tls_or_nothing_is_dropped)
{
    get_certificates();
    serve(.tls_certificate = GOOD);
    int fd = raw_dial();
    raw_say(fd, "GET / HTTP/1.0\r\n\r\n");
    expect(observer, STOPPED, "net.tls");
    close(fd);
    serve(.tls_certificate = GOOD, .connect_ms = 20);
    fd = raw_dial();
    expect(observer, STOPPED, "net.connect");
    close(fd);
}
