/* A kit's life, and the calls that drive it. */
#include "testkit/kit.h"

#include "base/error.h"
#include "base/layout.h"
#include "rules/failure.h"

#include <stdio.h>
#include <stdlib.h>

enum { PATIENCE_MS_DEFAULT = 10000, RUNS_DEFAULT = 10000, FAULTS_DEFAULT = 2 };

/* == Beginning and ending == */

static bool refuse(const belay_kit_options *options)
{
    char text[512];
    snprintf(text, sizeof text, "finding: there is no kit: %s\n", belay_last_error());
    belay__kit_report(options, text);
    return false;
}

static belay_err check_options(const belay_kit_options *options)
{
    if (options->max_faults > BELAY__FAULTS_MAX && options->max_faults != BELAY_NO_FAULTS)
        return belay__error(BELAY_EINVAL, "max_faults: is above %d", BELAY__FAULTS_MAX);
    if (options->fault_kind && !belay__kind_is_valid(options->fault_kind))
        return belay__error(BELAY_EINVAL, "fault_kind: is not a dotted name");
    if (options->type_name_count && !options->type_names)
        return belay__error(BELAY_EINVAL, "type_names: is NULL, but type_name_count is not 0");
    return BELAY_OK;
}

bool belay__settings_read(uint64_t layout, uint64_t kit_layout, const belay_kit_options *given,
                          belay__settings *settings)
{
    *settings = (belay__settings){.layout = layout, .fault_size = kit_layout >> 16 & 0xffff};
    belay_kit_options *options = &settings->options;
    if (given &&
        (belay__layout_read(options, sizeof *options, given, kit_layout & 0xffff, "options") ||
         check_options(options)))
        return refuse(options);
    options->no_throw |= kit_layout >> 32 & 1;
    if (!options->patience_ms)
        options->patience_ms = PATIENCE_MS_DEFAULT;
    if (!options->runs)
        options->runs = RUNS_DEFAULT;
    if (!options->max_faults)
        options->max_faults = FAULTS_DEFAULT;
    else if (options->max_faults == BELAY_NO_FAULTS)
        options->max_faults = 0;
    return true;
}

static void on_event(void *user, const belay_event *event)
{
    belay_kit *kit = user;
    if (kit->is_closing)
        return;
    belay__actor_info *actor = belay__actor_info_of(kit, event->actor);
    if (actor->is_hidden)
        return;
    belay__trace_event(kit, actor, event);
    belay__audit_event(kit, actor, event);
}

/* Only errors come here. Actors' entries of lower levels reach the trace through the interceptor,
 * and the runtime's own would only repeat the events. */
static void on_log(void *user, belay_level level, const char *path, const char *text)
{
    (void)level, (void)path;
    belay_kit *kit = user;
    const belay__runner *r = belay__runner_current();
    bool by_actor = r && r->system == kit->system;
    if (!kit->is_closing)
        belay__trace_note(
            kit, belay__actor_info_of(kit, by_actor ? belay__cell_ref(r->cell) : kit->system->root),
            "logs", text);
}

static belay_err start_system(belay_kit *kit)
{
    /* The seed can pick any runnable actor for each turn, so more workers would add no orders. */
    belay_config config = {.workers = 1,
                           .seed = kit->seed,
                           .strategy = kit->settings.options.strategy,
                           .user = kit,
                           .on_event = on_event,
                           .on_log = on_log,
                           .log_level = BELAY_ERROR,
                           .type_names = kit->settings.options.type_names,
                           .type_name_count = kit->settings.options.type_name_count};
    /* The strategy is in the caller's layout, but the config is in ours. */
    uint64_t layout = kit->settings.layout & ~(UINT64_C(0xffff) << BELAY__CONFIG);
    layout |= (uint64_t)sizeof config << BELAY__CONFIG;
    belay_err err = belay_system_create_sized(layout, &config, &kit->system);
    if (err)
        return err;
    kit->system->interceptor = &kit->interceptor;
    kit->system->heap.never_packs = true;
    kit->system->factories[BELAY_OWN_PROCESS] = &kit->factory;
    kit->system->factories[BELAY_OTHER_NODE] = &kit->factory;
    return belay_ctx_open(kit->system, &kit->probe);
}

