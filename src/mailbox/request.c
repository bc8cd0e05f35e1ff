#include "mailbox/request.h"

#include "mailbox/ask.h"
#include "mailbox/deliver.h"
#include "worker/alarm.h"

typedef struct request {
    belay__source source;
    belay__ask ask;
    belay__alarm alarm;
    uint64_t tag;
} request;

static void time_out(belay__runner *r, belay__alarm *alarm)
{
    belay__ask_time_out(r, belay__container(alarm, request, alarm)->ask.address);
}

static void view(const belay__source *source, belay_msg *msg)
{
#define NO_REPLY(name, text) {.error = (name)},
    static const belay_no_reply bare[] = {BELAY_ERRORS(NO_REPLY)};
#undef NO_REPLY
    const request *self = (const request *)source;
    if (self->ask.reply)
        belay__envelope_read(self->ask.reply, msg);
    else
        *msg = (belay_msg){.type = BELAY_NO_REPLY,
                           .size = sizeof *bare,
                           .sender = self->ask.holder,
                           .data = &bare[self->ask.error]};
    msg->tag = self->tag;
}

static void disarm(belay__runner *r, belay__source *source)
{
    request *self = (request *)source;
    belay__alarm_cancel(r->system, &self->alarm);
    if (self->ask.cell)
        belay__ask_close(r, &self->ask);
}

static void destroy(belay__runner *r, belay__source *source)
{
    belay__ask *self = &((request *)source)->ask;
    if (self->reply && (self->error || source->seen))
        belay__envelope_free(r, self->reply);
    else if (self->reply)
        belay__late_reply(r, source->owner, self->reply);
}

static const belay__source_ops source_ops = {.size = sizeof(request),
                                             .urgent = true,
                                             .stashable = true,
                                             .view = view,
                                             .disarm = disarm,
                                             .spent = belay__source_cancel,
                                             .destroy = destroy};

static void abort_request(belay__runner *r, const belay__prepared *prepared)
{
    belay__envelope_free(r, (belay__envelope *)prepared->mail);
    belay__source_cancel(r, prepared->object);
}

static belay_err send(belay__runner *r, const belay__prepared *prepared, unsigned how)
{
    request *self = prepared->object;
    belay_err err =
        belay__deliver(r, prepared->ref, (belay__envelope *)prepared->mail, how | BELAY__FIRST_HOP);
    if (err && !(how & BELAY__RESERVED)) {
        abort_request(r, prepared);
        return err;
    }
    belay__source_register(r, &self->source);
    if (r->cell->extra)
        belay__store_relaxed(r->cell->extra->waiter.has_news, true);
    if (err) { /* a router has refused it, after the caller was told that it is accepted */
        belay__envelope_free(r, (belay__envelope *)prepared->mail);
        belay__ask_fail(r, self->ask.address, prepared->ref, err, NULL);
    } else if (self->ask.timeout_ms != BELAY_FOREVER) {
        uint64_t timeout_ns = belay__ms_to_ns(self->ask.timeout_ms);
        belay__alarm_set(r, &self->alarm, belay__later(belay__now(r->system), timeout_ns));
    }
    return BELAY_OK;
}

belay_err belay__request_send(belay__runner *r, const belay__prepared *prepared)
{
    return send(r, prepared, 0);
}

static void commit_request(belay__runner *r, const belay__prepared *prepared)
{
    send(r, prepared, BELAY__RESERVED);
}

belay_err belay__request_prepare(belay__runner *r, const belay__effect *effect,
                                 belay__prepared *prepared)
{
    static const belay__effect_ops ops = {commit_request, abort_request};
    request *self = belay__source_create(r, &source_ops, BELAY_NO_REPLY, 0);
    if (!self)
        return BELAY_ENOMEM;
    self->alarm.fire = time_out;
    self->tag = effect->msg->tag;
    self->ask.source = &self->source;
    belay__envelope *envelope;
    belay_err err = belay__ask_open(r, &self->ask, effect, &envelope);
    if (err) {
        belay__source_cancel(r, &self->source);
        return err;
    }
    self->source.node.key = self->ask.address.id;
    *prepared = (belay__prepared){&ops, .ref = effect->ref, .object = self, .mail = envelope};
    return BELAY_OK;
}

bool belay__request_is_pending(belay__runner *r, belay_ref address)
{
    const belay__source *source = belay__source_find(r, &source_ops, address.id);
    return source && !source->was_stashed;
}

typedef struct visitor {
    void (*visit)(belay_ref address, void *arg);
    void *arg;
} visitor;

static void visit_source(belay__map_node *node, void *arg)
{
    const visitor *self = arg;
    const belay__source *source = belay__container(node, belay__source, node);
    if (source->ops == &source_ops && !source->was_stashed)
        self->visit((belay_ref){node->key}, self->arg);
}

void belay__requests_each(belay__runner *r, void (*visit)(belay_ref address, void *arg), void *arg)
{
    if (r->cell->instance)
        belay__map_each(&r->cell->instance->sources, visit_source, &(visitor){visit, arg});
}
