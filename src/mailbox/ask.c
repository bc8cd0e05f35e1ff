#include "mailbox/ask.h"

#include "base/error.h"
#include "cell/table.h"
#include "mailbox/mailbox.h"
#include "mailbox/sysmsg.h"
#include "mailbox/waits.h"
#include "observe/incident.h"

/* How often an actor that is blocked in an ask lets those who wait for it take a turn. */
#define BREATH_NS (20 * BELAY__NS_PER_MS)

typedef struct ask {
    /* Under the cell's lock. */
    belay_ref holder;
    belay__envelope *reply; /* of type BELAY_NO_REPLY if it only explains `error` */
    belay_err error;

    belay__parker *parker; /* if somebody is blocked */
    belay__cell *cell;
    belay_ref address;
    uint64_t timeout_ms;
} ask;

typedef struct request {
    belay__source source;
    ask ask;
    belay__alarm alarm;
    uint64_t timeout_ns;
    uint64_t tag;
    belay__envelope *envelope; /* until it is sent */
} request;

static belay_err open_ask(belay__runner *r, ask *self, const belay__effect *effect,
                          belay__envelope **envelope)
{
    belay_err err = belay__cell_acquire(r, &self->cell, &self->address);
    if (err)
        return err;
    self->address.id |= BELAY__ASK_BIT;
    self->holder = effect->ref;
    self->timeout_ms = effect->time_ms;
    *envelope = belay__envelope_create(&r->ctx.cache, effect->msg, self->address);
    if (!*envelope) {
        belay__cell_release(r, self->cell);
        self->cell = NULL;
        return BELAY_ENOMEM;
    }
    self->cell->state = self;
    belay__cell_set_key(self->cell, belay__key_with_owner(self->address.id, BELAY__OWNER_ASK));
    return BELAY_OK;
}

static void shut(belay__cell *cell)
{
    belay__cell_set_key(cell,
                        belay__key_with_owner(belay__load_relaxed(cell->key), BELAY__OWNER_CLOSED));
}

/* Returns whether somebody else had ended it. */
static bool close_ask(belay__runner *r, ask *self)
{
    belay__cell_lock(r, self->cell);
    bool ended = !belay__key_is(belay__load_relaxed(self->cell->key), self->address);
    shut(self->cell);
    belay__cell_unlock(self->cell);
    belay__cell_release(r, self->cell);
    return ended;
}

static void end_unlock(belay__runner *r, belay__cell *cell, belay__envelope *reply, belay_err error)
{
    ask *self = cell->state;
    self->reply = reply;
    self->error = error;
    shut(cell);
    if (self->parker) {
        belay__parker *sleeper = belay__parker_unpark(self->parker);
        belay__cell_unlock(cell);
        belay__parker_wake(sleeper);
    } else {
        belay__source *source = belay__source_retain(&belay__container(self, request, ask)->source);
        belay__cell_unlock(cell);
        belay__source_post(r, source);
    }
}

static void bury_reply(belay__runner *r, belay_ref address, belay__envelope *reply)
{
    belay__envelope_dispose(r, reply,
                            &(belay__disposal){.fate = BELAY__UNDELIVERED,
                                               .actor = address,
                                               .reason = "the ask had ended",
                                               .error = BELAY_ESTOPPED});
}

void belay__ask_answer(belay__runner *r, belay_ref address, belay__envelope *reply)
{
    belay__cell *cell = belay__cell_lock_ref(r, address);
    if (!cell) {
        bury_reply(r, address, reply);
        return;
    }
    /* A BELAY_NO_REPLY that is passed on ends this ask in the same way. */
    belay_msg msg = belay__envelope_view(reply);
    bool is_error = msg.type == BELAY_NO_REPLY && msg.size == sizeof(belay_no_reply);
    end_unlock(r, cell, reply, is_error ? ((const belay_no_reply *)msg.data)->error : BELAY_OK);
}

void belay__ask_fail(belay__runner *r, belay_ref address, belay_ref holder, belay_err error,
                     const belay__incident *cause)
{
    belay__envelope *why = NULL;
    if (cause && belay__ask_is_open(r->system, address)) {
        belay_no_reply no_reply = {.error = error, .cause = cause->failure};
        belay_msg msg = {.type = BELAY_NO_REPLY, .size = sizeof no_reply, .data = &no_reply};
        why = belay__envelope_create(&r->ctx.cache, &msg, holder);
    }
    belay__cell *cell = belay__cell_lock_ref(r, address);
    if (cell && ((ask *)cell->state)->holder.id == holder.id) {
        end_unlock(r, cell, why, error);
        return;
    }
    if (cell)
        belay__cell_unlock(cell);
    if (why)
        belay__envelope_free(r, why);
}