static bool close_kit(belay_kit *kit)
{
    kit->is_calm = kit->is_closing = true;
    belay_system_destroy(kit->system);
    belay__descriptors_check(kit);
    belay__patterns_free(kit->own_patterns);
    bool passed = !kit->has_finding;
    belay__offers_free(kit);
    belay__actor_infos_free(kit);
    belay__trace_free(&kit->trace);
    belay__text_free(&kit->faults);
    free(kit);
    return passed;
}

belay_kit *belay__kit_open(const belay__settings *settings, uint64_t schedule)
{
    belay_kit *kit = calloc(1, sizeof *kit + sizeof *kit->placeholder + 1);
    if (kit) {
        *kit = (belay_kit){.interceptor = belay__kit_interceptor,
                           .factory = belay__kit_factory,
                           .settings = *settings,
                           .placeholder = (belay__actor_info *)(kit + 1),
                           .patterns = &kit->own_patterns,
                           .seed = schedule};
    }
    if ((kit ? start_system(kit) : belay__no_memory()) == BELAY_OK)
        return kit;
    refuse(&settings->options);
    if (kit)
        close_kit(kit);
    return NULL;
}

belay_kit *belay_kit_create_sized(uint64_t layout, uint64_t kit_layout,
                                  const belay_kit_options *options)
{
    belay__settings settings;
    if (!belay__settings_read(layout, kit_layout, options, &settings))
        return NULL;
    belay_kit *kit = belay__kit_open(&settings, settings.options.seed ? settings.options.seed : 1);
    if (kit)
        kit->descriptors.is_watching = true;
    return kit;
}

/* An exploration judges the patterns itself, after its last run. */
static void check_patterns(belay_kit *kit)
{
    if (kit->explored)
        belay__pattern_require(kit, "fault_at", kit->settings.options.fault_at);
    belay__pattern_require(kit, "unaudited", kit->settings.options.unaudited);
    belay__patterns_match(kit);
    belay__text finding = {0};
    if (!kit->has_finding && belay__patterns_explain(kit->own_patterns, &finding))
        belay__finding_take(kit, &finding);
}

bool belay_kit_destroy(belay_kit *kit)
{
    if (!kit)
        return false;
    if (!kit->has_finding)
        belay__kit_settle(kit);
    belay__planned_faults_close(kit);
    check_patterns(kit);
    return close_kit(kit);
}

/* == Driving == */

belay_system *belay_kit_system(belay_kit *kit)
{
    return kit ? kit->system : NULL;
}

belay_ctx *belay_kit_probe(belay_kit *kit)
{
    return kit ? kit->probe : NULL;
}

belay_ref belay_kit_spawn(belay_kit *kit, const belay_props *props, const char *name,
                          const void *args, size_t args_size)
{
    belay_ref ref = {0};
    if (kit &&
        belay_spawn_sized(kit->settings.layout, kit->probe, props, name, args, args_size, &ref))
        belay__finding(kit, "cannot spawn %s: %s", name ? name : "an actor", belay_last_error());
    return ref;
}

bool belay_kit_send(belay_kit *kit, belay_ref to, uint32_t type, const void *data, size_t size)
{
    char spare[BELAY__TYPE_NAME_BYTES];
    if (!kit || belay_send(kit->probe, to, type, data, size) == BELAY_OK)
        return kit;
    return belay__finding(kit, "cannot send %s: %s", belay__type_name(kit, type, spare),
                          belay_last_error());
}

const char *belay_kit_trace(belay_kit *kit)
{
    if (!kit)
        return "";
    belay__kit_settle(kit);
    belay__text *printed = &kit->trace.printed;
    belay__text_free(printed);
    belay__trace_print_latest(kit, SIZE_MAX, printed);
    if (printed->is_cut)
        belay__finding_no_memory(kit);
    return belay__text_string(printed);
}
