/* A plain envelope goes from the local queue or a mailbox straight to its handler, with no atomic
 * read-modify-write, no malloc and no jump buffer of its own. All else takes belay__actor_step. */
#include "sched/loop.h"

#include "actor/step.h"
#include "actor/turn.h"
#include "mailbox/deliver.h"
#include "mailbox/mailbox.h"
#include "mailbox/transaction.h"
#include "worker/alarm.h"
#include "worker/poll.h"

/* A busy worker asks its poller this often. */
enum { POLL_EVERY_NS = 50000 };

void belay__thread_take_worker(belay__thread *t, unsigned number, uint64_t work_ns)
{
    belay__runner *r = &t->runner;
    t->worker = belay__worker_at(r->system, number);
    r->owner = number;
    r->ctx.cache.arena = &t->worker->arena;
    r->ctx.cache.is_busy = true;
    belay__slice_init(&t->slice, work_ns);
    t->balance = (belay__balance){.window_began_ns = work_ns};
    belay__store_relaxed(t->worker->held_up, false);
    if (!(belay__load_relaxed(r->ctx.attention) & BELAY__FENCED))
        belay__store_relaxed(r->owner_bits, belay__key_with_owner(0, number));
}

/* == Gathering work == */

static void take_notification(belay__thread *t, belay__cell *cell, uint64_t work_ns)
{
    belay__runner *r = &t->runner;
    belay__wakeup wakeup = {0};
    belay__cell_lock(cell);
    cell->notified = false;
    uint64_t key = belay__cell_key(cell);
    unsigned owner = belay__key_owner(key);
    t->balance.window_notifications++;
    unsigned place =
        owner == r->owner && !cell->next ? belay__balance_place(t, cell, work_ns) : owner;
    if (owner != r->owner) {
        if (belay__owner_is_worker(owner) && key & BELAY__HAS_WORK)
            wakeup = belay__notification_push(r->system, cell);
    } else if (place != owner) {
        wakeup = belay__cell_move(r->system, cell, place);
    } else if (key & BELAY__HAS_WORK && !cell->next) {
        /* This saves taking the lock again. A queued cell may be running, and keeps its flag: that
         * may be a wake-up which its step has already passed. */
        belay__mailbox_collect_locked(r, cell);
        belay__run_queue_push(&r->queue, cell);
    }
    belay__cell_unlock(cell);
    belay__wakeup_send(wakeup);
}

/* Takes them in the order in which they came. */
static void take_notifications(belay__thread *t, uint64_t work_ns)
{
    belay_system *system = t->runner.system;
    /* Acquire: pairs with belay__notification_push. */
    uint32_t index =
        atomic_exchange_explicit(&t->worker->notified, BELAY__NO_CELL, memory_order_acquire);
    uint32_t first = BELAY__NO_CELL;
    while (index != BELAY__NO_CELL) {
        belay__cell *cell = belay__cell_at(system, index);
        uint32_t next = cell->next_notified;
        cell->next_notified = first;
        first = index;
        index = next;
    }
    while (first != BELAY__NO_CELL) {
        belay__cell *cell = belay__cell_at(system, first);
        first = cell->next_notified;
        take_notification(t, cell, work_ns);
    }
}

void belay__worker_poll(belay__thread *t, uint64_t work_ns)
{
    belay__poll_events events;
    events.count = belay__poller_wait(t->worker->poller, 0, events.ready);
    belay__polls_fire(&t->runner, t->runner.owner, &events, false);
    t->polled_ns = work_ns;
}

void belay__worker_gather(belay__thread *t, belay__time time)
{
    belay__worker *worker = t->worker;
    belay__alarms_fire(&t->runner, worker, time.now_ns);
    if (belay__load_relaxed(worker->notified) != BELAY__NO_CELL)
        take_notifications(t, time.work_ns);
}

