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
        {.url = rig_url(t), .username = "ann", .password = SECRET "x"},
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
        attach(n, (belay_nats_options){.url = rig_url(t), .username = "ann", .password = SECRET}));
    assert_works(n);
}

static void a_node_that_was_locked_out_comes_back(void **state)
{
    rig *t = *state;
    server *s = &t->servers[0];
    server_start(s, LOGIN(SECRET));
    node *n = rig_node(t, (belay_nats_options){.username = "ann", .password = SECRET});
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
    assert_refused(
        attach(rig_system(t),
               (belay_nats_options){.url = rig_url(t), .username = "ann", .password = "a"}),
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
    assert_works(rig_node(t, (belay_nats_options){.configure = set_token, .user = SECRET}));
}

/* One self-signed certificate, for the server, its clients and their authority. */
typedef struct identity {
    char folder[32], cert[64], key[64];
} identity;

static void start_tls_server(rig *t, identity *id, const char *subject)
{
    *id = (identity){.folder = "/tmp/belay-tls-XXXXXX"};
    assert_non_null(mkdtemp(id->folder));
    snprintf(id->cert, sizeof id->cert, "%s/cert.pem", id->folder);
    snprintf(id->key, sizeof id->key, "%s/key.pem", id->folder);
    const char *script = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
                         "-subj /CN=test -addext \"subjectAltName=$2\" -days 1 "
                         "-out \"$0\" -keyout \"$1\" 2>/dev/null";
    const char *argv[] = {"/bin/sh", "-c", script, id->cert, id->key, subject, NULL};
    assert_int_equal(child_end(child_start(argv, NULL), 0), 0);

    char settings[512];
    snprintf(
        settings, sizeof settings,
        "tls { cert_file: \"%s\", key_file: \"%s\", ca_file: \"%s\", verify: true, timeout: 20 }",
        id->cert, id->key, id->cert);
    server_start(&t->servers[0], settings);
}

static belay_nats_options options_with(rig *t, const identity *id)
{
    return (belay_nats_options){.url = rig_url(t),
                                .tls_ca_file = id->cert,
                                .tls_cert_file = id->cert,
                                .tls_key_file = id->key};
}

static void discard(const identity *id)
{
    unlink(id->cert), unlink(id->key), rmdir(id->folder);
}

static void tls_checks_both_sides_and_carries_traffic_both_ways(void **state)
{
    rig *t = *state;
    identity id;
    start_tls_server(t, &id, "IP:127.0.0.1");
    node *n = rig_system(t);
    belay_nats_options distrustful = options_with(t, &id);
    distrustful.tls_ca_file = NULL;
    assert_refused(attach(n, distrustful), BELAY_ESYSTEM, "TLS");
    assert_int_equal(attach(n, (belay_nats_options){.url = rig_url(t), .tls_ca_file = id.cert}),
                     BELAY_ESYSTEM);
    assert_ok(attach(n, options_with(t, &id)));
    discard(&id);

    assert_works(n);
    send_numbers(n, place(n, "plain", (belay_props){0}), 0, NUMBERS);
    expect_receipts(n, 0, NUMBERS);
    assert_int_equal(node_counters(n).reconnects, 0);
}

static void a_trusted_certificate_for_another_host_is_refused(void **state)
{
    rig *t = *state;
    identity id;
    start_tls_server(t, &id, "DNS:other.invalid");
    assert_refused(attach(rig_system(t), options_with(t, &id)), BELAY_ESYSTEM, "TLS");
    discard(&id);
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
    belay_nats_counters counters = node_counters(n);
    assert_int_equal(counters.malformed, 2);
    assert_int_equal(counters.stale, 1);
    assert_int_equal(counters.oversized, 1);
    assert_int_equal(counters.wrong_version, 1);
    assert_works(n);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(wrong_credentials_are_refused_and_never_shown),
        RIG_TEST(a_node_that_was_locked_out_comes_back),
        RIG_TEST(a_user_who_may_not_subscribe_is_told),
        RIG_TEST(other_settings_pass_through_to_nats),
        RIG_TEST(tls_checks_both_sides_and_carries_traffic_both_ways),
        RIG_TEST(a_trusted_certificate_for_another_host_is_refused),
        RIG_TEST(a_tls_url_never_falls_back_to_plain_text),
        RIG_TEST(bad_settings_are_refused_by_name),
        RIG_TEST(bad_frames_are_counted_and_do_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
