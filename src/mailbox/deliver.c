#include "mailbox/deliver.h"

#include "base/error.h"
#include "mailbox/ask.h"
#include "mailbox/dispose.h"
#include "mailbox/local_queue.h"
#include "mailbox/mailbox.h"
#include "observe/events.h"

/* The most that waits in an outbox, and so the most by which one worker can overrun a ceiling. */
#define OUTBOX_BYTES ((uint64_t)16 << 10)

/* Taking a lock from another core costs as much as this many messages of a batch. */
enum { LOCK_COST = 4 };

/* == Under the cell's lock == */

static uint64_t bytes_in(const belay__cell *cell)
{
    return belay__usage_bytes(cell->inbox_usage) +
           belay__usage_bytes(belay__load_relaxed(cell->usage));
}

static void enqueue_unlock(belay__runner *r, belay__cell *cell, belay__envelopes envelopes,
                           uint64_t usage)
{
    belay__mail_join(&r->ctx.cache, &cell->inbox, cell->inbox_usage, envelopes, usage);
    cell->inbox_usage += usage;
    if (belay__key_owner(belay__load_relaxed(cell->key)) != r->owner) {
        r->crossings += belay__usage_count(usage) + LOCK_COST;
        belay__cell_notify_unlock(r, cell, BELAY__HAS_MAIL);
        return;
    }
    belay__mailbox_collect_locked(r, cell);
    r->crossings -= belay__usage_count(usage); /* collecting counted these, which did not cross */
    belay__run_queue_schedule(&r->queue, cell);
    belay__cell_unlock(cell);
}

/* == The outbox == */

belay__outbox belay__outbox_hand_in(belay__runner *r)
{
    belay__outbox outbox = r->outbox;
    r->outbox = (belay__outbox){0};
    belay__cell *cell = outbox.envelopes.last ? belay__cell_lock_ref(r->system, outbox.to) : NULL;
    if (!cell)
        return outbox;
    enqueue_unlock(r, cell, outbox.envelopes, outbox.usage);
    return (belay__outbox){0};
}

void belay__outbox_close(belay__runner *r)
{
    belay__outbox left = belay__outbox_hand_in(r);
    if (left.envelopes.last)
        belay__dead_letters(r, left.envelopes, left.to, NULL);
}

static bool add_to_outbox(belay__runner *r, belay__envelope *envelope, uint64_t usage)
{
    if (belay__usage_bytes(r->outbox.usage + usage) > OUTBOX_BYTES)
        return false;
    belay__envelopes_append(&r->outbox.envelopes, &r->ctx.cache, envelope);
    r->outbox.usage += usage;
    return true;
}

/* == Limits == */

uint64_t belay__mailbox_room(belay__runner *r, belay_ref to)
{
    uint64_t bytes, ceiling = BELAY__CEILING_DEFAULT;
    belay__cell *cell = belay__local_cell_of(r, to);
    if (cell) {
        bytes = belay__usage_bytes(belay__load_relaxed(cell->usage));
    } else if (!belay__ref_is_ask(to) && (cell = belay__cell_lock_ref(r->system, to))) {
        bytes = bytes_in(cell);
        ceiling = cell->spec->props.mailbox_max_bytes;
        belay__cell_unlock(cell);
    } else {
        return UINT64_MAX;
    }
    return bytes < ceiling ? ceiling - bytes : 0;
}

belay_err belay__mailbox_refuse(belay__runner *r, belay_ref to, const belay__envelope *envelope)
{
    belay_msg msg = belay__envelope_view(envelope);
    belay__emit(r, &(belay_event){.type = BELAY_EVENT_REFUSED,
                                  .actor = to,
                                  .msg = &msg,
                                  .reason = "the mailbox is at its ceiling"});
    return belay__error(BELAY_EFULL, "the receiver's mailbox is at its ceiling, mailbox_max_bytes");
}

/* Of several full mailboxes the sender waits for the fullest, which keeps them all bounded. */
static void note_pressure(belay__runner *r, belay_ref to, uint64_t bytes, uint64_t mark)
{
    uint64_t excess = bytes * 256 / mark;
    if (excess >= r->turn.pause_excess) {
        r->turn.pause_for = to;
        r->turn.pause_excess = excess;
        r->ctx.alerts |= BELAY__ALERT_CLEANUP;
    }
}

/* == Routing == */

