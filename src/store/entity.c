/* The table of entities that are awake: what each does next, when it is due, and when it sleeps.
 *
 * An entity that has work is always queued, running or loading. It may sleep only if the database
 * would wake it again: nothing of it is only in memory, and the scan of waits has not passed its
 * earliest deadline. All of this is under the store's lock. */
#include "store/engine.h"

#include <stdlib.h>

/* What an entity takes besides its struct: its slots in the map and the heap, and malloc's. */
enum { OVERHEAD_BYTES = 96 };

static const belay__allocator heap;

void belay__entity_queue_push(belay__entity_queue *queue, belay__entity *entity)
{
    entity->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = entity;
    queue->last = entity;
}

belay__entity *belay__entity_queue_pop(belay__entity_queue *queue)
{
    belay__entity *first = queue->first;
    if (first)
        queue->first = first->next;
    return first;
}

/* == The table == */

static belay__slice address_of(unsigned char out[static BELAY__ADDRESS_MAX], belay__slice name)
{
    return belay__target_write(out, (belay__target){.type = BELAY__TO_ENTITY, .name = name});
}

belay__entity *belay__entity_find(belay__store *store, belay__slice name)
{
    unsigned char bytes[BELAY__ADDRESS_MAX];
    belay_ref ref = belay__directory_hash(&store->directory, address_of(bytes, name));
    belay__entity *entity = (belay__entity *)belay__map_find(&store->entities, ref.id);
    for (size_t at = BELAY__LINE_BYTES; entity && at < sizeof *entity; at += BELAY__LINE_BYTES)
        __builtin_prefetch((const char *)entity + at, 1);
    return entity && belay__slice_equal(belay__entity_name(entity), name) ? entity : NULL;
}

static void line_up(belay__store *store, belay__entity *entity, uint64_t now_ms)
{
    entity->younger = NULL;
    entity->listed_ms = now_ms;
    entity->is_used = false;
    *(store->oldest ? &store->youngest->younger : &store->oldest) = entity;
    store->youngest = entity;
}

belay__entity *belay__entity_get(belay__store *store, belay__kind *kind, belay__slice name)
{
    belay__entity *entity = belay__entity_find(store, name);
    if (entity)
        return entity;
    unsigned char bytes[BELAY__ADDRESS_MAX];
    belay__slice address = address_of(bytes, name);
    belay_ref ref = belay__store_ref(store, address);
    size_t heap_bytes = (store->entities.count + 1U) * sizeof(belay__entity *);
    if (!ref.id || belay__map_find(&store->entities, ref.id) ||
        !belay__builder_reserve(&store->heap, heap_bytes - store->heap.size) ||
        !(entity = malloc(sizeof *entity + address.size)))
        return NULL;
    *entity = (belay__entity){.node.key = ref.id,
                              .kind = kind,
                              .hash = belay__name_hash(name),
                              .due_ms = BELAY__NEVER_MS,
                              .address_size = (uint16_t)address.size};
    belay__put_slice(entity->address, address);
    belay__map_add(&store->entities, &heap, &entity->node);
    line_up(store, entity, belay__engine_wall_ms(store->system));
    belay__entity_weigh(store, entity);
    return entity;
}

void belay__entity_weigh(belay__store *store, belay__entity *entity)
{
    size_t weight = sizeof *entity + OVERHEAD_BYTES + entity->address_size +
                    entity->head.state.size + entity->head.troubles.size + entity->rows.bytes +
                    entity->waits.bytes + entity->receipts.bytes + entity->paged_bytes +
                    entity->stash_bytes;
    store->stats.awake_bytes += weight - entity->weight;
    entity->weight = (uint32_t)weight;
}

void belay__entity_rewind_mail(belay__entity *entity)
{
    belay__mail_clear(&entity->stored);
    entity->paged_bytes = 0;
    entity->paged_to = 0;
    entity->is_current = false;
}

static void drop_stored(belay__mail_queue *queue)
{
    belay__mail_queue all = {0};
    belay__mail_join(&all, queue);
    for (belay__mail *mail; (mail = belay__mail_pop(&all));) {
        if (mail->is_stored || belay__mail_form(mail) == BELAY__DEADLINE)
            free(mail);
        else
            belay__mail_push(queue, mail);
    }
}

static void free_loaded(belay__entity *entity)
{
    belay__entity_rewind_mail(entity);
    drop_stored(&entity->urgent);
    drop_stored(&entity->controls);
    belay__mail_clear(&entity->stash);
    belay__items_clear(&entity->rows);
    belay__items_clear(&entity->waits);
    belay__items_clear(&entity->receipts);
    free((void *)entity->head.state.data);
    free((void *)entity->head.troubles.data);
    free(entity->refusal);
    entity->head = (belay__head){0};
    entity->refusal = NULL;
    entity->stored_bytes = entity->stash_count = entity->stash_bytes = entity->plain_requests = 0;
    entity->is_loaded = entity->has_head = entity->is_unsaved = entity->has_due = false;
}

void belay__entity_unload(belay__store *store, belay__entity *entity)
{
    free_loaded(entity);
    belay__entity_set_due(store, entity, BELAY__NEVER_MS);
    belay__entity_weigh(store, entity);
}

