/* Opening and freeing a store, and its own actor, /store. That one wakes entities and the writer on
 * time, watches the kinds, and makes the requests of entities to plain actors. */
#include "base/error.h"
#include "base/layout.h"
#include "db/address.h"
#include "store/cluster.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

enum {
    MEMORY_DEFAULT_BYTES = 64 << 20,
    IDLE_DEFAULT_MS = 5 * 60 * 1000,
    ID_LIFE_DEFAULT_MS = 24 * 60 * 60 * 1000,
    TIMEOUT_DEFAULT_MS = 10000,
    LEASE_DEFAULT_MS = 5000,
    LEASE_MIN_MS = 1000,   /* It is renewed twice a second. */
    CLOCK_CHECK_MS = 1000, /* The wall clock may jump, so a longer wait is taken in parts. */
};

/* == The actor == */

static void watch_kinds(belay__store *store, belay_ctx *ctx)
{
    for (belay__kind *kind = store->kinds; kind; kind = kind->next) {
        if (!kind->spec || !kind->is_started || kind->is_watched)
            continue;
        belay_ref ref = kind->ref;
        kind->is_watched = true;
        belay__store_unlock(store, ctx);
        belay_watch(ctx, ref, 0);
        belay__store_lock(store);
    }
}

static void relay(belay__store *store, belay_ctx *ctx)
{
    while (store->relayed.last) {
        belay__mail_queue output = {0};
        belay__mail_join(&output, &store->relayed);
        belay__store_unlock(store, ctx);
        belay__output_send(store, ctx, &output);
        belay__store_lock(store);
    }
    store->is_relaying = false;
}

/* Returns how long it may rest. */
static uint64_t keep_time(belay__store *store)
{
    uint64_t now_ms = belay__engine_wall_ms(store->system);
    if (store->idle_ms != BELAY__NEVER_MS && store->idle_ms > now_ms + CLOCK_CHECK_MS)
        store->idle_ms = store->chores_ms = store->mail_scan.rested_ms =
            store->wait_scan.rested_ms = 0; /* The clock was set back. */
    uint64_t next_ms = belay__entities_fire(store, now_ms);
    if (store->chores_ms <= now_ms) {
        store->chores_ms = BELAY__NEVER_MS;
        belay__wake_writer(store);
    }
    store->alarm_ms = next_ms < store->chores_ms ? next_ms : store->chores_ms;
    uint64_t rest_ms =
        store->alarm_ms == BELAY__NEVER_MS ? BELAY_FOREVER : store->alarm_ms - now_ms;
    return rest_ms > CLOCK_CHECK_MS && !store->is_in_memory ? CLOCK_CHECK_MS : rest_ms;
}

void belay__clock_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    belay__store *store = *(belay__store **)state;
    if (msg->tag & BELAY__ROUTED_BIT) {
        belay_post(ctx, (belay_ref){msg->tag}, msg, BELAY_NO_WAIT);
        return;
    }
    belay__store_lock(store);
    bool has_lost_writer = msg->type == BELAY_TERMINATED && msg->sender.id == store->writer.id;
    for (belay__kind *kind = store->kinds; kind && msg->type == BELAY_TERMINATED; kind = kind->next)
        if (kind->ref.id == msg->sender.id)
            belay__kind_detach(kind);
    watch_kinds(store, ctx);
    relay(store, ctx);
    uint64_t rest_ms = keep_time(store);
    belay__store_unlock(store, ctx);
    if (has_lost_writer)
        belay_stop(ctx, belay_self(ctx));
    else if (rest_ms == BELAY_FOREVER)
        belay_timer_cancel(ctx, 0);
    else
        belay_timer_start(ctx, 0, rest_ms, 0);
}

static void clock_start(belay_ctx *ctx, void *state, const void *args)
{
    belay__store *store = *(belay__store **)memcpy(state, args, sizeof(belay__store *));
    belay_props props = {.start = belay__writer_start,
                         .receive = belay__writer_receive,
                         .stop = belay__writer_stop,
                         .state_size = sizeof(belay__store *),
                         .placement = BELAY_OWN_THREAD};
    belay_ref self = belay_self(ctx), writer;
    if (belay_spawn(ctx, &props, "database", args, sizeof(belay__store *), &writer)) {
        belay__fail(ctx, "store.refused", "cannot start the writer: %s", belay_last_error());
        return;
    }
    belay_watch(ctx, writer, 0);
    belay__store_lock(store);
    store->ref = self;
    store->writer = writer;
    belay__wake_clock(store);
    belay__store_unlock(store, ctx);
}

