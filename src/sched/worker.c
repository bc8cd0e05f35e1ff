/* A worker's loop. Plain envelopes go from the local queue or a mailbox straight to their handler,
 * with no atomic read-modify-write, no malloc and no jump buffer of their own; all else takes
 * belay__actor_step. */
#include "sched/threaded.h"

#include "actor/perform.h"
#include "mailbox/mailbox.h"
#include "os/thread.h"
#include "supervise/executor.h"

/* The most turns that an actor takes in a row while others wait. */
enum { QUANTUM = 64 };

void belay__worker_take_post(belay__thread *t, unsigned number)
{
    t->post = &t->scheduler->posts[number];
    t->runner.owner = number;
    t->runner.ctx.direct = true;
    belay__store_relaxed(t->runner.stamp, belay__key_with_owner(0, number));
    t->fresh = BELAY__QUEUE_END;
    t->fresh_cursor = &t->fresh;
    t->fuel = t->slice_turns = 1;
    t->slice_began_ns = t->window_began_ns = belay__clock_ns();
}

void belay__worker_adopt(belay__thread *t, belay__cell *cell)
{
    belay__cell_lock(&t->runner, cell);
    belay__cell_set_key(cell,
                        belay__key_with_owner(belay__load_relaxed(cell->key), t->runner.owner));
    belay__cell_unlock(cell);
    t->slice_spawns++;
    if (belay__load_relaxed(t->runner.cell->handled) > 0) {
        belay__runner_schedule(&t->runner, cell);
        return;
    }
    cell->next = *t->fresh_cursor;
    *t->fresh_cursor = cell;
    t->fresh_cursor = &cell->next;
}

BELAY__INLINE belay__cell *next_cell(belay__thread *t)
{
    belay__runner *r = &t->runner;
    if (belay__unlikely(t->fresh != BELAY__QUEUE_END)) {
        t->fresh_turn = !t->fresh_turn;
        if (t->fresh_turn || r->head == BELAY__QUEUE_END) {
            belay__cell *cell = t->fresh;
            t->fresh = cell->next;
            t->fresh_cursor = &t->fresh;
            return cell;
        }
    }
    if (r->head == BELAY__QUEUE_END)
        return NULL;
    belay__cell *cell = belay__runner_pop(r);
    if (r->head != BELAY__QUEUE_END) { /* a long queue is out of the cache by the time it is run */
        __builtin_prefetch(r->head->next);
        __builtin_prefetch(r->head->head);
        __builtin_prefetch(r->head->state);
    }
    return cell;
}

/* The cell's time is up for now. If the post was lost meanwhile, the cell goes back to one. */
static void put_back(belay__thread *t, belay__cell *cell)
{
    cell->next = NULL;
    if (t->post)
        belay__runner_schedule(&t->runner, cell);
    else
        belay__post_give(&t->runner, cell, belay__post_next(t->scheduler));
}

/* Whether the watchdog had asked after this thread, which then should look around. */
static bool was_slow(belay__thread *t)
{
    bool nudged = belay__load_relaxed(t->runner.ctx.attention) & BELAY__NUDGED;
    belay__thread_progress(t);
    return nudged || !t->post;
}

typedef enum after { GO_ON, NEXT_CELL, END_SLICE } after;

BELAY__NOINLINE static after finish_slowly(belay__thread *t)
{
    belay__ctx_enter(&t->runner.ctx, true);
    belay__local_queue_let_go(&t->runner);
    belay__turn_finish(&t->runner);
    if (!was_slow(t))
        return GO_ON;
    put_back(t, t->runner.cell);
    return END_SLICE;
}

BELAY__NOINLINE static after step_slowly(belay__thread *t)
{
    belay__cell *cell = t->runner.cell;
    belay__outcome outcome = belay__actor_step(&t->runner);
    bool slow = was_slow(t);
    if (outcome == BELAY__GONE)
        return slow ? END_SLICE : NEXT_CELL;
    if (slow) {
        put_back(t, cell);
        return END_SLICE;
    }
    if (outcome == BELAY__LATER) {
        belay__outbox_flush(&t->runner);
        put_back(t, cell);
        return NEXT_CELL;
    }
    if (outcome == BELAY__MORE || belay__cell_key(cell) & BELAY__HAS_WORK)
        return GO_ON;
    cell->next = NULL;
    return NEXT_CELL;
}