void belay__entity_free(belay__entity *entity)
{
    free_loaded(entity);
    belay__mail_clear(&entity->loose);
    belay__mail_clear(&entity->urgent);
    belay__mail_clear(&entity->controls);
    free(entity);
}

/* == What it does next == */

static bool is_backing_off(const belay__entity *entity)
{
    unsigned char item[BELAY__WAIT_ITEM_BYTES];
    return entity->head.failures &&
           belay__items_find(&entity->waits, belay__wait_item(item, BELAY__WAIT_BACKOFF, 0));
}

static belay__mail_queue *earlier(belay__mail_queue *a, belay__mail_queue *b)
{
    return !b->last || (a->last && a->last->next->number < b->last->next->number) ? a : b;
}

static belay__work work_on(const belay__entity *entity, belay__work_type type,
                           belay__mail_queue *queue)
{
    if (!queue->last)
        return (belay__work){BELAY__WORK_NONE, NULL};
    bool needs_receipt = type == BELAY__WORK_CONTROL || type == BELAY__WORK_DELIVER;
    belay__slice id = needs_receipt ? belay__mail_receipt_id(queue->last->next) : (belay__slice){0};
    if (id.size && !belay__items_find(&entity->receipts, id))
        type = BELAY__WORK_LOAD;
    return (belay__work){type, queue};
}

belay__work belay__entity_next_work(belay__entity *entity)
{
    if (!entity->kind->spec)
        return (belay__work){BELAY__WORK_NONE, NULL};
    if (!entity->is_loaded || entity->awaits_cycle)
        return (belay__work){BELAY__WORK_LOAD, NULL};
    if (entity->controls.last)
        return work_on(entity, BELAY__WORK_CONTROL, &entity->controls);
    bool is_stopped = belay__entity_is_stopped(entity);
    if (entity->has_due && !is_stopped)
        return (belay__work){BELAY__WORK_COLLECT, NULL};
    if (!is_stopped && is_backing_off(entity))
        return work_on(entity, BELAY__WORK_SPILL, &entity->loose);
    if (!is_stopped && entity->head.flags & BELAY__HOLDING)
        return entity->urgent.last ? work_on(entity, BELAY__WORK_DELIVER, &entity->urgent)
                                   : work_on(entity, BELAY__WORK_SPILL, &entity->loose);
    if (!entity->stored.last && !entity->is_current)
        return (belay__work){BELAY__WORK_LOAD, NULL};
    belay__mail_queue *queue = earlier(&entity->stored, &entity->loose);
    return is_stopped ? work_on(entity, BELAY__WORK_TURN_AWAY, queue)
                      : work_on(entity, BELAY__WORK_DELIVER, earlier(queue, &entity->urgent));
}

void belay__entity_set_status(belay__entity *entity, belay__entity_status status)
{
    size_t change = (size_t)(status != BELAY__ENTITY_IDLE) - (entity->status != BELAY__ENTITY_IDLE);
    entity->kind->busy_count += change;
    entity->kind->store->busy_count += change;
    entity->status = (uint8_t)status;
}

void belay__entity_review(belay__store *store, belay__entity *entity)
{
    if (entity->status != BELAY__ENTITY_IDLE)
        return;
    belay__kind *kind = entity->kind;
    if (!kind->spec || store->is_closed)
        belay__entity_bury_mail(store, entity,
                                kind->spec ? "the store has stopped" : "the kind has stopped");
    if (entity->is_pressed || kind->is_crowded)
        belay__route_relieve(entity);
    belay__work_type type = belay__entity_next_work(entity).type;
    if (type == BELAY__WORK_NONE) {
        if (kind->is_draining && kind->busy_count == 0)
            belay__wake_kind(kind);
        return;
    }
    entity->is_used = true;
    belay__entity_set_status(entity, BELAY__ENTITY_QUEUED);
    if (type == BELAY__WORK_LOAD) {
        belay__entity_queue_push(&store->to_load, entity);
        belay__wake_writer(store);
    } else {
        __builtin_prefetch(entity->head.state.data);
        __builtin_prefetch(entity->rows.slots);
        belay__entity_queue_push(&kind->runnable, entity);
        belay__wake_worker(kind);
    }
}

/* == Due times, in a binary heap == */

static belay__entity **heap_slot(const belay__store *store, size_t index)
{
    return (belay__entity **)(void *)store->heap.data + index - 1;
}

static void heap_place(belay__store *store, belay__entity *entity, size_t index)
{
    *heap_slot(store, index) = entity;
    entity->heap_index = (uint32_t)index;
}

/* Finds the place of `entity`, starting from the hole at `index`. */
static void heap_settle(belay__store *store, belay__entity *entity, size_t index)
{
    size_t count = store->heap.size / sizeof(belay__entity *);
    for (; index > 1 && (*heap_slot(store, index / 2))->due_ms > entity->due_ms; index /= 2)
        heap_place(store, *heap_slot(store, index / 2), index);
    for (size_t child; (child = 2 * index) <= count; index = child) {
        if (child < count &&
            (*heap_slot(store, child + 1))->due_ms < (*heap_slot(store, child))->due_ms)
            child++;
        if ((*heap_slot(store, child))->due_ms >= entity->due_ms)
            break;
        heap_place(store, *heap_slot(store, child), index);
    }
    heap_place(store, entity, index);
}

