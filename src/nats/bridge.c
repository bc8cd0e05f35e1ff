/* Named actors. A lookup is a channel with a bridge at each end: an ordinary actor that writes its
 * mail to the channel and posts what it reads. On the looking side the bridge is the ref that the
 * user holds, and stands for the exported actor.
 *
 * Every other actor that sends over the channel gets a stand-in on the far side, a child of the
 * bridge there, so that replies find their way back. It stops when its original does. An ask needs
 * none: the far bridge makes a request, and passes on its one outcome.
 *
 * Two records (core/wire.h) are used. An EFFECT is a send or a request. A DONE says that `turn`, an
 * actor or an ask, is over, with the error in `op` and the failure behind it as its data. Refs in
 * them are those of their own system, or EXPORTED. */
#include "nats/node.h"

#include "actor/ask.h"
#include "core/error.h"
#include "os/poller.h"

enum { EXPORTED = 0, READ_BATCH = 256 };

/* No user's message has this type, and a bridge watches no signals. So it is free for the mail of
 * a stand-in, in an envelope, and without one for a bridge's own reminder to flush. */
enum { INSIDE = BELAY_SIGNAL };

typedef struct envelope {
    uint64_t to;
    uint64_t type; /* then the message's bytes */
} envelope;

typedef struct entry {
    belay__map_node by_id;
    belay_ref stand_in;
    size_t answers_due; /* to an ask, which may have been passed on more than once */
} entry;

typedef struct bridge_args {
    belay_nats *node;
    belay__channel *channel; /* on the exporting side; or else: */
    belay__name name;
} bridge_args;

typedef struct bridge {
    belay_nats *node;
    belay__channel *channel;
    belay_ref exported; /* on the exporting side */
    int flag;
    bool will_flush, is_holding;
    belay__map disclosed; /* refs that the other side has seen, and so may send to */
    belay__map stand_ins; /* by the ref that each stands for */

    /* Once the exported actor has stopped, its last messages may still be with stand-ins. */
    bool is_ending;
    belay__map awaited;
    belay_failure cause; /* if it has a kind */
} bridge;

static const belay_rule stop_rules[] = {{.decision = BELAY_STOP}};
static const belay_strategy stop_strategy = {BELAY_RULES(stop_rules)};

/* The runtime's other types speak of what only their own system has. */
static bool may_cross(uint32_t type)
{
    return type < BELAY_RESERVED || type == BELAY_QUARANTINED;
}

static void refuse_reserved(belay_ctx *ctx, const belay_msg *msg)
{
    belay_fail(ctx, "node.refused", "the runtime's type %#x cannot go to another node", msg->type);
}

/* == Stand-ins == */

static void stand_in_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)ctx;
    *(uint64_t *)state = *(const uint64_t *)args;
}

static void stand_in_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    if (!may_cross(msg->type)) {
        refuse_reserved(ctx, msg);
        return;
    }
    envelope *cover = belay_alloc(ctx, BELAY_TURN, sizeof *cover + msg->size);
    if (!cover)
        return;
    *cover = (envelope){*(const uint64_t *)state, msg->type};
    if (msg->size)
        memcpy(cover + 1, msg->data, msg->size);
    belay_msg wrapped = *msg;
    wrapped.type = INSIDE;
    wrapped.data = cover;
    wrapped.size += (uint32_t)sizeof *cover;
    if (belay_post(ctx, belay_parent(ctx), &wrapped, BELAY_NO_WAIT))
        belay_fail(ctx, "node.refused", "%s", belay_last_error());
}

static const belay_rule resume_rules[] = {{.kind = "node", .decision = BELAY_RESUME}};
static const belay_strategy resume_strategy = {BELAY_RULES(resume_rules)};
static const belay_props stand_in_props = {.start = stand_in_start,
                                           .receive = stand_in_receive,
                                           .state_size = sizeof(uint64_t),
                                           .wrapper = &resume_strategy};

