/* A plain envelope goes from the local queue or a mailbox straight to its handler, with no atomic
 * read-modify-write, no malloc and no jump buffer of its own. All else takes belay__actor_step. */
#include "sched/loop.h"

#include "actor/step.h"
#include "actor/turn.h"
#include "mailbox/deliver.h"
#include "mailbox/local_queue.h"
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
    const belay__cell *cell = t->runner.cell;
    return after_slow_path(t, cell->direct && !cell->mailbox.last ? BELAY__IDLE : BELAY__MORE);
}

/* A step reads more of an actor than a plain turn does, and steps tend to come in runs. So each
 * fetches one link further along the chain from a cell to its timer or request. */
static void prefetch_step(const belay__thread *t)
{
    const belay__run_queue *queue = &t->runner.queue;
    const belay__instance *instance = t->runner.cell->instance;
    if (instance)
        __builtin_prefetch(instance->sources.only);
    if (queue->count < 2)
        return;
    __builtin_prefetch(queue->head->instance);
    __builtin_prefetch(queue->head->extra);
    if (queue->head->state)
        __builtin_prefetch((const char *)queue->head->state + BELAY__LINE_BYTES);
    __builtin_prefetch(&queue->head->next->spec);
}

BELAY__NOINLINE static after step_slowly(belay__thread *t)
{
    prefetch_step(t);
    belay__outcome outcome = belay__actor_step(&t->runner);
    /* With `direct` set and no mail, a further step would only find that there is nothing to do. */
    const belay__cell *cell = t->runner.cell;
    bool is_idle = outcome == BELAY__MORE && cell->direct && !cell->mailbox.last;
    return after_slow_path(t, is_idle ? BELAY__IDLE : outcome);
}

/* Calls the handler on the plain envelope in r->envelope, whose header is in r->ctx.msg. False if
 * the turn needs finish_slowly(); else the envelope is the caller's again. */
BELAY__INLINE bool call_handler(belay__runner *r, belay__cell *cell, belay_receive_fn *receive)
{
    belay_ctx *ctx = &r->ctx;
    belay__ctx_leave(ctx);
    receive(ctx, cell->state, &ctx->msg);
    belay__ctx_announce(ctx);
    return belay__likely(!(ctx->alerts | belay__ctx_attention(ctx)));
}

BELAY__NOINLINE static bool call_as_transaction(belay__runner *r, belay__cell *cell)
{
    belay__transaction_begin(r);
    if (!call_handler(r, cell, cell->instance->receive))
        return false;
    belay__batch_commit(r, &r->batch);
    if (belay__unlikely(r->ctx.alerts))
        return false;
    r->ctx.transaction = NULL;
    return true;
}

BELAY__INLINE bool is_handler(belay_receive_fn *direct)
{
    return belay__likely((uintptr_t)direct > (uintptr_t)BELAY__DIRECT_TRANSACTION);
}

/* Whether a plain envelope may go straight to `direct`, which is the cell's. */
BELAY__INLINE bool is_direct(const belay__runner *r, const belay__cell *cell,
                             belay_receive_fn *direct)
{
    if (belay__unlikely(belay__cell_key(cell) & BELAY__HAS_SYSMSGS))
        return false;
    return is_handler(direct) || (direct && belay__undo_has_room(&r->ctx, cell->spec->state_bytes));
}

BELAY__INLINE void show_header(belay__runner *r, const belay__envelope *envelope)
{
    _Static_assert(offsetof(belay_msg, sender) == 2 * sizeof(uint32_t), "they are copied as one");
    memcpy(&r->ctx.msg, (const char *)envelope + offsetof(belay__envelope, type), sizeof(uint64_t));
    r->ctx.msg.sender = envelope->sender;
}

/* Makes a plain envelope the turn's message. */
BELAY__INLINE void show(belay__runner *r, belay__envelope *envelope)
{
    r->envelope = envelope;
    r->ctx.msg.data = envelope + 1;
    show_header(r, envelope);
}

