/* Reading for entities: all of one that wakes, its next page of mail, and the receipts that its
 * mail needs. What to read is fixed under the lock, as the commit is taken. The tuples are gathered
 * beside the entity without the lock, and handed to it under the lock again. Whatever was sent to
 * it meanwhile is newer than all that was read. */
#include "store/engine.h"

#include <stdlib.h>

enum { LOADS_MAX = 2048, RECEIPTS_MAX = 1024 };

typedef struct load {
    belay__entity *entity;
    bool is_whole, has_page;
    unsigned char from[BELAY__MAIL_ITEM_BYTES];
    belay__items wanted; /* receipts, as deleted items */

    bool is_out_of_memory;
    belay__item *head;
    belay__items rows, waits, receipts;
    belay__mail_queue page, urgent, controls, stash;
    uint32_t page_count, stash_count, stash_bytes;
    uint64_t page_bytes, stored_bytes;
} load;

static load *loads_of(const belay__store *store, size_t *count)
{
    *count = store->cycle.loads.size / sizeof(load);
    return (load *)(void *)store->cycle.loads.data;
}

static bool has_full_page(const load *work)
{
    return work->page_count >= BELAY__PAGE_COUNT || work->page_bytes >= BELAY__PAGE_BYTES;
}

static void drop_results(load *work)
{
    free(work->head);
    belay__items_clear(&work->rows);
    belay__items_clear(&work->waits);
    belay__items_clear(&work->receipts);
    belay__mail_clear(&work->page);
    belay__mail_clear(&work->urgent);
    belay__mail_clear(&work->controls);
    belay__mail_clear(&work->stash);
    work->head = NULL;
    work->page_bytes = work->page_count = work->stash_count = work->stash_bytes = 0;
    work->is_out_of_memory = false;
}

void belay__loads_clear(belay__store *store)
{
    size_t count;
    load *loads = loads_of(store, &count);
    for (size_t i = 0; i < count; i++) {
        drop_results(&loads[i]);
        belay__items_clear(&loads[i].wanted);
    }
    store->cycle.loads.size = 0;
}

/* == What to read == */

/* Without memory fewer are read, and the entity asks again. */
static void want_receipts(load *work, belay__mail_queue queue)
{
    size_t seen = 0;
    for (const belay__mail *mail = belay__mail_first(queue); mail && seen++ < RECEIPTS_MAX;
         mail = belay__mail_after(queue, mail)) {
        belay__tuple absent = {.item = belay__mail_receipt_id(mail), .is_deleted = true};
        if (absent.item.size)
            belay__items_put(&work->wanted, &absent);
    }
}

static void plan(belay__store *store, load *work, belay__entity *entity)
{
    *work = (load){.entity = entity, .is_whole = !entity->is_loaded};
    belay__entity_set_status(entity, BELAY__ENTITY_LOADING);
    if (work->is_whole)
        belay__entity_unload(store, entity);
    work->has_page = !entity->stored.last && !entity->is_current;
    if (work->has_page) {
        belay__mail_item(work->from, entity->paged_to + 1, 0);
        entity->is_current = true; /* for now, so that mail which comes meanwhile is kept */
    }
    entity->awaits_cycle = false;
    belay__items_clear(&entity->receipts);
    want_receipts(work, entity->controls);
    want_receipts(work, entity->stored);
    want_receipts(work, entity->loose);
}

void belay__loads_take(belay__store *store)
{
    belay__builder *loads = &store->cycle.loads;
    while (store->to_load.first && loads->size < LOADS_MAX * sizeof(load) &&
           belay__builder_reserve(loads, sizeof(load))) {
        plan(store, (load *)(void *)(loads->data + loads->size),
             belay__entity_queue_pop(&store->to_load));
        loads->size += sizeof(load);
    }
}

static bool add_read(belay__store *store, load *work, belay__relation relation, belay__slice item)
{
    belay__read read = {relation, belay__entity_name(work->entity), item, work};
    return belay__builder_add(&store->cycle.reads, &read, sizeof read);
}

static bool add_reads(belay__store *store, load *work)
{
    bool has_memory = true;
    for (int relation = BELAY__ENTITIES; work->is_whole && relation <= BELAY__WAITS; relation++)
        has_memory &= add_read(store, work, (belay__relation)relation, (belay__slice){0});
    if (work->has_page)
        has_memory &=
            add_read(store, work, BELAY__MAIL, belay__slice_of(work->from, sizeof work->from));
    for (size_t i = 0; i < work->wanted.count; i++)
        has_memory &= add_read(store, work, BELAY__RECEIPTS,
                               belay__item_key(belay__items_at(&work->wanted, i)));
    return has_memory;
}

/* == Gathering == */

static bool gather_mail(load *work, const belay__tuple *tuple)
{
    belay__mail *mail = belay__mail_load(tuple);
    if (!mail)
        return false;
    belay__mail_queue *queue = &work->page;
    if (tuple->relation == BELAY__MAIL) {
        work->page_count++;
        work->page_bytes += tuple->value.size;
    } else if (tuple->item.data[0] == BELAY__WAIT_STASH) {
        queue = &work->stash;
        work->stash_count++;
        work->stash_bytes += mail->size;
    } else {
        queue = belay__mail_form(mail) >= BELAY__FIRST_REPLY ? &work->controls : &work->urgent;
    }
    belay__mail_push(queue, mail);
    return true;
}

