#include "mailbox/mailbox.h"

#include "base/error.h"
#include "mailbox/ask.h"
#include "observe/events.h"
#include "os/poller.h"
#include "supervise/executor.h"

/* The most that waits in an outbox, and so the most by which one worker can overrun a ceiling. */
#define OUTBOX_BYTES ((uint64_t)16 << 10)

/* Taking a lock from another core costs as much as this many envelopes of a batch. */
enum { LOCK_ENVELOPES = 4 };

belay__cell *belay__cell_lock_ref(belay__runner *r, belay_ref ref)
{
    belay__cell *cell = belay__cell_find(r->system, ref);
    if (!cell)
        return NULL;
    belay__cell_lock(r, cell);
    if (belay__key_is(belay__cell_key(cell), ref))
        return cell;
    belay__cell_unlock(cell);
    return NULL;
}

static belay__parker *knock(const belay__outside_waker *door)
{
    if (door->flag >= 0)
        belay__wakefd_set(door->flag);
    return belay__parker_unpark(door->parker);
}

belay__parker *belay__cell_notify(belay__runner *r, belay__cell *cell, uint64_t flag)
{
    uint64_t key = belay__load_relaxed(cell->key);
    if (key & flag)
        return NULL;
    belay__cell_set_key(cell, key | flag);
    unsigned owner = belay__key_owner(key);
    if (owner == r->owner)
        belay__runner_schedule(r, cell);
    else if (key & BELAY__HAS_WORK || owner == BELAY__OWNER_DETACHED || owner == BELAY__OWNER_ASK)
        return NULL;
    else if (owner == BELAY__OWNER_OUTSIDE)
        return knock(cell->extra->home);
    else
        return r->system->ops->ring(r, cell);
    return NULL;
}

void belay__cell_notify_unlock(belay__runner *r, belay__cell *cell, uint64_t flag)
{
    belay__parker *sleeper = belay__cell_notify(r, cell, flag);
    belay__cell_unlock(cell);
    if (sleeper)
        belay__parker_wake(sleeper);
}

void belay__actor_wake(belay__runner *r, belay_ref actor)
{
    belay__cell *cell = belay__cell_lock_ref(r, actor);
    if (cell)
        belay__cell_notify_unlock(r, cell, BELAY__HAS_MAIL);
}

void belay__mailbox_collect_locked(belay__runner *r, belay__cell *cell)
{
    belay__envelope *last = cell->inbox.last;
    if (last) {
        *cell->tail = belay__envelopes_take(&cell->inbox);
        cell->tail = &last->next;
        belay__store_relaxed(cell->usage, belay__load_relaxed(cell->usage) + cell->inbox_usage);
        r->crossed += belay__usage_count(cell->inbox_usage);
        cell->inbox_usage = 0;
    }
    belay__cell_set_key(cell, belay__load_relaxed(cell->key) & ~BELAY__HAS_MAIL);
}

void belay__mailbox_collect(belay__runner *r, belay__cell *cell)
{
    belay__cell_lock(r, cell);
    belay__mailbox_collect_locked(r, cell);
    belay__cell_unlock(cell);
}

void belay__mailbox_prepend(belay__cell *cell, belay__envelopes *envelopes, uint64_t usage)
{
    belay__envelope *last = envelopes->last;
    if (!last)
        return;
    belay__envelope *first = belay__envelopes_take(envelopes);
    if (!cell->head)
        cell->tail = &last->next;
    last->next = cell->head;
    cell->head = first;
    belay__store_relaxed(cell->usage, belay__load_relaxed(cell->usage) + usage);
}

static void enqueue_unlock(belay__runner *r, belay__cell *cell, belay__envelopes envelopes,
                           uint64_t usage)
{
    bool was_empty = !cell->inbox.last;
    belay__envelopes_join(&cell->inbox, envelopes);
    cell->inbox_usage += usage;
    if (belay__key_owner(belay__load_relaxed(cell->key)) == r->owner) {
        belay__mailbox_collect_locked(r, cell);
        r->crossed -= belay__usage_count(usage); /* these did not */
        belay__runner_schedule(r, cell);
        belay__cell_unlock(cell);
        return;
    }
    r->crossed += belay__usage_count(usage) + LOCK_ENVELOPES;
    if (was_empty)
        belay__cell_notify_unlock(r, cell, BELAY__HAS_MAIL);
    else
        belay__cell_unlock(cell);
}

belay__outbox belay__outbox_hand_in(belay__runner *r)
{
    belay__outbox outbox = r->outbox;
    r->outbox = (belay__outbox){0};
    belay__cell *cell = outbox.envelopes.last ? belay__cell_lock_ref(r, outbox.to) : NULL;
    if (!cell)
        return outbox;
    enqueue_unlock(r, cell, outbox.envelopes, outbox.usage);
    return (belay__outbox){0};
}

