/* For example-cluster: a server for all runs, and in each run a worker beside the host. The two
 * share the count of allocations and the ledger, and each is audited. */
#include "../nats/servers.h"
#include "sweep.h"

#include <belay/nats.h>

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static server broker;
static pid_t worker;
static int ready[2]; /* the worker closes it once it waits, or is gone */

__attribute__((constructor)) static void start_broker(void)
{
    server_start(&broker, "");
}

WRAP(belay_err, belay_nats_offer_sized, uint64_t layout, belay_nats *nats, const char *name,
     const belay_props *props)
{
    belay_props copy = ledger_watch(props);
    return REAL(belay_nats_offer_sized)(layout, nats, name, &copy);
}

void stage_open(char **argv)
{
    argv[2] = broker.url;
    if (pipe(ready) != 0 || (worker = fork()) < 0)
        sweep_fail("cannot start a worker");
    if (!worker)
        sweep_run_program((char *[]){argv[0], "worker", broker.url, NULL});
    close(ready[1]);
    if (read(ready[0], &(char){0}, 1) != 0)
        sweep_fail("cannot wait for the worker");
}

void stage_visit(void)
{
    close(ready[1]);
}

void stage_close(void)
{
    if (!worker)
        return;
    ledger_close();
    int status;
    if (kill(worker, SIGTERM) != 0 || waitpid(worker, &status, 0) != worker)
        sweep_fail("cannot end the worker");
    if (!WIFEXITED(status) || WEXITSTATUS(status) != SWEEP_PASSED)
        sweep_fail("the worker ended with status %#x", (unsigned)status);
}
