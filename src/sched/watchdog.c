/* The watchdog: the thread that notices long callbacks, and gives idle memory back.
 *
 * Each tick probes every thread, which clears the probe when its turn ends. A probe that is still
 * there at the next tick means a long turn. The watchdog then revokes the thread: it sets a flag,
 * fences all threads, and looks whether the thread is in a callback. A thread announces that it is
 * in the runtime before it reads that flag, so either the watchdog sees the announcement and backs
 * off, or the thread sees the flag and waits for the mutex. In between, the thread's runner is the
 * watchdog's to use. The thread pays for this with plain stores only, unless the kernel cannot
 * fence it: then it takes the slow path with a fence of its own. tests/model/handover.pml checks
 * this. */
#include "sched/threads.h"

#include "cell/table.h"
#include "mailbox/ask.h"
#include "mailbox/dispose.h"
#include "mailbox/segment.h"
#include "mailbox/sysmsg.h"
#include "observe/events.h"
#include "observe/incident.h"
#include "sched/takeover.h"
#include "worker/notify.h"

#define TICK_NS (5 * BELAY__NS_PER_MS)
#define TRIM_NS (1000 * BELAY__NS_PER_MS)

/* A longer gap between ticks means that the whole process stood still, which is no turn's fault. */
#define GAP_MAX_NS (100 * BELAY__NS_PER_MS)

enum {
    STUCK_THREADS_MAX = 1024,
    IDLE_TICKS_MAX = 20, /* then it dozes; waking it costs a busy worker a system call */
    ASKS_MAX = 256,      /* that one tick ends */
};

typedef struct stuck_turn {
    belay_ref actor;
    uint64_t age_ns;
    uint32_t msg_type;
    bool has_msg;
} stuck_turn;

typedef struct watchdog {
    belay__threads *driver;
    uint64_t now_ns;
    uint64_t clock_ns; /* the same without the gaps; turns are timed by this */
    uint64_t stuck_ns;
    uint64_t patience_ns; /* how long a callback may keep its worker */
    uint64_t handed_over_ns;
    bool wants_reserve;

    /* What a tick leaves for when it has dropped the mutex. All of it reaches on_event or the
     * allocator, which may wait for a lock that a callback holds while it waits for the mutex. */
    size_t stuck_count, undelivered_count, ask_count;
    belay__list abandoned;
    stuck_turn stuck[BELAY__WORKERS_MAX];
    belay__outbox undelivered[BELAY__WORKERS_MAX];
    struct {
        belay_ref ask, holder;
    } asks[ASKS_MAX];

    belay__runner runner;
} watchdog;

/* == The handshake == */

static bool is_probed(belay__os_thread *t)
{
    return belay__load_relaxed(t->thread.runner.ctx.attention) & BELAY__PROBED;
}

/* How long its present turn has lasted at least; 0 if that is not known. */
static uint64_t turn_age_ns(const watchdog *w, belay__os_thread *t)
{
    if (is_probed(t) && t->probed_ns)
        return w->clock_ns - t->probed_ns;
    atomic_fetch_or_explicit(&t->thread.runner.ctx.attention, BELAY__PROBED, memory_order_relaxed);
    t->probed_ns = w->clock_ns;
    t->reported_ns = 0;
    return 0;
}

/* A thread whose turn has timed out stays revoked, so that it learns of that when it returns. */
static void let_go(belay__os_thread *t)
{
    belay__runner *r = &t->thread.runner;
    /* Release: publishes what the watchdog did with the runner. These pair with owner_bits_of() in
     * actor/send.c and with belay__ctx_attention. */
    if (t->driver->can_fence)
        atomic_store_explicit(&r->owner_bits, belay__key_with_owner(0, r->owner),
                              memory_order_release);
    if (!t->timed_out)
        atomic_fetch_and_explicit(&r->ctx.attention, (uint8_t)~BELAY__REVOKED,
                                  memory_order_release);
}

