/* Closing shards. It waits for nothing: mail that was only in memory is stored with its number, and
 * a turn that is running is dropped, so the next owner goes on exactly where this one stopped. */
#include "store/cluster.h"

static bool is_closing(const belay__store *store, const belay__entity *entity)
{
    const char *kind = entity->kind->name;
    const belay__shard_set *set =
        belay__shard_set_find(store->cluster, belay__slice_of(kind, strlen(kind)));
    return set && set->shards[entity->hash % BELAY__ENTITY_SHARDS].is_closing;
}

static bool is_unstored(const belay__mail *mail)
{
    return !mail->is_stored && belay__mail_form(mail) != BELAY__DEADLINE;
}

static size_t bytes_to_store(const belay__entity *entity)
{
    const belay__mail_queue queues[] = {entity->loose, entity->urgent, entity->controls};
    size_t bytes = 0;
    for (size_t i = 0; i < sizeof queues / sizeof *queues; i++)
        for (const belay__mail *mail = belay__mail_first(queues[i]); mail;
             mail = belay__mail_after(queues[i], mail))
            bytes +=
                is_unstored(mail) ? belay__mail_tuple_size(entity->address_size, mail->size) : 0;
    return bytes;
}

/* A running turn may be reading the mail, so it stays with the entity until that is freed. */
static void store_mail(belay__store *store, belay__entity *entity, belay__mail_queue *queue)
{
    for (belay__mail *mail; (mail = belay__entity_pop_mail(entity, queue));) {
        belay__mail_push(&entity->stored, mail);
        if (!is_unstored(mail))
            continue;
        belay__mail_write(&store->commit, belay__entity_name(entity), mail, false, false);
        store->totals.waiting += belay__mail_form(mail) == BELAY__FOR_HANDLER;
        if (belay__engine_is_ask(mail->sender))
            belay__unanswered_add(store, entity, mail->sender);
    }
}

static void remove_forgotten(belay__entity_queue *queue)
{
    belay__entity_queue all = *queue;
    *queue = (belay__entity_queue){0};
    for (belay__entity *entity; (entity = belay__entity_queue_pop(&all));)
        if (!entity->is_forgotten)
            belay__entity_queue_push(queue, entity);
}

/* Takes the entities of closing shards out of the table, and returns them linked by `younger`. */
static belay__entity *take_out(belay__store *store)
{
    belay__entity *taken = NULL;
    for (belay__entity **link = &store->oldest, *entity; (entity = *link);) {
        if (!is_closing(store, entity)) {
            store->youngest = entity;
            link = &entity->younger;
            continue;
        }
        *link = entity->younger;
        entity->younger = taken;
        taken = entity;
        store_mail(store, entity, &entity->loose);
        store_mail(store, entity, &entity->urgent);
        store_mail(store, entity, &entity->controls);
        belay__entity_set_due(store, entity, BELAY__NEVER_MS);
        belay__map_remove(&store->entities, &entity->node);
        store->stats.awake_bytes -= entity->weight;
        entity->is_forgotten = true;
    }
    return taken;
}

static void forget(belay__store *store, belay__entity *taken)
{
    remove_forgotten(&store->to_load);
    remove_forgotten(&store->deferred);
    for (belay__kind *kind = store->kinds; kind; kind = kind->next) {
        remove_forgotten(&kind->runnable);
        /* Senders who have paused for an entity that has gone try again. */
        kind->is_full = kind->is_crowded = false;
        belay__wake_kind(kind);
    }
    if (store->attempting && store->attempting->is_forgotten)
        belay__attempt_end(store, store->attempting);
    for (belay__entity *entity; (entity = taken);) {
        taken = entity->younger;
        bool is_running = entity->status == BELAY__ENTITY_RUNNING;
        belay__entity_set_status(entity, BELAY__ENTITY_IDLE);
        if (!is_running)
            belay__entity_free(entity);
    }
}

void belay__shards_close(belay__store *store)
{
    size_t bytes = 0;
    for (const belay__entity *entity = store->oldest; entity; entity = entity->younger)
        bytes += is_closing(store, entity) ? bytes_to_store(entity) : 0;
    if (!belay__builder_reserve(&store->commit, bytes))
        return; /* The next cycle tries again. */
    forget(store, take_out(store));
    for (belay__shard_set *set = store->cluster->sets; set; set = set->next) {
        for (belay__node_shard *shard = set->shards; shard < set->shards + BELAY__ENTITY_SHARDS;
             shard++) {
            if (shard->is_closing)
                shard->closed_epoch = shard->tenure.epoch;
            shard->is_open &= !shard->is_closing;
            shard->is_closing = false;
        }
    }
    store->cluster->has_closing = false;
    store->cluster->wants_renewal = true;
}
