#include "mailbox/batch.h"

#include "mailbox/deliver.h"
#include "mailbox/local_queue.h"

enum { ROOM_FIRST = 8, ROOM_KEPT = 1024 };

static void commit_send(belay__runner *r, const belay__prepared *send)
{
    belay__envelope *envelope = send->object;
    bool may_be_local = send->ref.id != r->outbox.to.id && !belay__ref_is_ask(envelope->sender);
    belay__cell *cell = may_be_local ? belay__local_cell_of(r, send->ref) : NULL;
    if (cell && belay__local_queue_offer(r, cell, envelope))
        return;
    if (belay__deliver(r, send->ref, send->object, send->flags | BELAY__RESERVED))
        belay__envelope_free(r, send->object); /* only a router refuses, and it reports that */
}

static void abort_send(belay__runner *r, const belay__prepared *send)
{
    belay__envelope_free(r, send->object);
}

const belay__effect_ops belay__send_ops = {commit_send, abort_send};

/* == Reserving room in mailboxes == */

/* What a batch has for one receiver. */
typedef struct receiver {
    belay__map_node node;
    uint64_t bytes;
} receiver;

static uint64_t mail_bytes(const belay__prepared *effect)
{
    return belay__usage_bytes(belay__envelope_usage(effect->mail));
}

static receiver *receiver_for(belay__runner *r, belay__batch *batch, belay_ref to)
{
    receiver *entry = (receiver *)belay__map_find(&batch->bytes_by_receiver, to.id);
    if (!entry && (entry = belay__cache_alloc(&r->ctx.cache, sizeof *entry))) {
        *entry = (receiver){.node.key = to.id};
        belay__map_add(&batch->bytes_by_receiver, belay__allocator_of(r->system), &entry->node);
    }
    return entry;
}

static void forget_receivers(belay__runner *r, belay__batch *batch)
{
    belay__map_node *node =
        belay__map_clear(&batch->bytes_by_receiver, belay__allocator_of(r->system));
    for (belay__map_node *next; node; node = next) {
        next = node->next;
        belay__cache_free(&r->ctx.cache, node, sizeof(receiver));
    }
}

static bool count_by_receiver(belay__runner *r, belay__batch *batch)
{
    for (uint32_t i = 0; i < batch->count; i++) {
        const belay__prepared *effect = &batch->effects[i];
        if (!effect->mail)
            continue;
        receiver *entry = receiver_for(r, batch, effect->ref);
        if (!entry) {
            forget_receivers(r, batch);
            return false;
        }
        entry->bytes += mail_bytes(effect);
    }
    return true;
}

/* A commit ignores the ceiling, so it is checked now. While all of the batch's mail would fit,
 * there is no need to know how much of it is for this receiver. */
static belay_err reserve_room(belay__runner *r, belay__batch *batch, const belay__prepared *effect)
{
    uint64_t bytes = mail_bytes(effect), room = belay__mailbox_room(r, effect->ref);
    bool is_counted = batch->bytes_by_receiver.count;
    if (is_counted || (batch->count && batch->mail_bytes + bytes > room)) {
        receiver *entry =
            is_counted || count_by_receiver(r, batch) ? receiver_for(r, batch, effect->ref) : NULL;
        if (!entry)
            return BELAY_ENOMEM;
        if (entry->bytes + bytes > room)
            return belay__mailbox_refuse(r, effect->ref, effect->mail);
        entry->bytes += bytes;
    } else if (bytes > room) {
        return belay__mailbox_refuse(r, effect->ref, effect->mail);
    }
    batch->mail_bytes += bytes;
    return BELAY_OK;
}

/* == The batch == */

static bool grow(belay__runner *r, belay__batch *batch)
{
    size_t room = batch->room ? 2 * (size_t)batch->room : ROOM_FIRST;
    belay__prepared *effects =
        room <= UINT32_MAX ? belay__cache_alloc(&r->ctx.cache, room * sizeof *effects) : NULL;
    if (!effects)
        return false;
    if (batch->count)
        memcpy(effects, batch->effects, batch->count * sizeof *effects);
    belay__batch_free(r, batch);
    batch->effects = effects;
    batch->room = (uint32_t)room;
    return true;
}

static void abort_effect(belay__runner *r, const belay__prepared *effect)
{
    if (effect->ops->abort)
        effect->ops->abort(r, effect);
}

belay_err belay__batch_add(belay__runner *r, belay__batch *batch, const belay__prepared *effect)
{
    belay_err err = batch->count < batch->room || grow(r, batch) ? BELAY_OK : BELAY_ENOMEM;
    if (!err && effect->mail)
        err = reserve_room(r, batch, effect);
    if (err)
        abort_effect(r, effect);
    else
        batch->effects[batch->count++] = *effect;
    /* Only a transaction is expected to have a batch at its end. */
    if (batch == &r->batch && !r->ctx.transaction)
        r->ctx.alerts |= BELAY__ALERT_CLEANUP;
    return err;
}

static void clear(belay__runner *r, belay__batch *batch)
{
    batch->count = 0;
    batch->mail_bytes = 0;
    if (belay__unlikely(batch->bytes_by_receiver.count))
        forget_receivers(r, batch);
    if (belay__unlikely(batch->room > ROOM_KEPT))
        belay__batch_free(r, batch);
}

void belay__batch_commit(belay__runner *r, belay__batch *batch)
{
    for (uint32_t i = 0; i < batch->count; i++)
        batch->effects[i].ops->commit(r, &batch->effects[i]);
    clear(r, batch);
}

void belay__batch_abort(belay__runner *r, belay__batch *batch)
{
    for (uint32_t i = 0; i < batch->count; i++)
        abort_effect(r, &batch->effects[i]);
    clear(r, batch);
}

void belay__batch_free(belay__runner *r, belay__batch *batch)
{
    if (batch->effects)
        belay__cache_free(&r->ctx.cache, batch->effects, batch->room * sizeof *batch->effects);
    batch->effects = NULL;
    batch->room = 0;
}
