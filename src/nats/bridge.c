/* Named actors. A lookup is a channel with a bridge at each end: an ordinary actor that writes its
 * mail to the channel and posts what it reads. On the looking side the bridge is the ref that the
 * user holds, and stands for the exported actor. Other senders get forwarders (ref_table.h). An ask
 * needs none: the far bridge makes a request, and passes on its one outcome.
 *
 * Two records (remote/wire.h) are used. An EFFECT is a send or a request. A DONE says that `turn`,
 * an actor or an ask, is over, with the error in `op` and the failure behind it as its data. */
#include "nats/node.h"

#include "base/error.h"
#include "mailbox/ask.h"
#include "nats/ref_table.h"
#include "os/poller.h"

enum { READ_BATCH = 256 };

typedef struct bridge_args {
    belay_nats *node;
    belay__channel *channel; /* on the exporting side; or else: */
    belay__name name;
} bridge_args;

typedef struct bridge {
    belay__channel *channel;
    belay__ref_table refs;
    int wakefd;
    bool will_flush, is_holding;
    belay_failure cause; /* of the exported actor's stop, if it has a kind */
} bridge;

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
    /* This message to itself comes behind the waiting mail, so all of that shares one flush. */
    if (!self->will_flush)
        self->will_flush =
            belay_send(ctx, belay_self(ctx), BELAY__BRIDGE_INTERNAL, NULL, 0) == BELAY_OK;
    regulate(ctx, self);
}

/* The other side needs the ask's timeout, or one that is never answered would stay open there. */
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
    wire.head.sender.id = belay__ref_table_share(&self->refs, ctx, msg->sender);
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
    if (belay__may_cross(msg->type))
        write_message(ctx, self, msg->tag, msg);
    else if (msg->type == BELAY_NO_REPLY && msg->size == sizeof *none && none->error)
        write_over(ctx, self, msg->tag, none->error, &none->cause);
    else
        belay__refuse_type(ctx, msg->type);
    if (ctx->alerts & BELAY__ALERT_FAILED)
        write_over(ctx, self, msg->tag, BELAY_EFAILED, &ctx->failure);
}

static void write_forwarded(belay_ctx *ctx, bridge *self, const belay_msg *msg)
{
    const belay__ref_prefix *prefix = msg->data;
    belay_msg inner = *msg;
    inner.type = (uint32_t)prefix->type;
    inner.data = prefix + 1;
    inner.size -= (uint32_t)sizeof *prefix;
    write_message(ctx, self, prefix->to, &inner);
}

static void note_stop(belay_ctx *ctx, bridge *self, const belay_msg *msg)
{
    if (msg->sender.id == self->refs.exported.id && msg->size == sizeof self->cause)
        self->cause = *(const belay_failure *)msg->data;
    if (belay__ref_table_unshare(&self->refs, ctx, msg->sender))
        write_over(ctx, self, msg->sender.id, BELAY_OK, NULL);
    if (belay__ref_table_wind_down(&self->refs, ctx, msg->sender))
        write_over(ctx, self, BELAY__EXPORTED, BELAY_OK, &self->cause);
}

/* == From the channel to mailboxes == */

static bool take_message(belay_ctx *ctx, bridge *self, const belay__wire *wire)
{
    const belay__wire_head *head = &wire->head;
    bool is_ask = head->op == BELAY__OP_REQUEST;
    belay_ref to = head->ref;
    if (!belay__may_cross(head->type) || (is_ask ? !head->sender.id : head->op != BELAY__OP_SEND) ||
        !belay__ref_table_admit(&self->refs, ctx, &to))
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
        msg.sender = belay__ref_table_forwarder(&self->refs, ctx, head->sender.id);
        belay_post(ctx, to, &msg, 0); /* the runtime reports a refusal */
    }
    return true;
}