/* Takes the message that is shown through its turn. The result is as for call_handler(). */
BELAY__INLINE bool handle(belay__runner *r, belay__cell *cell, belay_receive_fn *direct)
{
    if (belay__unlikely(
            !(is_handler(direct) ? call_handler(r, cell, direct) : call_as_transaction(r, cell))))
        return false;
    belay__store_relaxed(cell->handled, belay__load_relaxed(cell->handled) + 1);
    return true;
}

/* A request, an answer, a tick or a frame needs more than its handler, but while `direct` is set it
 * needs none of a step's other checks. Anything else takes a step. */
BELAY__NOINLINE static after take_special_turn(belay__thread *t, belay__cell *cell)
{
    belay__runner *r = &t->runner;
    belay__envelope *envelope = belay__envelopes_first(cell->mailbox);
    belay_receive_fn *direct = cell->direct;
    if (!envelope || envelope->size <= BELAY__SEGMENT || !is_direct(r, cell, direct))
        return step_slowly(t);
    belay__source *source = belay__source_of(envelope);
    if (source ? belay__source_is_withdrawn(source) : belay__type_is_pill(envelope->type))
        return step_slowly(t);
    belay__envelopes_pop(&cell->mailbox);
    belay__mailbox_discount(cell, belay__envelope_usage(envelope));

    if (!source || !source->filter || source->filter->admit(r, source->filter)) {
        belay__turn_open(r, envelope);
        if (!(is_handler(direct) ? call_handler(r, cell, direct) : call_as_transaction(r, cell)))
            return finish_slowly(t);
        r->ctx.msg.buffer = NULL; /* handle() sets only the other fields */
        r->ctx.msg.tag = 0;
        belay__turn_handled(r, envelope);
    }
    return after_slow_path(t, cell->direct && !cell->mailbox.last ? BELAY__IDLE : BELAY__MORE);
}

/* Whether the cell needs another step after a turn that needed nothing more itself. */
BELAY__INLINE bool has_more(const belay__cell *cell)
{
    return cell->mailbox.last || belay__unlikely(belay__cell_key(cell) & BELAY__HAS_WORK);
}

BELAY__INLINE after after_turn(belay__cell *cell)
{
    if (has_more(cell))
        return GO_ON;
    cell->next = NULL;
    return NEXT_CELL;
}

/* == Slices == */

/* Takes up to `*turns` of the messages in the segment that begins the mailbox, one after another in
 * the same envelope, and counts them off. False if the last turn needs finish_slowly(). */
BELAY__INLINE bool run_segment(belay__runner *r, belay__cell *cell, belay__segment *segment,
                               belay__envelope *envelope, uint32_t *turns)
{
    belay_receive_fn *direct = cell->direct;
    r->envelope = envelope;
    r->ctx.msg.data = envelope + 1;
    for (bool is_last = false; !is_last;) {
        belay_msg msg = belay__segment_view(segment, segment->read);
        if (belay__unlikely(msg.size > BELAY__SMALL_MESSAGE_BYTES))
            break;
        belay__pair_store(&envelope->type, msg.type, msg.size);
        envelope->sender = msg.sender;
        show_header(r, envelope);
        belay__copy_small(envelope + 1, msg.data, msg.size);
        belay__mailbox_discount(cell, belay__usage_of(msg.size));
        is_last = belay__segment_skip(&cell->mailbox, &r->ctx.cache, segment, msg.size);
        --*turns;
        if (!handle(r, cell, direct))
            return false;
        if (belay__unlikely(!*turns || !is_direct(r, cell, direct = cell->direct)))
            break;
    }
    belay__cache_free(&r->ctx.cache, envelope, BELAY__LINE_BYTES);
    return true;
}