/* Runs the handler on a plain envelope. False if the turn needs finish_slowly(). */
BELAY__INLINE bool handle(belay__runner *r, belay__cell *cell, belay__envelope *envelope,
                          belay_receive_fn *receive, bool transactional)
{
    belay_ctx *ctx = &r->ctx;
    r->envelope = envelope;
    ctx->msg.sender = envelope->sender;
    ctx->msg.data = envelope + 1;
    if (transactional)
        belay__transaction_begin(r);
    belay__ctx_leave(ctx);
    receive(ctx, cell->state, &ctx->msg);
    belay__ctx_announce(ctx);
    if (belay__unlikely(ctx->alerts | belay__ctx_attention(ctx)))
        return false;
    if (transactional)
        belay__transaction_end_quietly(r);
    belay__store_relaxed(cell->handled, belay__load_relaxed(cell->handled) + 1);
    return true;
}

/* `size_field` is the envelope's, as a constant if the caller knows it. */
BELAY__INLINE after call(belay__thread *t, belay__cell *cell, belay__envelope *envelope,
                         uint32_t size_field, belay_receive_fn *receive, bool transactional)
{
    belay__mailbox_pop(cell);
    belay__mailbox_discount(cell, belay__usage_of(belay__plain_size(size_field)));
    belay__pair_store(&t->runner.ctx.msg.type, envelope->type, belay__plain_size(size_field));
    if (!handle(&t->runner, cell, envelope, receive, transactional))
        return finish_slowly(t);
    belay__cache_free(&t->runner.ctx.cache, envelope, belay__plain_block(size_field));
    return GO_ON;
}

BELAY__INLINE bool is_plain(belay_receive_fn *direct)
{
    return belay__likely((uintptr_t)direct > (uintptr_t)BELAY__DIRECT_TRANSACTION);
}

BELAY__INLINE bool has_more(const belay__cell *cell)
{
    return cell->head || belay__unlikely(belay__cell_key(cell) & BELAY__HAS_WORK);
}

BELAY__INLINE after take_turn(belay__thread *t, belay__cell *cell)
{
    belay__envelope *envelope = cell->head;
    belay_receive_fn *receive = cell->direct;
    if (belay__unlikely(!envelope || belay__cell_key(cell) & BELAY__HAS_SYSMSGS))
        return step_slowly(t);
    const uint32_t roomy_word = BELAY__WORD_BYTES | BELAY__ROOMY, size_field = envelope->size;
    if (is_plain(receive)) {
        if (belay__likely(size_field == roomy_word))
            return call(t, cell, envelope, roomy_word, receive, false);
        if (belay__likely(size_field == BELAY__WORD_BYTES))
            return call(t, cell, envelope, BELAY__WORD_BYTES, receive, false);
        if (size_field != BELAY__EXTENDED)
            return call(t, cell, envelope, size_field, receive, false);
    } else if (receive && size_field != BELAY__EXTENDED) {
        return call(t, cell, envelope, size_field, cell->extra->instance.receive, true);
    }
    return step_slowly(t);
}

/* Runs the cell until it has nothing to do or its time is up. False ends the slice. */
BELAY__INLINE bool run_cell(belay__thread *t, belay__cell *cell, uint32_t *fuel)
{
    t->runner.cell = cell;
    for (;;) {
        t->fuel = --*fuel;
        after next = take_turn(t, cell);
        if (belay__unlikely(next != GO_ON))
            return next == NEXT_CELL;
        if (!has_more(cell) && belay__likely(cell->direct)) {
            cell->next = NULL;
            return true;
        }
        if (belay__unlikely(*fuel % QUANTUM == 0)) {
            put_back(t, cell);
            return true;
        }
    }
}

