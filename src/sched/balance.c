#include "sched/balance.h"

#include "mailbox/local_queue.h"
#include "sched/loop.h"
#include "worker/notify.h"

enum {
    LIGHT_ITEM_NS = 1000,
    HEAVY_SLICES_MIN = 3, /* one may only mean that the thread lost its core for a while */

    WINDOW_NS = 200000,
    TURNS_PER_NOTIFICATION = 24, /* with fewer, a second core costs more than it gives */
    NOTIFICATIONS_MIN = 160,     /* in a window; more than one gift and its followers make */
    CROSSING_NS = 50,       /* messages that cross faster than this cost more than their work */
    CHATTY_WINDOWS_MAX = 3, /* a burst, as when a family stops, is over sooner */
    BACKOFF_MIN_NS = 1000000,
    BACKOFF_MAX_NS = 256000000,

    BURST_MAX_NS = 5000000, /* a worker that is busy for longer does not keep up */
    SERVING_NS = 50000000,

    FLOOD_GRACE_NS = 18000000,
    GIFT_MAX = 64,
    WORKERS_ASKED = 8,
};

static bool is_light(const belay__thread *t)
{
    return t->balance.heavy_slices == 0;
}

/* Relaxed, as are all of a worker's hints. */
static bool is_backing_off(belay__worker *worker, uint64_t now_ns)
{
    return now_ns < belay__load_relaxed(worker->backoff_until_ns);
}

static bool keeps_up_with_sockets(const belay__thread *t, uint64_t now_ns)
{
    const belay__balance *b = &t->balance;
    return now_ns < b->serving_until_ns && b->busy_ns < BURST_MAX_NS &&
           b->heavy_slices < HEAVY_SLICES_MIN;
}

/* == Judging the work == */

static void back_off(belay__thread *t, uint64_t now_ns)
{
    belay__balance *b = &t->balance;
    bool again = now_ns - belay__load_relaxed(t->worker->backoff_until_ns) < BACKOFF_MAX_NS;
    b->backoff_ns =
        again && b->backoff_ns ? belay__min(4 * b->backoff_ns, BACKOFF_MAX_NS) : BACKOFF_MIN_NS;
    belay__store_relaxed(t->worker->backoff_until_ns, now_ns + b->backoff_ns);
}

static void end_window(belay__thread *t, uint64_t now_ns)
{
    belay__balance *b = &t->balance;
    uint64_t length_ns = now_ns - b->window_began_ns;
    bool chatty = b->window_notifications > NOTIFICATIONS_MIN * (length_ns / WINDOW_NS) &&
                  b->window_notifications * TURNS_PER_NOTIFICATION > b->window_turns;
    bool flooded = t->runner.crossings * CROSSING_NS > length_ns;
    b->chatty_windows = chatty ? b->chatty_windows + 1 : 0;
    if ((flooded || b->chatty_windows >= CHATTY_WINDOWS_MAX) && is_light(t) &&
        t->runner.owner > 1 && !is_backing_off(t->worker, now_ns))
        back_off(t, now_ns);
    b->window_began_ns = now_ns;
    b->window_turns = b->window_notifications = t->runner.crossings = 0;
}

void belay__balance_note(belay__thread *t, belay__slice_summary slice, uint64_t now_ns)
{
    belay__balance *b = &t->balance;
    if (slice.turns) {
        b->was_busy = slice.length_ns >= BELAY__SLICE_NS / 2;
        /* A few turns on cold caches prove nothing. */
        bool heavy =
            b->was_busy && slice.length_ns >= (slice.turns + t->runner.items) * LIGHT_ITEM_NS;
        b->heavy_slices = heavy ? b->heavy_slices + 1 : 0;
        b->busy_ns += slice.length_ns;
        b->window_turns += slice.turns;
        t->runner.items = 0;
    }
    if (t->runner.has_served_socket)
        b->serving_until_ns = now_ns + SERVING_NS;
    t->runner.has_served_socket = false;
    if (now_ns - b->window_began_ns >= WINDOW_NS)
        end_window(t, now_ns);
}

void belay__balance_idle(belay__thread *t)
{
    t->balance.busy_ns = 0;
    t->balance.was_busy = false;
    belay__store_relaxed(t->worker->idle, true);
}

/* == Choosing a worker == */

typedef enum weight { LIGHT, AWAITED, HEAVY } weight;

static weight weight_of(const belay__thread *t)
{
    return is_light(t) ? LIGHT : t->balance.heavy_slices < HEAVY_SLICES_MIN ? AWAITED : HEAVY;
}

/* An idle worker that would take such work, or 0. Light work is not worth asking many. */
static unsigned find_idle(belay__thread *t, uint64_t now_ns, weight work)
{
    belay_system *system = t->runner.system;
    unsigned count = work == HEAVY ? system->config.workers : system->light_workers;
    for (unsigned asked = 0; asked < count && (asked < WORKERS_ASKED || work != LIGHT); asked++) {
        unsigned number = 1 + t->balance.next_to_ask++ % count;
        belay__worker *worker = belay__worker_at(system, number);
        if (worker != t->worker && belay__load_relaxed(worker->idle) &&
            !(work == LIGHT && is_backing_off(worker, now_ns)))
            return number;
    }
    return 0;
}

