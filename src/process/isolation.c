/* BELAY_OWN_PROCESS: starting the fork server, and refusing at spawn what it could not run. */
#include "process/isolation.h"

#include "base/error.h"
#include "mailbox/deliver.h"
#include "os/code.h"
#include "os/poller.h"
#include "os/process.h"
#include "process/endpoint.h"
#include "process/process.h"

/* Written while the program has one thread. */
static size_t base_bytes; /* zero if memory cannot be measured */
static uint64_t identity;

size_t belay__child_base_bytes(void)
{
    return base_bytes;
}

belay_err belay_isolation_start(void)
{
    if (belay__fork_server_is_started())
        return BELAY_OK;
    if (belay__process_has_threads())
        return belay__error(BELAY_EPLACEMENT, "the program has threads already: call "
                                              "belay_isolation_start() first in main()");
    if (!belay__code_remember())
        return belay__no_memory();
    identity = belay__process_identity();
    int rss_fd = belay__rss_open(0);
    base_bytes = belay__rss_read(rss_fd);
    belay__close(rss_fd);
    return belay__fork_server_start(belay__faults_prepare, belay__child_run);
}

static belay_err check_code(const char *field, uintptr_t function)
{
    const char *file = belay__code_loaded_later(function);
    if (!file)
        return BELAY_OK;
    return belay__error(BELAY_EPLACEMENT,
                        "props.%s: is in a library that was loaded after belay_isolation_start(); "
                        "load it before that, or in the actor's own start: %s",
                        field, file);
}

static belay_err check(belay__executor_factory *factory, belay_system *system,
                       const belay_props *props)
{
    (void)factory, (void)system;
    if (!belay__fork_server_is_started())
        return belay__error(BELAY_EPLACEMENT, "props.placement: BELAY_OWN_PROCESS needs a call of "
                                              "belay_isolation_start(), first in main()");
    if (identity != belay__process_identity())
        return belay__error(BELAY_EPLACEMENT,
                            "props.placement: a child would keep the user and group that the "
                            "program has given up; change them before belay_isolation_start()");
    if (props->memory_limit_bytes && !base_bytes)
        return belay__error(BELAY_EPLACEMENT, "props.memory_limit_bytes: needs /proc");
    belay_err err = check_code("receive", (uintptr_t)props->receive);
    if (!err)
        err = check_code("start", (uintptr_t)props->start);
    return err ? err : check_code("stop", (uintptr_t)props->stop);
}

static void wake_actor(belay__runner *r, uint64_t ref)
{
    belay__actor_wake(r, (belay_ref){ref});
}

static belay__link *connect_process(belay__executor_factory *factory, belay__runner *r,
                                    const char **kind)
{
    (void)factory;
    *kind = "crash.spawn";
    return belay__process_open(r->system, &r->cell->spec->props, wake_actor,
                               belay__cell_ref(r->cell).id);
}

static belay__executor *open_proxy(belay__executor_factory *factory, belay__runner *r)
{
    return belay__proxy_open(factory, r, connect_process);
}

belay__executor_factory belay__process_factory = {.check = check, .open = open_proxy};
