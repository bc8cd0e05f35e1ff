/* Passing messages from outside to the owners of their shards, and replies back.
 *
 * An owner accepts or returns each message, in order. It accepts one only in the epoch that the
 * sender named, and never after it has returned one of that epoch. A sender turns to a new owner
 * only when the old one has settled everything. So a handover neither reorders nor repeats.
 *
 * If an owner dies, nobody knows what it did with its mail. A message with a request id is sent
 * again, and the rest end as "store.lost". The reply to an ask may come from any node, so asks are
 * remembered until they end. In such an entry `to` is the process that accepted it, and
 * `timeout_ms`, if set, is when its reply counts as lost. */
#include "store/cluster.h"

#include <stdlib.h>

enum {
    CROWDED_BYTES = 8 << 20,
    CEILING_BYTES = 64 << 20,
    CHARGE_BYTES = 128, /* for each message, beside its size */
    PAUSE_MS = 200,     /* after a peer has said that a kind is crowded */
};

belay__shard_set *belay__shard_set_get(belay__cluster *cluster, belay__slice kind)
{
    belay__shard_set *set = belay__shard_set_find(cluster, kind);
    if (set || !(set = calloc(1, sizeof *set)))
        return set;
    belay__put_slice((unsigned char *)set->name, kind);
    set->next = cluster->sets;
    return cluster->sets = set;
}

static belay__kind *running_kind(const belay__store *store, belay__slice name)
{
    belay__kind *kind = belay__kind_find(store, belay__name_kind(name));
    return kind && kind->spec ? kind : NULL;
}

/* == Mail that waits here == */

/* A sender that still has to wait pauses again. */
static void relieve(belay__store *store)
{
    for (belay__kind *kind = store->kinds; kind; kind = kind->next) {
        kind->is_full = kind->is_crowded;
        belay__wake_kind(kind);
    }
}

static void charge(belay__cluster *cluster, const belay__mail *mail)
{
    cluster->forwarded_bytes += mail->size + CHARGE_BYTES;
}

static void discharge(belay__store *store, const belay__mail *mail)
{
    belay__cluster *cluster = store->cluster;
    cluster->forwarded_bytes -= mail->size + CHARGE_BYTES;
    if (!cluster->is_crowded || cluster->forwarded_bytes > CROWDED_BYTES / 2)
        return;
    cluster->is_crowded = false;
    relieve(store);
}

static void bury(belay__store *store, belay__mail *mail, const char *reason)
{
    unsigned char bytes[BELAY__ADDRESS_MAX];
    belay__target entity = {.type = BELAY__TO_ENTITY, .name = belay__mail_name(mail)};
    belay__bury(store, mail, belay__store_ref(store, belay__target_write(bytes, entity)), reason);
}

/* Mail that waits has in `timeout_ms` the writer's cycle during which it came. */
static void bury_waiting(belay__store *store, belay__node_shard *shard, uint64_t before_cycle,
                         const char *reason)
{
    belay__mail_join(&shard->returned, &shard->waiting);
    for (belay__mail *mail;
         (mail = belay__mail_first(shard->returned)) && mail->timeout_ms < before_cycle;) {
        discharge(store, belay__mail_pop(&shard->returned));
        bury(store, mail, reason);
    }
}

/* Whether the shard takes mail here. One whose kind has stopped takes no more in this epoch. */
static bool takes_mail(belay__store *store, belay__node_shard *shard, belay__slice name)
{
    if (shard->is_open && !shard->is_closing && (store->is_closed || !running_kind(store, name))) {
        shard->is_closing = true;
        belay__cluster_want(store, &store->cluster->has_closing);
    }
    return shard->is_open && !shard->is_closing;
}

/* A node that has joined again has a new id, to which the replies must go. */
static void renew_sender(const belay__store *store, belay__mail *mail)
{
    unsigned char bytes[BELAY__ADDRESS_MAX];
    belay__slice now = belay__target_write_actor(bytes, belay__store_process(store), mail->sender);
    if (!(mail->sender.id & BELAY__ROUTED_BIT) && belay__mail_message(mail).sender.size == now.size)
        belay__put_slice(mail->bytes + mail->size - now.size, now);
}