/* == Tables == */

static entry *find(belay__map *map, uint64_t id)
{
    return (entry *)belay__map_find(map, id);
}

static entry *add(belay_ctx *ctx, bridge *self, belay__map *map, uint64_t id)
{
    entry *e = belay_alloc(ctx, BELAY_INSTANCE, sizeof *e);
    if (e) {
        e->by_id.key = id;
        belay__map_add(map, &self->node->allocator, &e->by_id);
    }
    return e;
}

static bool forget(belay_ctx *ctx, belay__map *map, uint64_t id)
{
    entry *e = find(map, id);
    if (e) {
        belay__map_remove(map, &e->by_id);
        belay_free(ctx, e);
    }
    return e;
}

/* The name under which the other side knows a ref of ours. */
static uint64_t disclose(belay_ctx *ctx, bridge *self, belay_ref ref)
{
    if (ref.id == self->exported.id)
        return EXPORTED;
    entry *e = find(&self->disclosed, ref.id);
    if (!e && (e = add(ctx, self, &self->disclosed, ref.id)) && !belay__ref_is_ask(ref))
        belay_watch(ctx, ref, 0);
    if (e)
        e->answers_due += belay__ref_is_ask(ref);
    return ref.id;
}

/* Counts one answer to an ask of ours. False if none was due. */
static bool count_answer(belay_ctx *ctx, bridge *self, belay_ref ask)
{
    entry *e = find(&self->disclosed, ask.id);
    if (!e || !e->answers_due)
        return false;
    if (--e->answers_due == 0)
        forget(ctx, &self->disclosed, ask.id);
    return true;
}

/* Our ref for an actor of the other side. Nobody, which makes the bridge the sender, if none. */
static belay_ref stand_in_for(belay_ctx *ctx, bridge *self, uint64_t id)
{
    if (id == EXPORTED || self->is_ending)
        return (belay_ref){0};
    entry *e = find(&self->stand_ins, id);
    if (!e && !(e = add(ctx, self, &self->stand_ins, id)))
        return (belay_ref){0};
    if (!e->stand_in.id || !belay__actor_lives(self->node->system, e->stand_in))
        belay_spawn(ctx, &stand_in_props, NULL, &id, sizeof id, &e->stand_in);
    return e->stand_in;
}

/* == From the mailbox to the channel == */

static void regulate(belay_ctx *ctx, bridge *self)
{
    bool hold = !belay__channel_has_room(self->channel);
    if (hold != self->is_holding)
        belay_hold(ctx, self->is_holding = hold);
}

static void write_record(belay_ctx *ctx, bridge *self, const belay__wire *wire)
{
    belay_err err = belay__channel_write(self->channel, wire);
    if (err == BELAY_ESTOPPED) {
        /* The bridge stops once it has read what did arrive; its mail will be dead letters. */
        belay_stash(ctx);
        belay_hold(ctx, self->is_holding = true);
        return;
    }
    if (err)
        belay_fail(ctx, err == BELAY_ENOMEM ? "memory" : "node.refused", "%s", belay_last_error());
    /* The reminder comes behind the mail that waits, which so shares a frame. */
    if (!self->will_flush)
        self->will_flush = belay_send(ctx, belay_self(ctx), INSIDE, NULL, 0) == BELAY_OK;
    regulate(ctx, self);
}

/* Without it, an ask that is never answered would stay open on the other side. */
static uint64_t timeout_of(belay_ctx *ctx, belay_ref ask)
{
    bool entered = belay__ctx_enter(ctx, false);
    uint64_t timeout_ms = entered ? belay__ask_timeout_ms((belay__runner *)ctx, ask) : 0;
    belay__ctx_leave(ctx);
    return timeout_ms;
}