void belay__outbox_bury(belay__runner *r, belay__outbox *left)
{
    if (left->envelopes.last)
        belay__dead_letters(r, belay__envelopes_take(&left->envelopes), left->to, NULL);
}

void belay__outbox_flush(belay__runner *r)
{
    belay__outbox left = belay__outbox_hand_in(r);
    belay__outbox_bury(r, &left);
}

static uint64_t bytes_in(const belay__cell *cell)
{
    return belay__usage_bytes(cell->inbox_usage) +
           belay__usage_bytes(belay__load_relaxed(cell->usage));
}

uint64_t belay__mailbox_room(belay__runner *r, belay_ref to)
{
    belay__cell *cell = belay__ref_is_ask(to) ? NULL : belay__cell_lock_ref(r, to);
    if (!cell)
        return UINT64_MAX;
    uint64_t bytes = bytes_in(cell), ceiling = cell->spec->props.mailbox_max_bytes;
    belay__cell_unlock(cell);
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
    if (excess >= r->pause_excess) {
        r->pause_for = to;
        r->pause_excess = excess;
        r->ctx.alerts |= BELAY__ALERT_CLEANUP;
    }
}

static belay_err deliver_locked(belay__runner *r, belay_ref to, belay__envelope *envelope,
                                unsigned how)
{
    belay__cell *cell = belay__cell_lock_ref(r, to);
    if (!cell) {
        envelope->next = NULL;
        belay__dead_letters(r, envelope, to, NULL);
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
    bool may_batch = r->owner < BELAY__WORKERS_MAX && !mark &&
                     ceiling > after + 16 * OUTBOX_BYTES &&
                     belay__key_owner(belay__load_relaxed(cell->key)) != r->owner;
    envelope->next = envelope;
    enqueue_unlock(r, cell, (belay__envelopes){envelope}, usage);
    if (may_batch) {
        r->outbox = (belay__outbox){.to = to, .room = OUTBOX_BYTES << BELAY__USAGE_SHIFT};
        /* Each look at the receiver's key would take its cache line away from its owner. */
        belay__store_relaxed(r->ctx.reach, 0);
    }
    return BELAY_OK;
}

static belay_err route(belay__runner *r, belay_ref to, belay__envelope *envelope, unsigned how)
{
    uint64_t usage = belay__envelope_usage(envelope);
    if (belay__ref_is_ask(to)) {
        belay__ask_answer(r, to, envelope);
        return BELAY_OK;
    }
    if (how & BELAY__IF_ROOM)
        return deliver_locked(r, to, envelope, how);
    if (to.id == r->outbox.to.id) {
        if (r->outbox.usage + usage > r->outbox.room)
            return deliver_locked(r, to, envelope, how);
        belay__envelopes_add(&r->outbox.envelopes, envelope);
        r->outbox.usage += usage;
        return BELAY_OK;
    }
    belay__cell *cell = belay__cell_find(r->system, to);
    uint64_t open = belay__key_with_owner(to.id & BELAY__REF_MASK, r->owner);
    if (cell && (belay__cell_key(cell) & ~BELAY__HAS_SYSMSGS) == open) {
        uint64_t total = belay__load_relaxed(cell->usage) + usage;
        if (belay__usage_bytes(total) <= BELAY__CEILING_DEFAULT) {
            belay__mailbox_append(cell, envelope, total);
            belay__runner_schedule(r, cell);
            return BELAY_OK;
        }
    }
    return deliver_locked(r, to, envelope, how);
}

belay_err belay__deliver(belay__runner *r, belay_ref to, belay__envelope *envelope, unsigned how)
{
    belay_ref ask = envelope->sender;
    if (!belay__ref_is_ask(ask) || how & BELAY__FIRST_HOP)
        return route(r, to, envelope, how);
    belay_ref holder = belay__ask_pass(r, ask, to);
    belay_err err = route(r, to, envelope, how);
    if (err)
        belay__ask_pass(r, ask, holder);
    return err;
}

static belay__envelope *take_all(belay__cell *cell)
{
    belay__envelope *envelopes = cell->head;
    cell->head = NULL;
    cell->tail = &cell->head;
    belay__store_relaxed(cell->usage, 0);
    return envelopes;
}

belay__envelope *belay__mailbox_close(belay__runner *r, belay__cell *cell, belay__incident *cause)
{
    /* Once it is closed, senders make dead letters themselves; to keep the order, the queued ones
     * go first. Only a flood outlasts the rounds. */
    enum { ROUNDS = 64 };
    for (int round = 0;; round++) {
        belay__cell_lock(r, cell);
        belay__mailbox_collect_locked(r, cell);
        if (!cell->head || round == ROUNDS)
            break;
        belay__cell_unlock(cell);
        belay__dead_letters(r, take_all(cell), belay__cell_ref(cell), cause);
    }
    belay__cell_set_key(cell, belay__key_with_owner(belay__cell_ref(cell).id, BELAY__OWNER_CLOSED));
    return take_all(cell);
}