belay_ref belay__ask_pass(belay__runner *r, belay_ref address, belay_ref holder)
{
    belay__cell *cell = belay__cell_lock_ref(r, address);
    if (!cell)
        return holder;
    ask *self = cell->state;
    belay_ref before = self->holder;
    self->holder = holder;
    belay__cell_unlock(cell);
    return before;
}

uint64_t belay__ask_timeout_ms(belay__runner *r, belay_ref address)
{
    belay__cell *cell = belay__cell_lock_ref(r, address);
    if (!cell)
        return 0;
    uint64_t timeout_ms = ((const ask *)cell->state)->timeout_ms;
    belay__cell_unlock(cell);
    return timeout_ms;
}

bool belay__ask_is_open(const belay_system *system, belay_ref address)
{
    const belay__cell *cell = belay__cell_find(system, address);
    return cell && belay__key_is(belay__load_relaxed(cell->key), address);
}

/* -- Blocking -- */

void belay__ask_forget(belay__runner *r)
{
    if (r->answer)
        belay__envelope_free(r, r->answer);
    r->answer = NULL;
}

typedef enum kinship { STRANGER, DESCENDANT, DESCENDANT_AWAITING_CALLER } kinship;

/* A living actor keeps its ancestors alive. */
static kinship kinship_of(belay__runner *r, belay_ref target)
{
    belay__cell *cell = r->cell->child_count ? belay__actor_lock(r, target) : NULL;
    if (!cell)
        return STRANGER;
    const belay__cell *child = cell;
    while (child && child->parent != belay__cell_index(r->cell))
        child = belay__cell_or_null(r->system, child->parent);
    kinship found = STRANGER;
    if (child) {
        belay__cell_lock(r, r->cell);
        bool waits = child->report_bits & BELAY__REPORT_FAILED ||
                     child->notes & (BELAY__NOTE_UNDECIDED | BELAY__NOTE_SUSPENDED);
        belay__cell_unlock(r->cell);
        waits = waits && !belay__life_is_active(belay__cell_life(cell));
        found = waits ? DESCENDANT_AWAITING_CALLER : DESCENDANT;
    }
    belay__cell_unlock(cell);
    return found;
}

static void breathe(belay__runner *r)
{
    belay__waits_release(r, r->cell);
    if (r->cell->flags & BELAY__IS_WORKER)
        belay__waits_release(r, belay__cell_at(r->system, r->cell->parent));
}

static belay_err await(belay__runner *r, const ask *self, belay_ref target, uint64_t timeout_ns)
{
    belay_system *system = r->system;
    bool asks_below = kinship_of(r, target) != STRANGER;
    bool breathes = !r->ctx.outside && r->cell->spec->props.mailbox_mark_bytes;
    uint64_t deadline_ns = belay__later(belay__now(system), timeout_ns);
    for (;;) {
        bool in_part = (breathes || asks_below) && timeout_ns > BREATH_NS;
        belay_err err = system->ops->wait(r, &r->parker, in_part ? BREATH_NS : timeout_ns);
        if (!belay__ask_is_open(system, self->address) || err == BELAY_EDEADLOCK)
            return err;
        if (belay__actor_is_forced(r, belay__cell_ref(r->cell)))
            return BELAY_ESTOPPED;
        /* A subtree that is suspended waits for its parent, who acts only between callbacks. */
        if (asks_below && kinship_of(r, target) == DESCENDANT_AWAITING_CALLER)
            return BELAY_EDEADLOCK;
        /* A cycle through a pool or a forward is not in the graph of waits. */
        if (err && in_part && breathes)
            breathe(r);
        uint64_t now_ns = belay__now(system);
        if (now_ns >= deadline_ns)
            return BELAY_ETIMEOUT;
        if (deadline_ns != BELAY__NEVER)
            timeout_ns = deadline_ns - now_ns;
    }
}

static belay_err explain(belay__runner *r, belay_err error, belay__envelope *why)
{
    belay__explain("no reply: %s", belay_strerror(error));
    if (why) {
        const belay_failure *cause =
            &((const belay_no_reply *)belay__envelope_view(why).data)->cause;
        if (cause->kind[0])
            belay__explain("no reply: %s: %.63s: %.255s", belay_strerror(error), cause->kind,
                           cause->text);
        belay__explain_cause(cause);
        belay__envelope_free(r, why);
    }
    return error;
}