static belay_err deliver_locked(belay__runner *r, belay_ref to, belay__envelope *envelope,
                                unsigned how)
{
    belay__outbox_flush(r);
    belay__cell *cell = belay__cell_lock_ref(r->system, to);
    if (!cell) {
        belay__dead_letters(r, belay__envelopes_of(envelope), to, NULL);
        return BELAY_OK;
    }

    uint64_t usage = belay__envelope_usage(envelope);
    uint64_t before = bytes_in(cell), after = before + belay__usage_bytes(usage);
    uint64_t mark = cell->spec->props.mailbox_mark_bytes;
    uint64_t ceiling = cell->spec->props.mailbox_max_bytes;
    bool full = how & BELAY__IF_ROOM ? before && after > (mark ? mark : ceiling)
                                     : after > ceiling && !(how & BELAY__RESERVED);
    if (full) {
        belay__cell_unlock(cell);
        return how & BELAY__IF_ROOM ? BELAY_EFULL : belay__mailbox_refuse(r, to, envelope);
    }
    if (mark && after > mark && !(how & BELAY_NO_WAIT))
        note_pressure(r, to, after, mark);

    bool opens_outbox = belay__owner_is_worker(r->owner) && !belay__source_of(envelope) && !mark &&
                        ceiling > after + 16 * OUTBOX_BYTES &&
                        belay__key_owner(belay__load_relaxed(cell->key)) != r->owner;
    enqueue_unlock(r, cell, belay__envelopes_of(envelope), usage);
    if (opens_outbox)
        r->outbox.to = to;
    return BELAY_OK;
}

/* False, with nothing done, if the cell's limits need a closer look. */
static bool deliver_local(belay__runner *r, belay_ref to, belay__envelope *envelope, uint64_t usage)
{
    belay__cell *cell = belay__cell_find(r->system, to);
    if (!cell)
        return false;
    if (!belay__envelope_is_plain(envelope) || belay__ref_is_ask(envelope->sender))
        __builtin_prefetch(&cell->spec); /* its turn will be a step, which reads this line */
    uint64_t key = belay__cell_key(cell);
    if (!belay__cell_is_local(key & ~BELAY__LIMITED, to, belay__key_with_owner(0, r->owner)))
        return false;
    uint64_t limit = BELAY__CEILING_DEFAULT;
    if (key & BELAY__LIMITED) {
        const belay_props *props = &cell->spec->props;
        limit = props->mailbox_mark_bytes ? props->mailbox_mark_bytes : props->mailbox_max_bytes;
    } else if (belay__local_queue_offer(r, cell, envelope)) {
        return true;
    }
    if (belay__usage_bytes(belay__load_relaxed(cell->usage) + usage) > limit)
        return false;
    r->items += cell->mailbox.last != NULL;
    belay__envelopes_append(&cell->mailbox, &r->ctx.cache, envelope);
    belay__mailbox_count(cell, usage);
    belay__run_queue_schedule(&r->queue, cell);
    return true;
}

static belay_err route(belay__runner *r, belay_ref to, belay__envelope *envelope, unsigned how)
{
    belay__router *router = to.id & BELAY__ROUTED_BIT ? belay__router_of(r->system) : NULL;
    if (belay__unlikely(router)) {
        belay__outbox_flush(r);
        return router->deliver(router, r, to, envelope, how);
    }
    if (belay__ref_is_ask(to)) {
        belay__ask_answer(r, to, envelope);
        return BELAY_OK;
    }
    uint64_t usage = belay__envelope_usage(envelope);
    if (!(how & BELAY__IF_ROOM) &&
        (to.id == r->outbox.to.id ? add_to_outbox(r, envelope, usage)
                                  : deliver_local(r, to, envelope, usage)))
        return BELAY_OK;
    return deliver_locked(r, to, envelope, how);
}

belay_err belay__deliver(belay__runner *r, belay_ref to, belay__envelope *envelope, unsigned how)
{
    belay_ref ask = envelope->sender, holder = {0};
    bool passes_ask = belay__ref_is_ask(ask) && !(how & BELAY__FIRST_HOP);
    if (passes_ask)
        holder = belay__ask_pass(r, ask, to);
    belay_err err = route(r, to, envelope, how);
    if (passes_ask && err)
        belay__ask_pass(r, ask, holder);
    belay__cache_restock(&r->ctx.cache);
    return err;
}

void belay__source_post(belay__runner *r, belay__source *source)
{
    route(r, source->owner, &source->envelope, BELAY__RESERVED | BELAY_NO_WAIT);
}

void belay__actor_wake(belay__runner *r, belay_ref actor)
{
    belay__outbox_flush(r);
    belay__cell *cell = belay__cell_lock_ref(r->system, actor);
    if (cell)
        belay__cell_notify_unlock(r, cell, BELAY__HAS_MAIL);
}