/* Takes the mail, and makes a dead letter of it if the entity will not have it. */
static void deliver(belay__store *store, belay__mail *mail, bool ignores_ceiling)
{
    belay__routing routing = belay__route_here(store, mail, ignores_ceiling);
    if (routing.error)
        bury(store, mail, routing.reason ? routing.reason : "out of memory");
}

/* An owner with an older version could not read the mail, and is about to hand the shard over. */
static bool send_to_owner(belay__cluster *cluster, belay__node_shard *shard,
                          const belay__mail *mail)
{
    belay__peer *owner = belay__peer_find(cluster, shard->tenure.owner);
    uint32_t version = belay__mail_message(mail).version;
    belay__channel_record record = {BELAY__RECORD_MAIL, shard->tenure.epoch, belay__mail_name(mail),
                                    belay__mail_value(mail)};
    if (!owner || (version != BELAY__ANY_VERSION && version > shard->tenure.version) ||
        !belay__peer_channel_write(&owner->channel, &record, true))
        return false;
    belay__mail_push(&owner->unconfirmed, belay__mail_pop(&shard->waiting));
    shard->unconfirmed++;
    shard->sent_epoch = shard->tenure.epoch;
    belay__courier_rouse(cluster);
    return true;
}

static void dispatch(belay__store *store, belay__node_shard *shard)
{
    if (shard->tenure.epoch <= shard->refused_epoch ||
        (shard->unconfirmed && shard->sent_epoch != shard->tenure.epoch))
        return;
    belay__mail_join(&shard->returned, &shard->waiting);
    belay__mail_join(&shard->waiting, &shard->returned);
    for (belay__mail *mail; (mail = belay__mail_first(shard->waiting));) {
        renew_sender(store, mail);
        if (takes_mail(store, shard, belay__mail_name(mail))) {
            discharge(store, belay__mail_pop(&shard->waiting));
            deliver(store, mail, true);
        } else if (!send_to_owner(store->cluster, shard, mail)) {
            return;
        }
    }
}

/* == Replies == */

static bool send_reply(belay__cluster *cluster, belay__peer *peer, const belay__mail *mail)
{
    belay__channel_record record = {BELAY__RECORD_REPLY, mail->to.id,
                                    .body = belay__mail_value(mail)};
    belay__courier_rouse(cluster);
    return belay__peer_channel_write(&peer->channel, &record, true);
}

/* The process of a stray reply is its number, and its `timeout_ms` is the cycle in which it came.
 */
static belay__routing forward_reply(belay__store *store, belay__slice id, belay__mail *mail)
{
    belay__cluster *cluster = store->cluster;
    mail->number = belay__take_number(&id, 8);
    mail->to.id = belay__take_number(&id, 8);
    belay__peer *peer = belay__peer_find(cluster, mail->number);
    if (!peer) {
        mail->timeout_ms = store->cycles_taken;
        belay__mail_push(&cluster->strays, mail);
        belay__cluster_want(store, &cluster->wants_renewal);
        return (belay__routing){0};
    }
    if (!send_reply(cluster, peer, mail))
        return (belay__routing){.error = BELAY_ENOMEM};
    free(mail);
    return (belay__routing){0};
}

static void settle_strays(belay__store *store)
{
    belay__cluster *cluster = store->cluster;
    belay__mail_queue strays = {0};
    belay__mail_join(&strays, &cluster->strays);
    for (belay__mail *mail; (mail = belay__mail_pop(&strays));) {
        belay__peer *peer = belay__peer_find(cluster, mail->number);
        if (peer && send_reply(cluster, peer, mail)) {
            free(mail);
        } else if (mail->timeout_ms == store->cycles_taken) {
            belay__mail_push(&cluster->strays, mail);
        } else {
            mail->sender.id = 0;
            belay__bury(store, mail, BELAY__LOST_REF, "the receiver's node has gone");
        }
    }
}

/* == From this node == */