/* Tells the watchdog that the turn which it asked about has ended. Returns whether it had asked. */
static bool answer_probe(belay__thread *t)
{
    /* Relaxed: it carries no data, and the watchdog looks again once the thread stands still. */
    _Atomic uint8_t *attention = &t->runner.ctx.attention;
    if (belay__likely(!(belay__load_relaxed(*attention) & BELAY__PROBED)))
        return false;
    atomic_fetch_and_explicit(attention, (uint8_t)~BELAY__PROBED, memory_order_relaxed);
    if (t->worker)
        belay__store_relaxed(t->worker->held_up, false);
    return true;
}

bool belay__worker_plan(belay__thread *t, belay__time time)
{
    belay__runner *r = &t->runner;
    belay__slice_summary slice = belay__slice_end(&t->slice, &r->queue, time.work_ns);
    belay__balance_note(t, slice, time.work_ns);
    belay__worker_gather(t, time);
    answer_probe(t);
    if (!belay__run_queue_size(&r->queue)) {
        belay__balance_idle(t);
        return false;
    }
    if (belay__load_relaxed(t->worker->poll_count) && time.work_ns - t->polled_ns >= POLL_EVERY_NS)
        belay__worker_poll(t, time.work_ns);
    if (belay__load_relaxed(t->worker->idle))
        belay__store_relaxed(t->worker->idle, false);
    belay__balance_share(t, time.work_ns);
    return true;
}

bool belay__worker_try_sleep(belay__thread *t)
{
    /* A few cached blocks could keep many slabs of a burst from being given back. */
    if (t->runner.ctx.cache.has_spilled)
        belay__cache_flush(&t->runner.ctx.cache);
    /* Sequentially consistent: see belay__worker_wake. */
    uint32_t empty = BELAY__NO_CELL;
    return atomic_compare_exchange_strong(&t->worker->notified, &empty, BELAY__ASLEEP);
}

/* == Turns == */

/* What follows a turn or a step. With any but the first, the cell has been put where it belongs. */
typedef enum after { GO_ON, NEXT_CELL, END_SLICE } after;

/* If the worker was lost meanwhile, the cell goes back to one. */
static void requeue(belay__thread *t, belay__cell *cell)
{
    if (t->worker) {
        belay__run_queue_push(&t->runner.queue, cell);
    } else {
        belay__outbox_flush(&t->runner);
        belay__cell_hand_back(&t->runner, cell);
    }
}

/* A probe means that the slice has gone on for milliseconds, whatever its turns were thought to
 * take.
 */
static after after_slow_path(belay__thread *t, belay__outcome outcome)
{
    belay__cell *cell = t->runner.cell;
    bool ends_slice = answer_probe(t) || !t->worker;
    if (outcome == BELAY__GONE)
        return ends_slice ? END_SLICE : NEXT_CELL;
    if (ends_slice) {
        cell->burst = belay__min(cell->burst, BELAY__BURST_FIRST) & UINT8_MAX;
        requeue(t, cell);
        return END_SLICE;
    }
    if (outcome == BELAY__LATER) {
        belay__outbox_flush(&t->runner);
        requeue(t, cell);
        return NEXT_CELL;
    }
    if (outcome == BELAY__MORE || belay__cell_key(cell) & BELAY__HAS_WORK)
        return GO_ON;
    cell->next = NULL;
    return NEXT_CELL;
}

BELAY__NOINLINE static after finish_slowly(belay__thread *t)
{
    belay__ctx_enter(&t->runner.ctx, true);
    belay__turn_finish(&t->runner);
    return after_slow_path(t, BELAY__MORE);
}

BELAY__NOINLINE static after step_slowly(belay__thread *t)
{
    return after_slow_path(t, belay__actor_step(&t->runner));
}

/* Runs the handler on an envelope for which `direct` is meant. False if the turn needs
 * finish_slowly(). */
