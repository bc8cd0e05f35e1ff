/* Wiring a system together, waiting for it, and taking it apart. */
#include "base/error.h"
#include "base/layout.h"
#include "cell/storage.h"
#include "cell/table.h"
#include "mailbox/sysmsg.h"
#include "observe/events.h"
#include "observe/history.h"
#include "observe/incident.h"
#include "os/pages.h"
#include "os/thread.h"
#include "process/process.h"
#include "sched/drivers.h"
#include "system/outside.h"
#include "worker/notify.h"

enum { STUCK_MS_DEFAULT = 500, LOG_PER_SECOND_DEFAULT = 50, SEEDED_WORKERS_MAX = 3 };

static belay_err read_config(uint64_t layout, const belay_config *given, belay_config *config)
{
    *config = (belay_config){0};
    belay_err err = given ? belay__layout_read(config, sizeof *config, given,
                                               belay__layout_size(layout, BELAY__CONFIG), "config")
                          : BELAY_OK;
    if (err)
        return err;
    if (config->workers > BELAY__WORKERS_MAX)
        return belay__error(BELAY_EINVAL, "workers: is above %d", BELAY__WORKERS_MAX);
    if ((unsigned)config->log_level > BELAY_SILENT)
        return belay__error(BELAY_EINVAL, "log_level: is not a level");
    if (config->type_name_count && !config->type_names)
        return belay__error(BELAY_EINVAL, "type_names: is NULL, but type_name_count is not 0");
    uint64_t random = config->seed;
    if (!config->workers && config->seed)
        config->workers = 1 + (uint32_t)(belay__random(&random) % SEEDED_WORKERS_MAX);
    if (!config->workers)
        config->workers = (uint32_t)belay__min(belay__core_count(), BELAY__WORKERS_MAX);
    if (!config->stuck_ms)
        config->stuck_ms = STUCK_MS_DEFAULT;
    if (!config->log_level)
        config->log_level = BELAY_INFO;
    if (!config->log_per_second)
        config->log_per_second = LOG_PER_SECOND_DEFAULT;
    return BELAY_OK;
}

static belay_err start_root(belay__runner *r)
{
    belay_system *system = r->system;
    belay__spec *spec;
    belay__cell *root;
    belay_err err = belay__spec_for_root(system, &spec);
    if (!err)
        err = belay__cell_create(r, &(belay__cell_plan){spec, BELAY__NO_CELL, .needs_extra = true},
                                 &root);
    if (err)
        return err;
    system->root = belay__cell_ref(root);
    belay__cell_open(root, BELAY__OWNER_DETACHED);
    belay__cell_launch(r, root);
    return BELAY_OK;
}

/* Seeded systems are small and many, so they are not worth slabs. */
static belay__heap_mode heap_mode_for(const belay_config *config)
{
    if (belay__memory_is_checked())
        return BELAY__HEAP_CHECKED;
    return config->allocate || config->seed ? BELAY__HEAP_CACHED : BELAY__HEAP_SLABS;
}

static void free_system(belay_system *system)
{
    belay__allocator allocator = *belay__allocator_of(system);
    belay__router *router = belay__router_of(system);
    if (router)
        router->free(router);
    if (system->ops)
        system->ops->free(system);
    for (size_t i = 0; i < BELAY__SHARDS; i++) {
        belay__map_forget(&system->names[i].map, &allocator);
        belay__map_forget(&system->polls[i].map, &allocator);
    }
    belay__log_free(system);
    belay__history_free(system);
    belay__table_close(system);
    belay__workers_free(system);
    belay__heap_close(&system->heap);
    belay__free(&allocator, system);
}

static belay_err start(belay_system *system)
{
    if (!belay__workers_create(system))
        return belay__no_memory();
    belay_err err =
        system->config.seed ? belay__seeded_install(system) : belay__threads_install(system);
    if (err)
        return err;
    belay__runner r;
    belay__runner_init(&r, system);
    err = start_root(&r);
    belay__runner_close(&r);
    return err == BELAY_ENOMEM ? belay__no_memory() : err;
}

