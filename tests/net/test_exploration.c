/* What exploration does to simulated connections. */
#include "rig.h"

#include <string.h>

static char report[1 << 14];

static void keep_report(void *user, const char *text)
{
    (void)user;
    strncat(report, text, sizeof report - 1 - strlen(report));
}

static void echo(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    if (msg->type == BELAY_FRAME)
        belay_net_printf(ctx, BELAY_CLIENT, "<%s>\n", (const char *)msg->data);
}

typedef struct service {
    char address[16];
    belay_framing framing;
} service;

static void listen_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)state;
    const service *self = args;
    belay_net_listen(ctx, 0, self->address, &(belay_props){.receive = echo}, NULL, 0,
                     &(belay_net_options){.framing = self->framing});
}

static belay_ctx *start_service(belay_kit *kit, service self)
{
    belay_kit_spawn(kit, &(belay_props){.start = listen_start}, "server", &self, sizeof self);
    belay_kit_advance(kit, 0);
    return belay_kit_probe(kit);
}

/* Asks once, and never again. */
static void one_request(belay_kit *kit, void *framing)
{
    belay_ctx *probe = start_service(kit, (service){"80", *(belay_framing *)framing});
    belay_net_connect(probe, KEY, "localhost:80", NULL);
    belay_net_printf(probe, KEY, *(belay_framing *)framing == BELAY_RAW ? "hello" : "hello\n");
    belay_expect(probe, BELAY_CONNECTED, NULL, 0);
    belay_expect(probe, BELAY_FRAME, "<hello>", 7);
}

static bool explore(belay_scenario_fn *scenario, belay_framing framing, uint32_t max_faults,
                    uint64_t *seed)
{
    report[0] = '\0';
    belay_kit_options options = {.seed = *seed,
                                 .runs = 300,
                                 .max_faults = max_faults,
                                 .fault_at = "/server/*",
                                 .user = &framing,
                                 .on_report = keep_report};
    return belay_explore(scenario, &options, seed);
}

TEST(exploration_finds_a_server_that_takes_a_read_for_a_message)
{
    uint64_t seed = 0;
    assert_true(explore(one_request, BELAY_LINES, BELAY_NO_FAULTS, &seed));
    assert_false(explore(one_request, BELAY_RAW, BELAY_NO_FAULTS, &seed));
    assert_false(explore(one_request, BELAY_RAW, BELAY_NO_FAULTS, &seed)); /* it replays */
}

static unsigned delays, resets;

static void count_mishaps(belay_kit *kit, void *framing)
{
    belay_ctx *probe = start_service(kit, (service){"80", *(belay_framing *)framing});
    uint64_t began_ns = belay_now_ns(probe);
    const belay_msg *msg;
    belay_net_connect(probe, KEY, "80", NULL);
    belay_net_printf(probe, KEY, "hello\n");
    belay_expect(probe, BELAY_CONNECTED, NULL, 0);
    belay_kit_check(kit, belay_receive(probe, 1000, &msg) == BELAY_OK, "nothing came");
    resets += msg->type == BELAY_DISCONNECTED && belay_failure_is(msg->data, "net.reset");
    delays += belay_now_ns(probe) > began_ns;
}

TEST(exploration_delays_input_and_resets_connections)
{
    uint64_t seed = 0;
    assert_true(explore(count_mishaps, BELAY_LINES, BELAY_NO_FAULTS, &seed));
    assert_true(delays > 0);
    assert_int_equal(resets, 0);
    assert_true(explore(count_mishaps, BELAY_LINES, 1, &seed));
    assert_true(resets > 0);
    assert_false(explore(one_request, BELAY_LINES, 1, &seed));
    assert_non_null(strstr(report, "fault: /server/"));
}

TEST(a_listener_stands_in_for_a_program)
{
    belay_kit *kit = belay_kit_create(NULL);
    belay_ctx *probe = start_service(kit, (service){"exec:sort", BELAY_LINES});
    belay_net_exec(probe, KEY, (const char *[]){"sort", "-u", NULL}, NULL);
    belay_net_printf(probe, KEY, "a\n");
    belay_net_shutdown(probe, KEY);
    belay_expect(probe, BELAY_FRAME, "<a>", 3);
    belay_expect(probe, BELAY_EXITED, &(belay_exit){0}, sizeof(belay_exit));
    assert_true(belay_kit_destroy(kit));
}