static void write_message(belay_ctx *ctx, bridge *self, uint64_t to, const belay_msg *msg)
{
    bool is_ask = belay__ref_is_ask(msg->sender);
    belay__wire wire = {.head = {.kind = BELAY__WIRE_EFFECT,
                                 .op = is_ask ? BELAY__OP_REQUEST : BELAY__OP_SEND,
                                 .ref = {to},
                                 .time_ms = is_ask ? timeout_of(ctx, msg->sender) : 0}};
    belay__wire_carry(&wire, msg);
    wire.head.sender.id = disclose(ctx, self, msg->sender);
    write_record(ctx, self, &wire);
}

static void write_over(belay_ctx *ctx, bridge *self, uint64_t id, belay_err error,
                       const belay_failure *cause)
{
    belay__wire wire = {.head = {.kind = BELAY__WIRE_DONE,
                                 .op = (uint16_t)error,
                                 .size = cause && *cause->kind ? sizeof *cause : 0,
                                 .turn = id},
                        .data = cause};
    write_record(ctx, self, &wire);
}

/* Passes on the outcome of a request, whose tag is the ask on the other side. */
static void write_answer(belay_ctx *ctx, bridge *self, const belay_msg *msg)
{
    const belay_no_reply *none = msg->data;
    if (may_cross(msg->type))
        write_message(ctx, self, msg->tag, msg);
    else if (msg->type == BELAY_NO_REPLY && msg->size == sizeof *none && none->error)
        write_over(ctx, self, msg->tag, none->error, &none->cause);
    else
        refuse_reserved(ctx, msg);
    if (ctx->alerts & BELAY__ALERT_FAILED)
        write_over(ctx, self, msg->tag, BELAY_EFAILED, &ctx->failure);
}

static void open_envelope(belay_ctx *ctx, bridge *self, const belay_msg *msg)
{
    const envelope *cover = msg->data;
    belay_msg inner = *msg;
    inner.type = (uint32_t)cover->type;
    inner.data = cover + 1;
    inner.size -= (uint32_t)sizeof *cover;
    write_message(ctx, self, cover->to, &inner);
}

static void dismiss_stand_ins(belay_ctx *ctx, bridge *self)
{
    belay__map_node *at = belay__map_clear(&self->stand_ins, &self->node->allocator);
    for (belay__map_node *next; at; at = next) {
        next = at->next;
        belay_ref stand_in = ((entry *)at)->stand_in;
        at->key = stand_in.id;
        if (belay_watch(ctx, stand_in, 0) == BELAY_OK &&
            belay_drain(ctx, stand_in, BELAY_FOREVER) == BELAY_OK)
            belay__map_add(&self->awaited, &self->node->allocator, at);
    }
}

static void note_stop(belay_ctx *ctx, bridge *self, const belay_msg *msg)
{
    const belay_failure *cause = msg->size == sizeof *cause ? msg->data : NULL;
    bool is_exported = msg->sender.id == self->exported.id;
    if (forget(ctx, &self->disclosed, msg->sender.id))
        write_over(ctx, self, msg->sender.id, BELAY_OK, NULL);
    if (is_exported) {
        self->is_ending = true;
        self->cause = cause ? *cause : self->cause;
        dismiss_stand_ins(ctx, self);
    }
    if ((is_exported || forget(ctx, &self->awaited, msg->sender.id)) && !self->awaited.count)
        write_over(ctx, self, EXPORTED, BELAY_OK, &self->cause);
}

/* == From the channel to mailboxes == */

/* A message for nobody, or for an actor that has stopped, goes on to be a dead letter here. */
static bool find_receiver(belay_ctx *ctx, bridge *self, belay_ref *to)
{
    if (to->id == EXPORTED) {
        *to = self->exported;
        return true;
    }
    if (belay__ref_is_ask(*to))
        return count_answer(ctx, self, *to);
    return find(&self->disclosed, to->id) || !belay__actor_lives(self->node->system, *to);
}