/* True if the thread is still in the turn that was probed, and cannot leave it until let_go(). */
static bool revoke_thread(belay__os_thread *t)
{
    belay__runner *r = &t->thread.runner;
    /* Without belay__fence_all, the thread changes `attention` too once it has announced itself. So
     * either that comes later and sees the flag, or this comes later and sees the announcement. */
    atomic_fetch_or(&r->ctx.attention, BELAY__REVOKED);
    belay__store_relaxed(r->owner_bits, belay__key_with_owner(0, BELAY__OWNER_NOBODY));
    if (t->driver->can_fence)
        belay__fence_all();
    belay__spin spin = belay__spin_begin(belay__clock_ns());
    do {
        /* Acquire: pairs with belay__ctx_leave. */
        if (atomic_load_explicit(&r->ctx.in_callback, memory_order_acquire) && is_probed(t))
            return true;
    } while (is_probed(t) && belay__spin_on(&spin));
    let_go(t);
    return false;
}

/* == What is done to a revoked thread == */

static void report(watchdog *w, belay__os_thread *t, uint64_t age_ns)
{
    const belay__runner *r = &t->thread.runner;
    if (t->reported_ns || w->stuck_count == BELAY__WORKERS_MAX)
        return;
    t->reported_ns = w->clock_ns;
    w->stuck[w->stuck_count++] =
        (stuck_turn){r->cell ? belay__cell_ref(r->cell) : r->system->root, age_ns, r->ctx.msg.type,
                     r->ctx.has_msg && r->envelope};
}

/* Where one callback hangs, many are likely to, so each hand-over halves the wait for the next. */
static void hand_over(watchdog *w, belay__os_thread *t)
{
    belay__threads *d = w->driver;
    belay__os_thread *spare = d->reserve;
    w->wants_reserve = d->stuck_count < STUCK_THREADS_MAX;
    if (!spare || !w->wants_reserve)
        return;
    d->reserve = NULL;
    d->stuck_count++;
    t->actor = t->thread.runner.cell ? belay__cell_ref(t->thread.runner.cell) : (belay_ref){0};
    belay__takeover_hand_over(&t->thread, &spare->thread, w->now_ns);
    spare->probed_ns = 0;
    belay__list_add(&d->shared, &spare->node);
    belay__os_thread_wake(spare);
    w->patience_ns /= 2;
    w->handed_over_ns = w->clock_ns;
}

/* The thread stays revoked for good, and frees what it keeps if it ever returns. */
static void abandon(watchdog *w, belay__os_thread *t)
{
    t->abandoned = true;
    t->driver->system->refcount++;
    t->driver->stuck_count -= !t->is_own && !t->thread.worker;
    pthread_detach(t->id);
    belay__os_thread_unlist(t);
    belay__list_add(&w->abandoned, &t->node);
}

typedef struct ask_search {
    watchdog *watchdog;
    belay_ref holder;
} ask_search;

static void note_ask(const belay_msg *msg, const belay__envelope *envelope, void *arg)
{
    const ask_search *search = arg;
    watchdog *w = search->watchdog;
    if (envelope && envelope->size == BELAY__EXTENDED && belay__ref_is_ask(msg->sender) &&
        w->ask_count < ASKS_MAX && belay__ask_is_open(w->driver->system, msg->sender)) {
        w->asks[w->ask_count].ask = msg->sender;
        w->asks[w->ask_count++].holder = search->holder;
    }
}

/* Notes the open asks that wait for the thread's actor, to be ended. */
static void note_asks(watchdog *w, belay__os_thread *t)
{
    belay__runner *r = &t->thread.runner;
    ask_search search = {w, t->actor};
    if (r->envelope)
        note_ask(&r->ctx.msg, r->envelope, &search);
    belay__envelopes_each(r->cell->mailbox, note_ask, &search);
    belay__cell_lock(r->cell);
    belay__envelopes_each(r->cell->inbox, note_ask, &search);
    belay__cell_unlock(r->cell);
}

/* == Watching == */

static void watch_worker(watchdog *w, belay__os_thread *t)
{
    if (belay__load_relaxed(t->thread.worker->notified) == BELAY__ASLEEP) {
        t->probed_ns = 0;
        return;
    }
    uint64_t age_ns = turn_age_ns(w, t);
    if (!age_ns || !revoke_thread(t))
        return;
    if (w->driver->closing && age_ns >= w->stuck_ns) {
        abandon(w, t);
        return;
    }
    belay__outbox left =
        belay__takeover_relieve(&t->thread, (belay__time){w->now_ns, w->now_ns}, age_ns);
    if (left.envelopes.last) {
        w->undelivered[w->undelivered_count++] = left;
        belay__active_add(w->driver, 1); /* the system has not settled until they are reported */
    }
    bool is_stuck = age_ns >= w->stuck_ns;
    if (is_stuck)
        report(w, t, age_ns);
    if (is_stuck || (age_ns >= w->patience_ns && belay__run_queue_size(&t->thread.runner.queue)))
        hand_over(w, t);
    let_go(t);
}