/* Whatever was not stored by now never will be, and those who wait for it are told. */
static void clock_stop(belay_ctx *ctx, void *state, belay_stop_reason why,
                       const belay_failure *cause)
{
    (void)why, (void)cause;
    belay__store *store = *(belay__store **)state;
    belay__store_lock(store);
    store->is_closed = true;
    if (store->cluster) {
        belay__store_unlock(store, ctx);
        store->cluster_ops->leave(store, ctx, false);
        belay__store_lock(store);
    }
    relay(store, ctx);
    for (belay__entity *entity = store->oldest; entity; entity = entity->younger)
        if (entity->status != BELAY__ENTITY_RUNNING)
            belay__entity_bury_mail(store, entity, "the store has stopped");
    belay__output_drop(store, &store->output);
    belay__output_drop(store, &store->gated);
    belay__unanswered_end(store, NULL, NULL, !store->stats.available);
    store->stats.available = 0;
    for (belay__kind *kind = store->kinds; kind; kind = kind->next) {
        kind->is_full = kind->is_crowded = false;
        belay__wake_kind(kind);
    }
    belay__store_unlock(store, ctx);
}

static belay_err spawn(belay__store *store, belay_ctx *ctx, uint64_t layout,
                       const belay_strategy *given, belay_ref *ref)
{
    static const belay_rule rules[] = {
        {.kind = "store.deposed", .decision = BELAY_ESCALATE},
        {.decision = BELAY_RESTART, .backoff_min_ms = 50, .backoff_max_ms = 2000},
    };
    static const belay_strategy patient = {BELAY_RULES(rules)};
    belay_props props = {.start = clock_start,
                         .receive = belay__clock_receive,
                         .stop = clock_stop,
                         .state_size = sizeof(belay__store *),
                         .strategy = given ? given : &patient,
                         .temporary = true};
    /* The props are in our layout, and a given strategy is in the caller's. */
    uint64_t mixed = (layout & ~(UINT64_C(0xffff) << BELAY__PROPS)) | sizeof props << BELAY__PROPS;
    return belay_spawn_sized(given ? mixed : BELAY_LAYOUT, ctx, &props, "store", &store,
                             sizeof(belay__store *), ref);
}

/* == Opening and freeing == */

static belay_err read_options(belay__store *store, const belay_store_options *given, size_t size)
{
    belay_store_options *options = &store->options;
    if (given && belay__layout_read(options, sizeof *options, given, size, "options"))
        return BELAY_EINVAL;
    store->is_in_memory = !options->database;
    if (store->is_in_memory && !belay__engine_is_seeded(store->system))
        return belay__error(BELAY_EINVAL, "database: is NULL, and the system is not seeded");
    const char *fault =
        store->is_in_memory
            ? NULL
            : belay__db_address_parse(options->database, store->name, sizeof store->name);
    if (fault)
        return belay__error(BELAY_EINVAL, "database: %s", fault);
    if (options->timeout_ms > INT32_MAX)
        return belay__error(BELAY_EINVAL, "timeout_ms: is above INT32_MAX");
    options->memory_bytes = options->memory_bytes ? options->memory_bytes : MEMORY_DEFAULT_BYTES;
    options->idle_ms = options->idle_ms ? options->idle_ms : IDLE_DEFAULT_MS;
    options->id_life_ms = options->id_life_ms ? options->id_life_ms : ID_LIFE_DEFAULT_MS;
    options->timeout_ms = options->timeout_ms ? options->timeout_ms : TIMEOUT_DEFAULT_MS;
    return BELAY_OK;
}

static belay_err make_node(belay__store *store)
{
    belay_store_options *options = &store->options;
    belay__carrier *carrier = (belay__carrier *)options->nats;
    options->lease_ms = options->lease_ms ? options->lease_ms : LEASE_DEFAULT_MS;
    if (carrier->system != store->system)
        return belay__error(BELAY_EINVAL, "nats: is attached to another system");
    if (store->is_in_memory || !belay__db_address_is_postgres(options->database))
        return belay__error(BELAY_EINVAL, "database: a cluster needs PostgreSQL");
    if (options->lease_ms < LEASE_MIN_MS || options->lease_ms > INT32_MAX)
        return belay__error(BELAY_EINVAL, "lease_ms: must be from %d to INT32_MAX", LEASE_MIN_MS);
    if (options->unsynced)
        return belay__error(BELAY_EINVAL, "unsynced: a cluster must sync its commits");
    return belay__cluster_create(store, carrier) ? BELAY_OK : belay__no_memory();
}