belay_err belay_system_create_sized(uint64_t layout, const belay_config *given, belay_system **out)
{
    belay_config config;
    belay_err err =
        out ? read_config(layout, given, &config) : belay__error(BELAY_EINVAL, "system: is NULL");
    if (err)
        return err;
    belay__allocator allocator = {config.allocate, config.user};
    belay_system *system = belay__malloc(&allocator, sizeof *system);
    if (!system)
        return belay__no_memory();
    *system = (belay_system){
        .config = config,
        .layout = layout,
        .factories[BELAY_OWN_PROCESS] = &belay__process_factory,
        .refcount = 1,
        .free = free_system,
        .unfinished = 1,
        .heap = {.allocator = allocator, .mode = heap_mode_for(&config)},
    };
    belay__table_init(&system->table);
    belay__callback_mask(&system->callback_mask);

    err = belay__system_claim(system);
    if (!err)
        err = belay__log_open(system);
    if (!err)
        err = start(system);
    if (!err) {
        *out = system;
        return BELAY_OK;
    }
    if (system->ops)
        system->ops->close(system);
    belay__log_close(system);
    belay__system_release(system);
    return err;
}

belay_ref belay_system_root(const belay_system *system)
{
    return system ? system->root : (belay_ref){0};
}

static belay_err await_end(belay__runner *r, uint64_t timeout_ms)
{
    belay__listener listener = {.parker = &r->parker};
    belay__listener_add(r->system, &listener);
    belay_err err = belay__system_has_ended(r->system)
                        ? BELAY_OK
                        : r->system->ops->wait(r, &r->parker, belay__ms_to_ns(timeout_ms));
    belay__listener_remove(r->system, &listener);
    return belay__system_has_ended(r->system) ? BELAY_OK : err;
}

static belay_err check_caller(const belay_system *system)
{
    belay_err err = belay__system_check(system);
    if (err)
        return err;
    const belay__runner *current = belay__runner_current();
    if (current && current->system == system)
        return belay__error(BELAY_EPLACEMENT, "a callback cannot wait for its own system");
    return BELAY_OK;
}

/* Flushes the log in what is left of a wait that began at `began_ns`. */
static void flush_log(belay_system *system, uint64_t began_ns, uint64_t timeout_ms)
{
    uint64_t timeout_ns = belay__ms_to_ns(timeout_ms), spent_ns = belay__clock_ns() - began_ns;
    belay__log_flush(system, timeout_ns > spent_ns ? timeout_ns - spent_ns : 0);
}

belay_err belay_system_wait(belay_system *system, uint64_t timeout_ms)
{
    belay_err err = check_caller(system);
    if (err)
        return err;
    belay__runner r;
    belay__runner_init(&r, system);
    uint64_t began_ns = belay__clock_ns();
    err = await_end(&r, timeout_ms);
    belay__runner_close(&r);
    flush_log(system, began_ns, timeout_ms);
    if (err)
        return belay__error(err, "the system has not stopped: %s", belay_strerror(err));
    const belay_failure *failure = belay__failure_of(system->end_cause);
    if (!failure)
        return BELAY_OK;
    belay__explain("%s: %s", failure->kind, failure->text);
    belay__explain_cause(failure);
    return BELAY_EFAILED;
}

belay_err belay_system_settle(belay_system *system, uint64_t timeout_ms)
{
    belay_err err = check_caller(system);
    if (err)
        return err;
    uint64_t began_ns = belay__clock_ns();
    err = system->ops->settle(system, belay__ms_to_ns(timeout_ms));
    flush_log(system, began_ns, timeout_ms);
    return err ? belay__error(err, "the system has not settled: %s", belay_strerror(err))
               : BELAY_OK;
}

void belay_system_destroy(belay_system *system)
{
    if (check_caller(system))
        return;
    belay__runner r;
    belay__runner_init(&r, system);
    belay__direct(&r, system->root, BELAY__DIRECTIVE_STOP);
    if (await_end(&r, system->config.stuck_ms)) {
        belay__direct(&r, system->root, BELAY__DIRECTIVE_FORCE);
        await_end(&r, BELAY_FOREVER);
    }
    belay__executor_factory *remote = system->factories[BELAY_OTHER_NODE];
    if (remote)
        remote->close(remote);
    belay__outsiders_close(system);
    system->ops->close(system);
    belay__log_close(system);

    belay__cell *root = belay__cell_find(system, system->root);
    belay__incident_release(&r, root->incident);
    belay__incident_release(&r, system->end_cause);
    belay__cell_destroy(&r, root);
    belay__runner_close(&r);
    belay__system_release(system);
}
