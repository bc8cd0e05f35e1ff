/* Simulated threads, and their steps. See seeded.h. */
#include "sched/seeded.h"

#include "mailbox/dispose.h"
#include "mailbox/local_queue.h"
#include "sched/takeover.h"

enum {
    TAKEOVER_ONE_IN = 16,   /* steps has a callback that is treated as stuck */
    TAKEOVER_CALLS_MAX = 4, /* that the step's callbacks make until then */
    STUCK_MS_MAX = 40,      /* how long that callback seems to have run */
    SLICE_TURNS_MAX = 16,
    FLOOD_ONE_IN = 64,
    FLOOD_CROSSINGS = 1 << 20,
    NEW_PACE_ONE_IN = 64, /* steps changes how long turns seem to take */
    PACES = 14,           /* 10 ns a turn, 20 ns, and so on up to 82 us */
};

static belay__time time_of(belay__seeded *d)
{
    return (belay__time){belay__now(d->system), d->work_ns};
}

/* == Threads == */

static bool attend(belay_ctx *ctx, bool returned);

belay__sim_thread *belay__sim_thread_create(belay__seeded *d, belay__cell *cell)
{
    belay__sim_thread *t = belay__malloc(belay__allocator_of(d->system), sizeof *t);
    if (!t)
        return NULL;
    size_t runner_bytes = sizeof t->thread.runner;
    memset((char *)t + runner_bytes, 0, sizeof *t - runner_bytes);
    belay__runner *r = &t->thread.runner;
    belay__runner_init(r, d->system);
    r->random = belay__random(&d->chooser.random);
    r->ctx.attend = attend;
    r->cell = cell;
    t->is_own = t->waker.asleep = cell;
    atomic_init(&t->waker.fd, -1);
    belay__list_add(&d->all, &t->node);
    return t;
}

void belay__sim_thread_free(belay__seeded *d, belay__sim_thread *t)
{
    belay__list_remove(&t->node);
    belay__list_remove(&t->state_node);
    belay__fiber_close(&t->fiber);
    t->thread.runner.cell = NULL;
    belay__runner_close(&t->thread.runner);
    belay__free(belay__allocator_of(d->system), t);
}

/* == Taking over == */

/* Does what the watchdog does first for a stuck thread: sends its mail on, and shares its actors.
 */
static void relieve(belay__seeded *d, belay__sim_thread *t)
{
    uint64_t age_ns = (uint64_t)belay__choose_below(&d->chooser, STUCK_MS_MAX) * BELAY__NS_PER_MS;
    belay__outbox left = belay__takeover_relieve(&t->thread, time_of(d), age_ns);
    belay__dead_letters(&t->thread.runner, left.envelopes, left.to, NULL);
}

bool belay__seeded_take_over(belay__seeded *d, belay__sim_thread *t)
{
    belay__sim_thread *spare = belay__list_item(d->spares.first, belay__sim_thread, state_node);
    if (!spare && !(spare = belay__sim_thread_create(d, NULL)))
        return false;
    belay__list_remove(&spare->state_node);
    do /* reporting dead letters may open the outbox again */
        relieve(d, t);
    while (t->thread.runner.outbox.to.id);
    d->holders[t->thread.runner.owner - 1] = spare;
    belay__takeover_hand_over(&t->thread, &spare->thread, d->work_ns);
    return true;
}

static void set_attention(belay__runner *r, uint8_t attention)
{
    unsigned owner = attention & BELAY__REVOKED ? BELAY__OWNER_NOBODY : r->owner;
    belay__store_relaxed(r->ctx.attention, attention);
    belay__store_relaxed(r->owner_bits, belay__key_with_owner(0, owner));
}

/* Stands in for the watchdog. Now and then a step begins revoked, which brings its callbacks here
 * each time that they call the runtime or return. One of those times they are treated as stuck. */
static bool attend(belay_ctx *ctx, bool returned)
{
    (void)returned;
    belay__sim_thread *t = (belay__sim_thread *)ctx;
    belay__runner *r = &t->thread.runner;
    belay__seeded *d = r->system->driver;
    if (--t->calls_until_takeover)
        return true;

    if (t->thread.worker && d->spares.first && belay__choose_below(&d->chooser, 2))
        belay__seeded_take_over(d, t);
    else if (t->thread.worker)
        relieve(d, t);
    set_attention(r, BELAY__PROBED);
    return true;
}