static belay_err open_database(belay__store *store, belay_ctx *ctx)
{
    belay__backend_options options = {.address = store->options.database,
                                      .is_owner = true,
                                      .is_synced = !store->options.unsynced,
                                      .timeout_ms = (int)store->options.timeout_ms};
    belay__backend *backend = store->is_in_memory ? belay__backend_memory()
                              : belay__db_address_is_postgres(options.address)
                                  ? belay__backend_postgres(&options)
                                  : belay__backend_sqlite(&options);
    if (!backend)
        return belay__no_memory();
    store->backend = backend;
    if (backend->ops->connect(backend) || belay__writer_claim(store, ctx))
        return belay__error(backend->is_busy ? BELAY_EEXIST : BELAY_ESYSTEM, "%s: %s", store->name,
                            backend->error.text);
    store->stats.available = 1;
    return store->cluster ? store->cluster_ops->start(store, ctx) : BELAY_OK;
}

static belay__store *create(belay_system *system)
{
    uint64_t secret[2] = {0};
    belay__store *store = calloc(1, sizeof *store);
    if (!store)
        return NULL;
    if (!belay__engine_is_seeded(system) && getrandom(secret, sizeof secret, 0) != sizeof secret)
        secret[0] = belay__engine_wall_ms(NULL) << 22 ^ (uint64_t)getpid();
    store->system = system;
    pthread_mutex_init(&store->mutex, NULL);
    belay__directory_init(&store->directory, secret);
    return store;
}

void belay__store_free(belay__store *store)
{
    if (store->cluster)
        store->cluster_ops->free(store);
    belay__writer_forget(store);
    belay__mail_clear(&store->dead_letters);
    belay__mail_clear(&store->relayed);
    for (belay__kind *kind; (kind = store->kinds); free(kind)) {
        store->kinds = kind->next;
        belay__kind_spec_release(kind->spec);
        belay__builder_clear(&kind->idle, 0);
    }
    belay__builder *builders[] = {&store->commit, &store->heap, &store->cycle.tuples,
                                  &store->cycle.loads, &store->cycle.reads};
    for (size_t i = 0; i < sizeof builders / sizeof builders[0]; i++)
        belay__builder_clear(builders[i], 0);
    belay__trail_close(&store->trail);
    if (store->backend)
        store->backend->ops->free(store->backend);
    belay__directory_close(&store->directory);
    pthread_mutex_destroy(&store->mutex);
    free(store);
}

belay_err belay_store_open_sized(uint64_t layout, size_t options_size, belay_system *system,
                                 const belay_store_options *options, belay_ref *ref)
{
    if (!system)
        return belay__error(BELAY_EINVAL, "system: is NULL");
    if (belay__engine_is_in_callback(system))
        return belay__error(BELAY_EPLACEMENT, "a callback cannot open the store");
    if (belay__engine_store(system))
        return belay__error(BELAY_EEXIST, "the system has a store");
    belay__store *store = create(system);
    if (!store)
        return belay__no_memory();
    belay_ctx *ctx = NULL;
    belay_ref spawned;
    belay_err err = read_options(store, options, options_size);
    if (!err && store->options.nats)
        err = make_node(store);
    if (!err)
        err = belay_ctx_open(system, &ctx);
    if (!err && !store->is_in_memory)
        err = belay_crash_handler_install();
    if (!err)
        err = open_database(store, ctx);
    const belay_strategy *strategy = store->options.strategy;
    store->options.database = NULL;
    store->options.strategy = NULL;
    if (!err)
        err = spawn(store, ctx, layout, strategy, &spawned);
    if (err)
        belay__store_free(store);
    else
        belay__engine_install(store);
    if (!err && ref)
        *ref = spawned;
    belay_ctx_close(ctx);
    return err;
}

belay_err belay_store_read_stats_sized(size_t stats_size, belay_system *system,
                                       belay_store_stats *stats)
{
    if (!system || !stats)
        return belay__error(BELAY_EINVAL, "%s: is NULL", system ? "stats" : "system");
    belay__store *store = belay__engine_store(system);
    if (!store)
        return belay__error(BELAY_ENOTFOUND, "the system has no store");
    belay_store_stats now;
    belay__store_read_stats(store, &now);
    belay__layout_copy(stats, stats_size, &now, sizeof now);
    return BELAY_OK;
}

void belay__store_read_stats(belay__store *store, belay_store_stats *stats)
{
    belay__store_lock(store);
    *stats = store->stats;
    stats->awake = store->entities.count;
    stats->backlog_bytes = store->commit.size + store->output_bytes + store->taken_bytes;
    for (const belay__kind *kind = store->kinds; kind; kind = kind->next)
        stats->backlog_bytes += kind->loose_bytes;
    stats->waiting = store->totals.waiting + store->other_totals.waiting;
    stats->parked = store->totals.parked + store->other_totals.parked;
    stats->quarantined = store->totals.quarantined + store->other_totals.quarantined;
    pthread_mutex_unlock(&store->mutex);
}