/* False once the bridge is to stop. */
static bool take_over(belay_ctx *ctx, bridge *self, const belay__wire *wire)
{
    const belay_failure *cause = wire->head.size ? wire->data : NULL;
    belay_ref ref = {wire->head.turn};
    if (ref.id == BELAY__EXPORTED) {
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
        if (belay__ref_table_count_answer(&self->refs, ctx, ref))
            belay_send(ctx, ref, BELAY_NO_REPLY, &none, sizeof none);
    } else {
        belay__ref_table_stop_forwarder(&self->refs, ctx, ref.id);
    }
    return true;
}

static void take_end(belay_ctx *ctx, bridge *self)
{
    belay_failure failure;
    belay__channel_failure(self->channel, true, &failure);
    if (self->refs.exported.id)
        belay_stop(ctx, belay_self(ctx));
    else
        belay__fail_with(ctx, &failure);
}

static void read_channel(belay_ctx *ctx, bridge *self)
{
    belay__wakefd_clear(self->wakefd);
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
    if (!belay__channel_prepare_wait(self->channel))
        belay__wakefd_set(self->wakefd);
    belay_fd_watch(ctx, self->wakefd, BELAY_READABLE);
}

/* == The bridge == */

static void bridge_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    bridge *self = state;
    if (msg->tag) {
        write_answer(ctx, self, msg);
    } else if (belay__may_cross(msg->type)) {
        write_message(ctx, self, BELAY__EXPORTED, msg);
    } else if (msg->type == BELAY__BRIDGE_INTERNAL && msg->size >= sizeof(belay__ref_prefix)) {
        write_forwarded(ctx, self, msg);
    } else if (msg->type == BELAY__BRIDGE_INTERNAL) {
        self->will_flush = false;
        belay__channel_flush(self->channel);
    } else if (msg->type == BELAY_READY) {
        read_channel(ctx, self);
    } else if (msg->type == BELAY_TERMINATED) {
        note_stop(ctx, self, msg);
    } else {
        belay__refuse_type(ctx, msg->type);
    }
}

static void bridge_release(void *state)
{
    bridge *self = state;
    belay__ref_table_free(&self->refs);
    if (self->channel)
        belay__channel_close(self->channel, NULL);
    belay__close(self->wakefd);
}

static void bridge_start(belay_ctx *ctx, void *state, const void *args)
{
    bridge *self = state;
    const bridge_args *given = args;
    self->refs.system = given->node->system;
    self->channel =
        given->channel ? given->channel : belay__channel_dial(given->node, &given->name);
    self->wakefd = belay__wakefd_open();
    if (!belay_defer(ctx, BELAY_INSTANCE, bridge_release, self))
        return;
    if (!self->channel) {
        belay__out_of_memory(ctx);
        return;
    }
    if (self->wakefd < 0 || belay_fd_watch(ctx, self->wakefd, BELAY_READABLE))
        belay_throw(ctx, "node.lost", "the process has no descriptor left for a lookup");

    self->refs.exported = self->channel->service.actor;
    if (self->refs.exported.id)
        belay_watch(ctx, self->refs.exported, 0);
    belay__channel_listen(self->channel, (belay__channel_waker){.wakefd = &self->wakefd});
    belay__wakefd_set(self->wakefd);
    regulate(ctx, self);
}

static belay_err spawn_bridge(belay_ctx *ctx, const bridge_args *args, belay_ref *ref)
{
    /* A message that is too large fails alone. */
    static const belay_rule rules[] = {{.kind = "node.refused", .decision = BELAY_RESUME},
                                       {.decision = BELAY_STOP}};
    static const belay_strategy wrapper = {BELAY_RULES(rules)};
    static const belay_rule forwarder_rules[] = {{.decision = BELAY_STOP}};
    static const belay_strategy strategy = {BELAY_RULES(forwarder_rules)};
    const belay_props props = {.start = bridge_start,
                               .receive = bridge_receive,
                               .state_size = sizeof(bridge),
                               .strategy = &strategy,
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
    if (ctx->cache.heap != &node->system->heap)
        return belay__error(BELAY_EPLACEMENT, "ctx: does not run in the system that is attached");
    bridge_args args = {.node = node};
    belay_err err = belay__name_make(&args.name, BELAY__NAME_OF_EXPORT, "name", name);
    return err ? err : spawn_bridge(ctx, &args, ref);
}
