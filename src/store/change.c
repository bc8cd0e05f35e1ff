/* A step's change: building it, undoing it, and applying it to memory and to the open commit. */
#include "store/turn.h"

#include <stdlib.h>

/* One item that has taken the place of another. Either may be NULL. Both stay allocated until the
 * step ends, so what a callback has been given stays valid. */
typedef struct edit {
    belay__relation relation;
    belay__item *before, *after;
} edit;

static belay__items *items_of(belay__entity *entity, belay__relation relation)
{
    return relation == BELAY__ROWS    ? &entity->rows
           : relation == BELAY__WAITS ? &entity->waits
                                      : &entity->receipts;
}

static edit *edits_of(const belay__turn *turn, size_t *count)
{
    *count = turn->edits.size / sizeof(edit);
    return (edit *)(void *)turn->edits.data;
}

static belay__slice key_of(const edit *done)
{
    return belay__item_key(done->after ? done->after : done->before);
}

/* == Building == */

void belay__change_begin(belay__turn *turn)
{
    turn->change = (belay__change){.head = turn->entity->head, .due_ms = BELAY__NEVER_MS};
}

void belay__change_abort(belay__turn *turn)
{
    belay__change *change = &turn->change;
    size_t count;
    for (const edit *edits = edits_of(turn, &count); count--;) {
        const edit *done = &edits[count];
        free(belay__items_swap(items_of(turn->entity, done->relation), key_of(done), done->before));
    }
    turn->edits.size = 0;
    belay__mail_clear(&change->sends);
    belay__mail_clear(&change->deadlines);
    free(change->stashed);
    free(change->casualty);
    free(change->troubles);
    free(change->refusal);
    belay__change_begin(turn);
}

static bool replace(belay__turn *turn, belay__relation relation, belay__slice key,
                    belay__item *after)
{
    belay__items *items = items_of(turn->entity, relation);
    if (!belay__builder_reserve(&turn->edits, sizeof(edit)) || !belay__items_reserve(items)) {
        free(after);
        return belay__turn_need(turn, NULL);
    }
    edit done = {relation, belay__items_swap(items, key, after), after};
    if (done.before || after) {
        belay__builder_add(&turn->edits, &done, sizeof done);
        turn->change.bytes +=
            belay__tuple_size(turn->entity->address_size, key.size, after ? after->value_size : 0);
    }
    return true;
}

bool belay__change_put(belay__turn *turn, belay__relation relation, belay__slice key,
                       belay__slice value, uint64_t due_ms)
{
    belay__item *item = belay__turn_need(turn, belay__item_create(key, value, due_ms));
    return item && replace(turn, relation, key, item);
}

bool belay__change_delete(belay__turn *turn, belay__relation relation, belay__slice key)
{
    return replace(turn, relation, key, NULL);
}

belay__mail *belay__change_send(belay__turn *turn, belay__slice to, const belay_msg *msg,
                                belay__slice sender)
{
    belay__target target = belay__target_read(to);
    bool is_output = target.type == BELAY__TO_NOBODY || target.type == BELAY__TO_ACTOR;
    belay__message message = belay__message_for(target, msg);
    if (!is_output || !msg->sender.id)
        message.sender = sender;
    belay__mail *mail = belay__turn_need(
        turn, belay__mail_create(&message, is_output ? (belay__slice){0} : target.name));
    if (!mail)
        return NULL;
    mail->sender = msg->sender;
    if (is_output) {
        mail->to = belay__store_ref(turn->store, to);
        if (mail->to.id == turn->change.unanswered.id)
            turn->change.unanswered.id = 0;
    }
    turn->change.bytes += belay__mail_tuple_size(mail->name_size, mail->size);
    belay__mail_push(&turn->change.sends, mail);
    return mail;
}

/* == Applying == */

static void write_tuple(belay__turn *turn, belay__tuple tuple)
{
    tuple.name = belay__entity_name(turn->entity);
    belay__tuple_write(&turn->store->commit, &tuple);
}

static void write_mail(belay__turn *turn, const belay__mail *mail, bool is_stashed, bool is_deleted)
{
    belay__entity *entity = turn->entity;
    belay__mail_write(&turn->store->commit, belay__entity_name(entity), mail, is_stashed,
                      is_deleted);
    if (is_stashed || belay__mail_form(mail) != BELAY__FOR_HANDLER)
        return;
    if (is_deleted) {
        turn->store->totals.waiting--;
        entity->stored_bytes -=
            mail->size < entity->stored_bytes ? mail->size : entity->stored_bytes;
    } else if (!mail->is_stored) {
        turn->store->totals.waiting++;
        entity->stored_bytes += mail->size;
    }
}