/* What others want of an actor whose thread holds no worker. */
typedef struct demands {
    bool is_awaited; /* it is to stop or restart */
    bool is_forced;
    uint64_t timeout_ns;
} demands;

static demands demands_on(const watchdog *w, belay_ref actor)
{
    belay__cell *cell = belay__actor_lock(w->driver->system, actor);
    if (!cell) /* the thread may be in a buffer's release, which is no actor's */
        return (demands){.is_forced = w->driver->closing};
    demands found = {belay__cell_is_awaited(cell), cell->directive_bits & BELAY__DIRECTIVE_FORCE,
                     belay__ms_to_ns(cell->spec->props.turn_timeout_ms)};
    belay__cell_unlock(cell);
    return found;
}

/* For a thread that holds no worker. Returns whether it needs further watching. */
static bool watch_bound(watchdog *w, belay__os_thread *t)
{
    belay__runner *r = &t->thread.runner;
    demands on = demands_on(w, t->actor);
    if (t->is_own && !on.is_awaited && !on.is_forced && !on.timeout_ns) {
        t->probed_ns = 0;
        return false;
    }
    if (on.is_forced) /* ends a blocking ask */
        belay__parker_wake(belay__parker_unpark(&r->parker));

    uint64_t age_ns = turn_age_ns(w, t);
    bool is_stuck = age_ns >= w->stuck_ns && (!t->is_own || on.is_awaited || on.is_forced);
    /* Asks that come later are ended too, a few times in each timeout. */
    bool times_out = on.timeout_ns && age_ns >= on.timeout_ns &&
                     (!t->timed_out || w->clock_ns - t->reported_ns >= on.timeout_ns / 4);
    if (!(times_out || (is_stuck && (!t->reported_ns || on.is_forced))) || !revoke_thread(t))
        return true;

    report(w, t, age_ns);
    if (t->is_own && r->cell)
        belay__store_relaxed(r->cell->extra->placing.hung, true);
    if (times_out && r->cell) {
        t->timed_out = true;
        note_asks(w, t);
        t->reported_ns = w->ask_count == ASKS_MAX ? t->reported_ns : w->clock_ns;
    }
    if (is_stuck && on.is_forced && !belay__load_relaxed(r->blocked))
        abandon(w, t);
    else
        let_go(t);
    return true;
}

/* Returns whether any is awake. */
static bool watch_workers(watchdog *w)
{
    bool is_awake = false;
    for (belay__node *node = w->driver->shared.first, *next; node; node = next) {
        next = node->next;
        belay__os_thread *t = belay__container(node, belay__os_thread, node);
        is_awake |= !t->thread.worker || t->thread.worker->notified != BELAY__ASLEEP;
        if (t->thread.worker)
            watch_worker(w, t);
        else
            watch_bound(w, t);
    }
    return is_awake;
}

/* There may be thousands, so they are looked at only while one needs it. All of this is
 * sequentially consistent: either a thread that wakes sees the flag cleared and sets it, or it is
 * seen awake. */
static void watch_own_threads(watchdog *w)
{
    belay__threads *d = w->driver;
    if (!atomic_exchange(&d->watches_own, false))
        return;
    for (belay__node *node = d->own.first, *next; node; node = next) {
        next = node->next;
        belay__os_thread *t = belay__container(node, belay__os_thread, node);
        bool needs_watching = t->is_awake ? watch_bound(w, t) : demands_on(w, t->actor).is_awaited;
        if (needs_watching)
            d->watches_own = true;
        if (!t->abandoned && !t->is_awake)
            t->probed_ns = 0;
    }
}

/* == After the mutex is dropped == */

static void end_asks(watchdog *w)
{
    belay__runner *r = &w->runner;
    for (size_t i = 0; i < w->ask_count; i++)
        belay__ask_fail(r, w->asks[i].ask, w->asks[i].holder, BELAY_EFAILED,
                        belay__incident_hung());
}

