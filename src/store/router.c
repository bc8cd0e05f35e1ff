/* The store as the system's router, through which the engine reaches entities. */
#include "base/error.h"
#include "mailbox/deliver.h"
#include "mailbox/dispose.h"
#include "observe/events.h"
#include "store/metrics.h"
#include "store/turn.h"

#include <stdio.h>

static belay__store *store_of(belay__router *router)
{
    return belay__container(router, belay__store, router);
}

static belay_err deliver(belay__router *router, belay__runner *r, belay_ref to,
                         belay__envelope *envelope, unsigned how)
{
    belay_msg msg = belay__envelope_view(envelope);
    bool is_accepted = how & BELAY__RESERVED;
    belay__routing routing = belay__route(store_of(router), &r->ctx, to, &msg, is_accepted, false);
    if (routing.error == BELAY_EFULL && !is_accepted) {
        belay__emit(r, &(belay_event){.type = BELAY_EVENT_REFUSED,
                                      .actor = to,
                                      .msg = &msg,
                                      .reason = routing.reason});
        return belay__error(BELAY_EFULL, "%s", routing.reason);
    }
    if (routing.error == BELAY_ENOMEM && !is_accepted)
        return BELAY_ENOMEM;
    if (routing.error) {
        belay__envelope_dispose(
            r, envelope,
            &(belay__disposal){.fate = BELAY__UNDELIVERED,
                               .actor = to,
                               .reason = routing.reason ? routing.reason : "out of memory",
                               .error = routing.error});
        return BELAY_OK;
    }
    belay__envelope_free(r, envelope);
    if (routing.pause_for.id && !(how & BELAY_NO_WAIT)) {
        r->turn.pause_for = routing.pause_for;
        r->ctx.alerts |= BELAY__ALERT_CLEANUP;
    }
    return BELAY_OK;
}

static belay__kind *kind_of(const belay__cell *cell)
{
    bool is_kind = cell->spec->props.receive == belay__kind_receive;
    return is_kind ? *(belay__kind **)cell->state : NULL;
}

/* A drain of the store ends when its kinds have stopped, and that of a kind when its entities are
 * idle and their changes are stored. */
static bool has_work(belay__router *router, belay__runner *r)
{
    belay__store *store = store_of(router);
    belay__kind *kind = kind_of(r->cell);
    if (!kind && r->cell->spec->props.receive != belay__clock_receive)
        return false;
    belay__store_lock(store);
    bool is_busy = kind && (kind->busy_count || kind->cycle > store->cycles_done);
    is_busy |= kind && store->cluster && store->cluster_ops->is_handing_over(kind);
    *(kind ? &kind->is_draining : &store->is_draining) = true;
    for (const belay__kind *each = store->kinds; each && !kind; each = each->next)
        is_busy |= each->spec != NULL;
    is_busy &= !store->is_closed;
    pthread_mutex_unlock(&store->mutex);
    return is_busy;
}

static bool is_full(belay__router *router, belay__runner *r)
{
    const belay__kind *kind = kind_of(r->cell);
    if (!kind)
        return false;
    belay__store_lock(store_of(router));
    bool is_pressed = kind->is_full;
    pthread_mutex_unlock(&store_of(router)->mutex);
    return is_pressed;
}

static bool is_hidden(const belay__cell *cell)
{
    belay_receive_fn *receive = cell->spec->props.receive;
    return receive == belay__kind_receive || receive == belay__worker_receive ||
           receive == belay__writer_receive || receive == belay__clock_receive;
}

static void write_path(belay__router *router, belay_ref ref, char *out, size_t room)
{
    belay__store *store = store_of(router);
    unsigned char bytes[BELAY__ADDRESS_MAX];
    belay__slice name = belay__target_read(belay__store_address(store, ref, bytes)).name;
    if (name.size)
        belay__entity_path(store, name, out, room);
    else
        snprintf(out, room, "nobody");
}

static void free_store(belay__router *router)
{
    belay__store_free(store_of(router));
}

void belay__engine_install(belay__store *store)
{
    store->turn_heap.allocator = *belay__allocator_of(store->system);
    store->turn_heap.mode = BELAY__HEAP_CHECKED; /* A context lasts too short a time to cache. */
    store->router = (belay__router){deliver, has_work, is_full, is_hidden, write_path, free_store};
    /* Release: publishes the store. Pairs with belay__router_of(). */
    atomic_store_explicit(&store->system->router, &store->router, memory_order_release);
    belay__store_publish_metrics(store->system);
}