belay__routing belay__forward(belay__store *store, belay__target target, belay__mail *mail,
                              bool ignores_ceiling)
{
    belay__cluster *cluster = store->cluster;
    if (target.type == BELAY__TO_ACTOR)
        return forward_reply(store, target.id, mail);
    if (store->is_closed || !target.name.size)
        return belay__route_here(store, mail, ignores_ceiling);
    belay__kind *kind = running_kind(store, target.name);
    belay__shard_set *set = belay__shard_set_get(cluster, belay__name_kind(target.name));
    if (!set)
        return (belay__routing){.error = BELAY_ENOMEM};
    belay__node_shard *shard = &set->shards[belay__name_shard(target.name)];
    if (!shard->waiting.last && !shard->returned.last && !shard->unconfirmed &&
        takes_mail(store, shard, target.name)) {
        renew_sender(store, mail);
        return belay__route_here(store, mail, ignores_ceiling);
    }
    if (!ignores_ceiling && cluster->forwarded_bytes + mail->size > CEILING_BYTES)
        return (belay__routing){.error = BELAY_EFULL,
                                .reason = "too much mail is waiting for other nodes"};
    belay__stamp_version(mail, kind);
    /* A node may have spawned the kind a moment ago, so only a fresh look can rule that out. */
    if (!set->is_offered)
        belay__cluster_want(store, &cluster->wants_renewal);
    mail->timeout_ms = store->cycles_taken;
    charge(cluster, mail);
    belay__mail_push(&shard->waiting, mail);
    dispatch(store, shard);
    cluster->is_crowded |= cluster->forwarded_bytes > CROWDED_BYTES;
    if (!kind || (!cluster->is_crowded && !set->crowded_ms))
        return (belay__routing){0};
    kind->is_full = true;
    return (belay__routing){.pause_for = kind->ref};
}

void belay__forward_all(belay__store *store)
{
    for (belay__shard_set *set = store->cluster->sets; set; set = set->next) {
        bool is_running =
            set->is_offered || running_kind(store, belay__slice_of(set->name, strlen(set->name)));
        for (belay__node_shard *shard = set->shards; shard < set->shards + BELAY__ENTITY_SHARDS;
             shard++)
            if (is_running)
                dispatch(store, shard);
            else
                bury_waiting(store, shard, store->cycles_taken,
                             "no node is running the entity's kind");
    }
    settle_strays(store);
}

bool belay__forward_pace(belay__store *store, uint64_t now_ms)
{
    bool is_pacing = false;
    for (belay__shard_set *set = store->cluster->sets; set; set = set->next) {
        belay__channel_record crowded = {BELAY__RECORD_CROWDED,
                                         .name = belay__slice_of(set->name, strlen(set->name))};
        const belay__kind *kind = running_kind(store, crowded.name);
        bool is_crowded = kind && kind->is_crowded;
        for (belay__peer *peer = store->cluster->peers; peer && is_crowded; peer = peer->next)
            belay__peer_channel_write(&peer->channel, &crowded, true);
        if (set->crowded_ms && set->crowded_ms <= now_ms) {
            set->crowded_ms = 0;
            relieve(store);
        }
        is_pacing |= is_crowded || set->crowded_ms;
    }
    return is_pacing;
}

/* == From a peer == */

/* Takes the first unconfirmed mail off the peer, and gives its shard. */
static belay__mail *confirm(belay__store *store, belay__peer *peer, belay__node_shard **shard)
{
    if (!peer->unconfirmed.last)
        return NULL;
    belay__mail *mail = belay__mail_pop(&peer->unconfirmed);
    peer->confirmed_count++;
    *shard = belay__shard_find(store->cluster, belay__mail_name(mail));
    (*shard)->unconfirmed--;
    return mail;
}

static void take_accepted(belay__store *store, belay__peer *peer, uint64_t count)
{
    belay__node_shard *shard;
    for (belay__mail *mail;
         peer->confirmed_count < count && (mail = confirm(store, peer, &shard));) {
        discharge(store, mail);
        mail->to.id = peer->process;
        mail->timeout_ms = 0;
        if (belay__engine_is_ask(mail->sender))
            belay__mail_push(&store->cluster->asks, mail);
        else
            free(mail);
        dispatch(store, shard);
    }
}

