#include "mailbox/source.h"

#include "mailbox/mailbox.h"

void *belay__source_create(belay__runner *r, const belay__source_ops *ops, uint32_t type,
                           belay_ref owner, uint64_t key)
{
    belay__source *source = belay__cache_zalloc(&r->ctx.cache, ops->size);
    if (!source)
        return NULL;
    source->extended =
        (belay__extended){.envelope = {.type = type, .size = BELAY__EXTENDED}, .is_source = true};
    source->ops = ops;
    source->owner = owner;
    source->node.key = key;
    belay__store_relaxed(source->refcount, 1);
    return source;
}

void *belay__source_find(belay__map *map, uint64_t key)
{
    belay__map_node *node = belay__map_find(map, key);
    return node ? belay__container(node, belay__source, node) : NULL;
}

void belay__source_register(belay__runner *r, belay__source *source, belay__map *map)
{
    belay__source_cancel(r, belay__source_find(map, source->node.key));
    source->map = map;
    belay__map_add(map, belay__allocator_of(r->system), &source->node);
}

void belay__source_cancel(belay__runner *r, belay__source *source)
{
    if (!source)
        return;
    belay__store_relaxed(source->cancelled, true);
    if (source->map)
        belay__map_remove(source->map, &source->node);
    if (source->ops->disarm)
        source->ops->disarm(r, source);
    belay__source_release(r, source);
}

void belay__sources_clear(belay__runner *r, belay__map *map)
{
    belay__map_node *node = belay__map_clear(map, belay__allocator_of(r->system));
    for (belay__map_node *next; node; node = next) {
        next = node->next;
        belay__source *source = belay__container(node, belay__source, node);
        source->map = NULL;
        belay__source_cancel(r, source);
    }
}

belay__source *belay__source_retain(belay__source *source)
{
    /* Relaxed: a count is held already. */
    atomic_fetch_add_explicit(&source->refcount, 1, memory_order_relaxed);
    return source;
}

void belay__source_release(belay__runner *r, belay__source *source)
{
    /* Acquire and release: the last holder sees all that the others did. Pairs with itself. */
    if (atomic_fetch_sub_explicit(&source->refcount, 1, memory_order_acq_rel) > 1)
        return;
    if (source->ops->destroy)
        source->ops->destroy(r, source);
    belay__cache_free(&r->ctx.cache, source, source->ops->size);
}

void belay__source_post(belay__runner *r, belay__source *source)
{
    belay__deliver(r, source->owner, &source->extended.envelope, BELAY__RESERVED | BELAY_NO_WAIT);
}
