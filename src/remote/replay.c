#include "remote/replay.h"

#include "actor/turn.h"
#include "base/error.h"
#include "mailbox/ask.h"
#include "mailbox/dispose.h"
#include "supervise/executor.h"

/* A guest's turn may stage this much, and one effect more, before it fails. */
#define BACKLOG_BYTES_MAX (2 * BELAY__CEILING_DEFAULT)

struct belay__deferred {
    belay__deferred *next;
    belay__shared *buffer;
    belay__wire_head head;
    char data[];
};

bool belay__replay_admits(const belay__wire *wire)
{
    const belay__wire_head *head = &wire->head;
    unsigned manner = head->flags & ~(unsigned)BELAY__WIRE_BUFFER;
    bool is_question = manner == BELAY__WIRE_QUESTION;
    bool is_told = manner == 0 || manner == BELAY__WIRE_STAGED;
    if (head->kind == BELAY__WIRE_CLOCK)
        return is_question;
    switch (head->op) {
    case BELAY__OP_REQUEST:
        return is_question || manner == BELAY__WIRE_STAGED;
    case BELAY__OP_LOOKUP:
        return is_question && belay__wire_text(wire);
    case BELAY__OP_STASH:
        return is_question;
    case BELAY__OP_LOG:
        return manner == 0 && belay__wire_text(wire) && head->options <= BELAY_ERROR;
    case BELAY__OP_SEND:
    case BELAY__OP_STOP:
    case BELAY__OP_DRAIN:
    case BELAY__OP_WATCH:
    case BELAY__OP_UNWATCH:
    case BELAY__OP_UNSTASH:
    case BELAY__OP_HOLD:
    case BELAY__OP_TIMER_START:
    case BELAY__OP_TIMER_CANCEL:
        return is_told;
    default:
        return false;
    }
}

/* The guest was told that the message is accepted, so it must not just vanish. */
static void dead_letter(belay__runner *r, belay_ref to, const belay_msg *msg)
{
    belay_ref sender = msg->sender.id ? msg->sender : belay__cell_ref(r->cell);
    belay__envelope *envelope = belay__envelope_create(&r->ctx.cache, msg, sender);
    if (!envelope) {
        belay__out_of_memory(&r->ctx);
        return;
    }
    if (belay__ref_is_ask(sender))
        belay__ask_pass(r, sender, to);
    belay__envelope_dispose(r, envelope,
                            &(belay__disposal){.fate = BELAY__UNDELIVERED,
                                               .actor = to,
                                               .reason = "the mailbox is at its ceiling",
                                               .error = BELAY_EFULL});
}

static belay_err perform(belay__runner *r, const belay__wire_head *head, const void *data,
                         belay__shared *buffer)
{
    belay_ctx *ctx = &r->ctx;
    belay_msg msg = {.type = head->type,
                     .size = head->size,
                     .sender = head->sender,
                     .data = data,
                     .buffer = buffer ? &buffer->view.buffer : NULL,
                     .tag = head->key};
    belay_err err = BELAY_OK;
    switch (head->op) {
    case BELAY__OP_SEND:
        err = belay_post(ctx, head->ref, &msg, head->options);
        if (err == BELAY_EFULL)
            dead_letter(r, head->ref, &msg);
        return err == BELAY_EFULL ? BELAY_OK : err;
    case BELAY__OP_REQUEST:
        return belay_request(ctx, head->ref, &msg, head->time_ms);
    case BELAY__OP_STOP:
        return belay_stop(ctx, head->ref);
    case BELAY__OP_DRAIN:
        return belay_drain(ctx, head->ref, head->time_ms);
    case BELAY__OP_WATCH:
        return belay_watch(ctx, head->ref, head->options);
    case BELAY__OP_UNWATCH:
        return belay_unwatch(ctx, head->ref);
    case BELAY__OP_UNSTASH:
        return belay_unstash(ctx);
    case BELAY__OP_HOLD:
        return belay_hold(ctx, head->options);
    case BELAY__OP_TIMER_START:
        return belay_timer_start(ctx, head->key, head->time_ms, head->period_ms);
    case BELAY__OP_TIMER_CANCEL:
        return belay_timer_cancel(ctx, head->key);
    default:
        belay_log(ctx, (belay_level)head->options, "%s", (const char *)data);
        return BELAY_OK;
    }
}