static void return_first(belay__store *store, belay__peer *peer)
{
    belay__node_shard *shard;
    belay__mail *mail = confirm(store, peer, &shard);
    if (mail) {
        shard->refused_epoch = shard->sent_epoch;
        belay__mail_push(&shard->returned, mail);
        dispatch(store, shard);
    }
}

/* The entity would otherwise refuse all later mail as well. */
static bool is_too_old(const belay__store *store, const belay__message *message, belay__slice name)
{
    const belay_kind *kind = &running_kind(store, name)->spec->kind;
    return message->type < BELAY_RESERVED && message->version < kind->version && !kind->upgrade_msg;
}

/* These two return false if the record has to wait. */
static bool take_mail(belay__store *store, belay__peer *peer, const belay__channel_record *record)
{
    belay__cluster *cluster = store->cluster;
    belay__message message;
    bool is_sound = belay__message_read(record->body, &message) &&
                    belay__name_kind(record->name).size < record->name.size &&
                    belay__name_key(record->name).size <= BELAY_KEY_MAX;
    belay__node_shard *shard = is_sound ? belay__shard_find(cluster, record->name) : NULL;
    if (is_sound && (!shard || shard->tenure.epoch < record->number)) {
        /* The peer has seen the shard come here before this node has. */
        if (!cluster->wants_renewal)
            belay__cluster_want(store, &cluster->wants_renewal);
        return false;
    }
    if (!is_sound || shard->tenure.epoch != record->number ||
        !takes_mail(store, shard, record->name)) {
        belay__channel_record returned = {BELAY__RECORD_RETURNED, .number = peer->seen_count + 1};
        peer->seen_count += belay__peer_channel_write(&peer->channel, &returned, true);
        return peer->seen_count == returned.number;
    }
    belay__mail *mail = belay__mail_create(&message, record->name);
    if (!mail)
        return false;
    mail->sender = belay__store_ref(store, message.sender);
    if (is_too_old(store, &message, record->name))
        bury(store, mail, "the message has an older version, and the kind has no upgrade_msg");
    else
        deliver(store, mail, false);
    peer->seen_count++;
    return true;
}

static bool take_reply(belay__cluster *cluster, const belay__channel_record *record)
{
    belay__message message;
    if (!belay__message_read(record->body, &message))
        return true;
    belay__mail *mail = belay__mail_create(&message, (belay__slice){0});
    if (!mail)
        return false;
    mail->to.id = record->number;
    belay__mail_push(&cluster->replies, mail);
    return true;
}

static void take_crowded(belay__cluster *cluster, belay__slice kind)
{
    belay__shard_set *set = belay__shard_set_find(cluster, kind);
    if (set)
        set->crowded_ms = belay__cluster_now_ms() + PAUSE_MS;
}

static bool take_record(belay__store *store, belay__peer *peer, const belay__channel_record *record)
{
    switch ((belay__record_type)record->type) {
    case BELAY__RECORD_MAIL:
        return take_mail(store, peer, record);
    case BELAY__RECORD_REPLY:
        return take_reply(store->cluster, record);
    case BELAY__RECORD_ACCEPTED:
        take_accepted(store, peer, record->number);
        break;
    case BELAY__RECORD_RETURNED:
        take_accepted(store, peer, record->number - 1);
        return_first(store, peer);
        break;
    case BELAY__RECORD_TRANSIT:
        belay__cluster_want(store, &store->cluster->wants_transit);
        break;
    case BELAY__RECORD_CROWDED:
        take_crowded(store->cluster, record->name);
        break;
    case BELAY__RECORD_PARKED:
        take_accepted(store, peer, record->number);
        belay__parking_hear(store->cluster, record->name);
        break;
    case BELAY__RECORD_CHANGE:
        belay__cluster_want(store, &store->cluster->wants_renewal);
        break;
    }
    return true;
}

