/* Attaching: settings, credentials and TLS; and frames that are not Belay's. Every URL here leads
 * to a port of the test's own, or is refused before anything connects. */
#include "rig.h"

#include "nats/frame.h"

#include <nats/nats.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SECRET "hunter2"
#define LOGIN(password) "authorization { user: ann, password: " password " }"

static belay_err attach(node *n, belay_nats_options options)
{
    return belay_nats_attach(n->system, &options, &n->nats);
}

static void assert_discreet(node *n)
{
    assert_null(strstr(belay_last_error(), SECRET));
    assert_false(node_logged(n, SECRET));
}

static void assert_works(node *n)
{
    assert_ok(belay_nats_offer(n->nats, "plain", &subject_props));
    assert_int_equal(ask_status(n, place(n, "plain", (belay_props){0})).pid, getpid());
}

static void wrong_credentials_are_refused_and_never_shown(void **state)
{
    rig *t = *state;
    server_start(&t->servers[0], LOGIN(SECRET));
    node *n = rig_system(t);
    char in_url[128];
    snprintf(in_url, sizeof in_url, "nats://bob:" SECRET "@127.0.0.1:%d", t->servers[0].port);
    const belay_nats_options wrong[] = {
        {.url = rig_url(t)},
        {.url = rig_url(t), .user = "ann", .password = SECRET "x"},
        {.url = rig_url(t), .token = SECRET},
        {.url = in_url},
    };
    for (size_t i = 0; i < sizeof wrong / sizeof wrong[0]; i++) {
        assert_refused(attach(n, wrong[i]), BELAY_ESYSTEM, "refused the credentials");
        assert_discreet(n);
    }
    /* With the host left out, nats.c takes the password for a port, and quotes it. */
    assert_refused(attach(n, (belay_nats_options){.url = "nats://127.0.0.1:" SECRET}), BELAY_EINVAL,
                   "url");
    assert_discreet(n);

    assert_ok(
        attach(n, (belay_nats_options){.url = rig_url(t), .user = "ann", .password = SECRET}));
    assert_works(n);
}

static void a_node_that_was_locked_out_comes_back(void **state)
{
    rig *t = *state;
    server *s = &t->servers[0];
    server_start(s, LOGIN(SECRET));
    node *n = rig_node(t, (belay_nats_options){.user = "ann", .password = SECRET});
    server_kill(s);
    server_start(s, LOGIN("other"));
    assert_soon(node_logged(n, "refused the credentials"));
    server_kill(s);
    server_start(s, LOGIN(SECRET));
    assert_works(n);
    assert_discreet(n);
}

static void a_user_who_may_not_subscribe_is_told(void **state)
{
    rig *t = *state;
    server_start(&t->servers[0], "authorization { users: [{user: ann, password: a, "
                                 "permissions: {subscribe: \"other.>\"}}] }");
    assert_refused(attach(rig_system(t),
                          (belay_nats_options){.url = rig_url(t), .user = "ann", .password = "a"}),
                   BELAY_ESYSTEM, "may not subscribe to belay.default.*");
}

static bool set_token(void *token, void *options)
{
    return natsOptions_SetToken(options, token) == NATS_OK;
}

static void other_settings_pass_through_to_nats(void **state)
{
    rig *t = *state;
    server_start(&t->servers[0], "authorization { token: " SECRET " }");
    assert_works(rig_node(t, (belay_nats_options){.configure = set_token, .context = SECRET}));
}

static void tls_checks_both_sides(void **state)
{
    rig *t = *state;
    char folder[] = "/tmp/belay-tls-XXXXXX", cert[64], key[64], settings[512];
    assert_non_null(mkdtemp(folder));
    snprintf(cert, sizeof cert, "%s/cert.pem", folder);
    snprintf(key, sizeof key, "%s/key.pem", folder);
    const char *script = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
                         "-subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1 -days 1 "
                         "-out \"$0\" -keyout \"$1\" 2>/dev/null";
    assert_int_equal(
        child_end(child_start((const char *[]){"/bin/sh", "-c", script, cert, key, NULL}, NULL), 0),
        0);
    snprintf(
        settings, sizeof settings,
        "tls { cert_file: \"%s\", key_file: \"%s\", ca_file: \"%s\", verify: true, timeout: 20 }",
        cert, key, cert);
    server_start(&t->servers[0], settings);

    node *n = rig_system(t);
    belay_nats_options options = {.url = rig_url(t), .tls_cert_file = cert, .tls_key_file = key};
    assert_refused(attach(n, options), BELAY_ESYSTEM, "TLS");
    assert_int_equal(attach(n, (belay_nats_options){.url = rig_url(t), .tls_ca_file = cert}),
                     BELAY_ESYSTEM);
    options.tls_ca_file = cert;
    assert_ok(attach(n, options));
    unlink(cert), unlink(key), rmdir(folder);
    assert_works(n);
}

