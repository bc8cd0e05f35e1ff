/* The two ways in which mail reaches an entity: from outside, and out of a commit. Both give it its
 * number under the lock, so no message overtakes one that was sent before its cause. */
#include "store/engine.h"

#include <stdlib.h>

enum {
    /* Loose mail counts towards its kind's limits with this much more, as it may wake an entity. */
    LOOSE_CHARGE_BYTES = 512,
    CROWDED_BYTES = 8 << 20,
    KIND_CEILING_MIN_BYTES = 64 << 20,
    PAGED_BYTES_MAX = 1 << 20,
};

/* == Back-pressure == */

static uint64_t mail_bytes(const belay__entity *entity)
{
    return entity->stored_bytes + entity->loose_bytes;
}

/* All who are paused for a kind go on together. One whose entity is still full pauses again. */
void belay__route_relieve(belay__entity *entity)
{
    belay__kind *kind = entity->kind;
    bool is_relieved = kind->is_crowded && kind->loose_bytes <= CROWDED_BYTES / 2;
    kind->is_crowded &= !is_relieved;
    if (entity->is_pressed && (!kind->spec || belay__entity_is_stopped(entity) ||
                               mail_bytes(entity) <= kind->spec->kind.mailbox_mark_bytes / 2)) {
        entity->is_pressed = false;
        is_relieved = true;
    }
    if (is_relieved && !kind->is_crowded) {
        kind->is_full = false;
        belay__wake_kind(kind);
    }
}

static bool has_room(const belay__entity *entity, size_t size)
{
    size_t ceiling = entity->kind->spec->kind.mailbox_max_bytes;
    return mail_bytes(entity) + size <= ceiling &&
           entity->kind->loose_bytes + size <=
               (ceiling > KIND_CEILING_MIN_BYTES ? ceiling : KIND_CEILING_MIN_BYTES);
}

static belay_ref press(belay__entity *entity)
{
    belay__kind *kind = entity->kind;
    size_t mark = kind->spec->kind.mailbox_mark_bytes;
    bool is_pressed = mark && mail_bytes(entity) > mark,
         is_crowded = kind->loose_bytes > CROWDED_BYTES;
    entity->is_pressed |= is_pressed;
    kind->is_crowded |= is_crowded;
    kind->is_full |= is_pressed || is_crowded;
    return is_pressed || is_crowded ? kind->ref : (belay_ref){0};
}

/* == From outside == */

static belay__mail_queue *queue_for(belay__entity *entity, const belay__mail *mail)
{
    switch (belay__mail_form(mail)) {
    case BELAY__FOR_HANDLER:
        return mail->is_stored ? &entity->stored : &entity->loose;
    case BELAY__ANSWER:
    case BELAY__DEADLINE:
        return &entity->urgent;
    case BELAY__FIRST_REPLY:
    case BELAY__RELEASE:
        break;
    }
    return &entity->controls;
}

belay__mail *belay__entity_pop_mail(belay__entity *entity, belay__mail_queue *queue)
{
    belay__mail *mail = belay__mail_pop(queue);
    if (mail && queue == &entity->stored) {
        entity->paged_bytes -= mail->size;
    } else if (mail && queue == &entity->loose) {
        entity->loose_bytes -= mail->size;
        if (!entity->is_forgotten)
            entity->kind->loose_bytes -= mail->size + LOOSE_CHARGE_BYTES;
    }
    return mail;
}

void belay__entity_bury_mail(belay__store *store, belay__entity *entity, const char *reason)
{
    for (belay__mail *mail; (mail = belay__entity_pop_mail(entity, &entity->loose));)
        belay__bury(store, mail, belay__entity_ref(entity), reason);
}

void belay__stamp_version(belay__mail *mail, const belay__kind *kind)
{
    belay__message message = belay__mail_message(mail);
    if (message.version == BELAY__ANY_VERSION && kind && kind->spec) {
        message.version = kind->spec->kind.version;
        belay__message_write_header(mail->bytes, &message);
    }
}

/* Finds the receiver, whose name `target` lacks if the ref is an entity's own. */
static belay__routing find_receiver(belay__store *store, belay_ref to, belay__target target,
                                    belay__entity **entity)
{
    belay__slice name = target.name;
    belay__target_type type = target.type;
    static const belay__routing stale = {.error = BELAY_ESTOPPED,
                                         .reason = "the ref is from an earlier process"};
    unsigned char bytes[BELAY__ADDRESS_MAX];
    *entity = name.size ? NULL : (belay__entity *)belay__map_find(&store->entities, to.id);
    if (!*entity && !name.size)
        name = belay__target_read(belay__directory_find(&store->directory, to, bytes)).name;
    if (!*entity && !name.size)
        return stale;
    belay__kind *kind = *entity ? (*entity)->kind : belay__kind_find(store, belay__name_kind(name));
    /* A spawn that was rolled back leaves a kind that never starts. */
    if (kind && kind->spec && !kind->is_started &&
        !belay__engine_is_alive(store->system, kind->ref))
        belay__kind_detach(kind);
    /* An entity with an open request stays awake for the answer, even while its kind is away. */
    if (kind && !kind->spec && type == BELAY__TO_ASKER)
        *entity = belay__entity_find(store, name);
    bool is_awaited = type == BELAY__TO_ASKER && *entity;
    if (!kind || (!kind->spec && !is_awaited) || store->is_closed)
        return (belay__routing){.error = BELAY_ESTOPPED,
                                .reason = store->is_closed ? "the store has stopped"
                                                           : "the entity's kind is not running"};
    if (!*entity)
        *entity = belay__entity_get(store, kind, name);
    return (belay__routing){.error = *entity ? BELAY_OK : BELAY_ENOMEM};
}