/* For a turn whose caller will not go on with the cell. False ends the slice. */
static bool end_turn_slowly(belay__thread *t)
{
    if (finish_slowly(t) == END_SLICE)
        return false;
    belay__cell *cell = t->runner.cell;
    if (has_more(cell) || !cell->direct)
        put_back(t, cell);
    else
        cell->next = NULL;
    return true;
}

/* Takes up to `turns` from the local queue, and no more than there is fuel. False ends the slice.
 */
BELAY__NOINLINE static bool run_local_queue(belay__thread *t, uint32_t turns)
{
    _Static_assert(offsetof(belay_msg, size) == sizeof(uint32_t),
                   "type and size are copied as one");
    belay__runner *r = &t->runner;
    turns = turns < t->fuel ? turns : t->fuel;
    t->fuel -= turns; /* in advance, as a throw never comes back here */
    /* A load of `out` would wait for the last turn's stores, and all of this turn for that load. */
    for (uint32_t out = r->local_queue.out; turns && out != r->local_queue.in; turns--) {
        belay__slot *slot = *belay__local_queue_at(&r->local_queue, out++);
        belay__cell *cell = slot->cell;
        belay__envelope *envelope = &slot->envelope;
        belay_receive_fn *receive = cell->direct;
        if (belay__unlikely(belay__cell_key(cell) & BELAY__HAS_SYSMSGS) ||
            (!is_plain(receive) && !receive)) {
            belay__local_queue_divert(r);
            continue;
        }
        r->local_queue.out = out;
        r->cell = cell;
        memcpy(&r->ctx.msg, (char *)envelope + offsetof(belay__envelope, type),
               2 * sizeof(uint32_t));
        bool quiet = is_plain(receive)
                         ? handle(r, cell, envelope, receive, false)
                         : handle(r, cell, envelope, cell->extra->instance.receive, true);
        if (belay__unlikely(!quiet)) {
            t->fuel += turns - 1;
            return end_turn_slowly(t);
        }
        cell->next = NULL;
        if (belay__unlikely(has_more(cell)))
            belay__runner_schedule(r, cell);
    }
    t->fuel += turns;
    return true;
}

/* Runs until the fuel or the work runs out. The local queue gets as many turns as the queue has
 * had. */
BELAY__NOINLINE static void run_slice(belay__thread *t)
{
    for (uint32_t fuel = t->fuel; fuel;) {
        uint32_t before = fuel;
        belay__cell *cell = next_cell(t);
        if (cell && !run_cell(t, cell, &fuel))
            return;
        if (!belay__local_queue_is_empty(&t->runner.local_queue)) {
            if (!run_local_queue(t, cell ? before - fuel : QUANTUM))
                return;
            fuel = t->fuel;
        } else if (!cell) {
            return;
        }
    }
}

static bool has_work(const belay__thread *t)
{
    return t->runner.head != BELAY__QUEUE_END || t->fresh != BELAY__QUEUE_END ||
           !belay__local_queue_is_empty(&t->runner.local_queue);
}

static void between_slices(belay__thread *t)
{
    belay__outbox_flush(&t->runner);
    uint64_t now_ns = belay__clock_ns();
    belay__slice_end(t, now_ns);
    belay__post_answer(t, now_ns);
    while (!has_work(t) && !belay__load_relaxed(t->scheduler->closing)) {
        now_ns = t->slice_began_ns = belay__post_wait(t, now_ns);
        belay__post_answer(t, now_ns);
    }
    belay__thread_progress(t);
    if (t->scheduler->post_count > 1)
        belay__balance_share(t, now_ns, false);
    belay__runner_reach_out(&t->runner);
}

void belay__worker_run(belay__thread *t)
{
    sigjmp_buf landing;
    t->runner.ctx.landing = &landing;
    if (sigsetjmp(landing, 0) && end_turn_slowly(t))
        run_slice(t);
    while (t->post && !belay__load_relaxed(t->scheduler->closing)) {
        between_slices(t);
        run_slice(t);
    }
    t->runner.ctx.landing = NULL;
}