static bool take_message(belay_ctx *ctx, bridge *self, const belay__wire *wire)
{
    const belay__wire_head *head = &wire->head;
    bool is_ask = head->op == BELAY__OP_REQUEST;
    belay_ref to = head->ref;
    if (!may_cross(head->type) || (is_ask ? !head->sender.id : head->op != BELAY__OP_SEND) ||
        !find_receiver(ctx, self, &to))
        return false;

    belay_msg msg = {.type = head->type, .size = head->size, .data = wire->data};
    if (head->flags & BELAY__WIRE_BUFFER) {
        belay_buffer *buffer = belay_buffer_create(ctx, BELAY_TURN, wire->buffer_size);
        if (!(msg.buffer = buffer))
            return true;
        if (wire->buffer_size)
            memcpy(buffer->data, wire->buffer, wire->buffer_size);
    }
    if (is_ask) {
        msg.tag = head->sender.id;
        belay_err err = belay_request(ctx, to, &msg, head->time_ms);
        if (err)
            write_over(ctx, self, msg.tag, err, NULL);
    } else {
        msg.sender = stand_in_for(ctx, self, head->sender.id);
        belay_post(ctx, to, &msg, 0); /* the runtime reports a refusal */
    }
    return true;
}

/* False once the bridge is to stop. */
static bool take_over(belay_ctx *ctx, bridge *self, const belay__wire *wire)
{
    const belay_failure *cause = wire->head.size ? wire->data : NULL;
    belay_ref ref = {wire->head.turn};
    entry *e;
    if (ref.id == EXPORTED) {
        if (cause)
            belay__fail_with(ctx, cause);
        else
            belay_stop(ctx, belay_self(ctx));
        return false;
    }
    if (wire->head.op != BELAY_OK) {
        belay_no_reply none = {.error = wire->head.op <= BELAY_ESYSTEM ? (belay_err)wire->head.op
                                                                       : BELAY_EFAILED};
        none.cause = cause ? *cause : none.cause;
        if (count_answer(ctx, self, ref))
            belay_send(ctx, ref, BELAY_NO_REPLY, &none, sizeof none);
    } else if ((e = find(&self->stand_ins, ref.id))) {
        belay_drain(ctx, e->stand_in, BELAY_FOREVER);
        forget(ctx, &self->stand_ins, ref.id);
    }
    return true;
}

static void take_end(belay_ctx *ctx, bridge *self)
{
    belay_failure failure;
    belay__channel_failure(self->channel, true, &failure);
    if (self->exported.id)
        belay_stop(ctx, belay_self(ctx));
    else
        belay__fail_with(ctx, &failure);
}

static void read_channel(belay_ctx *ctx, bridge *self)
{
    belay__flag_lower(self->flag);
    belay__wire wire;
    for (int i = 0; i < READ_BATCH; i++) {
        belay__reading reading = belay__channel_read(self->channel, &wire);
        if (reading == BELAY__READ_NOTHING)
            break;
        if (reading == BELAY__READ_END) {
            take_end(ctx, self);
            return;
        }
        if (wire.head.kind == BELAY__WIRE_DONE) {
            if (!take_over(ctx, self, &wire))
                return;
        } else if (wire.head.kind != BELAY__WIRE_EFFECT || !take_message(ctx, self, &wire)) {
            belay__channel_refuse(self->channel);
        }
    }
    regulate(ctx, self);
    if (!belay__channel_rest(self->channel))
        belay__flag_raise(self->flag);
    belay_fd_watch(ctx, self->flag, BELAY_READABLE);
}

/* == The bridge == */

static void bridge_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    bridge *self = state;
    if (msg->tag) {
        write_answer(ctx, self, msg);
    } else if (may_cross(msg->type)) {
        write_message(ctx, self, EXPORTED, msg);
    } else if (msg->type == INSIDE && msg->size >= sizeof(envelope)) {
        open_envelope(ctx, self, msg);
    } else if (msg->type == INSIDE) {
        self->will_flush = false;
        belay__channel_flush(self->channel);
    } else if (msg->type == BELAY_READY) {
        read_channel(ctx, self);
    } else if (msg->type == BELAY_TERMINATED) {
        note_stop(ctx, self, msg);
    } else {
        refuse_reserved(ctx, msg);
    }
}