BELAY__INLINE bool handle(belay__runner *r, belay__cell *cell, belay__envelope *envelope,
                          belay_receive_fn *direct)
{
    _Static_assert(offsetof(belay_msg, size) == sizeof(uint32_t), "they are copied as one");
    belay_ctx *ctx = &r->ctx;
    r->envelope = envelope;
    memcpy(&ctx->msg, (char *)envelope + offsetof(belay__envelope, type), 2 * sizeof(uint32_t));
    ctx->msg.sender = envelope->sender;
    ctx->msg.data = envelope + 1;
    if (belay__unlikely(direct == BELAY__DIRECT_TRANSACTION)) {
        belay__transaction_begin(r);
        direct = cell->instance->receive;
    }

    belay__ctx_leave(ctx);
    direct(ctx, cell->state, &ctx->msg);
    belay__ctx_announce(ctx);

    if (belay__unlikely(ctx->alerts | belay__ctx_attention(ctx)))
        return false;
    if (belay__unlikely(r->batch.count)) {
        belay__batch_commit(r, &r->batch);
        if (belay__unlikely(ctx->alerts))
            return false;
    }
    ctx->transaction = NULL;
    belay__store_relaxed(cell->handled, belay__load_relaxed(cell->handled) + 1);
    belay__plain_free(&ctx->cache, envelope);
    return true;
}

/* The cell's handler, if a plain envelope may go straight to it now. */
BELAY__INLINE belay_receive_fn *direct_of(const belay_ctx *ctx, const belay__cell *cell)
{
    if (belay__unlikely(cell->direct == BELAY__DIRECT_TRANSACTION) &&
        !belay__undo_has_room(ctx, cell->spec->state_bytes))
        return NULL;
    return belay__unlikely(belay__cell_key(cell) & BELAY__HAS_SYSMSGS) ? NULL : cell->direct;
}

/* Whether the cell needs another step after a turn. */
BELAY__INLINE bool has_more(const belay__cell *cell)
{
    return cell->mailbox.last || belay__unlikely(belay__cell_key(cell) & BELAY__HAS_WORK) ||
           belay__unlikely(!cell->direct);
}

BELAY__INLINE after take_turn(belay__thread *t, belay__cell *cell)
{
    belay_receive_fn *direct = direct_of(&t->runner.ctx, cell);
    belay__envelope *envelope = NULL;
    if (belay__likely(direct && cell->mailbox.last &&
                      cell->mailbox.last->next->size <= BELAY__SEGMENT))
        envelope = belay__envelopes_take(&cell->mailbox, &t->runner.ctx.cache);
    if (belay__unlikely(!envelope))
        return step_slowly(t);
    belay__mailbox_discount(cell, belay__usage_of(envelope->size));
    return handle(&t->runner, cell, envelope, direct) ? GO_ON : finish_slowly(t);
}

/* == Slices == */

/* Runs the cell until it has nothing to do or its burst is over. False ends the slice. */
BELAY__INLINE bool run_cell(belay__thread *t, belay__cell *cell)
{
    belay__slice *slice = &t->slice;
    uint32_t burst = UINT32_C(1) << cell->burst, granted = slice->turns_left;
    t->runner.cell = cell;
    for (uint32_t taken = 1;; taken++) {
        slice->turns_left--;
        after next = take_turn(t, cell);
        if (belay__unlikely(next != GO_ON))
            return next == NEXT_CELL;
        if (!has_more(cell)) {
            cell->next = NULL;
            return true;
        }
        if (belay__unlikely(taken == burst || taken == granted)) {
            belay__slice_interrupt(slice, &t->runner.queue, cell, taken);
            return false;
        }
    }
}

/* For a turn whose caller will not go on with the cell. False ends the slice. */
static bool finish_last_turn(belay__thread *t)
{
    if (finish_slowly(t) == END_SLICE)
        return false;
    belay__cell *cell = t->runner.cell;
    cell->next = NULL;
    if (has_more(cell))
        belay__run_queue_push(&t->runner.queue, cell);
    return true;
}

