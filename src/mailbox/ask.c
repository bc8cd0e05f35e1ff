#include "mailbox/ask.h"

#include "cell/pool.h"
#include "cell/table.h"
#include "mailbox/deliver.h"
#include "mailbox/dispose.h"
#include "observe/incident.h"

belay_err belay__ask_open(belay__runner *r, belay__ask *self, const belay__effect *effect,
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

/* Tells a pool's breaker how the ask is ending, before the asker can know and ask again. The ask's
 * cell is locked. An ask that times out in the pool's mailbox counts as well. Returns the pool if
 * it has to be woken. */
static belay_ref tell_breaker(belay__runner *r, const belay__ask *self, belay_err error)
{
    belay_ref ref = self->pool.id || error != BELAY_ETIMEOUT ? self->pool : self->holder;
    belay__cell *cell = ref.id && !belay__ref_is_ask(ref) ? belay__cell_find(r->system, ref) : NULL;
    if (!cell || !belay__key_is(belay__cell_key(cell), ref))
        return (belay_ref){0};
    belay__call_result result = error == BELAY_OK         ? BELAY__CALL_SUCCEEDED
                                : error == BELAY_ETIMEOUT ? BELAY__CALL_FAILED
                                                          : BELAY__CALL_INCONCLUSIVE;
    belay__cell_lock_ancestor(cell);
    belay__pool *pool =
        belay__key_is(belay__cell_key(cell), ref) && cell->extra ? cell->extra->pool : NULL;
    bool wakes = pool && belay__breaker_record(&pool->breaker, result);
    belay__cell_unlock(cell);
    return wakes ? ref : (belay_ref){0};
}

bool belay__ask_close(belay__runner *r, belay__ask *self)
{
    /* An ask that has ended is only read under the lock, by those who find that it has. */
    bool ended = !belay__key_is(belay__cell_key(self->cell), self->address);
    if (!ended || self->parker) {
        belay__cell_lock(self->cell);
        ended = !belay__key_is(belay__load_relaxed(self->cell->key), self->address);
        belay_ref pool = ended ? (belay_ref){0} : tell_breaker(r, self, BELAY_ESTOPPED);
        belay__cell_set_owner(self->cell, BELAY__OWNER_CLOSED);
        belay__cell_unlock(self->cell);
        if (pool.id)
            belay__actor_wake(r, pool);
    }
    belay__cell_release(r, self->cell);
    return ended;
}

/* The asker may free a request as soon as it sees the cell closed, so that comes last. */
static void end_unlock(belay__runner *r, belay__cell *cell, belay__envelope *reply, belay_err error,
                       bool is_hung)
{
    belay__ask *self = cell->state;
    belay__parker *parker = self->parker;
    belay__source *source = parker ? NULL : belay__source_retain(self->source);
    belay_ref pool = tell_breaker(r, self, is_hung ? BELAY_ETIMEOUT : error);
    self->reply = reply;
    self->error = error;
    belay__cell_set_owner(cell, BELAY__OWNER_CLOSED);
    belay__parker *sleeper = parker ? belay__parker_unpark(parker) : NULL;
    belay__cell_unlock(cell);
    if (source)
        belay__source_post(r, source);
    else
        belay__parker_wake(sleeper);
    if (pool.id)
        belay__actor_wake(r, pool);
}

void belay__ask_time_out(belay__runner *r, belay_ref address)
{
    belay__cell *cell = belay__cell_lock_ref(r->system, address);
    if (cell)
        end_unlock(r, cell, NULL, BELAY_ETIMEOUT, false);
}

void belay__late_reply(belay__runner *r, belay_ref address, belay__envelope *reply)
{
    belay__envelope_dispose(r, reply,
                            &(belay__disposal){.fate = BELAY__UNDELIVERED,
                                               .actor = address,
                                               .reason = "the ask had ended",
                                               .error = BELAY_ESTOPPED});
}

void belay__ask_answer(belay__runner *r, belay_ref address, belay__envelope *reply)
{
    belay__outbox_flush(r);
    belay__cell *cell = belay__cell_lock_ref(r->system, address);
    if (!cell) {
        belay__late_reply(r, address, reply);
        return;
    }
    /* A BELAY_NO_REPLY that is passed on ends this ask in the same way. */
    belay_msg msg = belay__envelope_view(reply);
    bool is_error = msg.type == BELAY_NO_REPLY && msg.size == sizeof(belay_no_reply);
    end_unlock(r, cell, reply, is_error ? ((const belay_no_reply *)msg.data)->error : BELAY_OK,
               false);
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
    belay__outbox_flush(r);
    belay__cell *cell = belay__cell_lock_ref(r->system, address);
    if (cell && ((belay__ask *)cell->state)->holder.id == holder.id) {
        end_unlock(r, cell, why, error, cause == belay__incident_hung());
        return;
    }
    if (cell)
        belay__cell_unlock(cell);
    if (why)
        belay__envelope_free(r, why);
}

/* Unlocks the cell of an open ask, and wakes the asker if the ask is traced. */
static void retrace_unlock(belay__runner *r, belay__cell *cell)
{
    const belay__ask *self = cell->state;
    if (!(belay__cell_key(cell) & BELAY__TRACED)) {
        belay__cell_unlock(cell);
    } else if (self->parker) {
        belay__parker *sleeper = belay__parker_unpark(self->parker);
        belay__cell_unlock(cell);
        belay__parker_wake(sleeper);
    } else {
        belay_ref owner = self->source->owner;
        belay__cell_unlock(cell);
        belay__outbox_flush(r);
        belay__cell *asker = belay__cell_lock_ref(r->system, owner);
        if (!asker)
            return;
        /* It has an extra, as it has published the request. */
        belay__store_relaxed(asker->extra->waiter.has_news, true);
        belay__cell_notify_unlock(r, asker, BELAY__HAS_MAIL);
    }
}

belay_ref belay__ask_trace(belay__runner *r, belay_ref address)
{
    belay__cell *cell = belay__cell_lock_ref(r->system, address);
    if (!cell)
        return (belay_ref){0};
    belay_ref holder = ((const belay__ask *)cell->state)->holder;
    belay__cell_set_key(cell, belay__cell_key(cell) | BELAY__TRACED);
    belay__cell_unlock(cell);
    return holder;
}

/* A search cannot mark an actor that has no extra, and this one may have had none until now. */
void belay__ask_put_off(belay__runner *r, belay_ref sender)
{
    const belay__extra *extra = r->cell->extra;
    belay__cell *cell = belay__ref_is_ask(sender) ? belay__cell_find(r->system, sender) : NULL;
    if (cell && extra && belay__cell_key(cell) & BELAY__TRACED &&
        belay__load_relaxed(extra->waiter.awaited_ask) != sender.id &&
        belay__cell_lock_ref(r->system, sender))
        retrace_unlock(r, cell);
}

belay_ref belay__ask_pass(belay__runner *r, belay_ref address, belay_ref holder)
{
    belay__cell *cell = belay__cell_lock_ref(r->system, address);
    if (!cell)
        return holder;
    belay__ask *self = cell->state;
    belay_ref before = self->holder;
    self->holder = holder;
    retrace_unlock(r, cell);
    return before;
}

bool belay__ask_report_to(belay__runner *r, belay_ref address, belay_ref pool)
{
    belay__cell *cell = belay__cell_lock_ref(r->system, address);
    if (!cell)
        return false;
    belay__ask *self = cell->state;
    belay_ref earlier = self->pool.id == pool.id ? (belay_ref){0} : tell_breaker(r, self, BELAY_OK);
    self->pool = pool;
    belay__cell_unlock(cell);
    if (earlier.id)
        belay__actor_wake(r, earlier);
    return true;
}

uint64_t belay__ask_timeout_ms(belay__runner *r, belay_ref address)
{
    belay__cell *cell = belay__cell_lock_ref(r->system, address);
    if (!cell)
        return 0;
    uint64_t timeout_ms = ((const belay__ask *)cell->state)->timeout_ms;
    belay__cell_unlock(cell);
    return timeout_ms;
}