/* Returns whether it changed the entity's own data, as a receipt does not. */
static bool apply_edits(belay__turn *turn)
{
    bool has_changed = false;
    size_t count;
    const edit *edits = edits_of(turn, &count);
    for (const edit *done = edits; count && done < edits + count; done++) {
        belay__tuple tuple = {.relation = done->relation, .is_deleted = true, .item = key_of(done)};
        write_tuple(turn, done->after ? belay__item_tuple(done->after, done->relation, tuple.name)
                                      : tuple);
        has_changed |= done->relation != BELAY__RECEIPTS;
    }
    for (size_t i = 0; i < count; i++)
        free(edits[i].before);
    turn->edits.size = 0;
    return has_changed;
}

static bool is_same(belay__slice a, belay__slice b)
{
    return (a.data == b.data && a.size == b.size) || belay__slice_equal(a, b);
}

/* `state` is memory for the new state, if its size differs from the old one's. */
static void apply_head(belay__turn *turn, bool has_changed, unsigned char *state)
{
    belay__entity *entity = turn->entity;
    belay__head *head = &entity->head, *new_head = &turn->change.head;
    bool is_new_state = !is_same(head->state, new_head->state);
    bool differs = is_new_state || head->flags != new_head->flags ||
                   head->version != new_head->version || head->failures != new_head->failures ||
                   head->troubles.data != new_head->troubles.data;
    turn->store->totals.parked +=
        (uint64_t) !!(new_head->flags & BELAY__PARKED) - !!(head->flags & BELAY__PARKED);
    if (head->state.size != new_head->state.size)
        free((void *)head->state.data);
    else
        state = (unsigned char *)head->state.data;
    if (is_new_state)
        belay__put_slice(state, new_head->state);
    if (head->troubles.data != new_head->troubles.data)
        free((void *)head->troubles.data);
    new_head->state.data = state;
    *head = *new_head;

    entity->is_unsaved |= differs;
    if (!entity->is_unsaved || !(has_changed || (differs && !turn->change.is_lazy)))
        return;
    entity->is_unsaved = false;
    bool is_blank = !head->flags && !head->failures && !head->troubles.size;
    belay__tuple tuple = {.relation = BELAY__ENTITIES,
                          .is_deleted = is_blank,
                          .name = belay__entity_name(entity),
                          .value.size = is_blank ? 0 : belay__head_size(head)};
    if (!is_blank)
        belay__head_write(belay__tuple_write(&turn->store->commit, &tuple), head);
    else if (entity->has_head)
        belay__tuple_write(&turn->store->commit, &tuple);
    entity->has_head = !is_blank;
}

static void apply_fate(belay__turn *turn)
{
    belay__entity *entity = turn->entity;
    belay__mail_fate fate = turn->change.fate;
    belay__mail_queue *queue = turn->work.queue;
    if (fate == BELAY__MAIL_KEPT)
        return;
    belay__mail *mail = belay__entity_pop_mail(entity, queue);
    if (fate == BELAY__MAIL_USED) {
        if (mail->is_stored)
            write_mail(turn, mail, false, true);
        free(mail);
        return;
    }
    if (fate == BELAY__MAIL_MARKED)
        belay__message_write_header(mail->bytes, &turn->message);
    if (fate == BELAY__MAIL_MARKED || !mail->is_stored)
        write_mail(turn, mail, false, false);
    if (!mail->is_stored && belay__engine_is_ask(mail->sender))
        belay__unanswered_add(turn->store, entity, mail->sender);
    mail->is_stored = true;
    if (queue == &entity->loose) {
        queue = &entity->stored;
        entity->paged_to = entity->paged_to > mail->number ? entity->paged_to : mail->number;
    }
    if (fate == BELAY__MAIL_MARKED) {
        entity->paged_bytes += queue == &entity->stored ? mail->size : 0;
        belay__mail_push_front(queue, mail);
        return;
    }
    free(mail);
    if (fate == BELAY__MAIL_SPILLED)
        belay__entity_rewind_mail(entity);
}

/* Stashed mail keeps its number, which puts it in front when it comes back. */
static void apply_stash(belay__turn *turn)
{
    belay__entity *entity = turn->entity;
    if (turn->change.unstashes && entity->stash.last) {
        for (belay__mail *mail; (mail = belay__mail_pop(&entity->stash)); free(mail)) {
            mail->is_stored = false;
            write_mail(turn, mail, true, true);
            write_mail(turn, mail, false, false);
        }
        entity->stash_count = entity->stash_bytes = 0;
        belay__entity_rewind_mail(entity);
    }
    if (turn->change.stashed) {
        write_mail(turn, turn->change.stashed, true, false);
        belay__mail_push(&entity->stash, turn->change.stashed);
        entity->stash_count++;
        entity->stash_bytes += turn->change.stashed->size;
    }
}