void belay__entity_set_due(belay__store *store, belay__entity *entity, uint64_t due_ms)
{
    size_t index = entity->heap_index, count = store->heap.size / sizeof(belay__entity *);
    entity->due_ms = due_ms;
    if (due_ms != BELAY__NEVER_MS) {
        store->heap.size += index ? 0 : sizeof(belay__entity *);
        heap_settle(store, entity, index ? index : count + 1);
        if (due_ms < store->alarm_ms)
            belay__wake_clock(store);
    } else if (index) {
        store->heap.size -= sizeof(belay__entity *);
        entity->heap_index = 0;
        if (index < count)
            heap_settle(store, *heap_slot(store, count), index);
    }
}

uint64_t belay__entities_fire(belay__store *store, uint64_t now_ms)
{
    while (store->heap.size) {
        belay__entity *entity = *heap_slot(store, 1);
        if (entity->due_ms > now_ms)
            return entity->due_ms;
        belay__entity_set_due(store, entity, BELAY__NEVER_MS);
        entity->has_due = true;
        belay__entity_review(store, entity);
    }
    return BELAY__NEVER_MS;
}

/* == Sleep == */

static bool can_sleep(const belay__store *store, const belay__entity *entity)
{
    if (entity->status != BELAY__ENTITY_IDLE || entity->plain_requests)
        return false;
    if (!entity->kind->spec)
        return true; /* Spawning the kind starts the scans again. */
    if (entity->is_pressed ||
        (entity->kind->spec->kind.singleton && !belay__name_key(belay__entity_name(entity)).size))
        return false;
    return belay__entity_is_stopped(entity) || entity->due_ms > store->wait_scan.done.due_ms;
}

static void sleep_entity(belay__store *store, belay__entity *entity)
{
    if (entity->due_ms < store->wait_scan.next_ms)
        store->wait_scan.next_ms = entity->due_ms;
    belay__entity_set_due(store, entity, BELAY__NEVER_MS);
    belay__map_remove(&store->entities, &entity->node);
    store->stats.awake_bytes -= entity->weight;
    belay__entity_free(entity);
}

/* An entity that was used since it joined the line goes to the back, once. */
uint64_t belay__entities_sweep(belay__store *store, uint64_t now_ms, bool is_forced)
{
    enum { STEPS_MAX = 16384, RETRY_MS = 10, BATCH_MS = 1000 };
    size_t steps = store->entities.count < STEPS_MAX ? store->entities.count : STEPS_MAX;
    for (belay__entity *entity; (entity = store->oldest); steps--) {
        uint64_t idle_ms = belay__later_ms(entity->listed_ms, store->options.idle_ms);
        if (!is_forced && idle_ms > now_ms &&
            store->stats.awake_bytes <= store->options.memory_bytes)
            return belay__later_ms(idle_ms, store->options.idle_ms < BATCH_MS ? 0 : BATCH_MS);
        if (steps == 0)
            return now_ms + RETRY_MS;
        store->oldest = entity->younger;
        if ((is_forced || !entity->is_used) && can_sleep(store, entity))
            sleep_entity(store, entity);
        else
            line_up(store, entity, now_ms);
    }
    return BELAY__NEVER_MS;
}

void belay__entities_forget(belay__store *store)
{
    belay__map_clear(&store->entities, &heap);
    for (belay__entity *entity = store->oldest, *younger; entity; entity = younger) {
        younger = entity->younger;
        entity->is_forgotten = true;
        if (entity->status == BELAY__ENTITY_RUNNING)
            continue;
        belay__entity_bury_mail(store, entity, "the store has lost what was in memory");
        belay__entity_free(entity);
    }
    for (belay__kind *kind = store->kinds; kind; kind = kind->next) {
        kind->runnable = (belay__entity_queue){0};
        kind->busy_count = kind->loose_bytes = 0;
        kind->is_full = kind->is_crowded = false;
        belay__wake_kind(kind);
    }
    store->oldest = store->attempting = NULL;
    store->to_load = store->deferred = (belay__entity_queue){0};
    store->heap.size = store->busy_count = store->stats.awake_bytes = 0;
}

void belay__entity_review_afresh(belay__store *store, belay__entity *entity)
{
    belay__entity_set_status(entity, BELAY__ENTITY_IDLE);
    belay__entity_review(store, entity);
}

void belay__attempt_end(belay__store *store, const belay__entity *entity)
{
    if (store->attempting == entity)
        store->attempting = NULL;
    while (!store->attempting && store->deferred.first) {
        belay__entity *next = belay__entity_queue_pop(&store->deferred);
        if (store->trail.careful_turns && belay__entity_next_work(next).type == BELAY__WORK_DELIVER)
            store->attempting = next;
        belay__entity_review_afresh(store, next);
    }
}