static belay__routing accept_mail(belay__store *store, belay__entity *entity, belay__mail *mail,
                                  bool ignores_ceiling)
{
    belay__routing routing = {0};
    belay__mail_queue *queue = queue_for(entity, mail);
    if (queue == &entity->loose) {
        if (!ignores_ceiling && !has_room(entity, mail->size))
            return (belay__routing){.error = BELAY_EFULL,
                                    .reason = "the mailbox is at its ceiling"};
        entity->loose_bytes += mail->size;
        entity->kind->loose_bytes += mail->size + LOOSE_CHARGE_BYTES;
        routing.pause_for = press(entity);
    }
    belay__stamp_version(mail, entity->kind);
    mail->number = belay__store_number(store);
    mail->from_shard = (uint8_t)(entity->hash % BELAY__ENTITY_SHARDS);
    belay__mail_push(queue, mail);
    belay__entity_review(store, entity);
    /* A lone message wakes the writer too, so that its thread is ready when the turn has run. */
    if (store->busy_count == 1 && !belay__engine_is_seeded(store->system))
        belay__wake_writer(store);
    return routing;
}

belay__routing belay__route_here(belay__store *store, belay__mail *mail, bool ignores_ceiling)
{
    belay__entity *entity;
    belay__target target = {.type = BELAY__TO_ENTITY, .name = belay__mail_name(mail)};
    belay__routing routing = find_receiver(store, BELAY__LOST_REF, target, &entity);
    return routing.error ? routing : accept_mail(store, entity, mail, ignores_ceiling);
}

/* Without memory the next cycle tries again. */
void belay__route_to_singleton(belay__kind *kind)
{
    if (!kind->spec || !kind->spec->kind.singleton)
        return;
    belay__slice name = belay__slice_of(kind->name, strlen(kind->name) + 1);
    uint64_t epoch = belay__store_epoch_of(kind->store, name);
    if (!epoch || epoch == kind->singleton_epoch)
        return;
    belay__mail *tick =
        belay__mail_create(&(belay__message){.type = BELAY_TICK, .tag = BELAY_NEW_OWNER}, name);
    if (tick && !belay__route_here(kind->store, tick, true).error)
        kind->singleton_epoch = epoch;
    else
        free(tick);
}

belay__routing belay__route(belay__store *store, belay_ctx *ctx, belay_ref to, const belay_msg *msg,
                            bool ignores_ceiling, bool release)
{
    unsigned char to_bytes[BELAY__ADDRESS_MAX], sender_bytes[BELAY__ADDRESS_MAX];
    belay__target target = {.type = BELAY__TO_ENTITY};
    if (to.id & BELAY__INDIRECT_BIT || store->cluster) {
        belay__slice address = belay__directory_find(&store->directory, to, to_bytes);
        target = belay__target_read(address);
        if (belay__is_foreign_ask(store, target))
            belay__directory_retire(&store->directory, address);
    }
    belay__message message = belay__message_for(target, msg);
    if (release)
        message.form = BELAY__RELEASE;
    message.sender = belay__store_address(store, msg->sender, sender_bytes);
    if (message.data.size + message.buffer.size > BELAY_VALUE_MAX)
        return (belay__routing){.error = BELAY_EFULL,
                                .reason = "the message is larger than BELAY_VALUE_MAX"};
    belay__mail *mail =
        belay__mail_create(&message, store->cluster ? target.name : (belay__slice){0});
    if (!mail)
        return (belay__routing){.error = BELAY_ENOMEM};
    mail->sender = msg->sender;

    belay__store_lock(store);
    belay__entity *entity;
    belay__routing routing;
    if (store->cluster)
        routing = store->cluster_ops->route(store, target, mail, ignores_ceiling);
    else if (!(routing = find_receiver(store, to, target, &entity)).error)
        routing = accept_mail(store, entity, mail, ignores_ceiling);
    belay__store_unlock(store, ctx);
    if (routing.error)
        free(mail);
    return routing;
}

/* == Out of a commit == */

/* Keeps a copy in memory if that saves reading it back. Returns whether it took the mail. */
static bool keep(belay__entity *receiver, belay__mail *mail)
{
    if (belay__mail_form(mail) == BELAY__FOR_HANDLER) {
        receiver->stored_bytes += mail->size;
        receiver->is_current &= receiver->paged_bytes < PAGED_BYTES_MAX;
        if (!receiver->is_current)
            return false;
        receiver->paged_to = mail->number;
        receiver->paged_bytes += mail->size;
    }
    belay__mail_push(queue_for(receiver, mail), mail);
    return true;
}

void belay__route_stored(belay__store *store, belay__mail *mail, unsigned from_shard)
{
    belay__slice name = belay__mail_name(mail);
    belay__kind *kind = belay__kind_find(store, belay__name_kind(name));
    bool is_for_handler = belay__mail_form(mail) == BELAY__FOR_HANDLER;
    belay__stamp_version(mail, kind);
    mail->number = belay__store_number(store);
    mail->from_shard = (uint8_t)from_shard;
    mail->is_stored = true;
    belay__mail_write(&store->commit, name, mail, false, false);
    store->totals.waiting += is_for_handler;

    /* Far over the budget a receiver is left asleep, and a scan wakes it when there is room. */
    bool may_wake =
        kind && kind->spec && store->stats.awake_bytes / 2 < store->options.memory_bytes;
    belay__entity *receiver =
        may_wake ? belay__entity_get(store, kind, name) : belay__entity_find(store, name);
    if (!receiver && kind && kind->spec)
        (is_for_handler ? &store->mail_scan : &store->wait_scan)->is_stale = true;
    if (!receiver || !keep(receiver, mail))
        free(mail);
    if (receiver)
        belay__entity_review(store, receiver);
}
