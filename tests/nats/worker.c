/* usage: nats-worker URL LOST_MS LEDGER_FD
 * A node for the tests to kill. It offers the subject as "plain", "atomic", "isolated" and "hasty",
 * exports one as "named", prints a line when it is ready, and ends on SIGTERM. */
#include "subject.h"

#include <belay/nats.h>

#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static void check(belay_err err)
{
    if (err)
        errx(1, "%s", belay_last_error());
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: nats-worker URL LOST_MS LEDGER_FD");
    ledger_map((int)strtol(argv[3], NULL, 10));
    check(belay_isolation_start());

    belay_system *system;
    belay_ctx *ctx;
    belay_nats *nats;
    belay_nats_options options = {.url = argv[1], .lost_ms = strtoull(argv[2], NULL, 10)};
    check(belay_system_create(&(belay_config){.workers = 1, .log_level = BELAY_SILENT}, &system));
    check(belay_ctx_open(system, &ctx));
    check(belay_signal_watch(ctx, SIGTERM, true));
    check(belay_nats_attach(system, &options, &nats));

    belay_props atomic = subject_props, isolated = subject_props;
    atomic.transactional = true;
    isolated.placement = BELAY_OWN_PROCESS;
    belay_ref named;
    check(belay_nats_offer(nats, "plain", &subject_props));
    check(belay_nats_offer(nats, "atomic", &atomic));
    check(belay_nats_offer(nats, "isolated", &isolated));
    isolated.turn_timeout_ms = 500;
    check(belay_nats_offer(nats, "hasty", &isolated));
    check(belay_spawn(ctx, &subject_props, NULL, NULL, 0, &named));
    check(belay_nats_export(nats, "named", named));
    puts("ready");
    fflush(stdout);

    const belay_msg *msg;
    (void)belay_receive(ctx, BELAY_FOREVER, &msg);
    belay_system_destroy(system);
    return 0;
}