/* So that no other worker gives it work too, before it has seen this. */
static unsigned claim(belay_system *system, unsigned number)
{
    belay__store_relaxed(belay__worker_at(system, number)->idle, false);
    return number;
}

unsigned belay__balance_place(belay__thread *t, const belay__cell *cell, uint64_t now_ns)
{
    const belay__runner *r = &t->runner;
    if (cell->notifier) {
        belay__worker *notifier = belay__worker_at(r->system, cell->notifier);
        if (cell->notifier < r->owner)
            t->balance.partner = cell->notifier;
        bool follows = is_light(t) && !is_backing_off(notifier, now_ns) &&
                       !belay__load_relaxed(notifier->held_up) &&
                       !(cell->notifier > r->owner && keeps_up_with_sockets(t, now_ns));
        return follows ? cell->notifier : r->owner;
    }
    /* Mail from outside that had to wait for others is likely to wait again, so one such cell moves
     * after each slice. If somebody waits for its reply, even a worker that is backing off takes
     * it.
     */
    if (!t->balance.was_busy || (is_light(t) && !belay__run_queue_size(&r->queue)))
        return r->owner;
    t->balance.was_busy = false;
    bool asked = cell->inbox.last && belay__ref_is_ask(cell->inbox.last->sender);
    unsigned other = find_idle(t, now_ns, asked && is_light(t) ? AWAITED : weight_of(t));
    return other ? claim(r->system, other) : r->owner;
}

/* == Giving work away == */

/* A cell that has some of its quantum left stays. */
static void give_queued(belay__thread *t, size_t count, unsigned number)
{
    belay__run_queue *queue = &t->runner.queue;
    belay__cell **link = t->slice.continued ? &queue->head->next : &queue->head;
    for (; count && *link != BELAY__QUEUE_END; count--)
        belay__cell_give(&t->runner, belay__run_queue_remove(queue, link), number);
}

/* The oldest of the new cells are the roots of the largest subtrees. */
static void give_spawned(belay__thread *t, size_t keep, unsigned number)
{
    belay__run_queue *queue = &t->runner.queue;
    belay__cell **link = belay__spawned_after(queue, keep);
    for (size_t given = 0; *link != BELAY__QUEUE_END && given < GIFT_MAX; given++)
        belay__cell_give(&t->runner, belay__spawned_remove(queue, link), number);
}

static void give_all(belay__thread *t, unsigned number)
{
    belay__local_queue_spill(&t->runner.queue);
    belay__spawned_spill(&t->runner.queue, 0);
    t->slice.continued = false;
    give_queued(t, SIZE_MAX, number);
}

/* Gives each idle worker half of what is left, while that is more than `keep` cells. */
static void give_halves(belay__thread *t, uint64_t now_ns, weight work, size_t keep)
{
    belay__run_queue *queue = &t->runner.queue;
    for (unsigned number;
         belay__run_queue_size(queue) > keep && (number = find_idle(t, now_ns, work));) {
        belay__local_queue_spill(queue);
        size_t queued = belay__min(queue->count, UINT64_C(2) * GIFT_MAX);
        size_t spawned = belay__min(queue->spawned_count, UINT64_C(2) * GIFT_MAX);
        claim(t->runner.system, number);
        if (spawned >= queued)
            give_spawned(t, spawned / 2, number);
        else
            give_queued(t, (queued + (!keep || spawned)) / 2, number);
    }
}

void belay__balance_share(belay__thread *t, uint64_t now_ns)
{
    unsigned partner = t->balance.partner ? t->balance.partner : t->runner.owner - 1;
    if (is_light(t) && t->balance.was_busy && is_backing_off(t->worker, now_ns) &&
        !belay__load_relaxed(belay__worker_at(t->runner.system, partner)->held_up))
        give_all(t, partner);
    else if (t->runner.system->config.workers > 1 && !keeps_up_with_sockets(t, now_ns))
        give_halves(t, now_ns, weight_of(t), 1);
}

void belay__balance_evacuate(belay__thread *t, uint64_t now_ns, uint64_t age_ns)
{
    belay_system *system = t->runner.system;
    t->slice.continued = false;
    /* A turn may only seem long because it sends so much. For a short while, its receivers are then
     * better off staying. */
    if (age_ns < FLOOD_GRACE_NS && t->runner.items * CROSSING_NS > age_ns)
        return;
    give_halves(t, now_ns, HEAVY, 0);
    if (age_ns < FLOOD_GRACE_NS)
        return;
    /* By now a busy worker is better than none. */
    belay__store_relaxed(t->worker->held_up, true);
    for (unsigned asked = 0; asked < system->config.workers; asked++) {
        unsigned number = 1 + t->balance.next_to_ask++ % system->config.workers;
        if (!belay__load_relaxed(belay__worker_at(system, number)->held_up)) {
            give_all(t, number);
            return;
        }
    }
}
