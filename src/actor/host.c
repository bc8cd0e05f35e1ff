/* A runner's life, and the host that it is to its context. */
#include "actor/perform.h"
#include "cell/table.h"
#include "mailbox/deliver.h"
#include "mailbox/local_queue.h"
#include "supervise/children.h"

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
    case BELAY__POOL_INDEX:
        return r->cell->extra ? r->cell->extra->slot : 0;
    case BELAY__NOW_NS:
        return belay__now(r->system);
    }
    return 0;
}

static belay__instance *instance(belay_ctx *ctx)
{
    return belay__instance_get((belay__runner *)ctx);
}

belay__runner *belay__runner_of(belay_ctx *ctx)
{
    return ctx->host->perform == belay__perform ? (belay__runner *)ctx : NULL;
}

static void list_children(belay_ctx *ctx, belay_ref *refs)
{
    const belay__runner *r = (belay__runner *)ctx;
    for (belay__cell *child = belay__oldest_child(r); child; child = belay__next_child(r, child))
        *refs++ = belay__cell_ref(child);
}

void belay__runner_init(belay__runner *r, belay_system *system)
{
    static const belay__host host = {belay__perform, query, instance, list_children};
    memset(r, 0, sizeof *r);
    r->ctx.host = &host;
    r->ctx.has_msg = true;
    r->system = system;
    r->owner = BELAY__OWNER_NOBODY;
    belay__store_relaxed(r->owner_bits, belay__key_with_owner(0, BELAY__OWNER_NOBODY));
    belay__run_queue_init(&r->queue);
    r->random = system->config.seed ? system->config.seed : (uintptr_t)r ^ belay__now(system);

    uint64_t spread = (uintptr_t)r;
    unsigned number = 1 + (unsigned)(belay__random(&spread) % system->config.workers);
    r->ctx.cache.heap = &system->heap;
    r->ctx.cache.arena = &belay__worker_at(system, number)->arena;
}

void belay__runner_close(belay__runner *r)
{
    belay__outbox_flush(r);
    for (size_t i = 0; i < BELAY__SPEC_SLOTS; i++)
        belay__spec_release(r->system, r->specs[i]);
    belay__batch_free(r, &r->batch);
    if (r->ctx.cache.is_busy)
        belay__local_queue_free(r);
    belay__cells_flush(r);
    belay__ctx_close(&r->ctx);
}