static void give_up_on(watchdog *w, belay__os_thread *t)
{
    belay__runner *r = &w->runner, *stuck = &t->thread.runner;
    if (stuck->cell) {
        belay__life_abandon(r, stuck, &t->remains);
        belay__cell_hand_back(r, r->cell);
        r->cell = NULL;
    }
    belay__parker_wake(belay__parker_unpark(&t->bequeathed));
    belay__active_add(w->driver, -1);
}

static void add_reserve(watchdog *w)
{
    belay__threads *d = w->driver;
    belay__os_thread *spare;
    if (belay__os_thread_start(d, NULL, &spare))
        return;
    belay__threads_lock(d);
    bool is_needed = !d->reserve && !d->closing;
    if (is_needed)
        d->reserve = spare;
    belay__threads_unlock(d);
    if (!is_needed)
        belay__os_thread_wake(spare);
}

static void follow_up(watchdog *w)
{
    belay__runner *r = &w->runner;
    for (size_t i = 0; i < w->undelivered_count; i++) {
        belay__dead_letters(r, w->undelivered[i].envelopes, w->undelivered[i].to, NULL);
        belay__active_add(w->driver, -1);
    }
    for (const stuck_turn *stuck = w->stuck; stuck < w->stuck + w->stuck_count; stuck++) {
        belay_msg msg = {.type = stuck->msg_type};
        belay__emit(r, &(belay_event){.type = BELAY_EVENT_STUCK,
                                      .actor = stuck->actor,
                                      .msg = stuck->has_msg ? &msg : NULL,
                                      .delay_ms = stuck->age_ns / BELAY__NS_PER_MS});
    }
    end_asks(w);
    for (belay__node *node; (node = w->abandoned.first);) {
        belay__list_remove(node);
        give_up_on(w, belay__container(node, belay__os_thread, node));
    }
    if (w->wants_reserve)
        add_reserve(w);
}

/* == The thread == */

/* Returns whether there is anything to watch. */
static bool tick(watchdog *w)
{
    belay__threads *d = w->driver;
    w->stuck_count = w->undelivered_count = w->ask_count = 0;
    w->wants_reserve = false;
    if (w->clock_ns - w->handed_over_ns >= w->stuck_ns)
        w->patience_ns = w->stuck_ns;
    belay__threads_lock(d);
    bool is_awake = watch_workers(w);
    watch_own_threads(w);
    belay__threads_unlock(d);
    follow_up(w);
    return is_awake || d->watches_own;
}

static bool trim(belay_system *system)
{
    bool has_more = belay__heap_trim(&system->heap);
    return belay__table_trim(system) || has_more;
}

void *belay__watchdog_run(void *driver)
{
    belay__threads *d = driver;
    watchdog w = {.driver = d, .now_ns = belay__clock_ns(), .clock_ns = 1};
    w.patience_ns = w.stuck_ns = belay__ms_to_ns(d->system->config.stuck_ms);
    belay__runner_init(&w.runner, d->system);
    belay__thread_name("belay-watchdog");

    uint64_t trim_ns = BELAY__NEVER;
    for (unsigned idle_ticks = 0; !d->watchdog_ends;) {
        bool dozes = idle_ticks > IDLE_TICKS_MAX && d->dozing;
        /* Each unpark may be the heap's, which asks for a trim. */
        if (belay__parker_park(&d->watchdog_parker, dozes ? trim_ns : w.now_ns + TICK_NS))
            trim_ns = belay__min(trim_ns, belay__clock_ns() + TRIM_NS);
        uint64_t now_ns = belay__clock_ns();
        if (now_ns >= trim_ns)
            trim_ns = trim(d->system) ? now_ns + TRIM_NS : BELAY__NEVER;
        if (now_ns < w.now_ns + TICK_NS)
            continue;

        w.clock_ns += belay__min(now_ns - w.now_ns, GAP_MAX_NS);
        w.now_ns = now_ns;
        /* It says that it may doze before its last look; see belay__watchdog_wake. */
        d->dozing = idle_ticks >= IDLE_TICKS_MAX;
        idle_ticks = tick(&w) ? 0 : idle_ticks + (idle_ticks <= IDLE_TICKS_MAX);
        if (!idle_ticks)
            d->dozing = false;
    }
    belay__runner_close(&w.runner);
    return NULL;
}
