/* A kind's workers. Each takes entities from the kind's queue and runs one step of each, for a
 * short slice of time. It holds the store's lock between steps, and never during one. */
#include "store/turn.h"

enum { SLICE_NS = 200000, IDLE_WORKERS_MAX = 16, OUT_OF_MEMORY_PAUSE_MS = 50 };

static bool has_unsent_work(const belay__store *store)
{
    return (store->commit.size || store->output.last) && !store->is_writer_awake;
}

/* == One careful turn at a time == */

/* Returns whether the entity has to wait for another one's attempt. */
static bool defers(belay__store *store, belay__entity *entity, belay__work work)
{
    if (!store->trail.careful_turns || work.type != BELAY__WORK_DELIVER)
        return false;
    if (!store->attempting)
        store->attempting = entity;
    if (store->attempting != entity)
        belay__entity_queue_push(&store->deferred, entity);
    return store->attempting != entity;
}

/* == Steps == */

/* Starts to load what the next two steps will need first. */
static void prefetch(const belay__entity *next)
{
    if (!next)
        return;
    __builtin_prefetch(next->loose.last);
    if (next->rows.count)
        __builtin_prefetch(belay__items_at(&next->rows, next->rows.count / 2));
    for (size_t at = 0; next->next && at < sizeof *next; at += BELAY__LINE_BYTES)
        __builtin_prefetch((const char *)next->next + at);
}

/* Returns whether there is a step to take. */
static bool begin(belay__turn *turn, belay__kind *kind)
{
    belay__store *store = turn->store;
    belay__entity *entity;
    belay__work work;
    for (;;) {
        if (store->is_closed || belay__commit_is_full(store) ||
            !(entity = belay__entity_queue_pop(&kind->runnable)))
            return false;
        work = belay__entity_next_work(entity);
        if (work.type == BELAY__WORK_NONE || work.type == BELAY__WORK_LOAD) {
            belay__attempt_end(store, entity);
            belay__entity_review_afresh(store, entity);
        } else if (!defers(store, entity, work)) {
            break;
        }
    }
    belay__entity_set_status(entity, BELAY__ENTITY_RUNNING);
    entity->has_due &= work.type != BELAY__WORK_COLLECT;
    turn->entity = entity;
    turn->spec = kind->spec;
    turn->spec->refcount++;
    turn->supervisor = kind->ref;
    turn->work = work;
    turn->mail = work.queue ? belay__mail_first(*work.queue) : NULL;
    turn->epoch = store->epoch;
    turn->is_careful =
        store->trail.careful_turns || belay__trail_suspects(&store->trail, entity->hash);
    prefetch(kind->runnable.first);
    /* This step may never end, so somebody else has to be ready for the rest. */
    if (kind->runnable.first || has_unsent_work(store))
        belay__wake_worker(kind);
    return true;
}

static void note_outcome(belay__turn *turn)
{
    belay__store *store = turn->store;
    store->stats.turns += turn->change.has_run || turn->change.troubles;
    if (turn->is_careful && turn->change.has_run)
        belay__trail_survived(&store->trail, turn->entity->hash);
}

/* Returns false if the step could not be applied. */
static bool end(belay__turn *turn)
{
    belay__store *store = turn->store;
    belay__entity *entity = turn->entity;
    if (turn->poison && !turn->failure.at_start)
        belay__trail_add_poison(&store->trail, belay__turn_mail_hash(turn), turn->poison);
    bool is_void = entity->is_forgotten || store->is_closed;
    bool is_applied = !is_void && !turn->is_out_of_memory && belay__change_apply(turn);
    if (is_applied)
        note_outcome(turn);
    else
        belay__change_abort(turn);
    belay__kind_spec_release(turn->spec);
    if (entity->is_forgotten) {
        belay__entity_bury_mail(store, entity, "the store has lost what was in memory");
        belay__entity_free(entity);
        return true;
    }
    entity->has_due |= !is_applied && turn->work.type == BELAY__WORK_COLLECT;
    if (!entity->awaits_cycle)
        belay__attempt_end(store, entity);
    if (turn->change.has_run && !entity->plain_requests && belay__engine_draws_sleep(store))
        belay__entity_unload(store, entity);
    belay__entity_review_afresh(store, entity);
    return is_applied || is_void;
}

/* Returns false if memory has run out. */
static bool run_slice(belay__turn *turn, belay__kind *kind)
{
    belay__store *store = turn->store;
    bool is_seeded = belay__engine_is_seeded(store->system);
    uint64_t began_ns = belay__engine_now_ns(store->system);
    while (begin(turn, kind)) {
        belay__store_unlock(store, turn->worker);
        turn->now_ms = belay__engine_wall_ms(store->system);
        belay__turn_prepare(turn);
        bool is_over = is_seeded || belay__engine_now_ns(store->system) - began_ns >= SLICE_NS;
        belay__store_lock(store);
        if (!end(turn))
            return false;
        if (is_over)
            break;
    }
    return true;
}

void belay__worker_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)ctx;
    memcpy(state, args, sizeof(belay__kind *));
}

void belay__worker_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    if (msg->type != BELAY__WAKE && msg->type != BELAY_TICK)
        return;
    belay__kind *kind = *(belay__kind **)state;
    belay__store *store = kind->store;
    belay_ref self = belay_self(ctx), parent = belay_parent(ctx);
    belay__turn turn;
    turn.store = store;
    turn.worker = ctx;
    turn.state = turn.edits = (belay__builder){0};
    belay__engine_ctx_open(&turn.ctx, store, &belay__entity_host);

    belay__store_lock(store);
    bool is_current = kind->ref.id == parent.id, has_memory = true;
    if (is_current) {
        kind->has_standby = false;
        turn.slot = belay__trail_take_slot(&store->trail);
        has_memory = run_slice(&turn, kind);
        turn.slot->is_taken = false;
    }
    if (has_unsent_work(store))
        belay__wake_writer(store);
    bool is_kept = !has_memory ||
                   (kind->ref.id == parent.id && kind->idle.size < IDLE_WORKERS_MAX * sizeof self &&
                    belay__builder_add(&kind->idle, &self, sizeof self));
    if (kind->runnable.first)
        belay__wake_worker(kind);
    belay__store_unlock(store, ctx);

    belay__builder_clear(&turn.state, 0);
    belay__builder_clear(&turn.edits, 0);
    belay__engine_ctx_close(&turn.ctx);
    if (!has_memory)
        belay_timer_start(ctx, 0, OUT_OF_MEMORY_PAUSE_MS, 0);
    if (!is_kept)
        belay_stop(ctx, self);
}