void belay__forward_read(belay__store *store, belay__peer *peer)
{
    belay__peer_channel *channel = &peer->channel;
    for (belay__channel_record record;
         belay__peer_channel_peek(channel, &record) && take_record(store, peer, &record);)
        belay__peer_channel_skip(channel, &record);
    belay__channel_record accepted = {BELAY__RECORD_ACCEPTED, .number = peer->seen_count};
    if (peer->told_count < peer->seen_count && belay__peer_channel_write(channel, &accepted, false))
        peer->told_count = peer->seen_count;
}

/* == When a node has gone == */

/* The mail may or may not have taken effect. */
static void settle_lost(belay__store *store, belay__mail *mail, const char *reason)
{
    if (belay__mail_receipt_id(mail).size && !store->is_closed) {
        mail->timeout_ms = 0;
        charge(store->cluster, mail);
        belay__node_shard *shard = belay__shard_find(store->cluster, belay__mail_name(mail));
        belay__mail_push(&shard->returned, mail);
        return;
    }
    mail->is_lost = true;
    bury(store, mail, reason);
}

void belay__forward_doubt(belay__store *store, uint64_t dead)
{
    belay__mail_join(&store->cluster->asks, &store->cluster->parked_asks);
    belay__mail_queue asks = store->cluster->asks;
    uint64_t now_ms = belay__cluster_now_ms();
    for (belay__mail *ask = belay__mail_first(asks); ask; ask = belay__mail_after(asks, ask))
        if (ask->to.id == dead || !ask->timeout_ms)
            ask->timeout_ms = ask->to.id == dead ? now_ms : now_ms + BELAY__REPLY_GRACE_MS;
    belay__forward_sift(store, now_ms);
    belay__unanswered_end(store, NULL, NULL, true);
}

void belay__forward_drop_peer(belay__store *store, belay__peer *peer, belay__node_state state)
{
    belay__peer_channel *channel = &peer->channel;
    for (belay__channel_record record; belay__peer_channel_peek(channel, &record);) {
        if (record.type != BELAY__RECORD_MAIL)
            take_record(store, peer, &record);
        belay__peer_channel_skip(channel, &record);
    }
    belay__courier_rouse(store->cluster);
    while (state == BELAY__NODE_LEFT && peer->unconfirmed.last)
        return_first(store, peer);
    if (state != BELAY__NODE_LEFT)
        belay__forward_doubt(store, peer->process);
    belay__node_shard *shard;
    for (belay__mail *mail; (mail = confirm(store, peer, &shard));) {
        discharge(store, mail);
        settle_lost(store, mail, "its node was lost, and it may or may not have taken effect");
    }
    belay__peer_channel_free(channel);
    free(peer);
}

void belay__forward_sift(belay__store *store, uint64_t now_ms)
{
    belay__mail_queue asks = {0};
    belay__mail_join(&asks, &store->cluster->asks);
    for (belay__mail *ask; (ask = belay__mail_pop(&asks));) {
        if (!belay__engine_is_open_ask(store->system, ask->sender))
            free(ask);
        else if (store->is_closed || (ask->timeout_ms && ask->timeout_ms <= now_ms))
            settle_lost(store, ask, NULL);
        else
            belay__mail_push(&store->cluster->asks, ask);
    }
    belay__mail_queue *parked = &store->cluster->parked_asks;
    while (parked->last && belay__mail_first(*parked)->timeout_ms <= now_ms)
        bury(store, belay__mail_pop(parked), NULL);
}

void belay__forward_abandon(belay__store *store)
{
    belay__cluster *cluster = store->cluster;
    belay__mail_join(&cluster->asks, &cluster->parked_asks);
    belay__forward_sift(store, 0);
    for (belay__shard_set *set = cluster->sets; set; set = set->next)
        for (belay__node_shard *shard = set->shards; shard < set->shards + BELAY__ENTITY_SHARDS;
             shard++)
            bury_waiting(store, shard, UINT64_MAX, "the store has stopped");
    belay__mail_clear(&cluster->strays);
    belay__mail_clear(&cluster->parked);
    belay__mail_clear(&cluster->taken_parked);
}