/* == Steps == */

/* Runs one turn of the cell at `link`, or without one a slice of a random length. */
static void step_worker(belay__seeded *d, belay__sim_thread *t, belay__cell **link)
{
    belay__runner *r = &t->thread.runner;
    belay__slice *slice = &t->thread.slice;
    uint32_t turns = 1 + belay__choose_below(&d->chooser, SLICE_TURNS_MAX);
    if (link) {
        belay__run_queue_insert(&r->queue, &r->queue.head,
                                belay__run_queue_remove(&r->queue, link));
        slice->continued = true;
        turns = 1;
    }
    slice->turns = slice->turns_left = turns;
    slice->began_ns = d->work_ns;
    /* The test kit tests the user's actors, which cannot observe a take-over, so it saves the time.
     */
    if (!r->ctx.interceptor && belay__choose_one_in(&d->chooser, TAKEOVER_ONE_IN)) {
        t->calls_until_takeover = 1 + belay__choose_below(&d->chooser, TAKEOVER_CALLS_MAX);
        set_attention(r, BELAY__REVOKED);
    }
    belay__worker_run(&t->thread);
    set_attention(r, 0);

    if (belay__choose_one_in(&d->chooser, NEW_PACE_ONE_IN))
        d->turn_ns = UINT64_C(10) << belay__choose_below(&d->chooser, PACES);
    d->work_ns += (turns - slice->turns_left) * d->turn_ns +
                  belay__choose_below(&d->chooser, 2) * BELAY__SLICE_NS / 2;
    /* Simulated steps are too few for a flood between workers, so now and then one is made up. */
    if (d->system->config.workers > 1 && belay__choose_one_in(&d->chooser, FLOOD_ONE_IN))
        r->crossings += FLOOD_CROSSINGS;
    if (!t->thread.worker)
        belay__list_add(&d->spares, &t->state_node);
    else if (!belay__worker_plan(&t->thread, time_of(d)))
        belay__worker_try_sleep(&t->thread);
}

static void step_own(belay__sim_thread *t)
{
    belay__seeded *d = t->thread.runner.system->driver;
    belay__list_remove(&t->state_node);
    belay__thread_state state = belay__own_thread_step(&t->thread, &t->waker);
    if (state == BELAY__THREAD_AWAKE)
        belay__list_add(&d->awake, &t->state_node);
    t->is_own = state != BELAY__THREAD_DONE;
}

static void step_on_fiber(belay__fiber *fiber)
{
    belay__sim_thread *t = belay__container(fiber, belay__sim_thread, fiber);
    belay__runner_set_current(&t->thread.runner);
    t->is_on_fiber = true;
    step_own(t);
    t->is_on_fiber = false;
    belay__runner_set_current(NULL);
}

static void after_own_step(belay__seeded *d, belay__sim_thread *t)
{
    if (!t->is_own)
        belay__sim_thread_free(d, t);
}

void belay__seeded_unpark(belay__seeded *d, belay__sim_thread *t, belay_err result)
{
    belay__list_remove(&t->state_node);
    t->result = result;
    belay__fiber_resume(&t->fiber);
    after_own_step(d, t);
}

/* An actor's own thread goes on a fiber if a callback is blocked on this stack; see seeded.h. */
static void step(belay__seeded *d, belay__candidate choice)
{
    belay__sim_thread *t = (belay__sim_thread *)choice.thread;
    belay__runner *outer = belay__runner_current();
    bool is_own = t->is_own;
    t->thread.runner.ctx.interceptor = d->system->interceptor;
    if (is_own && d->depth && belay__fiber_open(&t->fiber, step_on_fiber)) {
        belay__fiber_resume(&t->fiber);
    } else {
        belay__runner_set_current(&t->thread.runner);
        t->is_running = true;
        d->depth++;
        if (is_own)
            step_own(t);
        else
            step_worker(d, t, choice.link);
        d->depth--;
        t->is_running = false;
        belay__runner_set_current(outer);
    }
    if (is_own)
        after_own_step(d, t);
}

/* == Finding the next step == */

/* Whether the thread's worker has an actor to run. A worker that was woken plans here, as it would
 * on a real thread, and goes back to sleep if it finds nothing. */
