/* See ref_table.h. */
#include "nats/ref_table.h"

#include "mailbox/ask.h"
#include "nats/node.h"

/* An entry of any of the maps. The bridge's instance owns its memory. */
typedef struct entry {
    belay__map_node by_id;
    belay_ref forwarder;
    size_t answers_due; /* to an ask, which may have been passed on more than once */
} entry;

void belay__refuse_type(belay_ctx *ctx, uint32_t type)
{
    belay_fail(ctx, "node.refused", "the runtime's type %#x cannot go to another node", type);
}

/* == Tables == */

static entry *find(belay__map *map, uint64_t id)
{
    return (entry *)belay__map_find(map, id);
}

static entry *add(belay__ref_table *refs, belay_ctx *ctx, belay__map *map, uint64_t id)
{
    entry *e = belay_alloc(ctx, BELAY_INSTANCE, sizeof *e);
    if (e) {
        e->by_id.key = id;
        belay__map_add(map, belay__allocator_of(refs->system), &e->by_id);
    }
    return e;
}

static bool forget(belay_ctx *ctx, belay__map *map, uint64_t id)
{
    entry *e = find(map, id);
    if (!e)
        return false;
    belay__map_remove(map, &e->by_id);
    belay_free(ctx, e);
    return true;
}

/* The instance may have freed the entries already, so they are not touched. */
void belay__ref_table_free(belay__ref_table *refs)
{
    belay__map *maps[] = {&refs->shared, &refs->forwarders, &refs->awaited};
    for (size_t i = 0; i < sizeof maps / sizeof maps[0]; i++)
        belay__map_forget(maps[i], belay__allocator_of(refs->system));
}

/* == Our refs == */

uint64_t belay__ref_table_share(belay__ref_table *refs, belay_ctx *ctx, belay_ref sender)
{
    if (sender.id == refs->exported.id)
        return BELAY__EXPORTED;
    bool is_ask = belay__ref_is_ask(sender);
    entry *e = find(&refs->shared, sender.id);
    if (!e && (e = add(refs, ctx, &refs->shared, sender.id)) && !is_ask)
        belay_watch(ctx, sender, 0);
    if (e)
        e->answers_due += is_ask;
    return sender.id;
}

bool belay__ref_table_count_answer(belay__ref_table *refs, belay_ctx *ctx, belay_ref ask)
{
    entry *e = find(&refs->shared, ask.id);
    if (!e || !e->answers_due)
        return false;
    if (--e->answers_due == 0)
        forget(ctx, &refs->shared, ask.id);
    return true;
}

/* A message for nobody, or for an actor that has stopped, goes on to be a dead letter here. */
bool belay__ref_table_admit(belay__ref_table *refs, belay_ctx *ctx, belay_ref *to)
{
    if (to->id == BELAY__EXPORTED) {
        *to = refs->exported;
        return true;
    }
    if (belay__ref_is_ask(*to))
        return belay__ref_table_count_answer(refs, ctx, *to);
    return find(&refs->shared, to->id) || !belay__actor_lives(refs->system, *to);
}

bool belay__ref_table_unshare(belay__ref_table *refs, belay_ctx *ctx, belay_ref stopped)
{
    return forget(ctx, &refs->shared, stopped.id);
}

/* == Forwarders == */

static void forwarder_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)ctx;
    *(uint64_t *)state = *(const uint64_t *)args;
}

static void forwarder_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    if (!belay__may_cross(msg->type)) {
        belay__refuse_type(ctx, msg->type);
        return;
    }
    belay__ref_prefix *prefix = belay_alloc(ctx, BELAY_TURN, sizeof *prefix + msg->size);
    if (!prefix)
        return;
    *prefix = (belay__ref_prefix){*(const uint64_t *)state, msg->type};
    if (msg->size)
        memcpy(prefix + 1, msg->data, msg->size);
    belay_msg wrapped = *msg;
    wrapped.type = BELAY__BRIDGE_INTERNAL;
    wrapped.data = prefix;
    wrapped.size += (uint32_t)sizeof *prefix;
    if (belay_post(ctx, belay_parent(ctx), &wrapped, BELAY_NO_WAIT))
        belay_fail(ctx, "node.refused", "%s", belay_last_error());
}

belay_ref belay__ref_table_forwarder(belay__ref_table *refs, belay_ctx *ctx, uint64_t id)
{
    static const belay_rule rules[] = {{.kind = "node", .decision = BELAY_RESUME}};
    static const belay_strategy wrapper = {BELAY_RULES(rules)};
    static const belay_props props = {.start = forwarder_start,
                                      .receive = forwarder_receive,
                                      .state_size = sizeof id,
                                      .wrapper = &wrapper};
    if (id == BELAY__EXPORTED || refs->is_ending)
        return (belay_ref){0};
    entry *e = find(&refs->forwarders, id);
    if (!e && !(e = add(refs, ctx, &refs->forwarders, id)))
        return (belay_ref){0};
    if (!e->forwarder.id || !belay__actor_lives(refs->system, e->forwarder))
        belay_spawn(ctx, &props, NULL, &id, sizeof id, &e->forwarder);
    return e->forwarder;
}

void belay__ref_table_stop_forwarder(belay__ref_table *refs, belay_ctx *ctx, uint64_t id)
{
    entry *e = find(&refs->forwarders, id);
    if (e) {
        belay_drain(ctx, e->forwarder, BELAY_FOREVER);
        forget(ctx, &refs->forwarders, id);
    }
}

static void stop_forwarders(belay__ref_table *refs, belay_ctx *ctx)
{
    const belay__allocator *allocator = belay__allocator_of(refs->system);
    refs->is_ending = true;
    belay__map_node *at = belay__map_clear(&refs->forwarders, allocator);
    for (belay__map_node *next; at; at = next) {
        next = at->next;
        belay_ref forwarder = ((entry *)at)->forwarder;
        at->key = forwarder.id;
        if (belay_watch(ctx, forwarder, 0) == BELAY_OK &&
            belay_drain(ctx, forwarder, BELAY_FOREVER) == BELAY_OK)
            belay__map_add(&refs->awaited, allocator, at);
    }
}

bool belay__ref_table_wind_down(belay__ref_table *refs, belay_ctx *ctx, belay_ref stopped)
{
    if (stopped.id == refs->exported.id)
        stop_forwarders(refs, ctx);
    else if (!forget(ctx, &refs->awaited, stopped.id))
        return false;
    return !refs->awaited.count;
}