/* Runs the local queue until it is empty or the slice's turns are used up. False ends the slice. */
BELAY__NOINLINE static bool run_local_queue(belay__thread *t)
{
    belay__runner *r = &t->runner;
    belay__run_queue *queue = &r->queue;
    /* The position is kept in a register: a load of it would wait for the last turn's stores, and
     * all of this turn for that load. */
    uint32_t out = queue->out, end = out + t->slice.turns_left;
    while (out != queue->in && out != end) {
        belay__delivery delivery = queue->local[out++ % BELAY__LOCAL_QUEUE_SIZE];
        belay__cell *cell = delivery.cell;
        belay_receive_fn *direct = direct_of(&r->ctx, cell);
        queue->out = out;
        t->slice.turns_left = end - out;
        if (belay__unlikely(!direct)) {
            belay__delivery_divert(queue, delivery);
            continue;
        }
        r->cell = cell;

        if (belay__unlikely(!handle(r, cell, delivery.envelope, direct)))
            return finish_last_turn(t);
        cell->next = NULL;
        if (belay__unlikely(has_more(cell)))
            belay__run_queue_push(queue, cell);
    }
    t->slice.is_local_unfinished = out != queue->in;
    return true;
}

/* The local queue has a place in each round of the list, as if it were one cell. New cells take
 * turns with both. */
BELAY__NOINLINE static void run_cells(belay__thread *t)
{
    belay__slice *slice = &t->slice;
    belay__run_queue *queue = &t->runner.queue;
    for (bool goes_on = true; goes_on && slice->turns_left;) {
        bool has_local = queue->out != queue->in;
        slice->is_spawned_next = !slice->is_spawned_next;
        if (queue->spawned_count && !slice->continued &&
            (slice->is_spawned_next || (!queue->count && !has_local))) {
            goes_on = run_cell(t, belay__spawned_remove(queue, &queue->spawned));
        } else if (queue->count && (slice->continued || slice->round_left || !has_local)) {
            slice->round_left -= slice->round_left && !slice->continued;
            slice->continued = false;
            belay__cell *cell = belay__run_queue_pop(queue);
            if (queue->count) { /* a long queue is out of the cache by the time that it is run */
                __builtin_prefetch(queue->head->next);
                __builtin_prefetch(queue->head->mailbox.last);
                __builtin_prefetch(queue->head->state);
            }
            goes_on = run_cell(t, cell);
        } else if (has_local) {
            goes_on = run_local_queue(t);
            slice->round_left = queue->count;
        } else {
            return;
        }
    }
}

void belay__worker_run(belay__thread *t)
{
    belay__runner *r = &t->runner;
    sigjmp_buf landing;
    belay__cache_restock(&r->ctx.cache);
    belay__fast_path_open(r);
    r->ctx.landing = &landing;
    if (!sigsetjmp(landing, 0) || finish_last_turn(t))
        run_cells(t);
    r->ctx.landing = NULL;
    r->cell = NULL;
    r->envelope = NULL;
    belay__outbox_flush(r);
    if (r->ctx.releases)
        belay__ctx_run_releases(&r->ctx);
}

/* == An actor's own thread == */

belay__thread_state belay__own_thread_step(belay__thread *t, belay__waker *waker)
{
    belay__runner *r = &t->runner;
    belay__cell *cell = r->cell;
    if (waker->dismissed)
        return BELAY__THREAD_DONE;
    belay__outcome outcome = belay__actor_step(r);
    belay__ctx_run_releases(&r->ctx);
    bool was_probed = answer_probe(t);
    if (outcome == BELAY__GONE)
        return BELAY__THREAD_DONE;
    if (was_probed)
        belay__store_relaxed(cell->extra->placing.hung, false);
    if (outcome != BELAY__IDLE)
        return BELAY__THREAD_AWAKE;

    belay__cell_lock(cell);
    bool sleeps = waker->asleep = !(belay__load_relaxed(cell->key) & BELAY__HAS_WORK);
    belay__cell_unlock(cell);
    return sleeps ? BELAY__THREAD_ASLEEP : BELAY__THREAD_AWAKE;
}