/* Takes one or more of the cell's turns or steps, up to `*turns`, and counts them off. */
BELAY__INLINE after take_turns(belay__thread *t, belay__cell *cell, uint32_t *turns)
{
    belay__runner *r = &t->runner;
    belay__envelope *first = belay__envelopes_first(cell->mailbox), *envelope = NULL;
    belay_receive_fn *direct = cell->direct;
    if (belay__likely(first && first->size <= BELAY__SEGMENT && is_direct(r, cell, direct))) {
        belay__segment *segment = (belay__segment *)first;
        if (first->size == BELAY__SEGMENT &&
            belay__segment_view(segment, segment->read).size <= BELAY__SMALL_MESSAGE_BYTES &&
            (envelope = belay__cache_try(&r->ctx.cache, BELAY__LINE_BYTES)))
            return run_segment(r, cell, segment, envelope, turns) ? after_turn(cell)
                                                                  : finish_slowly(t);
        envelope = belay__envelopes_take(&cell->mailbox, &r->ctx.cache);
    }
    --*turns;
    if (belay__unlikely(!envelope))
        return take_special_turn(t, cell);
    belay__mailbox_discount(cell, belay__usage_of(envelope->size));
    show(r, envelope);
    if (belay__unlikely(!handle(r, cell, direct)))
        return finish_slowly(t);
    belay__plain_free(&r->ctx.cache, envelope);
    return after_turn(cell);
}

/* Runs the cell until it has nothing to do or its burst is over. False ends the slice. */
BELAY__INLINE bool run_cell(belay__thread *t, belay__cell *cell)
{
    belay__slice *slice = &t->slice;
    uint32_t granted = (uint32_t)belay__min(UINT32_C(1) << cell->burst, slice->turns_left);
    uint32_t turns = granted;
    t->runner.cell = cell;
    slice->turns_left--; /* now, as a throw never comes back here */
    after next;
    do
        next = take_turns(t, cell, &turns);
    while (next == GO_ON && turns);
    slice->turns_left -= granted - turns - 1;
    if (next == GO_ON)
        belay__slice_interrupt(slice, &t->runner.queue, cell, granted);
    return next == NEXT_CELL;
}

/* For a turn whose caller will not go on with the cell. False ends the slice. */
static bool finish_last_turn(belay__thread *t)
{
    after next = finish_slowly(t);
    if (next == GO_ON)
        belay__run_queue_push(&t->runner.queue, t->runner.cell);
    return next != END_SLICE;
}

/* Runs the local queue until it is empty or the slice's turns are used up. False ends the slice. */
BELAY__NOINLINE static bool run_local_queue(belay__thread *t)
{
    belay__runner *r = &t->runner;
    belay__run_queue *queue = &r->queue;
    /* The position is kept in a register: a load of it would wait for the last turn's stores, and
     * all of this turn for that load. */
    uint32_t out = queue->out, end = out + t->slice.turns_left;
    do {
        belay__envelope **slot = belay__local_slot(queue, out++), *envelope = *slot;
        belay__cell *cell = belay__local_cell(envelope);
        belay_receive_fn *direct = cell->direct;
        t->slice.turns_left = end - out;
        if (belay__unlikely(!is_direct(r, cell, direct))) {
            belay__local_queue_divert(queue);
            continue;
        }
        *slot = NULL;
        queue->out = out;
        r->cell = cell;
        show(r, envelope);
        if (belay__unlikely(!handle(r, cell, direct)))
            return finish_last_turn(t);
        *slot = envelope;
        cell->next = NULL;
        if (belay__unlikely(has_more(cell)))
            belay__run_queue_push(queue, cell);
    } while (belay__likely(out != end) && belay__likely(out != queue->in));
    t->slice.is_local_unfinished = out != queue->in;
    return true;
}

/* A long queue is out of the processor's cache by the time that it is run. */
BELAY__INLINE void prefetch_turn(const belay__cell *cell)
{
    __builtin_prefetch(cell->next);
    __builtin_prefetch(cell->mailbox.last);
    __builtin_prefetch(cell->state);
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
            if (queue->count)
                prefetch_turn(queue->head);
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
