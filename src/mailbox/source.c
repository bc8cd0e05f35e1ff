#include "mailbox/source.h"

/* NULL if the cell has never had such a source. */
static belay__map *map_of(belay__cell *cell, const belay__source_ops *ops)
{
    if (ops->outlives_instance)
        return cell->extra ? &cell->extra->watches : NULL;
    return cell->instance ? &cell->instance->sources : NULL;
}

void *belay__source_create_for(belay__runner *r, const belay__source_ops *ops, uint32_t type,
                               belay_ref owner)
{
    belay__source *source = belay__cache_zalloc(&r->ctx.cache, ops->size);
    if (!source)
        return NULL;
    belay__pair_store(&source->envelope.type, type, BELAY__SOURCE);
    source->ops = ops;
    source->owner = owner;
    belay__store_relaxed(source->refcount, 1);
    return source;
}

void *belay__source_create(belay__runner *r, const belay__source_ops *ops, uint32_t type,
                           uint64_t key)
{
    if (!map_of(r->cell, ops) &&
        (ops->outlives_instance ? !belay__extra_get(r) : !belay__instance_get(r)))
        return NULL;
    belay__source *source = belay__source_create_for(r, ops, type, belay__cell_ref(r->cell));
    if (source)
        source->node.key = key;
    return source;
}

void *belay__source_find(belay__runner *r, const belay__source_ops *ops, uint64_t key)
{
    belay__map *map = map_of(r->cell, ops);
    belay__map_node *node = map ? belay__map_find(map, key) : NULL;
    while (node && belay__container(node, belay__source, node)->ops != ops)
        node = belay__map_find_next(node);
    return belay__list_item(node, belay__source, node);
}

void belay__source_register(belay__runner *r, belay__source *source)
{
    BELAY__ASSERT(source->owner.id == belay__cell_ref(r->cell).id);
    source->registered = true;
    belay__map_add(map_of(r->cell, source->ops), belay__allocator_of(r->system), &source->node);
}

void belay__source_cancel(belay__runner *r, belay__source *source)
{
    if (!source)
        return;
    belay__store_relaxed(source->cancelled, true);
    if (source->registered) {
        BELAY__ASSERT(source->owner.id == belay__cell_ref(r->cell).id);
        belay__map_remove(map_of(r->cell, source->ops), &source->node);
    }
    if (source->ops->disarm)
        source->ops->disarm(r, source);
    belay__source_release(r, source);
}

void belay__sources_cancel(belay__runner *r, belay__map *map, bool only_polls)
{
    if (!map->count && !map->size)
        return;
    belay__map_node *node = belay__map_clear(map, belay__allocator_of(r->system));
    for (belay__map_node *next; node; node = next) {
        next = node->next;
        belay__source *source = belay__container(node, belay__source, node);
        source->registered = only_polls && !source->ops->polls;
        if (source->registered)
            belay__map_add(map, belay__allocator_of(r->system), node);
        else
            belay__source_cancel(r, source);
    }
}

void belay__lease_renew(belay__runner *r, belay__lease *lease)
{
    lease->instance = belay__load_relaxed(r->cell->starts);
    if (!lease->node.link)
        belay__list_add(&r->cell->extra->leases, &lease->node);
}

void belay__leases_expire(belay__runner *r)
{
    for (belay__node *node = r->cell->extra->leases.first, *next; node; node = next) {
        next = node->next;
        const belay__lease *lease = belay__container(node, belay__lease, node);
        if (lease->instance != belay__load_relaxed(r->cell->starts))
            belay__source_cancel(r, lease->source);
    }
}

void belay__source_release(belay__runner *r, belay__source *source)
{
    /* Acquire and release: the last holder sees all that the others did. Pairs with itself. */
    if (atomic_load_explicit(&source->refcount, memory_order_acquire) > 1 &&
        atomic_fetch_sub_explicit(&source->refcount, 1, memory_order_acq_rel) > 1)
        return;
    if (source->ops->destroy)
        source->ops->destroy(r, source);
    belay__cache_free(&r->ctx.cache, source, source->ops->size);
}
