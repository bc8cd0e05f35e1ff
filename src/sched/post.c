/* Ringing a post, answering, sleeping, and moving cells between posts.
 *
 * A rung cell is on one post's stack, at most once. If it has moved by the time that post answers,
 * the bell is passed on. A post sleeps by swapping its empty stack for BELAY__ASLEEP, so the one
 * ringer that replaces that mark knows to wake it. tests/model/sleep.pml checks this. */
#include "sched/threaded.h"

#include "mailbox/mailbox.h"
#include "os/thread.h"

static belay__parker *wake(belay__threaded *s, belay__post *post)
{
    /* Counted here, so that the system never looks settled while a bell is on its way. */
    belay__active_add(s, 1);
    return belay__parker_unpark(&post->parker);
}

static belay__parker *push_bell(belay__threaded *s, belay__cell *cell)
{
    belay__post *post = &s->posts[belay__key_owner(belay__load_relaxed(cell->key))];
    uint32_t top = belay__load_relaxed(post->bells);
    cell->belled = true;
    /* Sequentially consistent: publishes next_belled to belay__post_answer, and see
     * belay__watchdog_rouse. */
    do
        cell->next_belled = top == BELAY__ASLEEP ? BELAY__NO_CELL : top;
    while (!atomic_compare_exchange_weak(&post->bells, &top, belay__cell_index(cell)));
    return top == BELAY__ASLEEP ? wake(s, post) : NULL;
}

belay__parker *belay__post_ring(belay__runner *r, belay__cell *cell)
{
    cell->ringer = r->owner < BELAY__WORKERS_MAX ? (uint8_t)(r->owner + 1) : 0;
    return cell->belled ? NULL : push_bell(r->system->scheduler, cell);
}

/* The flag keeps the new owner off the short path until it has taken the lock. */
static belay__parker *move(belay__runner *r, belay__cell *cell, unsigned number)
{
    cell->next = NULL;
    cell->ringer = 0;
    belay__cell_set_key(cell, belay__key_with_owner(belay__load_relaxed(cell->key), number) |
                                  BELAY__HAS_MAIL);
    return cell->belled ? NULL : push_bell(r->system->scheduler, cell);
}

void belay__post_give(belay__runner *r, belay__cell *cell, unsigned number)
{
    belay__cell_lock(r, cell);
    belay__parker *sleeper = move(r, cell, number);
    belay__cell_unlock(cell);
    belay__parker_wake(sleeper);
}

unsigned belay__post_next(belay__threaded *s)
{
    /* The first is the likeliest to be awake, and to have warm caches. */
    if (belay__load_relaxed(s->posts[0].hungry))
        return 0;
    /* Relaxed: any number will do. */
    return atomic_fetch_add_explicit(&s->next_post, 1, memory_order_relaxed) % s->light_posts;
}

static void answer(belay__thread *t, belay__cell *cell, uint64_t now_ns)
{
    belay__runner *r = &t->runner;
    belay__parker *sleeper = NULL;
    belay__cell_lock(r, cell);
    cell->belled = false;
    uint64_t key = belay__cell_key(cell);
    unsigned owner = belay__key_owner(key);
    t->window_crossings++;
    unsigned place =
        owner == r->owner && !cell->next ? belay__balance_place(t, cell, now_ns) : owner;
    if (owner != r->owner) {
        if (owner < BELAY__WORKERS_MAX && key & BELAY__HAS_WORK)
            sleeper = push_bell(t->scheduler, cell);
    } else if (place != owner) {
        sleeper = move(r, cell, place);
    } else if (key & BELAY__HAS_WORK) {
        /* A running cell keeps its flag: it may be a wake-up that its step has already passed. */
        if (!cell->next)
            belay__mailbox_collect_locked(r, cell);
        belay__runner_schedule(r, cell);
    }
    belay__cell_unlock(cell);
    belay__parker_wake(sleeper);
}

void belay__post_answer(belay__thread *t, uint64_t now_ns)
{
    belay_system *system = t->runner.system;
    if (belay__load_relaxed(t->post->bells) == BELAY__NO_CELL)
        return;
    /* Acquire: pairs with push_bell. */
    uint32_t index =
        atomic_exchange_explicit(&t->post->bells, BELAY__NO_CELL, memory_order_acquire);
    uint32_t first = BELAY__NO_CELL;
    while (index != BELAY__NO_CELL) {
        belay__cell *cell = belay__cell_at(system, index);
        uint32_t next = cell->next_belled;
        cell->next_belled = first;
        first = index;
        index = next;
    }
    while (first != BELAY__NO_CELL) {
        belay__cell *cell = belay__cell_at(system, first);
        first = cell->next_belled;
        answer(t, cell, now_ns);
    }
}

/* All sequentially consistent, as belay__post_close needs. */
static void sleep_until_rung(belay__threaded *s, belay__post *post)
{
    uint32_t expected = BELAY__NO_CELL;
    if (!atomic_compare_exchange_strong(&post->bells, &expected, BELAY__ASLEEP))
        return;
    expected = BELAY__ASLEEP;
    if (s->closing && atomic_compare_exchange_strong(&post->bells, &expected, BELAY__NO_CELL))
        return;
    belay__active_add(s, -1);
    belay__parker_park(&post->parker, BELAY__NEVER);
    belay__watchdog_rouse(s);
}

uint64_t belay__post_wait(belay__thread *t, uint64_t now_ns)
{
    belay__post *post = t->post;
    belay__spin spin = belay__spin_begin(now_ns);
    t->was_busy = false;
    belay__store_relaxed(post->hungry, true);
    while (belay__load_relaxed(post->bells) == BELAY__NO_CELL) {
        if (!t->scheduler->can_spin || !belay__spin_on(&spin)) {
            sleep_until_rung(t->scheduler, post);
            spin.now_ns = belay__clock_ns();
            break;
        }
    }
    belay__store_relaxed(post->hungry, false);
    return spin.now_ns;
}

void belay__post_close(belay__threaded *s, belay__post *post)
{
    uint32_t expected = BELAY__ASLEEP;
    if (atomic_compare_exchange_strong(&post->bells, &expected, BELAY__NO_CELL))
        belay__parker_wake(wake(s, post));
}
