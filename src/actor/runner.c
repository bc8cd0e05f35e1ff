/* A runner's life, and the host that it is to its context. */
#include "cell/system.h"

#include "actor/perform.h"
#include "cell/table.h"
#include "mailbox/mailbox.h"
#include "observe/log.h"

static _Thread_local belay__runner *current;

belay__runner *belay__runner_current(void)
{
    return current;
}

void belay__runner_set_current(belay__runner *r)
{
    current = r;
}

static uint64_t query(belay_ctx *ctx, belay__query what)
{
    belay__runner *r = (belay__runner *)ctx;
    switch (what) {
    case BELAY__SELF:
        return belay__cell_ref(r->cell).id;
    case BELAY__PARENT:
        return r->cell->parent == BELAY__NO_CELL
                   ? 0
                   : belay__cell_ref(belay__cell_at(r->system, r->cell->parent)).id;
    case BELAY__CHILD_COUNT:
        return r->cell->child_count;
    case BELAY__NOW_NS:
        return belay__now(r->system);
    }
    return 0;
}

static belay__instance *instance(belay_ctx *ctx)
{
    belay__extra *extra = belay__extra_get((belay__runner *)ctx);
    return extra ? &extra->instance : NULL;
}

void belay__runner_init(belay__runner *r, belay_system *system)
{
    static const belay__host host = {belay__perform, query, instance};
    memset(r, 0, sizeof *r);
    r->ctx.host = &host;
    r->ctx.cache.depot = &system->depot;
    r->ctx.has_msg = true;
    r->system = system;
    r->owner = BELAY__OWNER_NOBODY;
    belay__store_relaxed(r->stamp, belay__key_with_owner(0, BELAY__OWNER_NOBODY));
    r->head = BELAY__QUEUE_END;
    r->tail = &r->head;
    r->staged_tail = &r->staged;
    r->random = system->config.seed ? system->config.seed : (uintptr_t)r ^ belay__now(system);
}

void belay__runner_close(belay__runner *r)
{
    belay__outbox_flush(r);
    for (size_t i = 0; i < BELAY__SPEC_SLOTS; i++)
        belay__spec_release(r->system, r->specs[i]);
    belay__free(belay__allocator_of(r->system), r->spare_incident);
    if (r->ctx.direct)
        belay__local_queue_close(r);
    belay__cells_flush(r);
    belay__cache_close(&r->ctx.cache);
}

void belay__system_release(belay_system *system)
{
    /* Acquire and release: the last holder sees all that the others did. Pairs with itself. */
    if (atomic_fetch_sub_explicit(&system->refcount, 1, memory_order_acq_rel) > 1)
        return;
    belay__allocator allocator = *belay__allocator_of(system);
    if (system->ops)
        system->ops->free(system);
    belay__map_clear(&system->names, &allocator);
    belay__log_free(system);
    belay__history_free(system);
    belay__table_close(system);
    belay__depot_close(&system->depot);
    belay__free(&allocator, system);
}
