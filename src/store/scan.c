/* Waking entities that have work in the database: stored mail, and waits that are due.
 *
 * Each scan moves a bookmark through its table, a page at a time, and only while few entities are
 * busy. So neither a million timers nor a long backlog delays the first reply or fills the memory.
 * Whatever is later stored behind a bookmark belongs to an entity that is awake, or else the scan
 * is marked stale and starts again. Only the writer moves a bookmark. */
#include "store/engine.h"

enum { BUSY_MAX = 2048, BUSY_PAUSE_MS = 2, REST_MS = 10 };

typedef struct page {
    belay__builder places;
    uint64_t now_ms, next_ms;
    bool is_out_of_memory;
} page;

static bool add_place(void *user, const belay__tuple *tuple)
{
    page *found = user;
    if (tuple->due_ms > found->now_ms) {
        found->next_ms = tuple->due_ms;
        return false;
    }
    belay__bookmark place = {.due_ms = tuple->due_ms, .name_size = tuple->name.size};
    belay__put_slice(place.name, tuple->name);
    found->is_out_of_memory |= !belay__builder_add(&found->places, &place, sizeof place);
    return !found->is_out_of_memory;
}

/* An entity that is loaded knows its own mail and timers. False when memory has run out. */
static bool wake(belay__store *store, belay__slice name)
{
    belay__kind *kind = belay__kind_find(store, belay__name_kind(name));
    if (!kind || !kind->spec || !belay__store_epoch_of(store, name))
        return true;
    belay__entity *entity = belay__entity_get(store, kind, name);
    if (entity)
        belay__entity_review(store, entity);
    return entity;
}

static belay__db_status turn_page(belay__store *store, belay_ctx *ctx, belay__scan *scan,
                                  belay__relation relation, uint64_t now_ms)
{
    belay__backend *backend = store->backend;
    page found = {.now_ms = now_ms, .next_ms = BELAY__NEVER_MS};
    belay__db_status status =
        backend->ops->upcoming(backend, relation, &scan->done, add_place, &found);
    const belay__bookmark *places = (const belay__bookmark *)(void *)found.places.data;
    size_t count = found.places.size / sizeof *places;
    belay__store_lock(store);
    for (size_t i = 0; i < count && !status && !found.is_out_of_memory; i++) {
        if (wake(store, belay__bookmark_name(&places[i])))
            scan->done = places[i];
        else
            found.is_out_of_memory = true;
    }
    if (!status && found.is_out_of_memory)
        status = belay__store_no_memory(store);
    scan->has_more = count == BELAY__UPCOMING_COUNT;
    if (!status && !scan->has_more) {
        scan->next_ms = found.next_ms;
        scan->rested_ms = now_ms + (belay__engine_is_seeded(store->system) ? 0 : REST_MS);
    }
    belay__store_unlock(store, ctx);
    belay__builder_clear(&found.places, 0);
    return status;
}

static uint64_t due_of(const belay__scan *scan)
{
    uint64_t next_ms = scan->is_stale ? 0 : scan->next_ms;
    return next_ms > scan->rested_ms ? next_ms : scan->rested_ms;
}

uint64_t belay__scans_due(const belay__store *store)
{
    uint64_t mail_ms = due_of(&store->mail_scan), wait_ms = due_of(&store->wait_scan);
    return mail_ms < wait_ms ? mail_ms : wait_ms;
}

/* A scan ends its pass before it starts again, so that it reaches the far end of its table. */
static bool takes_turn(belay__store *store, belay__scan *scan, uint64_t now_ms)
{
    if (scan->is_stale && !scan->has_more)
        *scan = (belay__scan){.rested_ms = scan->rested_ms};
    if (due_of(scan) > now_ms)
        return false;
    if (store->busy_count >= BUSY_MAX)
        scan->rested_ms = now_ms + BUSY_PAUSE_MS;
    return store->busy_count < BUSY_MAX;
}

void belay__scans_take(belay__store *store, uint64_t now_ms)
{
    store->cycle.scans_mail = takes_turn(store, &store->mail_scan, now_ms);
    store->cycle.scans_waits = takes_turn(store, &store->wait_scan, now_ms);
}

belay__db_status belay__scans_run(belay__store *store, belay_ctx *ctx)
{
    const belay__cycle *cycle = &store->cycle;
    belay__db_status status = BELAY__DB_OK;
    if (cycle->scans_mail)
        status = turn_page(store, ctx, &store->mail_scan, BELAY__MAIL, cycle->commit.now_ms);
    if (cycle->scans_waits && !status)
        status = turn_page(store, ctx, &store->wait_scan, BELAY__WAITS, cycle->commit.now_ms);
    return status;
}
