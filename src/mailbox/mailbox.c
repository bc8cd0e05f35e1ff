#include "mailbox/mailbox.h"

#include "mailbox/ask.h"
#include "observe/events.h"
#include "supervise/executor.h"
#include "base/error.h"
#include "os/poller.h"

/* The most that waits in an outbox, and so the most by which one worker can overrun a ceiling. */
#define OUTBOX_BYTES ((uint64_t)16 << 10)

/* Taking a lock from another core costs as much as this many letters of a batch. */
enum { LOCK_LETTERS = 4 };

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

static belay__gate *knock(const belay__door *door)
{
    if (door->flag >= 0)
        belay__flag_raise(door->flag);
    return belay__gate_open(door->gate);
}

belay__gate *belay__cell_flag(belay__runner *r, belay__cell *cell, uint64_t flag)
{
    uint64_t key = belay__peek(cell->key);
    if (key & flag)
        return NULL;
    belay__cell_set_key(cell, key | flag);
    unsigned owner = belay__key_owner(key);
    if (owner == r->owner)
        belay__runner_schedule(r, cell);
    else if (key & BELAY__HAS_WORK || owner == BELAY__OWNER_LOOSE || owner == BELAY__OWNER_ASK)
        return NULL;
    else if (owner == BELAY__OWNER_OUTSIDE)
        return knock(cell->extra->home);
    else
        return r->system->ops->ring(r, cell);
    return NULL;
}

void belay__cell_flag_unlock(belay__runner *r, belay__cell *cell, uint64_t flag)
{
    belay__gate *sleeper = belay__cell_flag(r, cell, flag);
    belay__cell_unlock(cell);
    if (sleeper)
        belay__gate_wake(sleeper);
}

void belay__actor_wake(belay__runner *r, belay_ref actor)
{
    belay__cell *cell = belay__cell_lock_ref(r, actor);
    if (cell)
        belay__cell_flag_unlock(r, cell, BELAY__HAS_MAIL);
}

void belay__mailbox_collect_locked(belay__runner *r, belay__cell *cell)
{
    belay__letter *last = cell->inbox.last;
    if (last) {
        *cell->tail = belay__letters_take(&cell->inbox);
        cell->tail = &last->next;
        belay__poke(cell->load, belay__peek(cell->load) + cell->inbox_load);
        r->crossed += belay__load_count(cell->inbox_load);
        cell->inbox_load = 0;
    }
    belay__cell_set_key(cell, belay__peek(cell->key) & ~BELAY__HAS_MAIL);
}

void belay__mailbox_collect(belay__runner *r, belay__cell *cell)
{
    belay__cell_lock(r, cell);
    belay__mailbox_collect_locked(r, cell);
    belay__cell_unlock(cell);
}

void belay__mailbox_prepend(belay__cell *cell, belay__letters *letters, uint64_t load)
{
    belay__letter *last = letters->last;
    if (!last)
        return;
    belay__letter *first = belay__letters_take(letters);
    if (!cell->head)
        cell->tail = &last->next;
    last->next = cell->head;
    cell->head = first;
    belay__poke(cell->load, belay__peek(cell->load) + load);
}

static void enqueue_unlock(belay__runner *r, belay__cell *cell, belay__letters letters,
                           uint64_t load)
{
    bool was_empty = !cell->inbox.last;
    belay__letters_join(&cell->inbox, letters);
    cell->inbox_load += load;
    if (belay__key_owner(belay__peek(cell->key)) == r->owner) {
        belay__mailbox_collect_locked(r, cell);
        r->crossed -= belay__load_count(load); /* these did not */
        belay__runner_schedule(r, cell);
        belay__cell_unlock(cell);
        return;
    }
    r->crossed += belay__load_count(load) + LOCK_LETTERS;
    if (was_empty)
        belay__cell_flag_unlock(r, cell, BELAY__HAS_MAIL);
    else
        belay__cell_unlock(cell);
}

belay__outbox belay__outbox_hand_in(belay__runner *r)
{
    belay__outbox outbox = r->outbox;
    r->outbox = (belay__outbox){0};
    belay__cell *cell = outbox.letters.last ? belay__cell_lock_ref(r, outbox.to) : NULL;
    if (!cell)
        return outbox;
    enqueue_unlock(r, cell, outbox.letters, outbox.load);
    return (belay__outbox){0};
}

void belay__outbox_bury(belay__runner *r, belay__outbox *left)
{
    if (left->letters.last)
        belay__letters_bury(r, belay__letters_take(&left->letters), left->to, NULL);
}

void belay__outbox_flush(belay__runner *r)
{
    belay__outbox left = belay__outbox_hand_in(r);
    belay__outbox_bury(r, &left);
}

static uint64_t bytes_in(const belay__cell *cell)
{
    return belay__load_bytes(cell->inbox_load) + belay__load_bytes(belay__peek(cell->load));
}