static bool gather(void *user, const belay__tuple *tuple)
{
    load *work = user;
    bool is_kept = true;
    if (tuple->relation == BELAY__ENTITIES && !work->head)
        is_kept = (work->head = belay__item_create(tuple->item, tuple->value, 0));
    else if (tuple->relation == BELAY__ROWS)
        is_kept = belay__items_put(&work->rows, tuple);
    else if (tuple->relation == BELAY__RECEIPTS)
        is_kept = belay__items_put(&work->receipts, tuple);
    else if (tuple->relation == BELAY__WAITS && tuple->item.size == BELAY__WAIT_ITEM_BYTES)
        is_kept = belay__items_put(&work->waits, tuple);
    else if (tuple->relation != BELAY__ENTITIES && tuple->item.size)
        is_kept = gather_mail(work, tuple);
    work->is_out_of_memory |= !is_kept;
    return true;
}

static belay__db_status read_all(belay__store *store)
{
    belay__backend *backend = store->backend;
    belay__builder *reads = &store->cycle.reads;
    size_t count;
    load *loads = loads_of(store, &count);
    reads->size = 0;
    for (size_t i = 0; i < count; i++) {
        drop_results(&loads[i]);
        if (!add_reads(store, &loads[i]))
            return belay__store_no_memory(store);
    }
    belay__db_status status = BELAY__DB_OK;
    if (reads->size)
        status = backend->ops->read(backend, (const belay__read *)(void *)reads->data,
                                    reads->size / sizeof(belay__read), gather);
    for (size_t i = 0; i < count && !status; i++) {
        load *work = &loads[i];
        work->stored_bytes = work->page_bytes;
        if (work->is_out_of_memory)
            status = belay__store_no_memory(store);
        else if (work->is_whole && has_full_page(work))
            status = backend->ops->measure_mail(backend, belay__entity_name(work->entity),
                                                &work->stored_bytes);
    }
    return status;
}

/* == Handing over == */

static bool copy_slice(belay__slice *slice)
{
    unsigned char *copy = slice->size ? malloc(slice->size) : NULL;
    if (copy)
        belay__put_slice(copy, *slice);
    slice->data = copy;
    return copy || !slice->size;
}

/* An entity whose head is damaged is left as it is. False when memory has run out. */
static bool install_head(belay__entity *entity, const belay__item *stored)
{
    static const belay_failure damaged = {.kind = "store.damaged",
                                          .text = "its stored state cannot be read"};
    entity->has_head = stored;
    if (!stored)
        return true;
    if (belay__head_read(belay__item_value(stored), &entity->head))
        return (int)copy_slice(&entity->head.state) & (int)copy_slice(&entity->head.troubles);
    entity->head = (belay__head){0};
    entity->refusal = malloc(sizeof damaged);
    if (entity->refusal)
        *entity->refusal = damaged;
    return entity->refusal;
}

static void prepend(belay__mail_queue *queue, belay__mail_queue *older)
{
    belay__mail_join(older, queue);
    belay__mail_join(queue, older);
}

static bool install_whole(belay__entity *entity, load *work)
{
    entity->rows = work->rows;
    entity->waits = work->waits;
    work->rows = work->waits = (belay__items){0};
    for (size_t i = 0; i < entity->waits.count; i++) {
        const belay__item *wait = belay__items_at(&entity->waits, i);
        entity->plain_requests +=
            belay__item_key(wait).data[0] == BELAY__WAIT_REQUEST && wait->due_ms == 0;
    }
    entity->has_due = entity->waits.count;
    prepend(&entity->urgent, &work->urgent);
    prepend(&entity->controls, &work->controls);
    belay__mail_join(&entity->stash, &work->stash);
    entity->stash_count = work->stash_count;
    entity->stash_bytes = work->stash_bytes;
    entity->stored_bytes += work->stored_bytes;
    entity->is_loaded = true;
    return install_head(entity, work->head);
}

static void install_page(belay__entity *entity, load *work)
{
    /* More mail lies between this page and what has come meanwhile. */
    if (has_full_page(work))
        belay__entity_rewind_mail(entity);
    if (work->page.last && work->page.last->number > entity->paged_to)
        entity->paged_to = work->page.last->number;
    for (const belay__mail *mail = belay__mail_first(work->page); mail;
         mail = belay__mail_after(work->page, mail))
        entity->paged_bytes += mail->size;
    prepend(&entity->stored, &work->page);
}

static void install(belay__store *store, load *work)
{
    belay__entity *entity = work->entity;
    bool has_memory = !work->is_whole || install_whole(entity, work);
    if (work->has_page)
        install_page(entity, work);
    /* Each receipt that was found trades places with its deleted item. */
    for (size_t i = 0; i < work->receipts.count; i++) {
        belay__item *found = belay__items_at(&work->receipts, i);
        belay__item *absent = belay__items_swap(&work->wanted, belay__item_key(found), found);
        belay__items_swap(&work->receipts, belay__item_key(found), absent);
    }
    entity->receipts = work->wanted;
    work->wanted = (belay__items){0};
    if (!has_memory)
        belay__entity_unload(store, entity);
    belay__entity_weigh(store, entity);
    belay__entity_set_status(entity, BELAY__ENTITY_IDLE);
    if (belay__entity_next_work(entity).type == BELAY__WORK_NONE)
        belay__attempt_end(store, entity);
    belay__entity_review(store, entity);
}

belay__db_status belay__loads_finish(belay__store *store, belay_ctx *ctx)
{
    size_t count;
    load *loads = loads_of(store, &count);
    belay__db_status status = count ? read_all(store) : BELAY__DB_OK;
    if (status || !count)
        return status;
    belay__store_lock(store);
    for (size_t i = 0; i < count; i++)
        install(store, &loads[i]);
    belay__store_unlock(store, ctx);
    belay__loads_clear(store);
    return BELAY__DB_OK;
}
