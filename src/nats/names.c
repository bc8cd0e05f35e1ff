/* The names that a node answers to. An offer stays for good; an export lapses with its actor, and
 * such entries are cleared out whenever the table has doubled. */
#include "nats/node.h"

#include "base/error.h"

typedef struct entry {
    belay__map_node by_name;
    belay__name name;
    belay__service service;
    belay_props props;
} entry;

bool belay__actor_lives(const belay_system *system, belay_ref actor)
{
    const belay__cell *cell = belay__cell_find(system, actor);
    return cell && belay__key_is(belay__cell_key(cell), actor);
}

static bool has_lapsed(const belay_nats *node, const entry *e)
{
    return e->service.actor.id && !belay__actor_lives(node->system, e->service.actor);
}

static uint64_t hash_of(const belay__name *name)
{
    return belay__hash(0, name->bytes, name->size);
}

static entry *find(belay_nats *node, const belay__name *name)
{
    belay__map_node *at = belay__map_find(&node->names, hash_of(name));
    for (; at; at = belay__map_find_next(at)) {
        entry *e = (entry *)at;
        if (e->name.size == name->size && memcmp(e->name.bytes, name->bytes, name->size) == 0)
            return e;
    }
    return NULL;
}

const belay__service *belay__names_find(belay_nats *node, const belay__name *name)
{
    const entry *e = find(node, name);
    return e && !has_lapsed(node, e) ? &e->service : NULL;
}

static void prune(belay_nats *node, bool all)
{
    belay__map_node *at = belay__map_clear(&node->names, &node->allocator);
    for (belay__map_node *next; at; at = next) {
        next = at->next;
        if (all || has_lapsed(node, (entry *)at))
            belay__free(&node->allocator, at);
        else
            belay__map_add(&node->names, &node->allocator, at);
    }
    node->names_to_prune_at = 2 * node->names.count + 16;
}

static belay_err add(belay_nats *node, const belay__name *name, const belay__service *service)
{
    if (node->names.count >= node->names_to_prune_at)
        prune(node, false);
    entry *e = find(node, name);
    if (e && !has_lapsed(node, e))
        return belay__error(BELAY_EEXIST, "name: this node has \"%s\" already", name->bytes + 1);
    if (!e) {
        if (!(e = belay__zalloc(&node->allocator, sizeof *e)))
            return belay__no_memory();
        e->by_name.key = hash_of(name);
        e->name = *name;
        belay__map_add(&node->names, &node->allocator, &e->by_name);
    }
    e->service = *service;
    if (service->props) {
        e->props = *service->props;
        e->service.props = &e->props;
    }
    return BELAY_OK;
}

belay_err belay__names_add(belay_nats *node, const belay__name *name, const belay__service *service)
{
    pthread_mutex_lock(&node->lock);
    belay_err err = add(node, name, service);
    pthread_mutex_unlock(&node->lock);
    return err;
}

void belay__names_free(belay_nats *node)
{
    prune(node, true);
}