/* In a cluster, only entities of one kind and shard are sure to be on one node. */
static bool shares_shard(const belay__entity *entity, belay__slice name)
{
    return belay__name_shard(name) == entity->hash % BELAY__ENTITY_SHARDS &&
           belay__slice_equal(belay__name_kind(name), belay__name_kind(belay__entity_name(entity)));
}

static void apply_sends(belay__turn *turn)
{
    belay__store *store = turn->store;
    for (belay__mail *mail; (mail = belay__mail_pop(&turn->change.sends));) {
        if (mail->name_size && store->cluster &&
            !shares_shard(turn->entity, belay__mail_name(mail))) {
            store->cluster_ops->send_stored(store, mail);
        } else if (mail->name_size) {
            belay__route_stored(store, mail, (unsigned)(turn->entity->hash % BELAY__ENTITY_SHARDS));
        } else {
            store->output_bytes += sizeof *mail + mail->size;
            store->has_request |= mail->is_request;
            belay__mail_push(&store->output, mail);
        }
    }
    for (belay__mail *mail; (mail = belay__mail_pop(&turn->change.deadlines));) {
        mail->number = belay__store_number(store);
        belay__mail_push(&turn->entity->urgent, mail);
    }
}

static void apply_supervision(belay__turn *turn, uint32_t flags_before)
{
    belay__entity *entity = turn->entity;
    belay__change *change = &turn->change;
    if (change->casualty) {
        write_tuple(turn,
                    belay__item_tuple(change->casualty, BELAY__QUARANTINE, (belay__slice){0}));
        turn->store->totals.quarantined++;
        free(change->casualty);
    }
    if (change->refusal)
        entity->refusal = change->refusal;
    if (change->escalates && !entity->kind->is_escalating) {
        entity->kind->is_escalating = true;
        entity->kind->escalation = turn->failure;
        belay__wake_kind(entity->kind);
    }
    if (entity->head.flags & ~flags_before & BELAY__PARKED) {
        belay__unanswered_end(turn->store, NULL, entity, false);
        if (turn->store->cluster)
            turn->store->cluster_ops->note_parked(turn->store, belay__entity_name(entity));
    }
    if (flags_before & ~entity->head.flags & BELAY__PARKED) {
        belay__entity_rewind_mail(entity);
        entity->has_due = true;
    }
}

/* The most that applying the change appends to the commit. */
static size_t bound(const belay__turn *turn)
{
    const belay__change *change = &turn->change;
    const belay__entity *entity = turn->entity;
    size_t name_size = entity->address_size;
    size_t bytes = change->bytes + belay__tuple_size(name_size, 0, belay__head_size(&change->head));
    if (turn->mail)
        bytes += belay__mail_tuple_size(name_size,
                                        change->fate > BELAY__MAIL_USED ? turn->mail->size : 0);
    if (change->stashed)
        bytes += belay__mail_tuple_size(name_size, change->stashed->size);
    if (change->casualty)
        bytes += belay__tuple_size(name_size, 0, belay__item_bytes(change->casualty));
    for (const belay__mail *mail = change->unstashes ? belay__mail_first(entity->stash) : NULL;
         mail; mail = belay__mail_after(entity->stash, mail))
        bytes += 2 * belay__mail_tuple_size(name_size, 0) + mail->size;
    return bytes;
}

bool belay__change_apply(belay__turn *turn)
{
    belay__store *store = turn->store;
    belay__entity *entity = turn->entity;
    belay__change *change = &turn->change;
    size_t state_size = change->head.state.size;
    unsigned char *state = NULL;
    if (!belay__builder_reserve(&store->commit, bound(turn)) ||
        (state_size && state_size != entity->head.state.size && !(state = malloc(state_size))))
        return false;

    uint32_t flags_before = entity->head.flags;
    bool has_changed = apply_edits(turn) || change->stashed || change->deletes;
    apply_head(turn, has_changed, state);
    apply_fate(turn);
    apply_stash(turn);
    apply_supervision(turn, flags_before);
    apply_sends(turn);
    if (change->unanswered.id)
        belay__unanswered_add(store, entity, change->unanswered);
    entity->plain_requests += (uint32_t)change->plain_requests;
    entity->awaits_cycle = change->is_attempt;
    if (change->due_ms < entity->due_ms)
        belay__entity_set_due(store, entity, change->due_ms);
    entity->kind->cycle = store->cycles_taken + 1;
    belay__entity_weigh(store, entity);
    return true;
}