uint64_t belay__mailbox_room(belay__runner *r, belay_ref to)
{
    belay__cell *cell = belay__ref_is_ask(to) ? NULL : belay__cell_lock_ref(r, to);
    if (!cell)
        return UINT64_MAX;
    uint64_t bytes = bytes_in(cell), ceiling = cell->blueprint->props.mailbox_max_bytes;
    belay__cell_unlock(cell);
    return bytes < ceiling ? ceiling - bytes : 0;
}

belay_err belay__mailbox_refuse(belay__runner *r, belay_ref to, const belay__letter *letter)
{
    belay_msg msg = belay__letter_view(letter);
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
        r->ctx.alerts |= BELAY__ALERT_CHORES;
    }
}

static belay_err deliver_locked(belay__runner *r, belay_ref to, belay__letter *letter, unsigned how)
{
    belay__cell *cell = belay__cell_lock_ref(r, to);
    if (!cell) {
        letter->next = NULL;
        belay__letters_bury(r, letter, to, NULL);
        return BELAY_OK;
    }
    uint64_t load = belay__letter_load(letter);
    uint64_t before = bytes_in(cell), after = before + belay__load_bytes(load);
    uint64_t mark = cell->blueprint->props.mailbox_mark_bytes;
    uint64_t ceiling = cell->blueprint->props.mailbox_max_bytes;
    bool full = how & BELAY__IF_ROOM ? before && after > (mark ? mark : ceiling)
                                     : after > ceiling && !(how & BELAY__RESERVED);
    if (full) {
        belay__cell_unlock(cell);
        return how & BELAY__IF_ROOM ? BELAY_EFULL : belay__mailbox_refuse(r, to, letter);
    }
    if (mark && after > mark && !(how & BELAY_NO_WAIT))
        note_pressure(r, to, after, mark);
    bool may_batch = r->owner < BELAY__WORKERS_MAX && !mark &&
                     ceiling > after + 16 * OUTBOX_BYTES &&
                     belay__key_owner(belay__peek(cell->key)) != r->owner;
    letter->next = letter;
    enqueue_unlock(r, cell, (belay__letters){letter}, load);
    if (may_batch) {
        r->outbox = (belay__outbox){.to = to, .room = OUTBOX_BYTES << BELAY__LOAD_SHIFT};
        /* Each look at the receiver's key would take its cache line away from its owner. */
        belay__poke(r->ctx.reach, 0);
    }
    return BELAY_OK;
}

static belay_err route(belay__runner *r, belay_ref to, belay__letter *letter, unsigned how)
{
    uint64_t load = belay__letter_load(letter);
    if (belay__ref_is_ask(to)) {
        belay__ask_answer(r, to, letter);
        return BELAY_OK;
    }
    if (how & BELAY__IF_ROOM)
        return deliver_locked(r, to, letter, how);
    if (to.id == r->outbox.to.id) {
        if (r->outbox.load + load > r->outbox.room)
            return deliver_locked(r, to, letter, how);
        belay__letters_add(&r->outbox.letters, letter);
        r->outbox.load += load;
        return BELAY_OK;
    }
    belay__cell *cell = belay__cell_find(r->system, to);
    uint64_t open = belay__key_with_owner(to.id & BELAY__REF_MASK, r->owner);
    if (cell && (belay__cell_key(cell) & ~BELAY__HAS_SIGNALS) == open) {
        uint64_t total = belay__peek(cell->load) + load;
        if (belay__load_bytes(total) <= BELAY__CEILING_DEFAULT) {
            belay__mailbox_append(cell, letter, total);
            belay__runner_schedule(r, cell);
            return BELAY_OK;
        }
    }
    return deliver_locked(r, to, letter, how);
}

belay_err belay__deliver(belay__runner *r, belay_ref to, belay__letter *letter, unsigned how)
{
    belay_ref ask = letter->sender;
    if (!belay__ref_is_ask(ask) || how & BELAY__FIRST_HOP)
        return route(r, to, letter, how);
    belay_ref holder = belay__ask_pass(r, ask, to);
    belay_err err = route(r, to, letter, how);
    if (err)
        belay__ask_pass(r, ask, holder);
    return err;
}

static belay__letter *take_all(belay__cell *cell)
{
    belay__letter *letters = cell->head;
    cell->head = NULL;
    cell->tail = &cell->head;
    belay__poke(cell->load, 0);
    return letters;
}

belay__letter *belay__mailbox_close(belay__runner *r, belay__cell *cell, belay__incident *cause)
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
        belay__letters_bury(r, take_all(cell), belay__cell_ref(cell), cause);
    }
    belay__cell_set_key(cell, belay__key_with_owner(belay__cell_ref(cell).id, BELAY__OWNER_CLOSED));
    return take_all(cell);
}