static void a_tls_url_never_falls_back_to_plain_text(void **state)
{
    rig *t = *state;
    char url[64];
    snprintf(url, sizeof url, "tls%s", rig_url(t) + strlen("nats"));
    assert_refused(attach(rig_system(t), (belay_nats_options){.url = url}), BELAY_ESYSTEM,
                   "Secure");
}

static void bad_settings_are_refused_by_name(void **state)
{
    rig *t = *state;
    node *n = rig_system(t);
    int port, reserved = port_reserve(&port);
    char url[64], urls[160];
    snprintf(url, sizeof url, "nats://127.0.0.1:%d", port);
    assert_refused(attach(n, (belay_nats_options){.url = url}), BELAY_ESYSTEM, "cannot connect");
    assert_refused(attach(n, (belay_nats_options){.url = url, .cluster = "a.>"}), BELAY_EINVAL,
                   "cluster");
    assert_refused(attach(n, (belay_nats_options){.url = url, .lost_ms = 1}), BELAY_EINVAL,
                   "lost_ms");
    assert_refused(attach(n, (belay_nats_options){.url = url, .tls_ca_file = "/dev/null/ca"}),
                   BELAY_EINVAL, "tls_ca_file");
    assert_refused(attach(n, (belay_nats_options){.url = url, .credentials_file = "/dev/null/c"}),
                   BELAY_EINVAL, "credentials_file");

    belay_system *seeded;
    assert_ok(belay_system_create(&(belay_config){.seed = 1}, &seeded));
    assert_refused(belay_nats_attach(seeded, &(belay_nats_options){.url = url}, NULL),
                   BELAY_EPLACEMENT, "seeded");
    belay_system_destroy(seeded);

    snprintf(urls, sizeof urls, "%s, %s", url, rig_url(t));
    assert_ok(attach(n, (belay_nats_options){.url = urls}));
    assert_int_equal(attach(n, (belay_nats_options){.url = urls}), BELAY_EEXIST);
    close(reserved);
}

static void bad_frames_are_counted_and_do_no_harm(void **state)
{
    rig *t = *state;
    node *n = rig_node(t, (belay_nats_options){0});
    natsConnection *bare;
    assert_int_equal(natsConnection_ConnectTo(&bare, rig_url(t)), NATS_OK);
    static char bytes[BELAY__FRAME_HEADER + BELAY__FRAME_PAYLOAD_MAX + 1];
    belay__frame frame = {.kind = BELAY__FRAME_DATA, .node = 1, .from_epoch = 1, .to_epoch = 1};
    int size = (int)belay__frame_write(&frame, bytes);
    const int sizes[] = {0, size - 1, size, sizeof bytes};
    for (size_t i = 0; i < sizeof sizes / sizeof sizes[0]; i++)
        natsConnection_Publish(bare, "belay.default.all", bytes, sizes[i]);
    bytes[3]++;
    natsConnection_Publish(bare, "belay.default.all", bytes, size);
    assert_int_equal(natsConnection_Flush(bare), NATS_OK);
    natsConnection_Destroy(bare);

    assert_soon(node_logged(n, "another version"));
    belay_nats_stats stats = node_stats(n);
    assert_int_equal(stats.malformed, 2);
    assert_int_equal(stats.stale, 1);
    assert_int_equal(stats.oversized, 1);
    assert_int_equal(stats.wrong_version, 1);
    assert_works(n);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(wrong_credentials_are_refused_and_never_shown),
        RIG_TEST(a_node_that_was_locked_out_comes_back),
        RIG_TEST(a_user_who_may_not_subscribe_is_told),
        RIG_TEST(other_settings_pass_through_to_nats),
        RIG_TEST(tls_checks_both_sides),
        RIG_TEST(a_tls_url_never_falls_back_to_plain_text),
        RIG_TEST(bad_settings_are_refused_by_name),
        RIG_TEST(bad_frames_are_counted_and_do_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