static bool has_work(belay__seeded *d, belay__sim_thread *t)
{
    belay__worker *worker = t->thread.worker;
    if (t->is_running)
        return false;
    if (belay__load_relaxed(worker->next_alarm_ns) <= belay__now(d->system))
        belay__worker_wake(d->system, worker);
    while (belay__load_relaxed(worker->notified) != BELAY__ASLEEP) {
        if (belay__run_queue_size(&t->thread.runner.queue))
            return true;
        if (!belay__worker_plan(&t->thread, time_of(d)))
            belay__worker_try_sleep(&t->thread);
    }
    return false;
}

/* Offers each actor that the worker could run, but for one that lags. */
static void offer_cells(belay__seeded *d, belay__sim_thread *t, belay__candidates *candidates)
{
    belay__run_queue *queue = &t->thread.runner.queue;
    belay__worker_gather(&t->thread, time_of(d));
    belay__local_queue_spill(queue);
    belay__spawned_spill(queue, 0);
    belay__cell **link = &queue->head;
    for (size_t i = 0; i < queue->count && i < BELAY__CANDIDATES_MAX; i++, link = &(*link)->next) {
        belay_ref actor = belay__cell_ref(*link);
        if (actor.id != d->lag.actor.id)
            belay__candidate_offer(&d->chooser, candidates,
                                   (belay__candidate){&t->thread, link, actor});
    }
}

/* Whether a worker has been woken or notified since it was asked for its work. */
static bool has_news(const belay__seeded *d)
{
    for (unsigned i = 0; i < d->system->config.workers; i++) {
        const belay__sim_thread *t = d->holders[i];
        uint32_t notified = belay__load_relaxed(t->thread.worker->notified);
        if (!t->is_running && notified != BELAY__ASLEEP &&
            (notified != BELAY__NO_CELL || !belay__run_queue_size(&t->thread.runner.queue)))
            return true;
    }
    return false;
}

static void offer_workers(belay__seeded *d, belay__candidates *candidates)
{
    /* In a slice, the worker would run the actor that lags. */
    bool is_slice = !d->lag.actor.id && belay__choose_slice(&d->chooser);
    do { /* one worker's planning may give work to another that has been asked already */
        for (unsigned i = 0; i < d->system->config.workers; i++) {
            belay__sim_thread *t = d->holders[i];
            if (!has_work(d, t))
                continue;
            if (is_slice)
                belay__candidate_offer(&d->chooser, candidates,
                                       (belay__candidate){.thread = &t->thread});
            else
                offer_cells(d, t, candidates);
        }
    } while (!candidates->count && has_news(d));
}

static void offer_own_threads(belay__seeded *d, belay__candidates *candidates)
{
    belay__node *node = d->awake.first;
    for (size_t i = 0; node && i < BELAY__CANDIDATES_MAX; i++, node = node->next) {
        belay__sim_thread *t = belay__container(node, belay__sim_thread, state_node);
        /* A dismissed thread has no actor, and needs one last step to end. */
        belay_ref actor =
            t->waker.dismissed ? d->system->root : belay__cell_ref(t->thread.runner.cell);
        if (actor.id != d->lag.actor.id)
            belay__candidate_offer(&d->chooser, candidates,
                                   (belay__candidate){.thread = &t->thread, .actor = actor});
    }
}

/* Several candidates may stand for one actor, and it cannot lag behind itself. */
static bool has_rivals(const belay__candidates *candidates, belay_ref actor)
{
    for (size_t i = 0; i < candidates->count; i++)
        if (candidates->all[i].actor.id != actor.id)
            return true;
    return false;
}

bool belay__seeded_step(belay__seeded *d)
{
    belay__candidates candidates;
    belay__candidate choice;
    do {
        candidates.count = candidates.offered = 0;
        offer_workers(d, &candidates);
        offer_own_threads(d, &candidates);
        if (!candidates.count)
            return false;
        choice = belay__candidate_choose(&d->chooser, &candidates);
    } while (belay__seeded_begin_lag(d, choice.actor, has_rivals(&candidates, choice.actor)));

    if (d->lag.actor.id && --d->lag.steps_left == 0)
        d->lag = (belay__lag){0};
    step(d, choice);
    return true;
}
