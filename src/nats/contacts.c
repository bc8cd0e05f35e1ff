/* See contacts.h. */
#include "nats/contacts.h"

#include "mailbox/ask.h"
#include "nats/node.h"

/* It belongs to the bridge's instance. */
typedef struct entry {
    belay__map_node by_id;
    belay_ref stand_in;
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

static entry *add(belay__contacts *contacts, belay_ctx *ctx, belay__map *map, uint64_t id)
{
    entry *e = belay_alloc(ctx, BELAY_INSTANCE, sizeof *e);
    if (e) {
        e->by_id.key = id;
        belay__map_add(map, belay__allocator_of(contacts->system), &e->by_id);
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

/* The entries may be gone by now. */
void belay__contacts_free(belay__contacts *contacts)
{
    belay__map *maps[] = {&contacts->disclosed, &contacts->stand_ins, &contacts->awaited};
    for (size_t i = 0; i < sizeof maps / sizeof maps[0]; i++)
        belay__map_forget(maps[i], belay__allocator_of(contacts->system));
}

/* == Our refs == */

uint64_t belay__contacts_disclose(belay__contacts *contacts, belay_ctx *ctx, belay_ref sender)
{
    if (sender.id == contacts->exported.id)
        return BELAY__EXPORTED;
    bool is_ask = belay__ref_is_ask(sender);
    entry *e = find(&contacts->disclosed, sender.id);
    if (!e && (e = add(contacts, ctx, &contacts->disclosed, sender.id)) && !is_ask)
        belay_watch(ctx, sender, 0);
    if (e)
        e->answers_due += is_ask;
    return sender.id;
}

bool belay__contacts_count_answer(belay__contacts *contacts, belay_ctx *ctx, belay_ref ask)
{
    entry *e = find(&contacts->disclosed, ask.id);
    if (!e || !e->answers_due)
        return false;
    if (--e->answers_due == 0)
        forget(ctx, &contacts->disclosed, ask.id);
    return true;
}

/* A message for nobody, or for an actor that has stopped, goes on to be a dead letter here. */
bool belay__contacts_admit(belay__contacts *contacts, belay_ctx *ctx, belay_ref *to)
{
    if (to->id == BELAY__EXPORTED) {
        *to = contacts->exported;
        return true;
    }
    if (belay__ref_is_ask(*to))
        return belay__contacts_count_answer(contacts, ctx, *to);
    return find(&contacts->disclosed, to->id) || !belay__actor_lives(contacts->system, *to);
}

bool belay__contacts_withdraw(belay__contacts *contacts, belay_ctx *ctx, belay_ref stopped)
{
    return forget(ctx, &contacts->disclosed, stopped.id);
}

/* == Stand-ins == */

static void stand_in_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)ctx;
    *(uint64_t *)state = *(const uint64_t *)args;
}

static void stand_in_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    if (!belay__may_cross(msg->type)) {
        belay__refuse_type(ctx, msg->type);
        return;
    }
    belay__ref_prefix *cover = belay_alloc(ctx, BELAY_TURN, sizeof *cover + msg->size);
    if (!cover)
        return;
    *cover = (belay__ref_prefix){*(const uint64_t *)state, msg->type};
    if (msg->size)
        memcpy(cover + 1, msg->data, msg->size);
    belay_msg wrapped = *msg;
    wrapped.type = BELAY__INSIDE;
    wrapped.data = cover;
    wrapped.size += (uint32_t)sizeof *cover;
    if (belay_post(ctx, belay_parent(ctx), &wrapped, BELAY_NO_WAIT))
        belay_fail(ctx, "node.refused", "%s", belay_last_error());
}

belay_ref belay__contacts_stand_in(belay__contacts *contacts, belay_ctx *ctx, uint64_t id)
{
    static const belay_rule rules[] = {{.kind = "node", .decision = BELAY_RESUME}};
    static const belay_strategy wrapper = {BELAY_RULES(rules)};
    static const belay_props props = {.start = stand_in_start,
                                      .receive = stand_in_receive,
                                      .state_size = sizeof id,
                                      .wrapper = &wrapper};
    if (id == BELAY__EXPORTED || contacts->is_ending)
        return (belay_ref){0};
    entry *e = find(&contacts->stand_ins, id);
    if (!e && !(e = add(contacts, ctx, &contacts->stand_ins, id)))
        return (belay_ref){0};
    if (!e->stand_in.id || !belay__actor_lives(contacts->system, e->stand_in))
        belay_spawn(ctx, &props, NULL, &id, sizeof id, &e->stand_in);
    return e->stand_in;
}

void belay__contacts_dismiss(belay__contacts *contacts, belay_ctx *ctx, uint64_t id)
{
    entry *e = find(&contacts->stand_ins, id);
    if (e) {
        belay_drain(ctx, e->stand_in, BELAY_FOREVER);
        forget(ctx, &contacts->stand_ins, id);
    }
}

static void dismiss_all(belay__contacts *contacts, belay_ctx *ctx)
{
    const belay__allocator *allocator = belay__allocator_of(contacts->system);
    contacts->is_ending = true;
    belay__map_node *at = belay__map_clear(&contacts->stand_ins, allocator);
    for (belay__map_node *next; at; at = next) {
        next = at->next;
        belay_ref stand_in = ((entry *)at)->stand_in;
        at->key = stand_in.id;
        if (belay_watch(ctx, stand_in, 0) == BELAY_OK &&
            belay_drain(ctx, stand_in, BELAY_FOREVER) == BELAY_OK)
            belay__map_add(&contacts->awaited, allocator, at);
    }
}

bool belay__contacts_wind_down(belay__contacts *contacts, belay_ctx *ctx, belay_ref stopped)
{
    if (stopped.id == contacts->exported.id)
        dismiss_all(contacts, ctx);
    else if (!forget(ctx, &contacts->awaited, stopped.id))
        return false;
    return !contacts->awaited.count;
}