/* The entries are the instance's, and may be gone by now. */
static void bridge_release(void *state)
{
    bridge *self = state;
    belay__map *maps[] = {&self->disclosed, &self->stand_ins, &self->awaited};
    for (size_t i = 0; i < sizeof maps / sizeof maps[0]; i++)
        belay__free(&self->node->allocator, maps[i]->buckets);
    if (self->channel)
        belay__channel_close(self->channel, NULL);
    belay__close(self->flag);
}

static void bridge_start(belay_ctx *ctx, void *state, const void *args)
{
    bridge *self = state;
    const bridge_args *given = args;
    self->node = given->node;
    self->channel = given->channel ? given->channel : belay__channel_dial(self->node, &given->name);
    self->flag = belay__flag_open();
    if (!belay_defer(ctx, BELAY_INSTANCE, bridge_release, self))
        return;
    if (!self->channel) {
        belay__out_of_memory(ctx);
        return;
    }
    if (self->flag < 0 || belay_fd_watch(ctx, self->flag, BELAY_READABLE))
        belay_throw(ctx, "node.lost", "the process has no descriptor left for a lookup");

    self->exported = self->channel->service.actor;
    if (self->exported.id)
        belay_watch(ctx, self->exported, 0);
    belay__channel_listen(self->channel, (belay__bell){.flag = &self->flag});
    belay__flag_raise(self->flag);
    regulate(ctx, self);
}

static belay_err spawn_bridge(belay_ctx *ctx, const bridge_args *args, belay_ref *ref)
{
    /* A message that is too large fails alone. */
    static const belay_rule rules[] = {{.kind = "node.refused", .decision = BELAY_RESUME},
                                       {.decision = BELAY_STOP}};
    static const belay_strategy wrapper = {BELAY_RULES(rules)};
    const belay_props props = {.start = bridge_start,
                               .receive = bridge_receive,
                               .state_size = sizeof(bridge),
                               .strategy = &stop_strategy,
                               .wrapper = &wrapper,
                               .temporary = args->channel != NULL};
    return belay_spawn(ctx, &props, NULL, args, sizeof *args, ref);
}

static belay_err accept_lookup(belay__channel *channel)
{
    belay_nats *node = channel->node;
    pthread_mutex_lock(&node->ctx_lock);
    belay_err err = spawn_bridge(node->ctx, &(bridge_args){.node = node, .channel = channel}, NULL);
    pthread_mutex_unlock(&node->ctx_lock);
    return err;
}

belay_err belay_nats_export(belay_nats *node, const char *text, belay_ref actor)
{
    if (!node)
        return belay__error(BELAY_EINVAL, "nats: is NULL");
    belay__name name;
    belay_err err = belay__name_make(&name, BELAY__NAME_OF_EXPORT, "name", text);
    if (err)
        return err;
    if (!actor.id || belay__ref_is_ask(actor) || !belay__actor_lives(node->system, actor))
        return belay__error(BELAY_ENOTFOUND, "actor: is no living actor of this system");
    return belay__names_add(node, &name,
                            &(belay__service){.accept = accept_lookup, .actor = actor});
}

belay_err belay_nats_lookup(belay_nats *node, belay_ctx *ctx, const char *name, belay_ref *ref)
{
    if (!node || !ctx)
        return belay__error(BELAY_EINVAL, "%s: is NULL", node ? "ctx" : "nats");
    if (ctx->cache.depot != &node->system->depot)
        return belay__error(BELAY_EPLACEMENT, "ctx: does not run in the system that is attached");
    bridge_args args = {.node = node};
    belay_err err = belay__name_make(&args.name, BELAY__NAME_OF_EXPORT, "name", name);
    return err ? err : spawn_bridge(ctx, &args, ref);
}