/* The guest has gone on as if the effect had worked, so if it did not, the instance cannot stay. */
static void insist(belay__runner *r, belay_err err)
{
    if (err)
        belay__fail(&r->ctx, "refused", "the host refused an effect: %s", belay_last_error());
}

static belay_err take_buffer(belay__runner *r, const belay__arrival *arrival,
                             belay__shared **buffer)
{
    *buffer = NULL;
    if (!(arrival->wire.head.flags & BELAY__WIRE_BUFFER))
        return BELAY_OK;
    *buffer = belay__arrival_buffer(arrival, belay__allocator_of(r->system));
    return *buffer ? BELAY_OK : belay__out_of_memory(&r->ctx);
}

static belay_err perform_arrival(belay__runner *r, const belay__arrival *arrival)
{
    belay__shared *buffer;
    belay_err err = take_buffer(r, arrival, &buffer);
    if (!err)
        err = perform(r, &arrival->wire.head, arrival->wire.data, buffer);
    if (buffer)
        belay__shared_release(buffer);
    return err;
}

void belay__replay_effect(belay__runner *r, const belay__arrival *arrival)
{
    insist(r, perform_arrival(r, arrival));
}

/* The envelope is stashed only when its turn is done; this finds out whether it can be. */
static belay_err try_stash(belay__runner *r, belay__envelope *envelope)
{
    belay__turn_open(r, envelope);
    belay_err err = belay_stash(&r->ctx);
    r->turn.stashing = false;
    belay__turn_open(r, NULL);
    return err;
}

belay_err belay__replay_question(belay__runner *r, const belay__arrival *arrival,
                                 belay__envelope *envelope, uint64_t *value)
{
    const belay__wire *wire = &arrival->wire;
    if (wire->head.kind == BELAY__WIRE_CLOCK) {
        *value = belay_now_ns(&r->ctx);
        return BELAY_OK;
    }
    if (wire->head.op == BELAY__OP_STASH)
        return try_stash(r, envelope);
    if (wire->head.op == BELAY__OP_REQUEST)
        return perform_arrival(r, arrival);
    belay_ref found = {0};
    belay_err err = belay_lookup(&r->ctx, wire->data, &found);
    *value = found.id;
    return err;
}

void belay__backlog_add(belay__runner *r, belay__backlog *backlog, const belay__arrival *arrival)
{
    const belay__wire *wire = &arrival->wire;
    belay__shared *buffer;
    if (backlog->bytes > BACKLOG_BYTES_MAX) {
        belay__fail(&r->ctx, "memory", "one turn staged more than %d MiB",
                    (int)(BACKLOG_BYTES_MAX >> 20));
        return;
    }
    if (take_buffer(r, arrival, &buffer))
        return;
    belay__deferred *effect = belay__cache_alloc(&r->ctx.cache, sizeof *effect + wire->head.size);
    if (!effect) {
        belay__shared_release(buffer);
        belay__out_of_memory(&r->ctx);
        return;
    }
    *effect = (belay__deferred){.buffer = buffer, .head = wire->head};
    memcpy(effect->data, wire->data, wire->head.size);
    *(backlog->last ? &backlog->last->next : &backlog->first) = effect;
    backlog->last = effect;
    backlog->bytes += sizeof *effect + wire->head.size + wire->buffer_size;
}

void belay__backlog_end(belay__runner *r, belay__backlog *backlog, bool commit)
{
    for (belay__deferred *effect = backlog->first, *next; effect; effect = next) {
        next = effect->next;
        if (commit && !(r->ctx.alerts & BELAY__ALERT_FAILED))
            insist(r, perform(r, &effect->head, effect->data, effect->buffer));
        belay__shared_release(effect->buffer);
        belay__cache_free(&r->ctx.cache, effect, sizeof *effect + effect->head.size);
    }
    *backlog = (belay__backlog){0};
}