static belay_err send_and_await(belay__runner *r, const belay__effect *effect)
{
    ask self = {.parker = &r->parker};
    belay__envelope *envelope;
    belay_err err = open_ask(r, &self, effect, &envelope);
    if (err)
        return err;
    belay__ask_forget(r);
    err = belay__deliver(r, effect->ref, envelope, BELAY_NO_WAIT | BELAY__FIRST_HOP);
    if (err) {
        close_ask(r, &self);
        belay__envelope_free(r, envelope);
        return err;
    }
    err = await(r, &self, effect->ref, belay__ms_to_ns(effect->time_ms));
    if (!close_ask(r, &self))
        return explain(r, err, NULL);
    if (self.error)
        return explain(r, self.error, self.reply);
    r->answer = self.reply;
    r->answer_view = belay__envelope_view(self.reply);
    r->answer_view.tag = effect->msg->tag;
    r->ctx.alerts |= BELAY__ALERT_CLEANUP;
    if (effect->result)
        *(const belay_msg **)effect->result = &r->answer_view;
    return BELAY_OK;
}

belay_err belay__ask_blocking(belay__runner *r, const belay__effect *effect)
{
    if (r->ctx.outside) {
        if (effect->ref.id == belay__cell_ref(r->cell).id)
            return belay__error(BELAY_EDEADLOCK, "a context cannot ask itself");
        belay_err err = send_and_await(r, effect);
        belay__resources_release(&r->ctx.cache, &r->ctx.newest, NULL);
        return err;
    }
    if (r->cell->spec->props.placement != BELAY_OWN_THREAD || r->ctx.transaction)
        return belay__error(BELAY_EPLACEMENT,
                            "belay_ask() blocks, so this actor needs belay_request()");
    belay_err err = belay__waits_ask(r, effect->ref);
    if (err)
        return err;
    err = send_and_await(r, effect);
    belay__waits_leave(r, r->cell);
    return err;
}

/* -- Without blocking -- */

static uint64_t time_out(belay__runner *r, belay__alarm *alarm, uint64_t now_ns)
{
    (void)now_ns;
    belay__cell *cell =
        belay__cell_lock_ref(r, belay__container(alarm, request, alarm)->ask.address);
    if (cell)
        end_unlock(r, cell, NULL, BELAY_ETIMEOUT);
    return BELAY__NEVER;
}

static void view(const belay__source *source, belay_msg *msg)
{
#define NO_REPLY(name, text) {.error = (name)},
    static const belay_no_reply bare[] = {BELAY_ERRORS(NO_REPLY)};
#undef NO_REPLY
    const request *self = (const request *)source;
    if (self->ask.reply)
        *msg = belay__envelope_view(self->ask.reply);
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
    if (self->timeout_ns != BELAY__NEVER)
        r->system->ops->alarm(r->system, &self->alarm, BELAY__NEVER);
    if (self->ask.cell)
        close_ask(r, &self->ask);
    if (self->envelope)
        belay__envelope_free(r, self->envelope);
}

static void destroy(belay__runner *r, belay__source *source)
{
    ask *self = &((request *)source)->ask;
    if (self->reply && (self->error || source->seen))
        belay__envelope_free(r, self->reply);
    else if (self->reply)
        bury_reply(r, source->owner, self->reply);
}

static const belay__source_ops ops = {.size = sizeof(request),
                                      .urgent = true,
                                      .stashable = true,
                                      .view = view,
                                      .disarm = disarm,
                                      .spent = belay__source_cancel,
                                      .destroy = destroy};

belay_err belay__request_prepare(belay__runner *r, const belay__effect *effect,
                                 belay__source **source)
{
    request *self = belay__source_create(r, &ops, BELAY_NO_REPLY, belay__cell_ref(r->cell), 0);
    if (!self)
        return BELAY_ENOMEM;
    self->alarm.fire = time_out;
    self->timeout_ns = belay__ms_to_ns(effect->time_ms);
    self->tag = effect->msg->tag;
    belay_err err = open_ask(r, &self->ask, effect, &self->envelope);
    if (err) {
        belay__source_cancel(r, &self->source);
        return err;
    }
    self->source.node.key = self->ask.address.id;
    *source = &self->source;
    return BELAY_OK;
}

const belay__envelope *belay__request_envelope(const belay__source *source)
{
    return ((const request *)source)->envelope;
}

belay_err belay__request_send(belay__runner *r, belay__source *source, unsigned how)
{
    request *self = (request *)source;
    belay_err err = belay__deliver(r, self->ask.holder, self->envelope, how | BELAY__FIRST_HOP);
    if (err) {
        belay__source_cancel(r, source);
        return err;
    }
    self->envelope = NULL;
    belay__source_register(r, source, &r->cell->extra->requests);
    if (self->timeout_ns != BELAY__NEVER)
        r->system->ops->alarm(r->system, &self->alarm,
                              belay__later(belay__now(r->system), self->timeout_ns));
    return BELAY_OK;
}
